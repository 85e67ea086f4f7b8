"""Errors of a model, of its SVR start and of a linear model, on rows that none of them saw."""

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, Mask, spread_rows
from rsvr.core.fitting.baselines import linear_columns, linear_member
from rsvr.core.fitting.contract import Sample
from rsvr.core.fitting.validation.trials import Trial, Trials
from rsvr.core.model.function import Function
from rsvr.core.model.judge import Weighed
from rsvr.core.model.summary import Errors, Metrics

_RELEVANCE_CELLS = 8000  # rows times features
_RELEVANCE_ROWS = (50, 1000)


def measure(
    trials: Trials, trial: Trial, measured: Sample, weighed: Weighed, relevance: dict[str, float]
) -> Metrics:
    trusted, sample = weighed.outlier == 0, trials.sample

    def errors(predictions: list[Floats]) -> Errors:
        return _errors(measured, np.concatenate(predictions), trusted)

    parts = [(trials.fitted_rows(split), split.X) for split in trial.splits]
    lines = [
        errors([linear_member(part, columns).predict(X) for part, X in parts])
        for columns in linear_columns(sample)
    ]
    starts = [trials.start(part).predict(X) for part, X in parts] if trial.start is None else [trial.start]
    return Metrics(
        measured_on=trial.measured_on,
        rows=int(np.count_nonzero(np.bincount(trial.rows))) or len(measured),
        fitted_rows=trial.fitted_rows,
        model=errors([trial.predictions]),
        svr=errors(starts),
        linear=min(lines, key=lambda line: line.median_error or 0),
        coverage=float(np.average(weighed.covered, weights=measured.weights)),
        relevance=relevance,
    )


def constant_error(
    trials: Trials, trial: Trial, measured: Sample, trusted: Mask, sound: Mask
) -> float | None:
    """The RMSE, over the trusted ones of the measured rows, of the mean of each fit's own `sound` rows."""
    y = trials.sample.y
    means = [y[split.fitted & sound].mean() if (split.fitted & sound).any() else 0 for split in trial.splits]
    predictions = np.repeat(means, [len(split.X) for split in trial.splits])
    return _errors(measured, predictions, trusted).trusted_rmse


def relevance(function: Function, X: Floats, features: list[str], owners: Indices) -> dict[str, float]:
    """How much the predictions move when one feature is shuffled, as shares of the total."""
    X = X[spread_rows(len(X), int(np.clip(_RELEVANCE_CELLS // max(len(features), 1), *_RELEVANCE_ROWS)))]
    predictions, shuffled = function.predict(X), np.random.default_rng(0).permutation(X)

    def move(feature: int) -> float:
        return float(np.mean((function.predict(np.where(owners == feature, shuffled, X)) - predictions) ** 2))

    moves = np.array([move(feature) for feature in range(len(features))])
    return dict(zip(features, (moves / (moves.sum() or 1)).tolist(), strict=True))


def _errors(sample: Sample, predictions: Floats, trusted: Mask) -> Errors:
    sizes = np.abs(sample.y - predictions)
    rmse, r2 = _rmse_and_r2(sample, predictions)
    trusted_rmse, trusted_r2 = _rmse_and_r2(sample.take(trusted), predictions[trusted])
    return Errors(
        rmse=rmse,
        mae=float(np.average(sizes, weights=sample.weights)),
        median_error=float(np.quantile(sizes, 0.5, weights=sample.weights, method="inverted_cdf")),
        r2=r2,
        trusted_rmse=trusted_rmse,
        trusted_r2=trusted_r2,
    )


def _rmse_and_r2(sample: Sample, predictions: Floats) -> tuple[float | None, float | None]:
    if not len(sample):
        return None, None
    square = np.average((sample.y - predictions) ** 2, weights=sample.weights)
    if np.ptp(sample.y) == 0:
        return float(np.sqrt(square)), None
    mean = np.average(sample.y, weights=sample.weights)
    variance = np.average((sample.y - mean) ** 2, weights=sample.weights)
    return float(np.sqrt(square)), float(1 - square / variance)
