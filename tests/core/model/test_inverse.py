import numpy as np
import pytest
from scipy import stats

from rsvr import RobustSVR
from rsvr.core.common.errors import InputError

pytestmark = pytest.mark.filterwarnings("ignore::rsvr.core.estimators.FitWarning")


def textbook(x, y, targets, interval):
    """The values whose prediction interval, by least squares, holds the target: the roots of a quadratic."""
    slope, intercept = np.polyfit(x, y, 1)
    count, spread = len(x), np.sum((x - x.mean()) ** 2)
    variance = np.sum((y - intercept - slope * x) ** 2) / (count - 2)
    margin = stats.t.ppf((1 + interval) / 2, count - 2) ** 2 * variance
    quadratics = (
        [slope**2 - margin / spread, -2 * slope * gap, gap**2 - margin * (1 + 1 / count)]
        for gap in targets - y.mean()
    )
    lower, upper = x.mean() + np.sort([np.roots(each) for each in quadratics]).T
    return (targets - intercept) / slope, lower, upper


def response(dose):
    return 100 / (1 + (dose / 3) ** 1.2)


@pytest.fixture(scope="module")
def assay():
    dose = np.repeat(np.geomspace(0.001, 1000, 13), 3)
    signal = response(dose) + np.random.default_rng(0).normal(0, 2, len(dose))
    signal[20] += 40
    return RobustSVR(monotone={"x": "down"}).fit(dose[:, None], signal)


@pytest.mark.parametrize(("rows", "slope", "interval"), [(12, 2, 0.9), (24, -3, 0.95), (200, 0.5, 0.9)])
def test_on_a_line_it_agrees_with_the_textbook(rows, slope, interval):
    x = np.repeat(np.linspace(0, 10, rows // 2), 2)
    y = 1 + slope * x + np.random.default_rng(rows).normal(0, 0.2, rows)
    targets = 1 + slope * np.array([2, 5, 8.5])
    values, lower, upper = textbook(x, y, targets, interval)
    found = RobustSVR().fit(x[:, None], y).inverse(targets, interval)
    assert (np.abs(found.values - values) < 0.05 * (upper - lower)).all()
    assert found.upper - found.lower == pytest.approx(upper - lower, rel=0.15)


def test_it_finds_the_ec50(assay):
    (value,), (lower,), (upper,) = assay.inverse(50)
    assert value == pytest.approx(3, rel=0.12)
    assert 2 < lower < 3 < upper < 4.5


def test_a_dose_on_the_first_plateau_is_never_negative(assay):
    (value,), (lower,), (upper,) = assay.inverse(assay.predict([[0.01]]))
    assert (lower, value, upper > 0.03) == (0, pytest.approx(0.01, rel=0.05), True)


def test_it_undoes_predictions_and_their_intervals(assay):
    targets = np.random.default_rng(0).uniform(12, 85, 300)
    values, lower, upper = assay.inverse(targets, 0.8)
    assert assay.predict(values[:, None]) == pytest.approx(targets, abs=1e-3)
    assert assay.predict_interval(lower[:, None], 0.8)[:, 0] == pytest.approx(targets, abs=1e-3)
    assert assay.predict_interval(upper[:, None], 0.8)[:, 1] == pytest.approx(targets, abs=1e-3)


def test_a_target_that_is_never_taken_or_missing_has_no_answer(assay):
    found = np.array(assay.inverse([150, 50, -40, np.nan]))
    assert np.isnan(found).tolist() == [[True, False, True, True]] * 3


def test_a_target_that_is_taken_twice_is_refused():
    x = np.linspace(-2, 3, 40)
    model = RobustSVR().fit(x[:, None], x**2 + np.random.default_rng(0).normal(0, 0.02, 40))
    assert model.inverse(7).values == pytest.approx([7**0.5], abs=0.03)
    with pytest.raises(InputError, match=r"target 1 in several places, from about -[01]\.?\d* to about [01]"):
        model.inverse([7, 1])


def test_a_model_of_two_features_is_refused():
    X = np.random.default_rng(0).normal(size=(20, 2))
    with pytest.raises(InputError, match="one number feature"):
        RobustSVR().fit(X, X.sum(axis=1)).inverse(1)
