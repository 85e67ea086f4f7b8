"""What is real in a table must stay in the model."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.faults import shifted_run
from rsvr import RobustSVR

pytestmark = pytest.mark.filterwarnings("ignore::rsvr.core.estimators.FitWarning")

SEEDS = range(500, 504)


def fitted(**columns):
    return RobustSVR().fit(pd.DataFrame(columns), "y")


def at(model, **columns):
    return model.predict(pd.DataFrame(columns))


def surface(seed, rows=300):
    """A smooth function of one to three features, with a twentieth of its targets lifted."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(0, 10, (rows, 1 + seed % 3))
    truth = np.sin(X[:, 0] * rng.uniform(0.4, 1)) + X[:, -1] / 5
    wrong = np.arange(rows) % 20 == 7
    return X, truth + rng.normal(0, 0.1, rows) + wrong * rng.uniform(2, 5, rows), truth, wrong


def assert_sound(model, X, truth, wrong):
    assert np.mean(model.outliers_ != wrong) < 0.01
    assert np.mean(np.abs(model.predict(X) - truth)) < 0.04


def test_a_shop_that_is_closed_on_sundays():
    days = pd.date_range("2023-01-02", periods=180)
    model = fitted(date=days, y=np.random.default_rng(0).normal(100, 4, 180) * (days.day_of_week != 6))
    assert not model.outliers_.any()
    asked = pd.to_datetime(["2022-12-04", "2023-02-05", "2023-12-03", "2023-12-04"])
    np.testing.assert_allclose(at(model, date=asked), [0, 0, 0, 100], atol=1)


@pytest.mark.parametrize("noise", [0, 0.3])
def test_an_evening_peak(noise):
    times = pd.date_range("2024-01-01", periods=720, freq="h")
    y = 10 + 10 * np.isin(times.hour, [17, 18, 19]) + np.random.default_rng(1).normal(0, noise, 720)
    by_hour, by_time = fitted(hour=times.hour, y=y), fitted(time=times, y=y)
    assert by_hour.outliers_.sum() + by_time.outliers_.sum() <= 1
    np.testing.assert_allclose(at(by_hour, hour=[12, 18]), [10, 20], atol=0.04)
    later = pd.to_datetime(["2024-02-10 12:00", "2024-02-10 18:00"])
    np.testing.assert_allclose(at(by_time, time=later), [10, 20], atol=0.12)


