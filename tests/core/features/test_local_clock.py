import io
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pytest

from rsvr.core.features.column_options import ColumnOptions
from rsvr.core.features.preparing import prepare
from rsvr.core.formats.onnx import to_onnx
from rsvr.core.options import FitOptions
from rsvr.core.tables import read_table, table_from_columns, table_from_frame
from rsvr.core.training import train

BERLIN = ZoneInfo("Europe/Berlin")
MOMENTS = [(datetime(2024, 3, 21, tzinfo=UTC) + timedelta(hours=i)).astimezone(BERLIN) for i in range(336)]
TEXTS = [moment.isoformat() for moment in MOMENTS]
LOAD = [100.0 if 8 <= moment.hour < 17 else 30.0 for moment in MOMENTS]


def prepared(table):
    return prepare(table, ColumnOptions(target="y"))


def encoding_of(texts):
    return prepared(table_from_columns({"t": texts, "y": range(len(texts))})).encoding


def local_hours(encoding, *texts):
    column = encoding.columns[0]
    return (column.local_times(encoding.read(column, table_from_columns({"t": texts}))) / 3600 % 24).tolist()


def test_cycles_follow_the_clock_and_the_trend_the_instant_in_every_form():
    frame = pl.DataFrame({"t": MOMENTS, "y": LOAD})
    parquet = io.BytesIO()
    frame.write_parquet(parquet)
    for table in (
        table_from_columns({"t": TEXTS, "y": LOAD}),
        table_from_columns({"t": [f"{moment:%d.%m.%Y %H:%M %z}" for moment in MOMENTS], "y": LOAD}),
        table_from_frame(frame),
        table_from_frame(pd.DataFrame({"t": MOMENTS, "y": LOAD})),
        table_from_frame(
            pd.DataFrame({"t": pd.DatetimeIndex(MOMENTS).tz_convert("dateutil/CET"), "y": LOAD})
        ),
        read_table(parquet.getvalue()),
    ):
        X = prepared(table).X
        np.testing.assert_allclose(X[:, 0], np.arange(336) / 24)
        np.testing.assert_allclose(X[:, 1], [np.sin(each.hour * np.pi / 12) for each in MOMENTS], atol=1e-9)


def test_an_instant_is_the_same_however_it_is_written():
    encoding = encoding_of(TEXTS)
    for moment in MOMENTS[::17]:
        texts = [moment.astimezone(timezone(timedelta(hours=ahead))).isoformat() for ahead in (0, 1, 2, -9.5)]
        texts += [f"{moment.astimezone(UTC):%FT%TZ}", f"{moment:%F %T}"]
        rows = [*encoding.encode_cells({"t": texts}).X, *encoding.encode_cells({"t": [moment.timestamp()]}).X]
        assert len(np.unique(rows, axis=0)) == 1


def test_a_later_row_is_read_by_its_own_clock_or_else_by_the_last():
    winter = encoding_of(TEXTS[:100])
    assert local_hours(winter, "2024-07-01T08:00+02:00") == [8]
    assert local_hours(winter, "2024-03-27T07:00Z", "2024-03-27T07:00+00:00") == [8, 8]


def test_a_named_zone_tells_the_clock_beyond_the_training_rows():
    encoding = prepared(table_from_frame(pl.DataFrame({"t": MOMENTS[:100], "y": LOAD[:100]}))).encoding
    later = ["2023-07-01T06:00Z", "2030-10-27T00:59Z", "2030-10-27T01:00Z", "2030-07-01T08:00+01:00"]
    assert local_hours(encoding, *later) == pytest.approx([8, 2 + 59 / 60, 2, 8])


@pytest.mark.parametrize("zone", ["", "Z", "+00:00"])
def test_a_log_in_utc_stays_in_utc(zone):
    encoding = encoding_of([f"{moment.astimezone(UTC):%FT%T}{zone}" for moment in MOMENTS])
    assert local_hours(encoding, "2024-07-01T08:00+02:00") == [6]


def test_rows_from_several_zones_each_keep_their_clock():
    encoding = encoding_of([text[:19] + ("+09:00", "-05:00")[i % 2] for i, text in enumerate(TEXTS)])
    assert local_hours(encoding, "2024-03-25T08:00+09:00", "2024-03-25T08:00-05:00") == [8, 8]


def test_onnx_follows_the_clock_and_takes_sentinels_for_gaps():
    x = np.where(np.arange(336) % 9, np.random.default_rng(0).uniform(0, 5, 336), -9999)
    table = table_from_columns({"t": TEXTS, "x": x, "y": LOAD + 10 * np.abs(x) % 7})
    model = train(table, FitOptions(target="y", method="svr")).model
    feed = {"t": np.array(TEXTS)[:, None], "x": x[:, None]}
    (exported,) = onnxruntime.InferenceSession(to_onnx(model)).run(None, feed)
    np.testing.assert_allclose(exported[:, 0], model.predict(model.encoding.encode(table)).values, atol=1e-5)
