"""A request's bytes: received within the limits, and opened only by a reader unless they are few."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Self

import orjson
from anyio import CapacityLimiter, to_thread
from starlette.exceptions import HTTPException
from starlette.requests import Request

from rsvr.core.common.errors import TooLargeError
from rsvr.core.tables import Limits
from rsvr.service.api.bodies import JSON_LENGTH, Envelope, RequestBody
from rsvr.service.api.budget import claim_of
from rsvr.service.api.dependencies import backend_of, query_of
from rsvr.service.common.refusals import Unavailable
from rsvr.service.readers.pool import Task
from rsvr.service.readers.read_loop import PIECE

READERS = 2
_LARGE_BYTES = 32 << 20
_ALL_IN_MEMORY = 128 << 20  # Once requests hold more, further bodies wait on disk.
_READING = CapacityLimiter(READERS)
_READING_LARGE = CapacityLimiter(READERS - 1)  # so that a small file never waits behind large ones
_SPOOLING = CapacityLimiter(4)


class Received:
    """A body as it came, in memory or on disk."""

    def __init__(self, request: Request) -> None:
        # Starlette searches the headers anew for each name, and raises when there is none.
        headers = dict(reversed(request.headers.items()))
        encoding = headers.get("content-encoding", "identity").lower()
        if encoding not in ("identity", "gzip", "x-gzip", "deflate"):
            raise HTTPException(415, "Content-Encoding must be gzip or deflate.")
        media_type, json_length = headers.get("content-type", ""), headers.get(JSON_LENGTH.lower())
        self.envelope = Envelope(media_type, encoding != "identity", json_length, query_of(request))
        self._request, self._size, self._declared = request, 0, int(headers.get("content-length", 0))
        self._chunks: list[bytes] = []
        self._file: IO[bytes] | None = None

    async def __aenter__(self) -> Self:
        try:
            await self._receive()
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        self._chunks.clear()
        if self._file:
            await to_thread.run_sync(self._file.close, limiter=_SPOOLING)

    def __len__(self) -> int:
        return self._size

    def pieces(self) -> Iterator[bytes]:
        if self._file:
            self._file.seek(0)
            yield from iter(partial(self._file.read, PIECE), b"")
        yield from self._chunks

    def open(self, limits: Limits) -> RequestBody:
        """Here, in the API's own process: so `limits` must be tight."""
        limits.check_bytes(self._size)
        return RequestBody.unpack(self.envelope, b"".join(self.pieces()), limits)

    async def hand_over(self, task: Task, *further: bytes) -> list[bytes]:
        """The outputs of `task(limits, envelope, data, *further)`, which a reader runs."""
        readers, claim = backend_of(self._request).readers, claim_of(self._request)
        inputs: tuple[bytes | Received, ...] = (orjson.dumps(tuple(self.envelope)), self, *further)
        # The outputs are held as they came, and as they are decoded or stored.
        run = partial(readers.run, task, *inputs, on_size=lambda size: claim.add(2 * size))
        if self._size < _LARGE_BYTES:
            return await to_thread.run_sync(run, limiter=_READING)
        async with _READING_LARGE:
            return await to_thread.run_sync(run, limiter=_READING)

    async def _receive(self) -> None:
        request, claim, in_memory = self._request, claim_of(self._request), 0
        most = backend_of(request).settings.max_body_bytes
        _check_size(self._declared, most)
        async for chunk in request.stream():
            if not chunk:
                continue
            self._size, in_memory = self._size + len(chunk), in_memory + len(chunk)
            _check_size(self._size, most)
            claim.add(len(chunk))  # even if it goes to disk: the temporary folder may be in memory
            self._chunks.append(chunk)
            if in_memory > PIECE and (self._size > _LARGE_BYTES or claim.budget.used > _ALL_IN_MEMORY):
                await to_thread.run_sync(self._spool, limiter=_SPOOLING)
                in_memory = 0

    def _spool(self) -> None:
        with _temporary_space():
            if self._file is None:
                # A cleaner may have removed the folder.
                Path(tempfile.gettempdir()).mkdir(parents=True, exist_ok=True)
                self._file = tempfile.TemporaryFile()  # noqa: SIM115
            self._file.writelines(self._chunks)
            self._file.flush()
        self._chunks.clear()


def _check_size(size: int, most: int) -> None:
    if size > most:
        raise TooLargeError(f"The body passes the limit of {most:,} bytes (RSVR_MAX_BODY_BYTES).")


@contextmanager
def _temporary_space() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Unavailable(f"The upload cannot be held in the temporary folder: {error.strerror}.") from error
