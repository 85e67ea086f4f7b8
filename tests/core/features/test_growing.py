from datetime import datetime, timedelta

import numpy as np
import pytest

from rsvr.core.common.errors import InputError
from rsvr.core.features.column_options import ColumnOptions
from rsvr.core.features.growing import GrowingTable
from rsvr.core.features.preparing import prepare
from rsvr.core.tables import Table, read_table, table_from_columns


def log(hours, stamp="%Y-%m-%d %H:%M", separator=",", mark=".", lift=0):
    lines = [["time", "load", "y"]]
    for hour in hours:
        numbers = (f"{number:.2f}".replace(".", mark) for number in (hour % 7 + 0.25, hour + 0.5 + lift))
        lines.append([(datetime(2024, 3, 20) + timedelta(hours=hour)).strftime(stamp), *numbers])
    return read_table("\n".join(map(separator.join, lines)).encode())


def growing(table, **options):
    return GrowingTable(table, ColumnOptions(target="y", **options))


def fitted(grown):
    """As a worker would read it."""
    return prepare(Table.from_bytes(grown.table.to_bytes()), grown.options)


GERMAN = {"stamp": "%d.%m.%Y %H:%M:%S", "separator": ";", "mark": ","}
AMERICAN = {"stamp": "%m/%d/%Y %I:%M %p", "separator": "\t"}


@pytest.mark.parametrize("first", [{}, GERMAN, AMERICAN])
@pytest.mark.parametrize("second", [{}, GERMAN, AMERICAN])
def test_an_overlap_counts_once_however_the_files_are_written(first, second):
    grown = growing(log(range(40), **first)).add(log(range(30, 60), **second))
    dataset, whole = fitted(grown), fitted(growing(log(range(60))))
    assert (dataset.X.tolist(), dataset.y.tolist()) == (whole.X.tolist(), whole.y.tolist())
    assert dataset.warnings[0] == "Of the new rows, 10 were already there, and are not counted again."


def test_a_new_reading_for_a_known_time_replaces_the_old_one():
    dataset = fitted(growing(log(range(40))).add(log([5, 40], lift=100)))
    assert (len(dataset.y), dataset.y[5], dataset.y[40]) == (41, 105.5, 140.5)
    assert "Replaced 1 row" in dataset.warnings[0]


def test_another_machine_at_a_known_time_is_a_new_row():
    def machine(name):
        return log(range(40), lift=len(name)).with_columns({"machine": [name] * 40})

    both = growing(machine("a")).add(machine("bb"))
    assert len(both.table) == 80
    assert len(both.add(machine("ccc")).add(machine("a")).table) == 120


def test_the_date_of_an_export_and_an_empty_column_name_no_machine():
    def export(hours, day, comment=None, lift=0):
        extra = {"exported": [f"2024-06-{day}"] * len(hours), "comment": [comment] * len(hours)}
        return log(hours, lift=lift).with_columns(extra)

    grown = growing(export(range(40), 10)).add(export(range(30, 60), 11))
    assert len(grown.table) == 60
    assert len(grown.add(export(range(50, 70), 12, "fixed", lift=1)).table) == 70


def test_a_correction_of_a_second_date_is_not_skipped():
    def orders(hours, days):
        return log(hours).with_columns({"shipped": [f"2024-06-{day}" for day in days]})

    grown = growing(orders(range(40), [10, 11] * 20)).add(orders([7], [12]))
    assert len(grown.table) == 40
    assert "Replaced 1 row" in grown.table.source.warnings[0]


def test_replicates_beyond_those_that_are_there_stay():
    grown = growing(table_from_columns({"x": [1, 2, 3, 3], "y": [2, 4, 6, 6]}))
    grown = grown.add(table_from_columns({"y": [6.0, 6.0, 6.0, 2.1], "X": [3, 3, 3, 1]}))
    assert fitted(grown).y.tolist() == [2, 4, 6, 6, 6, 2.1]


def test_where_rows_repeat_by_chance_only_a_whole_run_is_a_repeat():
    x, y = np.random.default_rng(0).integers(5, size=(2, 300))
    grown = growing(table_from_columns({"x": x[:200], "y": y[:200]}))
    for first in 200, 170, 0:
        assert (
            fitted(grown.add(table_from_columns({"x": x[first:], "y": y[first:]}))).y.tolist() == y.tolist()
        )


def test_the_newest_rows_are_kept_by_time_and_otherwise_by_arrival():
    late_and_early = growing(log(range(20, 40))).add(log(range(20)))
    assert fitted(late_and_early.newest(25)).y.tolist() == (np.r_[20:40, 15:20] + 0.5).tolist()
    plain = growing(table_from_columns({"x": [3, 1, 2], "y": [6, 2, 4]}))
    assert fitted(plain.add(table_from_columns({"x": [0], "y": [0]})).newest(2)).y.tolist() == [4, 0]


def test_a_column_that_was_left_out_may_be_missing_and_stays_out():
    grown = growing(log(range(20)).with_columns({"unit": ["kW"] * 20})).add(log(range(20, 40)))
    assert fitted(grown).encoding.features == ["time", "load"]


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"time": ["2024-04-01"], "y": [1]}, "'load'"),
        ({"time": ["2024-04-01"], "load": [1]}, "'y'"),
        ({"time": ["2024-04-01"], "load": ["high"], "y": [1]}, "'high'"),
    ],
)
def test_rows_that_do_not_fit_the_table_are_refused(columns, words):
    with pytest.raises(InputError, match=words):
        growing(log(range(20))).add(table_from_columns(columns))
