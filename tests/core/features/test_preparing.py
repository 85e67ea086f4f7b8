import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from rsvr.core.common.errors import InputError, TooLargeError
from rsvr.core.features.column_options import ColumnOptions
from rsvr.core.features.preparing import prepare
from rsvr.core.tables import Limits, read_table, table_from_array, table_from_columns

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(2, 40))


def fitted(options=None, **columns):
    return prepare(
        table_from_columns({"x": X, "y": Y} | columns), ColumnOptions(**{"target": "y"} | (options or {}))
    )


def said(dataset, *words):
    return any(all(word in warning for word in words) for warning in dataset.warnings)


def test_a_clean_table_passes_unchanged_and_without_warnings():
    found = fitted(year=np.arange(1981, 2021))
    assert np.array_equal(found.X, np.column_stack([X, np.arange(1981, 2021)]))
    assert found.X.flags.c_contiguous
    assert found.warnings == []


def test_an_array_is_copied_once():
    matrix = np.random.default_rng(1).normal(size=(200_000, 10))
    tracemalloc.start()
    found = prepare(
        table_from_array(matrix).with_columns({"y": matrix.sum(axis=1)}), ColumnOptions(target="y")
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(found.X, matrix)
    assert peak < 1.7 * matrix.nbytes


def test_up_to_a_tenth_of_text_is_missing_and_quoted():
    found = fitted(x=["ERR"] * 4 + X[4:].tolist())
    assert said(found, "'x'", "4 cells", "'ERR' in row 0")
    assert found.X[:, 1].tolist() == [1] * 4 + [0] * 36
    assert np.array_equal(found.X[4:, 0], X[4:])


@pytest.mark.parametrize(
    "cells", [["ERR", "low"] * 3 + list(range(34)), [1, 2, 3, "more"] * 10, ["12", "14", "12B"] * 13 + ["12"]]
)
def test_more_text_makes_a_category_and_says_so(cells):
    found = fitted(code=cells)
    assert found.encoding.columns[1].kind == "category"
    assert said(found, "'code'", "category")


def test_types_overrule_what_is_inferred():
    found = fitted(
        {"types": {"A": "category", "b": "number"}}, a=[1, 2, 3, 4] * 10, b=["1", "?!", "3", "4"] * 10
    )
    assert [(column.kind, column.width) for column in found.encoding.columns[1:]] == [
        ("category", 4),
        ("number", 2),
    ]


def test_useless_columns_are_left_out_and_the_warnings_say_why():
    useless = {
        "userId": (np.arange(40), "identifier"),
        "name": ([f"n{i}" for i in range(40)], "identifier"),
        "same": (np.ones(40), "constant"),
        "void": ([None] * 40, "empty"),
        "story": ([f"it was day {i} of the trial" for i in range(40)], "free text"),
    }
    found = fitted(**{name: cells for name, (cells, _) in useless.items()})
    assert found.encoding.features == ["x"]
    for name, (_, reason) in useless.items():
        assert said(found, repr(name), reason)
        assert reason in found.encoding.notes[name]


def test_an_identifier_stays_if_it_is_asked_for_or_alone():
    assert fitted({"features": ["id", "x"]}, id=np.arange(40)).encoding.features == ["id", "x"]
    assert fitted(x=np.ones(40), id=np.arange(40)).encoding.features == ["id"]


@pytest.mark.parametrize("rows", [[[1, 1], [1, 1]], [[1, "a"], [2, "b"]], np.eye(3, 50)])
def test_tiny_and_constant_tables_still_give_columns(rows):
    found = prepare(table_from_array(rows).with_columns({"y": [4] * len(rows)}), ColumnOptions(target="y"))
    assert found.X.shape[1] >= 1
    assert np.isfinite(found.X).all()


def test_rows_without_a_target_are_counted_and_keep_their_numbers():
    found = fitted(y=[None, "NA", "oops", *Y[3:].tolist()])
    assert (found.rows.tolist(), found.rows_read) == (list(range(3, 40)), 40)
    assert said(found, "3 rows with no target")
    assert said(found, "'oops' in row 2")


def test_rows_of_weight_zero_shape_nothing():
    x, site = ["junk"] * 10 + X[10:].tolist(), ["gone"] * 10 + ["a", "b", "c"] * 10
    weighted = fitted({"weight": "w"}, x=x, site=site, w=[0] * 10 + [2] * 30)
    without = fitted(x=X[10:], site=site[10:], y=Y[10:])
    assert weighted.encoding.columns == without.encoding.columns
    assert np.array_equal(weighted.X, without.X)
    assert (weighted.rows.tolist(), set(weighted.weights)) == (list(range(10, 40)), {2})


@pytest.mark.parametrize(
    ("options", "columns", "cause"),
    [
        ({"weight": "w"}, {"w": np.zeros(40)}, "weights in 'w' are all zero"),
        ({"weight": "w"}, {"w": [1] * 39 + [-1]}, "weights in 'w'.*row 39"),
        ({"weight": "w"}, {"w": [1] * 39 + [None]}, "weights in 'w'.*row 39"),
        ({"target": "prise"}, {"price": Y}, "Did you mean 'price'"),
        ({"target": "ab"}, {"AB": Y, "Ab": Y}, "could be any of 'AB', 'Ab'"),
        ({"features": ["x", "Y"]}, {}, "'y' is named twice"),
        ({"features": []}, {}, "features is empty"),
        ({"types": {"z": "time"}}, {}, "'z' is not among"),
        ({"types": {"y": "category"}}, {}, "must be a number"),
        ({"types": {"x": "time"}}, {"x": ["soon"] * 40}, "no date or time in 40 cells"),
        ({}, {"y": ["high", "low"] * 20}, "target 'y'.*40 cells"),
        ({}, {"y": [1] + [None] * 39}, "at least 2 rows"),
        ({}, {"x": [None] * 40}, "Every feature is empty"),
        ({}, {"z": [1, 2]}, "'z' has 2 values"),
        ({}, {" y": Y}, "'y' is repeated"),
    ],
)
def test_bad_options_name_their_cause(options, columns, cause):
    with pytest.raises(InputError, match=cause):
        fitted(options, **columns)


def test_a_column_that_mirrors_the_target_gets_a_warning_despite_bad_rows():
    spoiled = np.where(np.arange(40) % 10 == 0, 99, Y)
    assert said(fitted(y=spoiled, copy=32 - 1.8 * Y + 0.01 * X), "all but equal to 'copy'")
    assert fitted(related=Y + 0.3 * X).warnings == []


def test_messages_stay_short_whatever_the_table():
    header = ",".join(f"{i}{'n' * 300}" for i in range(60))
    table = read_table(
        "\n".join([f"{header},y", *["1," * 60 + "1"] * 20, "e" * 900 + ",e" * 59 + ",2"]).encode()
    )
    assert len("".join(prepare(table, ColumnOptions(target="y")).warnings)) < 10_000
    with pytest.raises(InputError) as refusal:
        prepare(table, ColumnOptions(target="z" * 100_000))
    assert len(str(refusal.value)) < 3000


class TestManyLevels:
    level = RANDOM.integers(3000, size=12_000)
    effect = RANDOM.normal(size=3000)[level]
    noise = RANDOM.normal(size=12_000)

    def encode(self, y):
        table = table_from_columns({"shop": [f"s{each}" for each in self.level], "y": y})
        return prepare(table, ColumnOptions(target="y")).X

    def test_they_take_two_columns_and_survive_wild_targets(self):
        wild = np.arange(12_000) % 5 == 0
        X = self.encode(np.where(wild, 1e6, self.effect + 0.2 * self.noise))
        assert X.shape == (12_000, 2)
        assert np.corrcoef(X[:, 0], self.effect)[0, 1] > 0.5

    def test_a_row_does_not_see_its_own_target(self):
        assert abs(np.corrcoef(self.encode(self.noise)[:, 0], self.noise)[0, 1]) < 0.04


def test_the_options_import_no_numerics():
    script = "import sys, rsvr.core.options; sys.exit(bool({'numpy', 'polars'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_a_long_table_is_prepared_as_its_columns_say():
    x = np.arange(60_000.0)
    y = np.where(x % 100 == 0, np.nan, x % 7)
    gappy = np.where(x % 9 == 0, np.nan, -x)
    dataset = prepare(table_from_columns({"x": x, "gappy": gappy, "y": y}), ColumnOptions(target="y"))
    filled = np.nan_to_num(gappy, nan=dataset.encoding.columns[1].fill)
    assert np.array_equal(dataset.X, np.column_stack([x, filled, np.isnan(gappy)])[~np.isnan(y)])


def test_ignored_columns_are_no_features_but_may_still_be_sent():
    table = table_from_columns({"Name": ["a", "b", "a"], "x": [1, 2, 4], "y": [1, 2, 3]})
    encoding = prepare(table, ColumnOptions(target="y", ignore=["name"])).encoding
    assert (encoding.features, encoding.ignored, encoding.inputs) == (["x"], ["Name"], ["Name", "x"])
    for ignore, cause in (["y"], "is the target"), (["nam"], "Did you mean"), (["x", "Name"], "no column"):
        with pytest.raises(InputError, match=cause):
            prepare(table, ColumnOptions(target="y", ignore=ignore))


def test_a_table_is_refused_by_its_encoded_size():
    table = table_from_columns({"x": list("abcdefghij") * 10, "y": range(100)})
    assert prepare(table, ColumnOptions(target="y"), Limits(max_bytes=8000)).X.nbytes == 8000
    with pytest.raises(TooLargeError, match="100 rows of 10 numbers"):
        prepare(table, ColumnOptions(target="y"), Limits(max_bytes=7999))


def test_limits_of_detection_are_numbers_but_groups_of_bounds_are_not():
    columns = {"x": ["<2.5", "< 2.5", "4", ">9"], "age": ["<30", ">=30"] * 2, "y": range(4)}
    dataset = prepare(table_from_columns(columns), ColumnOptions(target="y"))
    assert [column.kind for column in dataset.encoding.columns] == ["number", "category"]
    assert dataset.X[:, 0].tolist() == [1.25, 1.25, 4, 9]


@pytest.mark.parametrize("name", ["NO", "No", "index"])
def test_a_short_name_is_an_identifier_only_over_numbers_that_count_the_rows(name):
    random = np.random.default_rng(0)
    for values, used in (
        (random.integers(0, 300, 40), True),
        (range(1, 41), False),
        (random.permutation(40), False),
    ):
        assert (name in fitted(**{name: values}).encoding.features) == used
