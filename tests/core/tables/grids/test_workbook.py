import io
import zipfile
from datetime import datetime, time

import pytest
import xlsxwriter
import xlwt

from rsvr.core.common.errors import InputError
from rsvr.core.features.column_options import ColumnOptions
from rsvr.core.features.preparing import prepare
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


def test_the_source_names_the_sheets_and_the_one_that_was_read():
    source = read_table(workbook(empty=[], first=ROWS, second=ROWS)).source
    assert (source.sheets, source.sheet) == (("empty", "first", "second"), "first")


def test_header_row_counts_the_sheets_own_rows():
    data = workbook((2, 1), data=[["Title"], [7, 3], *ROWS[1:]])
    table = read_table(data, ReadOptions(header_row=4))
    assert (table.columns, len(table)) == (["7", "3"], 12)
    assert len(read_table(data, ReadOptions(header_row=0))) == 13
    for row in (1, 99):
        with pytest.raises(InputError, match="nothing there"):
            read_table(data, ReadOptions(header_row=row))


def formatted(form, values, **settings):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, settings) as book:
        sheet = book.add_worksheet()
        sheet.write_row(2, 1, ["x", "y"])
        sheet.write_column(3, 1, values, book.add_format({"num_format": form}))
        sheet.write_column(3, 2, range(len(values)))
    return buffer.getvalue()


@pytest.mark.parametrize("from_1904", [False, True])
def test_times_of_day_and_durations_are_no_dates(from_1904):
    clock = dataset(formatted("hh:mm", [0, 0.25, 0.5], date_1904=from_1904)).encoding.columns[0]
    assert (clock.clock, clock.last) == (True, 43_200)
    assert dataset(formatted("[h]:mm", [0.5625, 1.5, 100], date_1904=from_1904)).X[:, 0].tolist() == [
        13.5,
        36,
        2400,
    ]


@pytest.mark.parametrize("form", ["[h]:mm", "[mm]:ss", 46])
@pytest.mark.parametrize("days", [[3700.5, 4000], [45_000, 45_001.25], [-400, 4e6]])
def test_durations_of_any_length_are_hours(form, days):
    assert dataset(formatted(form, days)).X[:, 0].tolist() == [24 * each for each in days]


def test_dates_from_1900_stay_dates():
    assert dataset(formatted("yyyy-mm-dd", [1, 32, 400])).encoding.columns[0].origin == -2_208_988_800


@pytest.mark.parametrize("fault", [b"#DIV/0!", b"#SPILL!", b"#CALC!"])
def test_a_cell_with_a_formula_error_is_a_gap(fault):
    buffer, changed = io.BytesIO(), io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate(ROWS):
            sheet.write_row(number, 0, row)
        sheet.write_formula(3, 0, "=1/0", value="#DIV/0!")
    with zipfile.ZipFile(buffer) as archive, zipfile.ZipFile(changed, "w") as copy:
        for name in archive.namelist():
            copy.writestr(name, archive.read(name).replace(b"#DIV/0!", fault))
    assert dataset(changed.getvalue()).X[:, 1].tolist() == [0, 0, 1, *[0] * 9]


def test_an_xls_workbook_is_read():
    book, buffer = xlwt.Workbook(), io.BytesIO()
    sheet = book.add_sheet("data")
    for number, row in enumerate(ROWS):
        for column, cell in enumerate(row):
            sheet.write(number, column, cell)
    book.save(buffer)
    assert dataset(buffer.getvalue()).y.tolist() == [i * i for i in range(12)]


def ods(*times, columns="", styles=""):
    cell = '<table:table-cell office:value-type="{0}" office:{1}="{2}"/>'.format
    rows = [cell("string", "string-value", "x") + cell("string", "string-value", "y")]
    rows += [cell("time", "time-value", each) + cell("float", "value", i / 3) for i, each in enumerate(times)]
    body = "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("styles.xml", styles)
        archive.writestr("content.xml", f'<table:table table:name="data">{columns}{body}</table:table>')
    return buffer.getvalue()


def test_an_ods_workbook_is_read_with_its_times_of_day():
    found = dataset(ods("PT01H30M00S", "PT07H30M00S"))
    assert (found.X[:, 0].tolist(), found.y.tolist()) == ([0, 0.25], [0, 1 / 3])


@pytest.mark.parametrize(
    ("written", "hours"),
    [
        ("PT1H30M", 1.5),
        ("-PT01H30M00S", -1.5),
        ("PT36H30M00S", 36.5),
        ("P1DT45M", 24.75),
        ("PT4.5S", 0.00125),
    ],
)
def test_an_ods_column_with_a_duration_is_in_hours(written, hours):
    assert dataset(ods("PT02H15M00S", written)).X[:, 0].tolist() == [2.25, hours]


@pytest.mark.parametrize(
    ("stops_at_24", "cells"), [("true", ["01:30:00", "07:00:00"]), ("false", ["1.5", "7"])]
)
def test_an_ods_style_tells_a_time_of_day_from_a_duration(stops_at_24, cells):
    styles = f'<number:time-style style:name="N1" number:truncate-on-overflow="{stops_at_24}"/>'
    styles += '<style:style style:name="ce1" style:data-style-name="N1"/>'
    columns = '<table:table-column table:default-cell-style-name="ce1"/><table:table-column/>'
    for times in (["PT1H30M", "PT7H"], ["PT01H30M00S", "PT07H00M00S"]):
        assert read_table(ods(*times, columns=columns, styles=styles)).cells["x"].to_list() == cells
