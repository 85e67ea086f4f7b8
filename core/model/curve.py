"""A piecewise-linear function of one number."""

from dataclasses import dataclass

import numpy as np

from rsvr.core.common.arrays import Floats, require_shape


@dataclass(frozen=True)
class Curve:
    """Level beyond its first and last knots."""

    knots: Floats
    values: Floats

    def __post_init__(self) -> None:
        require_shape("a curve's knots", self.knots, max(len(self.knots), 1))
        require_shape("a curve's values", self.values, len(self.knots))
        if (np.diff(self.knots) < 0).any():
            raise ValueError("a curve's knots are not in order")

    def times(self, factor: float) -> "Curve":
        return Curve(self.knots, factor * self.values)

    def __call__(self, places: Floats) -> Floats:
        return np.interp(places, self.knots, self.values)
