"""Files as people and programs save them read as the clean file does."""

import gzip
import io
import json

import numpy as np
import polars as pl
import pytest

from rsvr.core.common.errors import InputError
from rsvr.core.features.column_options import ColumnOptions
from rsvr.core.features.preparing import prepare
from rsvr.core.tables import ReadOptions, Table, read_table

CLEAN = "x,site,y\n1.5,Oslo,10\n2.5,Zürich,20.25\n-3,Oslo,1200.5\n4,Zürich,40\n5.25,Oslo,-50\n"
HEADER, *LINES = CLEAN.splitlines(keepends=True)
BODY = "".join(LINES)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


def dataset(content, target="y", **options):
    data = content.encode() if isinstance(content, str) else content
    return prepare(read_table(data, ReadOptions(**options)), ColumnOptions(target=target))


def parquet(frame):
    buffer = io.BytesIO()
    frame.write_parquet(buffer)
    return buffer.getvalue()


FRAME = pl.read_csv(CLEAN.encode())
FORMS = {
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", " | "),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1200", "1.200"),
    "thousands spaces": GERMAN.replace("1200", "1\u202f200"),
    "thousands apostrophes": CLEAN.replace("1200", "1'200"),
    "thousands commas": CLEAN.replace("1200.5", '"1,200.5"'),
    "accounting": CLEAN.replace("-50", "($50.00)").replace("1200.5", '"$1,200.50"').replace("-3", "−3"),
    "percent": HEADER + BODY.replace("\n", " %\n"),
    "units in cells": HEADER + BODY.replace("\n", " kg\n"),
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "separator line": "sep=;\r\n" + GERMAN,
    "titles": 'Survey of sites, second round, final, checked\n"Run on","2024-03-01"\n\n' + CLEAN,
    "padded titles": "Survey;;\n;;\n" + GERMAN,
    "details as wide as the table": "Latitude,59.9,N\nLongitude,10.7,E\n\n" + CLEAN,
    "comments": '# a "long comment, with, many, commas\n#\n' + CLEAN.replace("4,Z", "# probe cleaned\n4,Z"),
    "commented header": "# made by savetxt\n# " + CLEAN,
    "group names": "Inputs,,Outputs\n" + CLEAN,
    "units row": HEADER + "m,,kg\n" + BODY,
    "bracketed units": HEADER + "[furlongs],[-],[firkins]\n" + BODY,
    "dashes for units": HEADER + "-,,-\n" + BODY,
    "logger": '"TOA5","mast","CR1000","1","2"\n' + HEADER + '"Volts","","Deg C"\n"Smp","","Avg"\n' + BODY,
    "footer": CLEAN + "\nSource: the survey, 2024, tables 1, 2 and 3\nprovisional\n",
    "row count": CLEAN + "(5 rows)\n",
    "totals": CLEAN + "Total,,1220.75\n",
    "totals without a label": CLEAN + ",,1220.75\n",
    "empty rows": HEADER + "\n" + "".join(LINES[:2]) + ",,\n   \n" + "".join(LINES[2:]) + ",,\n\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "trailing separators": HEADER + BODY.replace("\n", ",\n"),
    "joined files": HEADER + "".join(LINES[:2]) + HEADER + "".join(LINES[2:]),
    "padded quotes": CLEAN.replace(",", " , ").replace("Oslo", '"Oslo"'),
    "aligned text": "".join("{:>8} {:>8} {:>8}\n".format(*line.split(",")) for line in CLEAN.splitlines()),
    "pandas index": "," + HEADER + "".join(f"{i},{line}" for i, line in enumerate(LINES)),
    "R row names": HEADER + "".join(f'"{i}",{line}' for i, line in enumerate(LINES, 1)),
    "letter case": CLEAN.replace("y\n", " Y \n", 1).replace("Oslo", "OSLO", 1),
    "gzip": gzip.compress(GERMAN.encode("cp1252")),
    "Parquet": parquet(FRAME),
    "gzip of Parquet": gzip.compress(parquet(FRAME)),
    "JSON rows": FRAME.write_json(),
    "JSON lines": FRAME.write_ndjson(),
    "JSON columns": json.dumps(FRAME.to_dict(as_series=False), indent=2),
    "wrapped JSON rows": json.dumps({"count": 5, "rows": FRAME.to_dicts()}),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_form_gives_the_clean_rows(form):
    found = dataset(FORMS[form])
    assert found.X.tolist() == [[1.5, 0], [2.5, 1], [-3, 0], [4, 1], [5.25, 0]]
    assert found.y.tolist() == [10, 20.25, 1200.5, 40, -50]
    assert (found.rows.tolist(), found.rows_read) == ([0, 1, 2, 3, 4], 5)
    assert found.encoding.features == ["x", "site"]
    assert found.encoding.columns[1].levels == ["Oslo", "Zürich"]


