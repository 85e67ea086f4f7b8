"""Models, their versions and aliases, and their files."""

from typing import Annotated, Literal

from anyio import to_thread
from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from rsvr.core.formats.archive import load_model
from rsvr.core.tables import Limits, parse_json
from rsvr.service.api.bodies import RequestBody
from rsvr.service.api.budget import claim_model_file
from rsvr.service.api.dependencies import (
    EXAMPLE_MODEL,
    REF_MEANING,
    BackendDep,
    Limit,
    Name,
    Offset,
    Promote,
    Ref,
    backend_of,
    example,
)
from rsvr.service.api.error_replies import documented
from rsvr.service.api.intake import tightened
from rsvr.service.api.openapi import BINARY, describe_body, describe_files, describe_json, describe_query
from rsvr.service.api.receiving import Received
from rsvr.service.api.replies import as_download
from rsvr.service.api.request_options import fields_from_text, merge, validate
from rsvr.service.common.refs import check_name
from rsvr.service.common.views import Labels, ModelEntry, ModelPage, ModelVersion

router = APIRouter(tags=["Models"], responses=documented())

Alias = Annotated[
    str, Path(description="`live` is what a bare name means.", openapi_examples=example("staging"))
]


class VersionPage(BaseModel):
    total: int
    versions: list[ModelVersion]


class AliasTarget(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    version: int = Field(ge=1, lt=2**31)


class StoredSource(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    source: str = Field(description=f"A model that is stored here, whose file to take. {REF_MEANING}")


class ImportOptions(BaseModel):
    promote: Promote = True


@router.get("/models", summary="List models")
def list_models(backend: BackendDep, limit: Limit = 100, offset: Offset = 0) -> ModelPage:
    page = backend.registry.page(limit, offset)
    return ModelPage(total=page.total, models=page.items)


@router.get("/models/{name}/versions", summary="List a model's versions, newest first")
def list_versions(backend: BackendDep, name: Name, limit: Limit = 100, offset: Offset = 0) -> VersionPage:
    page = backend.registry.versions(name, limit, offset)
    return VersionPage(total=page.total, versions=page.items)


@router.get("/models/{ref}/labels", summary="List the columns that hold labels")
def list_labels(backend: BackendDep, ref: Ref) -> Labels:
    """A program that writes a table beside its results should leave these columns as they were written."""
    encoding = backend.registry.resolve(ref).model.encoding
    return Labels(categories=encoding.categories, identifiers=encoding.identifiers)


@router.put(
    "/models/{name}/aliases/{alias}",
    summary="Point an alias at a version",
    openapi_extra=describe_body(describe_json(AliasTarget, {"version": 1})),
)
async def set_alias(request: Request, backend: BackendDep, name: Name, alias: Alias) -> ModelEntry:
    """To roll back, point `live` at an earlier version."""
    async with Received(request) as received:
        target = validate(AliasTarget, _small_json(request, received))
    return await to_thread.run_sync(backend.registry.set_alias, name, alias, target.version)


@router.delete(
    "/models/{name}/aliases/{alias}", summary="Remove an alias", status_code=204, response_class=Response
)
def delete_alias(backend: BackendDep, name: Name, alias: Alias) -> None:
    backend.registry.delete_alias(name, alias)


@router.get(
    "/models/{ref}/export",
    summary="Download a model",
    response_class=Response,
    responses={200: {"content": {"application/octet-stream": BINARY}}},
)
def export_model(
    request: Request, backend: BackendDep, ref: Ref, format: Literal["rsvr", "onnx"] = "rsvr"
) -> Response:
    """Either format holds some of the training rows, as centres."""
    loaded = backend.registry.resolve(ref)
    claim_model_file(request, loaded.model)
    if format == "onnx":
        from rsvr.core.formats.onnx import to_onnx  # an optional dependency

        file = to_onnx(loaded.model)
    else:
        file = backend.registry.export(loaded.ref)
    return Response(file, headers=as_download(loaded, format), media_type="application/octet-stream")


@router.get("/models/{ref}", summary="Describe a model")
def describe_model(backend: BackendDep, ref: Ref) -> ModelVersion:
    return backend.registry.describe(ref)


@router.put(
    "/models/{ref}",
    summary="Import a model file",
    status_code=201,
    openapi_extra={
        "parameters": describe_query(ImportOptions, ["promote"]),
        **describe_body(describe_json(StoredSource, {"source": EXAMPLE_MODEL}) | describe_files()),
    },
)
async def import_model(request: Request, response: Response, backend: BackendDep, ref: Name) -> ModelVersion:
    """The file, as the export above or `rsvr fit` writes it, becomes the name's next version.

    To upload one from this page, choose `multipart/form-data`. JSON takes the file of a model that is here.
    """
    check_name(ref)
    async with Received(request) as received:
        if next(received.pieces(), b"").lstrip().startswith(b"{"):  # no model file begins so
            options, summary, file = await to_thread.run_sync(_stored_model, request, received)
        else:
            options, summary, file = await received.hand_over(_read_model)
    promote = ImportOptions.model_validate_json(options).promote
    added = await to_thread.run_sync(backend.registry.import_model, ref, file, summary.decode(), promote)
    response.headers["Location"] = f"/models/{added.name}:{added.version}"
    return added


def _small_json(request: Request, received: Received) -> object:
    limits = tightened(backend_of(request).settings.limits)
    return parse_json(received.open(limits).content, limits)


def _stored_model(request: Request, received: Received) -> list[bytes]:
    registry = backend_of(request).registry
    options = validate(ImportOptions, fields_from_text(received.envelope.query, ImportOptions))
    loaded = registry.resolve(validate(StoredSource, _small_json(request, received)).source)
    claim_model_file(request, loaded.model)
    summary = loaded.model.summary.model_dump_json().encode()
    return [options.model_dump_json().encode(), summary, registry.export(loaded.ref)]


def _read_model(limits: Limits, envelope: bytes, data: bytes) -> list[bytes]:
    body = RequestBody.in_reader(envelope, data, limits)
    files, form = body.files()
    given = merge(*(fields_from_text(items, ImportOptions) for items in (body.envelope.query, form)))
    options = validate(ImportOptions, given)
    model = load_model(files["file"], limits)
    return [options.model_dump_json().encode(), model.summary.model_dump_json().encode(), files["file"]]


@router.delete(
    "/models/{ref}", summary="Remove a version, or a whole model", status_code=204, response_class=Response
)
def delete_model(
    backend: BackendDep,
    ref: Ref,
    all: Annotated[
        bool, Query(description="Needed with a bare name.", openapi_examples=example(True))
    ] = False,
) -> None:
    """`power:3` removes that version and its data, unless an alias points at it."""
    backend.registry.delete(ref, all_versions=all)
