import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

from rsvr.core.formats.archive import load_model
from rsvr.core.model.summary import Event
from rsvr.core.model.verdicts import Verdicts
from rsvr.core.options import FitOptions
from rsvr.core.tables import table_from_columns
from rsvr.core.training import train
from rsvr.service.report import opening, plots
from rsvr.service.report.dots import Dots
from rsvr.service.report.listings import WorstRows, largest_events
from rsvr.service.report.logbook import Logbook
from rsvr.service.report.over_time import OverTime
from rsvr.service.report.page import render_report, render_scores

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
    "gaps in time": {"when": [None, *HOURS[1:80]], "x": X, "y": SPOILED},
    "two rows": {"x": [0, 1], "y": [3, 5]},
    "missing targets": {"x": X, "y": np.where(X > 5, np.nan, WAVE)},
    "a huge sentinel": {"x": np.where(X == 0, -1e30, X), "y": np.where(X == 6, 1e30, WAVE)},
    "extreme units": {"x": 1e9 + X, "y": 1e-12 * WAVE},
}


def fitted(columns, target="y", **options):
    table = table_from_columns(columns)
    trained = train(table, FitOptions(target=target, **options))
    return trained.model, (table, trained.verdicts)


def effects(model, training):
    dots = Dots.of(model, *training)
    return plots.effects(model, dots, dots)


@pytest.fixture(scope="module")
def wave():
    return fitted(TABLES["one feature"])


@pytest.mark.parametrize("name", TABLES)
def test_any_model_has_a_report_with_or_without_its_rows(name):
    model, training = fitted(TABLES[name], method="svr")
    assert not re.search(r"\b(nan|inf|None)\b", render_scores(model, training[0], model.score(training[0])))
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
    assert set(chart.legend) == {"trusted", "flagged", "band", "model"}
    assert re.search(
        r'(?s)>33</th>.{,200}bad">9,000<.{,300}>(Unit slip|Spike)<', render_report(model, "m", training)
    )


def test_an_effect_follows_its_own_feature():
    a, b = RANDOM.uniform(0, 1, (2, 200))
    model, training = fitted({"b": b, "a": a, "y": 10 * a - 4 * b}, method="svr", params={"kernel": "linear"})
    rises = {}
    for chart in effects(model, training):
        heights = [float(place.split(",")[1]) for place in dict(chart.marks)["model"].split()]
        rises[chart.x.title] = (heights[0] - heights[-1]) / 1000 * (chart.y.high - chart.y.low)
    assert list(rises) == ["a", "b"]
    assert rises == pytest.approx({"a": 10, "b": -4}, abs=0.6)


def test_a_short_cycle_gets_a_chart_of_its_own():
    model, training = fitted(TABLES["a time with cycles"], method="svr")
    titles = [chart.x.title for chart in effects(model, training)]
    assert titles == ["when", "when: time of day", "when: day of the week"]


def test_the_charts_of_cycles_follow_the_local_clock_and_show_the_weekend():
    y = [np.cos((time.hour - 15) / 3.82) - 5 * (time.weekday() == 6) for time in HOURS]
    columns = {"when": [f"{time.isoformat()}+10:00" for time in HOURS], "y": y}
    _, day, week = effects(*fitted(columns, method="svr", params={"kernel": "linear", "C": 100}))

    def drawn(chart):
        x, depth = np.array([place.split(",") for place in dict(chart.marks)["model"][1:].split()], float).T
        return chart.x.low + x / 1000 * (chart.x.high - chart.x.low), -depth / 1000 * (
            chart.y.high - chart.y.low
        )

    seconds, heights = drawn(day)
    assert seconds[heights.argmax()] / 3600 == pytest.approx(15, abs=0.5)
    seconds, heights = drawn(week)
    assert heights - heights[0] == pytest.approx(-5 * (seconds >= 6 * 86400), abs=0.5)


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
        (
            {"median_error": 0.6, "trusted_rmse": 1.5},
            "error of 0.6, 40% less than a linear model. It distrusted",
        ),
        ({"median_error": 1.01, "trusted_rmse": 2.0}, "about the same as a linear model. It distrusted"),
        ({"median_error": 1.25, "trusted_rmse": 3.0}, "25% more than a linear model. It distrusted"),
        ({"median_error": 0.5, "trusted_rmse": 3.0}, "though its RMSE on trusted rows is 50% more"),
        ({"median_error": 1.0, "trusted_r2": -0.2}, "no better than one fixed guess"),
    ],
)
def test_the_opening_is_honest(wave, ours, words):
    summary = wave[0].summary
    theirs = summary.metrics.svr.model_copy(
        update={"median_error": 1.0, "trusted_rmse": 2.0, "trusted_r2": 0.9}
    )
    metrics = summary.metrics.model_copy(update={"linear": theirs, "model": theirs.model_copy(update=ours)})
    metrics = metrics.model_copy(update={"rows": 10_000})
    assert words in opening.headline(summary.model_copy(update={"metrics": metrics}))


