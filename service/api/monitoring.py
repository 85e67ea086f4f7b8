"""Health, readiness and Prometheus metrics."""

from functools import cache
from typing import Literal

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, Counter, Gauge, Histogram, generate_latest
from pydantic import BaseModel

from rsvr.service.api.dependencies import BackendDep
from rsvr.service.api.error_replies import documented
from rsvr.service.common.refusals import Unavailable

router = APIRouter(tags=["Monitoring"], responses=documented())

_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)
_REQUESTS = Counter("rsvr_http_requests", "Requests answered.", ["method", "route", "status"])
_DURATION = Histogram(
    "rsvr_http_request_duration_seconds", "Time to answer.", ["method", "route"], buckets=_BUCKETS
)
_JOBS = Gauge("rsvr_jobs", "Jobs in the database.", ["status"])
_WORKERS = Gauge("rsvr_workers_alive", "Workers with a recent heartbeat.")
_DATABASE_UP = Gauge("rsvr_database_up", "Whether the database answered this scrape.")
_MODELS_LOADED = Gauge("rsvr_models_loaded", "Model versions in this process's cache.")


class Health(BaseModel):
    status: Literal["ok"] = "ok"


class Readiness(Health):
    workers: int


def record_request(method: str, route: str, status: int, seconds: float) -> None:
    """`route` is the path's template, so that callers cannot invent series."""
    requests, duration = _series(method, route, status)
    requests.inc()
    duration.observe(seconds)


@cache
def _series(method: str, route: str, status: int) -> tuple[Counter, Histogram]:
    return _REQUESTS.labels(method, route, status), _DURATION.labels(method, route)


@router.head("/health", include_in_schema=False)
@router.get("/health", summary="Is the service taking requests?")
async def health() -> Health:
    return Health()


@router.head("/ready", include_in_schema=False)
@router.get("/ready", summary="Can it run a fit?")
def ready(backend: BackendDep) -> Readiness:
    """503 while the database is away or no worker is alive. Loaded models keep predicting meanwhile."""
    if workers := backend.jobs.workers_alive():
        return Readiness(workers=workers)
    raise Unavailable("No worker is alive, so fits will wait. Start one with `rsvr worker`.")


@router.get(
    "/metrics",
    summary="Prometheus metrics",
    response_class=Response,
    responses={200: {"content": {"text/plain": {"schema": {"type": "string"}}}}},
)
def metrics(backend: BackendDep) -> Response:
    _MODELS_LOADED.set(backend.registry.loaded_count)
    try:
        backend.registry.start_series()
        counts = backend.jobs.counts()
        _WORKERS.set(backend.jobs.workers_alive())
    except Unavailable:
        _DATABASE_UP.set(0)
    else:
        _DATABASE_UP.set(1)
        for status, count in counts.items():
            _JOBS.labels(status).set(count)
    return Response(generate_latest(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
