import numpy as np
import pytest

from rsvr.core.common.scales import error_scale, feature_scales, tamed_weights, target_scale


def test_normal_values_give_their_mean_and_deviation():
    values = np.random.default_rng(0).normal(5, 3, 30_000)
    assert target_scale(values) == pytest.approx((5, 3), rel=0.03)
    assert np.ravel(feature_scales(values[:, None])) == pytest.approx((5, 3), rel=0.03)


def test_wild_values_barely_move_the_scales():
    values = np.random.default_rng(0).normal(size=1000)
    values[:50] = 1e30
    assert feature_scales(values[:, None])[1] < 1.5
    values[:300] = 1e30
    assert target_scale(values).spread < 2.5


@pytest.mark.parametrize("values", [[0.0, 1], [4.0] * 27 + [90] * 3, [1.0, 2, 4, 8, 16]])
def test_the_spread_follows_a_change_of_units(values):
    values = np.array(values)
    assert target_scale(1e9 * values + 3).spread == pytest.approx(1e9 * target_scale(values).spread)
    _, (spread, rescaled) = feature_scales(np.c_[values, 7 - values / 1000])
    assert 0 < spread == pytest.approx(1000 * rescaled)


def test_rounding_is_not_variation():
    assert target_scale(np.array([0.3, 0.1 + 0.2] * 5)).spread > 0.1
    assert target_scale(np.zeros(5)).spread == 1


def test_the_scale_of_errors_is_that_of_the_ordinary_ones():
    errors = np.random.default_rng(0).normal(0, 2, 10_000)
    assert error_scale(errors) == pytest.approx(2, rel=0.03)
    errors[:3000] += 30
    assert error_scale(errors) == pytest.approx(2, rel=0.03)


def test_only_wild_weights_are_tamed():
    usual = np.random.default_rng(0).lognormal(size=200)
    np.testing.assert_array_equal(tamed_weights(usual), usual)
    np.testing.assert_array_equal(tamed_weights(np.array([1, 2, 1e6])), [1, 2, 20])
