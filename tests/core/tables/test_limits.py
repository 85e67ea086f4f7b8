import gzip
import io
import tracemalloc
import zipfile

import polars as pl
import pytest

from rsvr.core.common.errors import InputError, TooLargeError
from rsvr.core.tables import Limits, parse_json, read_table, table_from_array, table_from_rows

MB = 1 << 20


def gzip_of(piece, megabytes):
    return gzip.compress(piece * (MB // len(piece))) * megabytes


def workbook_of(megabytes):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/workbook.xml", b" " * megabytes * MB)
    return buffer.getvalue()


def parquet_of(column):
    buffer = io.BytesIO()
    pl.select(x=column).write_parquet(buffer)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "make", [lambda: gzip_of(b"\0", 100), lambda: gzip_of(b"1,2\n", 100), lambda: workbook_of(40)]
)
def test_a_packed_file_is_unpacked_no_further_than_the_limit(make):
    data = make()
    tracemalloc.start()
    try:
        with pytest.raises(TooLargeError, match="limit"):
            read_table(data, limits=Limits(max_bytes=30 * MB))
        assert tracemalloc.get_traced_memory()[1] < 25 * MB
    finally:
        tracemalloc.stop()


def test_gzip_streams_may_follow_one_another_with_padding():
    data = gzip.compress(b"x,y\n1,2\n") + bytes(40_000) + gzip.compress(b"3,4\n") + bytes(9)
    assert len(read_table(data)) == 2


@pytest.mark.parametrize("row", [b"{}", b'{"a": "x"}', b"[true]"])
def test_json_past_the_row_limit_is_refused_before_it_is_parsed(row):
    with pytest.raises(TooLargeError, match="1,000 rows"):
        read_table(b"[" + (row + b",") * 5000 + b"never reached", limits=Limits(max_rows=1000))


@pytest.mark.parametrize(
    "column",
    [
        pl.repeat(0, 200_000),
        pl.repeat("a" * 2 * MB, 1),
        pl.repeat("a" * 5000, 1000),
        pl.repeat("a" * 5000, 1000).cast(pl.Categorical),
        pl.repeat(1000, 200_000).implode(),
    ],
    ids=["rows", "long text", "repeated text", "category", "list"],
)
def test_a_parquet_file_is_measured_unpacked(column):
    data = parquet_of(column)
    assert len(data) < MB
    with pytest.raises(TooLargeError, match="1,048,576 bytes"):
        read_table(data, limits=Limits(max_bytes=MB))


@pytest.mark.parametrize(
    "read",
    [
        lambda rows, limits: table_from_array(rows, limits=limits),
        lambda rows, limits: table_from_rows(
            [dict(zip("abc", row, strict=True)) for row in rows], limits=limits
        ),
        lambda rows, limits: read_table(b"a,b,c\n" + b"1,2,3\n" * len(rows), limits=limits),
    ],
)
def test_rows_and_columns_may_reach_their_limits_but_not_pass_them(read):
    rows = [[1, 2, 3]] * 10
    assert len(read(rows, Limits(max_rows=10, max_columns=3))) == 10
    with pytest.raises(TooLargeError, match="9 rows"):
        read(rows, Limits(max_rows=9))
    with pytest.raises(TooLargeError, match="2 columns"):
        read(rows, Limits(max_columns=2))


def test_short_rows_under_a_wide_header_count_at_full_width():
    header = ",".join(f"c{i}" for i in range(4000))
    with pytest.raises(TooLargeError):
        read_table(header.encode() + b"\n1,2" * 500_000)


def test_json_nesting_is_bounded_and_brackets_in_text_do_not_count():
    assert parse_json(b"[" * 32 + b"]" * 32)
    assert parse_json(b'["\\\\", "\\"' + b"[" * 99 + b'"]') == ["\\", '"' + "[" * 99]
    for deep in (b"[" * 33 + b"]" * 33, b'{"a":' * 100_000):
        with pytest.raises(InputError, match="32 levels"):
            parse_json(deep)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"[NaN]", "NaN"),
        (b"[1e999]", "1e999"),
        (b'{"a": 1', "line 1"),
        (b"", "not valid"),
        (b'["\xff"]', "not valid"),
        (b'{"rows": [{"a": 1, "t": "1:2", "a": 2}]}', "'a' is repeated"),
    ],
)
def test_bad_json_is_refused_with_its_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        parse_json(data)
