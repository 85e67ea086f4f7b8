"""The short cut for plain cells must never differ from the full reader."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rsvr.core.common.errors import InputError
from rsvr.core.features.columns import CategoryColumn, NumberColumn, TimeColumn
from rsvr.core.features.encoding import Encoding
from rsvr.core.tables import ReadOptions, table_from_columns
from rsvr.core.tables.cells import as_cells
from rsvr.core.tables.numbers import Notation
from rsvr.core.tables.table import Source

ODD = st.sampled_from([None, "", "NaN", "-", "ERR", "<2", "inf", " 7", "\ud800", True, 2**63, 10**400, -999])
MARKS = st.sampled_from([None, ".", ","])
SOURCES = st.builds(
    Source,
    options=st.builds(ReadOptions, decimal=MARKS),
    separator=st.sampled_from([None, ",", ";", "\t"]),
    decimal=MARKS,
)
NUMBERS = st.builds(
    NumberColumn,
    name=st.just("x"),
    fill=st.just(0),
    strays=st.sampled_from([(), ("ERR", "<2", "7")]),
    sentinels=st.just((-999,)),
    notation=st.builds(Notation, decimal=MARKS, unit=st.sampled_from([None, "m"])),
)
TIME = TimeColumn(name="x", fill=0, origin=0, last=1, cycles=[86400])
LEVELS = ["", "007", "1", "true", "North", "2.5"]
CATEGORY = CategoryColumn(name="x", levels=LEVELS, vectors=np.eye(7).tolist())
DIGITS = st.from_regex(r"-?[0-9]{1,4}([.,][0-9]{1,4})?(e-?[0-9])?", fullmatch=True)
MOMENTS = st.from_regex(
    r"(19|20)[0-9]4-0[1-3]-[0-3][019]"
    r"([T ][0-2][04]:[056]0(:[056]0(\.[0-9]{1,7})?)?(Z|[-+][012][04]:[036]0)?)?",
    fullmatch=True,
)
CASES = {
    "number": (NUMBERS, DIGITS | st.floats() | st.integers()),
    "time": (st.just(TIME), MOMENTS),
    "category": (st.just(CATEGORY), st.sampled_from([*LEVELS, "north ", "yes", "7", 7, 1, 1.0, 2.5, np.nan])),
}


@pytest.mark.parametrize("kind", CASES)
@settings(max_examples=400, derandomize=True, deadline=None)
@given(data=st.data(), source=st.just(Source()) | SOURCES)
def test_plain_cells_are_read_as_the_full_reader_would(kind, data, source):
    columns, usual = CASES[kind]
    column = data.draw(columns)
    cells = data.draw(st.lists(usual, min_size=1, max_size=3)) + data.draw(st.lists(ODD, max_size=1))
    cells *= data.draw(st.sampled_from([1, 6]))
    if (plain := column.read_plain(cells, source)) is not None:
        np.testing.assert_array_equal(plain, column.read(as_cells("x", cells), source))


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        (NumberColumn(name="x", fill=0), ["1.5", 2, None, "NaN"]),
        (TIME, ["2024-03-04", "2024-03-04T12:00+02:00"]),
        (CATEGORY, ["North", None]),
    ],
)
def test_usual_cells_take_the_short_cut(column, cells):
    assert len(column.read_plain(cells, Source())) == len(cells)


@pytest.mark.parametrize(
    "cells",
    [
        {"x": ["NaN"]},
        {"x": [1], "x ": [2]},
        {"x": [1], "other": [1, 2]},
        {"x": [1], "other": ["\ud800"]},
        {"x": "12"},
        {"x": []},
        {"X": [1]},
    ],
)
def test_a_few_cells_get_the_answer_of_their_table(cells):
    encoding = Encoding(target="y", inputs=["x"], columns=[NumberColumn(name="x", fill=3)], notes={})

    def answer(encode):
        try:
            return encode().X.tolist()
        except InputError as error:
            return str(error)

    assert answer(lambda: encoding.encode_cells(cells)) == answer(
        lambda: encoding.encode(table_from_columns(cells))
    )
