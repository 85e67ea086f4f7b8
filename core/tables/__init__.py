"""Bytes, rows or frames → Table. The one reading path behind every route."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rsvr.core.tables.building import (
        table_from_array,
        table_from_columns,
        table_from_frame,
        table_from_rows,
    )
    from rsvr.core.tables.json.parsing import parse_json
    from rsvr.core.tables.limits import Limits
    from rsvr.core.tables.read_options import ReadOptions
    from rsvr.core.tables.reading import read_table
    from rsvr.core.tables.table import Table
    from rsvr.core.tables.writing import write_csv

__all__ = [
    "Limits",
    "ReadOptions",
    "Table",
    "parse_json",
    "read_table",
    "table_from_array",
    "table_from_columns",
    "table_from_frame",
    "table_from_rows",
    "write_csv",
]

_MODULES = ("limits", "read_options", "table", "json.parsing", "building", "reading", "writing")


def __getattr__(name: str) -> Any:
    # Lazy, so that importing the options loads neither polars nor numpy.
    if name in __all__:
        for module in (import_module(f"{__name__}.{home}") for home in _MODULES):
            if hasattr(module, name):
                return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
