"""`auto` on the faults that technicians marked in four river gauges' logs, beside a few lines of rules."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import data_folder, print_table
from rsvr import RobustSVR
from rsvr.core.common.arrays import runs

SIGNALS = ["temp", "cond", "ph", "do"]
HELD_BACK = "MainStreet2019"  # a third of the rows, which had no part in the method's design
HOUR = 4  # rows
HAMPEL_ROWS, HAMPEL_DEVIATIONS = 12 * HOUR + 1, 100  # the best of 24 pairs, chosen after the fact


@dataclass(frozen=True)
class Signal:
    site: str
    name: str
    log: pd.DataFrame
    labels: np.ndarray

    def marked(self, label: str) -> np.ndarray:
        return (self.labels == label) & (self.log[self.name] != -9999).to_numpy()


def signals(folder: Path) -> Iterator[Signal]:
    for file in sorted((folder / "field" / "rivers").glob("*.csv.gz")):
        frame = pd.read_csv(file, parse_dates=["time"])
        for name in SIGNALS:
            site = file.name.removesuffix(".csv.gz")
            yield Signal(site, name, frame[["time", *SIGNALS]], frame[f"{name}_label"].to_numpy())


def found_by(model: RobustSVR) -> np.ndarray:
    """The rows of one series that are flagged, or lie in a fault's event. A lasting change is no fault."""
    found = model.outliers_.copy()
    for event in model.events_:
        found[event.first_row : event.last_row + 1] |= event.step is None
    return found


def found_by_rules(values: pd.Series) -> np.ndarray:
    """Zeros, a value that is held for 12 hours, and a Hampel filter."""
    held = values.groupby((values != values.shift()).cumsum()).transform("size") >= 12 * HOUR
    strays = (values - values.rolling(HAMPEL_ROWS, center=True, min_periods=1).median()).abs()
    moves = values.diff().abs()
    usual = strays.rolling(HAMPEL_ROWS, center=True, min_periods=1).median() + moves[moves > 0].median()
    return ((values == 0) | held | (strays > HAMPEL_DEVIATIONS * usual)).to_numpy()


def counts(signal: Signal, found: np.ndarray) -> dict[str, int]:
    """Found rows within an hour of each other are one alarm, which is false if it touches no bad row."""
    bad, good = signal.marked("bad"), signal.marked("good")
    rows = np.flatnonzero(found)
    alarms = np.split(rows, np.flatnonzero(np.diff(rows) > HOUR) + 1) if len(rows) else []
    return {
        "faults": len(runs(bad)),
        "faults found": sum(bool(found[first:end].any()) for first, end in runs(bad)),
        "false alarms": sum(bool(good[alarm].all()) for alarm in alarms),
        "bad rows": int(bad.sum()),
        "bad rows found": int((found & bad).sum()),
        "good rows found": int((found & good).sum()),
    }


def summary(results: Iterable[dict[str, int]]) -> dict[str, object]:
    total = pd.DataFrame(results).sum()
    hits, rows = total["faults found"], total["bad rows found"]
    return {
        "F1 of faults and alarms": float(2 * hits / (hits + total["faults"] + total["false alarms"])),
        "faults found": f"{hits} of {total['faults']}",
        "false alarms": int(total["false alarms"]),
        "share of found rows that are bad": f"{rows / (rows + total['good rows found']):.0%}",
        "share of bad rows that are found": f"{rows / total['bad rows']:.0%}",
    }


def main() -> None:
    warnings.simplefilter("ignore")
    suite = list(signals(data_folder()))
    ours = [counts(each, found_by(RobustSVR().fit(each.log, each.name))) for each in suite]
    rules = [counts(each, found_by_rules(each.log[each.name])) for each in suite]
    print_table(
        "Each signal",
        ["site", "signal", *ours[0]],
        ([each.site, each.name, *own.values()] for each, own in zip(suite, ours, strict=True)),
    )
    held_back = [number for number, each in enumerate(suite) if each.site == HELD_BACK]
    columns = [summary(ours), summary(rules)]
    columns += [summary(results[number] for number in held_back) for results in (ours, rules)]
    print_table(
        "Real faults",
        ["measure", "ours", "rules", "held back: ours", "held back: rules"],
        ([name, *(column[name] for column in columns)] for name in columns[0]),
    )


if __name__ == "__main__":
    main()
