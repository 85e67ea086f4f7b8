"""GET and POST /models/{ref}/inverse."""

from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Query, Request, Response
from pydantic import Field, FiniteFloat

from rsvr.core.common.arrays import Floats
from rsvr.core.common.errors import InputError
from rsvr.core.model.inverse import invert
from rsvr.core.tables import Limits, Table, table_from_columns
from rsvr.service.api.dependencies import Ref, backend_of, example
from rsvr.service.api.error_replies import documented
from rsvr.service.api.intake import RowsOptions, read_rows
from rsvr.service.api.openapi import describe_upload
from rsvr.service.api.replies import json_reply, reader_warnings
from rsvr.service.api.sent_rows import SentRows, as_table
from rsvr.service.api.uploads import Column
from rsvr.service.common.views import InversePredictions
from rsvr.service.registry import inference
from rsvr.service.registry.cache import Loaded

router = APIRouter(tags=["Predict"], responses=documented())

_INTERVAL_MEANING = "The share that the bounds should hold; by default 0.9."


class InverseRequest(RowsOptions):
    json_only = ("target",)

    target: Column = Field(None, description="The readings.")
    interval: float = Field(0.9, gt=0, lt=1, description=_INTERVAL_MEANING)

    def json_rows(self, limits: Limits) -> SentRows:
        if self.target is None:
            raise InputError("The JSON needs 'target', a list of readings.")
        return SentRows(table_from_columns({"target": self.target}, self.reading, limits), flat=True)


@router.get("/models/{ref}/inverse", summary="Read a curve backwards", response_model=InversePredictions)
async def inverse(
    request: Request,
    ref: Ref,
    target: Annotated[
        list[FiniteFloat], Query(description="A reading. Repeat it for more.", openapi_examples=example([9]))
    ],
    interval: Annotated[float, Query(gt=0, lt=1, description=_INTERVAL_MEANING)] = 0.9,
) -> Response:
    """Where a model of one number feature takes each target; 422 if it does so in several places."""
    loaded = await inference.load(backend_of(request).registry, ref)
    return json_reply(await inference.in_thread(_found, loaded, np.array(target), interval))


@router.post(
    "/models/{ref}/inverse",
    summary="Read a curve backwards, for many readings",
    response_model=InversePredictions,
    openapi_extra=describe_upload(InverseRequest, {"target": [8, 9]}),
)
async def inverse_body(request: Request, ref: Ref) -> Response:
    """The readings come as JSON, or in a file's column that has the name of the model's target."""
    loaded = await inference.load(backend_of(request).registry, ref)
    intake, encoding = await read_rows(request, InverseRequest), loaded.model.encoding

    def answer() -> Response:
        table = as_table(intake.bound(loaded), intake.sent.reading)
        if intake.rows.flat:
            table = Table({encoding.target: table.cells["target"]}, table.source)
        found = _found(loaded, encoding.targets(table), intake.sent.interval)
        return json_reply(found | reader_warnings(table))

    return await inference.in_thread(answer)


def _found(loaded: Loaded, targets: Floats, interval: float) -> dict[str, Any]:
    found = invert(loaded.model.scorer, targets, interval)
    return {"model": loaded.name, "version": loaded.version, **found._asdict()}
