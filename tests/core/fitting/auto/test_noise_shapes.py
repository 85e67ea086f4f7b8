"""Targets whose errors are relative, skewed, counted, rounded or at a floor; and what lies past the data."""

import numpy as np
import pytest
from scipy.stats import t as student

from rsvr import RobustSVR

pytestmark = pytest.mark.filterwarnings("ignore::rsvr.core.estimators.FitWarning")


def fitted(x, y, **options):
    return RobustSVR(**options).fit(np.reshape(x, (len(y), -1)), y)


def column(*values):
    return np.array(values, dtype=float).reshape(-1, 1)


def coverage(model, x, y):
    lower, upper = model.predict_interval(column(x)).T
    return np.mean((lower <= y) & (y <= upper))


def test_a_dilution_series_over_six_decades():
    x = np.repeat(np.geomspace(1e-3, 1e3, 13), 3)
    y = 5 * x * np.random.default_rng(0).normal(1, 0.03, 39)
    y[[4, 25]] *= [10, 0.1]
    model, asked = fitted(x, y), column(0.002, 200, 2000)
    assert np.flatnonzero(model.outliers_).tolist() == [4, 25]
    assert set(model.verdicts_.reason[[4, 25]]) == {"unit_slip"}
    np.testing.assert_allclose(model.predict(asked), [0.01, 1000, 10_000], rtol=0.015)
    assert model.out_of_range(asked).tolist() == [False, False, True]


@pytest.mark.parametrize(("x", "power"), [(np.arange(1.0, 13), 4), (np.geomspace(0.1, 100, 12), 3)])
def test_a_dozen_exact_points_of_a_steep_power_law(x, power):
    model = fitted(x, 2 * x**power)
    assert not model.outliers_.any()
    np.testing.assert_allclose(model.predict(column(x)), 2 * x**power, rtol=0.001)


def test_lognormal_noise_gives_lopsided_intervals_and_the_mean_or_the_median():
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 10, 1000)
    y = 3 * x * rng.lognormal(0, 0.8, 1000) + 0.01
    model = fitted(x, y)
    assert model.outliers_.mean() < 0.01
    np.testing.assert_allclose(model.predict_interval(column(5))[0], [4.0, 56], rtol=0.25)
    assert model.predict(column(x)).sum() == pytest.approx(y.sum(), rel=0.04)
    assert fitted(x, y, estimate="median").predict(column(5)) == pytest.approx(15, rel=0.04)


def test_sparse_counts():
    rng = np.random.default_rng(2)
    x = rng.uniform(size=1000)
    y = rng.poisson(0.6 * x)
    model = fitted(x, y)
    assert not model.outliers_.any()
    assert model.predict(column(0.9)) == pytest.approx(0.54, rel=0.1)
    assert model.predict(column(x)).sum() == pytest.approx(y.sum(), rel=0.06)
    assert model.predict_interval(column(0.9))[0, 0] == 0
    assert 0.88 < coverage(model, x, rng.poisson(0.6 * x)) < 0.99


def test_a_sensor_that_rounds_to_whole_degrees():
    x = np.arange(300.0)
    model = fitted(x, np.rint(20.2 + 0.5 * np.sin(x / 50) + np.random.default_rng(3).normal(0, 0.15, 300)))
    assert not model.outliers_.any()
    assert np.diff(model.predict_interval(column(x))).min() > 0.5


def test_zeros_by_night_do_not_narrow_the_day_or_hide_faults_by_night():
    rng = np.random.default_rng(4)
    sun = np.maximum(np.sin(np.arange(960) * np.pi / 12) - 0.1, 0) * rng.uniform(300, 900, 960)
    y, new = 0.1 * sun * rng.normal(1, 0.05, (2, 960))
    wrong = np.flatnonzero(sun == 0)[::40]
    y[wrong] = rng.uniform(20, 50, len(wrong))
    model = fitted(sun, y)
    assert np.flatnonzero(model.outliers_).tolist() == wrong.tolist()
    assert coverage(model, sun[sun > 0], new[sun > 0]) == pytest.approx(0.9, abs=0.06)


def test_a_price_that_is_too_low_is_found_as_readily_as_one_too_high():
    rng = np.random.default_rng(5)
    X = rng.normal(size=(1500, 3))
    price = 4e5 * np.exp(X @ [0.4, 0.2, 0.1] + rng.normal(0, 0.2, 1500))
    price[::100] /= 10
    model = fitted(X, price)
    assert model.outliers_[::100].all()
    assert model.outliers_.sum() <= 18
    assert model.judge(X, np.zeros(1500)).outlier.mean() > 0.97


def test_the_job_says_when_flagged_rows_hold_much_of_the_total():
    rng = np.random.default_rng(6)
    x, large = rng.uniform(20, 60, 500), np.arange(500) % 12 == 0
    y = 100 * x + rng.normal(0, 200, 500) + large * rng.uniform(2e4, 4e4, 500)
    summary = fitted(x, y).model_.summary
    assert summary.data.flagged_share_of_total == pytest.approx(y[large].sum() / y.sum())
    assert f"hold {y[large].sum() / y.sum():.0%} of the total" in summary.warnings[-1]


