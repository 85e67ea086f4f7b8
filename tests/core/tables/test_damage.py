import io
from contextlib import suppress

import polars as pl
import pytest
import xlwt

from rsvr.core.common.errors import InputError
from rsvr.core.tables import read_table

FRAME = pl.DataFrame({"x": range(200), "y": range(200)})


def write_xls(frame, file):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for number, row in enumerate([frame.columns, *frame.rows()]):
        for column, cell in enumerate(row):
            sheet.write(number, column, cell)
    book.save(file)


@pytest.mark.parametrize("write", [write_xls, pl.DataFrame.write_excel, pl.DataFrame.write_parquet])
def test_a_file_that_is_cut_short_anywhere_is_refused_unless_it_lost_nothing(write):
    write(FRAME, file := io.BytesIO())
    data = file.getvalue()
    for end in range(8, len(data), 61):
        with suppress(InputError):
            assert len(read_table(data[:end])) == len(FRAME)
