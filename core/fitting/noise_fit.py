"""The local noise level, learned from held-out errors.

Its logarithm is a sum of piecewise-linear curves: one of the prediction, and one of each feature that
tells something about the errors' size. Each curve has its own ridge, chosen by the evidence, so even noise
comes out as a constant.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, Mask, spread_rows
from rsvr.core.common.scales import robust_scale
from rsvr.core.fitting.contract import Sample
from rsvr.core.fitting.mixture_fit import first_mixture, refitted, symmetric
from rsvr.core.fitting.target import dithered, resolution, usual_departure
from rsvr.core.model.curve import Curve
from rsvr.core.model.link import Link
from rsvr.core.model.mixture import Mixture
from rsvr.core.model.noise import PREDICTION, Level, errors_of

_MOST_ROWS = 5000
_MOST_CURVES = 8
_KNOTS = 48  # shared among the curves
_ROUNDS, _EVEN_ROUNDS, _STEPS = 5, 3, 2
_STRONGEST_PULL = 4.0  # of one row on the level
_FINEST = 1e-4  # of the target's spread: below it, errors are the model's own
_QUIETEST = 0.05  # of the typical level
_FIRST_RIDGE, _LEAST_RIDGE = 20.0, 5.0
_FEWEST_SUSPECTS = 3
_KNOT_GAP = 0.7  # of the errors' size
_AT_REST = 0.02  # of the target's spread


@dataclass(frozen=True)
class Residuals:
    """Targets, and predictions that were made without them."""

    X: Floats
    y: Floats
    predictions: Floats
    expected: Floats
    """What is known of each error's relative size already. The level is a factor on it."""
    suspect: Mask
    """The rows that were distrusted so far. The search for the mixture begins from there."""

    @classmethod
    def of(cls, sample: Sample, predictions: Floats, suspect: Mask | bool = False) -> "Residuals":
        return cls(sample.X, sample.y, predictions, np.ones(len(sample)), np.full(len(sample), suspect))

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Indices | Mask) -> "Residuals":
        return Residuals(
            self.X[rows], self.y[rows], self.predictions[rows], self.expected[rows], self.suspect[rows]
        )

    def unrounded(self, most: int) -> tuple["Residuals", Mask]:
        """Up to `most` rows, with any rounding undone; and which show the noise."""
        few = self if len(self) <= most else self.take(spread_rows(len(self), most))
        return replace(few, y=dithered(few.y, few.step)), ~few.resting

    def finest(self, link: Link) -> float:
        """The least noise level that can be believed."""
        spread = max(robust_scale(link.transform(self.predictions)), 1e-3 * self.spread)
        return max(_FINEST * spread, usual_departure(self.y, self.predictions, link))

    def typical_error(self, link: Link) -> float:
        """On the link's scale."""
        rows, telling = self.unrounded(_MOST_ROWS)
        errors = link.transform(rows.y) - link.transform(rows.predictions)
        return max(1.5 * float(np.median(np.abs(errors[telling]))), self.finest(link))

    @cached_property
    def step(self) -> float:
        return resolution(self.y)

    @cached_property
    def resting(self) -> Mask:
        """The rows that are at rest on one value, as a solar plant is by night."""
        values, counts = np.unique(self.y, return_counts=True)
        rest, near = values[counts.argmax()], _AT_REST * self.spread
        resting = (self.y == rest) & (np.abs(self.predictions - rest) < near) & (self.step < near)
        return np.asarray(resting & (len(self) / 20 < resting.sum() < 0.9 * len(self)))

    @cached_property
    def spread(self) -> float:
        """The size of the target's own variation, which wild targets do not inflate."""
        return max(robust_scale(self.y), robust_scale(self.predictions))


class NoiseFit(NamedTuple):
    level: Level
    mixture: Mixture
    link: Link

    def judge(self, rows: Residuals) -> tuple[Floats, Floats]:
        """Each row's signed score, and the probability that it is a fault."""
        levels = self.level(rows.X, rows.predictions) * rows.expected
        errors = errors_of(rows.y, rows.predictions, self.link, levels)
        return errors.linked / levels, self.mixture.probability(errors, levels)

    def log_likelihood(self, rows: Residuals) -> float:
        """Of the targets themselves, so that links can be compared."""
        levels = self.level(rows.X, rows.predictions) * rows.expected
        errors = errors_of(rows.y, rows.predictions, self.link, levels)
        return float(np.sum(self.mixture.log_density(errors, levels) - np.log(errors.stretch)))