def test_a_line_goes_on_with_an_interval_like_that_of_least_squares():
    x = np.linspace(0, 10, 50)
    assert fitted(x, 2 * x).predict(column(20)) == pytest.approx(40, rel=1e-3)
    exact = 2 * student.ppf(0.95, 48) * 0.5 * np.sqrt(1 + 1 / 50 + 36 / np.sum((x - 5) ** 2))
    for seed in range(4):
        model = fitted(x, 2 * x + np.random.default_rng(seed).normal(0, 0.5, 50))
        assert model.predict(column(20)) == pytest.approx(40, rel=0.035)
        assert 0.7 < np.diff(model.predict_interval(column(11)))[0, 0] / exact < 2


def test_intervals_between_standards_are_like_those_at_them_but_wide_in_a_hole():
    rng = np.random.default_rng(7)
    dose = np.repeat([0, 0.94, 1.88, 3.75, 7.5, 15, 30], 3)
    model = fitted(dose, 0.5 + 7.5 / (1 + (dose / 3) ** 3) + rng.normal(0, 0.3, 21))
    at_15, between, at_30 = np.diff(model.predict_interval(column(15, 22, 30)))[:, 0]
    assert between < 1.5 * max(at_15, at_30)
    assert not model.out_of_range(column(22))[0]

    x = np.r_[rng.uniform(0, 6, 100), rng.uniform(24, 30, 100)]
    model = fitted(x, np.sin(2 * x) + rng.normal(0, 0.05, 200))
    near, in_the_hole = np.diff(model.predict_interval(column(3, 15)))[:, 0]
    assert in_the_hole > 5 * near
    assert model.out_of_range(column(3, 15)).tolist() == [False, True]


def test_intervals_from_six_rows_hold():
    x, held = np.linspace(0, 10, 6), []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        new = rng.uniform(0, 10, 200)
        held.append(coverage(fitted(x, 2 * x + rng.normal(size=6)), new, 2 * new + rng.normal(size=200)))
    assert 0.83 < np.mean(held) < 0.98


def test_flagged_rows_carry_their_reasons_and_a_probability_that_agrees_with_the_verdict():
    rng = np.random.default_rng(8)
    x = rng.uniform(0, 10, 300)
    y = 50 + 2 * x + rng.normal(0, 0.5, 300)
    y[[10, 50, 90, 130]] = y[10] + 15, -999, y[90] * 1000, 9999
    verdicts = fitted(x, y).verdicts_
    assert verdicts.reason[verdicts.outlier].tolist() == ["spike", "sentinel", "unit_slip", "sentinel"]
    assert (verdicts.outlier == (verdicts.probability > 0.5)).all()
    assert verdicts.residual[10] == pytest.approx(15, abs=0.6)
    assert np.mean((verdicts.lower <= y) & (y <= verdicts.upper)) == pytest.approx(0.98, abs=0.01)


@pytest.mark.parametrize(("levels", "decades", "seed"), [(8, 6, 20), (13, 6, 21), (9, 4, 22)])
def test_a_dose_response_holds_between_doses_that_are_decades_apart(levels, decades, seed):
    def response(dose):
        return 100 / (1 + (dose / 3) ** 1.2)

    steps = np.logspace(-decades / 2, decades / 2, 2 * levels - 1)
    dose = np.repeat(steps[::2], 3)
    y = response(dose) + np.random.default_rng(seed).normal(0, 2, len(dose))
    y[len(y) // 2] += 40
    model = fitted(dose, y)
    assert np.flatnonzero(model.outliers_).tolist() == [len(y) // 2]
    np.testing.assert_allclose(model.predict(column(steps)), response(steps), atol=6)


def test_rain_on_a_third_of_the_days_is_no_fault():
    rng = np.random.default_rng(23)
    humidity = rng.uniform(size=800)
    rain = (rng.random(800) < 0.1 + 0.5 * humidity) * rng.exponential(1 + 6 * humidity)
    model = fitted(humidity, rain.round(1))
    assert model.outliers_.mean() < 0.01
    assert model.predict(column(humidity)).sum() == pytest.approx(rain.sum(), rel=0.1)


def test_a_meter_that_counts_in_tens():
    rng = np.random.default_rng(24)
    x = rng.uniform(0, 10, 300)
    assert not fitted(x, np.round(100 + 2 * x + rng.normal(0, 2, 300), -1)).outliers_.any()


def test_rare_counts_are_kept_among_wrong_rows():
    rng = np.random.default_rng(5)
    x, wrong = rng.uniform(size=600), np.arange(600) % 25 == 3
    y = rng.poisson(0.15 * x) + wrong * rng.uniform(6, 12, 600)
    model = RobustSVR().fit(x[:, None], y)
    np.testing.assert_array_equal(model.outliers_, wrong)
    assert model.predict(x[:, None]).sum() == pytest.approx(y[~wrong].sum(), rel=0.05)
