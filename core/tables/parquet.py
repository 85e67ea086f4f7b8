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
    import pyarrow as pa  # slow to import, and needed only here: polars does not show the footer's sizes
    from pyarrow.parquet import read_metadata

    try:
        footer = read_metadata(pa.BufferReader(data))
        groups = [footer.row_group(index) for index in range(footer.num_row_groups)]
        limits.check_shape(max(footer.num_rows, sum(group.num_rows for group in groups)), footer.num_columns)
        chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
        limits.check_bytes(sum(max(chunk.total_uncompressed_size, 8 * chunk.num_values) for chunk in chunks))
        frame = pl.read_parquet(io.BytesIO(data))
    except (
        pa.ArrowException,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
        OSError,
        UnicodeError,
    ) as error:
        raise InputError(f"The Parquet file is damaged and cannot be read: {quote(error)}.") from None
    # A long text that repeats is stored once, on disk and so far in memory.
    texts = [cells.alias("").cast(pl.Binary) for cells in frame if cells.dtype in (pl.String, pl.Binary)]
    limits.check_bytes(sum(int(cells.bin.size().cast(pl.Int64).sum()) for cells in texts))
    return table_from_frame(frame, options, limits)
