"""The training rows that a report draws: few enough that the page stays small for any table."""

from dataclasses import dataclass

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, Mask, spread_rows
from rsvr.core.model.model import Model
from rsvr.core.model.verdicts import Verdicts
from rsvr.core.tables import Table

_MOST_DOTS = 5000
_FEWEST_FLAGGED = 100  # rare faults would else drop out of a large table's sample


@dataclass(frozen=True)
class Dots:
    rows: Indices
    X: Floats
    target: Floats
    prediction: Floats
    flagged: Mask

    @classmethod
    def of(cls, model: Model, table: Table, verdicts: Verdicts) -> "Dots":
        judged = np.flatnonzero(~np.isnan(verdicts.score))
        rows = judged[spread_rows(len(judged), _MOST_DOTS)]
        if verdicts.outlier[rows].sum() < _FEWEST_FLAGGED:
            rows = np.union1d(rows, verdicts.worst_first()[:_FEWEST_FLAGGED])
        X = model.encoding.encode(table.take(rows), lenient=True).X
        return cls(rows, X, verdicts.target[rows], verdicts.prediction[rows], verdicts.outlier[rows])

    @classmethod
    def none(cls, model: Model) -> "Dots":
        nothing = np.empty(0)
        X = np.empty((0, len(model.encoding.owners)))
        return cls(nothing.astype(np.int64), X, nothing, nothing, nothing.astype(np.bool_))

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def residual(self) -> Floats:
        return self.target - self.prediction
