"""What a refinement begins from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from rsvr.core.common.arrays import Floats
from rsvr.core.common.scales import robust_scale
from rsvr.core.fitting.contract import Sample
from rsvr.core.fitting.params import Params
from rsvr.core.model.network import Network

PUBLISHED_EPOCHS = 1000

_FEWEST_EPOCHS = 10
_MOST_WORK = 2e9  # rows × centres × epochs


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
        return cls(network, sample, errors, spread, max(float(noise_level(errors)), spread / 100))

    @property
    def affordable_epochs(self) -> int:
        """The limit, where none is given."""
        work = len(self.sample) * max(self.network.centre_count, 1)
        return int(np.clip(_MOST_WORK / work, _FEWEST_EPOCHS, PUBLISHED_EPOCHS))


def noise_level(errors: Floats) -> Floats:
    """Along the last axis. For normal errors it is σ, and a minority of wild ones barely moves it."""
    return np.asarray(1.4826 * np.median(np.abs(errors), axis=-1))


Epochs = Iterator[tuple[Network, float]]
"""Without end: the network after each epoch, and its mean cost."""

Refiner = Callable[[Start, Params], Epochs]
