import re
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import numpy as np
import pytest

from rsvr.core.model.verdicts import Verdicts
from rsvr.core.options import FitOptions
from rsvr.core.tables import table_from_columns
from rsvr.core.training import train
from rsvr.service.report import phrases, plots
from rsvr.service.report.dots import Dots
from rsvr.service.report.page import render_report

RANDOM = np.random.default_rng(0)
X = np.linspace(0, 6, 80)
WAVE = np.sin(X) + RANDOM.normal(0, 0.03, 80)
SPOILED = np.where(np.arange(80) == 33, 9000.0, WAVE)
HOURS = [datetime(2024, 3, 4) + timedelta(hours=5 * step) for step in range(480)]
GROUPS = ["a", "b", "c", None] * 20

TABLES = {
    "one feature": {"x": X, "y": SPOILED},
    "several features": {"x": X, "group": GROUPS, "gappy": np.where(X > 5, np.nan, X % 1), "y": SPOILED},
    "one category": {"group": GROUPS, "y": np.arange(80) % 4 + WAVE / 10},
    "many levels": {"group": [f"g{row % 20}" for row in range(80)], "y": WAVE},
    "a time with cycles": {"when": HOURS, "y": [np.sin(time.hour / 3.82) for time in HOURS]},
    "a time of day": {"when": [f"{row // 4:02}:{row % 4 * 15:02}" for row in range(80)], "y": WAVE},
    "a constant target": {"x": X, "y": np.full(80, 4.0)},
    "a target of zeros": {"x": X, "group": GROUPS, "y": np.zeros(80)},
    "two rows": {"x": [0, 1], "y": [3, 5]},
    "missing targets": {"x": X, "y": np.where(X > 5, np.nan, WAVE)},
    "a huge sentinel": {"x": np.where(X == 0, -1e30, X), "y": np.where(X == 6, 1e30, WAVE)},
    "extreme units": {"x": 1e9 + X, "y": 1e-12 * WAVE},
}


def fitted(columns, target="y", **options):
    table = table_from_columns(columns)
    trained = train(table, FitOptions(target=target, **options))
    return trained.model, (table, trained.verdicts)


@pytest.fixture(scope="module")
def wave():
    return fitted(TABLES["one feature"])


@pytest.mark.parametrize("name", TABLES)
def test_any_model_has_a_report_with_or_without_its_rows(name):
    model, training = fitted(TABLES[name], method="svr")
    for rows in (training, None):
        page = render_report(model, "m", rows)
        assert '<path class="model" d="M' in page
        assert not re.search(r"\b(nan|inf|None)\b", page)
        assert ('<path class="trusted"' in page) == (rows is not None)


def test_a_wild_row_is_listed_and_does_not_flatten_the_curve(wave):
    model, training = wave
    chart = plots.curve(model, Dots.of(model, *training))
    assert -2 < chart.y.low < -1 < 1 < chart.y.high < 2
    assert chart.pinned == 1
    assert set(chart.legend) == {"trusted", "flagged", "band", "model", "start"}
    assert re.search(r'>33</th>\s*<td class="bad">9,000<', render_report(model, "m", training))


def test_an_effect_follows_its_own_feature():
    a, b = RANDOM.uniform(0, 1, (2, 200))
    model, training = fitted({"b": b, "a": a, "y": 10 * a - 4 * b}, method="svr", params={"kernel": "linear"})
    rises = {}
    for chart in plots.effects(model, Dots.of(model, *training)):
        heights = [float(place.split(",")[1]) for place in dict(chart.marks)["model"].split()]
        rises[chart.x.title] = (heights[0] - heights[-1]) / 1000 * (chart.y.high - chart.y.low)
    assert list(rises) == ["a", "b"]
    assert rises == pytest.approx({"a": 10, "b": -4}, abs=0.6)


def test_a_short_cycle_gets_a_chart_of_its_own():
    model, training = fitted(TABLES["a time with cycles"], method="svr")
    titles = [chart.x.title for chart in plots.effects(model, Dots.of(model, *training))]
    assert titles == ["when", "when: time of day", "when: day of the week"]


def test_a_million_rows_make_a_small_page_that_keeps_the_rare_faults(wave):
    x = RANDOM.uniform(0, 6, 1_000_000)
    flagged = np.arange(len(x)) % 250_000 == 7
    curve, bad = np.sin(x), 1.0 * flagged
    verdicts = Verdicts(curve + bad, curve, 30 * bad, flagged, bad, curve - 0.1, curve + 0.1, 0 * flagged, [])
    training = table_from_columns({"x": x, "y": verdicts.target}), verdicts
    assert len(render_report(wave[0], "m", training).encode()) < 500_000
    assert Dots.of(wave[0], *training).flagged.sum() == 4


def test_users_text_stays_text():
    name, level = '<script>alert("x")</script> $\\frac$ 温度', "<img src=x onerror=alert(1)>"
    columns = {name: [level, "b"] * 40, "x": X, "<b>y": SPOILED + np.arange(80) % 2}
    model, training = fitted(columns, "<b>y")
    page = render_report(model, "<i>name", training)
    assert not re.search("<(script|img|b|i)[ >]", page)
    assert "&lt;/script&gt; $\\frac$ 温度" in page
    assert "&lt;img src=x" in page


def test_pages_drawn_at_once_are_the_same(wave):
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: render_report(wave[0], "m", wave[1]), range(8)))) == 1


@pytest.mark.parametrize(
    ("ours", "words"),
    [
        ({"median_error": 0.6, "trusted_rmse": 1.5}, "error of 0.6, 40% less than plain SVR. It distrusted"),
        ({"median_error": 1.01, "trusted_rmse": 2.0}, "about the same as plain SVR. It distrusted"),
        ({"median_error": 1.25, "trusted_rmse": 3.0}, "25% more than plain SVR. It distrusted"),
        ({"median_error": 0.5, "trusted_rmse": 3.0}, "though its RMSE on trusted rows is 50% more"),
        ({"median_error": 1.0, "trusted_r2": -0.2}, "no better than one fixed guess"),
    ],
)
def test_the_opening_is_honest(wave, ours, words):
    summary = wave[0].summary
    theirs = summary.metrics.svr.model_copy(
        update={"median_error": 1.0, "trusted_rmse": 2.0, "trusted_r2": 0.9}
    )
    metrics = summary.metrics.model_copy(update={"svr": theirs, "model": theirs.model_copy(update=ours)})
    metrics = metrics.model_copy(update={"rows": 10_000})
    assert words in phrases.headline(summary.model_copy(update={"metrics": metrics}))


@pytest.mark.parametrize(("error", "chance"), [(0.2, False), (0.8, True), (1.25, True), (5, False)])
def test_a_small_difference_on_few_rows_is_called_chance_whichever_way_it_goes(wave, error, chance):
    summary = wave[0].summary
    sides = {
        side: summary.metrics.svr.model_copy(update={"median_error": value})
        for side, value in (("model", error), ("svr", 1.0))
    }
    metrics = summary.metrics.model_copy(update={**sides, "rows": 20})
    headline = phrases.headline(summary.model_copy(update={"metrics": metrics}))
    assert ("on 20 rows could be chance" in headline) == chance


def test_training_rows_that_flatter_the_model_are_called_so():
    noise = {"x": X, "y": np.random.default_rng(1).normal(size=80)}
    for tau, flattering in ((0.01, True), (100, False)):
        model, training = fitted(noise, method="svr", params={"tau": tau, "C": 10})
        assert ("The model has seen these rows" in render_report(model, "m", training)) == flattering
