"""Parquet files."""

import io

import polars as pl
from arro3.core import ChunkedArray, DataType
from arro3.core import Table as ArrowTable
from arro3.io import read_parquet as read_batches

from rsvr.core.tables.building import table_from_frame
from rsvr.core.tables.damage import refusing_damage
from rsvr.core.tables.limits import Limits
from rsvr.core.tables.read_options import ReadOptions
from rsvr.core.tables.table import Table


def read_parquet(data: bytes, options: ReadOptions, limits: Limits) -> Table:
    table = table_from_frame(_read_frame(data, limits), options, limits)
    limits.check_bytes(table.nbytes)
    return table


@refusing_damage("The Parquet file is damaged and cannot be read")
def _read_frame(data: bytes, limits: Limits) -> pl.DataFrame:
    """polars is the quicker, but cannot even open a file that has a type which it lacks."""
    pl.read_parquet_metadata(io.BytesIO(data))  # it refuses a damaged footer, where arro3 would panic
    batches = read_batches(io.BytesIO(data))
    if not any(map(_is_beyond_polars, batches.schema.types)):
        file = pl.scan_parquet(io.BytesIO(data))
        limits.check_shape(file.select(pl.len()).collect().item(), len(file.collect_schema()))
        return file.collect()
    kept, rows = [], 0
    for batch in batches:
        rows += batch.num_rows
        limits.check_shape(rows, batch.num_columns)
        kept.append(batch)
    columns = ArrowTable.from_batches(kept, schema=batches.schema)
    return pl.DataFrame({name: _as_series(columns[name]) for name in columns.column_names})


def _is_beyond_polars(kind: DataType) -> bool:
    return DataType.is_decimal256(kind) or (DataType.is_timestamp(kind) and (kind.tz or "Z")[0] in "+-")


def _as_series(column: ChunkedArray) -> pl.Series:
    """As text, a time keeps its fixed offset, and a decimal its digits."""
    if not _is_beyond_polars(column.type):
        return pl.Series(column)
    text = pl.Series(column.cast(DataType.string()))
    return text if DataType.is_timestamp(column.type) else text.cast(pl.Float64)
