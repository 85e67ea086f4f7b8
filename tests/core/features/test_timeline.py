import numpy as np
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
    ],
)
def test_machines_are_told_from_readings_with_a_like_name(rows_a_stamp, columns, machine):
    table = table_from_columns(columns | {"step": ROWS // rows_a_stamp, "y": np.sin(ROWS)})
    assert prepare(table, FitOptions(target="y", time="step")).encoding.timeline.series == machine
