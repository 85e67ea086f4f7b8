import numpy as np
import pandas as pd
import pytest

from rsvr import SVR, RobustSVR
from rsvr.core.common.errors import InputError
from rsvr.core.options import FitOptions
from rsvr.core.tables import table_from_columns
from rsvr.core.training import check

pytestmark = pytest.mark.filterwarnings("ignore::rsvr.core.estimators.FitWarning")


def power_curve(rows, seed):
    """It rises with a, falls with b, and does as it likes with c. Its plateaus invite wiggles."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.uniform(0, 10, (rows, 3)), columns=["a", "b", "c"])
    truth = 10 / (1 + np.exp(-2 * (frame.a - 5))) - 2 * np.tanh(frame.b - 3) + np.sin(frame.c)
    return frame, truth.to_numpy(), truth + rng.normal(0, 0.4, rows)


@pytest.mark.parametrize(("rows", "seed"), [(60, 0), (400, 1)])
def test_no_pair_breaks_the_order_and_the_error_does_not_rise(rows, seed):
    (frame, _, y), (new, truth, _) = power_curve(rows, seed), power_curve(10_000, 99)
    new = new.clip(frame.min(), frame.max(), axis=1)
    free, held = (RobustSVR(monotone=order).fit(frame, y) for order in (None, {"a": "up", "b": "down"}))
    for name, sign in (("a", 1), ("b", -1)):
        other = new.assign(**{name: new[name].to_numpy()[::-1]})
        rises = (held.predict(other) - held.predict(new)) * np.sign(other[name] - new[name]) * sign
        assert rises.min() > -1e-3 * y.std()
    assert np.std(held.predict(new) - truth) < 1.05 * np.std(free.predict(new) - truth)


def test_a_curve_that_turns_back_is_held_level():
    x = np.linspace(0, 10, 200)
    y = np.sin(x / 3) + np.random.default_rng(0).normal(0, 0.05, 200)
    predictions = RobustSVR(monotone={"x": "up"}).fit(x[:, None], y).predict(np.linspace(0, 10, 999)[:, None])
    assert np.max(np.maximum.accumulate(predictions) - predictions) < 1e-3 * y.std()


def test_bounds_hold_for_predictions_and_intervals():
    x = np.linspace(0, 10, 60)
    model = RobustSVR(bounds=(0, None)).fit(x[:, None], x + np.random.default_rng(0).normal(0, 1, 60))
    asked = np.array([[-5.0], [0.2], [20]])
    assert model.predict(asked)[0] == model.predict_interval(asked).min() == 0
    assert model.predict(asked)[2] > 15


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"monotone": {"z": "up"}}, "'z' is not among"),
        ({"monotone": {"kind": "up"}}, "must hold numbers"),
        ({"bounds": [0, 1], "method": "svr"}, "needs the method 'auto'"),
    ],
)
def test_a_shape_that_cannot_be_is_refused(options, words):
    table = table_from_columns({"x": [1, 2, 3, 4], "kind": list("abab"), "y": [1, 2, 3, 4]})
    with pytest.raises(InputError, match=words):
        check(table, FitOptions(target="y", **options))
    with pytest.raises(InputError, match="low bound"):
        RobustSVR(bounds=(2, 1)).fit([[0], [1]], [0, 1])
    assert "monotone" not in SVR().get_params()


@pytest.mark.parametrize("options", [{"monotone": {"x0": "up"}}, {"kernel": "tanh"}, {"kernel": "bspline"}])
def test_the_errors_are_those_of_the_function_that_is_served(options):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 10, (1300, 1))
    y = np.sin(X[:, 0]) + rng.normal(0, 0.1, 1300)
    model = RobustSVR(**options).fit(pd.DataFrame(X[:300], columns=["x0"]), y[:300])
    errors = model.predict(pd.DataFrame(X[300:], columns=["x0"])) - y[300:]
    assert model.metrics_.model.median_error == pytest.approx(np.median(np.abs(errors)), rel=0.25)


def test_the_order_holds_far_past_the_data_whatever_the_offset():
    rng = np.random.default_rng(0)
    x = rng.uniform(-4, 4, (80, 1))
    y = np.tanh(x[:, 0]) + rng.normal(0, 0.25, 80)
    asked = np.linspace(-30, 30, 2000)[:, None]
    plain, moved = (
        RobustSVR(monotone={"x0": "up"}).fit(pd.DataFrame({"x0": x[:, 0] + each}), y) for each in (0, 2000)
    )
    predictions = plain.predict(pd.DataFrame({"x0": asked[:, 0]}))
    assert np.max(np.maximum.accumulate(predictions) - predictions) < 1e-3 * y.std()
    np.testing.assert_allclose(
        moved.predict(pd.DataFrame({"x0": asked[:, 0] + 2000})), predictions, atol=0.02
    )
