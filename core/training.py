"""From a table and options to a model."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from rsvr.core.common.arrays import Floats
from rsvr.core.common.errors import InputError
from rsvr.core.common.parallel import serial_blas
from rsvr.core.common.progress import Progress, silent, span
from rsvr.core.common.scales import target_scale
from rsvr.core.features.dataset import Dataset
from rsvr.core.features.encoding import Encoded, Encoding
from rsvr.core.features.preparing import prepare
from rsvr.core.features.timeline import Order
from rsvr.core.fitting import auto, findings
from rsvr.core.fitting.contract import Sample, Task
from rsvr.core.fitting.copies import originals
from rsvr.core.fitting.extent import domain_of
from rsvr.core.fitting.judging import Judging
from rsvr.core.fitting.methods import METHODS, fit_with
from rsvr.core.fitting.metrics import measure, relevance
from rsvr.core.fitting.params import Params
from rsvr.core.fitting.solvers import smo
from rsvr.core.fitting.task import spread_widths, task_of
from rsvr.core.fitting.trials import MOST_FITTED, Trial, Trials
from rsvr.core.model.model import Model
from rsvr.core.model.scoring import Scorer
from rsvr.core.model.summary import DataSummary, Metrics, ScoreOptions, Summary
from rsvr.core.model.verdicts import Verdicts
from rsvr.core.options import FitOptions
from rsvr.core.tables import Limits, Table

_FEW_ROWS = 150  # under this, tuning flatters the left-out errors so much that the metrics take fresh fits
_SET_UP_ROWS = 200_000  # a fit's fixed cost is about that of so many rows
_WILDEST = 1e40


@dataclass(frozen=True)
class Trained:
    model: Model
    verdicts: Verdicts
    """One for each row of the table, in order."""


class _TestRows(NamedTuple):
    encoded: Encoded
    sample: Sample


def check(
    table: Table, options: FitOptions, test: Table | None = None, limits: Limits | None = None
) -> list[str]:
    """Refuse whatever can be refused before the fit, and give the table's warnings."""
    dataset = prepare(table, options, limits)
    _checked(dataset, options)
    if test is not None:
        _test_rows(dataset.encoding, test)
    return dataset.warnings


def train(
    table: Table, options: FitOptions, test: Table | None = None, progress: Progress = silent
) -> Trained:
    training = Training(table, options, test, progress)
    return Trained(training.model, replace(training.verdicts, held_out=training.held_out))


class Training:
    """Fits on every row at once. What takes further fits or passes waits until it is asked for."""

    def __init__(
        self, table: Table, options: FitOptions, test: Table | None = None, progress: Progress = silent
    ) -> None:
        progress("prepare", 0.0)
        self._table, self._method, self._progress = table, options.method, progress
        whole = prepare(table, options)
        params, task = _checked(whole, options)
        self._rows_used = len(whole.y)
        self._target_mean = float(_tamed(whole.y).mean())
        dataset = _without_copies(_in_order(whole, task), adds_weights=bool(params.given))
        self._dataset = dataset = dataset.described_anew().expecting_new_levels()
        self.encoding = dataset.encoding
        sample = Sample(dataset.X, _tamed(dataset.y), dataset.weights, task)
        self._test = None if test is None else _test_rows(dataset.encoding, test)
        fitting, self._measuring, self._scoring = _stages(progress, len(sample))
        self.fit = fit_with(self._method, sample, params, self._test.sample if self._test else None, fitting)
        self.function = self.fit.function
        self._trials = Trials(self._method, params, sample, self.fit, dataset.as_new)
        self._judging = Judging(self._trials, dataset, self._measuring)

    @property
    def warnings(self) -> list[str]:
        return self._dataset.warnings + self.fit.warnings + findings.stretches(self._dataset, self.fit)

    @cached_property
    def scorer(self) -> Scorer:
        with serial_blas():
            return Scorer(self.encoding, self.function, self._judging.judge)

    @cached_property
    def verdicts(self) -> Verdicts:
        found = findings.hindsight(self._dataset, self._trials.sample, self.fit)
        return self.scorer.score(self._table, ScoreOptions(), found, self._scoring)

    @property
    def held_out(self) -> Floats:
        """For each row of the table that a trial measured, its prediction there."""
        trial = self._trial if self._test is None else self._judging.later or self._judging.near
        predictions = np.full(len(self._table), np.nan)
        predictions[self._dataset.rows[trial.rows]] = trial.predictions  # the last origin has the last word
        return predictions

    @cached_property
    def model(self) -> Model:
        judge = self._judging.judge  # first, since it runs the trials in the order of their progress
        fit, encoding, metrics = self.fit, self.encoding, self._metrics()
        share = findings.flagged_share(self.verdicts, judge.usual)
        summary = Summary(
            method=self._method,
            params=fit.params.model_dump(exclude_none=True),
            target=encoding.target,
            features=encoding.features,
            centres=self.function.centre_count,
            metrics=metrics,
            data=DataSummary(
                rows_read=len(self._table),
                rows_used=self._rows_used,
                rows_judged=int(np.count_nonzero(~np.isnan(self.verdicts.target))),
                target_mean=self._target_mean,
                rows_flagged=int(self.verdicts.outlier.sum()),
                flagged_share_of_total=share,
            ),
            history=fit.history,
            warnings=self.warnings + findings.large_share(share, self.verdicts, encoding.target),
        )
        self._progress("done", 1.0)
        return Model(encoding, self.function, fit.start, judge, summary)

    @cached_property
    def _trial(self) -> Trial:
        judging = self._judging
        if trial := judging.other_groups or judging.later:
            return trial
        is_flattered = self.fit.insight and len(self._dataset.y) < _FEW_ROWS
        return self._trials.shuffled(self._measuring) if is_flattered else judging.near

    def _metrics(self) -> Metrics:
        encoding, sample = self.encoding, self._trials.sample
        shares = relevance(self.function, sample.X, encoding.features, encoding.owners)
        if self._test is None:
            trial = self._trial
            measured, weighed = trial.measured(sample), self._judging.weighed(trial)
        else:
            rows, measured = self._test
            trial = self._trials.on_test(rows.X)
            weighed = self._judging.judge.weigh(rows, measured.y, trial.predictions, ScoreOptions())
        return measure(self._trials, trial, measured, weighed, shares)