@pytest.mark.parametrize(("error", "chance"), [(0.2, False), (0.8, True), (1.25, True), (5, False)])
def test_a_small_difference_on_few_rows_is_called_chance_whichever_way_it_goes(wave, error, chance):
    summary = wave[0].summary
    sides = {
        side: summary.metrics.svr.model_copy(update={"median_error": value})
        for side, value in (("model", error), ("linear", 1.0))
    }
    metrics = summary.metrics.model_copy(update={**sides, "rows": 20})
    headline = opening.headline(summary.model_copy(update={"metrics": metrics}))
    assert ("which could be chance" in headline) == chance


def test_a_memorised_fit_draws_no_perfect_line():
    noise = {"x": X, "z": X % 1, "y": np.random.default_rng(1).normal(size=80)}
    model, (table, verdicts) = fitted(noise, method="svr", params={"tau": 0.01, "C": 100, "epsilon": 0.001})
    assert np.abs(verdicts.residual).max() < 0.05
    assert Dots.held_out(model, table, verdicts, with_flagged=True).residual.std() > 0.7
    assert "has seen these rows" not in render_report(model, "m", (table, verdicts))

    page = render_report(model, "m", (table, replace(verdicts, held_out=None)))  # as format 1 stored them
    assert "has seen these rows" in section(page, "agreement")
    assert "had not seen" not in section(page, "agreement") + section(page, "residuals")


def section(page, name):
    return re.search(f'(?s)<section id="{name}">.*?</section>', page)[0]


def test_a_model_of_format_1_claims_no_figure_that_it_lacks():
    model = load_model((Path(__file__).parents[2] / "fixtures/format_1/power.rsvr").read_bytes())
    page = render_report(model, "m", None)
    assert "plain SVR" in opening.headline(model.summary)
    assert not re.search("(?i)linear model|interval held|On later rows", page)
    assert "held out at random, not of later rows" in page


def test_only_a_refinement_has_a_learning_curve(wave):
    assert "Learning curve" not in render_report(wave[0], "m", None)
    model, _ = fitted(TABLES["one feature"], method="rsvr", params={"epochs": 5})
    assert '<path class="model"' in section(render_report(model, "m", None), "learning")


def test_the_flagged_rows_share_of_the_total_is_given():
    model, training = fitted({"x": X, "y": np.where(np.arange(80) % 20 == 7, 191.0, 10 + WAVE)})
    assert "5.0% of the rows, with 50% of the total" in render_report(model, "m", training)


def test_a_dilution_series_stands_evenly_on_its_axis():
    doses = np.repeat([0.1, 1, 10, 100, 1000], 3)
    model, training = fitted({"dose": doses, "y": doses / (doses + 10)}, method="svr")
    axis = plots.curve(model, Dots.of(model, *training)).x
    assert list(axis.ticks.values()) == ["0.1", "1", "10", "100", "1,000"]
    assert np.diff(axis.share(np.unique(doses))) == pytest.approx(0.223, abs=0.01)


def with_flags(verdicts, flagged, **others):
    return replace(verdicts, outlier=flagged, score=np.where(flagged, 9.0, 0.1), **others)


def test_no_flagged_row_is_hidden_among_many_levels():
    model, (table, verdicts) = fitted(
        {"unit": [f"u{row % 30}" for row in range(300)], "y": np.arange(300) % 30}, method="svr"
    )
    verdicts = with_flags(verdicts, np.arange(300) >= 280)
    chart = plots.curve(model, Dots.of(model, table, verdicts))
    assert sum(path.count("M") for style, path in chart.marks if style == "flagged") == 20
    assert list(chart.x.ticks.values())[-1] == "15 others"


def test_a_log_of_many_machines_shows_every_flagged_row_and_event_by_the_local_clock():
    stamps = [f"{time:%Y-%m-%dT%H:%M}+02:00" for time in HOURS[:20] for _ in range(15)]
    columns = {"when": stamps, "machine": [f"m{row % 15}" for row in range(300)], "y": np.arange(300) % 15}
    model, (table, verdicts) = fitted(columns, method="svr")
    outage = np.arange(14, 100, 15)
    start, end = (datetime.fromisoformat(stamps[row]) for row in outage[[0, -1]])
    event = Event(
        first_row=14, last_row=89, start=start, end=end, group="m14", reason="stuck", rows=6, excess=-84
    )
    flagged = np.isin(np.arange(300), outage) | (np.arange(300) >= 285)
    log = Logbook.of(model.encoding, table, with_flags(verdicts, flagged, events=[event]))

    charts = OverTime.of(log, "y").charts
    assert (len(charts), charts[0].title, charts[-1].title) == (12, "m14", "The mean of 4 others")
    assert sum(chart.dot_count for chart in charts) == flagged.sum()
    assert ["event" in chart.legend for chart in charts] == [True] + 11 * [False]
    [listed] = largest_events(log)
    assert (listed.when.replace("\xa0", " "), listed.flagged) == ("4 Mar 2024 00:00 to 5 Mar 2024 01:00", 6)
    worst = WorstRows.of(model, table, log)
    assert worst.columns == ["when", "machine"]
    assert sum(row.row in outage for row in worst.rows) == 3
