"""Predictions for rows that a fit did not see: shuffled ones, later ones, or those of other groups."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil
from typing import NamedTuple

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, Mask, spread_rows, unbroken
from rsvr.core.common.folds import FOLDS, earlier_origins, group_folds, shuffled_folds
from rsvr.core.common.progress import Progress, silent, span
from rsvr.core.fitting.baselines import plain_svr, up_to_its_end
from rsvr.core.fitting.contract import Fit, Sample
from rsvr.core.fitting.methods import fit_with
from rsvr.core.fitting.noise.residuals import Residuals
from rsvr.core.fitting.params import Params
from rsvr.core.model.kinds import MethodName
from rsvr.core.model.link import Link
from rsvr.core.model.member import Member
from rsvr.core.model.network import Network
from rsvr.core.model.summary import MeasuredOn

MOST_FITTED = 50_000

_ENOUGH = 400  # further folds are fitted until this many rows have been held out
_FEWEST_FOR_ORIGINS = 16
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

    def residuals(self, sample: Sample, habitual: Mask | None = None) -> Residuals:
        own = None if habitual is None else habitual[self.rows]
        return Residuals.of(self.measured(sample), self.predictions, self.distrusted, own)

    def errors(self, sample: Sample, link: Link) -> Floats:
        return link.transform(sample.y[self.rows]) - link.transform(self.predictions)

    def sequences(self, times: Floats, series: Indices | None) -> list[Indices]:
        """The places of its rows, in the order of time, for each split and series."""
        splits = np.repeat(np.arange(len(self.splits)), [len(split.rows) for split in self.splits])
        keys = splits if series is None else splits * (series.max() + 1) + series[self.rows]
        order = np.lexsort([times[self.rows], keys])
        return unbroken(keys[order], order)


@dataclass(frozen=True)
class Trials:
    """Of one method and its params. `fit` is theirs, on the whole sample."""

    method: MethodName
    params: Params
    sample: Sample
    fit: Fit
    as_new: Callable[[Indices, Mask], Floats]
    """X of some rows, for a model that has seen only the marked ones."""

    def shuffled(self, progress: Progress = silent) -> Trial:
        """From fits that begin afresh, so that the held-out rows have no part in their tuning."""
        if len(self.sample) < FOLDS:
            return self._by_the_whole_fit("training", np.arange(len(self.sample)), self.sample.X)
        few = spread_rows(len(self.sample), MOST_FITTED)
        folds = [few[fold] for fold in shuffled_folds(len(few), _ENOUGH)]
        return self._run("held_out", [self._without(fold) for fold in folds], progress, afresh=True)

    def left_out(self) -> Trial | None:
        """From a method that predicts rows without their own targets as it goes."""
        if self.fit.diagnostics is None:
            return None
        held_out = self.fit.diagnostics.held_out
        rows, fitted_rows = held_out.rows, len(self.sample) - 1
        # The models that it is compared with are fitted again, without up to a fold's worth at a time.
        parts = np.array_split(rows, min(ceil(FOLDS * len(rows) / len(self.sample)), len(rows)))
        splits = [self._without(part) for part in parts]
        return Trial("held_out", splits, held_out.predictions, None, fitted_rows, held_out.distrusted)

    def on_test(self, X: Floats) -> Trial:
        """Of rows that are no part of the sample."""
        return self._by_the_whole_fit("test", np.arange(0), X)

    def later(self, times: Floats, progress: Progress = silent) -> Trial | None:
        """None if the log is too short."""
        splits = []
        for past, later in earlier_origins(times) if len(times) >= _FEWEST_FOR_ORIGINS else ():
            rows = later[:: ceil(len(later) / _MOST_LATER)]
            splits.append(Split(past, rows, self.as_new(rows, past)))
        return self._run("later_rows", splits, progress) if splits else None

    def other_groups(self, groups: Indices, unseen: dict[int, float], progress: Progress = silent) -> Trial:
        """`unseen` holds what a new group puts into the columns of X that encode it."""
        folds = group_folds(groups)
        splits = [self._without(fold[spread_rows(len(fold), _MOST_LATER)], fold) for fold in folds]
        for split in splits:
            split.X[:, list(unseen)] = list(unseen.values())
        return self._run("other_groups", splits, progress)

    def fitted_rows(self, split: Split) -> Sample:
        rows = np.flatnonzero(split.fitted)
        return self.sample.take(rows[spread_rows(len(rows), MOST_FITTED)])

    def start(self, part: Sample) -> Member:
        """The plain SVR that `auto` is compared with."""
        return self._served(plain_svr(part, self.params), part)

    def _served(self, start: Network, fitted: Sample) -> Member:
        return up_to_its_end(Member.of(start), fitted, self.params)

    def _by_the_whole_fit(self, measured_on: MeasuredOn, rows: Indices, X: Floats) -> Trial:
        fit, count = self.fit, len(self.sample)
        split = Split(np.ones(count, np.bool_), rows, X)
        start = self._served(fit.start, self.sample)
        return Trial(measured_on, [split], fit.function.predict(X), start.predict(X), count)

    def _without(self, rows: Indices, left_out: Indices | None = None) -> Split:
        fitted = np.ones(len(self.sample), dtype=np.bool_)
        fitted[rows if left_out is None else left_out] = False
        return Split(fitted, rows, self.as_new(rows, fitted))

    def _run(
        self, measured_on: MeasuredOn, splits: list[Split], progress: Progress, afresh: bool = False
    ) -> Trial:
        predictions, starts, counts = [], [], []
        for done, split in enumerate(splits):
            part = span(progress, done / len(splits), (done + 1) / len(splits), "measure")
            part("measure", 0.0)
            if self.fit.diagnostics and not afresh:
                predictions.append(self.fit.diagnostics.refit(split.fitted).predict(split.X))
                counts.append(split.fitted.sum())
            else:
                fitted = self.fitted_rows(split)
                fit = fit_with(self.method, fitted, self.params, None, part)
                predictions.append(fit.function.predict(split.X))
                counts.append(len(fitted))
                starts.append(self._served(fit.start, fitted).predict(split.X))
        start = np.concatenate(starts) if starts else None
        return Trial(measured_on, splits, np.concatenate(predictions), start, round(np.mean(counts)))
