"""What the routes that start a fit share: they take a checked upload, and answer with its job."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from anyio import to_thread
from fastapi import Header, Query, Request, Response
from starlette.requests import ClientDisconnect

from rsvr.service.api.budget import claim_of
from rsvr.service.api.dependencies import backend_of, example
from rsvr.service.api.error_replies import Error
from rsvr.service.api.jobs import WAIT_MEANING, wait_for
from rsvr.service.api.receiving import Received
from rsvr.service.api.request_options import Options, validate
from rsvr.service.api.uploads import query_options
from rsvr.service.common.views import Job
from rsvr.service.jobs.checking import CheckedFit

Check = Callable[[Received], Awaitable[list[bytes]]]
"""Has a reader turn the body into the parts of a `CheckedFit`."""

Wait = Annotated[
    float, Query(ge=0, allow_inf_nan=False, description=WAIT_MEANING, openapi_examples=example(60))
]
IdempotencyKey = Annotated[
    str | None, Header(min_length=1, max_length=255, description="A retry with this key gets the same job.")
]
AS_JOB: dict[str, Any] = {
    "status_code": 202,
    "response_description": "The job, still unfinished.",
    "responses": {
        201: {"model": Job, "description": "The job, which succeeded within `wait`."},
        422: {"model": Error | Job, "description": "Bad input; or the job, which failed within `wait`."},
    },
}

_SMALL_BYTES = 1 << 16  # a larger upload is not read while the queue is full
_STATUSES = {"queued": 202, "running": 202, "succeeded": 201, "failed": 422, "cancelled": 422}


async def submit_and_wait(
    request: Request, response: Response, schema: type[Options], check: Check, wait: float, key: str | None
) -> Job:
    job = await _submit(request, schema, check, key)
    claim_of(request).release()
    job = await wait_for(request, job, wait)
    response.status_code = _STATUSES[job.status]
    response.headers["Location"] = f"/jobs/{job.id}"
    return job


async def _submit(request: Request, schema: type[Options], check: Check, key: str | None) -> Job:
    """A function of its own, so that the upload is freed before the wait."""
    jobs = backend_of(request).jobs
    if int(request.headers.get("content-length", _SMALL_BYTES)) >= _SMALL_BYTES:
        await to_thread.run_sync(jobs.require_room, key)
    validate(schema, query_options(request.query_params.multi_items(), schema))
    async with Received(request) as received:
        await request.is_disconnected()  # After a long body, only this makes the server listen again.
        checked = CheckedFit.from_parts(*await check(received))
    if await request.is_disconnected():  # as when a person presses Cancel at the end of an upload
        raise ClientDisconnect
    return await to_thread.run_sync(jobs.submit, checked, key)
