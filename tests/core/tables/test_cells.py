"""Numbers and times in their many spellings."""

from datetime import UTC, datetime

import numpy as np
import pytest

from rsvr.core.common.errors import InputError
from rsvr.core.features.column_options import ColumnOptions
from rsvr.core.features.preparing import prepare
from rsvr.core.tables import ReadOptions, read_table, table_from_columns


def file_of(cells, separator=",", other="1", **options):
    lines = [f'"{cell}"{separator}{other}{i}' for i, cell in enumerate(cells)]
    return read_table("\n".join([f"x{separator}y", *lines]).encode(), ReadOptions(**options))


def fitted(table, **options):
    return prepare(table, ColumnOptions(target="y", **options))


def values_of(table, **options):
    column = fitted(table, **options).encoding.columns[0]
    values = column.read(table.cells["x"], table.source)
    return (column.instants(values) if column.kind == "time" else values).tolist()


def seconds(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        (file_of(["1,234", "2,345,678"]), [1234, 2345678]),
        (file_of(["1,234", "0,345"]), [1.234, 0.345]),
        (file_of(["1,234", "2,345"], other="0.5"), [1234, 2345]),
        (file_of(["1,234", "2,345"], ";", other="0,5"), [1.234, 2.345]),
        (file_of(["1.234", "2.345"], ";", other="0,5"), [1234, 2345]),
        (file_of(["1.234", "2.345"]), [1.234, 2.345]),
        (file_of(["1,230", "950"]), [1230, 950]),
        (file_of(["1,234", "2,345"], decimal="."), [1234, 2345]),
        (file_of(["1,234", "2,345"], decimal=","), [1.234, 2.345]),
        (file_of(["12,34,567", "1,00,000"]), [1234567, 100000]),
        (file_of(["1,5E-3", "-,25"], ";"), [0.0015, -0.25]),
        (file_of(["-$5", "$-6", "7 €", "8-", "+9%"]), [-5, -6, 7, -8, 9]),
        (file_of(["21.5°C", "-3°C"]), [21.5, -3]),
        (file_of(["12.5 p", "3 be", "7*", "4"]), [12.5, 3, 7, 4]),
        (file_of(["045", "270"]), [45, 270]),
    ],
)
def test_numbers(table, expected):
    assert values_of(table) == expected


@pytest.mark.parametrize(
    "table", [file_of(["1,234", "2,345"]), file_of(["1,234", "950"], "\t"), file_of(["1.234", "2.345"], ";")]
)
def test_an_ambiguous_number_names_the_option(table):
    with pytest.raises(InputError, match=r"'x' is ambiguous: '1.234'.*option decimal"):
        fitted(table)


@pytest.mark.parametrize(
    "cells", [["5 km", "500 m", "5 km"], ["1,2,3", "4,5", "1,2,3"], ["01234", "90210", "01234"]]
)
def test_what_only_resembles_numbers_is_a_category(cells):
    assert fitted(file_of(cells)).encoding.columns[0].levels == sorted(set(cells))


