"""POST /models/{name}/rows."""

from anyio import to_thread
from fastapi import APIRouter, Request, Response
from pydantic import Field

from rsvr.core.tables import Limits
from rsvr.service.api.bodies import RequestBody
from rsvr.service.api.budget import claim_of
from rsvr.service.api.dependencies import BackendDep, Name, Promote
from rsvr.service.api.error_replies import documented
from rsvr.service.api.intake import LabelledRows
from rsvr.service.api.job_replies import AS_JOB, IdempotencyKey, Wait, submit_and_wait
from rsvr.service.api.openapi import describe_upload
from rsvr.service.api.receiving import Received
from rsvr.service.api.sent_rows import as_table
from rsvr.service.api.uploads import Column
from rsvr.service.common.views import Job
from rsvr.service.jobs.additions import Addition, Base
from rsvr.service.jobs.checking import check_addition, open_base

router = APIRouter(tags=["Fit"], responses=documented())


class NewRows(LabelledRows):
    json_only = ("X", "y", "rows", "weights")

    keep_rows: int | None = Field(None, ge=2, lt=2**53, description="Keeps only so many of the newest rows.")
    promote: Promote = True
    weights: Column = Field(None, description="The weight of each row, if the model was fitted with weights.")


@router.post(
    "/models/{name}/rows",
    summary="Add rows, and fit the next version",
    openapi_extra=describe_upload(NewRows, {"rows": [{"x": 12, "y": 24.1}, {"x": 13, "y": 25.9}]}),
    **AS_JOB,
)
async def add_rows(
    request: Request,
    response: Response,
    backend: BackendDep,
    name: Name,
    wait: Wait = 0,
    idempotency_key: IdempotencyKey = None,
) -> Job:
    """The fit takes the live version's table and options. No row is counted twice."""

    async def check(received: Received) -> list[bytes]:
        base = await to_thread.run_sync(backend.jobs.base, name, claim_of(request).add)
        return await received.hand_over(_check, name.encode(), *base)

    return await submit_and_wait(request, response, NewRows, check, wait, idempotency_key)


def _check(limits: Limits, envelope: bytes, data: bytes, name: bytes, *base: bytes) -> list[bytes]:
    sent, rows = NewRows.read(RequestBody.in_reader(envelope, data, limits), limits)
    grown = open_base(Base(*base))
    table = as_table(rows.bound(grown.encoding, sent.reading), sent.reading)
    if sent.weights is not None:
        table = grown.with_weights(table, sent.weights)
    addition = Addition(keep_rows=sent.keep_rows)
    return check_addition(grown, table, addition, name.decode(), sent.promote, limits).to_parts()
