"""The SVR's fit and predict beside libsvm and scikit-learn-intelex, on the same problem and tolerance."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from sklearn.preprocessing import scale
from sklearn.svm import SVR as LibsvmSVR
from sklearnex.svm import SVR as IntelSVR

import rsvr
from benchmarks.harness import best_time, data_folder, geometric_mean, print_table

SIZES = {
    "concrete": 800,
    "airfoil": 1500,
    "abalone": 4000,
    "kin8nm": 8000,
    "california": 16_000,
    "diamonds": 16_000,
}
EPSILON, TOLERANCE, PREDICTED_ROWS = 0.1, 1e-3, 5000


class Result(NamedTuple):
    seconds: float
    fit_against_libsvm: float
    fit_against_intelex: float
    predict_against_intelex: float
    disagreement: float
    """The largest difference from libsvm's predictions, in standard deviations of the target."""


def compare(folder: Path, name: str, rows: int, C: float) -> Result:
    frame = pl.read_csv(folder / "tabular" / f"{name}.csv", infer_schema_length=None)
    values = scale(frame.to_dummies(pl.selectors.string()).to_numpy().astype(float))
    values = np.random.default_rng(0).permutation(values)
    X, y = values[:rows, :-1].copy(), values[:rows, -1].copy()
    new = np.resize(values[::-1, :-1], (PREDICTED_ROWS, X.shape[1]))

    gamma = 1 / X.shape[1]
    ours = rsvr.SVR(tau=1 / math.sqrt(2 * gamma), C=C, epsilon=EPSILON, solver_tolerance=TOLERANCE)
    # The peers get a kernel cache about as large as ours.
    libsvm, intelex = (
        peer(gamma=gamma, C=C, epsilon=EPSILON, tol=TOLERANCE, cache_size=500)
        for peer in (LibsvmSVR, IntelSVR)
    )
    repeats = 5 if rows <= 2000 else 2
    seconds = best_time(lambda: ours.fit(X, y), repeats)
    return Result(
        seconds,
        best_time(lambda: libsvm.fit(X, y), repeats if rows <= 4000 else 1) / seconds,
        best_time(lambda: intelex.fit(X, y), repeats) / seconds,
        best_time(lambda: intelex.predict(new)) / best_time(lambda: ours.predict(new)),
        float(np.abs(ours.predict(new[:1000]) - libsvm.predict(new[:1000])).max()),
    )


def main() -> None:
    folder = data_folder()
    results = {
        (name, rows, C): compare(folder, name, rows, C) for name, rows in SIZES.items() for C in (1, 30)
    }
    ratios = np.array(list(results.values()))[:, 1:4]
    print_table(
        "SVR: the peer's time over ours (higher is better)",
        [
            "table",
            "rows",
            "C",
            "our fit, s",
            "fit: libsvm",
            "fit: intelex",
            "predict: intelex",
            "disagreement",
        ],
        [
            *([*case, *result] for case, result in results.items()),
            ["mean", "", "", "", *map(geometric_mean, ratios.T), ""],
            ["worst", "", "", "", *ratios.min(axis=0), ""],
        ],
    )


if __name__ == "__main__":
    main()
