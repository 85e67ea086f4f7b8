import gzip
import io
import struct
import tracemalloc
import zipfile

import polars as pl
import pytest

from rsvr.core.common.errors import InputError, TooLargeError
from rsvr.core.tables import Limits, parse_json, read_table, table_from_array, table_from_rows

MB = 1 << 20


def gzip_of(piece, megabytes):
    return gzip.compress(piece * (MB // len(piece))) * megabytes


def workbook_of(megabytes, stated_size=None):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/workbook.xml", b" " * megabytes * MB)
    data = bytearray(buffer.getvalue())
    if stated_size:
        struct.pack_into("<I", data, data.rindex(b"PK\x01\x02") + 24, stated_size)
    return bytes(data)


def parquet_of(column):
    buffer = io.BytesIO()
    pl.select(x=column).write_parquet(buffer)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("make", "limits"),
    [
        (lambda: gzip_of(b"\0", 4000), Limits()),
        (lambda: gzip_of(b"1,2\n", 4000), Limits()),
        (lambda: gzip_of(b"1," * 500 + b"\n", 100), Limits(max_bytes=30 * MB)),
        (lambda: workbook_of(40), Limits(max_bytes=30 * MB)),
        (lambda: workbook_of(40, stated_size=100), Limits(max_bytes=30 * MB)),
    ],
    ids=["one line", "rows", "bytes", "workbook", "workbook that understates its size"],
)
def test_a_bomb_is_refused_in_flat_memory(make, limits):
    data = make()
    tracemalloc.start()
    try:
        with pytest.raises(TooLargeError, match="limit"):
            read_table(data, limits=limits)
        assert tracemalloc.get_traced_memory()[1] < 10 * MB
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "column",
    [
        pl.repeat(0, 200_000),
        pl.repeat("a" * 2 * MB, 1),
        pl.repeat("a" * 5000, 1000),
        pl.repeat(0, 200_000).implode(),
    ],
    ids=["rows", "long text", "repeated text", "list"],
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
