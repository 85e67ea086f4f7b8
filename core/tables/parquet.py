"""Parquet files."""

import io

import polars as pl

from rsvr.core.common.errors import InputError
from rsvr.core.common.wording import quote
from rsvr.core.tables.building import table_from_frame
from rsvr.core.tables.limits import Limits
from rsvr.core.tables.read_options import ReadOptions
from rsvr.core.tables.table import Table


def read_parquet(data: bytes, options: ReadOptions, limits: Limits) -> Table:
    try:
        file = pl.scan_parquet(io.BytesIO(data))
        limits.check_shape(file.select(pl.len()).collect().item(), len(file.collect_schema()))
        frame = file.collect()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, UnicodeError) as error:
        raise InputError(f"The Parquet file is damaged and cannot be read: {quote(error)}.") from None
    table = table_from_frame(frame, options, limits)
    limits.check_bytes(table.nbytes)
    return table
