"""Verdicts: on the training rows, and on new ones."""

import math
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field

from rsvr.core.common.arrays import Indices
from rsvr.core.model.verdicts import Verdicts
from rsvr.core.tables import Table, read_table, table_from_rows, write_csv
from rsvr.service.api.dependencies import BackendDep, Offset, Ref
from rsvr.service.api.error_replies import documented
from rsvr.service.api.openapi import describe_upload
from rsvr.service.api.replies import READER_WARNINGS, as_download, json_reply, reader_warnings
from rsvr.service.api.request_options import Options
from rsvr.service.api.uploads import Labelled, read_upload
from rsvr.service.registry import inference

router = APIRouter(tags=["Outliers"], responses=documented())


class Outlier(BaseModel):
    row: int = Field(description="Counts the data rows as they were sent, from 0.")
    target: float
    prediction: float | None
    score: float | None = Field(description="The error's size in local noise levels.")


class Outliers(BaseModel):
    total: int
    rows: list[Outlier] = Field(description="The flagged rows, worst first.")


class ScoreRequest(Options, Labelled):
    json_only = ("X", "y", "rows")


class Scores(Outliers):
    model: str
    version: int
    predictions: list[float | None]
    scores: list[float | None] = Field(description="One for each row; null where it has no target.")
    outliers: list[bool]
    warnings: list[str] = READER_WARNINGS


@router.get("/models/{ref}/outliers", summary="List the flagged training rows", response_model=Outliers)
def list_outliers(
    backend: BackendDep, ref: Ref, limit: Annotated[int, Query(ge=0, le=100_000)] = 1000, offset: Offset = 0
) -> Response:
    verdicts = backend.registry.verdicts(ref)
    flagged = verdicts.worst_first()
    return json_reply({"total": len(flagged), "rows": _listed(verdicts, flagged[offset : offset + limit])})


@router.get(
    "/models/{ref}/rows",
    summary="Get the training table with its verdicts",
    response_class=Response,
    responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}},
)
def training_rows(backend: BackendDep, ref: Ref) -> Response:
    """CSV: every row as it was sent, then its `prediction`, `score` and `outlier`."""
    loaded = backend.registry.resolve(ref)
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
    upload = await read_upload(request, ScoreRequest)
    sent, limits, encoding = upload.sent, backend.settings.limits, loaded.model.encoding

    def table() -> Table:
        if upload.file is not None:
            return read_table(upload.file, sent.reading, limits)
        sent.require_one_form()
        if sent.rows is not None:
            return table_from_rows(sent.rows, sent.reading, limits)
        return encoding.bind_array(sent.X, sent.reading, limits).with_columns({encoding.target: sent.y})

    def judge() -> Response:
        rows = table()
        verdicts = loaded.model.score(rows)
        flagged = verdicts.worst_first()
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

    return await inference.compute(loaded, math.inf, judge)


def _listed(verdicts: Verdicts, rows: Indices) -> list[dict[str, Any]]:
    columns = (rows, verdicts.target[rows], verdicts.prediction[rows], verdicts.score[rows])
    return [
        {"row": row, "target": target, "prediction": prediction, "score": score}
        for row, target, prediction, score in zip(*(column.tolist() for column in columns), strict=True)
    ]
