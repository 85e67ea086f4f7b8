"""The local noise level: its logarithm is a sum of piecewise-linear curves."""

from dataclasses import dataclass

import numpy as np

from rsvr.core.common.arrays import Floats, require_shape
from rsvr.core.model.mixture import Mixture

PREDICTION = -1


@dataclass(frozen=True)
class Curve:
    source: int
    """A column of the features, or PREDICTION."""
    knots: Floats
    values: Floats

    def __post_init__(self) -> None:
        require_shape("a noise curve", self.values, *self.knots.shape)

    def at(self, X: Floats, predictions: Floats) -> Floats:
        return np.interp(source_column(X, predictions, self.source), self.knots, self.values)


@dataclass(frozen=True)
class Noise:
    typical: float
    floor: float
    curves: tuple[Curve, ...]
    mixture: Mixture

    def level(self, X: Floats, predictions: Floats) -> Floats:
        log_factor = sum((curve.at(X, predictions) for curve in self.curves), np.zeros(len(X)))
        return self.typical * np.exp(log_factor) + self.floor


def source_column(X: Floats, predictions: Floats, source: int) -> Floats:
    return predictions if source == PREDICTION else X[:, source]
