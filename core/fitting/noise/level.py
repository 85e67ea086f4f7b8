"""The local noise level, learned from held-out errors.

Its logarithm is a sum of piecewise-linear curves: one of the prediction, and one of each feature that
tells something about the errors' size. Each curve has its own ridge, chosen by the evidence, so even noise
comes out as a constant.
"""

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, Mask
from rsvr.core.fitting.noise.residuals import Residuals, typical_size
from rsvr.core.model.curve import Curve
from rsvr.core.model.mixture import Mixture
from rsvr.core.model.noise import PREDICTION, Level

_MOST_CURVES = 8
_KNOTS = 48  # shared among the curves
_STEPS = 2
_STEEPEST = 4.0  # the slope of one row's likelihood in the level's logarithm
_QUIETEST = 0.05  # of the typical level
_FIRST_RIDGE, _LEAST_RIDGE = 20.0, 5.0
_KNOT_GAP = 0.7  # of the errors' size


class LevelFit:
    """`errors` are on the link's scale, over their expected sizes. With no `columns` the level is even."""

    def __init__(
        self, rows: Residuals, errors: Floats, informative: Mask, finest: float, columns: Indices | None
    ) -> None:
        self._errors, self._typical = errors, typical_size(errors[informative], finest)
        self._floor = max(_QUIETEST * self._typical, finest)
        log_sizes = np.log((1.5 * np.abs(errors) + self._floor) / self._typical)
        knots = (
            {} if columns is None else _choose_knots(rows.take(informative), columns, log_sizes[informative])
        )
        if PREDICTION in knots and not informative.all():
            knots[PREDICTION] = np.union1d(
                knots[PREDICTION], np.quantile(rows.predictions[~informative], 0.9)
            )
        ramps = [_ramps(_source(rows, source), places) for source, places in knots.items()]
        self._knots, self._basis = knots, np.vstack([np.ones(len(rows)), *ramps])
        self._means = np.r_[0, self._basis[1:].mean(axis=1)]
        self._basis -= self._means[:, None]
        self._owners = np.repeat(np.arange(len(ramps) + 1), [1, *map(len, ramps)])
        self._ridges = np.r_[1e-3, np.full(len(ramps), _FIRST_RIDGE)]
        self._rises, self.factors = np.zeros(len(self._owners)), np.full(len(rows), self._typical)
        if ramps:
            self._move_to(_median_regression(self._basis, log_sizes, self._ridges[self._owners] / 4))

    def improve(self, mixture: Mixture, trust: Floats) -> None:
        """Fisher scoring on the Student-t likelihood, then MacKay's (1992) update of the ridges."""
        basis, owners, degrees = self._basis, self._owners, mixture.degrees
        rooted, penalties = basis * np.sqrt(trust), self._ridges[owners]
        covariance = np.linalg.inv(2 * degrees / (degrees + 3) * (rooted @ rooted.T) + np.diag(penalties))
        for _ in range(_STEPS):
            squares = mixture.standardised(self._errors / self.factors) ** 2
            slopes = np.minimum((degrees + 1) * squares / (degrees + squares) - 1, _STEEPEST)
            gradient = basis @ (trust * slopes * (1 - self._floor / self.factors)) - penalties * self._rises
            self._move_to(self._rises + covariance @ gradient)
        freedom = np.bincount(owners, 1 - penalties * covariance.diagonal())
        ridges = (freedom + 0.1) / (np.bincount(owners, self._rises**2) + 1e-6)
        self._ridges[1:] = np.clip(ridges[1:], _LEAST_RIDGE, 1e5)

    def level(self) -> Level:
        curves = {
            source: Curve(places, np.cumsum([0, *self._rises[self._owners == owner]]))
            for owner, (source, places) in enumerate(self._knots.items(), start=1)
        }
        typical = self._typical * float(np.exp(self._rises[0] - self._rises @ self._means))
        return Level(typical, self._floor, curves)

    def _move_to(self, rises: Floats) -> None:
        self._rises = rises
        self.factors = self._typical * np.exp(np.clip(rises @ self._basis, -30, 30)) + self._floor


def _source(rows: Residuals, source: int) -> Floats:
    return rows.predictions if source == PREDICTION else rows.X[:, source]


def _median_regression(basis: Floats, values: Floats, penalties: Floats) -> Floats:
    """By reweighted least squares. It follows the local majority, whether that is noisy or quiet."""
    weights = np.ones(len(values))
    for _ in range(3):
        weighted = basis * weights
        rises = np.linalg.solve(weighted @ basis.T + np.diag(penalties), weighted @ values)
        weights = 0.7 / np.maximum(np.abs(values - rises @ basis), 0.3)
    return np.asarray(rises)


def _choose_knots(rows: Residuals, columns: Indices, log_sizes: Floats) -> dict[int, Floats]:
    """Quantiles of the prediction, and of the features that best split the small errors from the large."""
    values = np.vstack([rows.X.T[columns], rows.predictions])
    ordered, last = np.sort(values), len(rows) - 1
    centred = np.clip(log_sizes - np.median(log_sizes), -1.5, 1.5)
    tallies = np.c_[centred - centred.mean(), np.ones(len(rows))]
    up_to = [(values <= ordered[:, [last * quarter // 4]]) @ tallies for quarter in range(1, 4)]
    sums, counts = np.diff([*up_to, np.broadcast_to([0, len(rows)], up_to[0].shape)], axis=0, prepend=0).T
    explained = np.sum(sums**2 / (counts + 1), axis=1)[:-1]

    chosen = [PREDICTION, *np.argsort(-explained, kind="stable")[: _MOST_CURVES - 1].tolist()]
    shares = np.linspace(0.005, 0.995, min(max(len(rows) // 12, 2), _KNOTS // len(chosen) + 1))
    knots = {
        k if k == PREDICTION else int(columns[k]): np.unique(ordered[k, np.rint(shares * last).astype(int)])
        for k in chosen
    }
    knots[PREDICTION] = _well_apart(knots[PREDICTION], rows)
    return {source: places for source, places in knots.items() if len(places) > 1}


def _well_apart(knots: Floats, rows: Residuals) -> Floats:
    """Among rows alike, leaving a high target out lowers its prediction. Close knots would learn that."""
    pieces = np.searchsorted(knots[1:-1], rows.predictions)
    sizes = np.minimum(np.abs(rows.y - rows.predictions), rows.spread)
    usual = np.bincount(pieces, sizes, len(knots)) / np.maximum(np.bincount(pieces, minlength=len(knots)), 1)
    kept = [knots[0]]
    for knot, size in zip(knots[1:], usual, strict=False):
        kept += [knot] * bool(knot - kept[-1] > _KNOT_GAP * size)
    return np.array(kept)


def _ramps(values: Floats, knots: Floats) -> Floats:
    """One row for each gap between knots, rising from 0 to 1 across it."""
    return np.clip((values - knots[:-1, None]) / np.diff(knots)[:, None], 0, 1)
