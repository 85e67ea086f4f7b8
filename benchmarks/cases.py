"""The benchmark's tables, split and spoiled."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from scipy.signal import lfilter

from rsvr.core.common.arrays import Floats, Mask

TABLES = (
    "abalone",
    "airfoil",
    "california",
    "concrete",
    "diamonds",
    "elevators",
    "energy",
    "kin8nm",
    "power_plant",
    "yacht",
)
COPIES = {"clean": (0.0, (1,)), "shifted": (0.1, (-1, 1)), "one_sided": (0.2, (1,))}
"""For each copy of the training targets: the share that is shifted, and in which directions."""


@dataclass(frozen=True)
class Case:
    X: Floats
    y: Floats
    spoiled: Mask
    X_test: Floats
    y_test: Floats

    def error(self, predictions: Floats) -> float:
        """The test RMSE, in standard deviations of the target."""
        return float(np.sqrt(np.mean((predictions - self.y_test) ** 2)) / self.y_test.std())


def spoil(
    y: Floats, share: float, directions: tuple[int, ...], rng: np.random.Generator
) -> tuple[Floats, Mask]:
    """Shift a share of the targets by 2 to 6 standard deviations."""
    spoiled = rng.permutation(len(y)) < round(share * len(y))
    shifts = rng.uniform(2, 6, len(y)) * rng.choice(directions, len(y)) * y.std()
    return y + spoiled * shifts, spoiled


def load_case(folder: Path, name: str, copy: str = "clean", seed: int = 0, most: int | None = 4000) -> Case:
    """Train on 80% of the shuffled rows, up to `most`; test on at most 5,000 of the rest."""
    frame = pl.read_csv(folder / "tabular" / f"{name}.csv", infer_schema_length=None)
    rng = np.random.default_rng(seed)
    values = rng.permutation(frame.to_dummies(pl.selectors.string()).to_numpy().astype(float))
    count = min(int(0.8 * len(values)), most or len(values))
    train, test = values[:count], values[count : count + 5000]
    y, spoiled = spoil(train[:, -1], *COPIES[copy], rng)
    return Case(train[:, :-1].copy(), y, spoiled, test[:, :-1].copy(), test[:, -1].copy())


def friedman(rows: int, columns: int = 10, seed: int = 0, spoiled: float = 0.1) -> Case:
    """Friedman's first function with unit noise; the test targets have no noise."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(rows + 5000, columns))
    truth = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3] + 5 * X[:, 4]
    y, shifted = spoil(truth[:rows] + rng.normal(size=rows), spoiled, (-1, 1), rng)
    return Case(X[:rows], y, shifted, X[rows:], truth[rows:])


def rough(rows: int, seed: int = 0) -> Case:
    """Kinks, a step and a product of five features among eight, with a tenth of the targets shifted."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(rows + 5000, 8))
    a, b, c, d, e = X.T[:5]
    truth = 8 * np.abs(a - b) + 3 * (c > 0.6) + 6 * np.maximum(d, e) * a + 2 * np.abs(np.sin(9 * d))
    y, shifted = spoil(truth[:rows] + rng.normal(size=rows), 0.1, (-1, 1), rng)
    return Case(X[:rows], y, shifted, X[rows:], truth[rows:])


def long_log(rows: int, seed: int = 0) -> Case:
    """A plant by the minute, whose first column is the time in seconds. The test rows come later."""
    rng, count = np.random.default_rng(seed), rows + 50_000
    seconds = 1_600_000_000 + 60.0 * np.arange(count)
    load, outside, unexplained = (
        lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.normal(size=count)) for kept in (0.98, 0.998, 0.9)
    )
    day = np.sin(2 * np.pi * seconds / 86400)
    truth = 50 + 8 * np.tanh(load) + 3 * np.abs(outside - 0.5) + 4 * np.maximum(day, 0) * (1 + load / 3)
    y, shifted = spoil((truth + unexplained)[:rows] + rng.normal(0, 0.5, rows), 0.1, (-1, 1), rng)
    X = np.c_[seconds, load, outside]
    return Case(X[:rows], y, shifted, X[rows:], truth[rows:])
