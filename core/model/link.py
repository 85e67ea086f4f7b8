"""The scale on which a target's errors are even."""

from dataclasses import dataclass, replace

import numpy as np

from rsvr.core.common.arrays import Floats
from rsvr.core.common.jit import jit


@dataclass(frozen=True)
class Link:
    """A shifted logarithm, `z = log(1 + bend (y - centre)) / bend`, that is straight outside `low` to `high`.

    Its slope is 1 at the centre, so z has the target's units. With no bend it only subtracts the centre.
    """

    centre: float = 0.0
    bend: float = 0.0
    low: float = 0.0
    high: float = 0.0

    def __post_init__(self) -> None:
        if not (self.low <= self.high and min(self.derivative(np.array([self.low, self.high]))) > 0):
            raise ValueError("the link is not increasing")

    def within(self, low: float, high: float) -> "Link":
        """This link, but straight outside a narrower range."""
        return (
            replace(self, low=float(max(self.low, low)), high=float(min(self.high, high)))
            if self.bend
            else self
        )

    def derivative(self, y: Floats) -> Floats:
        """dy / dz."""
        return 1 + self.bend * (np.minimum(np.maximum(y, self.low), self.high) - self.centre)

    def transform(self, y: Floats) -> Floats:
        if not self.bend:
            return y - self.centre
        inside = np.minimum(np.maximum(y, self.low), self.high)
        growth = self.bend * (inside - self.centre)
        return np.log1p(growth) / self.bend + (y - inside) / (1 + growth)

    def inverse(self, z: Floats) -> Floats:
        return _inverse(z, self.centre, self.bend, self.low, self.high) if self.bend else z + self.centre


@jit
def _inverse(z: Floats, centre: float, bend: float, low: float, high: float) -> Floats:
    first, last = np.log1p(bend * (low - centre)) / bend, np.log1p(bend * (high - centre)) / bend
    out = np.empty(len(z))
    for i in range(len(z)):
        inside = min(max(z[i], first), last)
        growth = np.expm1(bend * inside)
        out[i] = centre + growth / bend + (z[i] - inside) * (1 + growth)
    return out
