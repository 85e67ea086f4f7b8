"""Tells noise from faults: an error is Student-t noise at its local level, or comes from a broad law."""

from dataclasses import dataclass
from math import lgamma, log, pi
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from rsvr.core.common.arrays import Floats, Indices, Mask


class Deviations(NamedTuple):
    """Targets less their predictions."""

    plain: Floats
    """In the target's units."""
    linked: Floats
    """On the link's scale."""
    derivative: Floats
    """The link's, at each target."""
    mended: Floats
    """On the link's scale, had the target's decimal point been one place nearer to the prediction."""
    mended_derivative: Floats
    """How far the target moves for a unit step of that."""

    def take(self, rows: Indices | Mask) -> "Deviations":
        return Deviations(*(values[rows] for values in self))


@dataclass(frozen=True)
class Faults:
    """The wrong targets on one side of the curve: their share of all rows, and the law of their sizes.

    The law is mostly Student's t in the logarithm of the plain size, so where faults are large it learns to
    leave the noise's own tail alone. The rest is half-Cauchy on the link's scale, for faults of any size.
    """

    share: float
    size: float
    scatter: float
    degrees: float
    broad_share: float
    broad_size: float

    def __post_init__(self) -> None:
        if min(*vars(self).values(), 1 - self.broad_share) <= 0:
            raise ValueError("the shares and sizes of the faults must be positive")

    def log_density(self, errors: Deviations) -> Floats:
        """On the link's scale, times their share of all rows."""
        log_sizes = np.log(np.abs(errors.plain))
        learned = log_student((log_sizes - log(self.size)) / self.scatter, self.degrees) - log_sizes
        broad = -np.log1p((errors.linked / self.broad_size) ** 2)
        return log(self.share) + np.logaddexp(
            log((1 - self.broad_share) / self.scatter) + learned + np.log(errors.derivative),
            log(self.broad_share * 2 / (pi * self.broad_size)) + broad,
        )


@dataclass(frozen=True)
class Side:
    """Of the noise's mode. Scales and scores are in noise levels."""

    scale: float
    least_score: float
    """A smaller error is never a fault."""
    faults: Faults
    slip_share: float
    """Of all rows: those that are sound but for a factor of ten."""

    def __post_init__(self) -> None:
        if min(self.scale, self.least_score) <= 0:
            raise ValueError("the noise's scales must be positive")


@dataclass(frozen=True)
class Mixture:
    """The noise is a two-piece Student-t (Fernández and Steel, 1998), so it may be skewed."""

    degrees: float
    mode: float
    below: Side
    above: Side

    def __post_init__(self) -> None:
        if min(self.degrees, 1 - self.fault_share) <= 0:
            raise ValueError("the noise needs a share of the rows, and degrees of freedom")

    @property
    def fault_share(self) -> float:
        return sum(side.faults.share + side.slip_share for side in (self.below, self.above))

    def standardised(self, scores: Floats) -> Floats:
        centred = scores - self.mode
        return centred / np.where(centred < 0, self.below.scale, self.above.scale)

    def _as_noise(self, errors: Floats, levels: Floats) -> Floats:
        """On the link's scale."""
        constant = log(2 / (self.below.scale + self.above.scale))
        return constant + log_student(self.standardised(errors / levels), self.degrees) - np.log(levels)

    def _by_cause(self, side: Side, errors: Deviations, levels: Floats) -> tuple[Floats, Floats, Floats]:
        """Of errors on one side, as noise, as faults and as slips, each times its share of all rows."""
        slips = self._as_noise(errors.mended, levels) + np.log(errors.derivative / errors.mended_derivative)
        return (
            log(1 - self.fault_share) + self._as_noise(errors.linked, levels),
            side.faults.log_density(errors),
            slips + (log(side.slip_share) if side.slip_share else -np.inf),
        )

    def log_density(self, errors: Deviations, levels: Floats) -> Floats:
        """Of any errors, on the link's scale."""
        density = self._as_noise(errors.linked, levels)
        for side, chosen in ((self.below, errors.plain < 0), (self.above, errors.plain > 0)):
            density[chosen] = np.logaddexp.reduce(self._by_cause(side, errors.take(chosen), levels[chosen]))
        return density

    def probabilities(self, errors: Deviations, levels: Floats) -> Floats:
        """That each error is a fault, and that it is a slip. Under the least score they sum to under ½."""
        scores, probabilities = errors.linked / levels, np.zeros((2, len(levels)))
        for side, sign in ((self.below, -1), (self.above, 1)):
            rows = np.flatnonzero((sign * scores > side.least_score / 2) & (errors.plain != 0))
            noise, faults, slips = self._by_cause(side, errors.take(rows), levels[rows])
            wrong = np.logaddexp(faults, slips)
            nearness = np.minimum(sign * scores[rows] / side.least_score, 1)
            doubt = np.minimum(expit(wrong - noise), np.where(nearness < 1, nearness**4 / 2, 1))
            probabilities[:, rows] = doubt * np.exp(faults - wrong), doubt * np.exp(slips - wrong)
        return probabilities

    def probability(self, errors: Deviations, levels: Floats) -> Floats:
        """That each target is wrong; NaN where there is none."""
        total = np.minimum(self.probabilities(errors, levels).sum(axis=0), 1)
        return np.where(np.isnan(errors.plain), np.nan, total)


def log_student(scores: Floats, degrees: float) -> Floats:
    constant = lgamma((degrees + 1) / 2) - lgamma(degrees / 2) - log(degrees * pi) / 2
    return constant - (degrees + 1) / 2 * np.log1p(scores**2 / degrees)
