"""The commands that use a model of a running service. They write what those for a model file do."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from rsvr.core.common.errors import InputError
from rsvr.core.model.reasons import REASONS
from rsvr.core.model.summary import ScoreOptions
from rsvr.core.model.verdicts import Verdicts
from rsvr.core.tables import ReadOptions, Table
from rsvr.core.tables.writing import keeping_labels
from rsvr.service.cli import files, table_files
from rsvr.service.cli.exits import warn
from rsvr.service.client import Client, Scores, ServerError
from rsvr.service.common.views import InversePredictions, Overview, Predictions

_BAD_INPUT = (404, 409, 413, 422)
_RETRIES = 2  # so that a wrong address is told within a second or so


class ServedModel:
    def __init__(self, ref: str, url: str) -> None:
        self._ref, self._url = ref, url

    def predict(self, file: Path, reading: ReadOptions, interval: float | None, out: Path) -> None:
        data, table = _open(file, reading, out)
        with self._client() as client:
            reply = client.predict(data, model=self._ref, interval=interval, **dict(reading))
            table = _keeping_labels(table, client, reply)
        results = reply.predictions, reply.out_of_range, reply.lower, reply.upper
        table_files.write_predictions(out, table, *results)

    def score(
        self,
        file: Path,
        reading: ReadOptions,
        options: ScoreOptions,
        only_flagged: bool,
        outputs: table_files.ScoreOutputs,
    ) -> None:
        data, table = _open(file, reading, *outputs)
        with self._client() as client:
            reply = client.score(data, model=self._ref, **dict(options), **dict(reading))
            table = _keeping_labels(table, client, reply)
        overview = Overview(summary=reply.summary, events=reply.events)
        table_files.write_scores(table, _verdicts(reply), overview, only_flagged, outputs)

    def inverse(self, targets: Path | list[float], reading: ReadOptions, interval: float, out: Path) -> None:
        data: bytes | Path | list[float]
        if isinstance(targets, Path):
            data, table = _open(targets, reading, out)
        else:
            data, table = targets, table_files.table_of_targets(targets)
        with self._client() as client:
            reply = client.inverse(data, model=self._ref, interval=interval, **dict(reading))
            table = _keeping_labels(table, client, reply)
        table_files.write_inverse(out, table, reply.values, reply.lower, reply.upper)

    def events(self, out: Path) -> None:
        with self._client() as client:
            table_files.write_events(out, client.events(self._ref))

    def add(self, file: Path, reading: ReadOptions, keep_rows: int | None, promote: bool) -> None:
        with self._client() as client:
            job = client.add_rows(
                files.read(file),
                name=self._ref,
                keep_rows=keep_rows,
                promote=promote,
                progress=True,
                **dict(reading),
            )
        warn(job.warnings)
        print(job.ref)

    @contextmanager
    def _client(self) -> Iterator[Client]:
        try:
            with Client(self._url, retries=_RETRIES) as client:
                yield client
        except ServerError as error:
            if error.status in _BAD_INPUT:
                raise InputError(str(error)) from error
            raise


def _open(file: Path, reading: ReadOptions, *outputs: Path | None) -> tuple[bytes, Table]:
    """The service gets the file as it is. The table is read here only to be written beside the results."""
    files.check_outputs(outputs, [file])
    table = table_files.read_table_file(file, reading, data := files.read(file))
    warn(table.source.warnings)
    return data, table


def _keeping_labels(table: Table, client: Client, reply: Predictions | Scores | InversePredictions) -> Table:
    labels = client.labels(f"{reply.model}:{reply.version}")
    return keeping_labels(table, labels.categories, labels.identifiers)


def _verdicts(reply: Scores) -> Verdicts:
    """A reply has the targets, bounds and reasons of the flagged rows alone, and no others are written."""
    details, flagged = np.full((4, len(reply.outliers)), np.nan), reply.rows
    for row in flagged:
        details[:, row.row] = row.target, row.lower, row.upper, REASONS.index(row.reason)
    target, lower, upper, reasons = details
    prediction, score, probability = np.array([reply.predictions, reply.scores, reply.probabilities], float)
    codes = np.nan_to_num(reasons).astype(np.int64)
    return Verdicts(
        target, prediction, score, np.array(reply.outliers), probability, lower, upper, codes, reply.events
    )
