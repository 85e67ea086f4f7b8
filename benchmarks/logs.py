"""`auto` on the later rows of eight real logs, beside six peers. No option is given."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from catboost import CatBoostRegressor
from lightgbm import LGBMRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import HuberRegressor
from sklearn.pipeline import make_pipeline

from benchmarks.harness import data_folder, geometric_mean, print_table
from benchmarks.peers import scaled
from rsvr import RobustSVR

CUTS = (0.5, 0.625, 0.75)
GAP = -200
WEEK = 7 * 24
PEERS = {
    "LightGBM": lambda: LGBMRegressor(objective="l1", n_estimators=300, verbose=-1),
    "CatBoost": lambda: CatBoostRegressor(loss_function="MAE", verbose=0, allow_writing_files=False),
    "Huber": lambda: make_pipeline(SimpleImputer(), scaled(HuberRegressor(max_iter=500))),
}

Figures = dict[str, float]


@dataclass(frozen=True)
class Case:
    name: str
    past: pd.DataFrame
    later: pd.DataFrame

    @property
    def target(self) -> str:
        return str(self.past.columns[-1])

    @property
    def truth(self) -> np.ndarray:
        return self.later[self.target].to_numpy(float)


def cases(folder: Path) -> Iterator[Case]:
    for file in sorted((folder / "logs").glob("*.csv")):
        frame = pd.read_csv(file)
        for cut in CUTS:
            later = frame.iloc[int(cut * len(frame)) : int((cut + 0.25) * len(frame))]
            later = later[(later != GAP).all(axis=1)]
            yield Case(f"{file.stem}, {cut:.1%}", frame.iloc[: int(cut * len(frame))], later)


def winkler(lower: np.ndarray, upper: np.ndarray, truth: np.ndarray) -> float:
    """Of a 90% interval: its width, and 20 times the distance of a target that it misses."""
    return float(np.mean(upper - lower + 20 * np.maximum(np.maximum(lower - truth, truth - upper), 0)))


def peer_features(rows: pd.DataFrame, trend: bool) -> np.ndarray:
    features = rows.iloc[:, :-1].replace(GAP, np.nan)
    if "time" in features:
        time = pd.to_datetime(features.pop("time")).dt
        for name, turns in {
            "hour": time.hour / 24,
            "day": time.day_of_week / 7,
            "season": time.dayofyear / 365,
        }.items():
            features[f"{name} sine"], features[f"{name} cosine"] = (
                f(2 * np.pi * turns) for f in (np.sin, np.cos)
            )
        features["hour"], features["weekend"] = time.hour, time.day_of_week >= 5
    if trend:
        features["trend"] = rows.index
    return pd.get_dummies(features, drop_first=True).to_numpy(float)


def best_peer(case: Case) -> Figures:
    """Each peer's interval comes from its errors on the last quarter of its training rows."""
    past = case.past[case.past[case.target] != GAP]
    y, early, figures = past[case.target].to_numpy(float), 3 * len(past) // 4, []
    for make in PEERS.values():
        for trend in (False, True):
            X, X_later = np.split(peer_features(pd.concat([past, case.later]), trend), [len(past)])
            margin = np.quantile(
                np.abs(y[early:] - make().fit(X[:early], y[:early]).predict(X[early : len(y)])), 0.9
            )
            predictions = make().fit(X, y).predict(X_later)
            error = np.abs(predictions - case.truth).mean()
            figures.append((error, winkler(predictions - margin, predictions + margin, case.truth)))
    return dict(zip(("error", "Winkler"), np.min(figures, axis=0), strict=True))


def ours(case: Case, peer: Figures) -> Figures:
    model, truth, rng = RobustSVR().fit(case.past, case.target), case.truth, np.random.default_rng(0)
    errors, (lower, upper) = np.abs(model.predict(case.later) - truth), model.predict_interval(case.later).T
    reported = model.model_.summary.metrics.model.median_error / np.median(errors)
    shifted = truth + 3 * truth.std() * rng.choice([-1, 1], len(truth))
    return {
        "reported / real median error": reported,
        "mean error: best peer / ours": peer["error"] / errors.mean(),
        "Winkler score: best peer / ours": peer["Winkler"] / winkler(lower, upper, truth),
        "coverage": np.mean((lower <= truth) & (truth <= upper)),
        "shifted rows flagged": model.judge(case.later, shifted).outlier.mean(),
        "untouched rows flagged": model.judge(case.later, truth).outlier.mean(),
        "out of range": model.out_of_range(case.later).mean(),
    } | watching(model, case)


def watching(model: RobustSVR, case: Case) -> Figures:
    """Two days at zero, and a loss of 20% over the last third, each tried where the noise allows it."""
    truth, count, predictions = case.truth, len(case.later), model.predict(case.later)
    found, usual = [], np.sqrt(np.mean((truth - predictions) ** 2))
    for rows, factor in (
        (np.arange(count // 2, count // 2 + 48), 0.0),
        (np.arange(2 * count // 3, count), 0.8),
    ):
        if (1 - factor) * np.abs(truth[rows]).mean() > 2 * usual:
            recorded = truth.copy()
            recorded[rows] *= factor
            found.append(_in_events(model.judge(case.later, recorded).events, count)[rows].mean() > 0.5)
    step = min(WEEK, count // 8)
    weeks = [
        model.judge(case.later.iloc[first : first + step], case.target).summary
        for first in range(0, count - step + 1, step)
    ]
    return {
        "faults found as events": np.mean(found) if found else np.nan,
        "untouched rows in events": _in_events(model.judge(case.later, truth).events, count).mean(),
        "weekly totals in their interval": np.mean(
            [week.expected_lower <= week.actual_total <= week.expected_upper for week in weeks]
        ),
    }


def _in_events(events: list[Any], count: int) -> np.ndarray:
    inside = np.zeros(count, dtype=bool)
    for event in events:
        inside[event.first_row : event.last_row + 1] = True
    return inside


def summary(results: list[Figures]) -> list[list[object]]:
    lines: list[list[object]] = []
    for name in results[0]:
        values = np.array([result[name] for result in results])
        if name.startswith("reported"):
            factors = np.maximum(values, 1 / values)
            lines.append([f"{name}, either way", geometric_mean(factors), factors.max()])
        elif "/" in name:
            lines.append([name, geometric_mean(values), values.min()])
        else:
            worst = np.nanmax if name.startswith(("untouched", "out of")) else np.nanmin
            lines.append([name, f"{np.nanmean(values):.1%}", f"{worst(values):.1%}"])
    return lines


def main() -> None:
    warnings.simplefilter("ignore")
    results = {case.name: ours(case, best_peer(case)) for case in cases(data_folder())}
    figures = list(results.values())
    print_table(
        "Each log and cut", ["case", *figures[0]], ([name, *each.values()] for name, each in results.items())
    )
    print_table("Later rows", ["measure", "mean", "worst"], summary(figures))


if __name__ == "__main__":
    main()
