"""One model of the features. A function is a sum of these."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rsvr.core.common.arrays import Floats
from rsvr.core.common.parallel import map_blocks
from rsvr.core.model.inputs import Inputs
from rsvr.core.model.link import Link
from rsvr.core.model.network import Network
from rsvr.core.model.products import Product, ProductSum

BLOCK_ROWS = 2500  # they stay in the cache from step to step


@dataclass(frozen=True)
class Member:
    """`link⁻¹(Σ network(u) + Σ Π curve(uₖ))`, where u is `inputs(x)`."""

    inputs: Inputs
    networks: tuple[Network, ...]
    """Each holds one scale of detail."""
    link: Link
    products: tuple[Product, ...] = ()

    def __post_init__(self) -> None:
        if not (self.networks or self.products):
            raise ValueError("a member is empty")
        if any(network.width != len(self.inputs.columns) for network in self.networks):
            raise ValueError("the networks do not take the same features")
        if not all(0 <= number < len(self.inputs.columns) for each in self.products for number in each):
            raise ValueError("a curve is not of an input")
        if not {len(each) for each in self.products} <= {1, 2}:
            raise ValueError("a product is not of one curve or two")

    @classmethod
    def of(cls, network: Network) -> "Member":
        return cls(Inputs.of(network.width, np.arange(network.width)), (network,), Link())

    def latent(self, X: Floats) -> Floats:
        """On the link's scale."""
        return map_blocks(self._latent, X, BLOCK_ROWS)

    def predict(self, X: Floats) -> Floats:
        return self.link.inverse(self.latent(X))

    def rescaled(self, gain: float, offset: float = 0.0) -> "Member":
        """The member that predicts `offset + gain × prediction`. The gain is positive."""
        networks = [
            replace(each, weights=gain * each.weights, bias=gain * each.bias) for each in self.networks
        ]
        products = [
            {number: curve.times(gain ** (1 / len(each))) for number, curve in each.items()}
            for each in self.products
        ]
        centre, low, high = offset + gain * np.array([self.link.centre, self.link.low, self.link.high])
        link = Link(float(centre), self.link.bend / gain, float(low), float(high))
        return Member(self.inputs, tuple(networks), link, tuple(products))

    def _latent(self, X: Floats) -> Floats:
        inputs = self.inputs(X)
        total = self._parts[0](inputs)
        for part in self._parts[1:]:
            total += part(inputs)
        return total

    @cached_property
    def _parts(self) -> list[Callable[[Floats], Floats]]:
        parts: list[Callable[[Floats], Floats]] = [network.predict for network in self.networks]
        return [*parts, ProductSum.of(self.products).at] if self.products else parts
