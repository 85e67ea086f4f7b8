"""What reading and preparing a table costs, over polars on a large file and over JSON on a small one."""

import argparse
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.harness import best_time, print_table
from benchmarks.serving import as_json, post
from benchmarks.serving_peers import launch
from rsvr.core.features.column_options import ColumnOptions
from rsvr.core.features.preparing import prepare
from rsvr.core.tables import read_table


def numbers(rows: int) -> pl.DataFrame:
    values = np.random.default_rng(0).normal(0, 100, size=(rows, 11)).round(4)
    return pl.DataFrame(values, schema=[*(f"x{i}" for i in range(10)), "y"])


def files(rows: int) -> Iterator[tuple[str, str, bytes]]:
    """A form's name, the clean file, and the file in that form."""
    frame = numbers(rows)
    clean = frame.write_csv()
    yield "clean", clean, clean.encode()
    yield "title and footer", clean, f"Measurements\n\n{clean}\nSource: our own\n".encode()
    german = frame.rename({"x0": "°C"}).write_csv(separator=";", decimal_comma=True, line_terminator="\r\n")
    yield "semicolons, decimal commas, cp1252", clean, german.encode("cp1252")
    gaps = frame.select(pl.when(pl.all().abs() > 1).then(pl.all()))
    yield "NA in every column", clean, gaps.write_csv(null_value="NA").encode()
    yield (
        "percent signs in a column",
        clean,
        frame.with_columns(x0=pl.format("{}%", "x0")).write_csv().encode(),
    )

    position = pl.int_range(rows)
    mixed = frame.with_columns(
        x0=pl.from_epoch(1_700_000_000 + 60 * position).dt.to_string("%Y-%m-%d %H:%M:%S"),
        x1=pl.format("site {}", position % 8),
    ).write_csv()
    yield "clean, with a time and a category", mixed, mixed.encode()


def read_and_prepare(data: bytes) -> None:
    prepare(read_table(data), ColumnOptions(target="y"))


def small_requests(rows: int = 50) -> None:
    position = pl.int_range(200)
    plain = numbers(200)
    mixed = plain.with_columns(
        x0=pl.from_epoch(1_700_000_000 + 3600 * position).dt.to_string("%Y-%m-%d %H:%M:%S"),
        x1=pl.format("site {}", position % 8),
    )
    tables = {
        "2 numbers": plain.select("x0", "x1", "y"),
        "10 numbers": plain,
        "a time, a category, 8 numbers": mixed,
    }
    results = []
    with tempfile.TemporaryDirectory() as folder, launch.rsvr(Path(folder)) as http:
        for name, frame in tables.items():
            post(http, "/fit?target=y&wait=300", {"content": frame.write_csv()})
            asked = frame.drop("y").head(rows)
            requests = {"content": asked.write_csv()}, as_json({"rows": asked.to_dicts()})
            csv, json = (best_time(partial(post, http, "/predict", each), 500) for each in requests)
            results.append((name, 1e3 * csv, 1e3 * json, csv / json))
    print_table(
        f"POST /predict with {rows} rows", ["columns", "CSV (ms)", "JSON (ms)", "CSV / JSON"], results
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_known_args()[0].rows

    results = []
    for (form, clean, data), (_, _, tenth) in zip(files(rows), files(rows // 10), strict=True):
        ours = best_time(partial(read_and_prepare, data))
        peer = best_time(partial(pl.read_csv, clean.encode()))
        alone, smaller = best_time(partial(read_table, data)), best_time(partial(read_and_prepare, tenth))
        results.append((form, ours, peer, alone / peer, ours / peer, ours / smaller))
    header = ["file", "ours (s)", "polars, clean (s)", "read alone / polars", "ours / polars"]
    header.append("ours / ours on a tenth of the rows")
    print_table(f"Reading and preparing {rows:,} rows of 11 columns (lower is better)", header, results)
    small_requests()


if __name__ == "__main__":
    main()
