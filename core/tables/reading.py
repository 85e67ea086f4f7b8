"""From a file's bytes to a table."""

import polars as pl

from rsvr.core.tables.building import table_from_frame
from rsvr.core.tables.options import DEFAULT_LIMITS, INFER, Limits, ReadOptions
from rsvr.core.tables.table import Table


def read_table(data: bytes, options: ReadOptions = INFER, limits: Limits = DEFAULT_LIMITS) -> Table:
    return table_from_frame(pl.read_csv(data, infer_schema=False), options, limits)
