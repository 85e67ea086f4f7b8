"""What every method takes and gives."""

from collections.abc import Callable
from dataclasses import dataclass, field

from rsvr.core.arrays import Floats, Indices, Mask
from rsvr.core.network import Network
from rsvr.core.params import Params
from rsvr.core.progress import Progress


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
class Epoch:
    """The mean robust cost after one pass of the refinement, and the test error if there are test rows."""

    cost: float
    test_rmse: float | None = None


@dataclass(frozen=True)
class Fit:
    network: Network
    start: Network
    """The SVR that the refinement began from; for `svr`, the network itself."""
    params: Params
    """As used: the given values, and the derived ones."""
    history: list[Epoch] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


Method = Callable[[Sample, Params, Sample | None, Progress], Fit]
"""Takes the training rows, the given params, test rows to record errors on, and the progress callback."""
