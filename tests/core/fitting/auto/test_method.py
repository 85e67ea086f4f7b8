import numpy as np
import polars as pl
import pytest
from sklearn.kernel_ridge import KernelRidge

from benchmarks.cases import friedman, load_case, spoil
from benchmarks.faults import FAULTS
from benchmarks.papers import SINC
from rsvr import RobustSVR
from rsvr.core.common.progress import silent
from rsvr.core.fitting.auto.process.screening import useful_features
from rsvr.core.fitting.contract import Sample

pytestmark = pytest.mark.filterwarnings("ignore::rsvr.core.estimators.FitWarning")

MOST_ERROR = {
    "clean": 0.025,
    "30% shifted up": 0.028,
    "30% are -200": 0.03,
    "30% unit slips, ×10 or ×1000": 0.031,
    "stuck for 25% of a curve": 0.028,
    "stuck for 30% of a surface": 0.034,
    "a shifted run, 15% of a curve": 0.024,
    "a shifted run, 15% of a surface": 0.028,
    "6 wild feature values, 10% shifted": 0.025,
    "a skewed target, 10% shifted": 0.053,
    "a target that is 80% zero, 10% shifted": 0.22,  # a few test rows lie past the last sound one that is not
    "no noise, clean": 1e-4,
    "no noise, 20% shifted": 1e-4,
    "growing noise, 10% shifted": 0.037,
    "a narrow real peak, clean": 0.027,
    "a narrow real peak, 10% shifted": 0.026,
    "a rare category, 10% shifted": 0.053,
    "40 columns, 5 of use, 10% shifted": 0.13,
}


def fitted(x, y, **params):
    return RobustSVR(**params).fit(np.reshape(x, (len(y), -1)), y)


def flagged(model):
    return np.flatnonzero(model.outliers_).tolist()


@pytest.mark.parametrize("name", FAULTS)
def test_holds_under_each_kind_of_fault(name):
    case = FAULTS[name](100)
    model = fitted(case.X, case.y)
    assert case.error(model.predict(case.X_test)) < MOST_ERROR[name]
    assert model.outliers_[~case.spoiled].mean() < 0.004
    if case.spoiled.any() and "stuck" not in name:  # a stuck sensor is sometimes right
        assert model.outliers_[case.spoiled].mean() > 0.97


