"""The local noise level, learned from held-out errors.

Its logarithm is a sum of piecewise-linear curves: one of the prediction, and one of each feature that
tells something about the errors' size. Each curve has its own ridge, chosen by the evidence, so even noise
comes out as a constant.
"""

import numpy as np

from rsvr.core.common.arrays import Floats, spread_rows
from rsvr.core.common.scales import robust_scale
from rsvr.core.model.mixture import Mixture
from rsvr.core.model.noise import PREDICTION, Curve, Noise, source_column

_MOST_ROWS = 8000
_MOST_CURVES = 8
_KNOTS = 48  # shared among the curves
_ROUNDS, _STEPS = 5, 2
_STRONGEST_PULL = 4.0  # of one row on the level
_RESOLUTION = 1e-4  # of the target's spread: below it, errors are the model's own
_QUIETEST = 0.05  # of the typical level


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
    relative, mixture = np.abs(errors / expected), Mixture.guess(spread)
    typical = max(1.5 * float(np.median(relative)), _RESOLUTION * spread)
    floor = max(_QUIETEST * typical, _RESOLUTION * spread)
    factors = np.full(len(errors), typical)
    trust = mixture.trust(errors, factors * expected)

    knots = {} if even else _choose_knots(X, predictions, np.log(relative + floor), trust)
    ramps = [_ramps(source_column(X, predictions, source), places) for source, places in knots.items()]
    basis = np.vstack([np.ones(len(errors)), *ramps])
    means = np.r_[0, basis[1:].mean(axis=1)]
    basis -= means[:, None]
    owners = np.repeat(np.arange(len(ramps) + 1), [1, *map(len, ramps)])
    ridges, rises = np.r_[1e-3, np.full(len(ramps), 20.0)], np.zeros(len(owners))
    for _ in range(_ROUNDS):
        # Fisher scoring on the Student-t likelihood, then MacKay's update of the ridges.
        degrees, rooted, penalties = mixture.degrees, basis * np.sqrt(trust), ridges[owners]
        covariance = np.linalg.inv(2 * degrees / (degrees + 3) * (rooted @ rooted.T) + np.diag(penalties))
        for _ in range(_STEPS):
            squares = (relative / factors) ** 2
            pulls = np.minimum((degrees + 1) * squares / (degrees + squares) - 1, _STRONGEST_PULL)
            rises += covariance @ (basis @ (trust * pulls * (1 - floor / factors)) - penalties * rises)
            factors = typical * np.exp(rises @ basis) + floor
        freedom = np.bincount(owners, 1 - penalties * covariance.diagonal())
        ridges[1:] = np.clip((freedom + 0.1) / (np.bincount(owners, rises**2) + 1e-6), 0.5, 1e5)[1:]
        trust = mixture.trust(errors, factors * expected)
        mixture = mixture.refitted(errors, factors * expected, trust, spread)

    curves = tuple(
        Curve(source, places, np.cumsum([0, *rises[owners == owner]]))
        for owner, (source, places) in enumerate(knots.items(), start=1)
    )
    return Noise(typical * float(np.exp(rises[0] - rises @ means)), floor, curves, mixture)


def target_spread(y: Floats, predictions: Floats) -> float:
    """The size of the target's own variation, which wild targets do not inflate."""
    return max(robust_scale(y), robust_scale(predictions))


def _choose_knots(X: Floats, predictions: Floats, log_sizes: Floats, trust: Floats) -> dict[int, Floats]:
    """Quantiles of the prediction, and of the features whose quartiles differ most in error size."""
    columns = np.vstack([X.T, predictions])
    ordered, last = np.sort(columns), len(X) - 1
    centred = trust * (log_sizes - trust @ log_sizes / (trust.sum() + 1e-9))
    tallies = np.c_[centred, trust]
    up_to = [(columns <= ordered[:, [last * quarter // 4]]) @ tallies for quarter in range(1, 5)]
    sums, counts = np.diff(up_to, axis=0, prepend=0).T
    explained = np.sum(sums**2 / (counts + 1), axis=1)[:-1]

    sources = [PREDICTION, *np.argsort(-explained, kind="stable")[: _MOST_CURVES - 1].tolist()]
    shares = np.linspace(0.005, 0.995, min(max(len(X) // 12, 2), _KNOTS // len(sources) + 1))
    knots = {source: np.unique(ordered[source, np.rint(shares * last).astype(int)]) for source in sources}
    return {source: places for source, places in knots.items() if len(places) > 1}


def _ramps(values: Floats, knots: Floats) -> Floats:
    """One row for each gap between knots, rising from 0 to 1 across it."""
    return np.clip((values - knots[:-1, None]) / np.diff(knots)[:, None], 0, 1)
