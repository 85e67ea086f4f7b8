from typing import get_args

import numpy as np
import pytest
from scipy.interpolate import BSpline
from sklearn.gaussian_process.kernels import RBF, Matern
from sklearn.metrics.pairwise import linear_kernel, sigmoid_kernel

from rsvr.core.model.kernels import Kernel, fill_row
from rsvr.core.model.kinds import KernelName
from rsvr.core.model.link import Link
from rsvr.core.model.network import Network


def bspline(points, centres):
    spline = BSpline.basis_element(np.arange(-2, 3), extrapolate=False)
    return np.prod(np.nan_to_num(spline(points[:, None] - centres)) / spline(0), axis=2)


ORACLES = {
    "gaussian": RBF(),
    "matern": Matern(nu=1.5),
    "exponential": Matern(nu=0.5),
    "bspline": bspline,
    "tanh": lambda points, centres: sigmoid_kernel(points, centres, gamma=1, coef0=-0.5),
    "linear": linear_kernel,
}


@pytest.mark.parametrize("name", get_args(KernelName))
@pytest.mark.parametrize("width", [1, 4, 7])
def test_values_equal_another_library(name, width):
    rng = np.random.default_rng(width)
    points, centres = rng.normal(size=(30, width)), rng.normal(size=(600, width))
    points[0] *= 100
    kernel, expected = Kernel(name, -0.5), ORACLES[name](points, centres)
    np.testing.assert_allclose(kernel.matrix(points, centres), expected, rtol=1e-12, atol=1e-13)
    single = np.empty(600, np.float32)
    fill_row(kernel.code, -0.5, points[1].astype("f"), np.ascontiguousarray(centres.T, "f"), 0, single)
    np.testing.assert_allclose(single, expected[1], atol=1e-5)


@pytest.mark.parametrize("name", get_args(KernelName))
def test_a_row_gets_the_same_bits_alone_and_in_a_batch(name):
    rng = np.random.default_rng(0)
    X, centres, weights = rng.normal(size=(1000, 5)), rng.normal(size=(700, 5)), rng.normal(size=700)
    network = Network.plain(Kernel(name), np.ones(5), np.full(5, 2.0), centres, weights, 3)
    batch = network.predict(X)
    np.testing.assert_allclose(batch, Kernel(name).matrix((X - 1) / 2, centres) @ weights + 3, atol=1e-10)
    assert [network.predict(X[row : row + 1])[0] for row in (0, 501, 999)] == batch[[0, 501, 999]].tolist()


@pytest.mark.parametrize("name", ["gaussian", "matern", "exponential"])
@pytest.mark.parametrize("count", [3, 1203])
def test_skipping_the_centres_out_of_reach_loses_nothing(name, count):
    rng = np.random.default_rng(count)
    centres, weights = (rng.normal(size=(count, 3)) * [1, 300, 1]).round(), rng.normal(size=count)
    X, widths = (
        centres[rng.integers(count, size=200)] + rng.normal(0, 4, (200, 3)),
        rng.uniform(1, 3, count),
    )
    network = Network.plain(Kernel(name), np.zeros(3), np.ones(3), centres, weights, 0, widths)
    distances = np.linalg.norm(X[:, None] - centres, axis=2) / widths
    values = ORACLES[name](distances.reshape(-1, 1), np.zeros((1, 1))).reshape(distances.shape)
    np.testing.assert_allclose(network.predict(X), values @ weights, rtol=0, atol=1e-12)


@pytest.mark.parametrize("name", get_args(KernelName))
def test_the_largest_finite_feature_gives_a_finite_prediction(name):
    network = Network.plain(Kernel(name), np.zeros(2), np.full(2, 1e-3), np.ones((3, 2)), np.ones(3), 0)
    assert np.isfinite(network.predict(np.array([[1e308, -1e308]]))).all()


@pytest.mark.parametrize("bend", [-0.09, 0.0, 0.4])
def test_a_link_inverts_inside_and_outside_its_range(bend):
    link, y = Link(2.0, bend, 0.0, 12.0), np.linspace(-20, 40, 61)
    assert (np.diff(link.transform(y)) > 0).all()
    np.testing.assert_allclose(link.inverse(link.transform(y)), y, atol=1e-12)
