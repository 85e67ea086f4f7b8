"""The pages for people. They are drawn in service/report."""

import secrets
from typing import get_args

import orjson
from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from rsvr.core.model.kinds import MethodName
from rsvr.core.tables import Limits, read_table
from rsvr.core.tables.read_options import DateOrder, DecimalMark, ReadOptions
from rsvr.service.api.bodies import Body, Received
from rsvr.service.api.budget import claim_training_table
from rsvr.service.api.dependencies import BackendDep, Offset, Ref
from rsvr.service.api.error_replies import documented
from rsvr.service.api.openapi import describe_query
from rsvr.service.api.request_options import fields_from_text, validate
from rsvr.service.report import phrases
from rsvr.service.report.templating import render

router = APIRouter(responses=documented())

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'"
_READING = {"sheet": (), "decimal": get_args(DecimalMark), "date_order": get_args(DateOrder)}
_MODELS_A_PAGE = 50
_PREVIEW_ROWS = 4


@router.get("/", include_in_schema=False)
def home(backend: BackendDep, offset: Offset = 0) -> Response:
    nonce = secrets.token_urlsafe()
    page = render(
        "home.html",
        models=backend.registry.page(_MODELS_A_PAGE, offset),
        offset=offset,
        page_size=_MODELS_A_PAGE,
        methods=get_args(MethodName),
        reading=_READING,
        nonce=nonce,
    )
    return _html(page, f"{_POLICY}; script-src 'nonce-{nonce}'; connect-src 'self'")


@router.post(
    "/preview",
    include_in_schema=False,
    openapi_extra={"parameters": describe_query(ReadOptions, list(ReadOptions.model_fields))},
)
async def preview(request: Request) -> Response:
    """For the home page: a file's columns and first rows, as a fit would read them. It stores nothing."""
    async with Received(request) as received:
        [reply] = await received.hand_over(_preview)
    return Response(reply, media_type="application/json")


def _preview(limits: Limits, envelope: bytes, data: bytes) -> list[bytes]:
    body = Body.in_reader(envelope, data, limits)
    options = validate(ReadOptions, fields_from_text(body.envelope.query, ReadOptions))
    table = read_table(body.content, options, limits)
    head = [[phrases.cell(cell) for cell in row] for row in table.frame.head(_PREVIEW_ROWS).rows()]
    return [orjson.dumps({"columns": table.columns, "rows": len(table), "head": head})]


@router.get(
    "/models/{ref}/report",
    tags=["Outliers"],
    summary="Get the report",
    response_class=Response,
    responses={200: {"content": {"text/html": {}}}},
)
def report(request: Request, backend: BackendDep, ref: Ref) -> Response:
    """One page of HTML that needs no other file."""
    from rsvr.service.report.page import render_report  # it needs matplotlib, and predictions must not

    registry = backend.registry
    loaded = registry.resolve(ref)
    imported = registry.describe(loaded.ref).job is None
    if not imported:
        claim_training_table(request, loaded.model)
    training = None if imported else (registry.training_table(loaded.ref), registry.verdicts(loaded.ref))
    return _html(render_report(loaded.model, loaded.name, training, loaded.version), _POLICY)


def _html(page: str, policy: str) -> Response:
    return HTMLResponse(page, headers={"Content-Security-Policy": policy, "Cache-Control": "no-store"})
