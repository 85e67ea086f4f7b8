"""Opens a body that carries rows: as JSON, as a form's files, or as a file's bytes."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Generic, TypeVar

import polars as pl
from pydantic import BaseModel, ConfigDict, Field, SkipValidation

from rsvr.core.common.errors import InputError, TooLargeError
from rsvr.core.tables import Limits
from rsvr.core.tables.json.documents import parse_document
from rsvr.service.api.bodies import RequestBody
from rsvr.service.api.request_options import Options, fields_from_text, merge, refuse_unknown, validate

Sent = TypeVar("Sent", bound=Options)

# The types only document the data. The table reader checks it, faster and with better messages.
Cell = float | str | bool | None
Column = Annotated[list[Cell] | None, SkipValidation, Field(exclude=True)]
Matrix = Annotated[list[Cell] | list[list[Cell]] | None, SkipValidation, Field(exclude=True)]
Records = Annotated[list[dict[str, Cell]] | None, SkipValidation, Field(exclude=True)]

_JSON_TYPE = re.compile(r"application/([\w.-]+\+)?json\s*(;|$)", re.IGNORECASE)
_FIRST_KEY = re.compile(rb'\s*\{\s*"(\w+)"\s*:')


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
    files: dict[str, bytes]
    """By the form's field. Empty if the rows came as JSON, in `sent`."""


def query_options(query: list[tuple[str, str]], schema: type[Options]) -> dict[str, Any]:
    """The route has already refused unknown query keys; those that are not in `schema` are its own."""
    return fields_from_text(((key, text) for key, text in query if key in schema.text_keys()), schema)


def open_upload(body: RequestBody, schema: type[Sent], limits: Limits) -> Upload[Sent]:
    query = query_options(body.envelope.query, schema) if body.envelope.query else {}
    files, form = body.files(*schema.further_files)
    if not files["file"]:
        raise InputError("The request holds no data. Send JSON, a file's bytes, or a form with a 'file'.")
    refuse_unknown(dict(form), schema.text_keys(), "form field")
    document = None if body.envelope.is_form else _as_document(body, schema, limits)
    if document is None:
        return Upload(validate(schema, merge(query, fields_from_text(form, schema))), files)
    return Upload(validate(schema, merge(query, document)), {})


def _as_document(body: RequestBody, schema: type[Options], limits: Limits) -> dict[str, Any] | None:
    """The body's keys, unless it is a file."""
    if _JSON_TYPE.match(body.envelope.media_type):
        document = parse_document(body.content, limits)
        if isinstance(document, list | pl.DataFrame) and "rows" in schema.json_only:
            return {"rows": document}
        if not isinstance(document, dict):
            raise InputError("The body must be a JSON object.")
        return document
    # `curl -d` labels JSON as a form. A file of JSON lines may begin alike, but it is not one document.
    first = _FIRST_KEY.match(body.content)
    if first is None or first[1].decode() not in schema.model_fields:
        return None
    try:
        document = parse_document(body.content, limits)
    except TooLargeError:
        raise
    except InputError:
        return None
    return document if document.keys() & schema.json_only else None
