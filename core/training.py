"""From a table and options to a model."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, spread_rows
from rsvr.core.common.errors import InputError
from rsvr.core.common.progress import Progress, silent, span
from rsvr.core.common.scales import target_scale
from rsvr.core.features.dataset import Dataset, prepare
from rsvr.core.features.encoding import Encoding
from rsvr.core.fitting import auto
from rsvr.core.fitting.calibration import calibrate
from rsvr.core.fitting.contract import HeldOut, Method, Sample
from rsvr.core.fitting.metrics import Trial, relevance
from rsvr.core.fitting.params import Params
from rsvr.core.fitting.published import arrbfn, rsvr, svr
from rsvr.core.fitting.solvers import smo
from rsvr.core.model.domain import Domain
from rsvr.core.model.judge import Judge
from rsvr.core.model.kinds import MethodName
from rsvr.core.model.model import Model, judge_table
from rsvr.core.model.network import Predictor
from rsvr.core.model.summary import DataSummary, Summary
from rsvr.core.model.verdicts import Verdicts
from rsvr.core.options import FitOptions
from rsvr.core.tables import Limits, Table

METHODS: dict[MethodName, Method] = {"auto": auto, "svr": svr, "rsvr": rsvr, "arrbfn": arrbfn}

_FOLDS = 5
# Further folds are fitted until this many rows have been held out.
_ENOUGH_TO_MEASURE, _ENOUGH_TO_CALIBRATE = 20, 200
_SET_UP_ROWS = 200_000  # a fit's fixed cost is about that of so many rows
_WILDEST = 1e40
_MOST_TRIAL_ROWS = 50_000


@dataclass(frozen=True)
class Trained:
    model: Model
    verdicts: Verdicts
    """One for each row of the table, in order."""


def check(
    table: Table, options: FitOptions, test: Table | None = None, limits: Limits | None = None
) -> list[str]:
    """Refuse whatever can be refused before the fit, and give the table's warnings."""
    dataset = prepare(table, options, limits)
    _checked_params(dataset, options)
    if test is not None:
        _test_sample(dataset.encoding, test)
    return dataset.warnings


def train(
    table: Table, options: FitOptions, test: Table | None = None, progress: Progress = silent
) -> Trained:
    training = Training(table, options, test, progress)
    return Trained(training.model, training.verdicts)


