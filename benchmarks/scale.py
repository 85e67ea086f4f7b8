"""`auto` on large, rough and wide tables and on a long log, with a tenth of the targets shifted."""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from benchmarks.cases import friedman, long_log, rough
from benchmarks.harness import print_table

LOG, LARGEST = "a log, 1,000,000 × 3", "smooth, 10,000,000 × 10"
TABLES = {
    "smooth, 100,000 × 10": partial(friedman, 100_000),
    "smooth, 1,000,000 × 10": partial(friedman, 1_000_000),
    "rough, 1,000,000 × 8": partial(rough, 1_000_000),
    LOG: partial(long_log, 1_000_000),
    "smooth, 5,000 × 200": partial(friedman, 5000, 200),
    LARGEST: partial(friedman, 10_000_000),
}


class Run(NamedTuple):
    seconds: float
    error: float
    gigabytes: float


def _regressor(ours: bool, columns: int) -> Any:
    # Imported here, so that neither side's memory counts the other's libraries.
    if ours:
        from rsvr import RobustSVR
        from rsvr.core.training import warm_up

        warm_up()
        return RobustSVR()
    from benchmarks.peers import PEERS

    return PEERS["CatBoost"](columns)


def _with_times(ours: bool, X: np.ndarray) -> Any:
    """We get a column of dates. The peer gets the time of day and the weekday, which suit it better."""
    if ours:
        return pl.DataFrame(X).with_columns(pl.from_epoch(pl.first().cast(pl.Int64)))
    return np.c_[X[:, 0] % 86400, X[:, 0] // 86400 % 7, X[:, 1:]]


def _fit(ours: bool, table: str) -> Run:
    case = TABLES[table]()
    regressor = _regressor(ours, case.X.shape[1])
    X, X_test = (_with_times(ours, each) if table == LOG else each for each in (case.X, case.X_test))
    began = time.perf_counter()
    regressor.fit(X, case.y)
    if ours:
        assert len(regressor.outliers_) == len(X)  # the verdicts are part of the job
    seconds = time.perf_counter() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    return Run(seconds, case.error(regressor.predict(X_test)), peak)


def run_alone(ours: bool, table: str) -> Run:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_fit, ours, table).result()


def compare(table: str) -> list[object]:
    ours = run_alone(True, table)
    if table == LARGEST:
        return [table, *ours, "not run", "", "", ""]
    peer = run_alone(False, table)
    return [table, *ours, peer.seconds, peer.gigabytes, peer.seconds / ours.seconds, peer.error / ours.error]


def main() -> None:
    print_table(
        "Large tables",
        [
            "table",
            "seconds",
            "error",
            "peak GB",
            "CatBoost, s",
            "its GB",
            "its time / ours",
            "its error / ours",
        ],
        map(compare, TABLES),
    )


if __name__ == "__main__":
    main()