def test_training_settles_a_later_ambiguity_and_plain_numbers_stay_plain():
    encoding = fitted(file_of(["1.000,5", "2,5"], ";")).encoding
    assert encoding.encode(file_of(["1,234"], ";")).X.item() == 1.234
    assert encoding.encode(file_of(["1.234"], ";")).X.item() == 1234
    assert encoding.encode(file_of(["1.234"])).X.item() == 1.234
    assert encoding.encode_cells({"x": ["1.234"]}).X.item() == 1.234


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.000Z",
        "%Y/%m/%d %H:%M",
        "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%d.%m.%Y %H.%M.%S",
        "%d-%b-%y %H:%M",
        "%B %d, %Y %H:%M",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%Y%m%dT%H:%M",
    ],
)
def test_moments(form):
    moments = [datetime(2024, 3, 4, 5, 6, tzinfo=UTC), datetime(2023, 12, 25, 17, 0, tzinfo=UTC)]
    assert values_of(file_of([each.strftime(form) for each in moments])) == [
        each.timestamp() for each in moments
    ]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2024-03-04T12:00+02:00", "2024-03-04 12:00:00 -0530"], [(2024, 3, 4, 10), (2024, 3, 4, 17, 30)]),
        (["2024-03-04", "2024-03-04 01:00:00.5"], [(2024, 3, 4), (2024, 3, 4, 1, 0, 0, 500_000)]),
        (["3/4/24", "3/14/2024"], [(2024, 3, 4), (2024, 3, 14)]),
        (["03.04.24", "05.06.24"], [(2024, 4, 3), (2024, 6, 5)]),
        (["2024-03", "2024M04", "May 2024"], [(2024, 3, 1), (2024, 4, 1), (2024, 5, 1)]),
        (["Mar-24", "Apr-24"], [(2024, 3, 1), (2024, 4, 1)]),
        (["2024-03-04 23:00", "2024-03-04 24:00"], [(2024, 3, 4, 23), (2024, 3, 5)]),
        (["2024-Q2", "Q4 2024"], [(2024, 4, 1), (2024, 10, 1)]),
        (["18.00.00", "9:30", "12:15 AM"], [(1970, 1, 1, 18), (1970, 1, 1, 9, 30), (1970, 1, 1, 0, 15)]),
    ],
)
def test_zones_periods_and_times_of_day(cells, expected):
    assert values_of(file_of(cells)) == [seconds(*parts) for parts in expected]


@pytest.mark.parametrize(
    "numbers",
    [
        [2020, 2021],
        [202001, 202101],
        [20200101, 20210101],
        [43831, 44197],
        [1577836800, 1609459200],
        [1577836800000, 1609459200000],
    ],
)
def test_numbers_declared_as_times(numbers):
    expected = [seconds(2020, 1, 1), seconds(2021, 1, 1)]
    assert values_of(file_of(numbers), types={"x": "time"}) == expected
    assert values_of(table_from_columns({"x": numbers, "y": [1, 2]}), types={"x": "time"}) == expected


def test_an_ambiguous_date_names_the_option_and_the_model_remembers_the_answer():
    cells = ["03/04/2024", "05/04/2024"]
    with pytest.raises(InputError, match=r"'03/04/2024'.*option date_order"):
        fitted(file_of(cells))
    for order, days in (("dmy", 2), ("mdy", 61)):
        encoding = fitted(file_of(cells, date_order=order)).encoding
        assert encoding.encode_cells({"x": cells[1:]}).X.item() == days


@pytest.mark.parametrize(
    ("step", "steps", "cycles"),
    [
        ("1h", 12, []),
        ("1h", 72, [1]),
        ("1h", 9000, [1, 7, 365]),
        ("1D", 60, [7]),
        ("1M", 60, [365]),
        ("1Y", 40, []),
    ],
)
def test_a_time_gets_the_cycles_that_it_spans_and_resolves(step, steps, cycles):
    moments = np.datetime64("2000-01-01", step[1]) + np.arange(steps)
    column = fitted(table_from_columns({"x": moments, "y": np.arange(steps)})).encoding.columns[0]
    assert [period // 86_400 for period in column.cycles] == cycles


def test_one_column_of_dates_settles_the_order_of_another():
    found = fitted(read_table(b"a,b,y\n25/01/2024,01/02/2024,1\n26/01/2024,03/02/2024,2\n"))
    assert found.X[1].tolist() == [1, 2]


@pytest.mark.parametrize(("name", "kind"), [("Sale date", "time"), ("price", "number")])
def test_day_numbers_are_dates_only_under_the_name_of_one(name, kind):
    found = fitted(table_from_columns({name: [45000, 45001], "y": [1, 2]}))
    assert (found.encoding.columns[0].kind, len(found.warnings)) == (kind, kind == "time")
