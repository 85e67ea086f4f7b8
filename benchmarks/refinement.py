"""What `rsvr` and `arrbfn` gain over their own SVR start, with no params, on curves and public tables."""

from collections.abc import Iterable, Iterator
from itertools import chain, product, starmap
from pathlib import Path

import numpy as np

from benchmarks.cases import COPIES, TABLES, Case, load_case
from benchmarks.curves import FAULTS, SHAPES, curve, pump
from benchmarks.harness import data_folder, geometric_mean, print_table
from rsvr.core.common.arrays import Floats
from rsvr.core.fitting.contract import Sample
from rsvr.core.fitting.params import Params
from rsvr.core.fitting.published import arrbfn, rsvr
from rsvr.core.fitting.published.ridge import Ridge
from rsvr.core.model.kernels import Kernel

SEEDS, CURVE_SEED = (0, 1, 2), 8
CURVE_ROWS, CURVE_NOISES = (100, 300, 1000), (0.03, 0.1, 0.2)
METHODS = {"rsvr": rsvr, "arrbfn": arrbfn}
ORACLE_CENTRES = 200
ORACLE_WIDTHS = {Kernel("gaussian"): np.geomspace(0.02, 2.56, 13), Kernel("matern"): np.geomspace(0.1, 3, 4)}
SUMMARY = ["method", "count", "geometric mean", "at most 0.5", "over 1.1", "worst"]


def errors(case: Case) -> list[float]:
    """The test error of the SVR start, and then of each method."""
    sample = Sample(case.X, case.y, np.ones(len(case.y)))
    fits = [method.fit(sample, Params()) for method in METHODS.values()]
    networks = fits[0].start, *(fit.function for fit in fits)
    return [case.error(network.predict(case.X_test)) for network in networks]


def oracle_error(case: Case) -> float:
    """Of a Gaussian process on the sound rows alone, whose kernel, width and noise have the most evidence."""
    X, y = case.X[~case.spoiled], case.y[~case.spoiled]
    centres, targets = X[:ORACLE_CENTRES], (y - y.mean()) / y.std()

    def fit(kernel: Kernel, width: float) -> tuple[float, float]:
        values, vectors = np.linalg.eigh(kernel.matrix(centres / width, centres / width))
        kept = values > 1e-11 * values.max()
        whitener = vectors[:, kept] / np.sqrt(values[kept])
        features = kernel.matrix(X / width, centres / width) @ whitener
        ridge = Ridge.solve(features, targets, np.ones(len(y)), len(y), [np.eye(kept.sum())])
        predictions = kernel.matrix(case.X_test / width, centres / width) @ (whitener @ ridge.coefficients)
        return ridge.deviance, case.error(y.mean() + y.std() * predictions)

    return min(fit(kernel, width) for kernel, widths in ORACLE_WIDTHS.items() for width in widths)[1]


def over_start(rows: Iterable[list[float]]) -> Floats:
    """The errors of each case over the first of them, its start's."""
    table = np.array(list(rows))
    return np.asarray(table[:, 1:] / table[:, :1])


def summary(ratios: Floats) -> list[object]:
    return [len(ratios), geometric_mean(ratios), np.sum(ratios <= 0.5), np.sum(ratios > 1.1), ratios.max()]


def print_curves() -> None:
    def rows(fault: str) -> Iterator[list[object]]:
        settings = product(SHAPES, [fault], CURVE_ROWS, CURVE_NOISES, [CURVE_SEED])
        group = over_start([*errors(case), oracle_error(case)] for case in starmap(curve, settings))
        for method, own in zip([*METHODS, "oracle"], group.T, strict=True):
            yield [fault, method, *summary(own), np.sum(own[group[:, -1] <= 0.5] <= 0.5)]

    print_table(
        "pump.csv: the test RMSE over that of the SVR start", list(METHODS), over_start([errors(pump())])
    )
    print_table(
        "Curves: the test RMSE over that of the SVR start",
        ["fault", *SUMMARY, "at most 0.5 where the oracle is"],
        chain.from_iterable(map(rows, FAULTS)),
    )


def print_tables(folder: Path) -> None:
    found = {
        (name, copy): over_start(errors(load_case(folder, name, copy, seed)) for seed in SEEDS)
        for name, copy in product(TABLES, COPIES)
    }
    print_table(
        "Each table: the test RMSE over that of the SVR start",
        ["table", "copy", *METHODS],
        ([*case, *map(geometric_mean, group.T)] for case, group in found.items()),
    )
    clean = [group for (_, copy), group in found.items() if copy == "clean"]
    spoiled = [group for (_, copy), group in found.items() if copy != "clean"]
    print_table(
        "All tables: the test RMSE over that of the SVR start",
        ["copies", *SUMMARY],
        (
            [name, method, *summary(own)]
            for name, groups in (("clean", clean), ("spoiled", spoiled))
            for method, own in zip(METHODS, np.vstack(groups).T, strict=True)
        ),
    )


def main() -> None:
    folder = data_folder()
    print_curves()
    print_tables(folder)


if __name__ == "__main__":
    main()
