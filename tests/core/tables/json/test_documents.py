import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from rsvr.core.common.errors import InputError
from rsvr.core.tables import Limits, parse_json, read_table, table_from_array, table_from_rows
from rsvr.core.tables.json.documents import LONG_LIST_BYTES, parse_document

WIDE_COMMA = ",".ljust(LONG_LIST_BYTES // 250)  # makes each list of 300 items a long one
CELLS = st.one_of(
    st.integers(-(2**63), 2**63),
    st.floats(allow_nan=False, allow_infinity=False),
    st.text(max_size=3),
    st.none(),
    st.booleans(),
)
ITEMS = st.recursive(
    CELLS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=3),
    max_leaves=5,
)


def parse_large(document):
    return parse_document(json.dumps(document, separators=(WIDE_COMMA, ": ")).encode(), Limits())


def as_lists(value):
    return value.to_dicts() if isinstance(value, pl.DataFrame) else value.tolist()


def plain(value):
    return json.loads(json.dumps(value, default=as_lists), parse_constant=lambda _: None)


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(usual=ITEMS, odd=st.lists(ITEMS, max_size=2))
def test_it_reads_what_the_standard_library_reads(usual, odd):
    document = {"data": [usual] * 300 + odd, "other": odd}
    assert plain(parse_large(document)) == document


@pytest.mark.parametrize(
    "odd",
    [
        [[1], []],
        [[1, 2], []],
        [[[1], [2]]],
        [[[1, 2], []]],
        [[1, 2, 3], [4]],
        [2**53 + 1],
        [True],
        [[1, 2], 3],
        [[]],
    ],
)
@pytest.mark.parametrize("usual", [1, [1, 2]])
def test_an_odd_item_is_not_flattened_into_the_numbers(usual, odd):
    document = [usual] * 300 + odd
    assert json.dumps(plain(parse_large(document))) == json.dumps(document)


def test_long_lists_of_numbers_become_arrays():
    X = np.random.default_rng(0).normal(size=(300, 3))
    document = parse_large({"X": X.tolist(), "y": X[:, 0].tolist()})
    assert (document["X"].tobytes(), document["y"].shape) == (X.tobytes(), (300,))


@pytest.mark.parametrize(
    ("item", "words"),
    [
        ('{"a": 1, "a": 2}', "'a' is repeated"),
        ("-Infinity", "finite"),
        ("1NaN", "not valid"),
        ("1e999", "finite"),
        ("[" * 40 + "]" * 40, "nested"),
    ],
)
def test_faults_are_named_as_in_a_small_body(item, words):
    with pytest.raises(InputError, match=words):
        parse_document(f"[{('1' + WIDE_COMMA) * 300}{item}]".encode(), Limits())


ROWS = [{"a": row, "b:": row / 7, 'c"': -row * 1e-9} for row in range(12_000)]


@pytest.mark.parametrize("copies", [1, 5000])
def test_a_bare_nan_is_a_gap_and_the_text_stays_text(copies):
    rows = [{"NaN": 1.5, "site": "NaN Road"}, {"NaN": np.nan, "site": "b"}] * copies
    assert read_table(json.dumps(rows).encode()).frame.rows()[:2] == [(1.5, "NaN Road"), (None, "b")]
    X = [[1.5, np.nan], [None, 2.5]] * copies
    assert read_table(json.dumps(X).encode()).frame.rows()[:2] == [(1.5, None), (None, 2.5)]


CHANGES = {
    "none": {},
    "another order": {9000: {"b:": 1.5, "a": 2, 'c"': 3.5}},
    "another key": {9000: {"a1": 2, "b:": 1.5, 'c"': 3.5}},
    "a key short": {0: {"a": 2, "b:": 1.5}},
    "a null": {9000: ROWS[1] | {"b:": None}},
    "a long code": {9000: ROWS[1] | {"a": 2**53 + 1}},
    "a fraction": {9000: ROWS[1] | {"a": 0.5}},
    "a truth value": {9000: ROWS[1] | {"a": True}},
    "a nested cell": {9000: ROWS[1] | {"a": [1]}},
    "a late column": {9000: ROWS[1] | {"late": 1}},
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
@pytest.mark.parametrize("indent", [None, 1])
def test_rows_read_in_pieces_equal_rows_read_at_once(change, indent):
    rows = [change.get(number, row) for number, row in enumerate(ROWS)]
    parsed = parse_document(json.dumps({"rows": rows}, indent=indent).encode(), Limits())["rows"]
    assert change or isinstance(parsed, pl.DataFrame)
    assert_frame_equal(table_from_rows(parsed).frame, table_from_rows(rows).frame)


def test_a_list_within_a_text_stays_text_and_a_repeated_key_is_found():
    document = {"note": json.dumps([0.5] * 9000), "X": [0.5] * 9000}
    assert plain(parse_document(json.dumps(document).encode(), Limits())) == document
    with pytest.raises(InputError, match="'x1' is repeated"):
        read_table(b"[" + b'{"x0":1,"x1":2},' * 5000 + b'{"x1":1,"x1":2}]')


@pytest.mark.parametrize("item", ["1", "[1]", '{"a":1}'])
def test_a_comma_too_many_is_found_at_the_end_of_a_piece(item):
    with pytest.raises(InputError, match="not valid"):
        parse_document(f"[{item},{' ' * 300_000}{item},]".encode(), Limits())


def test_large_files_of_json_lines_and_of_mixed_lists():
    lines = "\r\n\r\n".join(map(json.dumps, ROWS))
    assert_frame_equal(read_table(lines.encode()).frame, table_from_rows(ROWS).frame)
    X = [[row / 3, f"site, {row % 5}]", None if row < 20_000 else row] for row in range(30_000)]
    assert_frame_equal(read_table(json.dumps(X).encode()).frame, table_from_array(X).frame)


@pytest.mark.parametrize(("rows", "odd"), [(ROWS, 5), ([[1.5, 2.5]] * 30_000, [1.5])])
def test_an_odd_row_is_named_by_its_place_in_the_whole(rows, odd):
    with pytest.raises(InputError, match=f"(?i)row {len(rows)} "):
        read_table(json.dumps([*rows, odd]).encode())


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ('"a": 9000,', '"a": Infinity,'),
        ('"a": 9000,', '"a": ,'),
        ('"a": 9000,', '"a" 9000,'),
        ('"a": 9000,', '"a": 9000,,'),
        ('"last": 1', '"last": é'),
        ('"first": 1', '"first": é'),
        (' ],\n "last": 1\n}', ""),
        (" ],", " },"),
    ],
)
def test_bad_json_is_located_in_the_whole(good, bad):
    body = (
        json.dumps({"first": 1, "X": [0.5] * 9000, "rows": ROWS, "last": 1}, indent=1)
        .replace(good, bad)
        .encode()
    )
    places = []
    for parse in (parse_json, parse_document):
        with pytest.raises(InputError, match="not valid") as raised:
            parse(body, Limits())
        places.append(str(raised.value).partition(", near")[0])
    assert places[0] == places[1]
