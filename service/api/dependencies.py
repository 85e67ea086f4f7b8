"""What routes share: the backend, the usual parameters, and the check of the query."""

from typing import Annotated, Any, get_origin

from fastapi import Depends, Path, Query, Request
from fastapi.dependencies.utils import get_flat_params
from fastapi.openapi.models import Example
from fastapi.params import Query as QueryInfo
from pydantic import Field

from rsvr.service.api.request_options import QUERY_KEY, refuse_unknown, repeated
from rsvr.service.api.visitors import is_added_to_link
from rsvr.service.backend import Backend

EXAMPLE_MODEL = "example"
REF_MEANING = "`power` (its live version), `power:3` or `power@staging`."


def example(value: Any) -> dict[str, Example]:
    """The form in which Swagger UI fills a value in."""
    return {"example": {"value": value}}


def backend_of(request: Request) -> Backend:
    backend: Backend = request.scope["state"]["backend"]
    return backend


def query_of(request: Request) -> list[tuple[str, str]]:
    return request.query_params.multi_items() if request.scope["query_string"] else []


async def _backend(request: Request) -> Backend:  # FastAPI would give a plain function a thread
    return backend_of(request)


BackendDep = Annotated[Backend, Depends(_backend)]
Ref = Annotated[str, Path(description=REF_MEANING, openapi_examples=example(EXAMPLE_MODEL))]
Name = Annotated[str, Path(description="The model's name.", openapi_examples=example(EXAMPLE_MODEL))]
Promote = Annotated[bool, Field(description="Whether the new version goes live. By default it does.")]
Limit = Annotated[int, Query(ge=0, le=1000, description="The most items to give.")]
Offset = Annotated[int, Query(ge=0, lt=2**31, description="How many items to skip.")]


async def refuse_unknown_query(request: Request) -> None:
    """A route takes the keys that it declares, and each of its own parameters once, unless it is a list."""
    if not request.scope["query_string"]:
        return
    route = request.scope["route"]
    documented = (route.openapi_extra or {}).get("parameters", [])
    if any(parameter.get("explode") for parameter in documented):
        return  # its keys depend on the model, so the route checks them
    declared = {
        field.alias: field.field_info.annotation
        for field in get_flat_params(route.dependant)
        if isinstance(field.field_info, QueryInfo)
    }
    given = [key for key in request.query_params if not is_added_to_link(request.scope, key)]
    refuse_unknown(given, [*declared, *(each["name"] for each in documented)], QUERY_KEY)
    for key, kind in declared.items():
        if get_origin(kind) is not list and len(request.query_params.getlist(key)) > 1:
            raise repeated(key)
