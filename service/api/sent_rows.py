"""The rows of a request, as far as they can be read without knowing the model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import orjson

from rsvr.core.features.encoding import Encoding
from rsvr.core.tables import Limits, ReadOptions, Table, table_from_array, table_from_columns, table_from_rows
from rsvr.core.tables.cells import as_series
from rsvr.service.readers.transfer import table_from_parts, table_to_parts
from rsvr.service.registry.inference import Rows

_FEW_ROWS = 64


@dataclass(frozen=True, slots=True)
class SentRows:
    cells: Rows
    positional: bool = False
    flat: bool = False
    """They came as one plain list, which may be a column or a row."""
    labels: Sequence[str] = ()
    """Names of positional columns, which count only if the model knows one of them."""
    targets: Table | None = None
    """One column, if the targets came apart from the rows."""

    @classmethod
    def by_position(cls, X: Any, reading: ReadOptions, limits: Limits, labels: Sequence[str] = ()) -> Self:
        """From a list or array of rows, whose columns are the model's features in order."""
        if isinstance(X, np.ndarray) and X.ndim in (1, 2) and len(X) <= _FEW_ROWS:
            X = X.tolist()
        if _are_few(X, list) and len(set(map(len, X))) == 1 and X[0]:
            columns = {str(position): cells for position, cells in enumerate(zip(*X, strict=True))}
            return cls(_few_or_table(columns, reading, limits), positional=True, labels=labels)
        table = table_from_array(X, None, reading, limits)
        return cls(table, positional=True, flat=np.ndim(X[0]) == 0, labels=labels)

    @classmethod
    def by_name(cls, records: Any, reading: ReadOptions, limits: Limits) -> Self:
        """From a list of objects, keyed by column name."""
        if _are_few(records, dict) and all(record.keys() == records[0].keys() for record in records):
            columns = {name: [record[name] for record in records] for name in records[0]}
            return cls.by_column(columns, reading, limits)
        return cls(table_from_rows(records, reading, limits))

    @classmethod
    def by_column(cls, columns: Mapping[str, Any], reading: ReadOptions, limits: Limits) -> Self:
        """From a list or array of values for each name."""
        return cls(_few_or_table(columns, reading, limits))

    def __len__(self) -> int:
        return len(self.cells if isinstance(self.cells, Table) else next(iter(self.cells.values())))

    def bound(self, encoding: Encoding, reading: ReadOptions) -> Rows:
        """Under the names that the model knows."""
        rows = self._named(encoding, reading) if self.positional else self.cells
        if self.targets is None:
            return rows
        [targets] = self.targets.cells.values()
        return as_table(rows, reading).with_columns({encoding.target: targets})

    def to_parts(self, reading: ReadOptions) -> list[bytes]:
        layout = {"positional": self.positional, "flat": self.flat, "labels": self.labels}
        targets = [] if self.targets is None else table_to_parts(self.targets)
        return [orjson.dumps(layout), *table_to_parts(as_table(self.cells, reading)), *targets]

    @classmethod
    def from_parts(cls, layout: bytes, source: bytes, cells: bytes, *targets: bytes) -> Self:
        rows = cls(table_from_parts(source, cells), **orjson.loads(layout))
        return replace(rows, targets=table_from_parts(*targets)) if targets else rows

    def _named(self, encoding: Encoding, reading: ReadOptions) -> Rows:
        table = self.cells if isinstance(self.cells, Table) else None
        by_position = self.cells.cells if isinstance(self.cells, Table) else self.cells
        columns: list[Any] = list(by_position.values())
        if len(self.labels) == len(columns) and not set(self.labels).isdisjoint(encoding.features):
            names = self.labels
        elif self.flat and len(self) <= len(encoding.inputs):
            return encoding.bind_array(as_series(columns[0]).to_list(), reading)
        else:
            names = encoding.positional_names(len(columns))
        named = dict(zip(names, columns, strict=True))
        return named if table is None else Table(named, table.source)


def as_table(rows: Rows, reading: ReadOptions) -> Table:
    return rows if isinstance(rows, Table) else table_from_columns(rows, reading)


def _few_or_table(columns: Mapping[str, Any], reading: ReadOptions, limits: Limits) -> Rows:
    lengths = set(map(len, columns.values()))
    if len(lengths) != 1 or not 0 < max(lengths) <= _FEW_ROWS:
        return table_from_columns(columns, reading, limits)
    limits.check_shape(max(lengths), len(columns))
    return {
        name: cells.tolist() if isinstance(cells, np.ndarray) else cells for name, cells in columns.items()
    }


def _are_few(rows: Any, kind: type) -> bool:
    return isinstance(rows, list) and 0 < len(rows) <= _FEW_ROWS and all(type(row) is kind for row in rows)
