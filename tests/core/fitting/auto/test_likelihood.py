from dataclasses import replace
from operator import mul

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, DotProduct, Matern

from rsvr.core.fitting.auto.process.conditioning import Process, neighbourhoods
from rsvr.core.fitting.auto.process.covariance import negative_log_likelihood
from rsvr.core.fitting.auto.process.design import Design
from rsvr.core.fitting.auto.process.drift import Extrapolation, drift_of, left_out
from rsvr.core.fitting.auto.process.likelihood import Likelihood
from rsvr.core.fitting.auto.process.placement import points_of
from rsvr.core.fitting.auto.process.prior import Prior
from rsvr.core.fitting.auto.solving import exact
from rsvr.core.fitting.auto.solving.basis import Basis
from rsvr.core.fitting.auto.solving.equations import Equations
from rsvr.core.fitting.contract import Plan, Sample
from rsvr.core.fitting.noise.estimate import Totals
from rsvr.core.fitting.params import Params
from rsvr.core.model.function import UNBOUNDED, Function
from rsvr.core.model.inputs import Region
from rsvr.core.model.link import Link

RNG = np.random.default_rng(0)
X = np.c_[
    RNG.normal(size=(60, 2)) * [1, 100] + [0, 1e4], RNG.lognormal(0, 2, 60), np.sort(RNG.uniform(0, 9, 60))
]
SAMPLE = Sample(
    X, np.exp(np.sin(X[:, 0]) + RNG.normal(0, 0.2, 60)), RNG.uniform(0.5, 2, 60), Plan("log", time=3)
)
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
    member, process = exact.solve(EVERYTHING, SAMPLE)
    dense = EVERYTHING.inverse(process.predict(points_of(EVERYTHING, X))[0])
    for_the_median = replace(SAMPLE, plan=replace(SAMPLE.plan, estimate="median"))  # it meets no total
    totals = Totals(EVERYTHING.link, UNBOUNDED)
    drift = drift_of(EVERYTHING, for_the_median, member.predict(X), totals, Extrapolation())
    np.testing.assert_allclose(Function((member,), drift).predict(X), dense, atol=0.01)


def test_the_smoother_leaves_each_row_out_as_a_dense_solve_does():
    prior, weights = EVERYTHING, SAMPLE.weights * (np.arange(60) % 7 > 0)
    residuals = SAMPLE.y - np.median(SAMPLE.y[weights > 0])
    means, variances = left_out(prior, replace(SAMPLE, weights=weights), residuals, 0.1)
    covariance = np.exp(-np.abs(X[:, 3, None] - X[:, 3])[..., None] * prior.rates) @ prior.drifts
    for row in range(60):
        others = np.flatnonzero(weights * (np.arange(60) != row))
        known = covariance[np.ix_(others, others)] + np.diag(0.1 / weights[others])
        shares = np.linalg.solve(known, covariance[others, row])
        assert means[row] == pytest.approx(shares @ residuals[others], abs=1e-6)
        assert variances[row] == pytest.approx(
            covariance[row, row] - shares @ covariance[others, row], abs=1e-6
        )


def test_a_basis_of_every_row_agrees_with_the_exact_solution():
    prior, few = EVERYTHING.lacking("drift", "rate"), SAMPLE.take(slice(30))
    basis = Basis.choose(prior, few, 30, 100)
    member = basis.member(Equations.of(basis, few).solve())
    np.testing.assert_allclose(member.predict(X), exact.solve(prior, few)[0].predict(X), atol=1e-3)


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
