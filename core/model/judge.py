"""How large an error is normal for a row: the source of both verdicts and intervals."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from rsvr.core.common.arrays import Floats, Mask, require_shape
from rsvr.core.model.domain import Domain
from rsvr.core.model.noise import Noise

COVERAGES = np.r_[0:0.99:0.01, 0.99:0.9995:0.001]
_HIGHEST_SCORE = 1e100  # its square is finite
_WIDENING = 5.0  # in target spreads, for each width of remoteness


@dataclass(frozen=True)
class Judge:
    domain: Domain
    noise: Noise
    spread: float
    """The size of the target's own variation."""
    reaches: Floats
    """For each of the coverages, the score that this share of the trusted held-out rows stays under."""

    def __post_init__(self) -> None:
        require_shape("reaches", self.reaches, len(COVERAGES))

    def expected_error(self, X: Floats, predictions: Floats, remoteness: Floats) -> Floats:
        """The local noise level, widened away from the data."""
        widening = _WIDENING * self.spread * np.minimum(remoteness, 1e6)
        return np.hypot(self.noise.level(X, predictions), widening)

    def reach(self, coverage: float) -> float:
        """An interval's half-width, in expected errors."""
        if coverage <= COVERAGES[-1]:
            return float(np.interp(coverage, COVERAGES, self.reaches))
        last, wanted = stdtrit(self.noise.mixture.degrees, (1 + np.array([COVERAGES[-1], coverage])) / 2)
        return float(self.reaches[-1] * wanted / last)

    def weigh(self, X: Floats, y: Floats, predictions: Floats) -> tuple[Floats, Mask]:
        """Each row's score, and whether it is an outlier. A row with no target scores NaN, and is none."""
        levels = self.expected_error(X, predictions, self.domain.remoteness(X))
        errors = np.clip(y - predictions, -_HIGHEST_SCORE * levels, _HIGHEST_SCORE * levels)
        return np.abs(errors) / levels, self.noise.mixture.is_fault(errors, levels)
