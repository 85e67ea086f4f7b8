"""Tells noise from faults: an error is Student-t noise at its local level, or comes from a broad law."""

from dataclasses import dataclass
from math import lgamma, log, pi

import numpy as np
from scipy.special import expit

from rsvr.core.arrays import Floats, Mask

_DEGREES = (3.0, 4.0, 6.0, 10.0, 20.0)
_MOST_FAULTS = 0.45
_PRIOR_FAULTS = 0.25  # in rows, on each side
_LEAST_SCORE = 3.0  # an error within this many noise levels is never a fault


@dataclass(frozen=True)
class Faults:
    """The wrong targets on one side of the curve: their share of all rows, and a half-Cauchy law of sizes."""

    share: float
    size: float

    def log_density(self, errors: Floats) -> Floats:
        return log(2 * self.share / (pi * self.size)) - np.log1p((errors / self.size) ** 2)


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
        return cls(6.0, Faults(0.05, 3 * spread), Faults(0.05, 3 * spread))

    @property
    def fault_share(self) -> float:
        return self.below.share + self.above.share

    def log_densities(self, errors: Floats, levels: Floats) -> tuple[Floats, Floats]:
        """Of each error as noise and as a fault, both weighted by their shares."""
        noise = log(1 - self.fault_share) + _log_student(errors / levels, self.degrees) - np.log(levels)
        return noise, np.where(errors < 0, self.below.log_density(errors), self.above.log_density(errors))

    def trust(self, errors: Floats, levels: Floats) -> Floats:
        """The probability that each error is noise."""
        noise, fault = self.log_densities(errors, levels)
        return np.where(np.abs(errors) < _LEAST_SCORE * levels, 1.0, expit(noise - fault))

    def is_fault(self, errors: Floats, levels: Floats) -> Mask:
        return self.trust(errors, levels) < 0.5

    def refitted(self, errors: Floats, levels: Floats, trust: Floats, spread: float) -> "Mixture":
        """One step of expectation-maximisation. Faults stay as broad as the target's `spread`, or broader."""
        scores = errors / levels
        degrees = max(_DEGREES, key=lambda degrees: trust @ _log_student(scores, degrees))

        def faults(side: Floats) -> Faults:
            doubt = (1 - trust) * (side > 0)
            count = doubt.sum() + _PRIOR_FAULTS
            size = np.exp(doubt @ np.log(np.maximum(side / spread, 1.0)) / count) * spread
            return Faults(min(float(count / (len(errors) + 1)), _MOST_FAULTS), float(size))

        return Mixture(degrees, faults(-errors), faults(errors))


def _log_student(scores: Floats, degrees: float) -> Floats:
    constant = lgamma((degrees + 1) / 2) - lgamma(degrees / 2) - log(degrees * pi) / 2
    return constant - (degrees + 1) / 2 * np.log1p(scores**2 / degrees)
