import numpy as np
import pytest

from rsvr.core.fitting.solvers.losses import Loss

LOSSES = [
    Loss("epsilon_insensitive", epsilon=0.3),
    Loss("polynomial"),
    Loss("polynomial", p=1.5),
    Loss("piecewise", knee=0.5),
    Loss("piecewise", p=3, knee=0.5),
]


def test_values():
    errors = np.array([-2, 0.25])
    expected = [[1.7, 0], [2, 1 / 32], [2**1.5 / 1.5, 1 / 12], [1.75, 1 / 16], [5 / 3, 1 / 48]]
    np.testing.assert_allclose([loss(errors) for loss in LOSSES], expected)


@pytest.mark.parametrize("loss", LOSSES)
def test_the_conjugate_has_the_form_that_the_solvers_assume(loss):
    errors, slopes = np.linspace(-4, 4, 8001), np.linspace(0, 1, 11)
    conjugate = (np.outer(slopes, errors) - loss(errors)).max(axis=1)
    assumed = loss.epsilon * slopes + loss.softness * slopes**loss.q / loss.q
    np.testing.assert_allclose(conjugate, assumed, atol=1e-6)


@pytest.mark.parametrize("loss", LOSSES)
def test_a_change_of_units_scales_the_loss_by_its_degree(loss):
    errors = np.linspace(-2, 2, 21)
    np.testing.assert_allclose(loss.in_units_of(7)(errors / 7) * 7**loss.degree, loss(errors), atol=1e-12)
