"""A request that carries rows: as JSON, as a form's file, or as a file's bytes."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar

from anyio import CapacityLimiter, to_thread
from pydantic import BaseModel, ConfigDict, Field, SkipValidation
from starlette.requests import Request

from rsvr.core.common.errors import InputError, TooLargeError
from rsvr.core.tables import Limits
from rsvr.core.tables.json.documents import LONG_LIST_BYTES, parse_document
from rsvr.service.api.bodies import read_file
from rsvr.service.api.dependencies import backend_of
from rsvr.service.api.request_options import Options, fields_from_text, merge, refuse_unknown, validate

Result = TypeVar("Result")
Sent = TypeVar("Sent", bound=Options)

# The types only document the data. The table reader checks it, faster and with better messages.
Cell = float | str | bool | None
Column = Annotated[list[Cell] | None, SkipValidation]
Matrix = Annotated[list[Cell] | list[list[Cell]] | None, SkipValidation]
Records = Annotated[list[dict[str, Cell]] | None, SkipValidation]

_JSON_TYPE = re.compile(r"application/([\w.-]+\+)?json\s*(;|$)", re.IGNORECASE)
_FIRST_KEY = re.compile(rb'\s*\{\s*"(\w+)"\s*:')
_UPLOAD_THREADS = CapacityLimiter(4)  # each holds a whole table in memory


class Features(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    X: Matrix = Field(None, description="Rows of unnamed columns; or, for one column, its values.")
    rows: Records = Field(None, description="Objects keyed by column name.")

    def require_one_form(self) -> None:
        if (self.X is None) == (self.rows is None):
            raise InputError("The JSON needs either 'X' or 'rows'.")


class Labelled(Features):
    y: Column = Field(None, description="The target of each row of `X`.")

    def require_one_form(self) -> None:
        super().require_one_form()
        if (self.X is None) != (self.y is None):
            raise InputError("'X' and 'y' go together. With 'rows', the target is one of the columns.")


@dataclass(frozen=True, slots=True)
class Upload(Generic[Sent]):
    sent: Sent
    file: bytes | None
    """None if the rows came as JSON, in `sent`."""
    size: float
    """In bytes. A file counts as boundless, since a small one may unpack to a large table."""


async def read_upload(request: Request, schema: type[Sent]) -> Upload[Sent]:
    """The route has already refused unknown query keys; those that are not in `schema` are its own."""
    query = fields_from_text(
        item for item in request.query_params.multi_items() if item[0] in schema.text_keys()
    )
    validate(schema, query)  # before a large body is read
    body, form = await read_file(request)
    if not body:
        raise InputError("The request holds no data. Send JSON, a file's bytes, or a form with a 'file'.")
    refuse_unknown(dict(form), schema.text_keys(), "form field")
    document = await _as_document(request, body, schema)
    if document is None:
        return Upload(validate(schema, merge(query, fields_from_text(form))), body, math.inf)
    return Upload(validate(schema, merge(query, document)), None, len(body))


async def read_json(body: bytes, limits: Limits) -> Any:
    if len(body) < LONG_LIST_BYTES:
        return parse_document(body, limits)
    return await in_upload_thread(parse_document, body, limits)


async def in_upload_thread(work: Callable[..., Result], *arguments: Any) -> Result:
    return await to_thread.run_sync(work, *arguments, limiter=_UPLOAD_THREADS)


async def _as_document(request: Request, body: bytes, schema: type[Options]) -> dict[str, Any] | None:
    """The body's keys, unless it is a file."""
    limits, media_type = backend_of(request).settings.limits, request.headers.get("content-type", "")
    if _JSON_TYPE.match(media_type):
        document = await read_json(body, limits)
        if isinstance(document, list) and "rows" in schema.json_only:
            return {"rows": document}
        if not isinstance(document, dict):
            raise InputError("The body must be a JSON object.")
        return document
    # `curl -d` labels JSON as a form. A file of JSON lines may begin alike, but it is not one document.
    first = _FIRST_KEY.match(body)
    if first is None or first[1].decode() not in schema.model_fields or media_type.startswith("multipart/"):
        return None
    try:
        document = await read_json(body, limits)
    except TooLargeError:
        raise
    except InputError:
        return None
    return document if document.keys() & schema.json_only else None
