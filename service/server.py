"""Runs the API, with or without a worker, until it is told to stop."""

import gc
import logging
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from ipaddress import ip_address
from threading import Event, Thread
from typing import cast

import uvicorn

from rsvr.core.common.errors import RsvrError
from rsvr.service.api.app import create_app
from rsvr.service.api.connection import MOST_DRAINING, Connection, show_progress
from rsvr.service.backend import Backend, open_backend
from rsvr.service.common.logs import configure_logging
from rsvr.service.registry import inference
from rsvr.service.settings import Settings

logger = logging.getLogger(__name__)

_GRACE_SECONDS = 3
_OWN_FILES = 256
_KEEP_ALIVE_SECONDS = 75  # longer than a load balancer's usual 60, so that it is the one to hang up
_SWITCH_SECONDS = 0.0002  # the event loop waits this long each time it takes the GIL back from an upload


def serve(settings: Settings, host: str, port: int, worker: bool) -> None:
    _check_keys(settings)
    # A connection has a socket, and perhaps a body on disk.
    _allow_open_files(2 * settings.max_connections + MOST_DRAINING + _OWN_FILES)
    with _bind(host, port, has_key=settings.api_key is not None) as listener, suppress(KeyboardInterrupt):
        configure_logging(settings.log_level)
        # uvicorn raises the signal again once it has stopped. As an exception, it lets the worker stop too.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with open_backend(settings, worker=worker) as backend:
            _run(backend, listener)


def _run(backend: Backend, listener: socket.socket) -> None:
    stopping = Event()
    config = uvicorn.Config(
        create_app(backend, stopping),
        http=cast(type[Connection], partial(Connection, backend.settings)),
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    show_progress(listener)
    backend.readers.start_one()
    Thread(target=inference.warm_up).start()
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.freeze()  # a full collection would otherwise walk every imported module, mid-request
    host, port, *_ = listener.getsockname()
    logger.info("Serving on http://%s:%d", f"[{host}]" if ":" in host else host, port)
    _Server(config, stopping).run([listener])


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, stopping: Event) -> None:
        super().__init__(config)
        self._stopping = stopping

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._stopping.set()
        await super().shutdown(sockets)


def _allow_open_files(count: int) -> None:
    """Under the usual limit of 1,024, connections could leave none for the database and the fits."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < count:  # Linux writes "no limit" as -1.
            resource.setrlimit(resource.RLIMIT_NOFILE, (count if hard < 0 else min(count, hard), hard))


def _check_keys(settings: Settings) -> None:
    for name, key in (("RSVR_API_KEY", settings.api_key), ("RSVR_PREDICT_KEY", settings.predict_key)):
        if key is not None and not key.get_secret_value().strip():
            raise RsvrError(f"{name} is blank.")
    if settings.predict_key is not None and settings.api_key in (None, settings.predict_key):
        raise RsvrError("RSVR_PREDICT_KEY limits nothing unless RSVR_API_KEY is set, and to another value.")


@contextmanager
def _bind(host: str, port: int, has_key: bool) -> Iterator[socket.socket]:
    """Claim the port first, so that a service that cannot listen never starts a job."""
    with ExitStack() as stack:
        try:
            found = socket.getaddrinfo(host or None, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
            family, kind, protocol, _, address = min(found)  # IPv4, where the name has both kinds
            if not has_key and not ip_address(address[0]).is_loopback:
                raise RsvrError(f"Set RSVR_API_KEY to serve on {host!r}: other machines can reach it there.")
            listener = stack.enter_context(socket.socket(family, kind, protocol))
            if sys.platform != "win32":  # There it would let two services have one port.
                listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            listener.bind(address)
        except OSError as error:
            raise RsvrError(f"Cannot listen on {host}:{port}: {error.strerror}.") from None
        yield listener
