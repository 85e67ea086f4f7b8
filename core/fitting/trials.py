"""Predictions for rows that a fit did not see: shuffled ones, later ones, or those of other groups."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, Mask, spread_rows
from rsvr.core.common.folds import FOLDS, earlier_origins, group_folds, shuffled_folds
from rsvr.core.common.progress import Progress, silent, span
from rsvr.core.fitting.auto.first_trust import plain_svr
from rsvr.core.fitting.contract import Fit, Method, Sample
from rsvr.core.fitting.methods import METHODS
from rsvr.core.fitting.noise_fit import Residuals
from rsvr.core.fitting.params import Params
from rsvr.core.model.function import Function
from rsvr.core.model.kinds import MethodName
from rsvr.core.model.summary import MeasuredOn

MOST_FITTED = 50_000

_ENOUGH = 400  # further folds are fitted until this many rows have been held out
_FEWEST_FOR_ORIGINS = 16
_SHORTEST_LOG = 200  # that has no time column
_NEARER = 0.75
_MOST_LATER = 50_000  # for each origin


class Split(NamedTuple):
    fitted: Mask
    rows: Indices
    X: Floats
    """Of those rows, as they would be encoded if they were new."""


@dataclass(frozen=True)
class Trial:
    measured_on: MeasuredOn
    splits: list[Split]
    predictions: Floats
    """For each split's rows in turn."""
    start: Floats | None
    """Likewise by the SVR start, if the fits made one on their way."""
    fitted_rows: int
    distrusted: Mask | bool = False

    @cached_property
    def rows(self) -> Indices:
        return np.concatenate([split.rows for split in self.splits])

    def measured(self, sample: Sample) -> Sample:
        return replace(sample.take(self.rows), X=np.concatenate([split.X for split in self.splits]))

    def residuals(self, sample: Sample) -> Residuals:
        return Residuals.of(self.measured(sample), self.predictions, self.distrusted)


