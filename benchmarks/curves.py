"""Made-up curves and surfaces with a quarter of their rows wrong, scored against the truth."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.cases import Case
from examples.make_pump_data import true_power
from rsvr.core.common.arrays import Floats

CURVES: dict[str, Callable[[Floats], Floats]] = {
    "sine": lambda x: np.sin(10 * x),
    "sinc": lambda x: np.sinc((20 * x - 10) / np.pi),
    "line": lambda x: x,
    "growth": lambda x: np.exp(4 * x),
    "logistic": lambda x: np.tanh(12 * (x - 0.4)),
    "peak": lambda x: x + 2 * np.exp(-(((x - 0.6) / 0.06) ** 2)),
    "cusp": lambda x: np.abs(x - 0.5) ** (2 / 3),
    "step": lambda x: x + (x > 0.55),
    "damped": lambda x: np.exp(-3 * x) * np.cos(14 * x),
    "root": np.sqrt,
    "cubic": lambda x: (x - 0.1) * (x - 0.5) * (x - 0.85),
    "chirp": lambda x: np.sin(14 * x**2),
}
SURFACES: dict[str, Callable[[Floats, Floats], Floats]] = {
    "waves": lambda u, v: np.sin(6 * u) + np.cos(4 * v),
    "saddle": lambda u, v: (u - 0.5) * (v - 0.5),
    "hill": lambda u, v: np.exp(-12 * ((u - 0.5) ** 2 + (v - 0.4) ** 2)),
    "ridge": lambda u, v: np.tanh(6 * (u - v)),
    "bowl": lambda u, v: (u - 0.3) ** 2 + 2 * (v - 0.6) ** 2,
    "ripple": lambda u, v: np.sin(7 * u * v) + u,
}
SHAPES = (*CURVES, *SURFACES)
FAULTS = ("none", "up", "both ways", "offset", "runs")


def curve(shape: str, fault: str, rows: int, noise: float, seed: int) -> Case:
    """The noise is in standard deviations of the true values, and wrong rows are off by 1.5 to 4 of them.

    With `offset` they are all off by the same amount, and with `runs` each of five runs is. The first
    feature then sweeps its range ten times, so that a run covers a stretch of the curve, as in a log.
    """
    rng = np.random.default_rng([seed, rows, SHAPES.index(shape), FAULTS.index(fault)])
    X = rng.uniform(size=(rows + 2000, 1 if shape in CURVES else 2))
    spoiled, shifts = rng.permutation(rows) < rows // 4, rng.uniform(1.5, 4, rows)
    if fault == "none":
        spoiled[:] = False
    elif fault == "both ways":
        shifts *= rng.choice([-1, 1], rows)
    elif fault == "offset":
        shifts[:] = shifts[0]
    elif fault == "runs":
        X[:rows, 0] = np.abs((10 * (np.arange(rows) + X[:rows, 0]) / rows) % 2 - 1)
        stretches = 20 * np.arange(rows) // rows
        spoiled, shifts = np.isin(stretches, rng.choice(20, 5, replace=False)), shifts[stretches]
    truth = CURVES[shape](*X.T) if shape in CURVES else SURFACES[shape](*X.T)
    y = truth[:rows] + truth.std() * (noise * rng.normal(size=rows) + spoiled * shifts)
    return Case(X[:rows], y, spoiled, X[rows:], truth[rows:])


def pump() -> Case:
    """The bundled pump. Which of its rows are wrong is not marked."""
    path = Path(__file__).parents[1] / "examples" / "data" / "pump.csv"
    flow, power = np.loadtxt(path, delimiter=",", skiprows=1, unpack=True)
    grid = np.linspace(flow.min(), flow.max(), 200)
    return Case(flow[:, None], power, np.zeros(len(flow), bool), grid[:, None], true_power(grid))