def test_a_peak_on_friday_evenings_only():
    time = pd.date_range("2024-05-01", periods=1600, freq="h")
    truth = 20 + 5 * np.sin(time.hour * np.pi / 12) + 30 * ((time.day_of_week == 4) & (time.hour // 4 == 5))
    model = fitted(time=time[:1000], y=truth[:1000] + np.random.default_rng(0).normal(0, 1.5, 1000))
    np.testing.assert_allclose(at(model, time=time[1000:]), truth[1000:], atol=2)


def test_an_exact_relation_excuses_no_wrong_row_that_stands_alone():
    rng = np.random.default_rng(4)
    X = np.c_[rng.integers(2, size=400), rng.integers(1, 19, 400), rng.lognormal(size=(400, 3))]
    truth, wrong = X[:, 0] * X[:, 1], np.arange(400) % 10 == 3
    model = RobustSVR().fit(X, truth + wrong * rng.choice([-1, 1], 400) * rng.uniform(12, 36, 400))
    np.testing.assert_allclose(model.predict(X), truth, atol=0.02)


@pytest.mark.parametrize("seed", [*range(500, 507), 544])
def test_a_step_of_any_place_and_size(seed):
    (X, y, truth, wrong), rng = surface(seed, 400), np.random.default_rng([seed, 1])
    first, width, size = rng.uniform(0, 8), rng.uniform(1, 3), rng.choice([-1, 1]) * 10 ** rng.uniform(0, 1.5)
    step = size * ((first < X[:, -1]) & (X[:, -1] < first + width))
    model = RobustSVR().fit(X, y + step)
    assert model.outliers_[~wrong].mean() < 0.012
    assert model.outliers_[wrong].mean() > 0.89
    assert np.quantile(np.abs(model.predict(X) - truth - step)[step != 0], 0.8) < 0.115


def test_angles_that_pass_north():
    rng = np.random.default_rng(2)
    x = np.r_[rng.uniform(0, 345, 297), 355.8, 358.6, 359.6][rng.permutation(300)]
    assert not fitted(x=x, y=(x + 8 + rng.normal(0, 1, 300)) % 360).outliers_.any()


@pytest.mark.parametrize("seed", SEEDS)
def test_copies_of_rows_change_nothing(seed):
    X, y, truth, wrong = surface(seed)
    rows = np.random.default_rng(seed).permutation(np.repeat(np.arange(300), [2, 3, 2, 1 + wrong][seed % 4]))
    model = RobustSVR().fit(X[rows], y[rows])
    assert_sound(model, X[rows], truth[rows], wrong[rows])
    assert np.median(np.diff(model.predict_interval(X))) == pytest.approx(2 * 0.165, rel=0.25)
    assert model.model_.summary.metrics.model.median_error == pytest.approx(0.075, rel=0.15)


@pytest.mark.parametrize("seed", SEEDS)
def test_the_order_of_rows_that_have_none_changes_nothing(seed):
    X, y, truth, wrong = surface(seed)
    rows = np.argsort([X[:, 0], -X[:, -1], truth, X.sum(axis=1)][seed % 4])
    assert_sound(RobustSVR().fit(X[rows], y[rows]), X[rows], truth[rows], wrong[rows])


@pytest.mark.parametrize("seed", SEEDS)
def test_units_change_nothing(seed):
    (X, y, truth, wrong), rng = surface(seed), np.random.default_rng([seed, 2])
    scales, unit = 10 ** rng.uniform(-6, 6, X.shape[1]), rng.choice([-1, 1]) * 10 ** rng.uniform(-6, 6)
    moved = (X + rng.normal(0, 100, X.shape[1])) * scales
    model = RobustSVR().fit(moved, (y + 50) * unit)
    assert np.mean(model.outliers_ != wrong) < 0.01
    assert np.mean(np.abs(model.predict(moved) / unit - 50 - truth)) < 0.04


def test_a_cap_that_shares_its_winds_with_sound_rows_is_a_fault():
    rng = np.random.default_rng(3)
    wind = rng.uniform(2, 18, 600)
    power = np.minimum(1.2 * wind**3 * rng.normal(1, 0.04, 600), rng.normal(2000, 4, 600))
    capped = (wind > 10) & (rng.random(600) < 1 / 3)
    model = fitted(wind=wind, y=np.where(capped, rng.normal(800, 4, 600), power))
    assert np.mean(model.outliers_ != capped) < 0.01
    assert set(model.verdicts_.reason[capped]) == {"capped"}
    assert at(model, wind=[13.0]) == pytest.approx(2000, rel=0.001)


@pytest.mark.parametrize("seed", range(500, 510))
def test_a_long_shifted_run_is_set_aside_and_named(seed):
    case = shifted_run(0.2 + 0.14 * (seed % 10) / 9)(seed)
    model = RobustSVR().fit(case.X, case.y)
    assert case.error(model.predict(case.X_test)) < 0.08
    first, last = np.flatnonzero(case.spoiled)[[0, -1]]
    (event,) = model.events_
    assert (event.first_row, event.last_row, event.reason) == (first, last, "shifted")
    assert "set aside together" in model._fitted.warnings[0]


def test_with_no_order_the_same_run_is_a_plateau():
    case = shifted_run(0.2)(0)
    model = RobustSVR(time="none").fit(case.X, case.y)
    assert model.outliers_.mean() < 0.01
    assert not model.events_


@pytest.mark.parametrize("seed", SEEDS)
def test_a_wrong_last_row_does_not_bend_the_curve(seed):
    x = np.linspace(0, 10, 100)
    model = fitted(x=x, y=np.sin(x) + np.random.default_rng(seed).normal(0, 0.1, 100) + 1.5 * (x == 10))
    assert model.outliers_[-1]
    assert at(model, x=[10.0]) == pytest.approx(np.sin(10), abs=0.25)


def test_a_wild_feature_and_a_wild_weight_do_no_harm():
    X, y, truth, _ = surface(1)
    wild, weights = X.copy(), np.where(np.arange(300) == 9, 1e6, 1)
    wild[5, 0] = 1e150
    assert np.mean(np.abs(RobustSVR().fit(wild, y, weights).predict(X) - truth)) < 0.03


def test_a_step_of_three_noise_levels_is_placed_sharply_among_many_rows():
    rng = np.random.default_rng(9)
    X = rng.uniform(size=(3000, 3))
    model = RobustSVR().fit(
        X, 6 * np.sin(4 * X[:, 0]) * X[:, 1] + 3 * (X[:, 2] > 0.6) + rng.normal(size=3000)
    )
    assert np.diff(model.predict([[0.5, 0.5, 0.595], [0.5, 0.5, 0.605]])) == pytest.approx(3, abs=0.2)


def test_an_outage_on_the_only_saturday_is_not_a_weekly_habit():
    rng, time = np.random.default_rng(10), pd.date_range("2024-01-03", periods=1000, freq="10min")
    load, is_out = rng.uniform(1, 10, 1000), (time.day_of_week == 5) & (time.hour > 3) & (time.hour < 20)
    model = fitted(time=time, load=load, y=np.where(is_out, 0.5, 2 + load**1.5 + rng.normal(0, 0.3, 1000)))
    assert model.outliers_[is_out].all()
    assert at(model, time=[pd.Timestamp("2024-01-13 12:00")], load=[4.0]) == pytest.approx(10, abs=0.1)


def test_copies_are_found_beside_a_category_of_many_levels():
    rng = np.random.default_rng(0)
    site, x = rng.integers(60, size=200), rng.uniform(size=200)
    y = x + rng.normal(0, 0.5, 60)[site] + rng.normal(0, 0.5, 200)
    table = pd.DataFrame({"shop": [f"shop {number}" for number in site], "x": x, "y": y})
    once, twice = (RobustSVR().fit(pd.concat([table] * copies), "y") for copies in (1, 2))
    assert twice.predict(table) == pytest.approx(once.predict(table))
    assert twice.metrics_.model.median_error == pytest.approx(once.metrics_.model.median_error)


@pytest.mark.parametrize(
    ("levels", "replicates", "are_numbered"),
    [((6, 1), 3, False), ((2, 2), 3, False), ((6, 6), 4, False), ((6, 5), 3, True)],
)
def test_a_cell_of_a_design_whose_replicates_agree_is_real(levels, replicates, are_numbered):
    first, second, number = np.indices((*levels, replicates)).reshape(3, -1)
    truth = np.where((first == 1) & (second == levels[1] - 1), 10, 100)
    design = pd.DataFrame({"strain": [f"s{n}" for n in first], "drug": [f"d{n}" for n in second]})
    if are_numbered:
        design["rep"] = number + 1
    model = RobustSVR().fit(design, truth + np.random.default_rng(0).normal(0, 2, len(truth)))
    assert np.abs(model.predict(design) - truth).max() < 5


@pytest.mark.parametrize("bad", [0, 3])
def test_a_badly_made_standard_is_flagged_though_its_replicates_agree(bad):
    drug, dose, _ = np.indices((4, 6, 3)).reshape(3, -1)
    design, is_bad = (
        pd.DataFrame({"drug": [f"d{n}" for n in drug], "dose": dose}),
        (drug == 1) & (dose == bad),
    )
    y = (100 - (8 + 2 * drug) * dose) * np.where(is_bad, 10, 1) + np.random.default_rng(0).normal(0, 2, 72)
    assert RobustSVR().fit(design, y).outliers_[is_bad].all()


def test_a_load_that_runs_every_fourth_hour_is_kept():
    time = pd.date_range("2025-01-06", periods=1500, freq="15min")
    y = 5 + 20 * (time.hour % 4 == 0) + np.random.default_rng(0).normal(0, 0.5, 1500)
    assert RobustSVR().fit(pd.DataFrame({"time": time}), y).outliers_.mean() < 0.005


def test_two_dozen_samples_each_get_their_own_gain():
    rng, sample, amount = np.random.default_rng(0), np.arange(120) // 5, np.tile([1.0, 2, 5, 10, 20], 24)
    truth = rng.lognormal(2, 1.3, 24)[sample] * amount
    table = pd.DataFrame({"solution": [f"s{number}" for number in sample], "amount": amount})
    model = RobustSVR().fit(table, truth * rng.normal(1, 0.02, 120))
    assert np.median(np.abs(model.predict(table) / truth - 1)) < 0.01


@pytest.mark.parametrize("is_sorted", [False, True])
def test_errors_hold_for_many_shops_with_few_rows_each(is_sorted):
    rng = np.random.default_rng(0)
    effects = rng.normal(0, 5, 45)

    def rows(shops):
        x = rng.uniform(size=len(shops))
        y = effects[shops] + 40 * x + rng.normal(size=len(shops))
        return pd.DataFrame({"shop": [f"shop {number}" for number in shops], "x": x, "y": y})

    shops, new = np.arange(450) // 10, rows(rng.integers(45, size=1000))
    model = RobustSVR().fit(rows(shops if is_sorted else rng.permutation(shops)), "y")
    real = model.judge(new, "y").summary
    assert real.median_error < 1
    assert real.coverage > 0.8
    assert model.metrics_.model.median_error == pytest.approx(real.median_error, rel=0.25)