@pytest.mark.parametrize(
    ("name", "most_error"),
    [
        ("stuck for 25% of a curve", 0.047),
        ("stuck for 30% of a surface", 0.09),
        ("a shifted run, 15% of a curve", 0.024),
        ("a shifted run, 15% of a surface", 0.035),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_faults_that_last_stay_out_of_the_fit(name, most_error, seed):
    case = FAULTS[name](seed)
    assert case.error(fitted(case.X, case.y).predict(case.X_test)) < most_error


def test_the_published_sinc_data():
    model = fitted(SINC.train.X, SINC.train.y)
    assert flagged(model) == [13, 25, 36]
    assert SINC.rmse(model.model_.function) < 1e-5


def test_a_wild_last_row_of_a_noiseless_line():
    model = fitted(np.arange(1, 17), [*range(1, 16), 1000])
    assert model.predict([[16]]) == pytest.approx(16, abs=0.01)
    assert flagged(model) == [15]
    assert flagged(fitted(np.arange(30), 2 * np.arange(30) + 1)) == []


@pytest.mark.parametrize("rows", [[3, 11, 20], [10, 11, 12], [27, 28, 29]])
def test_a_constant_with_three_wrong_rows(rows):
    y = np.where(np.isin(np.arange(30), rows), 90, 4)
    model = fitted(np.arange(30), y)
    assert flagged(model) == rows
    np.testing.assert_allclose(model.predict(np.arange(30)[:, None]), 4)


@pytest.mark.parametrize(
    "curve",
    [lambda x: np.sin(x**2 / 2), lambda x: np.abs(x - 5), lambda x: 1.0 * (x > 5), lambda x: np.exp(x)],
    ids=["chirp", "kink", "step", "steep"],
)
def test_sharp_but_real_shapes_are_kept(curve):
    rng = np.random.default_rng(3)
    x = np.sort(rng.uniform(0, 10, 300))
    model = fitted(x, curve(x) + rng.normal(0, 0.05 * curve(x).std(), 300))
    assert len(flagged(model)) <= 3
    assert np.std(model.predict(x[:, None]) - curve(x)) < 0.15 * curve(x).std()


@pytest.mark.parametrize("seed", range(25))
def test_any_small_awkward_table_gives_a_finite_model(seed):
    rng = np.random.default_rng(seed)
    rows, width = rng.choice([2, 3, 5, 12, 40]), rng.choice([1, 2, 6, 50])
    X = rng.choice([0, 1, 1e6]) + np.round(rng.normal(size=(rows, width)), rng.choice([0, 6]))
    y = [X[:, 0], np.zeros(rows), rng.standard_cauchy(rows) ** 3, X[:, 0] > X.mean(), rng.normal(size=rows)]
    model = fitted(X, y[seed % 5] * 10.0 ** rng.integers(-9, 9))
    bounds, predictions = model.predict_interval(X + 0.1), model.predict(X + 0.1)
    assert np.isfinite(bounds).all()
    assert ((bounds[:, 0] <= predictions) & (predictions <= bounds[:, 1])).all()


def test_the_fit_does_not_depend_on_units_and_is_repeatable():
    x = np.linspace(0, 6, 40)[:, None]
    y = np.sin(x[:, 0]) + np.random.default_rng(0).normal(0, 0.05, 40)
    small, large = fitted(x, 1e-3 * y), fitted(1000 * x + 5e4, 1e6 * y + 1e7)
    np.testing.assert_allclose(1e3 * small.predict(x), (large.predict(1000 * x + 5e4) - 1e7) / 1e6, atol=1e-4)
    np.testing.assert_array_equal(small.predict(x), fitted(x, 1e-3 * y).predict(x))


def test_given_values_are_kept_and_mean_what_they_do_for_kernel_ridge():
    x = np.linspace(0, 10, 80)[:, None]
    y = np.sin(2 * x[:, 0]) + np.random.default_rng(0).normal(0, 0.1, 80)
    model = fitted(x, y, kernel="gaussian", tau=0.7, C=0.5, outlier_fraction=0)
    assert model.params_ == {"kernel": "gaussian", "tau": 0.7, "C": 0.5, "outlier_fraction": 0}
    oracle = KernelRidge(alpha=2, kernel="rbf", gamma=1 / (2 * 0.7**2)).fit(x, y - y.mean())
    np.testing.assert_allclose(model.predict(x), oracle.predict(x) + y.mean(), atol=0.08)


@pytest.mark.parametrize("kernel", ["gaussian", "matern", "exponential", "bspline", "tanh", "linear"])
def test_every_kernel_ignores_wrong_rows(kernel):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(200, 2))
    truth, bad = X @ [2, -1], np.arange(200) % 5 == 0
    model = fitted(X, truth + rng.normal(0, 0.05, 200) + 4 * bad, kernel=kernel)
    assert np.std(model.predict(X) - truth) < 0.045
    assert model.outliers_[bad].all()


def test_a_large_table_gains_from_all_its_rows_with_few_centres():
    small, large = friedman(2000), friedman(20_000)
    model = fitted(large.X, large.y)
    error = large.error(model.predict(large.X_test))
    assert error < 0.6 * small.error(fitted(small.X, small.y).predict(small.X_test))
    assert np.mean(model.outliers_ != large.spoiled) < 0.002
    assert model.model_.summary.centres <= 320


def test_a_hundred_thousand_rows_are_fitted_judged_and_measured():
    case = friedman(100_000)
    model = fitted(case.X, case.y)
    assert case.error(model.predict(case.X_test)) < 0.01
    assert np.mean(model.outliers_ != case.spoiled) < 0.0005
    assert model.metrics_.model.trusted_rmse == pytest.approx(1, rel=0.05)  # the noise
    lower, upper = model.predict_interval(case.X_test).T
    new = case.y_test + np.random.default_rng(1).normal(size=len(lower))
    assert np.mean((lower <= new) & (new <= upper)) == pytest.approx(0.9, abs=0.02)


def natural(folder, name):
    values = pl.read_csv(folder / "natural" / f"{name}.csv").to_numpy()
    return values[:, 0], values[:, 1]


def test_belgian_phones(public_data):
    year, calls = natural(public_data, "belgian_phones")
    model = fitted(year, calls)
    assert model.outliers_[(year >= 64) & (year <= 69)].all()
    assert model.predict(year[:, None]).max() < 35


@pytest.mark.parametrize("name", ["mcycle", "hahn1"])
def test_uneven_noise_is_not_taken_for_faults(public_data, name):
    assert fitted(*natural(public_data, name)).outliers_.mean() <= 0.01


def test_a_standing_wind_turbine_is_flagged(public_data):
    wind, power = natural(public_data, "wind_turbine")
    outliers = fitted(wind, power).outliers_
    assert outliers[(power <= 0) & (wind > 5)].mean() > 0.99
    assert outliers.mean() < 0.1


def test_spoiled_concrete(public_data):
    case = load_case(public_data, "concrete", "shifted")
    assert case.error(fitted(case.X, case.y).predict(case.X_test)) < 0.3


def test_a_capped_target_keeps_its_cap_among_outliers_on_both_sides():
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(600, 2))
    sound = np.minimum(np.exp(3 * X[:, 0] * X[:, 1] + rng.normal(0, 0.4, 600)), 7)
    y, spoiled = spoil(sound, 0.1, (-1, 1), rng)
    assert fitted(X, y).outliers_[(sound == 7) & ~spoiled].mean() < 0.03


def test_a_shifted_run_that_begins_with_a_change_of_setting():
    rng = np.random.default_rng(0)
    setting = np.repeat(rng.permutation(np.tile(np.arange(5.0), 3)), 40) + rng.normal(0, 0.15, 600)
    run = np.arange(600) // 40 == 7
    model = fitted(setting, 2 * setting + rng.normal(0, 0.1, 600) + 3 * run)
    assert (model.outliers_ == run).mean() > 0.99


def test_a_wide_table_is_screened_and_still_takes_every_column():
    case = friedman(600, 60)
    model = fitted(case.X, case.y)
    assert case.error(model.predict(case.X_test)) < 0.14
    relevance = model.model_.summary.metrics.relevance
    assert set(sorted(relevance, key=relevance.get)[-5:]) == {"x0", "x1", "x2", "x3", "x4"}


def test_screening_keeps_a_u_shaped_effect_among_many_idle_columns():
    case = friedman(1000, 150, spoiled=0)
    kept = useful_features(Sample(case.X, case.y, np.ones(1000)), np.arange(150), silent)
    assert kept[:5].tolist() == [0, 1, 2, 3, 4]
    assert len(kept) <= 18
