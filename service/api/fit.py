"""POST /fit."""

from fastapi import APIRouter, Request, Response
from pydantic import Field

from rsvr.core.common.errors import InputError
from rsvr.core.common.wording import listing
from rsvr.core.options import FitOptions
from rsvr.core.tables import Limits, Table, read_table, table_from_array, table_from_rows
from rsvr.service.api.bodies import RequestBody
from rsvr.service.api.dependencies import EXAMPLE_MODEL, Promote
from rsvr.service.api.error_replies import documented
from rsvr.service.api.job_replies import AS_JOB, IdempotencyKey, Wait, submit_and_wait
from rsvr.service.api.openapi import describe_upload
from rsvr.service.api.request_options import Options
from rsvr.service.api.uploads import Column, Labelled, Upload, open_upload
from rsvr.service.common.refs import DEFAULT_MODEL
from rsvr.service.common.views import Job
from rsvr.service.jobs.checking import check_fit

router = APIRouter(tags=["Fit"], responses=documented())

_EXAMPLE = {
    "name": EXAMPLE_MODEL,
    "X": [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11],
    "y": [0.1, 2.0, 3.9, 6.1, 8.0, 55.0, 12.1, 13.9, 16.0, 18.1, 19.9, 22.0],
}


class FitRequest(Options, FitOptions, Labelled):
    json_only = ("X", "y", "rows", "weights", "test")
    further_files = ("test",)

    target: str = Field("", description="The column to predict. Needed with `rows` or a file.")
    name: str = Field(DEFAULT_MODEL, description="The model's name. A fit under a known name adds a version.")
    promote: Promote = True
    weights: Column = Field(None, description="The weight of each row.")
    test: Labelled | None = Field(None, description="Rows to measure errors on. They never steer the fit.")


@router.post("/fit", summary="Fit a model", openapi_extra=describe_upload(FitRequest, _EXAMPLE), **AS_JOB)
async def fit(
    request: Request, response: Response, wait: Wait = 0, idempotency_key: IdempotencyKey = None
) -> Job:
    """Send JSON, or a file: CSV, TSV, a workbook, Parquet or JSON rows, gzipped or not.

    To upload one from this page, choose `multipart/form-data` and fill in `target`.
    Each option may be a query parameter, a JSON key or a form field. A form may hold `test` as a second file.
    """
    return await submit_and_wait(
        request, response, FitRequest, lambda received: received.hand_over(_check), wait, idempotency_key
    )


def _check(limits: Limits, envelope: bytes, data: bytes) -> list[bytes]:
    upload = open_upload(RequestBody.in_reader(envelope, data, limits), FitRequest, limits)
    (table, options, test), name, promote = _read(upload, limits), upload.sent.name, upload.sent.promote
    del upload  # Parsed JSON is several times the size of its table.
    return check_fit(table, options, name=name, promote=promote, test=test, limits=limits).to_parts()


def _read(upload: Upload[FitRequest], limits: Limits) -> tuple[Table, FitOptions, Table | None]:
    sent = upload.sent
    target, weight = sent.target or ("" if sent.X is None else "y"), sent.weight

    def table_of(data: Labelled, names: list[str] | None = None) -> Table:
        data.require_one_form()
        if data.rows is not None:
            return table_from_rows(data.rows, sent.reading, limits)
        return table_from_array(data.X, names, sent.reading, limits).with_columns({target: data.y})

    table = read_table(upload.files["file"], sent.reading, limits) if upload.files else table_of(sent)
    if not target:
        raise InputError(
            f"Name the column to predict as 'target'. The columns are {listing(table.columns, 100)}."
        )
    try:
        offered = sent.features if sent.rows is not None else None
        names = offered or [name for name in table.columns if name not in (target, weight)]
        test = None if sent.test is None else table_of(sent.test, names)
        if "test" in upload.files:
            test = read_table(upload.files["test"], sent.reading, limits)
    except InputError as error:
        raise type(error)(f"In 'test': {error}") from None
    if sent.weights is not None:
        if weight is not None:
            raise InputError("Give either 'weight', a column's name, or 'weights', a list.")
        table, weight = table.with_columns({"weights": sent.weights}), "weights"
    given = {key: getattr(sent, key) for key in FitOptions.model_fields}
    return table, FitOptions(**{**given, "target": target, "weight": weight}), test
