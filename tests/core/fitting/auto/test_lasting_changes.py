import numpy as np
import pandas as pd
import pytest

from rsvr import RobustSVR

pytestmark = pytest.mark.filterwarnings("ignore::rsvr.core.estimators.FitWarning")


def hourly(rows):
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, rows))
    times = pd.date_range("2024-01-01", periods=rows, freq="h")
    return pd.DataFrame({"time": times, "x": x, "y": 50 + 4 * x + 0.5 * noise})


def changes_of(model):
    return [event.first_row for event in model.events_ if event.step is not None]


def test_a_short_and_far_larger_burst_does_not_hide_a_change():
    log = hourly(6000)
    log.loc[3000:, "y"] += 10
    log.loc[1000:1007, "y"] += 80
    assert changes_of(RobustSVR().fit(log, "y")) == pytest.approx([3000], abs=3)


def test_a_machine_rests_at_zero_on_both_sides_of_a_change():
    log = hourly(2000)
    at_rest = log.time.dt.hour < 8
    log.loc[1000:, "y"] += 15
    log.loc[at_rest, "y"] = 0
    errors = RobustSVR().fit(log, "y").predict(log) - log.y
    assert np.abs(errors[at_rest][:300]).mean() < 0.5
    assert np.abs(errors[at_rest][-300:]).mean() < 0.5


def test_bounds_hold_for_the_targets_as_they_were_read():
    log = hourly(2000)
    log["y"] += np.where(log.index < 1000, 0, 20)
    log = log[(log.index < 1000) | (log.x < 0.5)]
    model = RobustSVR(bounds=(0, 74)).fit(log, "y")
    assert np.sqrt(np.mean((model.predict(log) - log.y) ** 2)) < 0.55


def test_rows_that_a_bound_on_the_distrusted_leaves_in_the_fit_are_not_said_to_be_set_aside():
    log = hourly(600)
    log.loc[300:359, "y"] = log.y[300]
    model = RobustSVR(outlier_fraction=0.01).fit(log, "y")
    assert not [note for note in model.model_.summary.warnings if "held at" in note]
