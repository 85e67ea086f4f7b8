"""The pages for people. They are drawn in service/report."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import get_args

from fastapi import APIRouter, Request, Response

from rsvr.core.model.kinds import MethodName
from rsvr.core.model.model import Model
from rsvr.core.model.scoring import JudgedRows
from rsvr.core.tables import Table
from rsvr.core.tables.read_options import DateOrder, DecimalMark, ReadOptions
from rsvr.service.api.budget import claim_training_table
from rsvr.service.api.dependencies import BackendDep, Name, Offset, Ref
from rsvr.service.api.error_replies import documented
from rsvr.service.api.intake import read_rows
from rsvr.service.api.openapi import describe_query
from rsvr.service.api.outliers import ScoreRequest
from rsvr.service.api.sent_rows import as_table
from rsvr.service.api.visitors import page_reply
from rsvr.service.backend import Backend
from rsvr.service.common.refusals import NotFound
from rsvr.service.common.views import UNFINISHED, Job, ModelEntry, ModelVersion
from rsvr.service.registry import inference
from rsvr.service.report.page import render_report, render_scores
from rsvr.service.report.templating import render

router = APIRouter(responses=documented())

_READING = dict.fromkeys(ReadOptions.model_fields, ()) | {
    "decimal": get_args(DecimalMark),
    "date_order": get_args(DateOrder),
}
_READING_QUERY = {"parameters": describe_query(ReadOptions, list(_READING))}
_PAGE_SIZE = 50
_MOST_UNFINISHED, _MOST_FAILED = 20, 5


@router.get("/", include_in_schema=False)
def home(backend: BackendDep, offset: Offset = 0) -> Response:
    fits = _fits(backend)  # first, so that one that ends meanwhile is in one list or the other
    entries = backend.registry.page(_PAGE_SIZE, offset)
    return _page_with_form(
        "home.html",
        fits=fits,
        models=list(_described(backend, entries.items)),
        total=entries.total,
        offset=offset,
        page_size=_PAGE_SIZE,
        methods=get_args(MethodName),
    )


def _fits(backend: Backend) -> list[Job]:
    """Those under way, and the latest that failed and have not been tried again."""
    jobs = backend.jobs
    listed = [job for status in UNFINISHED for job in jobs.page(_MOST_UNFINISHED, status=status).items]
    failed = jobs.page(_MOST_FAILED, status="failed").items
    listed += [job for job in failed if job in jobs.page(1, model=job.model).items]
    return sorted({job.id: job for job in listed}.values(), key=lambda job: job.created_at, reverse=True)


def _described(backend: Backend, entries: list[ModelEntry]) -> Iterator[tuple[ModelEntry, ModelVersion]]:
    for entry in entries:
        with suppress(NotFound):  # It was deleted just now.
            yield entry, backend.registry.describe(f"{entry.name}:{entry.version or max(entry.versions)}")


@router.get("/models/{name}/history", include_in_schema=False)
def history(backend: BackendDep, name: Name, offset: Offset = 0) -> Response:
    versions = backend.registry.versions(name, _PAGE_SIZE, offset)
    return page_reply(
        render("history.html", name=name, versions=versions, offset=offset, page_size=_PAGE_SIZE)
    )


@router.get(
    "/models/{ref}/report",
    tags=["Outliers"],
    summary="Get the report",
    response_class=Response,
    responses={200: {"content": {"text/html": {}}}},
)
def report(request: Request, backend: BackendDep, ref: Ref) -> Response:
    """One page of HTML that needs no other file."""
    registry = backend.registry
    loaded = registry.resolve(ref)
    imported = registry.describe(loaded.ref).job is None
    if not imported:
        claim_training_table(request, loaded.model)
    training = None if imported else (registry.training_table(loaded.ref), registry.verdicts(loaded.ref))
    return page_reply(render_report(loaded.model, loaded.name, training, loaded.version))


@router.get("/models/{ref}/check", include_in_schema=False)
def check_form(backend: BackendDep, ref: Ref) -> Response:
    model = backend.registry.describe(ref)
    return _page_with_form("check.html", name=model.name, version=model.version, summary=model)


@router.post("/models/{ref}/check", include_in_schema=False, openapi_extra=_READING_QUERY)
async def check(request: Request, backend: BackendDep, ref: Ref) -> Response:
    """What /score says of a file, as a part of that page."""
    return await _scored(request, backend, ref, lambda *judged: page_reply(render_scores(*judged)))


@router.post("/models/{ref}/check/flagged", include_in_schema=False, openapi_extra=_READING_QUERY)
async def check_flagged(request: Request, backend: BackendDep, ref: Ref) -> Response:
    def as_csv(model: Model, table: Table, scores: JudgedRows) -> Response:
        lines = scores.to_csv(model.encoding.keeping_labels(table), only_flagged=True)
        return Response(b"".join(lines), media_type="text/csv")

    return await _scored(request, backend, ref, as_csv)


async def _scored(
    request: Request, backend: Backend, ref: str, reply: Callable[[Model, Table, JudgedRows], Response]
) -> Response:
    loaded = await inference.load(backend.registry, ref)
    intake = await read_rows(request, ScoreRequest)

    def judge(sent: inference.Rows) -> Response:
        table = as_table(sent, intake.sent.reading)
        return reply(loaded.model, table, loaded.model.score(table))

    return await intake.answer(loaded, judge)


def _page_with_form(template: str, **values: object) -> Response:
    nonce = secrets.token_urlsafe()
    return page_reply(render(template, reading=_READING, nonce=nonce, **values), nonce)
