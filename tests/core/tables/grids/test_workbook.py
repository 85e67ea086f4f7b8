import io
from datetime import datetime, time

import pytest
import xlsxwriter

from rsvr.core.common.errors import InputError
from rsvr.core.features.column_options import ColumnOptions
from rsvr.core.features.dataset import prepare
from rsvr.core.tables import ReadOptions, read_table

ROWS = [["x", "y"], *([i, i * i] for i in range(12))]


def workbook(corner=(0, 0), **sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(corner[0] + number, corner[1], row)
    return buffer.getvalue()


def dataset(data, **options):
    return prepare(read_table(data, ReadOptions(**options)), ColumnOptions(target="y"))


def test_a_table_is_found_under_a_title_and_above_its_total():
    found = dataset(workbook((2, 1), data=[["Results"], [], *ROWS, ["Total", 506]]))
    assert found.y.tolist() == [i * i for i in range(12)]


def test_numbers_keep_their_digits_beside_text():
    values = [1e-12, 1 / 3, 1.5e20, -2.5e-10]
    assert dataset(workbook(data=[["x", "y"], *enumerate(values), [9, "n/a"]])).y.tolist() == pytest.approx(
        values, rel=1e-15, abs=0
    )


def test_dates_times_and_booleans_keep_their_types():
    rows = [[datetime(2024, 3, day), time(day, 30), day % 2 == 0, day] for day in range(1, 6)]
    found = dataset(workbook(data=[["day", "at", "ok", "y"], *rows]))
    assert found.X[2].tolist() == [2, 2 / 24, 0]


@pytest.mark.parametrize("corner", [(0, 0), (3, 2)])
def test_a_decimal_comma_in_text_leaves_true_numbers_alone(corner):
    rows = [["Title"], ["a", "b", "y"], ["1,5", "1.724", 1.724], ["2,5", "2.111", 2.111]]
    found = dataset(workbook(corner, data=rows))
    assert (found.X.tolist(), found.y.tolist()) == ([[1.5, 1724], [2.5, 2111]], [1.724, 2.111])


def test_a_cover_sheet_is_passed_over_and_named():
    found = dataset(workbook(empty=[], cover=[["About this file"], ["By", "us"]], data=ROWS))
    assert found.rows_read == 12
    assert "Read the sheet 'data', and not 'cover'; the option sheet" in found.warnings[0]


@pytest.mark.parametrize("sheet", ["second", " SECOND", "2"])
def test_the_option_chooses_a_sheet(sheet):
    assert dataset(workbook(first=ROWS, second=ROWS[:4]), sheet=sheet).rows_read == 3


def test_an_unknown_sheet_suggests_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'second'"):
        dataset(workbook(first=ROWS, second=ROWS), sheet="secnod")
