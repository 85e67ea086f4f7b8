"""How large an error is normal for a row: the source of both verdicts and intervals."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from rsvr.core.arrays import Floats, Mask, require_shape, spread_rows
from rsvr.core.judging.domain import Domain
from rsvr.core.judging.noise import Noise, fit_noise, target_spread

_COVERAGES = np.r_[0:0.99:0.01, 0.99:0.9995:0.001]
_MOST_ROWS = 50_000
_PRIOR_ROWS = 10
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
        require_shape("reaches", self.reaches, len(_COVERAGES))

    @classmethod
    def calibrate(
        cls, domain: Domain, X: Floats, y: Floats, held_out: Floats, known_faults: float = 0.0
    ) -> "Judge":
        """`held_out` holds each row's prediction by a model that did not see its target."""
        rows = spread_rows(len(y), _MOST_ROWS)
        X, held_out, errors = X[rows], held_out[rows], (y - held_out)[rows]
        spread = target_spread(y, held_out)
        noise = fit_noise(X, held_out, errors, spread)
        levels = noise.level(X, held_out)
        scores = np.abs(errors / levels)
        order = np.argsort(scores)
        # Each row counts as far as it is trusted: a cut would take the noise's own tail away.
        counts = np.cumsum(noise.mixture.trust(errors, levels)[order])
        seen = np.interp(_COVERAGES * (counts[-1] + 1), counts, scores[order])
        # A quantile is only as sure as the count of rows beyond it; the fitted law makes up the rest.
        beyond, law = counts[-1] * (1 - _COVERAGES), stdtrit(noise.mixture.degrees, (1 + _COVERAGES) / 2)
        reaches = law + (seen - law) * beyond / (beyond + _PRIOR_ROWS)
        noise = replace(noise, mixture=noise.mixture.with_more_faults(known_faults))
        return cls(domain, noise, spread, np.maximum.accumulate(reaches))

    def expected_error(self, X: Floats, predictions: Floats, remoteness: Floats) -> Floats:
        """The local noise level, widened away from the data."""
        widening = _WIDENING * self.spread * np.minimum(remoteness, 1e6)
        return np.hypot(self.noise.level(X, predictions), widening)

    def reach(self, coverage: float) -> float:
        """An interval's half-width, in expected errors."""
        if coverage <= _COVERAGES[-1]:
            return float(np.interp(coverage, _COVERAGES, self.reaches))
        last, wanted = stdtrit(self.noise.mixture.degrees, (1 + np.array([_COVERAGES[-1], coverage])) / 2)
        return float(self.reaches[-1] * wanted / last)

    def weigh(self, X: Floats, y: Floats, predictions: Floats) -> tuple[Floats, Mask]:
        """Each row's score, and whether it is an outlier. A row with no target scores NaN, and is none."""
        levels = self.expected_error(X, predictions, self.domain.remoteness(X))
        errors = np.clip(y - predictions, -_HIGHEST_SCORE * levels, _HIGHEST_SCORE * levels)
        return np.abs(errors) / levels, self.noise.mixture.is_fault(errors, levels)
