"""A fitted model: it predicts, and judges rows. It never changes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rsvr.core.common.arrays import Floats, Mask
from rsvr.core.common.errors import InputError
from rsvr.core.common.parallel import blocks
from rsvr.core.common.progress import Progress, silent
from rsvr.core.features.encoding import Encoded, Encoding
from rsvr.core.model.domain import OUT_OF_RANGE
from rsvr.core.model.judge import Judge
from rsvr.core.model.network import Network, Predictor
from rsvr.core.model.noise import PREDICTION
from rsvr.core.model.summary import Summary
from rsvr.core.model.verdicts import Verdicts
from rsvr.core.tables import Table

_BLOCK_ROWS = 50_000
_UNSEEN_REMOTENESS = 0.25  # nothing says how near a new category is to the known ones


class Prediction(NamedTuple):
    values: Floats
    out_of_range: Mask
    lower: Floats | None = None
    upper: Floats | None = None


@dataclass(frozen=True)
class Model:
    encoding: Encoding
    network: Predictor
    start: Network
    """The SVR that the refinement began from."""
    judge: Judge
    summary: Summary

    def __post_init__(self) -> None:
        width = self.encoding.width
        if {self.network.width, self.start.width, len(self.judge.domain.low)} != {width} or not all(
            PREDICTION <= curve.source < width for curve in self.judge.noise.curves
        ):
            raise ValueError("the model's parts do not take the same features")

    @property
    def nbytes(self) -> int:
        return self.network.nbytes + self.start.nbytes + self.judge.domain.landmarks.nbytes

    def predict(self, rows: Encoded, interval: float | None = None) -> Prediction:
        """`interval` is the share of sound targets that the bounds should hold."""
        values, remoteness = self.network.predict(rows.X), self.judge.domain.remoteness(rows.X)
        out_of_range = (remoteness > OUT_OF_RANGE) | rows.unseen
        if interval is None:
            return Prediction(values, out_of_range)
        if not 0 < interval < 1:
            raise InputError(f"'interval' must lie between 0 and 1, such as 0.9, but is {interval}.")
        remoteness = np.maximum(remoteness, _UNSEEN_REMOTENESS * rows.unseen)
        margin = self.judge.reach(interval) * self.judge.expected_error(rows.X, values, remoteness)
        return Prediction(values, out_of_range, values - margin, values + margin)

    def score(self, table: Table) -> Verdicts:
        return judge_table(table, self.encoding, self.network, self.judge)


def judge_table(
    table: Table,
    encoding: Encoding,
    network: Predictor,
    judge: Judge,
    progress: Progress = silent,
    as_trained: bool = False,
) -> Verdicts:
    """With `as_trained`, unreadable cells count as missing, as they did in training."""
    X, y = encoding.encode(table, lenient=as_trained).X, encoding.targets(table, lenient=as_trained)
    predictions, scores, outliers = np.empty(len(y)), np.empty(len(y)), np.empty(len(y), dtype=bool)
    for rows in blocks(len(y), _BLOCK_ROWS):
        progress("judge", rows.start / len(y))
        predictions[rows] = network.predict(X[rows])
        scores[rows], outliers[rows] = judge.weigh(X[rows], y[rows], predictions[rows])
    return Verdicts(y, predictions, scores, outliers)
