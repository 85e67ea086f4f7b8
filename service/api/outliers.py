"""Verdicts: on the training rows, and on new ones."""

from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from rsvr.core.common.arrays import Indices
from rsvr.core.model.verdicts import Verdicts
from rsvr.core.tables import Limits, table_from_columns, write_csv
from rsvr.service.api.budget import VERDICT_BYTES, claim_of, claim_training_table
from rsvr.service.api.dependencies import BackendDep, Offset, Ref
from rsvr.service.api.error_replies import documented
from rsvr.service.api.intake import RowsOptions, read_rows
from rsvr.service.api.openapi import describe_upload
from rsvr.service.api.replies import READER_WARNINGS, as_download, json_reply, reader_warnings
from rsvr.service.api.sent_rows import SentRows, as_table
from rsvr.service.api.uploads import Labelled
from rsvr.service.registry import inference

router = APIRouter(tags=["Outliers"], responses=documented())

_LISTED_BYTES = 1000  # of a flagged row, as objects and as JSON


class Outlier(BaseModel):
    row: int = Field(description="Counts the data rows as they were sent, from 0.")
    target: float
    prediction: float | None
    score: float | None = Field(description="The error's size in local noise levels.")


class Outliers(BaseModel):
    total: int
    rows: list[Outlier] = Field(description="The flagged rows, worst first.")


class ScoreRequest(RowsOptions, Labelled):
    json_only = ("X", "y", "rows")

    def json_rows(self, limits: Limits) -> SentRows:
        self.require_one_form()
        if self.rows is not None:
            return SentRows.by_name(self.rows, self.reading, limits)
        targets = table_from_columns({"y": self.y}, self.reading, limits)
        return replace(SentRows.by_position(self.X, self.reading, limits), targets=targets)


class Scores(Outliers):
    model: str
    version: int
    predictions: list[float | None]
    scores: list[float | None] = Field(description="One for each row; null where it has no target.")
    outliers: list[bool]
    warnings: list[str] = READER_WARNINGS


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


@router.get(
    "/models/{ref}/rows",
    summary="Get the training table with its verdicts",
    response_class=Response,
    responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}},
)
def training_rows(request: Request, backend: BackendDep, ref: Ref) -> Response:
    """CSV: every row as it was sent, then its `prediction`, `score` and `outlier`."""
    loaded = backend.registry.resolve(ref)
    claim_training_table(request, loaded.model)
    table, verdicts = backend.registry.training_table(loaded.ref), backend.registry.verdicts(loaded.ref)
    return StreamingResponse(
        write_csv(table, verdicts.columns()), headers=as_download(loaded, "csv"), media_type="text/csv"
    )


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
        verdicts = loaded.model.score(rows)
        flagged = verdicts.worst_first()
        intake.claim.add(_LISTED_BYTES * len(flagged))
        return json_reply(
            {
                "model": loaded.name,
                "version": loaded.version,
                "predictions": verdicts.prediction,
                "scores": verdicts.score,
                "outliers": verdicts.outlier,
                "total": len(flagged),
                "rows": _listed(verdicts, flagged),
                **reader_warnings(rows),
            }
        )

    return await intake.answer(loaded, judge)


def _listed(verdicts: Verdicts, rows: Indices) -> list[dict[str, Any]]:
    columns = (rows, verdicts.target[rows], verdicts.prediction[rows], verdicts.score[rows])
    return [
        {"row": row, "target": target, "prediction": prediction, "score": score}
        for row, target, prediction, score in zip(*(column.tolist() for column in columns), strict=True)
    ]
