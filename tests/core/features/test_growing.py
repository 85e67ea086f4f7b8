from datetime import datetime, timedelta
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rsvr.core.common.errors import InputError
from rsvr.core.features.column_options import ColumnOptions
from rsvr.core.features.growing import GrowingTable
from rsvr.core.features.preparing import prepare
from rsvr.core.tables import Table, read_table, table_from_columns, table_from_frame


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


def test_the_date_of_an_export_makes_no_new_row():
    def export(hours, day):
        return log(hours).with_columns({"exported": [f"2024-06-{day}"] * len(hours)})

    grown = growing(export(range(40), 10)).add(export(range(30, 60), 11))
    assert len(grown.table) == 60
    assert len(grown.add(export(range(30, 60), 11)).table) == 60


def test_a_row_with_another_second_date_is_kept_beside_the_earlier_one():
    def orders(hours, days):
        return log(hours).with_columns({"shipped": [f"2024-06-{day}" for day in days]})

    grown = growing(orders(range(40), [10, 11] * 20)).add(orders([7], [12]))
    assert len(grown.table) == 41
    assert "Kept 1 new row beside earlier ones with the same time" in grown.table.source.warnings[0]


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


def as_csv(frame):
    return read_table(frame.write_csv().encode())


def stamps(first, count, step="1h"):
    start = datetime.fromisoformat(first)
    return pl.datetime_range(start, start + timedelta(days=400), step, eager=True)[:count].dt.to_string(
        "%F %R"
    )


def targets(grown):
    return grown.encoding.targets(grown.table).tolist()


@pytest.mark.parametrize("name", ["id", "ticket"])
@pytest.mark.parametrize("first", [10**15, 9 * 10**15 + 10**14, 10**18])
@pytest.mark.parametrize("as_table", [as_csv, table_from_frame])
def test_long_numbers_are_compared_and_kept_to_their_last_digit(name, first, as_table):
    rows = pl.DataFrame({name: first + np.arange(40), "x": [*range(20)] * 2, "y": [*range(20)] * 2})
    grown = growing(as_csv(rows[:20])).add(as_table(rows[15:]))
    assert grown.table.frame[name].cast(pl.Int64).equals(rows[name])


@pytest.mark.parametrize(("earlier", "new"), [("10.10", "10.1"), ("abc", "ABC")])
def test_identifiers_are_compared_as_they_are_written(earlier, new):
    def lot(hours, name):
        return log(hours).with_columns({"lot": [name] * len(hours)})

    assert len(growing(lot(range(20), earlier), ignore=["lot"]).add(lot([5], new)).table) == 21


@pytest.mark.parametrize("recipes", [("A", "B"), (1, 2), ("A", None)])
def test_another_recipe_at_a_known_time_is_a_new_row(recipes):
    usual, other = recipes
    first = log(range(60)).with_columns({"recipe": [usual] * 40 + [other] * 20})
    new = log(range(40, 60), lift=9).with_columns({"recipe": [usual] * 20})
    assert targets(growing(first).add(new)) == [*np.arange(60) + 0.5, *np.arange(40, 60) + 9.5]


@pytest.mark.parametrize(
    ("details", "second", "is_correction"),
    [
        ({}, {}, False),
        ({"price": [2, 3] * 20}, {"price": 3}, False),
        ({"price": np.arange(40) / 7}, {"price": 99}, False),
        ({"price": np.arange(40) / 7}, {"price": 1}, True),
        ({"order_id": range(100, 140), "price": [2, 3] * 20}, {"order_id": 140, "price": 3}, False),
        ({"order_id": range(100, 140), "price": [2, 3] * 20}, {"order_id": 107, "price": 3}, True),
        ({"order_id": range(100, 140)}, {}, False),
    ],
)
def test_a_second_sale_on_a_day_stays_unless_telling_details_agree(details, second, is_correction):
    sales = pl.DataFrame({"day": stamps("2024-03-01", 40, "1d"), **details, "y": range(40)})
    grown = growing(as_csv(sales)).add(as_csv(pl.DataFrame([{"day": "2024-03-08", **second, "y": 77}])))
    assert targets(grown) == ([*range(7), 77, *range(8, 40)] if is_correction else [*range(40), 77])
    assert grown.table.source.warnings[0].startswith("Replaced 1 row" if is_correction else "Kept 1 new row")


