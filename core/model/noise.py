"""The law of a model's errors: how large they are at each row, and of what shape."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from rsvr.core.common.arrays import Floats
from rsvr.core.model.curve import Curve
from rsvr.core.model.link import Link
from rsvr.core.model.mixture import Deviations, Mixture

PREDICTION = -1
"""In place of a column of X."""

_HIGHEST_SCORE = 1e100  # its square is finite


@dataclass(frozen=True)
class Level:
    """`typical × exp(Σ curve) + floor`, where each curve is of a column of X or of the prediction."""

    typical: float
    floor: float
    curves: dict[int, Curve]

    def __post_init__(self) -> None:
        if min(self.typical, self.floor) <= 0:
            raise ValueError("the noise level must be positive")

    def __call__(self, X: Floats, predictions: Floats) -> Floats:
        log_factor = np.zeros(len(X))
        for source, curve in self.curves.items():
            log_factor += curve(predictions if source == PREDICTION else X[:, source])
        return self.typical * np.exp(log_factor) + self.floor


@dataclass(frozen=True)
class Noise:
    level: Level
    """On the link's scale."""
    mixture: Mixture
    below: Curve
    """For each coverage, how many levels a central interval reaches below the prediction."""
    above: Curve

    def margins(self, coverage: float) -> tuple[float, float]:
        """Past the last coverage that was measured, the noise's law takes over."""
        last, growth = float(self.below.knots[-1]), 1.0
        if coverage > last:
            known, wanted = stdtrit(self.mixture.degrees, (1 + np.array([last, coverage])) / 2)
            growth = wanted / known
        below, above = (np.interp(coverage, side.knots, side.values) for side in (self.below, self.above))
        return float(growth * below), float(growth * above)


def errors_of(y: Floats, predictions: Floats, link: Link, levels: Floats | float = np.inf) -> Deviations:
    """A sentinel as large as the largest float is brought down to where its score's square is finite."""
    largest, middle = _HIGHEST_SCORE * levels, link.transform(predictions)

    def limited(errors: Floats) -> Floats:
        return np.minimum(np.maximum(errors, -largest), largest)  # quicker than np.clip on a few rows

    with np.errstate(over="ignore"):
        slips = np.where(np.abs(y) > np.abs(predictions), 10.0, 0.1)
        plain = limited(y - predictions)
        linked = limited(link.transform(y) - middle)
        mended = limited(link.transform(y / slips) - middle)
    return Deviations(plain, linked, link.derivative(y), mended, slips * link.derivative(y / slips))
