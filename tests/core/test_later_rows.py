"""Logs: what is said of later rows must hold on them."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from rsvr import ARRBFN, RSVR, SVR, RobustSVR
from rsvr.core.features.encoding import Encoded
from rsvr.core.tables import table_from_frame

pytestmark = pytest.mark.filterwarnings("ignore::rsvr.core.estimators.FitWarning")


def wander(rng, rows, memory):
    """Of unit size, and forgetting over about `memory` rows."""
    kept = np.exp(-1 / memory)
    return lfilter([np.sqrt(1 - kept**2)], [1, -kept], rng.normal(size=rows + 5 * memory))[-rows:]


def building(seed, rows=1600, drift=3.0):
    rng, time = np.random.default_rng(seed), pd.date_range("2024-01-01", periods=rows, freq="h")
    outside = 10 + 5 * wander(rng, rows, 30)
    load = 100 + 3 * np.abs(outside - 12) + 30 * ((time.hour > 7) & (time.hour < 18) & (time.day_of_week < 5))
    return pd.DataFrame(
        {"time": time, "outside": outside, "y": load + drift * wander(rng, rows, 20) + rng.normal(size=rows)}
    )


def coverage(model, rows):
    lower, upper = model.predict_interval(rows).T
    return np.mean((lower <= rows.y) & (rows.y <= upper))


def reported_over_real(model, rows):
    return model.model_.summary.metrics.model.median_error / np.median(np.abs(model.predict(rows) - rows.y))


@pytest.fixture(scope="module")
def watched():
    log = building(0, 2400)
    return RobustSVR().fit(log[:1600], "y"), log[:1600], log[1600:].reset_index(drop=True)


@pytest.mark.parametrize("regressor", [RobustSVR, SVR, RSVR, ARRBFN])
def test_errors_and_intervals_come_from_earlier_origins(regressor):
    log = building(1)
    model, later = regressor().fit(log[:1100], "y"), log[1100:]
    metrics = model.model_.summary.metrics
    assert metrics.measured_on == "later_rows"
    assert 0.6 < reported_over_real(model, later) < 1.7
    assert coverage(model, later) > 0.8
    assert model.out_of_range(later).mean() < 0.02
    assert 0.8 < metrics.coverage < 0.95
    assert metrics.linear.median_error > 2


def test_the_reported_coverage_is_that_of_the_served_interval():
    log, hours = building(3, 400, drift=0.5), np.arange(400)
    log["y"] += 25 * np.sin(0.03 * np.pi * hours) * (hours < 134)  # the origins all fall in a calm spell
    fitted = RobustSVR().fit(log, "y")
    model, trial = fitted.model_, fitted._fitted._measured.trial
    X, time = model.encoding.encode(table_from_frame(log)).X, model.judge.forecast.clock.time
    rows = X[trial.rows]
    # Each row is put as far past the log's end as it was past its origin.
    origins = np.concatenate([np.full(len(each.rows), X[each.fitted][-1, time]) for each in trial.splits])
    rows[:, time] += X[-1, time] - origins
    none, y = np.zeros(len(rows)), log.y.to_numpy()[trial.rows]
    lower, upper = model.judge.interval(Encoded(rows, none > 0), trial.predictions, none, 0.9)
    assert fitted.metrics_.coverage == pytest.approx(np.mean((lower <= y) & (y <= upper)))


def test_rows_inside_the_period_keep_tighter_intervals_that_hold(watched):
    _, past, later = watched
    gaps = past.index % 9 == 4
    model = RobustSVR().fit(past[~gaps], "y")
    assert coverage(model, past[gaps]) == pytest.approx(0.9, abs=0.07)
    inside, after = (np.median(np.diff(model.predict_interval(rows))) for rows in (past[gaps], later))
    assert inside < 0.6 * after


def test_a_log_with_no_time_column_is_known_by_its_order():
    rng = np.random.default_rng(2)
    a, b = wander(rng, 1500, 40), wander(rng, 1500, 40)
    log = pd.DataFrame({"a": a, "b": b, "y": a + 0.5 * wander(rng, 1500, 15) + rng.normal(0, 0.05, 1500)})
    model = RobustSVR().fit(log[:1000], "y")
    assert model.model_.summary.metrics.measured_on == "later_rows"
    assert 0.6 < reported_over_real(model, log[1000:]) < 1.7
    for unordered in (
        RobustSVR().fit(log.sample(400, random_state=0), "y"),
        RobustSVR(time="none").fit(log[:400], "y"),
    ):
        assert unordered.model_.summary.metrics.measured_on == "held_out"


def test_dates_that_do_not_matter_cost_nothing():
    rng = np.random.default_rng(3)
    sales = pd.DataFrame({"area": rng.uniform(0, 10, 900), "age": rng.uniform(0, 10, 900)})
    truth = np.sin(sales.area) * np.sqrt(sales.age)
    sales["y"] = truth + rng.normal(0, 0.3, 900)
    dated = sales.assign(sold=pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 700, 900), "D"))
    plain, with_dates = (
        np.std(RobustSVR().fit(each[:600], "y").predict(each[600:]) - truth[600:]) for each in (sales, dated)
    )
    assert with_dates < 1.15 * plain


def test_whole_groups_are_held_out():
    rng = np.random.default_rng(4)
    patient, dose = np.repeat(np.arange(60), 8), rng.uniform(size=480)
    trial = pd.DataFrame(
        {"patient": patient, "dose": dose, "y": dose + rng.normal(size=60)[patient] + rng.normal(0, 0.1, 480)}
    )
    model = RobustSVR(group="patient").fit(trial[:240], "y")
    assert model.model_.summary.metrics.measured_on == "other_groups"
    assert 0.6 < reported_over_real(model, trial[240:]) < 1.7
    assert coverage(model, trial[240:]) > 0.85


@pytest.mark.parametrize(("slope", "years"), [(0.0, 1), (0.0, 2), (0.1, 2)])
def test_a_trend_goes_on_only_if_earlier_origins_support_it(slope, years):
    rng, days = np.random.default_rng(5), np.arange(4 * 365)
    outside = 10 - 10 * np.cos(days * 2 * np.pi / 365) + 3 * wander(rng, len(days), 4)
    load = 200 + 4 * np.maximum(15 - outside, 0) + slope * days + 4 * wander(rng, len(days), 10)
    log = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=len(days)), "outside": outside, "y": load})
    expected = RobustSVR().fit(log[: 365 * years], "y").predict(log[-365:])
    assert expected.sum() == pytest.approx(load[-365:].sum(), rel=0.015)


@pytest.mark.parametrize("offset", [6, 40])
def test_an_offset_that_stays_is_the_new_state(offset):
    log = building(6, 2000, drift=0)
    log.loc[1300:, "y"] += offset
    model = RobustSVR().fit(log[:1800], "y")
    assert model.outliers_.mean() < 0.01
    assert np.mean(log.y[1800:] - model.predict(log[1800:])) == pytest.approx(0, abs=0.8)
    assert coverage(model, log[1800:]) > 0.87


def test_machines_in_one_log_sent_newest_first():
    logs = [building(seed, 700).assign(machine=name) for seed, name in enumerate("ABC")]
    logs[1].loc[300:339, "y"] = logs[1].y[300]
    logs[2]["y"] += 40
    log = pd.concat(logs).sort_values("time", ascending=False, kind="stable").reset_index(drop=True)
    model = RobustSVR().fit(log, "y")
    (event,) = model.events_
    assert (event.group, event.reason, event.rows) == ("B", "stuck", 40)
    assert event.start == logs[1].time[300]
    assert (log.machine[[event.first_row, event.last_row]] == "B").all()


def test_a_standing_turbine_is_flagged_in_later_rows():
    rng = np.random.default_rng(7)
    wind = np.abs(8 + 4 * wander(rng, 3000, 20))
    power = np.minimum(2 * np.maximum(wind**3 - 27, 0) * (1 + 0.05 * wander(rng, 3000, 10)), 3600)
    log = pd.DataFrame(
        {"time": pd.date_range("2024-01-01", periods=3000, freq="h"), "wind": wind, "y": power}
    )
    windy = log[2000:].query("wind > 6")
    assert RobustSVR().fit(log[:2000], "y").judge(windy, np.zeros(len(windy))).outlier.mean() > 0.99


def test_an_outage_and_a_steady_loss_are_events_with_their_amounts(watched):
    model, _, later = watched
    assert not model.judge(later, "y").events
    y = later.y.to_numpy(copy=True)
    y[100:148], y[500:] = 0, y[500:] - 8
    scores = model.judge(later, y)
    outage, loss = scores.events
    assert (outage.first_row, outage.last_row, outage.reason) == (100, 147, "stuck")
    assert outage.excess == pytest.approx(-later.y[100:148].sum(), rel=0.01)
    assert loss.reason == "shifted"
    assert loss.excess == pytest.approx(-8 * 300, rel=0.3)
    assert scores.outlier[500:].mean() < 0.07
    assert not model.judge(later, y, side="high").events


def test_the_summary_answers_how_much_was_saved(watched):
    model, _, later = watched
    sound, saving = model.judge(later, "y").summary, model.judge(later, 0.93 * later.y).summary
    assert sound.expected_lower < sound.actual_total < sound.expected_upper
    assert saving.actual_total < saving.expected_lower
    assert sound.bias * sound.rows == pytest.approx(sound.actual_total - sound.expected_total)
    assert sound.coverage == pytest.approx(coverage(model, later))


@pytest.mark.parametrize("side", [None, "low"])
def test_false_alarms_sets_the_share_of_sound_rows_that_are_flagged(watched, side):
    model, _, later = watched
    scores = model.judge(later, "y", side=side, false_alarms=0.1)
    assert scores.outlier.mean() == pytest.approx(0.1, abs=0.07)
    assert side is None or (scores.residual[scores.outlier] < 0).all()


def test_blank_stamps_do_no_harm_to_the_other_rows(watched):
    model, past, _ = watched
    blank = past.index % 97 == 5
    holed = RobustSVR().fit(past.assign(time=past.time.mask(blank)), "y")
    assert np.std(holed.predict(past[~blank]) - model.predict(past[~blank])) < 0.2
    assert np.isfinite(holed.metrics_.model.rmse)


def test_machines_that_are_no_feature_share_one_drift():
    log = building(2, 200).loc[np.repeat(np.arange(200), 3)].reset_index(drop=True)
    truth, log["pump"] = log.y.copy(), ["a", "b", "c"] * 200
    log["y"] += np.random.default_rng(0).normal(0, 0.5, 600)
    model = RobustSVR(group="pump", ignore=["pump"]).fit(log, "y")
    assert np.median(np.abs(model.predict(log) - truth)) < 0.28


def test_errors_allow_for_batches_that_are_new():
    rng, batch = np.random.default_rng(0), np.arange(1200) // 10
    log = building(4, 1200, drift=0).assign(batch=[f"lot {number}" for number in batch])
    log["y"] += rng.normal(0, 15, 120)[batch]
    model = RobustSVR().fit(log[:800], "y")
    assert 0.6 < reported_over_real(model, log[800:]) < 1.7
    assert 0.8 < coverage(model, log[800:]) < 0.995


def test_a_lasting_shift_in_a_long_log_is_one_event_with_its_whole_excess():
    rng, step = np.random.default_rng(0), np.arange(40_000)
    x = rng.uniform(size=len(step))
    y = 2 * x + 10 * (step >= 24_003) + rng.normal(0, 0.1, len(x))
    log = pd.DataFrame({"step": step, "x": x, "y": y})
    (event,) = RobustSVR(time="step").fit(log, "y").events_
    assert event.first_row == 24_003
    assert event.excess == pytest.approx(10 * 15_997, rel=0.002)


def test_events_are_in_the_order_of_a_numeric_time_when_the_newest_row_comes_first():
    log = building(5, 400, drift=0).assign(time=np.arange(400.0))
    model = SVR(time="time").fit(log, "y")
    log.loc[50:69, "y"], log.loc[300:329, "y"] = 0, 0
    events = model.judge(log[::-1], "y").events
    assert [event.rows for event in events if event.reason == "stuck"] == [20, 30]


def test_a_date_and_a_time_of_day_in_two_columns_place_a_shift_within_the_day():
    log = building(6, 600, drift=0)
    log.loc[370:, "y"] += 40
    stamps = log.pop("time").dt
    model = RobustSVR().fit(log.assign(date=stamps.strftime("%F"), hour=stamps.strftime("%T")), "y")
    assert [(event.first_row, event.step) for event in model.events_] == [(370, pytest.approx(40, abs=1))]
    assert model.outliers_.sum() <= 1


def test_a_machine_that_left_the_log_early_gets_the_intervals_of_later_rows():
    log = pd.concat(building(seed, 800, drift=6).assign(pump=pump) for seed, pump in enumerate("ab"))
    is_gone = (log.pump == "b") & (log.index >= 300)
    assert coverage(RobustSVR().fit(log[~is_gone], "y"), log[is_gone]) > 0.87


def test_one_outage_of_three_machines_is_no_effect_of_their_hour_counter():
    rng, step = np.random.default_rng(0), np.arange(900) // 3
    x, is_out = rng.uniform(size=900), (step >= 120) & (step < 150)
    log = pd.DataFrame({"step": step, "pump": ["a", "b", "c"] * 300, "x": x, "counter": 0.97 * step})
    model = RobustSVR(time="step").fit(log, 10 + 3 * x - 3 * is_out + rng.normal(0, 0.1, 900))
    assert model.outliers_[is_out].all()