def test_skipped_lines_are_quoted_in_warnings():
    assert dataset("Survey\n" + CLEAN + "Total,,1220.75\n").warnings == [
        "Skipped 1 line above the data: 'Survey'.",
        "Skipped 1 line below the data: 'Total, 1220.75'.",
    ]


@pytest.mark.parametrize(
    ("text", "columns", "rows"),
    [
        ("x\n1,5\n2\n3,25\n", ["x"], 3),
        ("when\n2024-01-31 10:00\n2024-02-01 11:00\n", ["when"], 2),
        ("wind speed\n1\n2\n", ["wind speed"], 2),
        ("city\nNew York\nLos Angeles\n", ["city"], 2),
        ("x\nabc\n1\n2\nabc\n", ["x"], 4),
        ("x\n1\n2\nabc\n", ["x"], 3),
        ("x,z\nabc,def\n1,2\n3,4\nERR,ERR\n", ["x", "z"], 4),
        ("x,z\n-,-\n1,-\n3,4\n", ["x", "z"], 3),
        ("x,z\nNA,NA\n1,2\nNA,NA\n", ["x", "z"], 3),
        ("x,y\n1,5\n", ["x", "y"], 1),
        ("Title\nx,y\n1,5\n2,7\n", ["x", "y"], 2),
        ("Station,Oslo\nx,y\n1,5\n2,7\n", ["x", "y"], 2),
        ("m,s\n1,5\n2,7\n", ["m", "s"], 2),
        ("Title,,\nm,g,t\n1,5,2\n2,7,2\n", ["m", "g", "t"], 2),
        ("Masses,,Times\nm,g,t\n1,5,2\n2,7,2\n", ["m", "g", "t"], 2),
        ("a,b\nred,big\nblue,small\n", ["a", "b"], 2),
        ("name,city,y\nBob,Paris,ERR\nAl,Rome,2\nJo,Oslo,3\n", ["name", "city", "y"], 3),
        ("land,x,y\nChad,1,2\nPeru,3,4\nUnited Arab Emirates,,\n", ["land", "x", "y"], 3),
        ("kind,y\ntotal,1\npart,2\ntotal,3\n", ["kind", "y"], 3),
        ("brand,y\nShell,4\nEsso,7\nAral,2\nTotal,3\n", ["brand", "y"], 4),
        ("brand,y\nShell,4\nEsso,7\nAral,2\nTotal,13\nAverage,4.33\n", ["brand", "y"], 3),
        ("grade,x\nGood,1\nAverage,2\n", ["grade", "x"], 2),
        ("x\n1\n2\nnot a number\n", ["x"], 3),
        ("rank,y\n#1,5\n#2,7\n#3,8\n", ["rank", "y"], 3),
        ("colour,y\n#ff0000,5\n#00ff00,7\n#0000ff,8\n", ["colour", "y"], 3),
        ("#,x,y\n1,5,1\n2,7,3\n", ["#", "x", "y"], 2),
        ("# of rooms,y\n1,5\n2,7\n", ["# of rooms", "y"], 2),
        ("tags,y\na;b,1\nc;d,2\n", ["tags", "y"], 2),
        ('size,y\n5" pipe,1\n6 pipe,2\n', ["size", "y"], 2),
        ('note,y\n"two\nlines",1\n"say ""hi""",2\n', ["note", "y"], 2),
        ('"Speed\n(m/s)",y\n1,2\n3,4\n', ["Speed (m/s)", "y"], 2),
        ("x^2,y\n1,2\n", ["x^2", "y"], 1),
        ("[m],[s]\n1,2\n", ["[m]", "[s]"], 1),
        ("a,a,,y\n1,2,3,4\n", ["a", "a (2)", "column 3", "y"], 1),
        ("1.5,2,7\n3,4.5,1\n", ["x0", "x1", "x2"], 2),
        ("M,0.45,15\nF,0.53,9\nI,0.33,7\n", ["x0", "x1", "x2"], 3),
        ("0,1,2\n0.5,0.1,7\n0.2,0.4,9\n", ["0", "1", "2"], 2),
        ("id,400,402,404,y\na,.1,.2,.3,5\nb,.2,.1,.4,6\n", ["id", "400", "402", "404", "y"], 2),
        ("400,402,404,y\n.1,.2,.3,5\n.2,.1,.4,6\n", ["400", "402", "404", "y"], 2),
        ("wind speed   power out\n1.5          20\n2.5          30\n", ["wind speed", "power out"], 2),
        ("#YY  MM WSPD\n#yr  mo m/s\n2024 01  5.1\n2024 02  6.3\n", ["YY", "MM", "WSPD"], 2),
        (
            "geo\\TIME_PERIOD\t2019 \t2020 \nAT\t1.5 \t: \nBE\t2.5 \t3.5 \n",
            ["geo\\TIME_PERIOD", "2019", "2020"],
            2,
        ),
        (
            '"Data Source","Indicators",\n\n"Last Updated Date","2024-06-28",\n\n'
            '"Country Name","Country Code","1960","1961","1962",\n'
            '"Aruba","ABW","","1.5","2.5",\n"Korea, Rep.","KOR","3.5","4.5","5.5",\n',
            ["Country Name", "Country Code", "1960", "1961", "1962"],
            2,
        ),
        ("lat,lon,height,zone\n52.5,13.4,38,GMT\n\nx,y\n1,2\n3,4\n5,6\n7,8\n", ["x", "y"], 4),
        ("# terms of use\n# year month y\n 1958  3  315.7\n 1958  4  317.4\n", ["year", "month", "y"], 2),
        ("# licence text\n" * 700 + "x,y\n1,2\n3,4\n", ["x", "y"], 2),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_the_header_is_found_and_no_row_is_lost(text, columns, rows):
    table = read_table(text.encode())
    assert (table.columns, len(table)) == (columns, rows)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\xef\xbb\xbf \n", "empty"),
        (b"x,y\n", "no rows"),
        (b"x,y\n1,2\n3,1,200\n5,6\n", "Row 1 has more cells"),
        (b"x,y\n1,2,5\n2,3,5\n", "Row 0 has more cells"),
        (b'x,y\n1,2\n"3,4\n5,6\n7,8\n', "Line 3 .* quote"),
        (b"a b y\n1 2 3\n4   6\n7 8 9\n", "Row 1 has fewer cells"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "Send CSV"),
        (gzip.compress(CLEAN.encode())[:-12], "gzip"),
        (gzip.compress(gzip.compress(CLEAN.encode() * 99, mtime=0)), "Send CSV"),
        (parquet(FRAME)[:-20], "Parquet"),
        (b"PK\x03\x04 cut short", "workbook"),
        (b"\xd0\xcf\x11\xe0" + bytes(99), "password"),
        (b'[{"x": Infinity}]', "finite"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_is_refused_with_its_cause(content, cause):
    with pytest.raises(InputError, match=cause):
        read_table(content)


@pytest.mark.parametrize("ending", ["", "ERR,1,2\n", "\nSource: a, b, c, d, e\n"])
@pytest.mark.parametrize("german", [False, True])
def test_a_large_file_keeps_its_plain_columns_on_the_fast_path(ending, german):
    values = np.random.default_rng(0).normal(size=(3000, 3))
    text = pl.DataFrame(values, schema=["a", "b", "y"]).write_csv() + ending
    table = read_table((text.replace(",", ";").replace(".", ",") if german else text).encode())
    found = prepare(table, ColumnOptions(target="y"))
    assert table.frame["y"].dtype == pl.Float64 or ending.startswith("\nSource")
    assert np.array_equal(np.column_stack([found.X[:3000, [0, -1]], found.y[:3000]]), values)


@pytest.mark.parametrize(("cell", "value"), [('"1,700.5"', 1700.5), (" 7 ", 7), ("7%", 7)])
def test_an_odd_cell_deep_in_a_large_file_is_read(cell, value):
    lines = [f"{i % 7},{i}.5" for i in range(5000)]
    lines[470] = f"1,{cell}"
    assert dataset("x,y\n" + "\n".join(lines)).y[470] == value


def test_a_thousands_point_deep_in_a_large_file_is_no_decimal_point():
    lines = [f"{i % 7},5;{i % 900}" for i in range(5000)]
    lines[470] = "1,5;1.234"
    assert dataset("x;y\n" + "\n".join(lines)).y[470] == 1234


@pytest.mark.parametrize("name", ["*", "^x.*$", "<script>", "a\\b"])
def test_a_stored_table_reads_the_same(name):
    table = read_table(f"Title\n{name};y\n1,234;1\n2,345;2\n".encode(), ReadOptions(decimal=","))
    stored = Table.from_bytes(table.to_bytes())
    assert stored.source == table.source
    assert prepare(stored, ColumnOptions(target="y")).X.tolist() == [[1.234], [2.345]]
    assert dataset(parquet(table.frame), decimal=",").encoding.features == [name]


@pytest.mark.parametrize(
    ("name", "target", "read", "used", "mean"),
    [
        ("AirQualityUCI.csv", "C6H6(GT)", 9357, 9357, 1.865683),
        ("SeoulBikeData.csv", "Rented Bike Count", 8760, 8760, 704.602055),
        ("penguins_raw.csv", "Body Mass (g)", 344, 342, 4201.754386),
        ("GLB.Ts+dSST.csv", "J-D", 143, 142, 0.055423),
        ("ENB2012_data.xlsx", "Y1", 768, 768, 22.307195),
        ("pulitzer-circulation-data.csv", "Daily Circulation, 2013", 50, 50, 362462.84),
    ],
)
def test_published_files(public_data, name, target, read, used, mean):
    table = read_table((public_data / "raw" / name).read_bytes())
    found = prepare(table, ColumnOptions(target=target))
    assert (found.rows_read, len(found.y)) == (read, used)
    assert found.y.mean() == pytest.approx(mean, abs=1e-6)
    assert np.array_equal(found.encoding.encode(table).X[found.rows], found.X)


@pytest.mark.parametrize("orient", ["rows", "columns", "lists"])
def test_a_large_json_file_reads_as_a_small_one_does(orient):
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(3000, 2)), schema=["x0", "x1"])
    document = {"rows": frame.to_dicts(), "columns": frame.to_dict(as_series=False), "lists": frame.rows()}
    assert read_table(json.dumps(document[orient]).encode()).frame.equals(frame)


LONG_BODY = "".join(f"{row}.5,{row % 7 or 'NA'},{row}\n" for row in range(1000))


@pytest.mark.parametrize("first", ["", "\n", "1\n", "NA,NA,NA\n"])
@pytest.mark.parametrize("last", ["", "\n\n", "NA,NA,NA\n"])
@pytest.mark.parametrize("header", ["x^2,b,y\n", '"x\n°C",b,y\n', 'A 5" title\n\nx,b,y\n'])
def test_a_long_file_keeps_its_rows_of_missing_marks(header, first, last):
    table = read_table((header + first + LONG_BODY + last).encode("cp1252"))
    extra = [line for line in (first, last) if line.strip()]
    assert len(table) == 1000 + len(extra)
    assert table.frame["b"].cast(pl.Float64, strict=False).count() == 857


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
def test_an_accent_deep_in_a_long_file(encoding):
    plain = "1.5,Oslo,2.5\n" * 30_000
    table = read_table(f"x,site,y\n{plain}1.5,Zürich,2.5\n{plain}".encode(encoding))
    assert (table.columns[0], table.cells["site"][30_000], len(table)) == ("x", "Zürich", 60_001)


@pytest.mark.parametrize(
    "content",
    [
        *(FRAME.to_pandas().to_json(orient=orient) for orient in ("columns", "index", "split")),
        json.dumps([FRAME.columns, *FRAME.rows()]),
        FRAME.write_ndjson().replace("\n", "\r"),
        f"```json\n{FRAME.write_json()}\n```\n",
        f"```\n{CLEAN}```",
        HEADER + "14n,5s,14n\n" + BODY,
        CLEAN.replace("1200.5", "1.2005D+03"),
        "site,x,y\nOslo,1.5,10\nZürich,2.5,20.25\nSubtotal,4,30.25\n"
        "Oslo,-3,1200.5\nZürich,4,40\nOslo,5.25,-50\n",
    ],
)
def test_more_publishers_forms(content):
    found, clean = dataset(content), dataset(CLEAN)
    assert found.y.tolist() == clean.y.tolist()
    assert sorted(found.X.T.tolist()) == sorted(clean.X.T.tolist())


def test_a_second_table_is_not_joined_to_the_first():
    with pytest.raises(InputError, match=r"second table.*'depth', 'place', 'salt'.*header_row"):
        dataset(f"{CLEAN}{BODY * 2}\ndepth,place,salt\n{BODY}")


@pytest.mark.parametrize(("usual", "odd"), [("$%d", "¥500"), ("%d%%", "5‰"), ("0.%d", "5%")])
def test_a_number_in_another_unit_is_not_read_as_the_rest(usual, odd):
    found = dataset("x,y\n" + "".join(f"{usual % row},{row % 4}\n" for row in range(1, 20)) + f"{odd},1\n")
    assert any(f"'{odd}' in row 19" in warning for warning in found.warnings)


@pytest.mark.parametrize("gap", ["n/a", "#N/A", "(null)"])
def test_a_gap_in_the_first_row_is_no_unit(gap):
    assert len(read_table(f"site,y\nriver,{gap}\nlake,4.5\nwell,6.5\n".encode())) == 3
    assert len(read_table(f"x,y\nkg,{gap}\n1,4.5\n2,6.5\n".encode())) == 2
