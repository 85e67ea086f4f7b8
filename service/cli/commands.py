"""The commands and their options. Each imports the numerics as it runs, so that `--help` starts at once."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from rsvr.core.common.errors import InputError
from rsvr.core.model.kinds import MethodName
from rsvr.core.tables.read_options import DateOrder, DecimalMark, ReadOptions
from rsvr.service.cli.exits import plain_errors
from rsvr.service.cli.files import STANDARD

app = typer.Typer(
    help="Regression on data with bad rows.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _reading(name: str) -> Any:
    return Option(help=ReadOptions.model_fields[name].description, rich_help_panel="Reading")


def _output(help: str) -> Any:
    return Option(help=help, metavar="FILE", rich_help_panel="Outputs")


TableFile = Annotated[
    Path, Argument(help="CSV, TSV, a workbook, Parquet, JSON rows or gzip; - is standard input.")
]
ModelFile = Annotated[Path, Argument(help="From `rsvr fit`, or exported by the service.")]
CsvOut = Annotated[Path, Option(help="Where the CSV goes; - is standard output.", metavar="FILE")]
Sheet = Annotated[str | None, _reading("sheet")]
Decimal = Annotated[DecimalMark | None, _reading("decimal")]
Order = Annotated[DateOrder | None, _reading("date_order")]
HeaderRow = Annotated[int | None, _reading("header_row")]
TextEncoding = Annotated[str | None, _reading("encoding")]


@app.command()
@plain_errors()
def serve(
    host: Annotated[str, Option(help="Any address but loopback needs RSVR_API_KEY.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535)] = 8000,
    worker: Annotated[bool, Option(help="Run fits in this service too.")] = True,
) -> None:
    """Migrate the database, then run the API and a worker."""
    from rsvr.service import server
    from rsvr.service.settings import Settings

    server.serve(Settings(), host, port, worker)


@app.command()
@plain_errors()
def worker() -> None:
    """Run one more worker on the database that RSVR_DATABASE_URL names."""
    from rsvr.service.jobs.worker import run_worker
    from rsvr.service.settings import Settings

    run_worker(Settings())


@app.command()
@plain_errors()
def fit(
    file: TableFile,
    out: Annotated[Path, _output("The model file.")],
    target: Annotated[
        list[str] | None, Option(help="The column to predict; left out, the columns are listed.")
    ] = None,
    features: Annotated[
        list[str] | None, Option(help="A column to use; repeat it for more. By default, all usable ones.")
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(help="A column that is no feature, such as a name; repeat it for more.")
    ] = None,
    types: Annotated[
        list[str] | None, Option(help="COLUMN=number|category|time, repeated; or a JSON object.")
    ] = None,
    weight: Annotated[list[str] | None, Option(help="A column of row weights.")] = None,
    method: Annotated[MethodName, Option(help="auto has nothing to set.")] = "auto",
    params: Annotated[
        list[str] | None, Option(help="NAME=VALUE, such as C=50, repeated; or a JSON object.")
    ] = None,
    test: Annotated[Path | None, Option(help="A table to measure errors on.", metavar="FILE")] = None,
    report: Annotated[Path | None, _output("The HTML report.")] = None,
    outliers: Annotated[Path | None, _output("The flagged rows as CSV, worst first.")] = None,
    rows: Annotated[Path | None, _output("Every row with its prediction and verdict, as CSV.")] = None,
    summary: Annotated[Path | None, _output("The params, metrics and warnings, as JSON.")] = None,
    quiet: Annotated[bool, Option("--quiet", help="Show only warnings and errors.")] = False,
    sheet: Sheet = None,
    decimal: Decimal = None,
    date_order: Order = None,
    header_row: HeaderRow = None,
    encoding: TextEncoding = None,
) -> None:
    """Fit a model here, with no server."""
    options = {
        "target": _once("--target", target),
        "features": features or None,
        "ignore": ignore or [],
        "types": _pairs("--types", types),
        "weight": _once("--weight", weight),
        "method": method,
        "params": _pairs("--params", params),
    }
    reading = ReadOptions(
        sheet=sheet, decimal=decimal, date_order=date_order, header_row=header_row, encoding=encoding
    )
    from rsvr.service.cli import fitting

    fitting.fit(file, test, reading, options, fitting.Outputs(out, outliers, rows, summary, report), quiet)


@app.command()
@plain_errors()
def predict(
    model_file: ModelFile,
    file: TableFile,
    interval: Annotated[float | None, Option(help="Add bounds that hold this share, such as 0.9.")] = None,
    out: CsvOut = STANDARD,
    sheet: Sheet = None,
    decimal: Decimal = None,
    date_order: Order = None,
    header_row: HeaderRow = None,
    encoding: TextEncoding = None,
) -> None:
    """Write the table with its predictions, as CSV."""
    from rsvr.service.cli import using

    reading = ReadOptions(
        sheet=sheet, decimal=decimal, date_order=date_order, header_row=header_row, encoding=encoding
    )
    using.predict(model_file, file, reading, interval, out)


@app.command()
@plain_errors()
def score(
    model_file: ModelFile,
    file: TableFile,
    flagged: Annotated[bool, Option("--flagged", help="Only the flagged rows, worst first.")] = False,
    out: CsvOut = STANDARD,
    sheet: Sheet = None,
    decimal: Decimal = None,
    date_order: Order = None,
    header_row: HeaderRow = None,
    encoding: TextEncoding = None,
) -> None:
    """Judge new rows that carry a target, and write them with their verdicts, as CSV."""
    from rsvr.service.cli import using

    reading = ReadOptions(
        sheet=sheet, decimal=decimal, date_order=date_order, header_row=header_row, encoding=encoding
    )
    using.score(model_file, file, reading, flagged, out)


@app.command()
@plain_errors()
def export(
    model_file: ModelFile, out: Annotated[Path, Option(help="The ONNX file.", metavar="FILE")]
) -> None:
    """Write a model as ONNX, with its column encoding in the graph."""
    from rsvr.service.cli import using

    using.export(model_file, out)


def _once(option: str, values: list[str] | None) -> str | None:
    if values and len(values) > 1:
        raise InputError(f"{option} is given more than once, but takes one column.")
    return values[0] if values else None


def _pairs(option: str, items: list[str] | None) -> dict[str, Any]:
    """Each item is NAME=VALUE, or a JSON object as the API takes it."""
    pairs: dict[str, Any] = {}
    for item in items or []:
        name, equals, value = item.rpartition("=")
        if isinstance(whole := _json_or_text(item), dict):
            pairs |= whole
        elif equals:
            pairs[name] = _json_or_text(value)
        else:
            raise InputError(f"{option} takes NAME=VALUE or a JSON object, not {item!r}.")
    return pairs


def _json_or_text(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text
