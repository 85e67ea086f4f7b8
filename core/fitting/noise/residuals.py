"""Held-out errors, and what they show before any law is fitted to them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, Mask, spread_rows
from rsvr.core.common.scales import robust_scale
from rsvr.core.fitting.contract import Sample
from rsvr.core.fitting.noise.target import dithered, usual_departure
from rsvr.core.model.cells import resolution
from rsvr.core.model.link import Link

_FINEST = 1e-4  # of the target's spread: below it, errors are the model's own
_AT_REST = 0.02  # of the target's spread


def typical_size(errors: Floats, finest: float) -> float:
    return max(1.5 * float(np.median(np.abs(errors))), finest)


@dataclass(frozen=True)
class Residuals:
    """Targets, and predictions that were made without them."""

    X: Floats
    y: Floats
    predictions: Floats
    expected: Floats
    """What is known of each error's relative size already. The level is a factor on it."""
    suspect: Mask
    """The rows that were distrusted so far. The search for the mixture begins from there."""
    habitual: Mask | None = None
    """Given for a log alone: the rows whose large errors are known to be the process's own."""

    @classmethod
    def of(
        cls, sample: Sample, predictions: Floats, suspect: Mask | bool = False, habitual: Mask | None = None
    ) -> "Residuals":
        count = len(sample)
        return cls(sample.X, sample.y, predictions, np.ones(count), np.full(count, suspect), habitual)

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Indices | Mask) -> "Residuals":
        habitual = None if self.habitual is None else self.habitual[rows]
        return Residuals(
            self.X[rows],
            self.y[rows],
            self.predictions[rows],
            self.expected[rows],
            self.suspect[rows],
            habitual,
        )

    def at_most(self, count: int) -> "Residuals":
        return self if len(self) <= count else self.take(spread_rows(len(self), count))

    def unrounded(self) -> "Residuals":
        return replace(self, y=dithered(self.y, self._step))

    def finest(self, link: Link) -> float:
        """The least noise level that can be believed, on the link's scale."""
        spread = max(robust_scale(link.transform(self.predictions)), 1e-3 * self.spread)
        return max(_FINEST * spread, usual_departure(self.y, self.predictions, link))

    def typical_error(self, link: Link) -> float:
        """On the link's scale, whatever size was expected."""
        errors = link.transform(self.unrounded().y) - link.transform(self.predictions)
        return typical_size(errors[self.informative], self.finest(link))

    @cached_property
    def informative(self) -> Mask:
        """The rows that show the noise. The others are at rest on one value, as a solar plant is by night."""
        values, counts = np.unique(self.y, return_counts=True)
        rest, near = values[counts.argmax()], _AT_REST * self.spread
        resting = (self.y == rest) & (np.abs(self.predictions - rest) < near) & (self._step < near)
        return np.asarray(~(resting & (len(self) / 20 < resting.sum() < 0.9 * len(self))))

    @cached_property
    def spread(self) -> float:
        """The size of the target's own variation, which wild targets do not inflate."""
        return max(robust_scale(self.y), robust_scale(self.predictions))

    @cached_property
    def _step(self) -> float:
        return resolution(self.y)
