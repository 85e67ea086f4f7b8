"""Following and cancelling fits."""

import re
from collections.abc import AsyncIterator
from time import monotonic
from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query, Request, Response
from fastapi.sse import EventSourceResponse
from pydantic import BaseModel

from rsvr.service.api.dependencies import EXAMPLE_MODEL, BackendDep, Limit, Offset, backend_of, example
from rsvr.service.api.error_replies import documented
from rsvr.service.common.refs import NAME_PATTERN
from rsvr.service.common.refusals import NotFound
from rsvr.service.common.views import Job, Status

router = APIRouter(tags=["Jobs"], responses=documented())

WAIT_MEANING = "Seconds to wait for the job's end; by default, none."
_WAIT_STEP = 1.0
_PING_SECONDS = 15  # so that a proxy does not take a quiet stream for dead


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
    """The job as last seen. The wait ends early if the caller or this process goes away."""
    if job.finished or not seconds:
        return job
    deadline = monotonic() + seconds
    with backend_of(request).jobs.watchers.watch(job) as watch:
        while not watch.job.finished and (left := deadline - monotonic()) > 0:
            await watch.change(min(left, _WAIT_STEP))
            if request.state.stopping.is_set() or await request.is_disconnected():
                break
    return watch.job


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


@router.get(
    "/jobs/{id}/events",
    summary="Stream a job's progress",
    response_class=Response,
    responses={200: {"content": {"text/event-stream": {}}}},
)
async def job_events(request: Request, job: FoundJob) -> Response:
    """Server-sent events. Each holds the job; the stream ends with its final state."""
    # Written here, since FastAPI's own stream costs each watcher several tasks and queues.
    return EventSourceResponse(
        _events(request, job), headers={"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
    )


async def _events(request: Request, job: Job) -> AsyncIterator[str]:
    with backend_of(request).jobs.watchers.watch(job) as watch:
        changed, sent_at = True, 0.0
        while not request.state.stopping.is_set():  # The client reconnects to a stream that ends early.
            job = watch.job
            if changed or monotonic() - sent_at > _PING_SECONDS:
                yield f"data: {job.model_dump_json()}\n\n" if changed else ": ping\n\n"
                sent_at = monotonic()
            if job.finished and changed:
                return
            changed = await watch.change(_WAIT_STEP)


@router.post("/jobs/{id}/cancel", summary="Stop a job")
def cancel_job(backend: BackendDep, job: FoundJob) -> Job:
    """A job that has already ended stays as it is: see the reply's `status`."""
    return backend.jobs.cancel(job.id)
