"""A fitted model: it predicts, and judges rows. It never changes."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel

from rsvr.core.arrays import Floats, Mask
from rsvr.core.errors import InputError
from rsvr.core.judging.domain import OUT_OF_RANGE
from rsvr.core.judging.judge import Judge
from rsvr.core.judging.noise import PREDICTION
from rsvr.core.judging.verdicts import Verdicts
from rsvr.core.methods.contract import Epoch
from rsvr.core.metrics import Metrics
from rsvr.core.network import Network, Predictor
from rsvr.core.parallel import blocks
from rsvr.core.params import MethodName
from rsvr.core.progress import Progress, silent
from rsvr.core.tables import Encoded, Encoding, Table

_BLOCK_ROWS = 50_000
_UNSEEN_REMOTENESS = 0.25  # nothing says how near a new category is to the known ones


class DataSummary(BaseModel):
    rows_read: int
    rows_used: int
    target_mean: float
    rows_flagged: int


class Summary(BaseModel):
    method: MethodName
    params: dict[str, Any]
    target: str
    features: list[str]
    centres: int
    metrics: Metrics
    data: DataSummary
    history: list[Epoch]
    warnings: list[str]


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
