"""Dates in more spellings, and what a date leaves open."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from rsvr.core.common.errors import InputError
from rsvr.core.features.column_options import ColumnOptions
from rsvr.core.features.preparing import prepare
from rsvr.core.tables import table_from_columns


def encoding_of(cells, name="t"):
    table = table_from_columns({name: cells, "y": range(len(cells))})
    return prepare(table, ColumnOptions(target="y", features=[name])).encoding


def moments(cells, encoding=None, name="t"):
    encoding = encoding or encoding_of(cells, name)
    column = encoding.columns[0]
    seconds = column.instants(encoding.read(column, table_from_columns({name: cells}), lenient=True))
    return seconds.astype("M8[s]").tolist()


@pytest.mark.parametrize(
    "cell",
    [
        "13.09.2024 18:00 - 13.09.2024 19:00",
        "13.09.2024 18:00 (CEST) - 13.09.2024 19:00 (CEST)",
        "13.09.2024 18:00-19:00",
        "13/09/2024 18:00 – 19:00",
        "2024-09-13 18:00:00 to 2024-09-13 18:59:00",
        "2024-09-13T18:00Z/2024-09-13T19:00Z",
        "2024-09-13T20:00+02:00/PT1H",
        "2024-09-13T20:00+02:00[Europe/Berlin]",
        "20240913:1800",
        "20240913T180000Z",
        "20240913_180000",
        "2024-09-13 1800",
        "2024-09-13 18",
        "2024-09-13 18:00:00,000",
        "13 Sept 2024 18:00",
        "Sept. 13, 2024 6:00 p.m.",
        "September 13th, 2024 at 6:00\u202fPM",
        "Friday, 13 September 2024 18:00",
        "Fri Sep 13 18:00:00 2024",
        "13/Sep/2024:18:00:00 +0000",
        "13SEP2024:18:00:00",
        "9/13/2024  6:00p",
        "9/13/2024 6 PM",
        "18:00:00 13/09/2024",
        "13.09.2024 - 18:00",
        "2024. 09. 13. 18:00",
        "2024年9月13日 18:00",
    ],
)
def test_a_spelling_gives_its_moment(cell):
    assert moments([cell, cell, "2020-01-01"])[0] == datetime(2024, 9, 13, 18)


@pytest.mark.parametrize(
    ("cell", "day"), [("2024-W03", 15), ("2024-W03-2", 16), ("2024 JAN", 1), ("2024-01-08/2024-01-14", 8)]
)
def test_a_period_stands_for_its_start(cell, day):
    assert moments([cell, "2020-01-01"])[0] == datetime(2024, 1, day)


@pytest.mark.parametrize("form", ["%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S"])
def test_digits_that_run_on_to_the_hour_are_times_under_the_name_of_one(form):
    expected = [datetime(2024, 1, 31, 23), datetime(2024, 2, 1)]
    assert moments([int(f"{each:{form}}") for each in expected], name="TIMESTAMP") == expected


def test_recent_day_numbers_with_fractions_are_times_under_the_name_of_one():
    assert moments([45292.25, 45293], name="time") == [datetime(2024, 1, 1, 6), datetime(2024, 1, 2)]
    assert encoding_of([45292, 45293], "time").columns[0].kind == "number"


def test_only_the_cells_that_end_a_day_gain_one():
    days = [datetime(2023, 1, 1) + timedelta(days=i) for i in range(250)]
    found = moments([*(f"{day:%F} 24:00" for day in days), "2024-01-10 12:00:30"])
    assert found == [*(day + timedelta(days=1) for day in days), datetime(2024, 1, 10, 12, 0, 30)]


@pytest.mark.parametrize(
    "form", ["%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%y/%m/%d", "%y.%m.%d", "%d.%m.%y"]
)
def test_a_log_is_read_in_its_own_order_or_the_order_is_asked_for(form):
    random, asked = np.random.default_rng(0), 0
    for _ in range(25):
        start = datetime(2012, 1, 1) + timedelta(days=int(random.integers(4700)))
        step = timedelta(hours=int(random.choice([1, 6, 24])))
        log = [start + step * i for i in range(random.integers(50, 120)) if random.random() > 0.03]
        try:
            assert moments([f"{each:{form} %H:%M}" for each in log]) == log
        except InputError:
            asked += 1
    assert asked <= 1


def test_monthly_rows_settle_the_order_by_their_second_year():
    months = pl.datetime_range(datetime(2020, 1, 1), datetime(2021, 6, 1), "1mo", eager=True).to_list()
    for form in ("%d/%m/%Y", "%m/%d/%Y"):
        assert moments([f"{month:{form}}" for month in months]) == months
        with pytest.raises(InputError, match="date_order"):
            encoding_of([f"{month:{form}}" for month in months[:12]])


def test_a_row_a_day_is_not_taken_for_a_row_a_year():
    with pytest.raises(InputError, match="'dmy' or 'ymd'"):
        encoding_of([f"24/07/{day:02}" for day in range(1, 29)])


def test_two_digit_years_are_past_unless_they_run_on_from_the_present():
    births = encoding_of(["25/12/55", "13/04/98", "15/06/10"])
    assert [each.year for each in moments(["25/12/55", "01/02/60", "15/06/10"], births)] == [1955, 1960, 2010]
    years = range(datetime.now(UTC).year, 2060)
    assert [each.year for each in moments([f"15-Mar-{year % 100}" for year in years])] == list(years)
