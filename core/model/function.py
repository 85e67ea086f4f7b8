"""The whole way from encoded features to a prediction."""

from dataclasses import dataclass
from math import prod

import numpy as np

from rsvr.core.common.arrays import LARGEST, Floats
from rsvr.core.common.parallel import blocks, parallel_map
from rsvr.core.model.curve import Curve
from rsvr.core.model.drift import Drift
from rsvr.core.model.inputs import Inputs
from rsvr.core.model.link import Link
from rsvr.core.model.network import Network

Bounds = tuple[float, float]
Product = dict[int, Curve]
"""One curve, or two that are multiplied, by the number of the input that each takes."""

UNBOUNDED: Bounds = (-LARGEST, LARGEST)

_BLOCK_ROWS = 2500  # they stay in the cache from step to step


@dataclass(frozen=True)
class Function:
    """`clip(link⁻¹(Σ network(u) + Σ Π curve(uₖ) + drift(x)), bounds)`, where u is `inputs(x)`."""

    inputs: Inputs
    networks: tuple[Network, ...]
    """Each holds one scale of detail."""
    link: Link
    drift: Drift | None = None
    bounds: Bounds = UNBOUNDED
    products: tuple[Product, ...] = ()

    def __post_init__(self) -> None:
        if {network.width for network in self.networks} != {len(self.inputs.columns)}:
            raise ValueError("the networks do not take the same features")
        if not all(0 <= number < len(self.inputs.columns) for each in self.products for number in each):
            raise ValueError("a curve is not of an input")
        if not {len(each) for each in self.products} <= {1, 2}:
            raise ValueError("a product is not of one curve or two")
        clock = self.drift and self.drift.clock
        if clock and not all(0 <= column < self.inputs.width for column in clock.columns):
            raise ValueError("the clock is not among the features")
        if self.bounds[0] > self.bounds[1]:
            raise ValueError("the bounds are not in order")

    @classmethod
    def of(cls, network: Network) -> "Function":
        return cls(Inputs.unchanged(network.width), (network,), Link())

    @property
    def centre_count(self) -> int:
        return sum(network.centre_count for network in self.networks)

    def latent(self, X: Floats) -> Floats:
        """On the link's scale."""
        if len(X) <= _BLOCK_ROWS:
            return self._latent(X)
        return np.concatenate(parallel_map(lambda rows: self._latent(X[rows]), blocks(len(X), _BLOCK_ROWS)))

    def _latent(self, X: Floats) -> Floats:
        inputs = self.inputs(X)
        total = self.networks[0].predict(inputs)
        for network in self.networks[1:]:
            total += network.predict(inputs)
        for product in self.products:
            total += prod(curve(inputs[:, number]) for number, curve in product.items())
        return total if self.drift is None else total + self.drift(X)

    def predict(self, X: Floats) -> Floats:
        return self.bounded(self.link.inverse(self.latent(X)))

    def bounded(self, y: Floats) -> Floats:
        return y if self.bounds == UNBOUNDED else np.minimum(np.maximum(y, self.bounds[0]), self.bounds[1])
