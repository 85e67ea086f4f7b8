"""The tables that commands read, and those that they write of results."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from rsvr.core.common.errors import InputError
from rsvr.core.model.summary import Event
from rsvr.core.model.verdicts import Verdicts
from rsvr.core.tables import ReadOptions, Table, write_csv
from rsvr.core.tables.table import Source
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


def predictions_csv(table: Table, values: Any, out_of_range: Any, lower: Any, upper: Any) -> Iterator[bytes]:
    columns = {"prediction": values, "lower": lower, "upper": upper, "out_of_range": out_of_range}
    return write_csv(table, {name: np.asarray(each) for name, each in columns.items() if each is not None})


def inverse_csv(table: Table, values: Any, lower: Any, upper: Any) -> Iterator[bytes]:
    columns = {"value": values, "lower": lower, "upper": upper}
    return write_csv(table, {name: np.asarray(each, dtype=float) for name, each in columns.items()})


def events_csv(events: Sequence[Event]) -> Iterator[bytes]:
    written = [event.model_dump(mode="json") for event in events]
    columns = {name: pl.Series([each[name] for each in written]) for name in Event.model_fields}
    return write_csv(Table(columns, Source()), {})


def write_scores(
    table: Table, verdicts: Verdicts, overview: Overview, only_flagged: bool, outputs: ScoreOutputs
) -> None:
    if outputs.events:
        files.write(outputs.events, events_csv(overview.events))
    if outputs.summary:
        files.write(outputs.summary, [overview.model_dump_json(indent=2).encode(), b"\n"])
    files.write(outputs.rows, verdicts.to_csv(table, only_flagged))
