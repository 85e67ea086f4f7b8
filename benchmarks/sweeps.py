"""Turns one thing about a made-up log through its whole range, and asks for the right answer at each step.

The answer is right if each fault is found and named, hardly any sound row is, and the next days are predicted
to within the noise. A lasting change must be reported at its moment, and followed.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks.harness import print_table
from rsvr import RobustSVR

LATER = 72  # hours
REASONS = {"outage": "stuck", "stuck": "stuck", "code": "sentinel", "slip": "unit_slip", "shift": "shifted"}


@dataclass(frozen=True)
class Log:
    """An office's load by the hour, whose noise level is 1."""

    rows: int = 1680
    machines: int = 1
    kind: str = "shift"
    faults: int = 1
    length: int = 24
    size: float = 10.0
    place: float | None = None
    """Of a single fault: 0 for the first rows, and 1 for the last."""
    in_every_column: bool = False
    change: float | None = None
    """The share of the log after which its load is higher by `size` for good."""
    drift: float = 0.0
    units: tuple[tuple[str, float, float], ...] = ()
    """A column, its factor and its offset."""
    order: str = "as made"
    seed: int = 0

    def made(self) -> pd.DataFrame:
        """With each row's `truth`, the number of its `fault` or -1, and whether it comes `later`."""
        rng = np.random.default_rng(self.seed)
        table = pd.concat([self._machine(rng, number) for number in range(self.machines)], ignore_index=True)
        for number, first in enumerate(self._firsts(rng)):
            rows = table.index[first : first + self.length]
            table.loc[rows, "fault"] = number
            for column in ("y", "outdoor", "flow") if self.in_every_column else ("y",):
                table.loc[rows, column] = self._spoiled(table.loc[rows, column])
        for column, factor, offset in self.units:
            table[column] = factor * table[column] + offset
        orders = {
            "as made": table,
            "newest first": table[::-1],
            "shuffled": table.sample(frac=1, random_state=0),
            "columns reversed": table[table.columns[::-1]],
        }
        return orders[self.order].reset_index(drop=True)

    def _machine(self, rng: np.random.Generator, number: int) -> pd.DataFrame:
        count = self.rows + LATER
        time, hours = pd.date_range("2024-01-01", periods=count, freq="h"), np.arange(count)
        outdoor = 10 + 4 * _wander(rng, count, 30) + 3 * np.sin((time.hour - 9) * np.pi / 12)
        flow = 20 + 3 * _wander(rng, count, 5)
        is_open = (time.hour > 7) & (time.hour < 18) & (time.day_of_week < 5)
        truth = 100 + 15 * number + 2 * np.maximum(14 - outdoor, 0) + flow / 2 + 30 * is_open
        truth += self.size * (hours >= self.change * self.rows) if self.change else 0
        y = truth + self.drift * _wander(rng, count, 200) + rng.normal(size=count)
        table = pd.DataFrame({"time": time, "outdoor": outdoor, "flow": flow, "y": y}).round(
            {"outdoor": 1, "flow": 2, "y": 2}
        )
        if self.machines > 1:
            table["meter"] = f"meter {number}"
        return table.assign(truth=truth, fault=-1, later=hours >= self.rows)

    def _firsts(self, rng: np.random.Generator) -> list[int]:
        """Each fault lies at a random place in its own part of the first machine's log."""
        if self.place is not None:
            return [round(self.place * (self.rows - self.length))]
        part = self.rows // max(self.faults, 1)
        room = part - self.length
        return [number * part + rng.integers(room // 8, room - room // 8) for number in range(self.faults)]

    def _spoiled(self, values: pd.Series) -> pd.Series | float:
        return {
            "outage": 0.0,
            "stuck": values.iloc[0],
            "code": -9999.0,
            "slip": 1000 * values,
            "shift": values + self.size,
        }[self.kind]


def _wander(rng: np.random.Generator, count: int, memory: int) -> np.ndarray:
    kept = np.exp(-1 / memory)
    return lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.normal(size=count + 5 * memory))[-count:]


def mistakes(log: Log) -> list[str]:
    """What is wrong with the answer for this log."""
    table = log.made()
    past, later = table[~table.later].reset_index(drop=True), table[table.later]
    model = RobustSVR().fit(past.drop(columns=["truth", "fault", "later"]), "y")
    factor, offset = next((each[1:] for each in log.units if each[0] == "y"), (1, 0))
    error = np.sqrt(np.mean(((model.predict(later) - offset) / factor - later.truth) ** 2))
    reasons, changes = pd.Series("", past.index), []
    for event in model.events_:
        start, end = (moment.replace(tzinfo=None) for moment in (event.start, event.end))
        own = past.meter == event.group if log.machines > 1 else True
        if event.step is None:
            reasons[past.time.between(start, end) & own] = event.reason
        else:
            changes.append((start - past.time.min()) / pd.Timedelta(hours=1))
    found, is_fault = model.outliers_ | (reasons != ""), past.fault >= 0
    named = reasons == REASONS[log.kind] if log.length >= 6 else found
    moments = [log.change * log.rows] if log.change else []
    slack = 4 + log.length * bool(log.faults)  # in hours: a fault may hide the moment
    checks = {
        "a fault is missed": (found[is_fault].groupby(past.fault).mean() < 0.8).any(),
        "a fault is misnamed": (named[is_fault].groupby(past.fault).mean() < 0.5).any(),
        "sound rows are blamed": found[~is_fault].sum() > 0.005 * len(past) + 2,
        "the changes are wrong": len(changes) != len(moments)
        or not np.allclose(changes, moments, atol=slack),
        f"the error is {error:.3g}": not error < 1 + 2 * log.drift + 600 / log.rows,
    }
    return [mistake for mistake, is_made in checks.items() if is_made]


def _each(name: str, values: list[object], **others: object) -> list[Log]:
    return [replace(Log(), **others, **{name: value}) for value in values]


_COUNTS = [1, 2, 3, 5, 7, 10, 15, 25, 40]
_PLACES = [0, 0.02, 0.3, 0.7, 0.98, 1]
_UNITS = [(1e-3, 0), (1e4, 0), (1, 273.15), (1, -1e4), (-1.8, 32)]
SWEEPS: dict[str, list[Log]] = {
    "the number of outages": _each("faults", _COUNTS, kind="outage", length=8),
    "the number of stuck spells": _each("faults", _COUNTS, kind="stuck", length=8),
    "the number of shifts": _each("faults", _COUNTS, length=6),
    "the number of long shifts of 7 noise levels": _each("faults", [1, 2, 3, 5, 7], length=31, size=7),
    "the length of an outage": _each("length", [1, 2, 4, 8, 24, 100, 250, 500], kind="outage"),
    "the length of a shift": _each("length", [1, 2, 4, 8, 24, 100, 250, 500]),
    "the size of a shift": _each("size", [-90, -30, -10, -5, 3, 5, 7, 15, 40, 300]),
    "the place of an outage": _each("place", _PLACES, kind="outage"),
    "the place of a stuck spell": _each("place", _PLACES, kind="stuck"),
    "the place of a unit slip": _each("place", _PLACES, kind="slip"),
    "the place of a shift": _each("place", _PLACES, length=8),
    "the length of a slip at the end": _each("length", [1, 14, 100, 500], kind="slip", place=1),
    "the length of an outage at the end": _each("length", [1, 14, 100, 500], kind="outage", place=1),
    "the kind": _each("kind", list(REASONS), faults=3),
    "a fault in every column": _each("kind", ["outage", "stuck", "code"], in_every_column=True, length=150),
    "the moment of a lasting change": _each("change", [0.1, 0.3, 0.5, 0.7, 0.85, 0.94], faults=0),
    "its size": _each("size", [-60, -8, 3, 6, 40, 400], change=0.6, faults=0),
    "a change beside outages": _each("faults", [1, 4, 12], change=0.6, kind="outage"),
    "the drift": _each("drift", [0.5, 1, 2, 4], faults=3),
    "the rows": _each("rows", [200, 400, 1000, 1300, 2500, 5000, 7900, 8100, 21_000, 61_000], faults=2),
    "the machines": _each("machines", [2, 3, 8, 20], rows=700, faults=2),
    **{
        f"the unit of {column}": _each("units", [((column, *unit),) for unit in _UNITS], faults=3)
        for column in ("y", "outdoor")
    },
    "the order": _each("order", ["newest first", "shuffled", "columns reversed"], faults=3),
}


def moved_by_reordering(seed: int, fit: Callable[[pd.DataFrame], RobustSVR]) -> float:
    """How far a random table's predictions move, in its standard deviations, under other orders and names."""
    rng = np.random.default_rng(seed)
    rows, width = int(10 ** rng.uniform(1.3, 2.8)), rng.integers(1, 6)
    table = pd.DataFrame(
        rng.uniform(0, 10, (rows, width)).round(rng.choice([0, 3])), columns=[*"abcde"[:width]]
    )
    levels = rng.integers(rng.choice([2, 5]), size=rows)
    y = np.sin(table.a * rng.uniform(0.2, 1)) + table.iloc[:, -1] * rng.normal(0, 0.2) + levels * rng.normal()
    y += rng.normal(0, rng.choice([0.03, 0.3]), rows) + (rng.random(rows) < 0.1) * rng.uniform(-9, 9, rows)
    table = table.assign(kind=[f"k{level}" for level in levels], y=y)
    other = table.assign(kind=[f"k{9 - level}" for level in levels]).rename(columns={"a": "z"})
    reordered = other.sample(frac=1, random_state=seed)[rng.permutation(other.columns)]
    return float(np.abs(fit(table).predict(table) - fit(reordered).predict(other)).max() / y.std())


def main() -> None:
    warnings.simplefilter("ignore")
    lines, wrong = [], []
    for name, logs in SWEEPS.items():
        answers = [mistakes(replace(log, seed=seed)) for seed, log in enumerate(logs)]
        lines.append([name, len(logs), sum(not answer for answer in answers)])
        wrong += [[name, step + 1, "; ".join(answer)] for step, answer in enumerate(answers) if answer]
    lines.append(["all", *np.sum([line[1:] for line in lines], axis=0).tolist()])
    print_table("Sweeps", ["what is turned", "steps", "right"], lines)
    print_table("The wrong answers", ["what is turned", "step", "mistakes"], wrong)
    move = partial(moved_by_reordering, fit=lambda table: RobustSVR().fit(table, "y"))
    moves = np.array([*map(move, range(200))])
    print_table(
        "Other orders and names",
        ["of 200 random tables", "share"],
        [["a prediction moves by over a tenth of a standard deviation", f"{np.mean(moves > 0.1):.1%}"]],
    )


if __name__ == "__main__":
    main()
