import numpy as np
import pandas as pd
import pytest

from rsvr.core.features.preparing import prepare
from rsvr.core.options import FitOptions
from rsvr.core.tables import table_from_columns

ROWS = np.arange(900)
READINGS = np.random.default_rng(0).normal(20, 5, 900)


@pytest.mark.parametrize(
    ("rows_a_stamp", "columns", "machine"),
    [
        (1, {"temp_sensor": READINGS.round(1).clip(16, 24)}, None),
        (1, {"flow_meter": READINGS.round()}, None),
        (1, {"meter_id": ROWS % 30}, "meter_id"),
        (1, {"pump": ROWS % 3}, "pump"),
        (30, {"turbine": ROWS % 30}, "turbine"),
        (2, {"temp_sensor": (3 * READINGS).round(), "line": ["a", "b"] * 450}, "line"),
        (2, {"temp_sensor": (3 * READINGS).round()}, None),
        (1, {"heat_pump": ROWS // 7 % 2}, None),
        (1, {"pump": ["on", "on", "off"] * 300}, None),
    ],
)
def test_machines_are_told_from_readings_with_a_like_name(rows_a_stamp, columns, machine):
    table = table_from_columns(columns | {"step": ROWS // rows_a_stamp, "y": np.sin(ROWS)})
    assert prepare(table, FitOptions(target="y", time="step")).encoding.timeline.series == machine


def timeline_of(columns):
    return prepare(
        table_from_columns(columns | {"y": np.sin(ROWS)}), FitOptions(target="y")
    ).encoding.timeline


def test_a_few_days_make_a_log_with_the_time_of_day_that_tells_their_rows_apart():
    stamps = pd.date_range("2024-03-04", periods=900, freq="5min")
    sunrise = [f"06:{40 - stamp.day}:00" for stamp in stamps]
    found = timeline_of(
        {"date": [*stamps.strftime("%F")], "sunrise": sunrise, "at": [*stamps.strftime("%T")]}
    )
    assert (found.time, found.time_of_day) == ("date", "at")


def test_blank_stamps_do_not_hand_the_log_to_another_column_of_dates():
    stamps = pd.date_range("2024-03-04", periods=900, freq="h")
    holed = [None if row % 20 == 7 else f"{stamp}" for row, stamp in enumerate(stamps)]
    assert timeline_of({"serviced": [*stamps.floor("3D").strftime("%F")], "stamp": holed}).time == "stamp"
