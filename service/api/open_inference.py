"""The Open Inference Protocol (KServe and Triton's v2), over REST."""

from functools import partial
from typing import Annotated, Any, Self, cast

import orjson
from fastapi import APIRouter, Path, Request, Response
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from rsvr.core.common.errors import InputError
from rsvr.core.common.wording import quote
from rsvr.core.tables import Limits
from rsvr.core.tables.json.documents import parse_document
from rsvr.core.tables.read_options import INFER
from rsvr.service.api.bodies import JSON_LENGTH, RequestBody
from rsvr.service.api.dependencies import BackendDep, Name, Ref, backend_of, example, query_of
from rsvr.service.api.error_replies import OpenInferenceError, documented
from rsvr.service.api.intake import CarriesRows, read_rows
from rsvr.service.api.openapi import describe_body, describe_json
from rsvr.service.api.replies import json_reply
from rsvr.service.api.request_options import QUERY_KEY, refuse_unknown, validate
from rsvr.service.api.sent_rows import SentRows
from rsvr.service.api.tensors import Datatype, Parameters, Tensor, decode_tensors, encode_tensor
from rsvr.service.registry import inference
from rsvr.service.registry.cache import Loaded

router = APIRouter(tags=["Open Inference Protocol"], responses=documented(OpenInferenceError))

Version = Annotated[int, Path(ge=1, openapi_examples=example(1))]


class RequestedOutput(BaseModel):
    name: str
    parameters: Parameters | None = None


class InferenceOptions(CarriesRows):
    model_config = ConfigDict(extra="forbid", protected_namespaces=())

    id: str | None = None
    model_name: str | None = Field(None, description="KServe's client sends it. The path decides.")
    model_version: str | None = Field(None, description="Likewise.")
    parameters: Parameters = Field(
        default_factory=dict, description="`interval` adds the outputs `lower` and `upper`."
    )
    outputs: list[RequestedOutput] = Field(default_factory=list)

    @classmethod
    def read(cls, body: RequestBody, limits: Limits) -> tuple[Self, SentRows]:
        split = _json_length(body)
        sent = validate(InferenceRequest, parse_document(body.content[:split], limits))
        return cast(Self, sent), _rows(decode_tensors(sent.inputs, memoryview(body.content)[split:]), limits)


class InferenceRequest(InferenceOptions):
    inputs: list[Tensor] = Field(
        min_length=1, exclude=True, description="One `[n, d]` tensor, or one for each feature."
    )


class InferenceResponse(BaseModel):
    model_name: str
    model_version: str
    id: str = ""
    outputs: list[Tensor]


class TensorMetadata(BaseModel):
    name: str
    datatype: Datatype
    shape: list[int]


class ModelMetadata(BaseModel):
    name: str
    versions: list[str]
    platform: str = "rsvr"
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class ServerMetadata(BaseModel):
    name: str = "rsvr"
    version: str
    extensions: list[str] = ["binary_tensor_data"]


class ServerHealth(BaseModel):
    live: bool = True
    ready: bool = True


class ModelReady(BaseModel):
    name: str
    ready: bool = True


_INFER_BODY = describe_body(
    describe_json(
        InferenceRequest,
        {"id": "1", "inputs": [{"name": "x", "shape": [2, 1], "datatype": "FP64", "data": [4, 5]}]},
    )
)


@router.get("/v2")
async def server_metadata(request: Request) -> ServerMetadata:
    return ServerMetadata(version=request.app.version)


@router.get("/v2/health/live", name="server_live")
@router.get("/v2/health/ready", name="server_ready")
async def server_health() -> ServerHealth:
    """Predictions need no worker, so the server is ready as soon as it is live."""
    return ServerHealth()