@dataclass(frozen=True)
class Trials:
    """Of one method and its params. `fit` is theirs, on the whole sample."""

    method: MethodName
    params: Params
    sample: Sample
    fit: Fit

    def shuffled(self, progress: Progress = silent) -> Trial:
        """From fits that begin afresh, so that nothing of the held-out rows reaches them."""
        everything = np.ones(len(self.sample), dtype=np.bool_)
        if len(self.sample) < FOLDS:
            split = Split(everything, np.flatnonzero(everything), self.sample.X)
            return Trial(
                "training",
                [split],
                self.fit.function.predict(split.X),
                self.fit.start.predict(split.X),
                len(self.sample),
            )
        few = spread_rows(len(self.sample), MOST_FITTED)
        folds = [few[fold] for fold in shuffled_folds(len(few), _ENOUGH)]
        return self._run("held_out", [self._without(fold) for fold in folds], progress, afresh=True)

    def left_out(self) -> Trial | None:
        """From a method that predicts rows without their own targets as it goes."""
        if self.fit.insight is None:
            return None
        held_out = self.fit.insight.held_out
        rows = held_out.rows
        parts = np.array_split(rows, min(-(-FOLDS * len(rows) // len(self.sample)), len(rows)))
        return Trial(
            "held_out",
            [*map(self._without, parts)],
            held_out.predictions,
            None,
            len(self.sample) - 1,
            held_out.distrusted,
        )

    def later(self, times: Floats, progress: Progress = silent) -> Trial | None:
        """None if the log is too short. No origin looks past a change of state, which none could foresee."""
        breaks, splits = times[self.fit.insight.breaks if self.fit.insight else []], []
        for past, rows in earlier_origins(times) if len(times) >= _FEWEST_FOR_ORIGINS else ():
            rows = rows[times[rows] < breaks[breaks > times[past].max()].min(initial=np.inf)]
            rows = rows[:: -(-len(rows) // _MOST_LATER) or 1]
            splits += [Split(past, rows, self.sample.X[rows])] * (len(rows) > 0)
        return self._run("later_rows", splits, progress) if splits else None

    def other_groups(self, groups: Indices, unseen: dict[int, float], progress: Progress = silent) -> Trial:
        """`unseen` holds what a new group puts into the columns of X that encode it."""
        splits = [
            self._without(fold[spread_rows(len(fold), _MOST_LATER)], fold) for fold in group_folds(groups)
        ]
        for split in splits:
            split.X[:, list(unseen)] = list(unseen.values())
        return self._run("other_groups", splits, progress)

    def fitted_rows(self, split: Split, most: int = MOST_FITTED) -> Sample:
        rows = np.flatnonzero(split.fitted)
        return self.sample.take(rows[spread_rows(len(rows), most)])

    def start(self, part: Sample) -> Function:
        """The SVR that `auto` would begin from."""
        return up_to_its_end(Function.of(plain_svr(part, self.params)), part, self.params)

    def _without(self, rows: Indices, left_out: Indices | None = None) -> Split:
        fitted = np.ones(len(self.sample), dtype=np.bool_)
        fitted[rows if left_out is None else left_out] = False
        return Split(fitted, rows, self.sample.X[rows])

    def _run(
        self, measured_on: MeasuredOn, splits: list[Split], progress: Progress, afresh: bool = False
    ) -> Trial:
        predictions, starts = [], []
        for done, split in enumerate(splits):
            part = span(progress, done / len(splits), (done + 1) / len(splits), "measure")
            part("measure", 0.0)
            if self.fit.insight and not afresh:
                predictions.append(self.fit.insight.refit(split.fitted).predict(split.X))
            else:
                fitted = self.fitted_rows(split)
                fit = fit_with(METHODS[self.method], fitted, self.params, None, part)
                predictions.append(fit.function.predict(split.X))
                starts.append(up_to_its_end(Function.of(fit.start), fitted, self.params).predict(split.X))
        fitted_rows = round(np.mean([min(split.fitted.sum(), MOST_FITTED) for split in splits]))
        start = np.concatenate(starts) if starts else None
        return Trial(measured_on, splits, np.concatenate(predictions), start, fitted_rows)


def fit_with(method: Method, sample: Sample, params: Params, test: Sample | None, progress: Progress) -> Fit:
    fit = method.fit(sample, params, test, progress)
    return replace(fit, network=up_to_its_end(fit.function, sample, params))


def up_to_its_end(function: Function, sample: Sample, params: Params) -> Function:
    """A kernel of distance would forget all that it knew a little past a log's end, so time stops there."""
    time, inputs = sample.task.time, function.inputs
    if time is None or params.kernel in ("linear", "tanh"):
        return function
    cap = np.where(inputs.columns == time, np.minimum(sample.X[:, time].max(), inputs.cap), inputs.cap)
    return replace(function, inputs=replace(inputs, cap=cap))


def runs_in_order(sample: Sample, errors: Callable[[], Floats]) -> bool:
    """Whether a table with no time may be a log: its features or its errors go on from row to row.

    A column that is sorted, or held at one setting after another, says only how the table was laid out.
    """
    if len(sample) < _SHORTEST_LOG:
        return False
    steps = np.diff(sample.X, axis=0)
    rising, falling = (steps > 0).mean(axis=0), (steps < 0).mean(axis=0)
    free = sample.X[:, (rising + falling > 0.5) & (np.minimum(rising, falling) > 0.1)]
    if not free.shape[1]:
        return False
    is_sorted = bool((np.minimum(rising, falling) == 0)[rising + falling > 0].any())
    return _goes_on(free) or (not is_sorted and _goes_on(errors()[:, None]))


def _goes_on(columns: Floats) -> bool:
    """Whether most columns change less from one row to the next than over a twentieth of the table."""
    near, far = (np.median(np.abs(columns[lag:] - columns[:-lag]), axis=0) for lag in (1, len(columns) // 20))
    return bool(np.mean(near < _NEARER * far) >= 0.5)
