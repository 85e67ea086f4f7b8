"""The commands and their options. Each imports the numerics as it runs, so that `--help` starts at once."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

from rsvr.core.common.errors import InputError
from rsvr.core.model.kinds import Estimate, MethodName
from rsvr.core.tables.read_options import ReadOptions
from rsvr.service.cli.exits import plain_errors
from rsvr.service.cli.files import STANDARD, names_another_format
from rsvr.service.cli.flags import only_one, parse_bounds, parse_pairs, with_reading_options
from rsvr.service.cli.garbage import collect_as_usual

if TYPE_CHECKING:
    from rsvr.service.cli.remote import ServedModel
    from rsvr.service.cli.using import StoredModel

_LOCAL_SERVICE = "http://127.0.0.1:8000"

app = typer.Typer(
    help="Regression on data with bad rows.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _output(help: str) -> Any:
    return Option(help=help, metavar="FILE", rich_help_panel="Outputs")


def _table_output(help: str) -> Any:
    def check(path: Path | None) -> Path | None:
        if path and names_another_format(path):
            raise typer.BadParameter(
                "a table is written as CSV or Parquet. End its name in .csv or .parquet."
            )
        return path

    help += " As CSV, or as Parquet if the name ends in .parquet."
    return Option(help=help, metavar="FILE", rich_help_panel="Outputs", callback=check)


TableFile = Annotated[
    Path, Argument(help="CSV, TSV, a workbook, Parquet, JSON rows or gzip; - is standard input.")
]
ModelArgument = Annotated[
    str, Argument(help="A model file; or, with --url, a name such as power or power:3.")
]
Url = Annotated[str | None, Option(help="Use the service at this address, with the key in RSVR_API_KEY.")]
ServiceUrl = Annotated[str, Option(help="The service's address. The key is taken from RSVR_API_KEY.")]
KeepRows = Annotated[int | None, Option(help="Keep only so many of the newest rows.", min=2)]
EventsOut = Annotated[Path | None, _table_output("The stretches that are wrong as a whole.")]
TableOut = Annotated[Path, _table_output("Where the table goes; - is standard output.")]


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

    collect_as_usual()
    server.serve(Settings(), host, port, worker)


@app.command()
@plain_errors()
def worker() -> None:
    """Run one more worker on the database that RSVR_DATABASE_URL names."""
    from rsvr.service.jobs.worker import run_worker
    from rsvr.service.settings import Settings

    collect_as_usual()
    run_worker(Settings())


@app.command()
@plain_errors()
@with_reading_options
def fit(
    reading: ReadOptions,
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
    time: Annotated[
        list[str] | None, Option(help="The column that orders the rows, or none. By default, the dates.")
    ] = None,
    group: Annotated[
        list[str] | None, Option(help="A column whose levels are held out whole to measure errors.")
    ] = None,
    monotone: Annotated[list[str] | None, Option(help="COLUMN=up|down, repeated; or a JSON object.")] = None,
    bounds: Annotated[
        str | None, Option(help="Of predictions and intervals. An empty side is open.", metavar="LOW,HIGH")
    ] = None,
    estimate: Annotated[Estimate | None, Option(help="Of the sound targets; by default the mean.")] = None,
    method: Annotated[MethodName, Option(help="auto has nothing to set.")] = "auto",
    params: Annotated[
        list[str] | None, Option(help="NAME=VALUE, such as C=50, repeated; or a JSON object.")
    ] = None,
    add: Annotated[
        list[Path] | None, Option(help="Further rows, of which none counts twice; repeat it.", metavar="FILE")
    ] = None,
    keep_rows: KeepRows = None,
    test: Annotated[Path | None, Option(help="A table to measure errors on.", metavar="FILE")] = None,
    report: Annotated[Path | None, _output("The HTML report.")] = None,
    outliers: Annotated[Path | None, _table_output("The flagged rows, worst first.")] = None,
    rows: Annotated[Path | None, _table_output("Every row with its prediction and verdict.")] = None,
    events: EventsOut = None,
    summary: Annotated[Path | None, _output("The params, metrics and warnings, as JSON.")] = None,
    quiet: Annotated[bool, Option("--quiet", help="Show only warnings and errors.")] = False,
) -> None:
    """Fit a model here, with no server."""
    options = {
        "target": only_one("--target", target),
        "features": features or None,
        "ignore": ignore or [],
        "types": parse_pairs("--types", types),
        "weight": only_one("--weight", weight),
        "time": only_one("--time", time),
        "group": only_one("--group", group),
        "monotone": parse_pairs("--monotone", monotone),
        "bounds": parse_bounds(bounds),
        "estimate": estimate,
        "method": method,
        "params": parse_pairs("--params", params),
    }
    from rsvr.service.cli import fitting

    inputs = fitting.FitInputs(file, add or [], keep_rows, test, reading)
    fitting.fit(inputs, options, fitting.FitOutputs(out, outliers, rows, events, summary, report), quiet)


@app.command()
@plain_errors()
@with_reading_options
def predict(
    reading: ReadOptions,
    model: ModelArgument,
    file: TableFile,
    interval: Annotated[float | None, Option(help="Add bounds that hold this share, such as 0.9.")] = None,
    out: TableOut = STANDARD,
    url: Url = None,
) -> None:
    """Write the table with its predictions."""
    _model(model, url).predict(file, reading, interval, out)


@app.command()
@plain_errors()
@with_reading_options
def score(
    reading: ReadOptions,
    model: ModelArgument,
    file: TableFile,
    side: Annotated[
        Literal["low", "high"] | None, Option(help="Flag only the targets that are too low, or too high.")
    ] = None,
    false_alarms: Annotated[float | None, Option(help="The share of sound rows that may be flagged.")] = None,
    interval: Annotated[float, Option(help="The share that the summary's intervals should hold.")] = 0.9,
    flagged: Annotated[bool, Option("--flagged", help="Only the flagged rows, worst first.")] = False,
    out: TableOut = STANDARD,
    events: EventsOut = None,
    summary: Annotated[Path | None, _output("The errors, the totals and the events, as JSON.")] = None,
    url: Url = None,
) -> None:
    """Judge new rows that carry a target, and write them with their verdicts."""
    from rsvr.core.model.summary import ScoreOptions
    from rsvr.service.cli.table_files import ScoreOutputs

    options = ScoreOptions(side=side, false_alarms=false_alarms, interval=interval)
    _model(model, url).score(file, reading, options, flagged, ScoreOutputs(out, events, summary))


@app.command()
@plain_errors()
@with_reading_options
def inverse(
    reading: ReadOptions,
    model: ModelArgument,
    file: Annotated[Path | None, Argument(help="A table with the readings in the model's target.")] = None,
    target: Annotated[
        list[float] | None, Option(help="A reading, in place of a table; repeat it for more.")
    ] = None,
    interval: Annotated[float, Option(help="The share that the bounds should hold.")] = 0.9,
    out: TableOut = STANDARD,
    url: Url = None,
) -> None:
    """Read a curve backwards: write where a model of one number feature takes each target."""
    if (targets := file or target) is None or (file and target):
        raise InputError("Give the readings either as a table, or each with --target.")
    _model(model, url).inverse(targets, reading, interval, out)


@app.command()
@plain_errors()
@with_reading_options
def add(
    reading: ReadOptions,
    name: Annotated[str, Argument(help="The model's name in the service.")],
    file: TableFile,
    keep_rows: KeepRows = None,
    promote: Annotated[bool, Option(help="Make the new version live.")] = True,
    url: ServiceUrl = _LOCAL_SERVICE,
) -> None:
    """Add rows to a model of a running service, and fit its next version. With no service: fit --add."""
    from rsvr.service.cli.remote import ServedModel

    ServedModel(name, url).add(file, reading, keep_rows, promote)


@app.command()
@plain_errors()
def events(
    ref: Annotated[str, Argument(help="Such as power or power:3.")],
    out: TableOut = STANDARD,
    url: ServiceUrl = _LOCAL_SERVICE,
) -> None:
    """Write the events among a served model's training rows. With no service: fit --events."""
    from rsvr.service.cli.remote import ServedModel

    ServedModel(ref, url).events(out)


@app.command()
@plain_errors()
def export(
    model_file: Annotated[Path, Argument(help="From `rsvr fit`, or exported by the service.")],
    out: Annotated[Path, Option(help="The ONNX file.", metavar="FILE")],
) -> None:
    """Write a model as ONNX, with its column encoding in the graph."""
    from rsvr.service.cli.using import StoredModel

    StoredModel(model_file).export(out)


def _model(model: str, url: str | None) -> "StoredModel | ServedModel":
    if url:
        from rsvr.service.cli.remote import ServedModel

        return ServedModel(model, url)
    from rsvr.service.cli.using import StoredModel

    return StoredModel(Path(model))
