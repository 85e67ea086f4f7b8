"""The rows that a page draws: few enough that it stays small for any table."""

from dataclasses import dataclass

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, Mask, spread_rows
from rsvr.core.model.model import Model
from rsvr.core.model.verdicts import Verdicts
from rsvr.core.tables import Table

_MOST_DOTS = 5000
_MOST_FLAGGED = 500  # of the worst, beside the sample: rare faults would else drop out of it


@dataclass(frozen=True)
class Dots:
    rows: Indices
    X: Floats
    target: Floats
    prediction: Floats
    flagged: Mask

    @classmethod
    def of(cls, model: Model, table: Table, verdicts: Verdicts) -> "Dots":
        rows = _sampled(~np.isnan(verdicts.score), verdicts.worst_first())
        return cls._at(rows, model, table, verdicts, verdicts.prediction)

    @classmethod
    def held_out(cls, model: Model, table: Table, verdicts: Verdicts, with_flagged: bool) -> "Dots | None":
        """With predictions by fits that had not seen the rows, if there were such fits.

        `with_flagged` adds the flagged rows that were never held out, at the model's own predictions.
        """
        if verdicts.held_out is None or model.summary.metrics.measured_on == "training":
            return None
        measured = ~np.isnan(verdicts.held_out)
        if np.array_equal(verdicts.held_out[measured], verdicts.prediction[measured]):
            return None
        worst = verdicts.worst_first()
        rows = _sampled(measured, worst if with_flagged else worst[measured[worst]])
        predictions = np.where(measured, verdicts.held_out, verdicts.prediction)
        return cls._at(rows, model, table, verdicts, predictions)

    @classmethod
    def none(cls, model: Model) -> "Dots":
        nothing = np.empty(0)
        X = np.empty((0, len(model.encoding.owners)))
        return cls(nothing.astype(np.int64), X, nothing, nothing, nothing.astype(np.bool_))

    @classmethod
    def _at(cls, rows: Indices, model: Model, table: Table, verdicts: Verdicts, values: Floats) -> "Dots":
        X = model.encoding.encode(table.take(rows), lenient=True).X
        return cls(rows, X, verdicts.target[rows], values[rows], verdicts.outlier[rows])

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def residual(self) -> Floats:
        return self.target - self.prediction


def _sampled(among: Mask, worst: Indices) -> Indices:
    rows = np.flatnonzero(among)
    return np.union1d(rows[spread_rows(len(rows), _MOST_DOTS)], worst[:_MOST_FLAGGED])
