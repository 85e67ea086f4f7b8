from operator import mul

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, DotProduct, Matern

from rsvr.core.fitting.auto import exact
from rsvr.core.fitting.auto.basis import Basis
from rsvr.core.fitting.auto.covariance import negative_log_likelihood
from rsvr.core.fitting.auto.design import Design
from rsvr.core.fitting.auto.drifting import Outlook, with_drift
from rsvr.core.fitting.auto.equations import Equations
from rsvr.core.fitting.auto.likelihood import Likelihood
from rsvr.core.fitting.auto.placement import points_of
from rsvr.core.fitting.auto.prior import Prior
from rsvr.core.fitting.auto.process import Process, neighbourhoods
from rsvr.core.fitting.auto.thinning import thinned
from rsvr.core.fitting.contract import Sample, Task
from rsvr.core.fitting.params import Params
from rsvr.core.model.inputs import Region
from rsvr.core.model.link import Link

RNG = np.random.default_rng(0)
X = np.c_[
    RNG.normal(size=(60, 2)) * [1, 100] + [0, 1e4], RNG.lognormal(0, 2, 60), np.sort(RNG.uniform(0, 9, 60))
]
SAMPLE = Sample(X, np.exp(np.sin(X[:, 0]) + RNG.normal(0, 0.2, 60)), RNG.uniform(0.5, 2, 60), Task(time=3))
REGION = Region(np.array([0]), np.array([0.0]), np.array([1.0]))


def first_guess(params, *features):
    return Prior.first_guess(Design.of(X, SAMPLE.features, *features), SAMPLE.y, Link(), params)


def shaken(prior):
    rng = np.random.default_rng(1)
    return prior.moved({name: mean + rng.normal(0, 0.3, mean.shape) for name, mean in prior.means.items()})


EVERYTHING = shaken(first_guess(Params(), (REGION,), True).drifting(SAMPLE))


@pytest.mark.parametrize(
    "prior",
    [EVERYTHING, shaken(first_guess(Params(C=5))), shaken(first_guess(Params(kernel="matern", tau=2)))],
)
def test_the_gradient_equals_finite_differences(prior):
    loss = Likelihood(prior, SAMPLE, 25).penalised
    gradient = loss(prior)[1]
    for name, mean in prior.means.items():
        step = 1e-5 * np.random.default_rng(2).normal(size=mean.shape)
        up, down = (prior.moved({name: prior.values[name] + sign * step}) for sign in (1, -1))
        assert (loss(up)[0] - loss(down)[0]) / 2 == pytest.approx(np.vdot(gradient[name], step), rel=1e-4), (
            name
        )


def test_the_process_equals_scikit_learn():
    prior = Prior.first_guess(Design.of(X, np.arange(1)), SAMPLE.y, Link(), Params())
    points, z = np.stack([X[:, [0]] / width for width in (1, 2, 3, 1)]), prior.transform(SAMPLE.y)
    shapes = RBF(1), Matern(2, nu=1.5), Matern(3, nu=0.5), DotProduct(0, "fixed")
    kernel = sum(map(mul, prior.amplitudes, shapes), ConstantKernel(1))

    def oracle(rows):
        noises = prior.noise / SAMPLE.weights[rows]
        return GaussianProcessRegressor(kernel, alpha=noises, optimizer=None).fit(X[rows, :1], z[rows])

    process = Process(prior, points[:, :50], z[:50], SAMPLE.weights[:50])
    for (mean, variance), known, asked in [
        (process.predict(points[:, 50:]), slice(50), slice(50, 60)),
        (process.leave_one_out(1), slice(49), slice(49, 50)),
    ]:
        expected = oracle(known).predict(X[asked, :1], return_std=True)
        np.testing.assert_allclose([mean, np.sqrt(variance)], expected, rtol=1e-3, atol=1e-6)
    first = points[:, :50].copy(), z[:50], prior.noise / SAMPLE.weights[:50]
    assert negative_log_likelihood(prior.codes, prior.amplitudes, prior.widths, *first)[0] == pytest.approx(
        -oracle(slice(50)).log_marginal_likelihood_value_ - 25 * np.log(2 * np.pi), abs=1e-3
    )


def test_the_networks_place_rows_as_the_tuning_did():
    placed = [network.place(EVERYTHING.inputs(X)) for network in EVERYTHING.empty_networks()]
    np.testing.assert_allclose(placed, points_of(EVERYTHING, X)[:3], atol=1e-10)


def test_the_kalman_smoother_gives_the_drift_of_the_dense_process():
    function, process = exact.solve(EVERYTHING, SAMPLE)
    dense = EVERYTHING.inverse(process.predict(points_of(EVERYTHING, X))[0])
    np.testing.assert_allclose(
        with_drift(function, EVERYTHING, SAMPLE, Outlook()).predict(X), dense, atol=0.01
    )


def test_a_basis_of_every_row_agrees_with_the_exact_solution():
    prior, few = EVERYTHING.lacking("drift", "rate"), SAMPLE.take(slice(30))
    equations = Equations.of(Basis.choose(prior, few.X, 30, 100), few)
    np.testing.assert_allclose(
        equations.function(few, Outlook()).predict(X), exact.solve(prior, few)[0].predict(X), atol=1e-3
    )


def test_neighbourhoods_hold_every_row_once():
    groups = neighbourhoods(np.zeros((2, 103, 4)), 25)
    assert sorted(np.concatenate(groups)) == list(range(103))
    assert {len(group) for group in groups} <= {20, 21}


def test_single_precision_gives_the_same_likelihood_and_gradient():
    prior = EVERYTHING
    points, z = points_of(prior, X), prior.transform(SAMPLE.y)
    double, single = (
        negative_log_likelihood(prior.codes, prior.amplitudes, prior.widths, each, z, np.full(60, 0.05))
        for each in (points, points.astype(np.float32))
    )
    for exactly, roughly in zip(double, single, strict=True):
        np.testing.assert_allclose(roughly, exactly, atol=1e-2 * np.abs(exactly).max())


def test_thinning_keeps_the_columns_that_matter_and_refits_them():
    rng = np.random.default_rng(2)
    A, truth = rng.normal(size=(5000, 40)), np.r_[1, np.zeros(36), 2, -3, 0.5]
    kept = thinned(A.T @ A, truth + rng.normal(0, 1e-3, 40), np.arange(40) > 1, 5000)
    assert np.flatnonzero(kept).tolist() == [0, 1, 37, 38, 39]
    np.testing.assert_allclose(kept, truth, atol=5e-3)
