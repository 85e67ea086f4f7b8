"""Tables on their way out of a reader."""

import io
from contextlib import closing

import polars as pl

from rsvr.core.tables import Limits, ReadOptions, Table, read_table
from rsvr.core.tables.reading import is_packed
from rsvr.core.tables.table import Source
from rsvr.service.readers.pool import Readers
from rsvr.service.settings import Settings


def table_to_parts(table: Table) -> list[bytes]:
    """Arrow's own layout, which is quicker to write and to read than the Parquet that is stored."""
    table.frame.write_ipc(cells := io.BytesIO(), compression="uncompressed")
    return [table.source.model_dump_json().encode(), cells.getvalue()]


def table_from_parts(source: bytes, cells: bytes) -> Table:
    columns = {column.name: column.alias("") for column in pl.read_ipc(cells)}
    return Table(columns, Source.model_validate_json(source))


def read_within_limits(data: bytes, options: ReadOptions, settings: Settings) -> Table:
    """For a program that reads a file or two. Only a packed file is worth starting a process for."""
    if not is_packed(data):
        return read_table(data, options, settings.limits)
    with closing(Readers(settings)) as readers:
        return table_from_parts(*readers.run(_read, options.model_dump_json().encode(), data))


def _read(limits: Limits, options: bytes, data: bytes) -> list[bytes]:
    return table_to_parts(read_table(data, ReadOptions.model_validate_json(options), limits))
