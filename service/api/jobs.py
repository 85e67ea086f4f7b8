"""Following and cancelling fits."""

import re
from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from time import monotonic
from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query, Request
from fastapi.sse import EventSourceResponse
from pydantic import BaseModel

from rsvr.service.api.dependencies import EXAMPLE_MODEL, BackendDep, Limit, Offset, backend_of, example
from rsvr.service.api.error_replies import documented
from rsvr.service.common.refs import NAME_PATTERN
from rsvr.service.common.refusals import NotFound, Unavailable
from rsvr.service.common.views import Job, Status

router = APIRouter(tags=["Jobs"], responses=documented())

WAIT_MEANING = "Seconds to wait for the job's end; by default, none."
_WAIT_STEP = 1.0


class JobPage(BaseModel):
    total: int
    jobs: list[Job]


def _find_job(
    backend: BackendDep,
    id: Annotated[
        str,
        Path(
            description="The job's id; or a model's name, for its newest job.",
            openapi_examples=example(EXAMPLE_MODEL),
        ),
    ],
) -> Job:
    try:
        return backend.jobs.get(id)
    except NotFound:
        if re.fullmatch(NAME_PATTERN, id) and (newest := backend.jobs.page(limit=1, model=id).items):
            return newest[0]
        raise


FoundJob = Annotated[Job, Depends(_find_job)]


async def wait_for(request: Request, job: Job, seconds: float) -> Job:
    """The job as last seen. The wait ends early if the caller, the database or this process goes away."""
    deadline, jobs = monotonic() + seconds, backend_of(request).jobs
    with suppress(Unavailable):
        while not job.finished and (left := deadline - monotonic()) > 0:
            job = await jobs.wait(job.id, min(left, _WAIT_STEP))
            if request.state.stopping.is_set() or await request.is_disconnected():
                break
    return job


@router.get("/jobs", summary="List jobs, newest first")
def list_jobs(
    backend: BackendDep,
    limit: Limit = 100,
    offset: Offset = 0,
    status: Status | None = None,
    model: str | None = None,
) -> JobPage:
    page = backend.jobs.page(limit, offset, status, model)
    return JobPage(total=page.total, jobs=page.items)


@router.get("/jobs/{id}", summary="Get a job, or wait for it")
async def get_job(
    request: Request,
    job: FoundJob,
    wait: Annotated[float, Query(ge=0, allow_inf_nan=False, description=WAIT_MEANING)] = 0,
) -> Job:
    return await wait_for(request, job, wait)


@router.get("/jobs/{id}/events", summary="Stream a job's progress", response_class=EventSourceResponse)
async def job_events(request: Request, backend: BackendDep, job: FoundJob) -> AsyncIterator[Job]:
    """Server-sent events. Each holds the job; the stream ends with its final state."""
    with suppress(Unavailable):  # the client reconnects to a stream that ends early
        async with aclosing(backend.jobs.events(job.id, until=request.state.stopping.is_set)) as states:
            async for state in states:
                yield state


@router.post("/jobs/{id}/cancel", summary="Stop a job")
def cancel_job(backend: BackendDep, job: FoundJob) -> Job:
    """A job that has already ended stays as it is: see the reply's `status`."""
    return backend.jobs.cancel(job.id)