@router.get("/v2/models/{ref}")
def model_metadata(backend: BackendDep, ref: Ref) -> ModelMetadata:
    loaded = backend.registry.resolve(ref)
    return ModelMetadata(
        name=loaded.name,
        versions=[str(version) for version in backend.registry.entry(loaded.name).versions],
        inputs=[
            TensorMetadata(
                name=column.name, datatype="FP64" if column.kind == "number" else "BYTES", shape=[-1, 1]
            )
            for column in loaded.model.encoding.columns
        ],
        outputs=[
            TensorMetadata(name="predictions", datatype="FP64", shape=[-1]),
            TensorMetadata(name="out_of_range", datatype="BOOL", shape=[-1]),
        ],
    )


@router.get("/v2/models/{ref}/ready")
async def model_ready(backend: BackendDep, ref: Ref) -> ModelReady:
    return ModelReady(name=(await inference.load(backend.registry, ref)).name)


@router.post("/v2/models/{ref}/infer", response_model=InferenceResponse, openapi_extra=_INFER_BODY)
async def infer(request: Request, ref: Ref) -> Response:
    """Tensors may also follow the JSON as raw bytes, as Triton's clients send them."""
    refuse_unknown(dict(query_of(request)), (), QUERY_KEY)
    loaded = await inference.load(backend_of(request).registry, ref)
    intake = await read_rows(request, InferenceOptions)
    interval = intake.sent.parameters.get("interval")
    if isinstance(interval, str):
        raise InputError(f"'interval' must be a number, such as 0.9, but is the text {quote(interval)}.")
    return await intake.predict(loaded, interval, partial(_reply, loaded, intake.sent))


@router.get("/v2/models/{name}/versions/{version}")
def version_metadata(backend: BackendDep, name: Name, version: Version) -> ModelMetadata:
    return model_metadata(backend, f"{name}:{version}")


@router.get("/v2/models/{name}/versions/{version}/ready")
async def version_ready(backend: BackendDep, name: Name, version: Version) -> ModelReady:
    return await model_ready(backend, f"{name}:{version}")


@router.post(
    "/v2/models/{name}/versions/{version}/infer", response_model=InferenceResponse, openapi_extra=_INFER_BODY
)
async def version_infer(request: Request, name: Name, version: Version) -> Response:
    return await infer(request, f"{name}:{version}")


def _json_length(body: RequestBody) -> int:
    size, text = len(body.content), body.envelope.json_length
    if text is not None and (not text.isdecimal() or float(text) > size):
        raise InputError(f"{JSON_LENGTH} is {quote(text)}, but the body has {size:,} bytes.")
    return size if text is None else int(float(text))


def _reply(loaded: Loaded, sent: InferenceOptions, outputs: inference.Outputs) -> Response:
    named = {output.name: output.parameters or {} for output in sent.outputs}
    wanted = named or {name: {} for name in outputs}
    refuse_unknown(wanted, outputs, "output")
    raw: list[bytes] = []
    all_raw = sent.parameters.get("binary_data_output")
    reply = {
        "model_name": loaded.name,
        "model_version": str(loaded.version),
        **({} if sent.id is None else {"id": sent.id}),
        "outputs": [
            encode_tensor(name, outputs[name], raw if parameters.get("binary_data", all_raw) else None)
            for name, parameters in wanted.items()
        ],
    }
    if not raw:
        return json_reply(reply)
    head = orjson.dumps(reply, option=orjson.OPT_SERIALIZE_NUMPY)
    return Response(b"".join([head, *raw]), 200, {JSON_LENGTH: str(len(head))}, "application/octet-stream")


def _rows(arrays: dict[str, NDArray[Any]], limits: Limits) -> SentRows:
    (name, first), *others = arrays.items()
    if not others:
        return SentRows.by_position(_cells(first), INFER, limits, labels=[name])
    for name, values in arrays.items():
        if values.size != len(values):
            raise InputError(
                f"The input {quote(name)} must have the shape [n] or [n, 1], not {list(values.shape)}."
            )
    columns = {name: _cells(values.ravel()) for name, values in arrays.items()}
    return SentRows.by_column(columns, INFER, limits)


def _cells(values: NDArray[Any]) -> Any:
    return values.tolist() if values.dtype == object else values
