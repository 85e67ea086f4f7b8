"""What `rsvr` and `arrbfn` gain over their own SVR start, with no params, on curves and public tables."""

from collections.abc import Iterable
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.cases import COPIES, TABLES, Case, load_case
from benchmarks.curves import FAULTS, SHAPES, curve, pump
from benchmarks.harness import data_folder, geometric_mean, print_table
from rsvr.core.common.arrays import Floats
from rsvr.core.fitting.contract import Sample
from rsvr.core.fitting.params import Params
from rsvr.core.fitting.published import arrbfn, rsvr

SEEDS = (0, 1, 2)
CURVE_ROWS, CURVE_NOISES = (100, 300, 1000), (0.03, 0.1, 0.2)
METHODS = {"rsvr": rsvr, "arrbfn": arrbfn}


def ratios(cases: Iterable[Case]) -> Floats:
    """Each method's test error over its start's: a row for each case, and a column for each method."""

    def of(case: Case) -> list[float]:
        sample = Sample(case.X, case.y, np.ones(len(case.y)))
        fits = (method.fit(sample, Params()) for method in METHODS.values())
        return [
            case.error(fit.network.predict(case.X_test)) / case.error(fit.start.predict(case.X_test))
            for fit in fits
        ]

    return np.array([of(case) for case in cases])


def print_summaries(title: str, groups: dict[str, Floats]) -> None:
    print_table(
        f"{title}: the test RMSE over that of the SVR start",
        ["cases", "method", "count", "geometric mean", "at most 0.5", "over 1.1", "worst"],
        (
            [name, method, len(own), geometric_mean(own), np.sum(own <= 0.5), np.sum(own > 1.1), own.max()]
            for name, group in groups.items()
            for method, own in zip(METHODS, group.T, strict=True)
        ),
    )


def print_curves() -> None:
    settings = list(product(SHAPES, CURVE_ROWS, CURVE_NOISES))
    groups = {
        fault: ratios(curve(shape, fault, rows, noise, seed=7) for shape, rows, noise in settings)
        for fault in FAULTS
    }
    print_summaries("Curves, by their fault", {"pump.csv": ratios([pump()]), **groups})


def print_tables(folder: Path) -> None:
    found = {
        (name, copy): ratios(load_case(folder, name, copy, seed) for seed in SEEDS)
        for name, copy in product(TABLES, COPIES)
    }
    print_table(
        "Each table: the test RMSE over that of the SVR start",
        ["table", "copy", *METHODS],
        ([*case, *map(geometric_mean, group.T)] for case, group in found.items()),
    )
    clean = [group for (_, copy), group in found.items() if copy == "clean"]
    spoiled = [group for (_, copy), group in found.items() if copy != "clean"]
    print_summaries("All tables", {"clean": np.vstack(clean), "spoiled": np.vstack(spoiled)})


def main() -> None:
    folder = data_folder()
    print_curves()
    print_tables(folder)


if __name__ == "__main__":
    main()
