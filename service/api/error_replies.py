"""Gives each error its status, and the shape that the route's protocol expects."""

from collections.abc import Mapping
from typing import Any

import orjson
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Scope

from rsvr.core.common.errors import InputError, RsvrError, TooLargeError
from rsvr.core.common.wording import describe_violations
from rsvr.service.api.replies import json_reply
from rsvr.service.api.visitors import is_person, refusal_page
from rsvr.service.common.refusals import Conflict, Damaged, NotFound, QueueFull, Unavailable

_STATUSES: dict[type[Exception], int] = {
    TooLargeError: 413,
    NotFound: 404,
    Conflict: 409,
    QueueFull: 429,
    Damaged: 500,
    Unavailable: 503,
    RsvrError: 422,
}
_MLFLOW_CODES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "RESOURCE_DOES_NOT_EXIST",
    500: "INTERNAL_ERROR",
    503: "TEMPORARILY_UNAVAILABLE",
}
_MOST_BYTES = 9000


class UnknownQueryKey(InputError):
    """The query has a key that the route does not take."""


class Error(BaseModel):
    detail: str


class OpenInferenceError(BaseModel):
    error: str


class MlflowError(BaseModel):
    error_code: str
    message: str


def documented(shape: type[BaseModel] = Error) -> dict[int | str, dict[str, Any]]:
    """The error replies of a router, for the OpenAPI document."""
    bad_input = {"model": shape, "description": "Bad input. The message names the column, row or option."}
    unknown_key = {"model": shape, "description": "An unknown query key."}
    return {
        **({422: bad_input} if shape is Error else {400: bad_input, 422: unknown_key}),
        "4XX": {
            "model": shape,
            "description": "401, 403: not allowed. 404: unknown. 409: conflict. 413, 429: past a limit.",
        },
        503: {"model": shape, "description": "Not possible just now; try again."},
    }


def error_reply(scope: Scope, error: Exception) -> Response:
    status, message, headers = _explain(error)
    path, message = scope["path"], _shorten(message)
    if is_person(scope):
        return refusal_page(path, status, message, headers)
    if path == "/v2" or path.startswith("/v2/"):
        body = {"error": message}
    elif path in ("/invocations", "/ping"):
        body = {"error_code": _MLFLOW_CODES.get(status, "BAD_REQUEST"), "message": message}
    else:
        return json_reply({"detail": message}, status, headers)
    if status == 422 and not isinstance(error, UnknownQueryKey):
        status = 400  # as both protocols have it; the query is ours, and is refused alike on every route
    return json_reply(body, status, headers)


def _explain(error: Exception) -> tuple[int, str, Mapping[str, str] | None]:
    if isinstance(error, HTTPException):
        return error.status_code, error.detail, error.headers
    if isinstance(error, RequestValidationError):
        faults = [{**fault, "loc": fault["loc"][1:]} for fault in error.errors()]  # without "query" or "path"
        return 422, describe_violations(faults), None
    if isinstance(error, ClientDisconnect):
        return 400, "The request ended before its body did.", None
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return status, str(error), retry_headers(status)
    return 500, "The service failed. Its log has the cause, under this reply's X-Request-ID.", None


def _shorten(message: str) -> str:
    message = message[:_MOST_BYTES].encode(errors="replace").decode()
    while len(orjson.dumps(message)) > _MOST_BYTES:
        message = message[: len(message) * 3 // 4] + "…"
    return message


async def _handle(request: Request, error: Exception) -> Response:
    return error_reply(request.scope, error)


HANDLERS: dict[Any, Any] = dict.fromkeys(
    (RsvrError, HTTPException, RequestValidationError, ClientDisconnect, Exception), _handle
)


def retry_headers(status: int) -> dict[str, str]:
    return {"Retry-After": "1"} if status in (429, 503) else {}