@pytest.mark.parametrize("step", ["1d", "1h"])
@pytest.mark.parametrize("product", [np.arange(300) % 31, [f"p{row % 31}" for row in range(300)]])
def test_where_sales_share_their_times_a_second_one_of_a_product_stays(step, product):
    times = stamps("2024-05-01", 100, step).gather(np.arange(300) // 3)
    sales = pl.DataFrame({"time": times, "product": product, "y": range(300)})
    assert targets(growing(as_csv(sales)).add(as_csv(sales[-1].with_columns(y=300)))) == [*range(301)]


def test_orders_that_are_numbered_from_one_do_not_correct_each_other():
    orders = pl.concat([log(range(40)).frame, log([39], lift=9).frame]).with_row_index("order_id", 1)
    assert len(growing(as_csv(orders[:30])).add(as_csv(orders)).table) == 41


def test_one_machine_of_several_is_corrected():
    machines = pl.concat(log(range(40)).frame.with_columns(machine=pl.lit(name)) for name in "abc")
    grown = growing(as_csv(machines)).add(as_csv(machines[45].with_columns(y=-1)))
    assert (len(grown.table), targets(grown).index(-1)) == (120, 45)


def test_a_column_that_the_table_lacks_is_refused_only_where_it_may_tell_rows_apart():
    def of_machine(hours, lift):
        return log(hours, lift=lift).with_columns({"machine": ["B"] * len(hours)})

    grown = growing(log(range(40)))
    assert len(grown.add(of_machine(range(30, 50), lift=0)).table) == 50
    with pytest.raises(InputError, match="'machine' may tell them apart"):
        grown.add(of_machine(range(30, 50), lift=9))


@pytest.mark.parametrize(("night", "hour"), [("2024-10-27", 2), ("2024-11-03", 1), ("2024-04-07", 2)])
@pytest.mark.parametrize("steps", [1, 4])
def test_the_hour_that_comes_twice_is_kept_wherever_the_log_is_cut(night, hour, steps):
    eve = (datetime.fromisoformat(night) - timedelta(days=1)).isoformat()
    times, second = stamps(eve, 32 * steps, f"{60 // steps}m"), (25 + hour) * steps
    times = pl.concat([times[:second], times[second - steps :]])
    y = np.arange(len(times))
    y[second + 1 : second + steps] -= steps  # readings of both rounds may be equal
    rows = pl.DataFrame({"time": times, "y": y})
    for start, end in (second, second), (second - steps, second), (3, second), (second, second + steps):
        grown = growing(as_csv(rows[:end])).add(as_csv(rows[start:]))
        assert targets(grown) == y.tolist()
    assert targets(grown.add(as_csv(rows[:1].with_columns(y=-1)))) == [-1, *y[1:]]


@pytest.mark.parametrize("hour", [39, 40])
@pytest.mark.parametrize("direction", [1, -1])
def test_a_row_and_its_correction_in_one_addition_count_once(hour, direction):
    new = pl.concat([log([38, hour]).frame, log([hour], lift=100).frame, log([41]).frame])[::direction]
    grown = growing(log(range(40)))
    for _ in range(2):
        grown = grown.add(as_csv(new))
        assert sorted(targets(grown)) == [*np.arange(hour) + 0.5, 41.5, hour + 100.5]


def test_a_row_with_no_target_corrects_nothing():
    blank = as_csv(pl.concat([log([5]).frame.with_columns(y=None), log([20]).frame], how="vertical_relaxed"))
    assert targets(growing(log(range(20))).add(blank)) == [*np.arange(21) + 0.5]


@pytest.mark.parametrize("columns", [["time", "load", "y"], ["load", "y"]])
def test_an_exported_index_makes_no_new_row_and_never_becomes_a_feature(columns):
    def export(hours):
        return read_table(log(hours).frame[columns].to_pandas().to_csv().encode())

    grown = growing(export(range(12))).add(export([7]))
    assert len(grown.table) == 12
    for first in range(10, 60, 10):
        grown = grown.add(export(range(first, first + 12)))
    assert (len(grown.table), grown.encoding.features) == (62, columns[:-1])


@pytest.mark.parametrize("values", [1000, 4])
def test_rows_that_were_too_old_to_keep_do_not_come_back(values):
    x, y = np.random.default_rng(0).integers(values, size=(2, 140))
    rows = pl.DataFrame({"x": x, "y": y})
    grown = growing(as_csv(rows[:100]))
    for end in 120, 120, 140:
        grown = grown.add(as_csv(rows[:end])).newest(100)
        assert targets(grown) == y[end - 100 : end].tolist()


def any_table(kind, rng, size=90):
    """With the least overlap that can be told from chance."""
    few, y = rng.integers(3, size=size), rng.integers(4, size=size)
    hours = stamps("2024-10-25 12:00", size)
    days = stamps("2024-03-01", size, "1d")
    late_twins = np.r_[:30, np.sort(rng.integers(30, 50, size - 30))]  # the first rows give no hint of them
    columns, least = {
        "readings": ({"x": rng.normal(size=size), "y": y}, 1),
        "grades": ({"x": few, "y": y}, 8),
        "identifiers": ({"id": 10**17 + rng.permutation(size), "x": few, "y": y}, 1),
        "autumn": ({"time": hours.gather(np.r_[:39, 38 : size - 1]), "y": rng.permutation(size)}, 1),
        "machines": ({"time": hours.gather(np.arange(size) // 3), "machine": [*"abc"] * 30, "y": y}, 1),
        "recipes": ({"time": hours.gather(late_twins), "recipe": np.arange(size) % 17, "y": y}, 1),
        "sales": ({"day": days.gather(late_twins), "price": few, "y": rng.permutation(size)}, 1),
    }[kind]
    return pl.DataFrame(columns), least


@pytest.mark.parametrize(
    "kind", ["readings", "grades", "identifiers", "autumn", "machines", "recipes", "sales"]
)
@settings(max_examples=12, deadline=None, derandomize=True, database=None)
@given(data=st.data(), seed=st.integers(0, 1000))
def test_however_a_table_is_cut_into_overlapping_additions_the_result_is_that_table(kind, data, seed):
    table, least = any_table(kind, np.random.default_rng(seed))
    ends = [*sorted(data.draw(st.lists(st.integers(20, len(table) - 1), min_size=1, max_size=3))), len(table)]
    forms = st.sampled_from([as_csv, table_from_frame])
    grown = growing(data.draw(forms)(table[: ends[0]]))
    for held, end in pairwise(ends):
        overlap = data.draw(st.integers(least, held) | st.just(0 if held < end else held))
        grown = grown.add(data.draw(forms)(table[held - overlap : end]))
    assert grown.table.frame.cast(table.schema).equals(table)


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
