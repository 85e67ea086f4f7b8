"""What every method takes and gives."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, Mask, unbroken
from rsvr.core.common.progress import Progress
from rsvr.core.fitting.params import Params
from rsvr.core.model.function import UNBOUNDED, Bounds, Function
from rsvr.core.model.kinds import Estimate
from rsvr.core.model.link import Link
from rsvr.core.model.network import Network
from rsvr.core.model.posterior import Posterior
from rsvr.core.model.summary import Epoch


@dataclass(frozen=True)
class Task:
    """What is known or asked of the function, beyond the rows. Numbers are of the columns of X."""

    is_ordered: bool = True
    """Whether the order of the rows may mean something."""
    time: int | None = None
    """The rows are in its order, within each series."""
    series: int | None = None
    calendar: tuple[int, ...] = ()
    """The time's cycles."""
    estimate: Estimate = "mean"
    monotone: dict[int, int] = field(default_factory=dict)
    """1 where the function must not fall, and -1 where it must not rise."""
    bounds: Bounds = UNBOUNDED


@dataclass(frozen=True)
class Sample:
    """Finite features and targets in the data's own units, with positive row weights."""

    X: Floats
    y: Floats
    weights: Floats
    task: Task = Task()

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Indices | Mask | slice) -> "Sample":
        return replace(self, X=self.X[rows], y=self.y[rows], weights=self.weights[rows])

    def weighed(self, weights: Floats, rows: Indices | Mask) -> "Sample":
        """Some rows, under other weights. Those are given for all the rows."""
        return replace(self, weights=weights).take(rows)

    @property
    def series(self) -> list[Indices]:
        """The rows of each machine, in order; none if the rows have no order."""
        if not self.task.is_ordered:
            return []
        numbers = np.zeros(len(self)) if self.task.series is None else self.X[:, self.task.series]
        return unbroken(numbers, np.arange(len(self)))

    @property
    def features(self) -> Indices:
        """The columns that are no part of a log's clock."""
        clock = [column for column in (self.task.time, self.task.series) if column is not None]
        return np.delete(np.arange(self.X.shape[1]), clock)


@dataclass(frozen=True)
class HeldOut:
    """Predictions for some training rows, each made without that row's target."""

    rows: Indices
    predictions: Floats
    distrusted: Mask


class Stretch(NamedTuple):
    """Rows that are left out of the fit together."""

    rows: Indices
    jump: float = 0.0
    """0 for rows that hold one value."""


class Refit(Protocol):
    def __call__(self, allowed: Mask) -> Function:
        """The function from the allowed rows alone, with what was tuned on them all."""


@dataclass(frozen=True)
class Insight:
    """What a method learned on its way, which spares further fits and informs the judge."""

    held_out: HeldOut
    refit: Refit
    examined: Indices
    """The rows that a refit draws on."""
    link: Link
    posterior: Posterior
    set_aside: list[Stretch]
    breaks: list[int]
    """The first row of each new state that the function follows."""


@dataclass(frozen=True)
class Fit:
    function: Function
    start: Network
    """The SVR that the refinement began from, or that `auto` is compared with; for `svr`, its own."""
    params: Params
    """As used: the given values, and the derived ones."""
    history: list[Epoch] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    insight: Insight | None = None


class Method(Protocol):
    """A module with these two functions."""

    def check(self, params: Params, rows: int) -> None:
        """Raise an InputError if the params, or a table of this many rows, cannot be fitted."""

    def fit(self, sample: Sample, params: Params, test: Sample | None, progress: Progress) -> Fit:
        """`test` is only for recording errors in the history."""
