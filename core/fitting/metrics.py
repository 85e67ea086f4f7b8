"""Errors of a model and of its SVR start, on rows that neither saw."""

from dataclasses import dataclass

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, Mask, spread_rows
from rsvr.core.fitting.contract import Fit, Sample
from rsvr.core.model.summary import Errors, MeasuredOn, Metrics

_RELEVANCE_CELLS = 8000  # rows times features
_RELEVANCE_ROWS = (50, 1000)


@dataclass(frozen=True)
class Trial:
    """Predictions for the rows of `sample`, by a fit on `fitted_rows` rows."""

    measured_on: MeasuredOn
    sample: Sample
    fitted_rows: int
    model: Floats
    svr: Floats

    @classmethod
    def of(cls, measured_on: MeasuredOn, sample: Sample, fit: Fit, fitted_rows: int) -> "Trial":
        return cls(
            measured_on, sample, fitted_rows, fit.network.predict(sample.X), fit.start.predict(sample.X)
        )

    def metrics(self, trusted: Mask, relevance: dict[str, float]) -> Metrics:
        return Metrics(
            measured_on=self.measured_on,
            rows=len(self.sample),
            fitted_rows=self.fitted_rows,
            model=_errors(self.sample, self.model, trusted),
            svr=_errors(self.sample, self.svr, trusted),
            relevance=relevance,
        )


def relevance(fit: Fit, X: Floats, features: list[str], owners: Indices) -> dict[str, float]:
    """How much the predictions move when one feature is shuffled, as shares of the total."""
    X = X[spread_rows(len(X), int(np.clip(_RELEVANCE_CELLS // max(len(features), 1), *_RELEVANCE_ROWS)))]
    predictions, shuffled = fit.network.predict(X), np.random.default_rng(0).permutation(X)
    moves = np.array(
        [
            np.mean((fit.network.predict(np.where(owners == feature, shuffled, X)) - predictions) ** 2)
            for feature in range(len(features))
        ]
    )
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
    variance = np.average(
        (sample.y - np.average(sample.y, weights=sample.weights)) ** 2, weights=sample.weights
    )
    return float(np.sqrt(square)), float(1 - square / variance)
