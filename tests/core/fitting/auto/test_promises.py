"""What must hold on any table."""

import itertools

import numpy as np
import pandas as pd
import pytest

from benchmarks.cases import spoil
from benchmarks.sweeps import Log
from rsvr import RobustSVR

pytestmark = pytest.mark.filterwarnings("ignore::rsvr.core.estimators.FitWarning")


def hours(count):
    return pd.date_range("2024-01-01", periods=count, freq="h")


def fit(table, **options):
    return RobustSVR(**options).fit(table.drop(columns=["truth", "fault", "later"], errors="ignore"), "y")


NOISES = {
    "lognormal": lambda rng, mean: mean * rng.lognormal(0, 1, len(mean)),
    "counts": lambda rng, mean: rng.poisson(mean / 20).astype(float),
    "rain": lambda rng, mean: (rng.random(len(mean)) < 0.3) * rng.exponential(mean),
    "capped": lambda rng, mean: np.minimum(mean + rng.normal(0, 5, len(mean)), 25),
}


@pytest.mark.parametrize("is_a_log", [False, True])
@pytest.mark.parametrize("noise", NOISES)
def test_the_total_of_the_sound_rows_is_met(noise, is_a_log):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.uniform(0, 10, 500)})
    table["y"] = NOISES[noise](rng, 5 + 3 * table.x.to_numpy())
    verdicts = fit(table.assign(time=hours(500)) if is_a_log else table).verdicts_
    sound = ~verdicts.outlier
    assert verdicts.prediction[sound].sum() == pytest.approx(verdicts.target[sound].sum(), rel=0.01)


def test_a_plainer_model_that_wins_carries_the_weight():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 900)
    # Each third of the log has loads of its own, so only a line carries over from one to the next.
    load = x + 10 * (np.arange(900) // 300)
    log = pd.DataFrame({"time": hours(900), "load": load, "y": 3 * load + rng.normal(size=900)})
    metrics = fit(log).metrics_
    assert metrics.model.rmse < 1.15 * min(metrics.linear.rmse, metrics.svr.rmse)


def test_a_designed_experiment_is_no_worse_than_its_svr(public_data):
    model = RobustSVR().fit(pd.read_csv(public_data / "field" / "small" / "helicopter.csv"), "ave")
    assert model.metrics_.model.rmse < 1.2 * model.metrics_.svr.rmse
    assert model.model_.summary.plan.members["svr"] > 0.5


@pytest.mark.parametrize("rows", [14, 80])
@pytest.mark.parametrize(("fault", "reason"), [("slip", "unit_slip"), ("noise", "stuck")])
def test_a_fault_at_the_end_of_a_daily_log_is_never_its_new_state(fault, reason, rows):
    rng = np.random.default_rng(rows)
    outdoor = 10 + 8 * np.sin(np.arange(300) / 40) + rng.normal(0, 2, 300)
    truth = 200 - 5 * outdoor
    y = truth + rng.normal(0, 4, 300)
    y[200 - rows : 200] = 1000 * y[200 - rows : 200] if fault == "slip" else rng.normal(0.3, 0.05, rows)
    log = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=300), "outdoor": outdoor, "y": y})
    model = fit(log[:200])
    assert [(event.first_row, event.rows, event.reason) for event in model.events_] == [
        (200 - rows, rows, reason)
    ]
    np.testing.assert_allclose(model.predict(log[200:]), truth[200:], atol=8)


def test_a_recent_change_is_carried_on_for_about_as_long_as_it_has_lasted():
    table = Log(rows=2400, faults=0, change=1631.5 / 2400, size=20).made()
    model = fit(table[:1680])
    (event,) = model.events_
    assert (event.first_row, event.last_row, event.step) == (1632, 1632, pytest.approx(20, abs=1))
    assert not model.outliers_[1632:].any()
    assert "From row 1632 on, the target is higher by about" in model.model_.summary.warnings[0]
    soon, late = table[1680:1720], table[2000:]
    assert np.mean(model.predict(soon) - soon.truth) == pytest.approx(0, abs=1)
    assert np.mean(model.predict(late) - late.truth) == pytest.approx(-20, abs=1)
    lower, upper = model.predict_interval(late).T
    assert np.mean((lower < late.truth - 20) & (late.truth < upper + 1)) > 0.9


def test_a_change_by_a_factor_is_followed_by_day_and_by_night():
    table = Log(faults=0).made()
    table.loc[1000:, ["y", "truth"]] *= 0.6
    model = fit(table[~table.later])
    assert [event.first_row for event in model.events_] == [1000]
    assert np.abs(model.predict(table) - table.truth).max() < 3.5


