"""GET and POST /predict. The gateway calls both directly, so they take nothing but the request."""

from difflib import get_close_matches
from functools import partial
from typing import Annotated, Any
from urllib.parse import unquote_plus

from fastapi import APIRouter, Request, Response
from pydantic import Field, TypeAdapter

from rsvr.core.common.errors import InputError
from rsvr.core.common.wording import quote
from rsvr.core.features.encoding import Encoding
from rsvr.core.tables import Limits
from rsvr.core.tables.names import find_column
from rsvr.core.tables.read_options import INFER
from rsvr.service.api.dependencies import EXAMPLE_MODEL, REF_MEANING, backend_of, example, query_of
from rsvr.service.api.error_replies import documented
from rsvr.service.api.intake import RowsOptions, read_rows
from rsvr.service.api.openapi import describe_query, describe_upload
from rsvr.service.api.replies import json_reply, reader_warnings
from rsvr.service.api.request_options import QUERY_KEY, refuse_unknown, unknown
from rsvr.service.api.sent_rows import SentRows
from rsvr.service.api.uploads import Features
from rsvr.service.common.refs import DEFAULT_MODEL
from rsvr.service.common.refusals import NotFound
from rsvr.service.common.views import Predictions
from rsvr.service.registry import inference
from rsvr.service.registry.cache import Loaded

router = APIRouter(tags=["Predict"], responses=documented())

_QUERY_OPTIONS = ["model", "interval"]
_FEATURE_PREFIX = "x."
_LIST = TypeAdapter[list[Any]](Annotated[list[str | int | float | bool | None], Field(min_length=1)])
_FEATURES_PARAMETER = {
    "name": "features",
    "in": "query",
    "description": (
        'A key for each feature; for several rows, a list for each, as in `{"x": [5, 6]}`. '
        "A feature that is called `model` or `interval` is written `x.model`."
    ),
    "schema": {"type": "object", "additionalProperties": True},
    "style": "form",
    "explode": True,
    "examples": example({"x": 5}),
}


class PredictOptions(RowsOptions):
    model: str = Field(DEFAULT_MODEL, description=f"{REF_MEANING} Left out, `{DEFAULT_MODEL}`.")
    interval: float | None = Field(
        None, gt=0, lt=1, description="Adds bounds that hold this share of sound targets, such as 0.9."
    )


class PredictRequest(PredictOptions, Features):
    json_only = ("X", "rows")

    def json_rows(self, limits: Limits) -> SentRows:
        self.require_one_form()
        if self.rows is not None:
            return SentRows.by_name(self.rows, self.reading, limits)
        return SentRows.by_position(self.X, self.reading, limits)


@router.get(
    "/predict",
    summary="Predict from a query",
    response_model=Predictions,
    openapi_extra={
        "parameters": [
            *describe_query(PredictRequest, _QUERY_OPTIONS, model=EXAMPLE_MODEL),
            _FEATURES_PARAMETER,
        ]
    },
)
async def predict_query(request: Request) -> Response:
    """As in `/predict?model=power&wind_speed=7.5`. Repeat the features for more rows."""
    query = request.scope["query_string"]
    cells = _parse_query(query)
    ref, interval = _pop_option(cells, "model"), _pop_interval(cells)
    try:
        loaded = await inference.load(backend_of(request).registry, DEFAULT_MODEL if ref is None else ref)
    except NotFound:
        _refuse_misspelt_model(ref, cells)
        raise
    rows = _bind_query(cells, loaded.model.encoding)
    reply = partial(_reply, loaded, rows)
    return await inference.predict(loaded, len(query), lambda: rows, interval, INFER, reply)


@router.post(
    "/predict",
    summary="Predict from JSON or a file",
    response_model=Predictions,
    openapi_extra=describe_upload(
        PredictRequest, {"rows": [{"x": 5}, {"x": 100}]}, model=EXAMPLE_MODEL, interval=0.9
    ),
)
async def predict_body(request: Request) -> Response:
    """Columns of `rows` or a file bind by name, and extra ones are ignored. Those of `X` bind by position."""
    refuse_unknown(dict(query_of(request)), PredictRequest.text_keys(), QUERY_KEY)
    intake = await read_rows(request, PredictRequest)
    loaded = await inference.load(backend_of(request).registry, (sent := intake.sent).model)
    return await intake.predict(loaded, sent.interval, partial(_reply, loaded, intake.rows.cells))


