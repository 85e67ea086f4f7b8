"""Every call that a user makes, through each interface, beside the bare computation in process.

python -m benchmarks.interfaces [--rows 50 5000 500000]
"""

import argparse
import io
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from copy import copy
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, get_args

import httpx
import numpy as np
import polars as pl

from benchmarks.cases import friedman
from benchmarks.harness import best_time, print_table
from benchmarks.serving import as_json, post
from benchmarks.serving_peers import launch
from rsvr import Client, RobustSVR
from rsvr.core.common.parallel import blocks
from rsvr.core.estimators import FitWarning
from rsvr.core.features.growing import GrowingTable
from rsvr.core.fitting.params import Params
from rsvr.core.formats.archive import dump_model, load_model
from rsvr.core.formats.onnx import to_onnx
from rsvr.core.model.inverse import invert
from rsvr.core.model.kinds import KernelName, MethodName
from rsvr.core.model.verdicts import Verdicts
from rsvr.core.options import FitOptions
from rsvr.core.tables import table_from_frame, write_csv
from rsvr.core.training import Trained, Training, train, warm_up
from rsvr.service.report.page import render_report

NARROW, WIDE, LEVELS = 6, 60, 12
MOST_WIDE_ROWS, MOST_NAMED_ROWS, MOST_INTERIOR_ROWS = 5000, 5000, 1000
"""Past these, a fit takes more than seconds."""
MOST_KEPT_ROWS, MOST_QUERIED = 5000, 5000

Work = Callable[[], object]
Calls = dict[str, dict[str, Work]]
"""For each task, the ways to do it. The first is the bare computation."""


class Shape(NamedTuple):
    rows: int
    columns: int
    categories: bool

    def __str__(self) -> str:
        return f"{self.rows:,} × {self.columns}{' + category' * self.categories}"

    def frame(self, seed: int = 1) -> pl.DataFrame:
        case = friedman(self.rows, self.columns, seed)
        frame = pl.DataFrame(case.X.round(5), [f"x{k}" for k in range(self.columns)], orient="row")
        if not self.categories:
            return frame.with_columns(y=case.y)
        level = np.random.default_rng(seed).integers(LEVELS, size=self.rows)
        return frame.with_columns(site="site " + pl.Series(level).cast(str), y=case.y + level % 4)


def log(first: int, end: int) -> pl.DataFrame:
    """Two machines, every ten minutes. One of them stalls for a twentieth of the rows."""
    rng, row = np.random.default_rng(first), np.arange(first, end)
    load, machine = rng.uniform(1, 10, len(row)), row % 2
    kw = load**1.5 + 2 * machine + np.sin(row * np.pi / 144) + rng.normal(0, 0.3, len(row))
    kw[(machine == 1) & (np.abs((row - first) / len(row) - 0.5) < 0.05)] = 0.5
    when = np.datetime64("2020-01-01", "ms") + row // 2 * np.timedelta64(10, "m")
    machines = np.where(machine, "north", "south")
    return pl.DataFrame({"when": when, "machine": machines, "load": load.round(4), "kw": kw.round(4)})


def milliseconds(work: Work) -> float:
    """Quick work is repeated, for about a fifth of a second."""
    first = best_time(work, repeats=1)
    repeats = min(int(0.2 / first), 20) or int(first < 0.5)  # a first call may have had to import
    return 1000 * (min(first, best_time(work, repeats)) if repeats else first)


def run(*arguments: object) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def command(*arguments: object) -> Work:
    return partial(run, "-m", "rsvr", *arguments)


def get(http: httpx.Client, path: str, **query: Any) -> httpx.Response:
    return http.get(path, params=query).raise_for_status()


def methods(sizes: list[int]) -> None:
    choices: list[tuple[MethodName, dict[str, Any]]] = [(name, {}) for name in get_args(MethodName)]
    choices += [("svr", {"kernel": name}) for name in get_args(KernelName)[1:]]
    choices += [("svr", {"loss": loss, "p": p}) for loss in ("polynomial", "piecewise") for p in (2, 1.5)]

    def measure(method: MethodName, params: dict[str, Any], size: int) -> tuple[str, int, float, float]:
        rows = size if params.get("p", 2) == 2 else min(size, MOST_INTERIOR_ROWS)
        table = table_from_frame(Shape(rows, NARROW, False).frame())
        options, done = FitOptions(target="y", method=method, params=Params(**params)), []
        fitting = milliseconds(lambda: done.append(Training(table, options)))
        X = done[0].encoding.encode(table).X
        label = ", ".join([method, *(f"{name} {value}" for name, value in params.items())])
        return label, rows, fitting, milliseconds(lambda: done[0].function.predict(X))

    sizes = sorted({min(size, MOST_NAMED_ROWS) for size in sizes})
    print_table(
        f"Each method, kernel and loss in process, on {NARROW} columns, without the fits for metrics",
        ["fit", "rows", "fit, ms", "predict those rows, ms"],
        (measure(*choice, size) for choice in choices for size in sizes),
    )


