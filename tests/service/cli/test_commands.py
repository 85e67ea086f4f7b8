import errno
import io
import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import polars as pl
import pytest
from typer.testing import CliRunner

from rsvr.service.cli import files
from rsvr.service.cli.commands import app

LINE = "x,y\n" + "".join(f"{x},{1000 if x == 7 else 2 * x}\n" for x in range(30))
PUMP = Path(__file__).parents[3] / "examples/data/pump.csv"


def rsvr(*arguments, input=None):
    return CliRunner().invoke(app, list(map(str, arguments)), input=input, catch_exceptions=False)


def csv(result):
    assert result.exit_code == 0, result.stderr
    return pl.read_csv(io.StringIO(result.stdout))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("cli") / "line.rsvr"
    assert rsvr("fit", "-", "--target", "y", "--out", path, input=LINE).exit_code == 0
    return path


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("line.csv").write_text(LINE)


def test_help_loads_no_numerics():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "rsvr", "fit", "--help"], capture_output=True, text=True
    )
    loaded = {line.split("|")[-1].strip() for line in run.stderr.splitlines()}
    assert "--target" in run.stdout
    assert "typer" in loaded
    assert not loaded & {"numpy", "polars", "numba", "scipy", "fastapi", "sqlalchemy"}


def test_fit_writes_every_output_and_a_summary():
    outputs = "--out m.rsvr --outliers bad.csv --rows rows.csv --summary s.json --report r.html"
    result = rsvr("fit", "line.csv", "--target", "y", *outputs.split())

    assert "distrusted 1 of its 30 rows" in result.stdout
    assert pl.read_csv("bad.csv").select("row", "x", "y").rows() == [(7, 7, 1000)]
    assert pl.read_csv("rows.csv")["outlier"].arg_true().to_list() == [7]
    assert json.loads(Path("s.json").read_text())["data"]["rows_flagged"] == 1
    assert "distrusted 1 of its 30 rows" in Path("r.html").read_text()
    assert not list(Path().glob(".*"))


def test_every_fit_option_reaches_the_model():
    rows = "".join(f"{i},500;{i % 3};{i * i % 7};{int(i > 4)};{i},250\n" for i in range(1, 41))
    Path("t.csv").write_text("a;code;other;w;y\n" + rows)
    options = "--features a --features code --types code=category --weight w --method svr --decimal ,"
    params = ["--params", "C=50", "--params", "tau=[9, 2]", "--params", '{"kernel": "matern"}']

    command = "fit t.csv --target y --test t.csv --out m.rsvr --summary - --quiet"
    summary = json.loads(rsvr(*command.split(), *options.split(), *params).stdout)

    assert (summary["method"], summary["features"]) == ("svr", ["a", "code"])
    assert (summary["params"]["C"], summary["params"]["kernel"]) == (50, "matern")
    assert summary["params"]["tau"] == [9, 2, 2, 2]
    assert (summary["data"]["rows_used"], summary["data"]["target_mean"]) == (36, 22.75)
    assert summary["metrics"]["measured_on"] == "test"


def test_the_options_of_reading_and_ignore_reach_the_table():
    rows = "".join(f"{x},{x % 3},{2 * x}\n" for x in range(30))
    Path("log.csv").write_text(f"Журнал\n7,5,3\n{rows}", encoding="cp1251")
    reading = ["--header-row", 2, "--encoding", "cp1251"]
    fitted = rsvr(
        "fit", "log.csv", "--target", 3, "--ignore", 5, "--out", "m", "--summary", "s.json", *reading
    )
    assert "Журнал" in fitted.stderr
    assert json.loads(Path("s.json").read_text())["features"] == ["7"]
    for command in ("predict", "score"):
        assert csv(rsvr(command, "m", "log.csv", *reading))["prediction"][10] == pytest.approx(20, abs=0.1)


def test_every_table_is_written_as_parquet_under_such_a_name(model):
    Path("new.csv").write_text("code;x;y\n007;1,5;3\n008;7;900\n009;n/a;4\n")
    for command in (
        f"predict {model} new.csv --interval 0.9 --out",
        f"score {model} new.csv --out",
        f"score {model} new.csv --flagged --out",
        f"score {model} new.csv --events",
        f"inverse {model} --target 9 --out",
        "fit line.csv --target y --out m --rows",
        "fit line.csv --target y --out m --outliers",
    ):
        for name in ("t.csv", "t.parquet"):
            assert rsvr(*command.split(), name).exit_code == 0
        written = pl.read_parquet("t.parquet")
        assert written.rows() == pl.read_csv("t.csv", schema=written.schema, null_values="n/a").rows()
        assert written.columns == pl.read_csv("t.csv").columns
        assert rsvr(*command.split(), "t.xlsx").exit_code == 2
    rsvr("predict", model, "new.csv", "--out", "p.parquet")
    assert pl.read_parquet("p.parquet").select("code", "x").rows() == [
        ("007", 1.5),
        ("008", 7),
        ("009", None),
    ]


def test_a_second_target_is_refused():
    result = rsvr("fit", "line.csv", "--target", "x", "--target", "y", "--out", "m")
    assert (result.exit_code, Path("m").exists()) == (2, False)
    assert "more than once" in result.stderr


