"""A random table, saved in a random form, reads back as it was."""

import contextlib
import csv
import gzip
import io
from datetime import date

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from rsvr.core.common.errors import InputError
from rsvr.core.features.column_options import ColumnOptions
from rsvr.core.features.preparing import prepare
from rsvr.core.tables import read_table, table_from_columns, write_csv

seeded = settings(
    max_examples=80, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)

amounts = st.integers(-(10**9), 10**9).map(lambda cents: cents / 100)
sites = st.sampled_from(["Oslo", "São Paulo", "Zürich", "a, b", "c; d", 'the "Hut"', "x|y", "µ €"])
days = st.dates(date(1990, 1, 1), date(2040, 1, 1))
records = st.lists(st.tuples(st.none() | amounts, st.none() | sites, days, amounts), min_size=1, max_size=12)
forms = st.fixed_dictionaries(
    {
        "order": st.permutations(range(4)),
        "separator": st.sampled_from(",;\t|"),
        "marks": st.sampled_from([("", "."), (",", "."), ("", ","), (".", ","), (" ", ","), ("'", ".")]),
        "sign": st.sampled_from(["{}", "{}%", "€{}", " {} "]),
        "dates": st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y"]),
        "missing": st.sampled_from(["", "NA", "n/a", "NULL", "-", "?", "#N/A", "nan"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "line_end": st.sampled_from(["\n", "\r\n", "\r"]),
        "above": st.sampled_from(
            [[], [["Yearly report"]], [["# one"], ["# two"]], [["Run", "2024-01-31"], []]]
        ),
        "below": st.sampled_from([[], [[""] * 4], [[], ["Source: our own survey"]]]),
        "spare_columns": st.integers(0, 2),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
        "pack": st.sampled_from([bytes, gzip.compress]),
    }
)
NAMES = ("größe", "site", "day", "y")
UNAMBIGUOUS = (1.5, "Oslo", date(2024, 12, 25), 2.5)


def save(rows, form):
    def spell(cell):
        if isinstance(cell, float):
            return form["sign"].format(f"{cell:,.2f}".translate(dict(zip(b",.", form["marks"], strict=True))))
        return cell.strftime(form["dates"]) if isinstance(cell, date) else cell or form["missing"]

    lines = [[spell(row[i]) for i in form["order"]] + [""] * form["spare_columns"] for row in [NAMES, *rows]]
    text = io.StringIO()
    writer = csv.writer(
        text, delimiter=form["separator"], quoting=form["quoting"], lineterminator=form["line_end"]
    )
    writer.writerows([*form["above"], *lines, *form["below"]])
    return form["pack"](text.getvalue().encode(form["encoding"]))


@seeded
@given(records, forms)
def test_any_saved_form_gives_the_same_dataset(rows, form):
    rows = [*rows, UNAMBIGUOUS]
    options = ColumnOptions(target="y", features=list(NAMES[:3]))
    clean = prepare(table_from_columns(dict(zip(NAMES, zip(*rows, strict=True), strict=True))), options)
    table = read_table(save(rows, form))
    found = prepare(table, options)
    assert found.rows_read == len(rows)
    assert found.y.tolist() == [row[3] for row in rows]
    assert np.array_equal(found.X, clean.X)
    assert np.array_equal(found.encoding.encode(table).X, clean.X)


@seeded
@given(
    st.lists(
        st.floats(allow_nan=False, allow_infinity=False).filter(lambda x: not -1e5 < x <= -999),
        min_size=1,
        max_size=5,
    )
)
def test_any_float_survives_writing_and_both_readers(values):
    table = table_from_columns({"x": values})
    encoding = prepare(table_from_columns({"x": [1, 2], "y": [1, 2]}), ColumnOptions(target="y")).encoding
    assert encoding.encode(read_table(b"".join(write_csv(table, {})))).X[:, 0].tolist() == values
    assert encoding.encode_cells({"x": list(map(repr, values))}).X[:, 0].tolist() == values


pieces = st.sampled_from(
    [*',,,;\t\n\n\n\r"# -.:/yé\0', "1", "2.5", "1,234", "NA", "1e999", "3/4/24", "9:30", "Total"]
)


@seeded
@given(st.sampled_from(["", "x,y\n1,2\n"]), st.lists(pieces, max_size=40))
def test_any_text_gives_finite_numbers_or_an_input_error(start, text):
    with contextlib.suppress(InputError):
        table = read_table((start + "".join(text)).encode())
        found = prepare(table, ColumnOptions(target=table.columns[-1]))
        assert np.isfinite(found.X).all()
        assert len(found.encoding.encode(table, lenient=True).X) == found.rows_read
