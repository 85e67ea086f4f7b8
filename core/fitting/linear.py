"""A robust linear model, which is what most users would otherwise run."""

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, spread_rows
from rsvr.core.common.scales import feature_scales, target_scale
from rsvr.core.fitting.contract import Sample

_MOST_CELLS = 200_000
_KNEE = 1.345  # in noise levels: 95% as efficient as least squares under normal noise
_STEPS = 20
_RIDGE = 1e-2
_WILDEST = 1e3  # in spreads


def linear_predictions(sample: Sample, columns: Indices, X: Floats) -> Floats:
    """Huber's (1964) estimator on these columns, by iteratively reweighted least squares."""
    sample = sample.take(spread_rows(len(sample), max(_MOST_CELLS // (len(columns) + 1), 4 * len(columns))))
    (origin, spreads), (centre, unit) = feature_scales(sample.X), target_scale(sample.y)

    def design(X: Floats) -> Floats:
        standardised = np.clip((X - origin) / spreads, -_WILDEST, _WILDEST)
        return np.column_stack([standardised[:, columns], np.ones(len(X))])

    A, z = design(sample.X), (sample.y - centre) / unit
    errors, ridge = z, _RIDGE * np.diag(np.r_[np.ones(len(columns)), 1e-6])
    for _ in range(_STEPS):
        knee = _KNEE * target_scale(errors).spread
        weighted = A.T * (sample.weights / sample.weights.mean() * knee / np.maximum(np.abs(errors), knee))
        coefficients = np.linalg.solve(weighted @ A + ridge * min(knee, 1) ** 2 + ridge * 1e-8, weighted @ z)
        errors = z - A @ coefficients
    return np.asarray(centre + unit * design(X) @ coefficients)
