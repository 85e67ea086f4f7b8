import csv
import io
import json
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pydantic import ValidationError

from rsvr.core.common.errors import InputError
from rsvr.core.features.column_options import ColumnOptions
from rsvr.core.features.encoding import Encoding
from rsvr.core.features.preparing import prepare
from rsvr.core.tables import (
    read_table,
    table_from_array,
    table_from_columns,
    table_from_frame,
    table_from_rows,
    write_csv,
)

RANDOM = np.random.default_rng(0)
FRAME = pl.DataFrame(
    {
        "z": RANDOM.normal(size=60),
        "a": [None if i % 9 == 1 else i / 7 for i in range(60)],
        "site": ["north", "south", None] * 20,
        "shop": [f"s{i % 20}" for i in range(60)],
        "grade": [1, 2, 3] * 20,
        "open": [True, False] * 30,
        "when": [datetime(2024, 1, 1) + timedelta(hours=7 * i, microseconds=i) for i in range(60)],
        "y": RANDOM.normal(size=60),
    }
)


def encoding_of(table, **options):
    return prepare(table, ColumnOptions(target="y", **options)).encoding


@pytest.fixture(scope="module")
def encoding():
    return encoding_of(table_from_frame(FRAME), types={"grade": "category"})


def row(**changes):
    return {name: [cell] for name, cell in (FRAME.row(0, named=True) | changes).items()}


def test_every_route_gives_the_same_bits(encoding):
    frame = FRAME.select(reversed(FRAME.columns)).with_columns(extra=pl.lit("ignored"))
    rows = json.loads(frame.write_json())
    pandas = pd.DataFrame(frame.to_dict(as_series=False))
    tables = [
        table_from_rows(rows),
        table_from_frame(pandas),
        table_from_frame(pandas.convert_dtypes().astype({"site": "category", "grade": float})),
        table_from_frame(
            pandas.assign(when=pandas["when"].dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"))
        ),
        table_from_frame(frame.rename(lambda name: f" {name.upper()} ")),
        table_from_frame(frame.cast({"site": pl.Categorical})),
        read_table(frame.write_csv().encode()),
        read_table(pandas.to_csv(sep=";", decimal=",", na_rep="NA").encode()),
    ]
    query = {name: ["" if each[name] is None else str(each[name]) for each in rows] for name in rows[0]}
    results = [encoding.encode(table) for table in tables]
    results.append(encoding.encode_cells(query))
    results.append(encoding.encode_cells({name: [each[name] for each in rows] for name in rows[0]}))
    results.append(Encoding.model_validate_json(encoding.model_dump_json()).encode(tables[0]))

    expected = encoding.encode(table_from_frame(FRAME)).X
    assert expected.shape[1] == len(encoding.owners)
    for result in results:
        assert result.X.tobytes() == expected.tobytes()
        assert not result.unseen.any()
    for number, each in enumerate(rows):
        assert (
            encoding.encode_cells({name: [cell] for name, cell in each.items()}).X.tobytes()
            == expected[number].tobytes()
        )


@pytest.mark.parametrize(
    ("name", "cell"), [("site", "west"), ("shop", "s99"), ("grade", 4), ("open", "maybe"), ("open", None)]
)
def test_an_unseen_level_is_marked_and_is_no_other_level(encoding, name, cell):
    found = encoding.encode_cells(row(**{name: cell}))
    assert found.unseen.tolist() == [True]
    for level in FRAME[name].unique():
        assert not np.array_equal(found.X, encoding.encode_cells(row(**{name: level})).X)


def test_a_missing_number_is_unseen_only_where_training_had_none(encoding):
    assert encoding.encode_cells(row(a=None)).unseen.tolist() == [False]
    found = encoding.encode_cells(row(z=None))
    assert found.unseen.tolist() == [True]
    assert np.isfinite(found.X).all()


def test_codes_that_differ_in_zeros_or_case_stay_apart():
    codes = ["007", "01", "1", "mW", "MW", "None", None]
    encoding = encoding_of(table_from_columns({"x": codes * 2, "y": range(14)}), types={"x": "category"})
    assert len(np.unique(encoding.encode_cells({"x": codes}).X, axis=0)) == 7
    assert [encoding.encode_cells({"x": [cell]}).unseen[0] for cell in (7, "7", "Mw")] == [False, True, True]


@pytest.mark.parametrize("cell", ["inf", "1e999", float("inf"), 10**400, "1_0", "fast", [1], {"a": 1}])
def test_a_number_column_refuses_what_is_no_finite_number(encoding, cell):
    with pytest.raises(InputError, match="Column 'z' must hold finite numbers"):
        encoding.encode_cells(row(z=cell))


@pytest.mark.parametrize("cell", ["soon", "2024-02-30", "10:30", True])
def test_a_time_column_refuses_what_is_no_date(encoding, cell):
    with pytest.raises(InputError, match="Column 'when' must hold dates"):
        encoding.encode_cells(row(when=cell))


def test_much_text_in_a_number_column_gets_a_short_error_with_the_count():
    encoding = encoding_of(table_from_columns({"x": [1, 2], "y": [1, 2]}))
    with pytest.raises(InputError, match=r"10,000 cells \('words.* in row 0, ") as refusal:
        encoding.encode(read_table(b"x\n" + (b"words" * 50 + b"\n") * 10_000))
    assert len(str(refusal.value)) < 1000


def test_text_that_training_took_for_missing_is_missing_later_too():
    table = table_from_columns({"x": ["ERR", *range(19)], "y": range(20)})
    encoding = encoding_of(table)
    assert encoding.encode(table).X[0, 1] == 1
    other = table_from_columns({"x": ["FAIL"], "y": ["FAIL"]})
    assert encoding.encode(other, lenient=True).X[0, 1] == 1
    assert np.isnan(encoding.targets(other, lenient=True)).all()
    with pytest.raises(InputError, match="'FAIL' in row 0"):
        encoding.encode(other)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("sped,a\n1,2", "'speed' is not among the columns. Did you mean 'sped'"),
        ("speed,a,a\n1,2,3", "'a' is repeated"),
        ("Speed,SPEED,a\n1,2,3", "could be any of"),
        ("speed,A\n1,2", "'a' is not among"),
    ],
)
def test_a_missing_or_repeated_name_is_named(text, cause):
    encoding = encoding_of(table_from_columns({"speed": [1, 2], "a": [2, 1], "A": [0, 0], "y": [1, 2]}))
    with pytest.raises(InputError, match=cause):
        encoding.encode(read_table(text.encode()))