def fit_noise(residuals: Residuals, link: Link, columns: Indices | None) -> NoiseFit:
    """The level and the mixture together. The level may vary with `columns` of X; with None, it is even."""
    few = residuals.take(spread_rows(len(residuals), _MOST_ROWS))
    (rows, telling), spread, finest = few.unrounded(_MOST_ROWS), few.spread, few.finest(link)
    if columns is None:
        rows, telling = rows.take(telling), telling[telling]
    errors = errors_of(rows.y, rows.predictions, link, spread)
    relative, mixture = errors.linked / rows.expected, first_mixture(spread)
    typical = max(1.5 * float(np.median(np.abs(relative[telling]))), finest)
    floor = max(_QUIETEST * typical, finest)
    factors = np.full(len(rows), typical)
    trust = 1 - mixture.probability(errors, factors * rows.expected)

    log_sizes = np.log((1.5 * np.abs(relative) + floor) / typical)
    knots = {} if columns is None else _choose_knots(rows.take(telling), columns, log_sizes[telling])
    if PREDICTION in knots and not telling.all():
        knots[PREDICTION] = np.union1d(knots[PREDICTION], np.quantile(rows.predictions[~telling], 0.9))
    ramps = [_ramps(_source(rows, source), places) for source, places in knots.items()]
    basis = np.vstack([np.ones(len(rows)), *ramps])
    means = np.r_[0, basis[1:].mean(axis=1)]
    basis -= means[:, None]
    owners = np.repeat(np.arange(len(ramps) + 1), [1, *map(len, ramps)])
    ridges, rises = np.r_[1e-3, np.full(len(ramps), _FIRST_RIDGE)], np.zeros(len(owners))
    if ramps:
        rises = _median_regression(basis, log_sizes, ridges[owners] / 4)
        factors = typical * np.exp(rises @ basis) + floor
        trust = 1 - mixture.probability(errors, factors * rows.expected)
    if rows.suspect.sum() >= _FEWEST_SUSPECTS:
        trust = trust * ~rows.suspect
        doubts = np.outer([0.9, 0.1], (1 - trust) * (errors.plain != 0))
        mixture = refitted(mixture, errors, factors * rows.expected, doubts, telling, spread)
    for _ in range(_EVEN_ROUNDS if columns is None else _ROUNDS):
        # Fisher scoring on the Student-t likelihood, then MacKay's (1992) update of the ridges.
        degrees, rooted, penalties = mixture.degrees, basis * np.sqrt(trust), ridges[owners]
        covariance = np.linalg.inv(2 * degrees / (degrees + 3) * (rooted @ rooted.T) + np.diag(penalties))
        for _ in range(_STEPS):
            squares = mixture.standardised(relative / factors) ** 2
            pulls = np.minimum((degrees + 1) * squares / (degrees + squares) - 1, _STRONGEST_PULL)
            rises += covariance @ (basis @ (trust * pulls * (1 - floor / factors)) - penalties * rises)
            factors = typical * np.exp(np.clip(rises @ basis, -30, 30)) + floor
        freedom = np.bincount(owners, 1 - penalties * covariance.diagonal())
        ridges[1:] = np.clip((freedom + 0.1) / (np.bincount(owners, rises**2) + 1e-6), _LEAST_RIDGE, 1e5)[1:]
        doubts = mixture.probabilities(errors, factors * rows.expected)
        trust = np.maximum(1 - doubts.sum(axis=0), 0)
        mixture = refitted(mixture, errors, factors * rows.expected, doubts, telling, spread)
        if columns is None:
            # What an even level leaves over is misfit, and a skew would hide one-sided faults.
            mixture = symmetric(mixture)

    curves = {
        source: Curve(places, np.cumsum([0, *rises[owners == owner]]))
        for owner, (source, places) in enumerate(knots.items(), start=1)
    }
    return NoiseFit(Level(typical * float(np.exp(rises[0] - rises @ means)), floor, curves), mixture, link)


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
