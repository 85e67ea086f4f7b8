"""Types that other libraries write, and polars lacks."""

import io
from datetime import datetime, timedelta, timezone
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rsvr.core.features.column_options import ColumnOptions
from rsvr.core.features.preparing import prepare
from rsvr.core.tables import read_table


def read(x):
    buffer = io.BytesIO()
    pq.write_table(pa.table({"x": x, "site": ["a", "b", "a"], "y": [1.0, 5, 2]}), buffer)
    return read_table(buffer.getvalue())


def fitted(x):
    return prepare(read(x), ColumnOptions(target="y"))


@pytest.mark.parametrize("frequency", ["Y", "Q", "M", "W", "D", "h", "min", "s"])
def test_a_pandas_period_is_its_start(frequency):
    periods = pd.Series(
        [*pd.period_range("2020-05-06", periods=2, freq=frequency), None], dtype=f"period[{frequency}]"
    )
    assert read(pa.array(periods)).cells["x"].to_list() == [*periods.dt.start_time[:2], None]


def test_a_time_keeps_its_fixed_offset():
    first = datetime(2024, 1, 1, 10, tzinfo=timezone(timedelta(hours=5.5)))
    column = fitted([first + timedelta(days=i) for i in range(3)]).encoding.columns[0]
    assert (column.origin, column.stretches[0].offset) == (first.timestamp(), 19_800)


def test_a_wide_decimal_is_a_number():
    x = pa.array([Decimal("0.1"), Decimal("-2.25"), Decimal(10**30)], pa.decimal256(76, 38))
    assert read(x).cells["x"].to_list() == [0.1, -2.25, 1e30]


def test_a_column_of_json_is_left_out():
    found = fitted(pa.array(['{"a": 1}', "{}", "{}"], pa.json_()))
    assert found.encoding.features == ["site"]
    assert "nested" in found.warnings[0]
