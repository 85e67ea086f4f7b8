"""`auto` on large and wide tables: Friedman's first function, with a tenth of the targets shifted."""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any, NamedTuple

from benchmarks.cases import friedman
from benchmarks.harness import print_table

SHAPES = ((100_000, 10), (1_000_000, 10), (10_000_000, 10), (5_000, 200))
MOST_PEER_CELLS = 20_000_000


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


def _fit(ours: bool, rows: int, columns: int) -> Run:
    regressor, case = _regressor(ours, columns), friedman(rows, columns)
    began = time.perf_counter()
    regressor.fit(case.X, case.y)
    if ours:
        assert len(regressor.outliers_) == rows  # the verdicts are part of the job
    seconds = time.perf_counter() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    return Run(seconds, case.error(regressor.predict(case.X_test)), peak)


def run_alone(ours: bool, rows: int, columns: int) -> Run:
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(_fit, ours, rows, columns).result()


def compare(rows: int, columns: int) -> list[object]:
    ours = run_alone(True, rows, columns)
    line: list[object] = [f"{rows:,} × {columns}", *ours]
    if rows * columns > MOST_PEER_CELLS:
        return [*line, "not run", "", "", ""]
    peer = run_alone(False, rows, columns)
    return [*line, peer.seconds, peer.gigabytes, peer.seconds / ours.seconds, peer.error / ours.error]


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
        (compare(*shape) for shape in SHAPES),
    )


if __name__ == "__main__":
    main()
