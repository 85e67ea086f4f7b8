"""The tables that commands read, and those that they write of results."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from rsvr.core.common.errors import InputError
from rsvr.core.model.summary import Event
from rsvr.core.model.verdicts import Verdicts
from rsvr.core.tables import ReadOptions, Table
from rsvr.core.tables.table import Source
from rsvr.core.tables.writing import write_csv, write_parquet
from rsvr.service.cli import files
from rsvr.service.common.views import Overview
from rsvr.service.readers.transfer import read_within_limits
from rsvr.service.settings import Settings


class ScoreOutputs(NamedTuple):
    rows: Path
    events: Path | None
    summary: Path | None


def read_table_file(path: Path, reading: ReadOptions, data: bytes | None = None) -> Table:
    try:
        return read_within_limits(files.read(path) if data is None else data, reading, Settings())
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def table_of_targets(targets: Sequence[float]) -> Table:
    return Table({"target": np.array(targets)}, Source())


def write_table(path: Path, table: Table, results: Mapping[str, Any]) -> None:
    files.write(path, (write_parquet if files.is_parquet(path) else write_csv)(table, results))


def write_predictions(
    path: Path, table: Table, values: Any, out_of_range: Any, lower: Any, upper: Any
) -> None:
    columns = {"prediction": values, "lower": lower, "upper": upper, "out_of_range": out_of_range}
    write_table(path, table, {name: np.asarray(each) for name, each in columns.items() if each is not None})


def write_inverse(path: Path, table: Table, values: Any, lower: Any, upper: Any) -> None:
    columns = {"value": values, "lower": lower, "upper": upper}
    write_table(path, table, {name: np.asarray(each, dtype=float) for name, each in columns.items()})


def write_events(path: Path, events: Sequence[Event]) -> None:
    written = [event.model_dump(mode="json") for event in events]
    columns = {name: pl.Series([each[name] for each in written]) for name in Event.model_fields}
    write_table(path, Table(columns, Source(categorical=("group",))), {})


def write_scores(
    table: Table, verdicts: Verdicts, overview: Overview, only_flagged: bool, outputs: ScoreOutputs
) -> None:
    if outputs.events:
        write_events(outputs.events, overview.events)
    if outputs.summary:
        files.write(outputs.summary, [overview.model_dump_json(indent=2).encode(), b"\n"])
    write_table(outputs.rows, *verdicts.beside(table, only_flagged))