def _checked(dataset: Dataset, options: FitOptions) -> tuple[Params, Task]:
    METHODS[options.method].check(options.params, len(dataset.y))
    task = task_of(dataset.encoding, options.method, options)
    return spread_widths(options.params, dataset.encoding), task


def _in_order(dataset: Dataset, task: Task) -> Dataset:
    """By machine and time. The fit's clock must not run backwards, so it is X that has the say."""
    order = dataset.order
    if task.time is not None:
        order = Order(dataset.X[:, task.time], None if task.series is None else order.series)
    return dataset if order.times is None else dataset.take(order.sorting(len(dataset.y)))


def _without_copies(dataset: Dataset, adds_weights: bool) -> Dataset:
    """Under given params they keep their weight."""
    if (copies := originals(dataset.as_sent, dataset.y)) is None:
        return dataset
    kept, stand_ins = copies
    if len(kept) < 2:
        return dataset
    counts = 1 if adds_weights else np.bincount(stand_ins)[kept]
    weights = np.bincount(stand_ins, dataset.weights)[kept] / counts
    note = f"{len(dataset.y) - len(kept):,} rows only repeat other rows, so they were not counted again."
    in_table = np.arange(dataset.rows_read)
    in_table[dataset.rows] = dataset.rows[stand_ins]
    return replace(
        dataset.take(kept), weights=weights, warnings=[*dataset.warnings, note], originals=in_table
    )


def _stages(progress: Progress, rows: int) -> list[Progress]:
    """For the fit, the trials and the verdicts, each about as long as its work."""
    ends = np.cumsum([0, rows + _SET_UP_ROWS, (min(rows, MOST_FITTED) + _SET_UP_ROWS) / 8, rows / 3])
    return [span(progress, *pair) for pair in pairwise(0.02 + 0.97 * ends / ends[-1])]


def _test_rows(encoding: Encoding, test: Table) -> _TestRows:
    try:
        rows, y = encoding.encode(test), encoding.targets(test)
    except InputError as error:
        raise InputError(f"In 'test': {error}") from error
    known = ~np.isnan(y)
    if not known.any():
        raise InputError(f"No row of 'test' has a value for {encoding.target!r}.")
    rows = rows.take(known)
    return _TestRows(rows, Sample(rows.X, _tamed(y[known]), np.ones(known.sum())))


def _tamed(y: Floats) -> Floats:
    """Sentinels as large as the largest float, brought down to where their squares are finite."""
    if np.abs(y).max() < _WILDEST:
        return y
    centre, spread = target_scale(y)
    return np.clip(y, centre - _WILDEST * spread, centre + _WILDEST * spread)


def warm_up() -> None:
    """Run every compiled loop once, so that the first real fit does not wait. It starts no thread."""
    smo.warm_up()
    auto.warm_up()
    x = np.linspace(-3, 3, 24)
    sample = Sample(np.c_[x, x**2], np.sin(x) + (x == x[5]), np.ones(len(x)))
    for name, method in METHODS.items():
        fit = method.fit(sample, Params(epochs=None if name == "svr" else 2), None, silent)
        fit.function.predict(sample.X)
    domain_of(sample.X, sample.features).remoteness(sample.X)
