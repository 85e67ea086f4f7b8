"""What every method takes and gives."""

from dataclasses import dataclass, field
from typing import Protocol

from rsvr.core.common.arrays import Floats, Indices, Mask
from rsvr.core.common.progress import Progress
from rsvr.core.fitting.params import Params
from rsvr.core.model.network import Network, Predictor
from rsvr.core.model.summary import Epoch


@dataclass(frozen=True)
class Sample:
    """Finite features and targets in the data's own units, with positive row weights."""

    X: Floats
    y: Floats
    weights: Floats

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Indices | Mask | slice) -> "Sample":
        return Sample(self.X[rows], self.y[rows], self.weights[rows])


@dataclass(frozen=True)
class HeldOut:
    """Predictions for some training rows, each made without that row's target."""

    rows: Indices
    predictions: Floats
    known_faults: float = 0.0
    """The share of all rows that are not among these, since they are known to be wrong."""


@dataclass(frozen=True)
class Fit:
    network: Predictor
    start: Network
    """The SVR that the refinement began from; for `svr`, the network itself."""
    params: Params
    """As used: the given values, and the derived ones."""
    history: list[Epoch] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    held_out: HeldOut | None = None
    """From a method that gets them at no cost; otherwise further fits supply them."""


class Method(Protocol):
    """A module with these two functions."""

    def check(self, params: Params, rows: int) -> None:
        """Raise an InputError if the params, or a table of this many rows, cannot be fitted."""

    def fit(self, sample: Sample, params: Params, test: Sample | None, progress: Progress) -> Fit:
        """`test` is only for recording errors in the history."""
