"""Replies that routes build themselves, where a pydantic model would be too slow."""

from collections.abc import Mapping
from typing import Any

import orjson
from starlette.responses import Response

from rsvr.core.tables import Table
from rsvr.service.registry.cache import Loaded
from rsvr.service.registry.inference import Rows


def json_reply(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """Arrays are written as lists, and NaN as null."""
    return Response(
        orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY), status, headers, "application/json"
    )


def reader_warnings(rows: Rows) -> dict[str, Any]:
    return {"warnings": rows.source.warnings} if isinstance(rows, Table) and rows.source.warnings else {}


def as_download(loaded: Loaded, extension: str) -> dict[str, str]:
    """A model's name holds nothing that needs escaping here."""
    return {"Content-Disposition": f'attachment; filename="{loaded.name}-{loaded.version}.{extension}"'}
