"""uvicorn's HTTP connection, with bounds on what a client can make it hold, and for how long.

It also keeps the body of a request that offers an upgrade, and sends a short reply in one packet:
uvicorn writes the head and the body apart, and a write to a socket costs more than a prediction.
"""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from typing import Any, ClassVar, cast

import httptools
import orjson
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from rsvr.service.api.error_replies import retry_headers
from rsvr.service.settings import Settings

MOST_HEAD_BYTES = 96 << 10  # The parser takes a URL of 64 KiB.
MOST_HEADERS = 200
MOST_PIPELINED = 32
MOST_DRAINING = 1000
LEAST_BYTES_A_SECOND = 1000

_SHORT = 4096
_MOST_UNSENT = 16 << 10  # bytes that wait in the kernel
_LOOKS = 4  # for a stall, in each timeout
_LONG_HEAD = 431, f"The headers pass the limit of {MOST_HEADERS} lines or {MOST_HEAD_BYTES:,} bytes."


class _Refused(Exception):
    """Stops the parser from within a callback. It holds a status and a message."""


def show_progress(listener: socket.socket) -> None:
    """Or the kernel takes megabytes of a reply at once, and a slow reader seems to have stalled."""
    if hasattr(socket, "TCP_NOTSENT_LOWAT"):  # Windows lacks it
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, _MOST_UNSENT)