@pytest.mark.parametrize(("share", "run"), [(0.25, 1), (0.25, 4), (0.25, 24), (0.5, 4)])
def test_a_pump_that_comes_and_goes_is_the_process(share, run):
    rng = np.random.default_rng(0)
    is_on = (rng.random(1200 // run) < share).repeat(run)
    log = pd.DataFrame({"time": hours(1200), "x": rng.uniform(0, 10, 1200)})
    log["y"] = 20 + log.x + 15 * is_on + rng.normal(size=1200)
    model = fit(log)
    assert model.outliers_.mean() < 0.01
    assert model.predict(log).sum() == pytest.approx(log.y.sum(), rel=0.01)


def test_a_car_that_is_charged_on_some_nights_is_the_process():
    rng, time = np.random.default_rng(1), hours(28 * 24)
    starts = np.where(rng.random(28) < 0.5, rng.integers(3, size=28), 99).repeat(24)
    y = 0.7 + 7 * ((starts <= time.hour) & (time.hour < starts + 3)) + rng.normal(0, 0.05, len(time))
    model = fit(pd.DataFrame({"time": time, "y": y}))
    assert model.outliers_.mean() < 0.005
    assert model.verdicts_.prediction.sum() == pytest.approx(y.sum(), rel=0.01)


def test_a_boiler_that_rests_all_summer_is_sound():
    rng, days = np.random.default_rng(2), np.arange(365)
    outdoor = 10 - 11 * np.cos(days * np.pi / 182) + rng.normal(0, 2, 365)
    y = np.where((days > 120) & (days < 270), 0, np.maximum(30 * (18 - outdoor) + rng.normal(0, 15, 365), 5))
    model = fit(pd.DataFrame({"day": pd.date_range("2023-01-01", periods=365), "outdoor": outdoor, "y": y}))
    assert model.outliers_.mean() < 0.01
    assert not model.events_


def test_a_frozen_thermometer_is_not_the_meters_fault():
    table = Log(faults=0).made()
    table.loc[700:820, "outdoor"] = table.outdoor[700]
    model = fit(table)
    assert model.outliers_.sum() <= 1
    assert not model.events_


@pytest.mark.parametrize("has_signal", [False, True])
def test_a_model_that_is_no_better_than_a_constant_says_so(has_signal):
    rng = np.random.default_rng(3)
    table = pd.DataFrame(rng.normal(size=(200, 3)), columns=["a", "b", "y"])
    warnings = fit(table.assign(y=table.y + has_signal * table.a)).model_.summary.warnings
    assert any("no better than a constant" in each for each in warnings) != has_signal


def test_the_summary_shows_the_plan():
    table = Log(rows=400, faults=0, drift=3).made()
    log, plain = (
        fit(each).model_.summary.plan
        for each in (table, table.drop(columns="time").sample(300, random_state=0))
    )
    assert (log.kind, log.solver, log.tuned_rows) == ("log", "basis", len(table))
    assert sum(log.members.values()) == pytest.approx(1)
    assert (plain.kind, plain.solver) == ("table", "exact")


@pytest.mark.parametrize("steps", [2, 5, 10])
def test_every_step_along_a_feature_is_found(steps):
    rng = np.random.default_rng(steps)
    x = rng.uniform(0, 10, (800, 1))
    truth = 3 * np.floor(x[:, 0] * (steps + 1) / 10) + np.sin(x[:, 0])
    model = RobustSVR().fit(x, truth + rng.normal(0, 0.2, 800))
    assert not model.outliers_.any()
    assert np.abs(model.predict(x) - truth).max() < 0.3


@pytest.mark.parametrize("seed", range(4))
def test_a_peak_on_a_floor_is_kept_in_a_sorted_table(seed):
    x = np.linspace(0, 24, 200)[:, None]
    y = np.maximum(0, 100 - 8 * (x[:, 0] - 12) ** 2) + np.random.default_rng(seed).normal(0, 2, 200)
    assert RobustSVR().fit(x, y).predict([[12]]) == pytest.approx(100, abs=3)


@pytest.mark.parametrize("is_one_amount", [False, True])
def test_faults_that_crowd_on_a_grid_by_chance_are_not_learned(is_one_amount):
    rng, X = np.random.default_rng(2), np.array([*itertools.product([0, 0.5, 1], repeat=5)])
    truth = np.sin(3 * X[:, 0]) + 2 * X[:, 1] ** 2 + X[:, 0] * X[:, 4]
    sound = truth + rng.normal(0, 0.005, len(X))
    y, spoiled = spoil(sound, 0.2, (1,), rng)
    model = RobustSVR().fit(X, sound + 3 * truth.std() * spoiled if is_one_amount else y)
    np.testing.assert_array_equal(model.outliers_, spoiled)


def test_one_machines_spike_is_no_fault_of_another():
    rng = np.random.default_rng(0)
    machines, is_spike = np.arange(450) // 3, rng.random(450) < 0.05
    log = pd.DataFrame(
        {"time": np.tile(pd.date_range("2024-01-01", periods=3), 150), "x": rng.uniform(0, 10, 450)}
    )
    log["machine"] = [f"m{number}" for number in machines]
    log["y"] = 2 * log.x + rng.normal(0, 5, 150)[machines] + rng.normal(0, 0.3, 450) + 30 * is_spike
    assert not fit(log).outliers_[~np.isin(machines, machines[is_spike])].any()


def test_a_turbine_is_never_expected_far_over_its_rated_power():
    rng = np.random.default_rng(4)
    wind = 3 + rng.weibull(2, 3000) * 4.5
    power = np.minimum(0.065 * wind**3 * rng.normal(1, 0.08, 3000), rng.normal(101, 0.1, 3000))
    assert RobustSVR().fit(wind[:, None], power).predict(np.linspace(13, 25, 30)[:, None]).max() < 102


def test_a_gross_row_does_not_lean_on_a_small_tables_interval():
    y = [0.1, 2.0, 3.9, 6.1, 8.0, 55.0, 12.1, 13.9, 16.0, 18.1, 19.9, 22.0]
    ((lower, upper),) = RobustSVR().fit(np.arange(12.0)[:, None], y).predict_interval([[5]])
    assert (10 - lower, upper - 10) == pytest.approx((0.18, 0.18), abs=0.06)
