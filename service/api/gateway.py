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

from rsvr.service.api.budget import Budget, Claim
from rsvr.service.api.error_replies import error_reply
from rsvr.service.api.guard import Guard, Need, RawHeaders, need_of
from rsvr.service.api.monitoring import record_request
from rsvr.service.api.proxies import as_seen_outside, prefix_of
from rsvr.service.backend import Backend
from rsvr.service.common.logs import log_context

logger = logging.getLogger(__name__)

_REQUEST_ID = re.compile(rb"[\w.:-]{1,64}")
_PIECE = 256 << 10
_BROWSER_RULES = [(b"x-content-type-options", b"nosniff"), (b"x-frame-options", b"DENY")]


class Gateway:
    def __init__(
        self,
        app: ASGIApp,
        routes: Sequence[APIRoute],
        direct: Sequence[APIRoute],
        backend: Backend,
        stopping: Event,
    ) -> None:
        """The `direct` routes get only the request and their path's parts, so they check their own query."""
        self._app, self._routes, self._direct = app, routes, direct
        self._budget = Budget(backend.settings.memory_share)
        self._guard = Guard(backend.settings)
        self._state = {"backend": backend, "stopping": stopping}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began, status = perf_counter(), 0
        scope["state"], scope["claim"] = self._state, (claim := Claim(self._budget))
        headers = dict(scope["headers"])
        request_id = _request_id(headers.get(b"x-request-id"))
        direct, parts = self._match(scope["method"], scope["path"])

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                own = message["headers"] if direct else self._amended(message, scope["path"], headers)
                message["headers"] = [*own, (b"x-request-id", request_id)]
            elif len(message.get("body", b"")) > _PIECE:
                return await _send_in_pieces(message, send)
            return await send(message)

        with log_context(request_id=request_id.decode()):
            try:
                self._guard.admit(scope, headers)
                app = await direct.endpoint(Request(scope, receive), **parts) if direct else self._app
                await app(scope, receive, send_marked)
            except Exception as error:
                reply = error_reply(scope, error)
                if reply.status_code == 500:
                    logger.exception("The request failed")
                if not status:
                    await reply(scope, receive, send_marked)
            finally:
                claim.release()
            route = getattr(direct or scope.get("route"), "path", "other")
            _account(scope, route, status, perf_counter() - began, routine=direct is not None)

    def _amended(self, start: Message, path: str, asked: RawHeaders) -> list[tuple[bytes, bytes]]:
        headers = []
        for name, value in start["headers"]:
            if name == b"location":
                value = as_seen_outside(value, prefix_of(asked.get(b"x-forwarded-prefix")))
            elif name == b"allow":  # The router names the methods of only the first route with this path.
                routes = [route for route in self._routes if route.path_regex.match(path)]
                methods = {method for route in routes for method in route.methods or ()}
                value = ", ".join(sorted(methods)).encode() or value
            headers.append((name, value))
        return headers + _BROWSER_RULES

    def _match(self, method: str, path: str) -> tuple[APIRoute | None, dict[str, str]]:
        for route in self._direct:
            if method in (route.methods or ()) and (match := route.path_regex.match(path)):
                return route, match.groupdict()
        return None, {}


async def _send_in_pieces(message: Message, send: Send) -> None:
    """Each waits for the client, so a reply that is not being read stays within its request's claim."""
    body = message["body"]
    for start in range(0, len(body), _PIECE):
        await send({**message, "body": body[start : start + _PIECE], "more_body": True})
    await send({**message, "body": b""})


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
