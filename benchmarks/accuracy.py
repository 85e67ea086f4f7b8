"""The error and the fitting time of `auto` on ten public tables, clean and spoiled, beside five peers.

The peers take most of the time. With `--peer-errors FILE` their errors are kept in that file, and later runs
fit them again only on the first seed, which is the one that is timed.
"""

import argparse
import json
import statistics
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.cases import COPIES, TABLES, Case, load_case
from benchmarks.harness import data_folder, geometric_mean, print_table
from benchmarks.peers import PEERS
from rsvr import RobustSVR

Figures = dict[str, float]

OURS = "auto"
SEEDS = (0, 1, 2)


@dataclass(frozen=True)
class Result:
    """Of one table and copy, over the seeds."""

    table: str
    copy: str
    errors: Figures
    seconds: Figures
    flagged: float
    f1: float
    coverage: float

    def gain_over(self, *peers: str) -> float:
        return min(self.errors[peer] for peer in peers or PEERS) / self.errors[OURS]

    def line(self) -> list[object]:
        shares = f"{self.flagged:.1%}", f"{self.coverage:.1%}"
        seconds = self.seconds["grid SVR"], self.seconds[OURS]
        return [self.table, self.copy, *self.errors.values(), self.gain_over(), *shares, *seconds]


def contest(case: Case, known: Figures | None = None) -> tuple[RobustSVR, Figures, Figures]:
    """Our fitted model, and everyone's error and fitting time. A peer whose error is `known` is not run."""
    errors, seconds = dict(known or {}), {}
    regressors: dict[str, Any] = {
        name: make(case.X.shape[1]) for name, make in PEERS.items() if name not in errors
    }
    regressors[OURS] = RobustSVR()
    for name, regressor in regressors.items():
        began = time.perf_counter()
        regressor.fit(case.X, case.y)
        seconds[name] = time.perf_counter() - began
        errors[name] = case.error(regressor.predict(case.X_test))
    return regressors[OURS], errors, seconds


def pooled(figures: Iterable[Figures]) -> Figures:
    runs = list(figures)
    return {name: geometric_mean(run[name] for run in runs) for name in runs[0]}


def measure(folder: Path, table: str, copy: str, peer_errors: dict[str, Figures]) -> Result:
    cases = [load_case(folder, table, copy, seed) for seed in SEEDS]
    keys = [f"{table}/{copy}/{seed}" for seed in SEEDS]
    models, errors, seconds = zip(*map(contest, cases, [None, *map(peer_errors.get, keys[1:])]), strict=True)
    peer_errors.update(
        (key, {peer: each[peer] for peer in PEERS}) for key, each in zip(keys, errors, strict=True)
    )
    flagged, spoiled = np.array([model.outliers_ for model in models]), np.array([c.spoiled for c in cases])
    covered = []
    for model, case in zip(models, cases, strict=True):
        lower, upper = model.predict_interval(case.X_test, 0.9).T
        covered.append((lower <= case.y_test) & (case.y_test <= upper))
    f1 = 2 * (flagged & spoiled).sum() / max(flagged.sum() + spoiled.sum(), 1)
    return Result(table, copy, pooled(errors), seconds[0], flagged.mean(), f1, float(np.mean(covered)))


def summary(results: list[Result]) -> dict[str, object]:
    clean = {result.table: result for result in results if result.copy == "clean"}
    spoiled = [result for result in results if result.copy != "clean"]
    coverages = [np.mean([each.coverage for each in results if each.table == table]) for table in clean]
    speeds = [result.seconds["grid SVR"] / result.seconds[OURS] for result in results]
    return {
        "spoiled: best peer / ours": geometric_mean(result.gain_over() for result in spoiled),
        "the same, median": statistics.median(result.gain_over() for result in spoiled),
        "spoiled: best peer that does not clean / ours": geometric_mean(
            result.gain_over(*PEERS.keys() - {"careful user"}) for result in spoiled
        ),
        "clean: best peer / ours": geometric_mean(result.gain_over() for result in clean.values()),
        "worst case: best peer / ours": min(result.gain_over() for result in results),
        "our spoiled error / our clean error": geometric_mean(
            result.errors[OURS] / clean[result.table].errors[OURS] for result in spoiled
        ),
        "F1 of the flagged rows": statistics.mean(float(result.f1) for result in spoiled),
        "rows flagged in a clean table, worst": f"{max(result.flagged for result in clean.values()):.1%}",
        "coverage of 90% intervals, by table": f"{min(coverages):.1%} to {max(coverages):.1%}",
        "fitting time: grid SVR / ours": geometric_mean(speeds),
        "the same, worst": min(speeds),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-errors", type=Path)
    folder, file = data_folder(), parser.parse_known_args()[0].peer_errors
    peer_errors = json.loads(file.read_text()) if file and file.exists() else {}
    contest(load_case(folder, "yacht"))  # compiles, and starts the search's processes
    results = [measure(folder, table, copy, peer_errors) for table in TABLES for copy in COPIES]
    if file:
        file.write_text(json.dumps(peer_errors))
    print_table(
        "Test RMSE, in standard deviations of the target",
        ["table", "copy", *PEERS, OURS, "best peer / ours", "flagged", "coverage", "grid SVR, s", "ours, s"],
        (each.line() for each in results),
    )
    print_table("Accuracy of `auto`", ["measure", "result"], summary(results).items())


if __name__ == "__main__":
    main()
