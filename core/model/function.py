"""The whole way from encoded features to a prediction."""

from dataclasses import dataclass

import numpy as np

from rsvr.core.common.arrays import LARGEST, Floats
from rsvr.core.common.parallel import map_blocks
from rsvr.core.model.drift import Changes, Drift
from rsvr.core.model.member import BLOCK_ROWS, Member
from rsvr.core.model.network import Network

Bounds = tuple[float, float]

UNBOUNDED: Bounds = (-LARGEST, LARGEST)


@dataclass(frozen=True)
class Function:
    """The sum of its members, moved by a log's drift and then by its lasting changes, and clipped."""

    members: tuple[Member, ...]
    drift: Drift | None = None
    changes: Changes | None = None
    bounds: Bounds = UNBOUNDED

    def __post_init__(self) -> None:
        if len({member.inputs.width for member in self.members}) != 1:
            raise ValueError("the members do not take the same features")
        clocks = [each.clock for each in (self.drift, self.changes) if each]
        if not all(0 <= column < self.width for clock in clocks for column in clock.columns):
            raise ValueError("the clock is not among the features")
        if self.bounds[0] > self.bounds[1]:
            raise ValueError("the bounds are not in order")

    @classmethod
    def of(cls, network: Network) -> "Function":
        return cls((Member.of(network),))

    @property
    def width(self) -> int:
        return self.members[0].inputs.width

    @property
    def centre_count(self) -> int:
        return sum(network.centre_count for member in self.members for network in member.networks)

    def predict(self, X: Floats) -> Floats:
        return map_blocks(self._predict, X, BLOCK_ROWS)

    def bounded(self, y: Floats) -> Floats:
        return y if self.bounds == UNBOUNDED else np.minimum(np.maximum(y, self.bounds[0]), self.bounds[1])

    def _predict(self, X: Floats) -> Floats:
        values = self.members[0].predict(X)
        for member in self.members[1:]:
            values += member.predict(X)
        if self.drift:
            values = self.drift.applied(values, X)
        if self.changes:
            values = self.changes.applied(values, X)
        return self.bounded(values)
