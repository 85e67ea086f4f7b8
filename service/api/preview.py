"""What the home page asks before a fit: how a file will be read."""

from typing import Any

import numpy as np
import orjson
from fastapi import APIRouter, Request, Response

from rsvr.core.common.arrays import Floats
from rsvr.core.common.errors import InputError
from rsvr.core.features.column_options import NO_TIME, ColumnOptions
from rsvr.core.features.columns import TimeColumn
from rsvr.core.features.encoding import Encoding
from rsvr.core.tables import Limits, Table, read_table
from rsvr.core.tables.cells import as_series, sample_text
from rsvr.core.tables.numbers import looks_like_number
from rsvr.service.api.bodies import RequestBody
from rsvr.service.api.openapi import describe_query
from rsvr.service.api.receiving import Received
from rsvr.service.api.request_options import Options, fields_from_text, validate
from rsvr.service.report import phrases

router = APIRouter(include_in_schema=False)

_HEAD_ROWS = 5
_SAMPLE_ROWS = 1000


class PreviewOptions(Options, ColumnOptions):
    target: str = ""


@router.post(
    "/preview", openapi_extra={"parameters": describe_query(PreviewOptions, PreviewOptions.text_keys())}
)
async def preview(request: Request) -> Response:
    """A file's columns, first rows and warnings, as a fit with these options would have them."""
    async with Received(request) as received:
        [reply] = await received.hand_over(_preview)
    return Response(reply, media_type="application/json")


def _preview(limits: Limits, envelope: bytes, data: bytes) -> list[bytes]:
    from rsvr.core.features.preparing import prepare  # Only a reader needs it.

    body = RequestBody.in_reader(envelope, data, limits)
    sent = validate(PreviewOptions, fields_from_text(body.envelope.query, PreviewOptions))
    table = read_table(body.content, sent.reading, limits)
    options, head = _still_there(sent, table), table.take(np.arange(min(len(table), _HEAD_ROWS)))
    encoding, problem, warnings = None, None, list(table.source.warnings)
    try:
        dataset = prepare(table, options, limits)
        encoding, warnings = dataset.encoding, dataset.warnings
    except InputError as error:  # The user needs to see the columns in order to mend it.
        problem = str(error)
    reply = {
        "rows": len(table),
        "sheets": table.source.sheets,
        "sheet": table.source.sheet,
        "target": options.target,
        "time": encoding and encoding.timeline.time,
        "columns": [_describe(name, head, encoding) for name in table.columns],
        "warnings": warnings,
        "problem": problem,
    }
    return [orjson.dumps(reply)]


def _still_there(sent: PreviewOptions, table: Table) -> ColumnOptions:
    """Another sheet, or the file once it is mended, may lack columns that the form still names."""
    names = table.cells
    return ColumnOptions(
        target=sent.target if sent.target in names else _likely_target(table),
        ignore=[name for name in sent.ignore if name in names],
        types={name: kind for name, kind in sent.types.items() if name in names},
        time=sent.time if sent.time in (*names, NO_TIME) else None,
        group=sent.group if sent.group in names else None,
    )


def _likely_target(table: Table) -> str:
    """The last column of numbers."""
    for name in reversed(table.columns):
        if (column := as_series(table.cells[name])).dtype.is_temporal():
            continue
        cells = sample_text(column.cast(str), _SAMPLE_ROWS)
        if len(set(cells)) > 1 and 2 * sum(map(looks_like_number, cells)) > len(cells):
            return name
    return table.columns[-1]


def _describe(name: str, head: Table, encoding: Encoding | None) -> dict[str, Any]:
    cells = [*map(phrases.cell, as_series(head.cells[name]))]
    if encoding is None:
        return {"name": name, "use": None, "note": "", "cells": cells}
    column = encoding.column(name)
    if name == encoding.target:
        cells = _as_numbers(encoding.targets(head, lenient=True))
    elif isinstance(column, TimeColumn):
        moments = column.local_times(encoding.read(column, head, lenient=True))
        cells = phrases.moments(moments.tolist(), column.clock)
    elif column and column.kind == "number":
        cells = _as_numbers(encoding.read(column, head, lenient=True))
    elif column and column.kind == "category":
        levels = encoding.read(column, head, lenient=True).astype(np.int64)
        names = [[*column.levels, cell][level] for level, cell in zip(levels, cells, strict=True)]
        cells = [phrases.cell(name or None) for name in names]
    use = column.kind if column and name in encoding.features else "ignore"
    return {"name": name, "use": use, "note": encoding.notes[name], "cells": cells}


def _as_numbers(values: Floats) -> list[str]:
    return [phrases.cell(None if np.isnan(value) else value) for value in values.tolist()]
