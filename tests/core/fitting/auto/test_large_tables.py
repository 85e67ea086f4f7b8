"""Tables that are too large for every row to be examined, or to be a centre."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from rsvr import RobustSVR
from rsvr.core.common.arrays import spread_rows
from rsvr.core.fitting.auto.additive.ripples import find_ripples
from rsvr.core.fitting.auto.process.design import Design
from rsvr.core.fitting.auto.process.prior import Prior
from rsvr.core.fitting.auto.solving.basis import Basis
from rsvr.core.fitting.auto.solving.equations import Equations
from rsvr.core.fitting.contract import Sample
from rsvr.core.fitting.params import Params
from rsvr.core.model.kernels import Kernel
from rsvr.core.model.link import Link
from rsvr.core.model.member import Member
from rsvr.core.model.network import Network

pytestmark = pytest.mark.filterwarnings("ignore::rsvr.core.estimators.FitWarning")

ZERO = Member.of(Network.plain(Kernel("linear"), np.zeros(3), np.ones(3), np.zeros((1, 3)), np.ones(1), 0))


def test_a_long_outage_stays_out_of_a_long_log_and_is_named_whole():
    rng, time = np.random.default_rng(0), pd.date_range("2024-01-01", periods=20_000, freq="min")
    load, is_out = rng.uniform(0, 10, 20_000), np.arange(20_000) // 1500 == 6
    model = RobustSVR().fit(pd.DataFrame({"time": time, "load": load}), load + rng.normal(30 * is_out))
    assert np.mean(model.verdicts_.residual[~is_out]) == pytest.approx(0, abs=0.01)
    assert [(event.first_row, event.last_row) for event in model.events_] == [(9000, 10_499)]
    assert model.outliers_[is_out].all()


@pytest.mark.parametrize("sorted_by", [1, 2])
def test_a_ripple_that_grows_with_another_feature_is_found_and_noise_is_not(sorted_by):
    rng = np.random.default_rng(1)
    X, noise = rng.uniform(size=(30_000, 3)), rng.normal(size=30_000)
    X = X[np.argsort(X[:, sorted_by])]
    ripple = np.sin(40 * X[:, 2]) * X[:, 0]
    products = find_ripples(ZERO, Sample(X, ripple + noise, np.ones(30_000)))
    assert [sorted(product) for product in products] == [[2], [0, 2]]
    assert np.std(replace(ZERO, products=products).predict(X) - ripple) < 0.25 * ripple.std()
    assert find_ripples(ZERO, Sample(X, noise, np.ones(30_000))) == ()


def test_blocks_that_reach_only_some_centres_give_the_same_solution():
    rng = np.random.default_rng(3)
    X = rng.uniform(size=(3000, 2))
    sample = Sample(X, np.sin(90 * X[:, 1]) + X[:, 0], np.ones(3000))
    params = Params(kernel="exponential", tau=[1, 0.004])
    basis = Basis.choose(
        Prior.first_guess(Design.of(X, np.arange(2)), sample.y, Link(), params), sample, 3000, 300
    )
    features = basis.features(X)
    assert len(basis.reached(features[basis.local_order(X, np.arange(3000))[:750]])) < 150
    left = features.T @ features / basis.noise + basis.penalty()
    dense = np.linalg.solve(left[:-1, :-1], (basis.prior.transform(sample.y) @ features)[:-1] / basis.noise)
    np.testing.assert_allclose(Equations.of(basis, sample).solve()[:-1], dense, atol=1e-4)


def test_a_level_too_rare_for_the_sample_is_learned_and_a_scattered_cap_is_counted_whole():
    rng, rows = np.random.default_rng(0), 40_000
    x, is_capped = rng.uniform(size=rows), rng.random(rows) < 0.1
    boost = np.isin(np.arange(rows), np.setdiff1d(np.arange(rows), spread_rows(rows, 8000))[::3000])
    y = 10 * x + 20 * boost + rng.normal(0, 0.1, rows)
    is_capped &= (x > 0.55) & ~boost
    model = RobustSVR().fit(np.c_[x, boost], np.where(is_capped, 5, y))
    assert not model.outliers_[boost].any()
    assert np.sum(model.verdicts_.reason == "capped") == pytest.approx(is_capped.sum(), rel=0.012)
