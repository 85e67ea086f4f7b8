"""Tells noise from faults: an error is Student-t noise at its local level, or comes from a broad law."""

from dataclasses import dataclass, replace
from math import exp, lgamma, log, pi, sqrt

import numpy as np
from scipy.special import expit

from rsvr.core.common.arrays import Floats, Mask

_DEGREES = (3.0, 4.0, 6.0)  # with lighter tails, a skewed noise's long side would pass for faults
_MOST_FAULTS = 0.45
_PRIOR_FAULTS = 0.25  # in rows, on each side
_FAULT_DEGREES = 4.0
_USUAL_SIZE, _LEAST_SIZE = 3.0, 1.5  # of the typical fault, in spreads of the target
_FIRST_SCATTER, _LEAST_SCATTER = 0.6, 0.3
_IMAGINED = 2.0  # faults
_BROAD = 0.1  # the share of faults that may be of any size
_LEAST_SCORE = 3.0  # an error within this many noise levels is never a fault


@dataclass(frozen=True)
class Faults:
    """The wrong targets on one side of the curve: their share of all rows, and a law of their sizes.

    The law is mostly Student's t in the size's logarithm, so where faults are large it learns to leave the
    noise's own tail alone. The rest is half-Cauchy, for faults that are small.
    """

    share: float
    size: float
    scatter: float

    def log_density(self, log_sizes: Floats) -> Floats:
        strays = (log_sizes - log(self.size)) / self.scatter
        learned = log((1 - _BROAD) / self.scatter) + _log_student(strays, _FAULT_DEGREES) - log_sizes
        broad = log(2 * _BROAD / (pi * self.size)) - np.logaddexp(0, 2 * self.scatter * strays)
        return log(self.share) + np.logaddexp(learned, broad)

    def refitted(self, sizes: Floats, doubt: Floats, rows: int, spread: float) -> "Faults":
        """A few imagined faults of the usual kind keep the law broad where there are hardly any real ones."""
        log_sizes, usual = np.log(sizes / spread), log(_USUAL_SIZE)
        strays = (log_sizes - log(self.size / spread)) / self.scatter
        weights = doubt * (_FAULT_DEGREES + 1) / (_FAULT_DEGREES + strays**2)
        centre = (weights @ log_sizes + _IMAGINED * usual) / (weights.sum() + _IMAGINED)
        centre = max(float(centre), log(_LEAST_SIZE))
        variance = (weights @ (log_sizes - centre) ** 2 + _IMAGINED) / (doubt.sum() + _IMAGINED)
        share = min(float(doubt.sum() + _PRIOR_FAULTS) / (rows + 1), _MOST_FAULTS)
        return Faults(share, exp(centre) * spread, max(sqrt(variance), _LEAST_SCATTER))


@dataclass(frozen=True)
class Mixture:
    degrees: float
    below: Faults
    above: Faults

    def __post_init__(self) -> None:
        if (
            min(self.degrees, 1 - self.fault_share, *vars(self.below).values(), *vars(self.above).values())
            <= 0
        ):
            raise ValueError("the shares and sizes of the errors' laws must be positive")

    @classmethod
    def guess(cls, spread: float) -> "Mixture":
        """A start for `refitted`, for a target of the given spread."""
        return cls(_DEGREES[-1], *[Faults(0.05, _USUAL_SIZE * spread, _FIRST_SCATTER)] * 2)

    @property
    def fault_share(self) -> float:
        return self.below.share + self.above.share

    def trust(self, errors: Floats, levels: Floats) -> Floats:
        """The probability that each error is noise."""
        trust, far = np.ones(len(errors)), np.abs(errors) >= _LEAST_SCORE * levels
        errors, levels, log_sizes = errors[far], levels[far], np.log(np.abs(errors[far]))
        noise = log(1 - self.fault_share) + _log_student(errors / levels, self.degrees) - np.log(levels)
        fault = np.where(errors < 0, self.below.log_density(log_sizes), self.above.log_density(log_sizes))
        trust[far] = expit(noise - fault)
        return trust

    def is_fault(self, errors: Floats, levels: Floats) -> Mask:
        return self.trust(errors, levels) < 0.5

    def with_more_faults(self, share: float) -> "Mixture":
        """For a table of which this further share is wrong, to either side."""
        below, above = (
            replace(side, share=side.share * (1 - share) + share / 2) for side in (self.below, self.above)
        )
        return Mixture(self.degrees, below, above)

    def refitted(self, errors: Floats, levels: Floats, trust: Floats, spread: float) -> "Mixture":
        """One step of expectation-maximisation."""
        scores, doubted = errors / levels, trust < 1
        degrees = max(_DEGREES, key=lambda degrees: trust @ _log_student(scores, degrees))
        below, above = (
            faults.refitted(np.abs(errors[side]), 1 - trust[side], len(errors), spread)
            for faults, side in ((self.below, doubted & (errors < 0)), (self.above, doubted & (errors > 0)))
        )
        return Mixture(degrees, below, above)


def _log_student(scores: Floats, degrees: float) -> Floats:
    constant = lgamma((degrees + 1) / 2) - lgamma(degrees / 2) - log(degrees * pi) / 2
    return constant - (degrees + 1) / 2 * np.log1p(scores**2 / degrees)
