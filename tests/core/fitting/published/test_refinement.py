"""With no params, the refinement gains much where rows are wrong, and loses little anywhere."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.cases import friedman
from benchmarks.curves import SHAPES, curve, pump
from benchmarks.harness import geometric_mean
from benchmarks.papers import SINC
from rsvr.core.fitting.contract import Sample
from rsvr.core.fitting.params import Params
from rsvr.core.fitting.published import arrbfn, rsvr

each_refinement = pytest.mark.parametrize("method", [rsvr, arrbfn])


def fit_case(method, case, **params):
    sample, test = (Sample(X, y, np.ones(len(y))) for X, y in ((case.X, case.y), (case.X_test, case.y_test)))
    return method.fit(sample, Params(**params), test)


def ratios_by_epoch(method, case, **params):
    """The test error over the start's."""
    fit = fit_case(method, case, **params)
    start = np.sqrt(np.mean((fit.start.predict(case.X_test) - case.y_test) ** 2))
    return np.array([epoch.test_rmse for epoch in fit.history]) / start


@each_refinement
def test_the_error_on_the_pump_is_halved_while_the_cost_falls(method):
    assert ratios_by_epoch(method, pump())[-1] < 0.5
    costs = [epoch.cost for epoch in fit_case(method, pump()).history]
    assert len(costs) > 2
    assert costs[:4] == sorted(costs[:4], reverse=True)
    assert costs[-1] < 0.97 * costs[0]


@each_refinement
@pytest.mark.parametrize("fault", ["up", "both ways", "offset", "runs"])
def test_the_error_is_halved_with_a_quarter_of_the_rows_wrong(method, fault):
    ratios = np.array([ratios_by_epoch(method, curve(shape, fault, 150, 0.05, 2))[-1] for shape in SHAPES])
    assert geometric_mean(ratios) < 0.35
    assert np.sum(ratios > 1.1) <= 1  # wrong rows can be the majority at an edge or on a narrow peak


@each_refinement
@pytest.mark.parametrize(
    ("shape", "fault", "rows", "seed"),
    [
        ("logistic", "up", 100, 7),
        ("growth", "both ways", 100, 7),
        ("ripple", "up", 100, 7),
        ("saddle", "runs", 300, 11),
    ],
)
def test_wrong_rows_that_are_the_local_majority_are_left(method, shape, fault, rows, seed):
    assert ratios_by_epoch(method, curve(shape, fault, rows, 0.03, seed))[-1] < 0.075


@each_refinement
@pytest.mark.parametrize(
    ("shape", "fault", "noise", "seed"), [("peak", "offset", 0.2, 12), ("step", "runs", 0.03, 14)]
)
def test_sound_rows_on_a_peak_or_beside_a_step_are_kept(method, shape, fault, noise, seed):
    assert ratios_by_epoch(method, curve(shape, fault, 100, noise, seed))[-1] < 1


@each_refinement
@pytest.mark.parametrize("shape", ["step", "cusp"])
def test_a_rough_curve_does_not_swing_past_the_ends_of_its_rows(method, shape):
    case = curve(shape, "up", 150, 0.03, seed=2)
    beyond = fit_case(method, case).function.predict(np.linspace(-0.5, 1.5, 200)[:, None])
    assert np.ptp(beyond) < 2 * np.ptp(case.y_test)


@each_refinement
@pytest.mark.parametrize("noise", [0.02, 0.3])
def test_no_epoch_is_much_worse_than_the_start_on_clean_rows(method, noise):
    for shape in SHAPES:
        assert ratios_by_epoch(method, curve(shape, "none", 150, noise, seed=2)).max() < 1.1, shape


@each_refinement
def test_epochs_after_the_fit_has_settled_change_nothing(method):
    settled, longer = ratios_by_epoch(method, pump()), ratios_by_epoch(method, pump(), epochs=5000)
    assert len(longer) == 5000
    np.testing.assert_array_equal(longer[: len(settled)], settled)
    assert set(longer[len(settled) :]) == {settled[-1]}


@each_refinement
def test_no_epochs_give_the_start(method):
    fit = fit_case(method, pump(), epochs=0)
    assert (*fit.function.members[0].networks, fit.history) == (fit.start, [])


@each_refinement
def test_copies_of_rows_do_not_vouch_for_each_other(method):
    case = friedman(150, columns=5)
    twice = replace(case, X=np.tile(case.X, (2, 1)), y=np.tile(case.y, 2))
    assert ratios_by_epoch(method, twice)[-1] < 1


@each_refinement
def test_the_sound_top_of_a_skewed_target_is_not_abandoned(method):
    case = curve("hill", "none", 250, 0, seed=2)
    noise = np.random.default_rng(0).normal(0, 0.02, 250)
    skewed = replace(case, y=np.exp(5 * case.y + noise), y_test=np.exp(5 * case.y_test))
    assert ratios_by_epoch(method, skewed)[-1] < 0.2


@each_refinement
def test_wrong_rows_that_the_fit_cannot_check_do_not_vouch_for_each_other(method):
    assert ratios_by_epoch(method, curve("ridge", "offset", 300, 0.03, seed=8))[-1] < 0.13


@each_refinement
@pytest.mark.parametrize("seed", [1, 28])
def test_a_plateau_with_few_rows_is_not_given_up(method, seed):
    rng = np.random.default_rng(seed)
    X = rng.beta(1.3, 3, (80, 1))
    y = (X[:, 0] > 0.5) + rng.normal(0, 0.015, 80) + (rng.random(80) < 0.25) * rng.uniform(0.4, 1.8, 80)
    fit = method.fit(Sample(X, y, np.ones(80)), Params())
    assert np.median(fit.function.predict(X[X[:, 0] > 0.55])) == pytest.approx(1, abs=0.12)


def test_rsvr_distrusts_no_more_rows_than_its_outlier_fraction():
    case = curve("line", "offset", 200, 0.05, seed=2)
    assert ratios_by_epoch(rsvr, case, outlier_fraction=0.3)[-1] < 0.055
    assert ratios_by_epoch(rsvr, case, outlier_fraction=0.05)[-1] > 0.9


def test_rsvr_moves_only_weights_and_arrbfn_its_centres_and_widths_too():
    fixed, moved = (method.fit(SINC.train, Params(C=3, tau=3, epsilon=0.15)) for method in (rsvr, arrbfn))
    (kept,), (shifted,) = (each.function.members[0].networks for each in (fixed, moved))
    np.testing.assert_array_equal(kept.columns, fixed.start.columns)
    assert (kept.bias, len(kept.sharpness)) == (fixed.start.bias, 0)
    assert np.abs(shifted.columns - moved.start.columns).max() > 0.01
    assert np.ptp(shifted.sharpness) > 0.01
    assert SINC.rmse(moved.function) < 0.04 * SINC.rmse(fixed.function)