def test_predict_keeps_the_table_and_adds_bounds(model):
    table = csv(rsvr("predict", model, "-", "--interval", 0.9, input="note,x\n=1+1,7\nfar,500\n"))

    assert table.columns == ["note", "x", "prediction", "lower", "upper", "out_of_range"]
    assert table["prediction"][0] == pytest.approx(14, abs=0.2)
    assert (table["lower"] < table["upper"]).all()
    assert table["out_of_range"].to_list() == [False, True]
    assert table["note"][0] == "'=1+1"


def test_score_judges_new_rows(model):
    readings = "x,y\n3,6\n4,90\n5,900\n"
    assert csv(rsvr("score", model, "-", input=readings))["outlier"].to_list() == [False, True, True]
    assert csv(rsvr("score", model, "-", "--flagged", input=readings))["row"].to_list() == [2, 1]
    assert csv(rsvr("score", model, "-", "--flagged", input="x,y\n3,6\n")).is_empty()


def test_onnx_export_predicts_the_same(model):
    assert rsvr("export", model, "--out", "m.onnx").exit_code == 0
    (exported,) = onnxruntime.InferenceSession("m.onnx").run(None, {"x": np.arange(30.0)[:, None]})
    np.testing.assert_allclose(
        exported.ravel(), csv(rsvr("predict", model, "line.csv"))["prediction"], atol=1e-5
    )


@pytest.mark.parametrize(
    ("command", "code", "message"),
    [
        ("fit line.csv --out m", 2, "--target: 'x', 'y'"),
        ("fit line.csv --out m --target why", 2, "'why'"),
        ("fit line.csv --out m --target y --params tua=1", 2, "Did you mean 'tau'?"),
        ("fit line.csv --out m --target y --params C=-1", 2, "params.C"),
        ("fit line.csv --out m --target y --params p=3 --params epsilon=1", 2, "': epsilon cannot go with"),
        ("fit line.csv --out m --target y --params C", 2, "NAME=VALUE"),
        ("fit line.csv --out m --target y --types x=colour", 2, "'category'"),
        ("fit line.csv --out m --target y --method rsvr --params learning_rate=1e9", 1, "learning_rate"),
        ("fit none.csv --out m --target y", 3, "none.csv: No such file"),
        ("fit line.csv --out m --target y --report no/r.html", 3, "no: No such file"),
        ("fit line.csv --out . --target y", 3, "Is a directory"),
        ("fit line.csv --out line.csv --target y", 2, "an input too"),
        ("fit line.csv --out m --report ./m --target y", 2, "another output too"),
        ("predict line.csv line.csv", 2, "line.csv: "),
        ("predict MODEL line.csv --interval 90", 2, "between 0 and 1"),
        ("predict MODEL line.csv --out MODEL", 2, "an input too"),
        ("predict MODEL PUMP", 2, "'x'"),
    ],
)
def test_a_failure_is_one_line_and_changes_nothing(model, command, code, message):
    result = rsvr(*({"MODEL": model, "PUMP": PUMP}.get(word, word) for word in command.split()))

    assert (result.exit_code, result.stdout) == (code, "")
    assert message in result.stderr
    assert result.stderr.count("\n") == 1
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"line.csv": LINE}


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_input_is_safe_under_another_name(model, link):
    link("line.csv", "alias.csv")
    assert rsvr("predict", model, "line.csv", "--out", "alias.csv").exit_code == 2
    assert Path("line.csv").read_text() == LINE


def test_a_failed_write_keeps_the_old_file():
    def chunks():
        yield b"half"
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OSError, match=r"line\.csv"):
        files.write(Path("line.csv"), chunks())
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"line.csv": LINE}


def test_a_replaced_file_keeps_its_links_and_mode():
    Path("line.csv").chmod(0o600)
    Path("link").symlink_to("line.csv")
    files.write(Path("link"), [b"new"])
    assert (Path("line.csv").read_text(), Path("line.csv").stat().st_mode & 0o777) == ("new", 0o600)


def test_a_pipe_is_written_to_and_not_replaced():
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        files.write(Path("pipe"), [b"rows"])
        assert reader.read() == b"rows"


def test_column_names_cannot_steer_the_terminal():
    table = LINE.replace("x,y", "[bold]\x1b[2Jx,y")
    result = rsvr("fit", "-", "--target", "y", "--method", "svr", "--out", "m", input=table)
    assert r"[bold]\x1b[2Jx 100%" in result.stdout


def test_a_reader_that_stops_early_is_no_error(model):
    Path("many.csv").write_text("x\n" + "1\n" * 50_000)
    command = [sys.executable, "-m", "rsvr", "predict", model, "many.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"x,prediction,out_of_range\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_a_terminal_shows_progress(monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert "100%" in rsvr("fit", "line.csv", "--target", "y", "--method", "svr", "--out", "m").stderr


def test_a_bad_setting_is_named(monkeypatch):
    monkeypatch.setenv("RSVR_MAX_ROWS", "many")
    result = rsvr("worker")
    assert (result.exit_code, result.stderr.split(":")[1]) == (2, " RSVR_MAX_ROWS")
    assert "many" not in result.stderr


def test_a_busy_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        run = subprocess.run(
            [sys.executable, "-m", "rsvr", "serve", "--port", port], capture_output=True, text=True
        )
    assert run.returncode == 1
    assert port in run.stderr
    assert "Traceback" not in run.stderr
