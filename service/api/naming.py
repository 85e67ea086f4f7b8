"""What the home page asks before a fit: whether a name is free, and what it would replace."""

from contextlib import suppress
from itertools import count
from typing import Any

from fastapi import APIRouter

from rsvr.service.api.dependencies import BackendDep
from rsvr.service.backend import Backend
from rsvr.service.common.refs import check_name
from rsvr.service.common.refusals import NotFound
from rsvr.service.common.views import UNFINISHED

router = APIRouter(include_in_schema=False)


@router.get("/naming")
def naming(backend: BackendDep, name: str) -> dict[str, Any]:
    """What a fit under this name would replace, and the nearest name that nothing has."""
    check_name(name)
    live = None
    with suppress(NotFound):
        live = backend.registry.describe(name).model_dump(include={"version", "target"})
    numbered = (name if number == 1 else f"{name[:90]}_{number}" for number in count(1))
    free = next(each for each in numbered if not (_is_stored(backend, each) or _is_fitting(backend, each)))
    return {"live": live, "is_fitting": _is_fitting(backend, name), "free": free}


def _is_stored(backend: Backend, name: str) -> bool:
    try:
        return bool(backend.registry.entry(name))
    except NotFound:
        return False


def _is_fitting(backend: Backend, name: str) -> bool:
    return any(backend.jobs.page(0, status=status, model=name).total for status in UNFINISHED)