class Training:
    """Fits on every row at once. What takes further fits or passes waits until it is asked for."""

    def __init__(
        self, table: Table, options: FitOptions, test: Table | None = None, progress: Progress = silent
    ) -> None:
        progress("prepare", 0.0)
        self._table, self._method, self._progress = table, options.method, progress
        self._dataset = dataset = prepare(table, options)
        self._params = _checked_params(dataset, options)
        self._sample = Sample(dataset.X, _tamed(dataset.y), dataset.weights)
        self._test = None if test is None else _test_sample(dataset.encoding, test)
        self.encoding = dataset.encoding
        fitting, self._measuring, self._judging = _stages(progress, len(dataset.y))
        self.fit = METHODS[self._method].fit(self._sample, self._params, self._test, fitting)

    @property
    def network(self) -> Predictor:
        return self.fit.network

    @property
    def warnings(self) -> list[str]:
        return self._dataset.warnings + self.fit.warnings

    @cached_property
    def judge(self) -> Judge:
        held_out = self.fit.held_out or HeldOut(self._held_out[0], self._held_out[1].model)
        domain, sample = Domain.of(self._sample.X), self._sample.take(held_out.rows)
        return calibrate(domain, sample.X, sample.y, held_out.predictions, held_out.known_faults)

    @cached_property
    def verdicts(self) -> Verdicts:
        return judge_table(
            self._table, self.encoding, self.network, self.judge, self._judging, as_trained=True
        )

    @cached_property
    def model(self) -> Model:
        fit, dataset, encoding = self.fit, self._dataset, self.encoding
        test = self._test
        trial = self._held_out[1] if test is None else Trial.of("test", test, fit, len(self._sample))
        _, flagged = self.judge.weigh(trial.sample.X, trial.sample.y, trial.model)
        summary = Summary(
            method=self._method,
            params=fit.params.model_dump(exclude_none=True),
            target=encoding.target,
            features=encoding.features,
            centres=fit.network.centre_count,
            metrics=trial.metrics(~flagged, relevance(fit, dataset.X, encoding.features, encoding.owners)),
            data=DataSummary(
                rows_read=dataset.rows_read,
                rows_used=len(dataset.y),
                target_mean=float(self._sample.y.mean()),
                rows_flagged=int(self.verdicts.outlier.sum()),
            ),
            history=fit.history,
            warnings=self.warnings,
        )
        self._progress("done", 1.0)
        return Model(encoding, fit.network, fit.start, self.judge, summary)

    @cached_property
    def _held_out(self) -> tuple[Indices, Trial]:
        """Fit again from the given params alone, without some rows, and predict those."""
        sample = self._sample
        if len(sample) < _FOLDS:
            return np.arange(len(sample)), Trial.of("training", sample, self.fit, len(sample))
        shuffled = np.random.default_rng(0).permutation(spread_rows(len(sample), _MOST_TRIAL_ROWS))
        folds = np.array_split(shuffled, _FOLDS)
        enough = _ENOUGH_TO_MEASURE if self.fit.held_out else _ENOUGH_TO_CALIBRATE
        folds = folds[: -(-enough // len(folds[0]))]
        model, start = [], []
        for done, fold in enumerate(folds):
            rest = sample.take(np.setdiff1d(shuffled, fold))
            progress = span(self._measuring, done / len(folds), (done + 1) / len(folds), "measure")
            fit = METHODS[self._method].fit(rest, self._params, None, progress)
            model.append(fit.network.predict(sample.X[fold]))
            start.append(fit.start.predict(sample.X[fold]))
        rows = np.concatenate(folds)
        return rows, Trial(
            "held_out", sample.take(rows), len(rest), np.concatenate(model), np.concatenate(start)
        )


def _stages(progress: Progress, rows: int) -> list[Progress]:
    """For the fit, the held-out fit and the verdicts, each about as long as its work."""
    ends = np.cumsum([0, rows + _SET_UP_ROWS, min(rows, _MOST_TRIAL_ROWS) + _SET_UP_ROWS, rows / 3])
    return [span(progress, *pair) for pair in pairwise(0.02 + 0.97 * ends / ends[-1])]


def _checked_params(dataset: Dataset, options: FitOptions) -> Params:
    """The given params, with a list of widths spread over the columns that encode each feature."""
    params, encoding = options.params, dataset.encoding
    METHODS[options.method].check(params, len(dataset.y))
    if not isinstance(params.tau, list) or len(params.tau) == dataset.X.shape[1]:
        return params
    if len(params.tau) != len(encoding.features):
        raise InputError(
            f"'tau' has {len(params.tau)} widths, but the model uses {len(encoding.features)} features. "
            "Give one number, or one for each feature."
        )
    return params.model_copy(update={"tau": [params.tau[owner] for owner in encoding.owners]})


def _test_sample(encoding: Encoding, test: Table) -> Sample:
    try:
        X, y = encoding.encode(test).X, encoding.targets(test)
    except InputError as error:
        raise InputError(f"In 'test': {error}") from error
    known = ~np.isnan(y)
    if not known.any():
        raise InputError(f"No row of 'test' has a value for {encoding.target!r}.")
    return Sample(X[known], _tamed(y[known]), np.ones(known.sum()))


def _tamed(y: Floats) -> Floats:
    """Sentinels as large as the largest float, brought down to where their squares are finite."""
    if np.abs(y).max() < _WILDEST:
        return y
    centre, spread = target_scale(y)
    return np.clip(y, centre - _WILDEST * spread, centre + _WILDEST * spread)


def warm_up() -> None:
    """Run every compiled loop once, so that the first real fit does not wait. It starts no thread."""
    smo.warm_up()
    x = np.linspace(-3, 3, 24)
    sample = Sample(np.c_[x, x**2], np.sin(x) + (x == x[5]), np.ones(len(x)))
    for name, method in METHODS.items():
        fit = method.fit(sample, Params(epochs=None if name == "svr" else 2), None, silent)
        predictions = fit.network.predict(sample.X)
        judge = calibrate(Domain.of(sample.X), sample.X, sample.y, predictions)
        judge.weigh(sample.X, sample.y, predictions)