def test_a_header_that_repeated_a_name_in_training_may_do_so_again():
    table = read_table(b"t,t,y\n1,5,1\n2,3,2\n")
    assert encoding_of(table).encode(table).X.tolist() == [[1, 5], [2, 3]]


def test_positional_rows_may_hold_all_offered_columns_or_only_the_used_ones():
    encoding = encoding_of(table_from_array([[1, 7, 3], [2, 7, 5]]).with_columns({"y": [1, 2]}))
    for X in ([[4, 7, 6]], np.array([[4, 6]]), [4, 7, 6]):
        assert encoding.encode(encoding.bind_array(X)).X.tolist() == [[4, 6]]
    with pytest.raises(InputError, match="X has 4 columns, but the model takes 3"):
        encoding.bind_array([[1, 2, 3, 4]])


@pytest.mark.parametrize(
    "X", [[], 5, [[1, 2], [3]], [[1], 2], [[[1]], [[2]]], [{"a": 1}], [[], []], np.zeros((2, 2, 2))]
)
def test_a_malformed_array_is_refused(X):
    with pytest.raises(InputError):
        table_from_array(X)


@pytest.mark.parametrize(
    "damage",
    [
        lambda stored: stored["columns"].clear(),
        lambda stored: stored["columns"].append(stored["columns"][0]),
        lambda stored: stored["inputs"].pop(),
        lambda stored: stored["columns"][0].update(fill=float("nan")),
        lambda stored: stored["columns"][2]["vectors"].pop(),
        lambda stored: stored["columns"][2]["vectors"][0].pop(),
        lambda stored: stored["columns"][-1].update(cycles=[0]),
    ],
)
def test_a_damaged_encoding_does_not_load(encoding, damage):
    stored = encoding.model_dump()
    damage(stored)
    with pytest.raises(ValidationError):
        Encoding.model_validate(stored)


def test_written_csv_keeps_text_as_text_and_numbers_as_numbers():
    table = table_from_columns(
        {
            "=cmd": ["=1+1", "@a", "-2+3", " +x"],
            "n": ["-1.5", "+13%", "-.17", "a,\n"],
            "score": [-1.0, 2, None, 4],
        }
    )
    written = b"".join(write_csv(table, {"score": np.array([-0.5, np.nan, 1, 2]), "bad": np.arange(4) > 2}))
    assert list(csv.reader(io.StringIO(written.decode()))) == [
        ["'=cmd", "n", "score (2)", "score", "bad"],
        ["'=1+1", "-1.5", "-1", "-0.5", "false"],
        ["'@a", "+13%", "2", "", "false"],
        ["'-2+3", "-.17", "", "1.0", "false"],
        ["' +x", "a,\n", "4", "2.0", "true"],
    ]


def test_a_categorical_column_of_a_frame_stays_a_category():
    frame = pd.DataFrame({"x": pd.Categorical([1, 2, 3, 1]), "y": range(4)})
    assert encoding_of(table_from_frame(frame)).columns[0].levels == ["1", "2", "3"]
