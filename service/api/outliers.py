"""Verdicts: on the training rows, and on new ones."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from rsvr.core.common.arrays import Indices
from rsvr.core.model.summary import Event, ScoreOptions
from rsvr.core.model.verdicts import Verdicts
from rsvr.service.api.budget import VERDICT_BYTES, claim_of, claim_training_table
from rsvr.service.api.dependencies import BackendDep, Offset, Ref
from rsvr.service.api.error_replies import documented
from rsvr.service.api.intake import LabelledRows, read_rows
from rsvr.service.api.openapi import describe_upload
from rsvr.service.api.replies import as_download, json_reply, reader_warnings
from rsvr.service.api.sent_rows import as_table
from rsvr.service.common.views import Outliers, Overview, Scores
from rsvr.service.registry import inference

router = APIRouter(tags=["Outliers"], responses=documented())

_LISTED_BYTES = 1500  # of a flagged row, as objects and as JSON


class Events(BaseModel):
    total: int
    events: list[Event] = Field(description="In the order of time.")


class ScoreRequest(LabelledRows, ScoreOptions):
    pass


@router.get("/models/{ref}/outliers", summary="List the flagged training rows", response_model=Outliers)
def list_outliers(
    request: Request,
    backend: BackendDep,
    ref: Ref,
    limit: Annotated[int, Query(ge=0, le=100_000)] = 1000,
    offset: Offset = 0,
) -> Response:
    rows = backend.registry.describe(ref).data.rows_read
    claim_of(request).add(VERDICT_BYTES * rows + _LISTED_BYTES * min(limit, rows))
    verdicts = backend.registry.verdicts(ref)
    flagged = verdicts.worst_first()
    return json_reply({"total": len(flagged), "rows": _listed(verdicts, flagged[offset : offset + limit])})


@router.get("/models/{ref}/events", summary="List the events among the training rows")
def list_events(request: Request, backend: BackendDep, ref: Ref) -> Events:
    """Outages, stuck or capped spells, and lasting shifts."""
    claim_of(request).add(VERDICT_BYTES * backend.registry.describe(ref).data.rows_read)
    events = backend.registry.verdicts(ref).events
    return Events(total=len(events), events=events)


@router.get(
    "/models/{ref}/rows",
    summary="Get the training table with its verdicts",
    response_class=Response,
    responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}},
)
def training_rows(
    request: Request,
    backend: BackendDep,
    ref: Ref,
    flagged: Annotated[
        bool, Query(description="Only the flagged rows, worst first, with all that /outliers says of them.")
    ] = False,
) -> Response:
    """CSV: every row as it was sent, then `prediction`, `score`, `outlier`, `probability` and `reason`."""
    loaded = backend.registry.resolve(ref)
    claim_training_table(request, loaded.model)
    table = loaded.model.encoding.keeping_labels(backend.registry.training_table(loaded.ref))
    verdicts = backend.registry.verdicts(loaded.ref)
    headers = as_download(loaded, "flagged.csv" if flagged else "csv")
    return StreamingResponse(verdicts.to_csv(table, flagged), headers=headers, media_type="text/csv")


@router.post(
    "/models/{ref}/score",
    summary="Judge new rows that carry a target",
    response_model=Scores,
    openapi_extra=describe_upload(ScoreRequest, {"rows": [{"x": 4, "y": 8}, {"x": 5, "y": 40}]}),
)
async def score(request: Request, backend: BackendDep, ref: Ref) -> Response:
    loaded = await inference.load(backend.registry, ref)
    intake = await read_rows(request, ScoreRequest)

    def judge(sent: inference.Rows) -> Response:
        rows = as_table(sent, intake.sent.reading)
        verdicts = loaded.model.score(rows, intake.sent)
        flagged = verdicts.worst_first()
        intake.claim.add(_LISTED_BYTES * len(flagged))
        loaded.usage.record(verdicts)
        return json_reply(
            {
                "model": loaded.name,
                "version": loaded.version,
                "predictions": verdicts.prediction,
                "scores": verdicts.score,
                "outliers": verdicts.outlier,
                "probabilities": verdicts.probability,
                "total": len(flagged),
                "rows": _listed(verdicts, flagged),
                **Overview.model_validate(verdicts).model_dump(mode="json"),
                **reader_warnings(rows),
            }
        )

    return await intake.answer(loaded, judge)


def _listed(verdicts: Verdicts, rows: Indices) -> list[dict[str, Any]]:
    columns = {"row": rows, "target": verdicts.target[rows]} | verdicts.details(rows)
    values = zip(*(column.tolist() for column in columns.values()), strict=True)
    return [dict(zip(columns, row, strict=True)) for row in values]