def first_calls(folder: Path) -> None:
    """On a service that has just started: with no database, and then with the one that it left."""
    frame, rows = Shape(50, NARROW, False).frame(), []
    calls = {
        "fit": lambda http: post(http, "/fit?target=y&wait=600", {"content": frame.write_csv()}),
        "predict": lambda http: get(http, "/predict", **frame.drop("y").row(0, named=True)),
        "report": lambda http: get(http, "/models/default/report"),
    }
    for start, order in (("new database", ["fit", "predict"]), ("restart", ["predict", "report", "fit"])):
        began = time.perf_counter()
        with launch.rsvr(folder) as http:
            rows.append((f"{start}: rsvr serve, until /health", 1000 * (time.perf_counter() - began), ""))
            for name in order:
                work = partial(calls[name], http)
                rows.append((f"{start}: {name}", 1000 * best_time(work, repeats=1), milliseconds(work)))
    for name, arguments in {
        "python alone": ("-c", ""),
        "rsvr --help": ("-m", "rsvr", "--help"),
        "import Client": ("-c", "from rsvr import Client"),
        "import scikit-learn's SVR": ("-c", "from sklearn.svm import SVR"),
        "import RobustSVR": ("-c", "from rsvr import RobustSVR"),
    }.items():
        rows.append((name, milliseconds(partial(run, *arguments)), ""))
    print_table("Starts, and first calls on 50 rows", ["call", "first, ms", "later, ms"], rows)


def fits(shape: Shape, client: Client, folder: Path, trained: list[Trained]) -> Calls:
    """The first two leave the model that the other calls use."""
    frame = shape.frame()
    frame.write_csv(file := folder / "train.csv")
    ways: dict[str, Work] = {
        "bare": lambda: trained.append(train(table_from_frame(frame), FitOptions(target="y"))),
        "client, CSV": lambda: client.fit(file, target="y"),
    }
    if shape.columns == NARROW and not shape.categories:
        ways["estimator"] = lambda: RobustSVR().fit(frame.drop("y"), frame["y"])
        if shape.rows <= MOST_WIDE_ROWS:  # It adds only its start, and the reading, to the bare fit.
            ways["command line"] = command("fit", file, "--target=y", "--out", folder / "out")
    return {"fit": ways}


def predictions(shape: Shape, trained: Trained, http: httpx.Client, client: Client, folder: Path) -> Calls:
    model, labelled = trained.model, shape.frame(seed=2)
    frame, table, parquet = labelled.drop("y"), table_from_frame(labelled), io.BytesIO()
    frame.write_parquet(parquet)
    labelled.write_csv(file := folder / "new.csv")
    (model_file := folder / "model.rsvr").write_bytes(dump_model(model))
    estimator, rows = RobustSVR.load(model_file), model.encoding.encode(table)
    row, one = frame.row(0, named=True), model.encoding.encode(table_from_frame(frame.head(1)))
    X = frame.rows() if shape.categories else frame.to_numpy(order="c")
    tensors = [
        {"name": name, "shape": [len(frame)], "datatype": "BYTES" if name == "site" else "FP64", "data": data}
        for name, data in frame.to_dict(as_series=False).items()
    ]
    split = {"dataframe_split": {"columns": frame.columns, "data": X}}
    sent = partial(partial, post, http)
    predict: dict[str, Work] = {
        "bare": lambda: model.predict(rows),
        "JSON X": sent("/predict", as_json({"X": X})),
        "JSON rows": sent("/predict", {**as_json(None), "content": f'{{"rows": {frame.write_json()}}}'}),
        "CSV": sent("/predict", {"content": frame.write_csv().encode()}),
        "Parquet": sent("/predict", {"content": parquet.getvalue()}),
        "v2, JSON": sent("/v2/models/default/infer", as_json({"inputs": tensors})),
        "/invocations": sent("/invocations", as_json(split)),
        "client, frame": lambda: client.predict(frame),
        "estimator": lambda: estimator.predict(frame),
    }
    if shape.columns == NARROW and not shape.categories:
        predict["command line"] = command("predict", model_file, file)
    return {
        "predict one row": {
            "bare": lambda: model.predict(one),
            "query": lambda: get(http, "/predict", **row),
        },
        "predict": predict,
        "with intervals": {
            "bare": lambda: model.predict(rows, 0.9),
            "Parquet": sent("/predict?interval=0.9", {"content": parquet.getvalue()}),
            "estimator": lambda: estimator.predict_interval(frame),
        },
        "score": {
            "bare": lambda: model.score(table),
            "CSV": sent("/models/default/score", {"content": file.read_bytes()}),
            "client, frame": lambda: client.score(labelled),
        },
    }


