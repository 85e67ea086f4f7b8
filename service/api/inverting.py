"""GET /models/{ref}/inverse."""

from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Request, Response
from pydantic import FiniteFloat

from rsvr.core.model.inverse import invert
from rsvr.service.api.dependencies import Ref, backend_of, example
from rsvr.service.api.error_replies import documented
from rsvr.service.api.replies import json_reply
from rsvr.service.common.views import InversePredictions
from rsvr.service.registry import inference

router = APIRouter(tags=["Predict"], responses=documented())


@router.get("/models/{ref}/inverse", summary="Read a curve backwards", response_model=InversePredictions)
async def inverse(
    request: Request,
    ref: Ref,
    target: Annotated[
        list[FiniteFloat], Query(description="A reading. Repeat it for more.", openapi_examples=example([9]))
    ],
    interval: Annotated[float, Query(gt=0, lt=1, description="The share that the bounds should hold.")] = 0.9,
) -> Response:
    """Where a model of one number feature takes each target; 422 if it does so in several places."""
    loaded = await inference.load(backend_of(request).registry, ref)
    found = await inference.in_thread(invert, loaded.model.scorer, np.array(target), interval)
    return json_reply({"model": loaded.name, "version": loaded.version, **found._asdict()})
