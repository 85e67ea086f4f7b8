"""`rsvr fit`."""

import sys
from pathlib import Path
from typing import Any, NamedTuple

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from rsvr.core.common.errors import InputError
from rsvr.core.common.wording import listing
from rsvr.core.features.growing import GrowingTable
from rsvr.core.formats.archive import dump_model
from rsvr.core.model.summary import Summary
from rsvr.core.options import FitOptions
from rsvr.core.tables import ReadOptions
from rsvr.core.training import train
from rsvr.service.cli import files
from rsvr.service.cli.exits import printable, warn
from rsvr.service.cli.table_files import read_table_file, write_events, write_table
from rsvr.service.common.terminal import progress_bar
from rsvr.service.report import opening, phrases

_MAIN_FEATURES = 5


class FitInputs(NamedTuple):
    file: Path
    added: list[Path]
    keep_rows: int | None
    test: Path | None
    reading: ReadOptions


class FitOutputs(NamedTuple):
    model: Path
    outliers: Path | None
    rows: Path | None
    events: Path | None
    summary: Path | None
    report: Path | None


def fit(inputs: FitInputs, options: dict[str, Any], outputs: FitOutputs, quiet: bool) -> None:
    file, added, keep_rows, test, reading = inputs
    files.check_outputs(outputs, [file, *added, test])
    with progress_bar(not quiet) as progress:
        progress("read", 0)
        table = read_table_file(file, reading)
        if options["target"] is None:
            raise InputError(f"Say which column to predict, with --target: {listing(table.columns, 100)}.")
        test_table = None if test is None else read_table_file(test, reading)
        grown = GrowingTable(table, FitOptions(**options))
        for path in added:
            warn(grown.table.source.warnings)  # The fit gives only those of the last file.
            grown = _with_rows_of(path, reading, grown)
        grown = grown.newest(keep_rows)
        trained = train(grown.table, grown.options, test_table, progress)
    model, verdicts = trained.model, trained.verdicts
    table = model.encoding.keeping_labels(grown.table)

    files.write(outputs.model, [dump_model(model)])
    if outputs.outliers:
        write_table(outputs.outliers, *verdicts.beside(table, only_flagged=True))
    if outputs.rows:
        write_table(outputs.rows, *verdicts.beside(table))
    if outputs.events:
        write_events(outputs.events, verdicts.events)
    if outputs.summary:
        files.write(outputs.summary, [model.summary.model_dump_json(indent=2).encode(), b"\n"])
    if outputs.report:
        from rsvr.service.report.page import render_report

        page = render_report(model, outputs.model.stem, (table, verdicts))
        files.write(outputs.report, [page.encode(errors="replace")])

    warn(model.summary.warnings)
    if not quiet:
        _show(model.summary, outputs)


def _with_rows_of(
    path: Path, reading: ReadOptions, earlier: GrowingTable[FitOptions]
) -> GrowingTable[FitOptions]:
    rows = read_table_file(path, reading)
    try:
        return earlier.add(rows)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _show(summary: Summary, outputs: FitOutputs) -> None:
    stream = sys.stderr if files.STANDARD in outputs else sys.stdout
    console = Console(file=stream, markup=False, emoji=False, highlight=False)
    metrics, data = summary.metrics, summary.data
    sides = {"This model": metrics.model, "Linear model": metrics.linear, "Plain SVR": metrics.svr}
    errors = Table("", *(Column(side, justify="right") for side in sides), box=box.SIMPLE)
    for label, key in phrases.ERRORS.items():
        errors.add_row(label, *(phrases.number(getattr(side, key, None)) for side in sides.values()))
    main = phrases.by_relevance(summary)[:_MAIN_FEATURES]
    share = data.flagged_share_of_total
    held = f", which hold {phrases.percent(share)} of the total" if share else ""
    facts = {
        "Rows": f"{data.rows_read:,} read, {data.rows_used:,} used, {data.rows_flagged:,} flagged{held}",
        "Coverage": f"{phrases.percent(metrics.coverage or 0)} of the measured rows, by the 90% interval",
        "Relevance": ", ".join(f"{feature} {phrases.percent(share)}" for feature, share in main),
        "Method": f"{summary.method}, with {summary.centres:,} centres",
        "Wrote": ", ".join(str(path) for path in outputs if path),
    }
    console.print(Text(printable(opening.headline(summary)), "bold"), soft_wrap=not console.is_terminal)
    console.print(errors)
    for label, fact in facts.items():
        console.print(f"{label:<11}{printable(fact)}", soft_wrap=True)
