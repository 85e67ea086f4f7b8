"""The one layer around the app: it names, guards, measures and logs each request.

It also hands predictions straight to their routes. They take less time than FastAPI's own layers would.
"""

import logging
import random
import re
from collections.abc import Sequence
from threading import Event
from time import perf_counter

from fastapi.routing import APIRoute
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rsvr.service.api.error_replies import error_reply
from rsvr.service.api.guard import Guard, Need, need_of
from rsvr.service.api.monitoring import record_request
from rsvr.service.backend import Backend
from rsvr.service.common.logs import log_context

logger = logging.getLogger(__name__)

_REQUEST_ID = re.compile(rb"[\w.:-]{1,64}")
_BROWSER_RULES = [(b"x-content-type-options", b"nosniff"), (b"x-frame-options", b"DENY")]


class Gateway:
    def __init__(self, app: ASGIApp, direct: Sequence[APIRoute], backend: Backend, stopping: Event) -> None:
        """The `direct` routes get only the request and their path's parts, so they check their own query."""
        self._app, self._direct = app, direct
        self._guard = Guard(backend.settings)
        self._state = {"backend": backend, "stopping": stopping}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, status = perf_counter(), 0
        scope["state"] = self._state
        headers = dict(scope["headers"])
        request_id = _request_id(headers.get(b"x-request-id"))
        direct, parts = self._match(scope["method"], scope["path"])

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                rules = () if direct else _BROWSER_RULES
                message["headers"] = [*message["headers"], (b"x-request-id", request_id), *rules]
            await send(message)

        with log_context(request_id=request_id.decode()):
            try:
                self._guard.admit(scope, headers)
                app = await direct.endpoint(Request(scope, receive), **parts) if direct else self._app
                await app(scope, receive, send_marked)
            except Exception as error:
                reply = error_reply(scope["path"], error)
                if reply.status_code == 500:
                    logger.exception("The request failed")
                if not status:
                    await reply(scope, receive, send_marked)
            route = getattr(direct or scope.get("route"), "path", "other")
            _account(scope, route, status, perf_counter() - began, routine=direct is not None)

    def _match(self, method: str, path: str) -> tuple[APIRoute | None, dict[str, str]]:
        for route in self._direct:
            if method in (route.methods or ()) and (match := route.path_regex.match(path)):
                return route, match.groupdict()
        return None, {}


def _request_id(given: bytes | None) -> bytes:
    return given if given and _REQUEST_ID.fullmatch(given) else b"%016x" % random.getrandbits(64)


def _account(scope: Scope, route: str, status: int, seconds: float, routine: bool) -> None:
    record_request(scope["method"], route, status, seconds)
    # Successful predictions and probes would drown the other lines.
    routine = status < 400 and (routine or route == "/metrics" or need_of(scope) is not Need.FULL_KEY)
    level = logging.DEBUG if routine else logging.INFO
    if logger.isEnabledFor(level):
        # Never the query: it may hold a row.
        fields = {"method": scope["method"], "path": scope["path"][:200], "status": status}
        logger.log(level, "request", extra={**fields, "milliseconds": round(seconds * 1000, 1)})
