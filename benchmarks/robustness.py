"""`auto` on other kinds of fault: made-up tables beside the peers, and real ones with their own faults."""

import warnings
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.accuracy import OURS, SEEDS, contest, pooled
from benchmarks.cases import Case
from benchmarks.faults import FAULTS
from benchmarks.harness import data_folder, print_table
from benchmarks.papers import SINC
from benchmarks.peers import PEERS
from rsvr import RobustSVR
from rsvr.core.common.arrays import Floats
from rsvr.core.estimators import FitWarning


def made_up(name: str) -> list[object]:
    cases = [FAULTS[name](seed) for seed in SEEDS]
    models, errors, _ = zip(*map(contest, cases), strict=True)
    error = pooled(errors)
    best = min(PEERS, key=error.__getitem__)
    flagged, spoiled = np.array([model.outliers_ for model in models]), np.array([c.spoiled for c in cases])
    caught = f"{flagged[spoiled].mean():.0%}" if spoiled.any() else ""
    return [name, error[OURS], error[best], best, caught, f"{flagged[~spoiled].mean():.1%}"]


def natural(folder: Path, name: str) -> tuple[Floats, Floats]:
    values = (
        pl.read_csv(folder / "natural" / f"{name}.csv", infer_schema_length=None).to_numpy().astype(float)
    )
    return values[:, :-1], values[:, -1]


def wind_turbine(folder: Path) -> str:
    X, power = natural(folder, "wind_turbine")
    flagged = RobustSVR().fit(X, power).outliers_
    return f"{flagged[(power <= 0) & (X[:, 0] > 5)].mean():.1%}, with {flagged.mean():.1%} of all rows"


def air_quality(folder: Path, seed: int) -> float:
    X, y = natural(folder, "air_quality_co")
    training, sentinel = np.random.default_rng(seed).random(len(y)) < 0.8, y == -200
    test = ~training & ~sentinel
    case = Case(X[training], y[training], sentinel[training], X[test], y[test])
    kept, removed = (RobustSVR().fit(X[rows], y[rows]) for rows in (training, training & ~sentinel))
    return case.error(kept.predict(case.X_test)) / case.error(removed.predict(case.X_test))


def sinc() -> str:
    model = RobustSVR().fit(SINC.train.X, SINC.train.y)
    error = SINC.rmse(model.model_.function)
    return f"{error:.1g}; rows {', '.join(map(str, np.flatnonzero(model.outliers_)))}"


def main() -> None:
    warnings.simplefilter("ignore", FitWarning)
    folder = data_folder()
    print_table(
        "RMSE against the true curve, in its standard deviations",
        ["600 rows", OURS, "best peer", "which", "wrong rows flagged", "sound rows flagged"],
        map(made_up, FAULTS),
    )
    print_table(
        "Tables with faults of their own",
        ["measure", "result"],
        [
            ["the published sinc data: test RMSE, and the flagged rows", sinc()],
            ["wind turbine: flagged among rows with no power in wind over 5 m/s", wind_turbine(folder)],
            [
                "air quality: error with the -200 targets left in, over that without them",
                float(np.mean([air_quality(folder, seed) for seed in SEEDS])),
            ],
        ],
    )


if __name__ == "__main__":
    main()
