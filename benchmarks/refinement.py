"""What `rsvr` and `arrbfn` gain over their own SVR start, with no params, on the spoiled tables.

The floors: no case is more than 3% worse than its start, and the mean is better.
"""

from pathlib import Path

import numpy as np

from benchmarks.cases import TABLES, load_case
from benchmarks.harness import data_folder, geometric_mean, print_table
from rsvr.core.fitting.contract import Sample
from rsvr.core.fitting.params import Params
from rsvr.core.fitting.published import arrbfn, rsvr

SEEDS = (0, 1, 2)


def errors(folder: Path, name: str, copy: str, seed: int) -> tuple[float, float, float]:
    """The test errors of the SVR, which both methods start from, of `rsvr` and of `arrbfn`."""
    case = load_case(folder, name, copy, seed)
    sample = Sample(case.X, case.y, np.ones(len(case.y)))
    first, second = rsvr.fit(sample, Params()), arrbfn.fit(sample, Params())
    start, robust, annealed = (
        net.predict(case.X_test) for net in (first.start, first.network, second.network)
    )
    return case.error(start), case.error(robust), case.error(annealed)


def main() -> None:
    folder = data_folder()
    cases = [(name, copy) for name in TABLES for copy in ("shifted", "one_sided")]
    means = np.array(
        [
            [
                geometric_mean(column)
                for column in zip(*(errors(folder, *case, s) for s in SEEDS), strict=True)
            ]
            for case in cases
        ]
    )
    ratios = means[:, 1:] / means[:, :1]
    print_table(
        "Test RMSE after the refinement, over that of the SVR start (lower is better)",
        ["table", "copy", "SVR's RMSE, in standard deviations", "rsvr", "arrbfn"],
        [
            *([*case, start, *ratio] for case, start, ratio in zip(cases, means[:, 0], ratios, strict=True)),
            ["mean", "", geometric_mean(means[:, 0]), *map(geometric_mean, ratios.T)],
            ["worst", "", "", *ratios.max(axis=0)],
        ],
    )


if __name__ == "__main__":
    main()
