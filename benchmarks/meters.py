"""`auto` on 32 real hourly meters: fitted on 2018 with the weather and no option, and tested on 2019.

The peers' errors on the same split are in reference/campus_peers.csv.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import data_folder, print_table
from benchmarks.logs import winkler
from rsvr import RobustSVR

PEERS = pd.read_csv(Path(__file__).parent / "reference" / "campus_peers.csv", index_col="meter")
WEATHER = ["temperature", "humidity", "sun"]
FLAT_MARGIN = 0.15  # of LightGBM's total


@dataclass(frozen=True)
class Meter:
    name: str
    past: pd.DataFrame
    later: pd.DataFrame
    is_held_back: bool
    """Every third meter had no part in the method's design."""

    def readings(self, rows: pd.DataFrame) -> np.ndarray:
        """The publisher wrote 0 for a missing reading, but a gas meter may also rest there."""
        return (rows.y > 0).to_numpy() | self.name.startswith("gas")

    @property
    def outages(self) -> np.ndarray:
        """The zeros of 2018, in a meter that reads more than that nine hours in ten."""
        is_zero = (self.past.y == 0).to_numpy()
        return is_zero & (is_zero.mean() < 0.1)


def meters(folder: Path) -> Iterator[Meter]:
    campus = pd.read_csv(folder / "field" / "campus.csv.gz", parse_dates=["time"])
    is_past = campus.time.dt.year == 2018
    for number, name in enumerate(campus.columns.drop(["time", *WEATHER])):
        log = campus[["time", *WEATHER]].assign(y=campus[name])
        yield Meter(name, log[is_past], log[~is_past], number % 3 == 2)


def measure(meter: Meter) -> dict[str, float]:
    model = RobustSVR().fit(meter.past, "y")
    real, later = meter.readings(meter.past), meter.later[meter.readings(meter.later)]
    predictions, sure = model.verdicts_.prediction, real & ~meter.outages
    error = np.sqrt(np.mean((model.predict(later) - later.y) ** 2)) / later.y.mean()
    totals, peers = model.judge(later, "y").summary, PEERS.loc[meter.name]
    actual = np.array([totals.actual_total])
    flat = actual * (1 + peers.trees_bias) * (1 + FLAT_MARGIN * np.array([[-1], [1]]))
    return {
        "error": error,
        "OpenDSM / ours": peers.opendsm_cv / error,
        "LightGBM / ours": peers.trees_cv / error,
        "2018 total, predicted / actual": predictions[real].sum() / meter.past.y[real].sum(),
        "real readings flagged": model.outliers_[real].mean(),
        "the total, without outages": predictions[sure].sum() / meter.past.y[sure].sum(),
        "flagged, without outages": model.outliers_[sure].mean(),
        "2019 total in its interval": float(totals.expected_lower <= actual[0] <= totals.expected_upper),
        "Winkler, flat": winkler(*flat, actual) / actual[0],
        "Winkler, ours": winkler(totals.expected_lower, totals.expected_upper, actual) / actual[0],
    }


def summary(results: pd.DataFrame) -> dict[str, object]:
    total_is_off = (results["2018 total, predicted / actual"] - 1).abs() > 0.01
    return {
        "meters": len(results),
        "OpenDSM / ours, median": results["OpenDSM / ours"].median(),
        "the same, worst": results["OpenDSM / ours"].min(),
        "LightGBM / ours, median": results["LightGBM / ours"].median(),
        "the same, at worst": results["LightGBM / ours"].min(),
        "meters whose 2018 total, predicted, is over 1% off": int(total_is_off.sum()),
        "the same, without a gas meter's outages": int(
            ((results["the total, without outages"] - 1).abs() > 0.01).sum()
        ),
        "meters with over 5% of their real readings flagged": int(
            (results["real readings flagged"] > 0.05).sum()
        ),
        "likewise, without a gas meter's outages": int((results["flagged, without outages"] > 0.05).sum()),
        "totals of 2019 inside their 90% interval": f"{results['2019 total in its interval'].mean():.0%}",
        "Winkler score of that interval: LightGBM's total ± 15% / ours": float(
            np.exp(np.log(results["Winkler, flat"] / results["Winkler, ours"]).mean())
        ),
    }


def main() -> None:
    warnings.simplefilter("ignore")
    suite = list(meters(data_folder()))
    results = pd.DataFrame(map(measure, suite), [meter.name for meter in suite])
    print_table("Each meter", ["meter", *results.columns], results.itertuples())
    whole, held_back = summary(results), summary(results[[meter.is_held_back for meter in suite]])
    print_table(
        "Real meters",
        ["measure", "all", "held back"],
        ([name, whole[name], held_back[name]] for name in whole),
    )


if __name__ == "__main__":
    main()
