"""The commands that use a model file."""

from pathlib import Path

import numpy as np

from rsvr.core.common.errors import InputError
from rsvr.core.formats.archive import load_model
from rsvr.core.model.inverse import invert
from rsvr.core.model.model import Model
from rsvr.core.model.summary import ScoreOptions
from rsvr.core.tables import ReadOptions, Table
from rsvr.service.cli import files, table_files
from rsvr.service.cli.exits import warn
from rsvr.service.common.views import Overview
from rsvr.service.settings import Settings


class StoredModel:
    def __init__(self, path: Path) -> None:
        self._path = path

    def predict(self, file: Path, reading: ReadOptions, interval: float | None, out: Path) -> None:
        model, table = self._open(file, reading, out)
        prediction = model.predict(model.encoding.encode(table), interval)
        table_files.write_predictions(out, table, *prediction)

    def score(
        self,
        file: Path,
        reading: ReadOptions,
        options: ScoreOptions,
        only_flagged: bool,
        outputs: table_files.ScoreOutputs,
    ) -> None:
        model, table = self._open(file, reading, *outputs)
        scores = model.score(table, options)
        table_files.write_scores(table, scores, Overview.model_validate(scores), only_flagged, outputs)

    def inverse(self, targets: Path | list[float], reading: ReadOptions, interval: float, out: Path) -> None:
        if isinstance(targets, Path):
            model, table = self._open(targets, reading, out)
            numbers = model.encoding.targets(table)
        else:
            files.check_outputs([out], [self._path])
            model, table, numbers = self._read(), table_files.table_of_targets(targets), np.array(targets)
        table_files.write_inverse(out, table, *invert(model.scorer, numbers, interval))

    def export(self, out: Path) -> None:
        from rsvr.core.formats.onnx import to_onnx

        files.check_outputs([out], [self._path])
        files.write(out, [to_onnx(self._read())])

    def _open(self, file: Path, reading: ReadOptions, *outputs: Path | None) -> tuple[Model, Table]:
        files.check_outputs(outputs, [self._path, file])
        model, table = self._read(), table_files.read_table_file(file, reading)
        warn(table.source.warnings)
        return model, model.encoding.keeping_labels(table)

    def _read(self) -> Model:
        try:
            return load_model(files.read(self._path), Settings().limits)
        except InputError as error:
            raise InputError(f"{self._path}: {error}") from error
