from operator import mul

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, Matern

from rsvr.core.common.progress import silent
from rsvr.core.fitting.auto import exact, streaming
from rsvr.core.fitting.auto.covariance import group_surprise
from rsvr.core.fitting.auto.evidence import Evidence
from rsvr.core.fitting.auto.prior import Placement, Prior
from rsvr.core.fitting.auto.process import Process, neighbourhoods
from rsvr.core.fitting.auto.trust import Trust
from rsvr.core.fitting.contract import Sample
from rsvr.core.fitting.params import Params

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 3)) * [1, 100, 0.01] + [0, 1e4, 0]
SAMPLE = Sample(X, np.exp(np.sin(X[:, 0]) + RNG.normal(0, 0.2, 60)), RNG.uniform(0.5, 2, 60))


def shaken(params):
    prior, rng = Prior.first_guess(X, SAMPLE.y, params).rescaled_to(SAMPLE.y), np.random.default_rng(1)
    return prior.moved({name: mean + rng.normal(0, 0.3, mean.shape) for name, mean in prior.means.items()})


@pytest.mark.parametrize("params", [Params(), Params(C=5), Params(kernel="matern", tau=2)], ids=str)
def test_the_gradient_equals_finite_differences(params):
    prior = shaken(params)
    surprise = Evidence(prior, SAMPLE, 25).surprise
    gradient = surprise(prior)[1]
    for name, mean in prior.means.items():
        step = 1e-5 * np.random.default_rng(2).normal(size=mean.shape)
        up, down = (prior.moved({name: prior.values[name] + sign * step}) for sign in (1, -1))
        change = (surprise(up)[0] - surprise(down)[0]) / 2
        assert change == pytest.approx(np.vdot(gradient[name], step), rel=1e-4), name


def test_the_process_equals_scikit_learn():
    prior = Prior.first_guess(X, SAMPLE.y, Params())
    points, evened = np.stack([X[:, [0]] / width for width in (1, 2, 3)]), prior.even(SAMPLE.y)
    shapes = RBF(1), Matern(2, nu=1.5), Matern(3, nu=0.5)
    kernel = sum(map(mul, prior.amplitudes, shapes), ConstantKernel(1))

    def oracle(rows):
        noises = prior.noise / SAMPLE.weights[rows]
        return GaussianProcessRegressor(kernel, alpha=noises, optimizer=None).fit(X[rows, :1], evened[rows])

    process = Process(prior, points[:, :50], evened[:50], SAMPLE.weights[:50])
    for (mean, variance), known, asked in [
        (process.predict(points[:, 50:]), slice(50), slice(50, 60)),
        (process.leave_one_out(1), slice(49), slice(49, 50)),
    ]:
        expected = oracle(known).predict(X[asked, :1], return_std=True)
        np.testing.assert_allclose([mean, np.sqrt(variance)], expected, rtol=1e-3, atol=1e-6)
    evidence = oracle(slice(50)).log_marginal_likelihood_value_
    first = points[:, :50].copy(), evened[:50], prior.noise / SAMPLE.weights[:50]
    assert group_surprise(prior.codes, prior.amplitudes, *first)[0] == pytest.approx(
        -evidence - 25 * np.log(2 * np.pi), abs=1e-3
    )


def test_the_network_places_rows_as_the_tuning_did():
    prior = shaken(Params())
    placed = [network.place(X) for network in prior.empty_networks()]
    np.testing.assert_allclose(placed, Placement(prior, X).points, atol=1e-10)


def test_streaming_agrees_with_the_exact_solution():
    few = SAMPLE.take(slice(36))  # so few that streaming keeps every centre too
    prior, trust = shaken(Params()), Trust(few.weights * (np.arange(36) % 9 > 0), [], 0.5)
    whole = exact.solve(prior, few, trust)[0]
    streamed = streaming.solve(prior, few, np.arange(36), trust, silent)[0]
    np.testing.assert_allclose(streamed.predict(X), whole.predict(X), atol=1e-5)


def test_neighbourhoods_hold_every_row_once():
    groups = neighbourhoods(np.zeros((2, 103, 4)), 25)
    assert sorted(np.concatenate(groups)) == list(range(103))
    assert {len(group) for group in groups} <= {20, 21}
