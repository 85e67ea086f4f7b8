"""The commands that use a model file."""

from pathlib import Path

from rsvr.core.common.errors import InputError
from rsvr.core.formats.archive import load_model
from rsvr.core.model.model import Model
from rsvr.core.tables import ReadOptions, Table, write_csv
from rsvr.service.cli import files
from rsvr.service.cli.exits import warn
from rsvr.service.readers.transfer import read_within_limits
from rsvr.service.settings import Settings


def predict(model_file: Path, file: Path, reading: ReadOptions, interval: float | None, out: Path) -> None:
    model, table = _open(model_file, file, reading, out)
    values, out_of_range, lower, upper = model.predict(model.encoding.encode(table), interval)
    bounds = {} if lower is None or upper is None else {"lower": lower, "upper": upper}
    files.write(out, write_csv(table, {"prediction": values, **bounds, "out_of_range": out_of_range}))


def score(model_file: Path, file: Path, reading: ReadOptions, only_flagged: bool, out: Path) -> None:
    model, table = _open(model_file, file, reading, out)
    files.write(out, model.score(table).to_csv(table, only_flagged))


def export(model_file: Path, out: Path) -> None:
    from rsvr.core.formats.onnx import to_onnx

    files.check_outputs([out], [model_file])
    files.write(out, [to_onnx(_read_model(model_file))])


def read_table_file(path: Path, reading: ReadOptions) -> Table:
    try:
        return read_within_limits(files.read(path), reading, Settings())
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _open(model_file: Path, file: Path, reading: ReadOptions, out: Path) -> tuple[Model, Table]:
    files.check_outputs([out], [model_file, file])
    model, table = _read_model(model_file), read_table_file(file, reading)
    warn(table.source.warnings)
    return model, table


def _read_model(path: Path) -> Model:
    try:
        return load_model(files.read(path), Settings().limits)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