class Connection(HttpToolsProtocol):
    _draining: ClassVar[set["Connection"]] = set()  # they have had their last reply

    def __init__(self, settings: Settings, **uvicorns: Any) -> None:
        super().__init__(**uvicorns)
        self._settings = settings
        self._received = 0
        self._head_bytes = 0  # since the last end of a head or piece of a body; so trailers count too
        self._slow_looks = 0
        self._mark: tuple[int, int] = (0, 0)  # the request, and the bytes moved, when it last kept up

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._writes = _JoinedWrites(transport, self.loop, self._close)
        super().connection_made(cast(asyncio.Transport, self._writes))
        self._look_later()
        if len(self.connections) - len(self._draining) > self._settings.max_connections:
            self._refuse(503, "The service has as many connections as it may (RSVR_MAX_CONNECTIONS).")

    def connection_lost(self, exc: Exception | None) -> None:
        self._next_look.cancel()
        self._draining.discard(self)
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        self._received += len(data)
        if self in self._draining:
            return
        try:
            while data:
                data = self._parse(data)
        except httptools.HttpParserError as error:
            refused = error.__context__
            self._refuse(*refused.args if isinstance(refused, _Refused) else (400, "This is not valid HTTP."))
        else:
            if self._head_bytes > MOST_HEAD_BYTES or len(self.headers or ()) > MOST_HEADERS:
                self._refuse(*_LONG_HEAD)

    def on_headers_complete(self) -> None:
        if len(self.headers) > MOST_HEADERS or (
            self._head_bytes > MOST_HEAD_BYTES
            and len(self.url) + sum(len(name) + len(value) for name, value in self.headers) > MOST_HEAD_BYTES
        ):
            raise _Refused(*_LONG_HEAD)
        if len(self.pipeline) >= MOST_PIPELINED:
            raise _Refused(429, f"More than {MOST_PIPELINED} requests were sent ahead of their replies.")
        self._head_bytes = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def _should_upgrade(self) -> bool:
        """Makes uvicorn pass over a request that offers an upgrade, which `_parse` then feeds it again."""
        return any(name == b"upgrade" for name, _ in self.headers)

    def _parse(self, data: bytes) -> bytes:
        """Gives what is still to be parsed."""
        self._head_bytes += len(data)
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            if not self._should_upgrade():  # CONNECT, which the app refuses
                return b""
            # Java and curl offer h2c, and the parser takes all after the head for the new protocol's.
            version = self.parser.get_http_version().encode()
            lines = [b"%b %b HTTP/%b" % (self.parser.get_method(), self.url, version)]
            lines += [b"%b: %b" % header for header in self.headers if header[0] != b"upgrade"]
            self.parser = httptools.HttpRequestParser(self)
            return b"\r\n".join([*lines, b"", data[upgrade.args[0] :]])
        return b""

    def _look_later(self) -> None:
        self._next_look = self.loop.call_later(self._settings.client_timeout / _LOOKS, self._look_for_stall)

    def _look_for_stall(self) -> None:
        """A timer for the connection, since one for each request would slow predictions."""
        self._look_later()
        timeout, unsent = self._settings.client_timeout, self.transport.get_write_buffer_size()
        request, moved = id(self.cycle), self._received + self._writes.written - unsent
        keeps_up = request != self._mark[0] or moved - self._mark[1] >= LEAST_BYTES_A_SECOND * timeout
        if keeps_up or not (unsent or self._awaits_request()):
            self._mark, self._slow_looks = (request, moved), 0
            return
        self._slow_looks += 1
        if self._slow_looks >= _LOOKS and unsent:
            self.transport.abort()
        elif self._slow_looks >= _LOOKS:
            self._refuse(408, f"The request stalled for {timeout:g} seconds (RSVR_CLIENT_TIMEOUT).")

    def _awaits_request(self) -> bool:
        cycle = self.cycle
        if cycle is None or cycle.response_complete or self in self._draining:
            return self.timeout_keep_alive_task is None
        return cycle.more_body and not (self.flow.read_paused or cycle.waiting_for_100_continue)

    def _refuse(self, status: int, message: str) -> None:
        """Close the connection, with a reply unless the client would take it for that of another request."""
        cycle = self.cycle
        if cycle is None or cycle.response_complete or (cycle.more_body and not cycle.response_started):
            body = orjson.dumps({"detail": message})
            head = f"HTTP/1.1 {status} {HTTPStatus(status).phrase}\r\nconnection: close\r\n"
            head += "".join(f"{name}: {value}\r\n" for name, value in retry_headers(status).items())
            head += f"content-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n"
            self.transport.write(head.encode() + body)
        self._drain()

    def _close(self) -> None:
        """uvicorn closes right after a last reply, even one that came before the request's end."""
        if self.cycle is not None and self.cycle.more_body and not self.cycle.keep_alive:
            self._drain()
        else:
            self._writes.close_at_once()

    def _drain(self) -> None:
        """Drop what the client still sends, until it hangs up or stalls. See RFC 9112, section 9.6.

        A socket that is closed with bytes unread is reset, and the client then loses the reply.
        """
        if self.transport.is_closing() or len(self._draining) >= MOST_DRAINING:
            self._writes.close_at_once()
            return
        self._draining.add(self)
        self._unset_keepalive_if_required()
        self._writes.write_eof()
        self.flow.resume_reading()
        if self.cycle is not None and not self.cycle.response_complete:
            self.cycle.disconnected = True
            self.cycle.message_event.set()


class _JoinedWrites:
    """Holds short writes until the event loop's next turn."""

    def __init__(
        self, transport: asyncio.Transport, loop: asyncio.AbstractEventLoop, close: Callable[[], None]
    ) -> None:
        self._transport = transport
        self._loop = loop
        self._held = b""
        self.close = close
        self.is_closing: Callable[[], bool] = transport.is_closing
        self.written = 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        self.written += len(data)
        if len(self._held) + len(data) > _SHORT:  # straight through, so that flow control sees it
            self._flush()
            if not self.is_closing():
                self._transport.write(data)
            return
        if not self._held:
            self._loop.call_soon(self._flush)
        self._held += data

    def write_eof(self) -> None:
        self._flush()
        self.is_closing = lambda: True
        with suppress(OSError):  # the client has gone, which the next read will tell
            self._transport.write_eof()

    def close_at_once(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        held, self._held = self._held, b""
        if held and not self.is_closing():
            self._transport.write(held)
