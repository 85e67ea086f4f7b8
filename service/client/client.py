"""One method for each thing that the service does."""

import math
import os
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Literal, Self, TypeVar
from urllib.parse import quote

import orjson

from rsvr.core.common.errors import InputError
from rsvr.core.common.progress import Progress, silent
from rsvr.core.model.kinds import MethodName
from rsvr.core.model.summary import Event
from rsvr.service.client import payloads
from rsvr.service.client.exceptions import JobFailed
from rsvr.service.client.payloads import Column, Data
from rsvr.service.client.transport import Transport
from rsvr.service.common.views import (
    InversePredictions,
    Job,
    Labels,
    ModelEntry,
    ModelPage,
    ModelVersion,
    Outlier,
    Outliers,
    Predictions,
    Scores,
)

_Page = TypeVar("_Page", ModelPage, Outliers)

_OUTLIERS_A_PAGE = 100_000
_MODELS_A_PAGE = 100
_WATCHED_POLL = 0.25
_UNWATCHED_POLL = 20.0


class Client:
    """A connection to the service. A model is named as `power`, `power:3` or `power@staging`."""

    def __init__(
        self,
        url: str = "http://127.0.0.1:8000",
        api_key: str | None = None,
        *,
        timeout: float = 300,
        retries: int = 5,
    ) -> None:
        """The key defaults to RSVR_API_KEY. `timeout` bounds each silence of the service, in seconds."""
        self._transport = Transport(url, api_key or os.environ.get("RSVR_API_KEY"), timeout, retries)
        self._send = self._transport.send

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._transport.close()

    def fit(
        self,
        data: Data,
        y: Column | str | None = None,
        *,
        target: str | None = None,
        name: str = "default",
        method: MethodName | None = None,
        params: Mapping[str, Any] | None = None,
        features: Sequence[str] | None = None,
        weights: Column | None = None,
        test: Data | tuple[Data, Column] | None = None,
        wait: bool = True,
        progress: Progress | bool = False,
        idempotency_key: str | None = None,
        **options: Any,
    ) -> Job:
        """Fit `y`, or the column that `y` or `target` names. Further options are those of POST /fit.

        However often the request has to be sent, it makes one job.
        """
        beside: dict[str, Column] = {}
        if (column := payloads.column_of(y, data)) is not None:
            if target not in (None, column):
                raise InputError(f"y is the column {column!r}, but target is {target!r}. Give only one.")
            target = column
        elif y is not None:
            target = target or "y"
            beside[target] = y
        if weights is not None:
            beside[options.setdefault("weight", "weights")] = weights

        reading = payloads.reading_of(options)
        body: payloads.Payload | dict[str, payloads.Payload]
        if test is not None:
            test_data, test_y = test if isinstance(test, tuple) else (test, None)
            test_beside = {} if test_y is None else {target or "y": test_y}
            body = {
                "file": payloads.table_file(data, beside, reading),
                "test": payloads.table_file(test_data, test_beside, reading),
            }
        else:
            body = payloads.parquet_body(data, beside, reading) if beside else payloads.data_body(data, {})
        options |= {"target": target, "name": name, "method": method, "params": params, "features": features}
        job = self._submit("/fit", options, body, idempotency_key)
        return self.wait(job, progress=progress) if wait else job

    def add_rows(
        self,
        data: Data,
        y: Column | None = None,
        *,
        name: str = "default",
        keep_rows: int | None = None,
        weights: Column | None = None,
        promote: bool = True,
        wait: bool = True,
        progress: Progress | bool = False,
        idempotency_key: str | None = None,
        **reading: Any,
    ) -> Job:
        """Fit the next version, on the live version's table and these rows, with its options."""
        query = {"keep_rows": keep_rows, "promote": promote, **reading}
        body = self._labelled(data, y, name, reading, {} if weights is None else {"weights": weights})
        job = self._submit(f"{_model_path(name)}/rows", query, body, idempotency_key)
        return self.wait(job, progress=progress) if wait else job

    def wait(self, job: Job | str, *, progress: Progress | bool = False, timeout: float = math.inf) -> Job:
        """The job once it has succeeded. `progress` is a callback, or True for a bar.

        Raises JobFailed if it ends otherwise, and TimeoutError if it is still going after `timeout` seconds.
        """
        deadline = time.monotonic() + timeout
        poll = min(_WATCHED_POLL if progress else _UNWATCHED_POLL, self._transport.timeout / 2)
        with _reporter(progress) as report:
            while True:
                job = self.job(job, wait=max(min(poll, deadline - time.monotonic()), 0))
                report(job.progress.stage, job.progress.fraction)
                if job.status == "succeeded":
                    return job
                if job.status in ("failed", "cancelled"):
                    raise JobFailed(job)
                if time.monotonic() >= deadline:
                    raise TimeoutError(f"Job {job.id} is still {job.status} after {timeout:g} s.")

    def job(self, job: Job | str, *, wait: float = 0) -> Job:
        """The job as it is now, or after waiting up to `wait` seconds for its end."""
        return Job.model_validate_json(self._send("GET", _job_path(job), {"wait": round(wait, 3)}))

    def cancel(self, job: Job | str) -> Job:
        return Job.model_validate_json(self._send("POST", f"{_job_path(job)}/cancel"))

    def predict(
        self, data: Data, *, model: str = "default", interval: float | None = None, **reading: Any
    ) -> Predictions:
        """Named columns bind by name; an array's columns are the model's features, in order."""
        query = {"model": model, "interval": interval, **reading}
        body = payloads.data_body(data, {})
        return Predictions.model_validate_json(self._send("POST", "/predict", query, body))

    def inverse(
        self,
        target: float | Column | str | os.PathLike[str] | bytes,
        *,
        model: str = "default",
        interval: float = 0.9,
        **reading: Any,
    ) -> InversePredictions:
        """Where a model of one number feature takes each target. A file has them in the target's column."""
        query, body = {"interval": interval, **reading}, payloads.readings_body(target)
        reply = self._send("POST", f"{_model_path(model)}/inverse", query, body)
        return InversePredictions.model_validate_json(reply)

    def score(
        self,
        data: Data,
        y: Column | None = None,
        *,
        model: str = "default",
        side: Literal["low", "high"] | None = None,
        false_alarms: float | None = None,
        interval: float | None = None,
        **reading: Any,
    ) -> Scores:
        """Judge new rows, whose targets are in `y` or in the model's target column."""
        query = {"side": side, "false_alarms": false_alarms, "interval": interval, **reading}
        body = self._labelled(data, y, model, reading, {})
        return Scores.model_validate_json(self._send("POST", f"{_model_path(model)}/score", query, body))

    def outliers(self, model: str = "default", *, limit: int | None = None) -> list[Outlier]:
        """The flagged training rows, worst first."""
        path = _model_path(self.describe(model).ref)  # one version, even if a refit lands between pages
        pages = self._pages(f"{path}/outliers", Outliers, _OUTLIERS_A_PAGE, limit)
        return [row for page in pages for row in page.rows]

    def events(self, model: str = "default") -> list[Event]:
        """The stretches of training rows that are wrong as a whole, in the order of time."""
        reply = orjson.loads(self._send("GET", f"{_model_path(model)}/events"))
        return [Event(**event) for event in reply["events"]]

    def rows(self, model: str = "default", *, flagged: bool = False) -> bytes:
        """The training table as CSV, each row with its verdict; or only the flagged rows, in more detail."""
        return self._send("GET", f"{_model_path(model)}/rows", {"flagged": flagged})

    def report(self, model: str = "default") -> str:
        """A page of HTML that needs no other file."""
        return self._send("GET", f"{_model_path(model)}/report").decode()

    def describe(self, model: str = "default") -> ModelVersion:
        return ModelVersion.model_validate_json(self._send("GET", _model_path(model)))

    def labels(self, model: str = "default") -> Labels:
        """The columns in which a text such as 10.100 is a label, not a number."""
        return Labels.model_validate_json(self._send("GET", f"{_model_path(model)}/labels"))

    def models(self) -> list[ModelEntry]:
        return [entry for page in self._pages("/models", ModelPage, _MODELS_A_PAGE) for entry in page.models]

    def export(self, model: str = "default", *, format: Literal["rsvr", "onnx"] = "rsvr") -> bytes:
        return self._send("GET", f"{_model_path(model)}/export", {"format": format})

    def import_model(
        self, name: str, file: str | os.PathLike[str] | bytes, *, promote: bool = True
    ) -> ModelVersion:
        """Add a model file as the next version of `name`."""
        body = payloads.file_body(file)
        reply = self._send("PUT", _model_path(name), {"promote": promote}, body, repeatable=False)
        return ModelVersion.model_validate_json(reply)

    def set_alias(self, name: str, alias: str, version: int) -> None:
        """The alias `live` is what the bare name means."""
        body = payloads.json_body({"version": version})
        self._send("PUT", f"{_model_path(name)}/aliases/{_segment(alias)}", body=body)

    def delete(self, model: str, *, all_versions: bool = False) -> None:
        """Remove `name:version`, or with `all_versions` everything under a name."""
        self._send("DELETE", _model_path(model), {"all": all_versions}, repeatable=False)

    def _submit(
        self,
        path: str,
        query: Mapping[str, Any],
        body: payloads.Payload | dict[str, payloads.Payload],
        key: str | None,
    ) -> Job:
        headers = {"Idempotency-Key": key or uuid.uuid4().hex}
        return Job.model_validate_json(self._send("POST", path, query, body, headers=headers))

    def _labelled(
        self, data: Data, y: Column | None, model: str, reading: Mapping[str, Any], beside: dict[str, Column]
    ) -> payloads.Payload:
        if y is not None:
            target = self.describe(model).target if payloads.has_column_names(data) else "y"
            if payloads.column_of(y, data) != target:
                beside[target] = y
        return payloads.data_body(data, beside, payloads.reading_of(reading))

    def _pages(self, path: str, kind: type[_Page], size: int, limit: int | None = None) -> Iterator[_Page]:
        offset, end = 0, math.inf if limit is None else limit
        while offset < end:
            reply = self._send("GET", path, {"offset": offset, "limit": min(size, end - offset)})
            yield (page := kind.model_validate_json(reply))
            offset, end = offset + size, min(end, page.total)


def _reporter(progress: Progress | bool) -> AbstractContextManager[Progress]:
    if progress is True:
        from rsvr.service.common.terminal import progress_bar

        return progress_bar()
    return nullcontext(progress or silent)


def _segment(text: str) -> str:
    # Dots too, or a name such as ".." would lead to another route.
    return quote(text, safe=":@").replace(".", "%2E")


def _model_path(model: str) -> str:
    return f"/models/{_segment(model)}"


def _job_path(job: Job | str) -> str:
    return f"/jobs/{_segment(job if isinstance(job, str) else job.id)}"
