"""What a model thinks of each row of a table."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import TypeAdapter

from rsvr.core.common.arrays import Floats, Indices, Mask
from rsvr.core.model.reasons import REASONS
from rsvr.core.model.summary import Event
from rsvr.core.tables import Table, write_csv

_EVENTS = TypeAdapter(list[Event])


@dataclass(frozen=True)
class Verdicts:
    target: Floats
    """NaN where a row has none, and then so are its score and its probability."""
    prediction: Floats
    score: Floats
    """The error's size in local noise levels."""
    outlier: Mask
    probability: Floats
    """That the row is wrong."""
    lower: Floats
    """With `upper`, the 99% interval."""
    upper: Floats
    reason_code: Indices
    """A position in REASONS. It means nothing for a row that is not flagged."""
    events: list[Event]
    held_out: Floats | None = None
    """For the training rows that the errors were measured on, the predictions then; NaN for the others."""

    def __len__(self) -> int:
        return len(self.target)

    @property
    def residual(self) -> Floats:
        return self.target - self.prediction

    @property
    def reason(self) -> NDArray[np.str_]:
        """Empty for a row that is not flagged."""
        return np.array([*REASONS, ""])[np.where(self.outlier, self.reason_code, len(REASONS))]

    def columns(self) -> dict[str, Any]:
        """What to write beside the table's own columns."""
        names = ("prediction", "score", "outlier", "probability")
        reasons = pl.Series(REASONS).gather(pl.Series(self.reason_code).set(pl.Series(~self.outlier), None))
        return {name: getattr(self, name) for name in names} | {"reason": reasons}

    def details(self, rows: Indices) -> dict[str, NDArray[Any]]:
        """What is said of each of some flagged rows."""
        names = ("prediction", "score", "residual", "probability", "lower", "upper", "reason")
        few = Verdicts(events=[], **{name: values[rows] for name, values in self._arrays().items()})
        return {"row": rows} | {name: getattr(few, name) for name in names}

    def beside(self, table: Table, only_flagged: bool = False) -> tuple[Table, dict[str, Any]]:
        """The judged table with `columns`; or its flagged rows, worst first, with their `details`."""
        if not only_flagged:
            return table, self.columns()
        rows = self.worst_first()
        return table.take(rows), self.details(rows)

    def to_csv(self, table: Table, only_flagged: bool = False) -> Iterator[bytes]:
        return write_csv(*self.beside(table, only_flagged))

    def worst_first(self) -> Indices:
        """The numbers of the flagged rows."""
        flagged = np.flatnonzero(self.outlier)
        return flagged[np.argsort(-self.score[flagged], kind="stable")]

    def to_bytes(self) -> bytes:
        file, events = io.BytesIO(), np.frombuffer(_EVENTS.dump_json(self.events), np.uint8)
        np.savez(file, events=events, **self._arrays())  # type: ignore[arg-type]
        return file.getvalue()

    @staticmethod
    def stored_fields(data: bytes) -> dict[str, Any]:
        """From `to_bytes`. Format 1 stored only the first four."""
        with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
            stored = dict(arrays)
        if "events" in stored:
            stored["events"] = _EVENTS.validate_json(stored["events"].tobytes())
        return stored

    def _arrays(self) -> dict[str, NDArray[Any]]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
