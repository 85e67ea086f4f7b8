"""The local noise level, learned from held-out errors.

Its logarithm is a sum of piecewise-linear curves: one of the prediction, and one of each feature that
tells something about the errors' size. Each curve has its own ridge, chosen by the evidence, so even noise
comes out as a constant.
"""

from dataclasses import dataclass

import numpy as np

from rsvr.core.arrays import Floats, require_shape, spread_rows
from rsvr.core.judging.mixture import Mixture
from rsvr.core.methods.scaling import robust_scale

PREDICTION = -1

_MOST_ROWS = 8000
_MOST_CURVES = 8
_KNOTS = 48  # shared among the curves
_ROUNDS = 12
_STRONGEST_PULL = 4.0  # of one row on the level
_RESOLUTION = 1e-4  # of the target's spread: below it, errors are the model's own
_QUIETEST = 0.05  # of the typical level


@dataclass(frozen=True)
class Curve:
    source: int
    """A column of the features, or PREDICTION."""
    knots: Floats
    values: Floats

    def __post_init__(self) -> None:
        require_shape("a noise curve", self.values, *self.knots.shape)

    def at(self, X: Floats, predictions: Floats) -> Floats:
        return np.interp(_column(X, predictions, self.source), self.knots, self.values)


@dataclass(frozen=True)
class Noise:
    typical: float
    floor: float
    curves: tuple[Curve, ...]
    mixture: Mixture

    def level(self, X: Floats, predictions: Floats) -> Floats:
        log_factor = sum((curve.at(X, predictions) for curve in self.curves), np.zeros(len(X)))
        return self.typical * np.exp(log_factor) + self.floor


def fit_noise(
    X: Floats,
    predictions: Floats,
    errors: Floats,
    spread: float,
    expected: Floats | None = None,
    even: bool = False,
) -> Noise:
    """Fit the level and the mixture together. `spread` is the size of the target's own variation.

    `expected` is what is known of each error's relative size already; the level is then a factor on it.
    With `even`, the level is a constant.
    """
    rows = spread_rows(len(errors), _MOST_ROWS)
    X, predictions, errors = X[rows], predictions[rows], errors[rows]
    expected = np.ones(len(rows)) if expected is None else expected[rows]
    mixture = Mixture.guess(spread)
    typical = max(1.5 * float(np.median(np.abs(errors / expected))), _RESOLUTION * spread)
    floor = max(_QUIETEST * typical, _RESOLUTION * spread)
    levels = typical * expected
    trust = mixture.trust(errors, levels)

    knots = {} if even else _choose_knots(X, predictions, np.log(np.abs(errors / expected) + floor), trust)
    ramps = [_ramps(_column(X, predictions, source), places) for source, places in knots.items()]
    basis = np.hstack([np.ones((len(errors), 1)), *(ramp - ramp.mean(axis=0) for ramp in ramps)])
    owners = np.repeat(np.arange(len(ramps) + 1), [1, *(ramp.shape[1] for ramp in ramps)])
    ridges = np.r_[1e-3, np.full(len(ramps), 20.0)]
    steps = np.zeros(len(owners))
    for _ in range(_ROUNDS):
        # Fisher scoring on the Student-t likelihood, then MacKay's update of the ridges.
        degrees, squares = mixture.degrees, (errors / levels) ** 2
        slope = (
            trust
            * (1 - floor * expected / levels)
            * np.minimum((degrees + 1) * squares / (degrees + squares) - 1, _STRONGEST_PULL)
        )
        information = 2 * degrees / (degrees + 3) * (basis.T * trust) @ basis
        covariance = np.linalg.inv(information + np.diag(ridges[owners]))
        steps += covariance @ (basis.T @ slope - ridges[owners] * steps)
        freedom = np.bincount(owners, 1 - ridges[owners] * covariance.diagonal())
        ridges[1:] = np.clip((freedom + 0.1) / (np.bincount(owners, steps**2) + 1e-6), 0.5, 1e5)[1:]
        levels = expected * (typical * np.exp(basis @ steps) + floor)
        trust = mixture.trust(errors, levels)
        mixture = mixture.refitted(errors, levels, trust, spread)

    curves = []
    for owner, (source, ramp) in enumerate(zip(knots, ramps, strict=True), start=1):
        rises = steps[owners == owner]
        curves.append(Curve(source, knots[source], np.r_[0, rises.cumsum()] - ramp.mean(axis=0) @ rises))
    return Noise(typical * float(np.exp(steps[0])), floor, tuple(curves), mixture)


def target_spread(y: Floats, predictions: Floats) -> float:
    """The size of the target's own variation, which wild targets do not inflate."""
    return max(robust_scale(y), robust_scale(predictions))


def _column(X: Floats, predictions: Floats, source: int) -> Floats:
    return predictions if source == PREDICTION else X[:, source]


def _choose_knots(X: Floats, predictions: Floats, log_sizes: Floats, trust: Floats) -> dict[int, Floats]:
    """Quantiles of the prediction, and of the features whose quartiles differ most in error size."""
    centred = trust * (log_sizes - np.average(log_sizes, weights=trust + 1e-9))

    def explained(source: int) -> float:
        quartile = np.searchsorted(np.quantile(X[:, source], [0.25, 0.5, 0.75]), X[:, source])
        return float(np.sum(np.bincount(quartile, centred) ** 2 / (np.bincount(quartile, trust) + 1)))

    sources = [PREDICTION, *sorted(range(X.shape[1]), key=explained, reverse=True)[: _MOST_CURVES - 1]]
    shares = np.linspace(0.005, 0.995, int(np.clip(len(X) // 12, 2, _KNOTS // len(sources) + 1)))
    knots = {source: np.unique(np.quantile(_column(X, predictions, source), shares)) for source in sources}
    return {source: places for source, places in knots.items() if len(places) > 1}


def _ramps(values: Floats, knots: Floats) -> Floats:
    """One column for each gap between knots, rising from 0 to 1 across it."""
    return np.clip((values[:, None] - knots[:-1]) / np.diff(knots), 0, 1)
