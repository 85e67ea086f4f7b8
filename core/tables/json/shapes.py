"""The shapes in which programs and publishers save a table as JSON."""

import io
import re
from itertools import compress
from typing import Any

import numpy as np
import polars as pl

from rsvr.core.tables.building import Columnar, table_from_array, table_from_columns, table_from_rows
from rsvr.core.tables.cells import as_series, sample_text
from rsvr.core.tables.grids.body import is_label, is_value
from rsvr.core.tables.grids.delimited import LONGEST_LINE
from rsvr.core.tables.json.documents import parse_document
from rsvr.core.tables.limits import Limits
from rsvr.core.tables.read_options import ReadOptions
from rsvr.core.tables.table import Table

_JSON_LINES = re.compile(rb"\s*\{[^\n]*\}[ \t]*[\r\n]\s*\{")


def read_json_file(text: bytes, options: ReadOptions, limits: Limits) -> Table:
    if _JSON_LINES.match(text[:LONGEST_LINE]):
        text = _lines_as_list(text)
    value = parse_document(text, limits)
    if isinstance(value, dict):
        return _read_object(value, options, limits)
    if _row_type(value) in (list, np.ndarray):
        return _read_matrix(value, options, limits)
    return table_from_rows(value, options, limits)


def _read_object(value: dict[str, Any], options: ReadOptions, limits: Limits) -> Table:
    lists = [each for each in value.values() if isinstance(each, list | np.ndarray | pl.DataFrame)]
    records = [each for each in lists if _row_type(each) is dict]
    if len(records) == 1:  # as in {"rows": [...]}
        return table_from_rows(records[0], options, limits)
    if len(lists) == len(value):
        if isinstance(value.get("columns"), list) and _row_type(value.get("data", [])) in (list, np.ndarray):
            return table_from_array(value["data"], value["columns"], options, limits)  # pandas' "split"
        return table_from_columns(value, options, limits)
    if not all(isinstance(each, dict) for each in value.values()):
        return table_from_rows([value], options, limits)
    # pandas keys its cells by column and then by row label; or, on request, the other way round.
    labels = dict.fromkeys(label for each in value.values() for label in each)
    if all(map(is_value, value)) and not all(map(is_value, labels)):
        return table_from_rows(list(value.values()), options, limits)
    limits.check_shape(len(labels), len(value))
    columns = {name: list(map(cells.get, labels)) for name, cells in value.items()}
    return table_from_columns(columns, options, limits)


def _read_matrix(rows: Any, options: ReadOptions, limits: Limits) -> Table:
    """Its first row is a header if that is all text, and has a name above a column of numbers or times."""
    table = table_from_array(rows, None, options, limits)
    columns = [as_series(cells) for cells in table.cells.values()]
    names = [cells[0] for cells in columns]
    if not all(isinstance(name, str) and name for name in names):
        return table
    samples = (sample_text(cells[1:], 30) for cells in columns)
    hold_values = (2 * sum(map(is_value, cells)) > len(cells) for cells in samples)
    if not any(map(is_label, compress(names, hold_values))):
        return table
    return table_from_array(Columnar([cells[1:] for cells in columns]), names, options, limits)


def _row_type(rows: Any) -> type | None:
    if isinstance(rows, pl.DataFrame):
        return dict
    return type(rows[0]) if len(rows) else None


def _lines_as_list(text: bytes) -> bytes:
    stream, parts = io.BytesIO(text if b"\n" in text else text.replace(b"\r", b"\n")), list[bytes]()
    while lines := stream.readlines(LONGEST_LINE):
        if filled := [line.rstrip() for line in lines if not line.isspace()]:
            parts += [b",\n" if parts else b"[", b",\n".join(filled)]
    return b"".join([*parts, b"]"])
