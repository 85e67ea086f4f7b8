"""`auto` beside CatBoost on its defaults, on the ten tables at full size, with a tenth spoiled."""

from pathlib import Path

import numpy as np
from catboost import CatBoostRegressor

from benchmarks.cases import TABLES, load_case
from benchmarks.harness import best_time, data_folder, geometric_mean, print_table
from rsvr import RobustSVR

PREDICTED_ROWS = 20_000


def compare(folder: Path, table: str) -> list[object]:
    """Our fit includes every row's verdict."""
    case, ours = load_case(folder, table, "shifted", most=None), RobustSVR()
    peer = CatBoostRegressor(verbose=0, allow_writing_files=False)
    asked = case.X_test[np.arange(PREDICTED_ROWS) % len(case.X_test)]
    fit, peer_fit = (
        best_time(lambda: ours.fit(case.X, case.y).outliers_, 1),
        best_time(lambda: peer.fit(case.X, case.y), 1),
    )
    metrics = best_time(lambda: ours.model_, 1)
    predict, peer_predict = (best_time(lambda each=each: each.predict(asked), 5) for each in (ours, peer))
    size = [len(case.y), ours.model_.summary.centres, case.error(ours.predict(case.X_test))]
    return [table, *size, fit, 1000 * predict, peer_fit / fit, peer_predict / predict, 1 + metrics / fit]


def main() -> None:
    folder = data_folder()
    compare(folder, "yacht")  # loads the compiled loops
    lines = [compare(folder, table) for table in TABLES]
    ratios = np.array([line[-3:] for line in lines], dtype=float).T
    print_table(
        "Speed of `auto`",
        [
            "table",
            "rows",
            "centres",
            "error",
            "fit, s",
            "predict, ms",
            "fit: CatBoost / ours",
            "predict: CatBoost / ours",
            "with metrics / fit",
        ],
        [
            *lines,
            ["mean", *[""] * 5, *map(geometric_mean, ratios)],
            ["worst", *[""] * 5, *ratios[:2].min(axis=1), ratios[2].max()],
        ],
    )


if __name__ == "__main__":
    main()
