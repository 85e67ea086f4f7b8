"""What a log's features leave unexplained: its drift, and its lasting changes."""

from dataclasses import dataclass

import numpy as np

from rsvr.core.common.arrays import Floats, require_shape
from rsvr.core.model.curve import Curve
from rsvr.core.model.link import Link
from rsvr.core.model.network import FARTHEST

_FORGETTING = 10  # spans of the log, after which the slowest drift has faded


@dataclass(frozen=True)
class Clock:
    """Lays the series of a log end to end on one axis, each from `first` to `last`."""

    time: int
    """A column of X."""
    series: int | None
    """The column of X that numbers the machines, if the log has several."""
    first: float
    last: float

    def __post_init__(self) -> None:
        if not self.first < self.last:
            raise ValueError("the clock does not run")

    @classmethod
    def around(cls, X: Floats, time: int, series: int | None) -> "Clock":
        times = X[:, time]
        margin = _FORGETTING * float(np.ptp(times) or 1)
        return cls(time, series, times.min() - margin, times.max() + margin)

    @property
    def columns(self) -> list[int]:
        return [self.time] if self.series is None else [self.time, self.series]

    @property
    def stride(self) -> float:
        return 2 * (self.last - self.first)

    def centred(self, X: Floats) -> Floats:
        """The time alone, from -1 to 1."""
        return np.clip(4 * (X[:, self.time] - self.first) / self.stride - 1, -1, 1)

    def __call__(self, X: Floats) -> Floats:
        times = np.minimum(np.maximum(X[:, self.time], self.first), self.last)
        return times if self.series is None else times + self.stride * X[:, self.series]


@dataclass(frozen=True)
class Dynamics:
    """A state-space model: a sum of Ornstein-Uhlenbeck processes, which is seen through white noise."""

    variances: Floats
    rates: Floats
    """At which each forgets, in the clock's units."""
    noise: float
    """A variance."""

    def __post_init__(self) -> None:
        require_shape("rates", self.rates, len(self.variances))
        if not ((self.variances >= 0).all() and (self.rates >= 0).all()):
            raise ValueError("a drift's variances and rates cannot be negative")


@dataclass(frozen=True)
class Drift:
    """A curve on the clock's axis, and a trend. Both are on the link's scale."""

    clock: Clock
    link: Link
    curve: Curve
    slope: float
    dynamics: Dynamics | None
    """The law that the curve was smoothed under. Smoothing any further readings needs it."""

    def __call__(self, X: Floats) -> Floats:
        values = self.curve(self.clock(X))
        if self.slope:
            values += self.slope * np.minimum(np.maximum(X[:, self.clock.time], -FARTHEST), FARTHEST)
        return values

    def applied(self, predictions: Floats, X: Floats) -> Floats:
        return self.link.inverse(self.link.transform(predictions) + self(X))


@dataclass(frozen=True)
class Changes:
    """For each place on the clock, the way from its machine's latest state to the state of that time."""

    clock: Clock
    offsets: Curve
    gains: Curve

    def applied(self, predictions: Floats, X: Floats) -> Floats:
        places = self.clock(X)
        return self.offsets(places) + self.gains(places) * predictions
