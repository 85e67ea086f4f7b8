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
from rsvr.core.fitting import auto, notes
from rsvr.core.fitting.contract import Plan, Sample
from rsvr.core.fitting.copies import originals
from rsvr.core.fitting.extent import domain_of
from rsvr.core.fitting.methods import METHODS, fit_with
from rsvr.core.fitting.params import Params
from rsvr.core.fitting.plan import plan_of, spread_widths
from rsvr.core.fitting.solvers import smo
from rsvr.core.fitting.validation.judging import Calibrated, Validation, validated
from rsvr.core.fitting.validation.metrics import constant_error, measure, relevance
from rsvr.core.fitting.validation.trials import MOST_FITTED, Trials
from rsvr.core.model.findings import Findings
from rsvr.core.model.model import Model
from rsvr.core.model.scoring import Scorer
from rsvr.core.model.summary import DataSummary, Metrics, ScoreOptions, Summary
from rsvr.core.model.verdicts import Verdicts
from rsvr.core.options import FitOptions
from rsvr.core.tables import Limits, Table

_FEW_ROWS = 150  # under this, tuning flatters the left-out errors so much that the metrics take fresh fits
_SET_UP_ROWS = 200_000  # a fit's fixed cost is about that of so many rows
_MOST_REORDERED = 10_000  # among more rows, no one row's turn matters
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
        params, plan = _checked(whole, options)
        self._rows_used = len(whole.y)
        self._target_mean = float(_tamed(whole.y).mean())
        is_shuffled = self._method == "auto" and plan.kind in ("table", "unordered")
        dataset = _without_copies(_in_order(whole, plan), adds_weights=bool(params.given))
        dataset = _in_a_fixed_order(dataset) if is_shuffled else dataset
        self._dataset = dataset = dataset.described_anew().expecting_new_levels()
        self.encoding = dataset.encoding
        sample = Sample(
            dataset.X, _tamed(dataset.y), dataset.weights, plan, dataset.rows if is_shuffled else None
        )
        self._test = None if test is None else _test_rows(dataset.encoding, test)
        fitting, self._measuring, self._scoring = _stages(progress, len(sample))
        self.fit = fit_with(self._method, sample, params, self._test.sample if self._test else None, fitting)
        self.function = self.fit.function
        self._trials = Trials(self._method, params, sample, self.fit, dataset.as_new)
        findings = self.fit.diagnostics.findings if self.fit.diagnostics else Findings()
        self._findings = replace(findings.renumbered(dataset.rows), originals=dataset.originals)

    @property
    def warnings(self) -> list[str]:
        y = np.full(len(self._table), np.nan)
        y[self._dataset.rows] = self._dataset.y
        found = notes.episodes(self._findings, y) + notes.changes(self._findings)
        return self._dataset.warnings + self.fit.warnings + found

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.encoding, self.function, self._validation.judge)

    @cached_property
    def verdicts(self) -> Verdicts:
        return self.scorer.score(self._table, ScoreOptions(), self._findings, self._scoring)

    @property
    def held_out(self) -> Floats:
        """For each row of the table that a trial measured, its prediction there."""
        validation = self._validation
        trial = (self._measured if self._test is None else validation.later or validation.near).trial
        predictions = np.full(len(self._table), np.nan)
        predictions[self._dataset.rows[trial.rows]] = trial.predictions  # the last origin has the last word
        return predictions

    @cached_property
    def model(self) -> Model:
        fit, encoding, judge = self.fit, self.encoding, self._validation.judge
        metrics, constant = self._metrics()
        share = notes.flagged_share(self.verdicts, judge.usual)
        summary = Summary(
            method=self._method,
            params=fit.params.model_dump(exclude_none=True),
            target=encoding.target,
            features=encoding.features,
            centres=self.function.centre_count,
            plan=fit.diagnostics.route if fit.diagnostics else None,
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
            warnings=[
                *self.warnings,
                *notes.no_better_than_a_constant(metrics.model.trusted_rmse, constant, encoding.target),
                *notes.large_share(share, self.verdicts, encoding.target),
            ],
        )
        self._progress("done", 1.0)
        return Model(encoding, self.function, fit.start, judge, summary)

    @cached_property
    def _validation(self) -> Validation:
        with serial_blas():
            return validated(self._trials, self._dataset, self._measuring)

    @cached_property
    def _measured(self) -> Calibrated:
        """The trial that the metrics report."""
        validation = self._validation
        if afar := validation.other_groups or validation.later:
            return afar
        if not self.fit.diagnostics or len(self._dataset.y) >= _FEW_ROWS:
            return validation.near
        trial = self._trials.shuffled(self._measuring)
        return replace(validation.near, trial=trial, rows=trial.residuals(self._trials.sample))

    def _metrics(self) -> tuple[Metrics, float | None]:
        """And the error that a constant has on the same rows."""
        encoding, trials = self.encoding, self._trials
        shares = relevance(self.function, trials.sample.X, encoding.features, encoding.owners)
        if self._test is None:
            trial = self._measured.trial
            measured, weighed = trial.measured(trials.sample), self._measured.weighed()
        else:
            rows, measured = self._test
            trial = trials.on_test(rows.X)
            weighed = self._validation.judge.weigh(rows, measured.y, trial.predictions, ScoreOptions())
        metrics = measure(trials, trial, measured, weighed, shares)
        sound = ~self.verdicts.outlier[self._dataset.rows]
        return metrics, constant_error(trials, trial, measured, weighed.outlier == 0, sound)


def _checked(dataset: Dataset, options: FitOptions) -> tuple[Params, Plan]:
    METHODS[options.method].check(options.params, len(dataset.y))
    return spread_widths(options.params, dataset.encoding), plan_of(dataset, options.method, options)


def _in_a_fixed_order(dataset: Dataset) -> Dataset:
    """One that looks random, and does not depend on the order, the names or the units of rows and columns."""
    if len(dataset.y) > _MOST_REORDERED:
        return dataset
    ranks = np.array([np.sort(column).searchsorted(column) for column in dataset.as_sent.T])
    order = np.lexsort([np.sum(ranks**3, axis=0), dataset.y])
    # By another seed than the draws that follow, which would otherwise pick targets of one size.
    return dataset.take(order[np.random.default_rng(1).permutation(len(order))])


def _in_order(dataset: Dataset, plan: Plan) -> Dataset:
    """By machine and time. The fit's clock must not run backwards, so it is X that has the say."""
    order = dataset.order
    if plan.time is not None:
        order = Order(dataset.X[:, plan.time], None if plan.series is None else order.series)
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
