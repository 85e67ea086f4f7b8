"""What holds for `svr`, `rsvr` and `arrbfn` alike, and what each does of its own."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.integrate import cumulative_trapezoid
from sklearn.kernel_ridge import KernelRidge
from sklearn.svm import SVR

from benchmarks.cases import friedman, load_case
from benchmarks.papers import SINC
from rsvr.core.common.errors import FitError
from rsvr.core.fitting.contract import Sample
from rsvr.core.fitting.params import Params
from rsvr.core.fitting.published import arrbfn, rsvr, svr

each_method = pytest.mark.parametrize("method", [svr, rsvr, arrbfn])
each_refinement = pytest.mark.parametrize("method", [rsvr, arrbfn])
each_kernel = pytest.mark.parametrize(
    "kernel", ["gaussian", "matern", "exponential", "bspline", "tanh", "linear"]
)


def sample_of(X, y):
    return Sample(np.reshape(X, (len(y), -1)).astype(float), np.array(y, float), np.ones(len(y)))


def noisy_surface(rows=80):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 2))
    return sample_of(X, 5 + np.sin(X[:, 0]) + X[:, 1] + 0.1 * rng.normal(size=rows))


def predictions(method, sample, X=None, **params):
    return method.fit(sample, Params(**params)).function.predict(sample.X if X is None else X)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"tau": 2}, {"gamma": 1 / 8}),
        ({"tau": 1, "kernel": "linear"}, {"kernel": "linear"}),
        ({"tau": 5, "kernel": "tanh", "offset": -1}, {"kernel": "sigmoid", "gamma": 1 / 25, "coef0": -1}),
    ],
)
def test_given_params_mean_what_they_do_in_scikit_learn(ours, theirs):
    sample = noisy_surface()
    sample = Sample(sample.X - np.median(sample.X, axis=0), 30 * sample.y, np.linspace(0.5, 2, len(sample)))
    expected = (
        SVR(C=20, epsilon=2, tol=1e-7, **theirs).fit(sample.X, sample.y, sample.weights).predict(sample.X)
    )
    np.testing.assert_allclose(predictions(svr, sample, C=20, epsilon=2, **ours), expected, atol=1e-3)


def test_the_quadratic_loss_with_no_bias_is_kernel_ridge():
    sample, tau = noisy_surface(), np.array([1.0, 3.0])
    expected = (
        KernelRidge(1 / 7, kernel="rbf", gamma=0.5).fit(sample.X / tau, sample.y).predict(sample.X / tau)
    )
    np.testing.assert_allclose(
        predictions(svr, sample, tau=[1, 3], C=7, p=2, bias="none"), expected, atol=1e-4
    )


def test_the_midrange_bias_centres_the_extreme_errors():
    errors = SINC.train.y - predictions(svr, SINC.train, bias="midrange")
    assert errors.max() == pytest.approx(-errors.min())


@pytest.mark.parametrize("loss", [{"epsilon": 0.05}, {"p": 2}, {"p": 3, "knee": 0.2}])
def test_a_weight_counts_as_repeated_rows(loss):
    sample, counts = noisy_surface(30), np.arange(30) % 3 + 1
    weighted = predictions(svr, replace(sample, weights=counts.astype(float)), tau=1, C=2, **loss)
    repeated = predictions(svr, sample.take(np.repeat(np.arange(30), counts)), sample.X, tau=1, C=2, **loss)
    np.testing.assert_allclose(weighted, repeated, atol=1e-4)


@pytest.mark.parametrize(("method", "params"), [(svr, {}), (svr, {"p": 3}), (rsvr, {}), (arrbfn, {})])
def test_the_fit_does_not_depend_on_units(method, params):
    x = np.linspace(0, 10, 40)
    small = predictions(method, sample_of(x, 0.001 * np.sin(x)), **params)
    moved = replace(sample_of(1000 * x + 5e5, 1e6 * np.sin(x) + 3e7), weights=np.full(40, 50.0))
    np.testing.assert_allclose((predictions(method, moved, **params) - 3e7) / 1e6, 1000 * small, atol=1e-5)
    assert np.median(np.abs(1000 * small - np.sin(x))) < 0.2


@each_method
def test_the_params_as_used_give_the_same_model_again(method):
    sample = noisy_surface(40)
    fit = method.fit(sample, Params())
    np.testing.assert_allclose(
        predictions(method, sample, **fit.params.given), fit.function.predict(sample.X)
    )


@each_method
@pytest.mark.parametrize(
    ("X", "y", "expected"),
    [
        (np.arange(20), [7] * 20, [7] * 20),
        (np.arange(20), [0] * 20, [0] * 20),
        ([1, 2], [3, 5], [3, 5]),
        ([1], [3], [3]),
        ([1] * 11, [2] * 9 + [2.1, 50], [2] * 11),
        (np.repeat([1, 2], 8), np.repeat([3, 5], 8), np.repeat([3, 5], 8)),
        (np.eye(6, 40), np.arange(6), np.arange(6)),
        (np.arange(30), np.where(np.arange(30) % 10 == 4, 90, 4), [4] * 30),
    ],
    ids=["constant", "zero", "two rows", "one row", "constant column", "repeats", "wide", "mostly one value"],
)
def test_awkward_tables_get_sensible_models(method, X, y, expected):
    np.testing.assert_allclose(predictions(method, sample_of(X, y)), expected, atol=0.2 * np.max(expected))


@each_method
def test_wild_targets_and_features_leave_the_other_rows_alone(method):
    clean, spoiled = noisy_surface(200), noisy_surface(200)
    spoiled.y[:60] = 1e9
    spoiled.X[60:64, 0] = [1e15, -1e12, 1e6, 1e6]
    assert np.median(np.abs(predictions(method, spoiled, clean.X) - clean.y)) < 0.2


@each_method
@pytest.mark.parametrize("cell", [1e150, -1.7e308])
def test_one_wild_feature_cell_leaves_the_other_rows_alone(method, cell):
    clean, spoiled = noisy_surface(), noisy_surface()
    spoiled.X[7, 0] = cell
    assert np.median(np.abs(predictions(method, spoiled, clean.X) - clean.y)) < 0.15


@each_kernel
def test_one_wild_feature_cell_harms_no_kernel(kernel):
    clean, spoiled = noisy_surface(), noisy_surface()
    spoiled.X[7, 0] = 1e150
    assert np.std(predictions(rsvr, spoiled, clean.X, kernel=kernel) - clean.y) < 0.4


def test_a_wild_feature_cell_does_not_derail_the_published_steps_of_arrbfn():
    spoiled = replace(SINC.train, X=np.where(SINC.train.X == 2, 1e150, SINC.train.X))
    assert spoiled.X.max() == 1e150
    fit = arrbfn.fit(spoiled, Params(C=3, tau=3, epsilon=0.1, learning_rate=0.01, anneal=1, epochs=400))
    assert SINC.rmse(fit.function) < 0.2 * SINC.rmse(fit.start)


@each_method
@pytest.mark.parametrize("rows", [12, 200])
@pytest.mark.parametrize("weight", [1e6, 1e12, 1e-12])
def test_one_wild_weight_leaves_the_other_rows_alone(method, rows, weight):
    x = np.linspace(0, 5, rows)
    sample = sample_of(x, np.sin(x) + np.random.default_rng(0).normal(0, 0.05, rows))
    sample.weights[5] = weight
    assert np.std(predictions(method, sample) - np.sin(x)) < 0.056


@each_kernel
def test_every_kernel_fits_with_no_other_params(kernel):
    sample = noisy_surface()
    assert np.std(predictions(rsvr, sample, kernel=kernel, epochs=20) - sample.y) < 0.35


@each_kernel
def test_a_hopeless_problem_ends_and_is_fitted_or_reported(kernel):
    sample = noisy_surface(100)
    sample = replace(sample, X=sample.X * [1e4, 1e-3] + [1e5, 0])
    fit = svr.fit(sample, Params(kernel=kernel, C=1e6, tau=1))
    error = np.std(fit.function.predict(sample.X) - sample.y)
    assert error < 1.1 * sample.y.std()
    assert ("stopped early" in "".join(fit.warnings)) == (kernel == "linear")


@pytest.mark.parametrize("params", [{"tau": 1e-300}, {"C": 1e300}])
def test_numbers_that_would_overflow_are_refused(params):
    with pytest.raises(FitError, match=f"extreme values in .*{next(iter(params))}"):
        svr.fit(noisy_surface(), Params(**params))


@each_refinement
@pytest.mark.parametrize("rate", [10, 1e6, 1e300])
def test_a_learning_rate_that_diverges_is_named(method, rate):
    with pytest.raises(FitError, match="diverged with learning_rate"):
        method.fit(SINC.train, Params(tau=3, C=3, learning_rate=rate))


@each_refinement
def test_each_epoch_is_recorded_and_the_test_rows_steer_nothing(method):
    params = Params(tau=3, C=3, epochs=30, tolerance=0)
    fit = method.fit(SINC.train, params, SINC.test)
    assert len(fit.history) == 30
    assert fit.history[-1].test_rmse == pytest.approx(SINC.rmse(fit.function))
    assert SINC.rmse(method.fit(SINC.train, params).function) == SINC.rmse(fit.function)

    tolerance = fit.history[9].cost * 1.0001
    stopped = method.fit(SINC.train, params.model_copy(update={"tolerance": tolerance}))
    assert stopped.history[-1].cost < tolerance
    assert len(stopped.history) <= 10


@each_refinement
def test_the_refinement_gains_on_one_sided_outliers(method):
    case, fractions = friedman(600, columns=5, spoiled=0), []
    sample = sample_of(case.X, case.y + 20 * (np.arange(600) % 5 == 0))
    fit = method.fit(sample, Params(), None, lambda stage, fraction: fractions.append(fraction))
    assert case.error(fit.function.predict(case.X_test)) < 0.97 * case.error(fit.start.predict(case.X_test))
    assert np.all(np.diff(fractions) > -1e-12)
    assert fractions[-1] == 1


@each_refinement
@pytest.mark.parametrize("table", ["yacht", "concrete"])
def test_the_refinement_is_no_worse_than_its_start_on_public_tables(method, table, public_data):
    case = load_case(public_data, table, "shifted")
    fit = method.fit(sample_of(case.X, case.y), Params())
    assert case.error(fit.function.predict(case.X_test)) < min(
        1.03 * case.error(fit.start.predict(case.X_test)), 0.5
    )


def test_rsvr_gives_the_same_fit_when_its_kernel_matrix_is_not_kept(monkeypatch):
    kept = predictions(rsvr, SINC.train, epochs=5, learning_rate=0.03)
    monkeypatch.setattr(rsvr, "_MOST_KEPT_ENTRIES", 0)
    monkeypatch.setattr(rsvr, "_BLOCK_ENTRIES", 100)
    np.testing.assert_allclose(predictions(rsvr, SINC.train, epochs=5, learning_rate=0.03), kept, atol=1e-12)


def test_rsvr_keeps_the_published_outlier_fraction_unless_the_rows_contradict_it():
    params, spoiled = Params(learning_rate=0.001, epochs=1), noisy_surface(200)
    spoiled.y[::5] += 20
    assert rsvr.fit(SINC.train, params).params.outlier_fraction == 0.05
    assert rsvr.fit(spoiled, params).params.outlier_fraction > 0.2


@pytest.mark.parametrize("knee", [0.1, 1.5])
def test_the_tanh_cost_is_the_integral_of_its_influence(knee):
    errors = np.linspace(0, -3 * knee, 3001)
    integral = cumulative_trapezoid([rsvr.influence(error, knee) for error in errors], errors, initial=0)
    np.testing.assert_allclose(rsvr.costs(errors, knee), integral, atol=1e-3 * knee**2)


def test_the_gradient_of_arrbfn_matches_finite_differences():
    rng, sample = np.random.default_rng(0), noisy_surface(30)
    nodes, weights = rng.uniform(0.5, 1.5, (4, 5)), rng.uniform(0.5, 2, 30)

    def cost(nodes):
        squares = ((sample.X[:, :, None] - nodes[2:]) ** 2).sum(axis=1)
        return weights @ arrbfn.costs(sample.y - np.exp(-squares / (2 * nodes[1] ** 2)) @ nodes[0], 3.0)

    nudges = 1e-6 * np.eye(nodes.size).reshape(-1, *nodes.shape)
    descent, _ = arrbfn.steepest_descent(nodes, sample.X, sample.y, weights, 3.0)
    slopes = [(cost(nodes - nudge) - cost(nodes + nudge)) / 2e-6 for nudge in nudges]
    np.testing.assert_allclose(descent.ravel(), slopes, atol=1e-6)


def test_the_jacobian_of_arrbfn_gives_its_gradient():
    rng, sample = np.random.default_rng(0), noisy_surface(30)
    nodes = rng.uniform(0.5, 1.5, (4, 5))
    descent, errors = arrbfn.steepest_descent(nodes, sample.X, sample.y, sample.weights, np.inf)
    np.testing.assert_allclose(errors @ arrbfn.jacobian(nodes, sample.X), descent.ravel())
