"""Telling people from programs, and answering people with pages."""

import re
from collections.abc import Mapping
from http import HTTPStatus

from starlette.datastructures import Headers
from starlette.responses import HTMLResponse, Response
from starlette.types import Scope

from rsvr.service.report.templating import render

_PAGE = re.compile(r"/|/models/[^/]+/(report|check|history)")
_TRACKING = re.compile(r"utm_\w+|\w*clid|mc_[ce]id|_hs\w+|ref")
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'"
_TITLES = {401: "This service needs its key", 404: "There is nothing here", 422: "This link is not right"}
_KEY_ADVICE = "Give the key as the password. The user name may be anything."


def is_person(scope: Scope) -> bool:
    """Some programs ask for HTML by default, so off the pages it takes a browser's own word."""
    headers = Headers(scope=scope)
    is_visit = _PAGE.fullmatch(scope["path"]) or headers.get("sec-fetch-dest") == "document"
    return scope["method"] == "GET" and "text/html" in headers.get("accept", "") and bool(is_visit)


def is_added_to_link(scope: Scope, key: str) -> bool:
    """Mail and chat programs add query keys of their own to a link, which a page must bear."""
    is_page = scope["method"] == "GET" and _PAGE.fullmatch(scope["path"])
    return bool(is_page and (_TRACKING.fullmatch(key) or is_person(scope)))


def page_reply(
    page: str, nonce: str | None = None, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    """Only a script that carries the `nonce` may run."""
    policy = f"{_POLICY}; script-src 'nonce-{nonce}'; connect-src 'self'" if nonce else _POLICY
    reply = HTMLResponse(page, status, headers)
    reply.headers.update({"Content-Security-Policy": policy, "Cache-Control": "no-store"})
    return reply


def refusal_page(path: str, status: int, message: str, headers: Mapping[str, str] | None) -> Response:
    page = render(
        "refusal.html",
        status=status,
        title=_TITLES.get(status) or HTTPStatus(status).phrase,
        message=_KEY_ADVICE if status == 401 else message,
        home="../" * (path.count("/") - 1) or "./",
    )
    return page_reply(page, None, status, headers)
