"""Made-up tables, each with one kind of fault or difficulty, whose true curve is known."""

from collections.abc import Callable

import numpy as np

from benchmarks.cases import Case, friedman, spoil
from rsvr.core.common.arrays import Floats

Rng = np.random.Generator
Curve = Callable[[Floats], Floats]
Fault = Callable[[Floats, Floats, Rng], Floats]
"""Takes the features and the sound targets, and gives the targets as recorded. It may spoil the features."""

ROWS = 600


def _wave(X: Floats) -> Floats:
    return 20 + 5 * np.sin(X[:, 0]) + X[:, 0]


def _surface(X: Floats) -> Floats:
    return _wave(X) + 0.2 * (X[:, 1] - 5) ** 2 + 0.1 * X[:, 2] * X[:, 1]


def _peak(X: Floats) -> Floats:
    return _wave(X) + 25 * np.exp(-(((X[:, 0] - 6) / 0.08) ** 2) / 2)


def _rare_level(seed: int) -> Case:
    """One row in thirty is of a kind for which the machine is off."""
    case, rng = _case(_surface, 4, _none)(seed), np.random.default_rng([seed, 1])
    off, off_test = rng.random(ROWS) < 1 / 30, rng.random(len(case.y_test)) < 1 / 30
    y, spoiled = spoil(np.where(off, 15, case.y), 0.1, (-1, 1), rng)
    return Case(
        np.c_[case.X, off], y, spoiled, np.c_[case.X_test, off_test], np.where(off_test, 15, case.y_test)
    )


def _none(X: Floats, y: Floats, rng: Rng) -> Floats:
    return y


def _scattered(share: float, change: Callable[[Floats, Rng], Floats | float]) -> Fault:
    return lambda X, y, rng: np.where(rng.random(len(y)) < share, change(y, rng), y)


def _shifted(share: float, *directions: int) -> Fault:
    return lambda X, y, rng: spoil(y, share, directions, rng)[0]


def _run(share: float, change: Callable[[Floats], Floats | float]) -> Fault:
    def fault(X: Floats, y: Floats, rng: Rng) -> Floats:
        first = rng.integers(len(y) // 5, len(y) // 2)
        rows, recorded = slice(first, first + int(share * len(y))), y.copy()
        recorded[rows] = change(y[rows])
        return recorded

    return fault


def _wild_features(X: Floats, y: Floats, rng: Rng) -> Floats:
    X[rng.choice(len(X), 6), rng.integers(X.shape[1], size=6)] = rng.choice([-999, 100, 1e6], 6)
    return spoil(y, 0.1, (-1, 1), rng)[0]


def _case(curve: Curve, width: int, fault: Fault, noise: float | Curve = 0.3) -> Callable[[int], Case]:
    def make(seed: int) -> Case:
        rng = np.random.default_rng(seed)
        X, X_test = rng.uniform(0, 10, (ROWS, width)), rng.uniform(0, 10, (3000, width))
        X = X[np.argsort(X[:, 0])]  # like a log, in the order of its first column
        sound = curve(X) + rng.normal(size=ROWS) * (noise(X) if callable(noise) else noise)
        y = fault(X, sound, rng)
        return Case(X, y, y != sound, X_test, curve(X_test))

    return make


def shifted_run(share: float) -> Callable[[int], Case]:
    return _case(_wave, 1, _run(share, lambda y: y + 10))


def _skewed(X: Floats) -> Floats:
    return np.exp(_surface(X) / 4 - 5)


def _mostly_zero(X: Floats) -> Floats:
    return np.maximum(_surface(X) - 31, 0)


FAULTS: dict[str, Callable[[int], Case]] = {
    "clean": _case(_surface, 4, _none),
    "30% shifted up": _case(_surface, 4, _shifted(0.3, 1)),
    "30% are -200": _case(_surface, 4, _scattered(0.3, lambda y, rng: -200.0)),
    "30% unit slips, ×10 or ×1000": _case(
        _surface, 4, _scattered(0.3, lambda y, rng: y * rng.choice([10, 1000], len(y)))
    ),
    "stuck for 25% of a curve": _case(_wave, 1, _run(0.25, lambda y: y[0])),
    "stuck for 30% of a surface": _case(_surface, 4, _run(0.3, lambda y: y[0])),
    "a shifted run, 15% of a curve": shifted_run(0.15),
    "a shifted run, 15% of a surface": _case(_surface, 4, _run(0.15, lambda y: y + 15)),
    "6 wild feature values, 10% shifted": _case(_surface, 4, _wild_features),
    "a skewed target, 10% shifted": _case(_skewed, 4, _shifted(0.1, -1, 1), lambda X: 0.1 * _skewed(X)),
    "a target that is 80% zero, 10% shifted": _case(_mostly_zero, 4, _shifted(0.1, 1), 0.0),
    "no noise, clean": _case(_surface, 4, _none, 0.0),
    "no noise, 20% shifted": _case(_surface, 4, _shifted(0.2, -1, 1), 0.0),
    "growing noise, 10% shifted": _case(_wave, 1, _shifted(0.1, -1, 1), lambda X: 0.02 + 0.02 * X[:, 0] ** 2),
    "a narrow real peak, clean": _case(_peak, 1, _none),
    "a narrow real peak, 10% shifted": _case(_peak, 1, _shifted(0.1, -1, 1)),
    "a rare category, 10% shifted": _rare_level,
    "40 columns, 5 of use, 10% shifted": lambda seed: friedman(ROWS, 40, seed),
}
