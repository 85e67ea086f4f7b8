"""What a refinement begins from."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rsvr.core.common.arrays import Floats
from rsvr.core.common.scales import error_scale, robust_scale
from rsvr.core.fitting.contract import Sample
from rsvr.core.model.network import Network


@dataclass(frozen=True)
class Start:
    """An SVR, and how it fits its rows."""

    network: Network
    sample: Sample
    errors: Floats
    spread: float
    """Of the target."""
    noise: float
    """The size of an ordinary error."""

    @classmethod
    def of(cls, network: Network, sample: Sample) -> "Start":
        errors, spread = sample.y - network.predict(sample.X), robust_scale(sample.y)
        return cls(network, sample, errors, spread, max(error_scale(errors), spread / 100))

    def mean(self, values: Floats) -> float:
        """Of one value a row, by the rows' weights."""
        return float(np.average(values, weights=self.sample.weights))


Epochs = Iterator[tuple[Network, float]]
"""The network after each epoch, and its mean cost. They end when more would change nothing."""