def _reply(loaded: Loaded, rows: inference.Rows, outputs: inference.Outputs) -> Response:
    return json_reply({"model": loaded.name, "version": loaded.version, **outputs, **reader_warnings(rows)})


def _parse_query(query: bytes) -> dict[str, list[str]]:
    """As `parse_qs`, in a quarter of its time: most queries have nothing to unquote."""
    text = query.decode(errors="replace")
    plain = "%" not in text and "+" not in text
    cells: dict[str, list[str]] = {}
    for field in filter(None, text.split("&")):
        key, _, value = field.partition("=")
        if not plain and ("%" in field or "+" in field):
            key, value = unquote_plus(key), unquote_plus(value)
        cells.setdefault(key, []).append(value)
    return cells


def _pop_option(cells: dict[str, list[str]], key: str) -> str | None:
    values = cells.pop(key, None)
    if values is not None and len(values) > 1:
        raise InputError(f"'{key}' is given more than once. A feature of that name is written 'x.{key}'.")
    return None if values is None else values[0]


def _pop_interval(cells: dict[str, list[str]]) -> float | None:
    text = _pop_option(cells, "interval")
    try:
        return None if text is None else float(text)
    except ValueError:
        raise InputError(f"'interval' must be a number, such as 0.9, but is {quote(text)}.") from None


def _refuse_misspelt_model(ref: str | None, cells: dict[str, Any]) -> None:
    """With `modle=power`, the fault is the key, not that there is no default model."""
    if ref is None:
        refuse_unknown(get_close_matches("model", cells, n=1, cutoff=0.75), _QUERY_OPTIONS, QUERY_KEY)


def _bind_query(cells: dict[str, list[str]], encoding: Encoding) -> dict[str, list[str]]:
    features = encoding.features
    if len(cells) != len(features) or not all(map(cells.__contains__, features)):
        cells = _by_feature(cells, encoding)
    if cells[features[0]][0].startswith("["):
        cells = _from_lists(cells, encoding)
    if len(set(map(len, cells.values()))) > 1:
        fewest, *_, most = sorted(cells, key=lambda name: len(cells[name]))
        raise InputError(
            f"{quote(most)} is repeated more often than {quote(fewest)}. Give each feature once for each row."
        )
    return cells


def _from_lists(cells: dict[str, list[str]], encoding: Encoding) -> dict[str, list[str]]:
    """Swagger UI sends several rows as a JSON list for each feature."""
    try:
        lists = {name: _LIST.validate_json(text) for name, [text] in cells.items()}
    except ValueError:
        return cells
    # A category's level may be a range, such as [0,10].
    if all(column.kind == "category" for column in encoding.columns) and not any(
        isinstance(cell, str) for values in lists.values() for cell in values
    ):
        return cells
    return {name: ["" if cell is None else str(cell) for cell in values] for name, values in lists.items()}


def _by_feature(cells: dict[str, list[str]], encoding: Encoding) -> dict[str, list[str]]:
    """Keys may be prefixed, differ in case, or name a column that the fit left out."""
    keys = {_FEATURE_PREFIX + name if name in _QUERY_OPTIONS else name: name for name in encoding.inputs}
    bound = {}
    for key, values in cells.items():
        name = keys.get(key)
        if name is None:
            try:
                name = find_column(key.removeprefix(_FEATURE_PREFIX), encoding.inputs, "feature")
            except InputError:
                raise unknown(key, [*keys, *_QUERY_OPTIONS], QUERY_KEY) from None
        if name in bound:
            raise InputError(f"The feature {quote(name)} is repeated under two spellings.")
        bound[name] = values
    for key, name in keys.items():
        if name not in bound and name in encoding.features:
            raise InputError(f"The query lacks the feature {quote(key)}.")
    return bound