def results(shape: Shape, trained: Trained, client: Client) -> Calls:
    model, verdicts, table = trained.model, trained.verdicts, table_from_frame(shape.frame())
    file = dump_model(model)
    pairs: dict[str, tuple[Work, Work]] = {
        "outliers": (verdicts.worst_first, client.outliers),
        "rows": (lambda: b"".join(write_csv(table, verdicts.columns())), client.rows),
        "report": (lambda: render_report(model, "default", (table, verdicts)), client.report),
        "export": (lambda: dump_model(model), client.export),
        "export ONNX": (lambda: to_onnx(model), lambda: client.export(format="onnx")),
        "import": (lambda: load_model(file), lambda: client.import_model("imported", file)),
    }
    return {task: {"bare": bare, "client": served} for task, (bare, served) in pairs.items()}


def log_calls(rows: int, http: httpx.Client, client: Client, url: str, folder: Path) -> Calls:
    """An addition joins all the rows, but keeps the newest few thousand: a whole fit is timed above."""
    past, later, kept = log(0, rows), log(rows, 2 * rows), min(rows, MOST_KEPT_ROWS)
    added = pl.concat([past.tail(rows // 10), later.head(rows // 10)])
    later.write_csv(later_file := folder / "later.csv")
    added.write_csv(added_file := folder / "added.csv")
    client.fit(past, target="kw", name="log")
    (estimator := RobustSVR().fit(past, "kw")).save(model_file := folder / "log.rsvr")
    model, table, out = estimator.model_, table_from_frame(later), folder / "out"
    stored, sent = estimator.verdicts_.to_bytes(), partial(partial, post, http)

    def add() -> None:
        grown = GrowingTable(table_from_frame(past), FitOptions(target="kw"))
        grown = grown.add(table_from_frame(added)).newest(kept)
        train(grown.table, grown.options)

    adding = f"/models/log/rows?keep_rows={kept}&promote=false&wait=600"
    return {
        "score, with summary and events": {
            "bare": lambda: model.score(table),
            "CSV": sent("/models/log/score", {"content": later_file.read_bytes()}),
            "client, frame": lambda: client.score(later, model="log"),
            "estimator": lambda: estimator.judge(later, "kw"),
            "command line": command("score", model_file, later_file, "--summary", out),
        },
        "events of training": {
            "bare": lambda: Verdicts.stored_fields(stored),
            "query": lambda: get(http, "/models/log/events"),
            "client": lambda: client.events("log"),
            "estimator": lambda: estimator.events_,
            "command line": command("events", "log", "--url", url),
        },
        f"add a tenth, and keep {kept:,} rows": {
            "bare": add,
            "CSV": sent(adding, {"content": added_file.read_bytes()}),
            "client, frame": lambda: client.add_rows(added, name="log", keep_rows=kept, promote=False),
            "estimator": lambda: copy(estimator).add_rows(added, "kw", keep_rows=kept).model_,
            "command line": command(
                "add", "log", added_file, "--keep-rows", kept, "--no-promote", "--url", url
            ),
        },
    }


def inverse_calls(rows: int, http: httpx.Client, client: Client, folder: Path) -> Calls:
    """So many readings, of a curve that was fitted on 60 standards."""
    rng, dose = np.random.default_rng(0), np.repeat(np.geomspace(0.01, 100, 20), 3)
    signal = 100 * dose / (dose + 2) + rng.normal(0, 1, len(dose))
    estimator = RobustSVR(monotone={"x": "up"}).fit(dose[:, None], signal)
    estimator.save(model_file := folder / "curve.rsvr")
    client.import_model("curve", model_file)
    targets = rng.uniform(10, 90, rows).round(6)
    pl.DataFrame({"y": targets}).write_csv(file := folder / "readings.csv")
    ways: dict[str, Work] = {
        "bare": lambda: invert(estimator.model_.scorer, targets),
        "client": lambda: client.inverse(targets, model="curve"),
        "estimator": lambda: estimator.inverse(targets),
        "command line": command("inverse", model_file, file),
    }
    if rows <= MOST_QUERIED:
        queries = ["&".join(f"target={each}" for each in targets[part]) for part in blocks(rows, 2500)]
        ways["query"] = lambda: [
            http.get(f"/models/curve/inverse?{each}").raise_for_status() for each in queries
        ]
    return {"inverse": ways}


def timed(ways: dict[str, Work]) -> dict[str, str]:
    times = {way: milliseconds(work) for way, work in ways.items()}
    return {
        way: (f"{taken:,.0f}" if taken >= 10 else f"{taken:.2g}")
        + ("" if way == "bare" else f" ({taken / times['bare']:,.1f}×)")
        for way, taken in times.items()
    }


def logs_and_curves(rows: int, http: httpx.Client, client: Client, url: str, folder: Path) -> None:
    calls = log_calls(rows, http, client, url, folder) | inverse_calls(rows, http, client, folder)
    print_table(
        f"A log of {rows:,} rows, and as many readings of a curve: ms, and times the bare computation",
        ["task", "through", "time"],
        ((task, *cell) for task, ways in calls.items() for cell in timed(ways).items()),
    )


def command_start(client: Client, url: str, folder: Path) -> None:
    Shape(10, NARROW, False).frame().write_csv(file := folder / "ten.csv")
    (model_file := folder / "model.rsvr").write_bytes(client.export())
    calls = {
        "import numpy, polars": partial(run, "-c", "import numpy, polars"),
        "rsvr predict, with a model file": command("predict", model_file, file),
        "rsvr predict, through the service": command("predict", "default", file, "--url", url),
    }
    times = [1000 * best_time(work) for work in calls.values()]
    rows = [(name, taken, taken / times[0]) for name, taken in zip(calls, times, strict=True)]
    print_table("A whole process that predicts ten rows", ["call", "ms", "over the imports"], rows)


def interfaces(shapes: list[Shape], http: httpx.Client, client: Client, folder: Path) -> None:
    cells: dict[tuple[str, str], dict[Shape, str]] = defaultdict(dict)

    def measure(shape: Shape, calls: Calls) -> None:
        for task, ways in calls.items():
            for way, cell in timed(ways).items():
                cells[task, way][shape] = cell

    for shape in shapes:
        trained: list[Trained] = []
        measure(shape, fits(shape, client, folder, trained))
        measure(shape, predictions(shape, trained[0], http, client, folder))
        measure(shape, results(shape, trained[0], client))
    print_table(
        f"`auto` on {shapes[0].rows:,} rows: ms, and times the bare computation",
        ["task", "through", *map(str, shapes)],
        [(*call, *(times.get(shape, "") for shape in shapes)) for call, times in cells.items()],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[50, 5000, 500_000], help="the tables' sizes")
    sizes = parser.parse_known_args()[0].rows
    warnings.simplefilter("ignore", FitWarning)
    warm_up()
    methods(sizes)
    with tempfile.TemporaryDirectory() as name:
        first_calls(folder := Path(name))
        with launch.rsvr(folder) as http, ExitStack() as stack:
            os.environ["RSVR_API_KEY"] = http.headers["Authorization"].split()[1]  # for the commands too
            client = stack.enter_context(Client(url := str(http.base_url)))
            client.fit(Shape(50, NARROW, False).frame(), target="y")  # the worker is up after this
            command_start(client, url, folder)
            for rows in sizes:
                shapes = [Shape(rows, NARROW, False)]
                if rows <= MOST_WIDE_ROWS:  # Past that, the log alone has a category.
                    shapes += [Shape(rows, NARROW, True), Shape(rows, WIDE, True)]
                interfaces(shapes, http, client, folder)
                logs_and_curves(rows, http, client, url, folder)


if __name__ == "__main__":
    main()
