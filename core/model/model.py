"""A fitted model: it predicts, and judges rows. It never changes."""

from dataclasses import dataclass, fields, is_dataclass
from functools import cached_property
from typing import Any

import numpy as np

from rsvr.core.features.columns import CategoryColumn
from rsvr.core.features.encoding import Encoded, Encoding
from rsvr.core.model.function import Function
from rsvr.core.model.judge import Judge
from rsvr.core.model.network import Network
from rsvr.core.model.noise import PREDICTION
from rsvr.core.model.scoring import JudgedRows, Prediction, Scorer
from rsvr.core.model.summary import ScoreOptions, Summary
from rsvr.core.tables import Table

_BYTES_PER_LEVEL, _BYTES_PER_NUMBER = 300, 40  # as Python objects, with the tables that look them up


@dataclass(frozen=True)
class Model:
    encoding: Encoding
    function: Function
    start: Network
    """The SVR that the refinement began from."""
    judge: Judge
    summary: Summary

    def __post_init__(self) -> None:
        judge, posterior = self.judge, self.judge.widening.posterior
        widths = {
            self.function.width,
            self.start.width,
            *([posterior.inputs.width] if posterior else []),
        }
        sources = [source for noise in judge.noises for source in noise.level.curves if source != PREDICTION]
        clock = judge.forecast and judge.forecast.clock
        columns = [*judge.domain.columns, *sources, *(clock.columns if clock else [])]
        width = self.encoding.width
        if widths != {width} or not all(0 <= column < width for column in columns):
            raise ValueError("the model's parts do not take the same features")

    @cached_property
    def nbytes(self) -> int:
        """About what it holds in memory."""
        categories = [each for each in self.encoding.every_column if isinstance(each, CategoryColumn)]
        return _array_bytes(self) + sum(
            len(each.levels) * (_BYTES_PER_LEVEL + _BYTES_PER_NUMBER * each.width)
            + 3 * len("".join(each.levels).encode())
            for each in categories
        )

    def predict(self, rows: Encoded, interval: float | None = None) -> Prediction:
        return self.scorer.predict(rows, interval)

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.encoding, self.function, self.judge)

    def score(self, table: Table, options: ScoreOptions | None = None) -> JudgedRows:
        return self.scorer.score(table, options or ScoreOptions())


def _array_bytes(part: Any) -> int:
    if isinstance(part, Network):  # once used, it also holds its centres in sorted order
        return 2 * (part.columns.nbytes + part.weights.nbytes + part.sharpness.nbytes) + part.mixing.nbytes
    if is_dataclass(part):
        return sum(_array_bytes(getattr(part, field.name)) for field in fields(part))
    if isinstance(part, tuple | dict):
        return sum(map(_array_bytes, part.values() if isinstance(part, dict) else part))
    return part.nbytes if isinstance(part, np.ndarray) else 0
