"""What every method takes and gives."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, Mask, unbroken
from rsvr.core.common.progress import Progress
from rsvr.core.fitting.params import Params
from rsvr.core.model.curve import Curve
from rsvr.core.model.findings import Findings
from rsvr.core.model.function import UNBOUNDED, Bounds, Function
from rsvr.core.model.kinds import Estimate, TableKind
from rsvr.core.model.link import Link
from rsvr.core.model.network import Network
from rsvr.core.model.posterior import Posterior
from rsvr.core.model.summary import Epoch, Route

WEEK = 7.0
_YEAR_AND_A_HALF = 548.0  # days


class Cycle(NamedTuple):
    days: float
    sine: int
    """Its column of X. The cosine's is the next."""
    origin: float
    """A moment at which its angle is 0, in days since 1970."""


@dataclass(frozen=True)
class Plan:
    """What is known or asked of the function, beyond the rows. Numbers are of the columns of X."""

    kind: TableKind = "table"
    time: int | None = None
    """A log's, if it is among the features. The rows are in its order, within each series."""
    series: int | None = None
    calendar: tuple[int, ...] = ()
    """All that follows from the time."""
    cycles: tuple[Cycle, ...] = ()
    readings: dict[int, float] = field(default_factory=dict)
    """The columns that hold numbers as they were sent, each with the value that fills its gaps, or NaN."""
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
    plan: Plan = field(default_factory=Plan)
    turns: Indices | None = None
    """If the rows were rearranged: numbers that rise in the order in which they were sent."""

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Indices | Mask | slice) -> "Sample":
        turns = None if self.turns is None else self.turns[rows]
        return Sample(self.X[rows], self.y[rows], self.weights[rows], self.plan, turns)

    def weighed(self, weights: Floats) -> "Sample":
        """The rows to which these weights give a say."""
        return replace(self, weights=weights).take(weights > 0)

    @property
    def series(self) -> list[Indices]:
        """The rows of each machine, in order; none if the rows have no order."""
        if self.plan.kind == "unordered":
            return []
        if self.turns is not None:
            return [np.argsort(self.turns)]
        numbers = np.zeros(len(self)) if self.plan.series is None else self.X[:, self.plan.series]
        return unbroken(numbers, np.arange(len(self)))

    @property
    def has_seasons(self) -> bool:
        return self.plan.time is not None and any(cycle.days > WEEK for cycle in self.plan.cycles)

    @property
    def shows_a_trend(self) -> bool:
        """Whether it is a log that goes round the year often enough to tell a trend from the seasons."""
        return self.has_seasons and bool(np.ptp(self.X[:, self.plan.time]) > _YEAR_AND_A_HALF)

    @property
    def features(self) -> Indices:
        """The columns that are no part of a log's clock."""
        clock = [column for column in (self.plan.time, self.plan.series) if column is not None]
        return np.delete(np.arange(self.X.shape[1]), clock)


@dataclass(frozen=True)
class HeldOut:
    """Predictions for some training rows, each made without that row's target."""

    rows: Indices
    predictions: Floats
    distrusted: Mask


@dataclass(frozen=True)
class Diagnostics:
    """What `auto` learned on its way, which spares further fits and informs the judge."""

    route: Route
    held_out: HeldOut
    refit: Callable[[Mask], Function]
    """The function from the marked rows alone, with what was tuned on them all."""
    link: Link
    posterior: Posterior
    findings: Findings
    habitual: Mask
    """The rows whose large errors are the process's own."""
    doubt: Curve | None
    """As a forecast has it."""


@dataclass(frozen=True)
class Fit:
    function: Function
    start: Network
    """The SVR that the refinement began from, or that `auto` is compared with; for `svr`, its own."""
    params: Params
    """As used: the given values, and the derived ones."""
    history: list[Epoch] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    diagnostics: Diagnostics | None = None


class Method(Protocol):
    """A module with these two functions."""

    def check(self, params: Params, rows: int) -> None:
        """Raise an InputError if the params, or a table of this many rows, cannot be fitted."""

    def fit(self, sample: Sample, params: Params, test: Sample | None, progress: Progress) -> Fit:
        """`test` is only for recording errors in the history."""
