"""MLflow's scoring protocol."""

from typing import Annotated, Any

import numpy as np
import polars as pl
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import BaseModel, ConfigDict, Field, SkipValidation

from rsvr.core.common.errors import InputError
from rsvr.core.common.wording import listing
from rsvr.core.tables import Limits, table_from_array
from rsvr.service.api.dependencies import EXAMPLE_MODEL, BackendDep, backend_of, query_of
from rsvr.service.api.error_replies import MlflowError, documented
from rsvr.service.api.intake import read_rows
from rsvr.service.api.monitoring import Health
from rsvr.service.api.openapi import describe_upload
from rsvr.service.api.predict import PredictOptions
from rsvr.service.api.replies import json_reply
from rsvr.service.api.request_options import QUERY_KEY, refuse_unknown
from rsvr.service.api.sent_rows import SentRows
from rsvr.service.api.uploads import Matrix, Records
from rsvr.service.registry import inference

router = APIRouter(tags=["MLflow"], responses=documented(MlflowError))

Tensors = Annotated[list[Any] | dict[str, Any] | None, SkipValidation, Field(exclude=True)]

_FORMS = ("dataframe_split", "dataframe_records", "instances", "inputs")


class SplitFrame(BaseModel):
    model_config = ConfigDict(extra="forbid")

    columns: list[str | int] | None = None
    data: Matrix
    index: Annotated[list[Any] | None, SkipValidation] = None


class InvocationParams(BaseModel):
    model_config = ConfigDict(extra="forbid")

    interval: float | None = Field(None, gt=0, lt=1)


class Invocation(PredictOptions):
    json_only = (*_FORMS, "params")

    dataframe_split: SplitFrame | None = Field(None, exclude=True)
    dataframe_records: Records = None
    instances: Tensors = None
    inputs: Tensors = None
    params: InvocationParams = InvocationParams()

    def json_rows(self, limits: Limits) -> SentRows:
        given = [getattr(self, form) for form in _FORMS if getattr(self, form) is not None]
        if len(given) != 1:
            raise InputError(f"The JSON needs exactly one of {listing(_FORMS)}.")
        data, reading = given[0], self.reading
        if isinstance(data, SplitFrame):
            names = [str(name) for name in data.columns or ()]
            # pandas numbers the columns of a frame that has no names.
            if data.columns and data.columns != list(range(len(names))):
                return SentRows(table_from_array(data.data, names, reading, limits))
            return SentRows.by_position(data.data, reading, limits, labels=names)
        if isinstance(data, dict):
            return SentRows.by_column({name: _column(cells) for name, cells in data.items()}, reading, limits)
        if isinstance(data, pl.DataFrame) or (isinstance(data, list) and data and isinstance(data[0], dict)):
            return SentRows.by_name(data, reading, limits)
        return SentRows.by_position(data, reading, limits)


class InvocationReply(BaseModel):
    predictions: list[float]
    lower: list[float] = Field([], description="Only with `interval`.")
    upper: list[float] = Field([], description="Only with `interval`.")


@router.post(
    "/invocations",
    summary="Predict, as MLflow's scoring server does",
    response_model=InvocationReply,
    openapi_extra=describe_upload(
        Invocation, {"dataframe_split": {"columns": ["x"], "data": [[4], [5]]}}, model=EXAMPLE_MODEL
    ),
)
async def invocations(request: Request) -> Response:
    """Takes CSV, or JSON with one of `dataframe_split`, `dataframe_records`, `instances` and `inputs`."""
    refuse_unknown(dict(query_of(request)), Invocation.text_keys(), QUERY_KEY)
    intake = await read_rows(request, Invocation)
    loaded = await inference.load(backend_of(request).registry, (sent := intake.sent).model)

    def reply(outputs: inference.Outputs) -> Response:
        return json_reply({name: outputs[name] for name in InvocationReply.model_fields if name in outputs})

    return await intake.predict(loaded, sent.params.interval or sent.interval, reply)


@router.get("/ping", summary="MLflow's health check")
async def ping(
    backend: BackendDep,
    model: Annotated[str | None, Query(description="Checks that this model loads.")] = None,
) -> Health:
    if model is not None:
        await inference.load(backend.registry, model)
    return Health()


@router.get(
    "/version",
    summary="The service's version, as MLflow's client asks for it",
    response_class=PlainTextResponse,
)
async def version(request: Request) -> str:
    return str(request.app.version)


def _column(values: Any) -> Any:
    """A named tensor is a list, a list of one-item lists, or a single value."""
    if isinstance(values, np.ndarray):
        return values.ravel() if values.size == len(values) else values
    if not isinstance(values, list):
        return [values]
    return [cell[0] if isinstance(cell, list) and len(cell) == 1 else cell for cell in values]
