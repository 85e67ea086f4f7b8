"""What a model says of itself and of scored rows. It imports no numerics, so the client shares it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from rsvr.core.model.kinds import MemberName, MethodName, Reason, TableKind

MeasuredOn = Literal["test", "held_out", "later_rows", "other_groups", "training"]


class Errors(BaseModel):
    """A figure that is undefined is null."""

    rmse: float | None
    mae: float | None
    median_error: float | None
    r2: float | None
    trusted_rmse: float | None = Field(description="Over the measured rows that are not flagged.")
    trusted_r2: float | None = None


class Metrics(BaseModel):
    measured_on: MeasuredOn
    rows: int = Field(description="How many rows the errors were measured on.")
    fitted_rows: int = Field(description="How many rows the measured models were fitted on.")
    model: Errors
    svr: Errors = Field(description="The plain SVR that the refinement starts from.")
    linear: Errors | None = Field(default=None, description="A robust linear model.")
    coverage: float | None = Field(
        default=None, description="The share of the rows that the 90% interval held."
    )
    relevance: dict[str, float] = Field(description="Each feature's share of the predictions' variation.")


@dataclass(frozen=True)
class Epoch:
    """The mean robust cost after one pass of the refinement, and the test error if there are test rows."""

    cost: float
    test_rmse: float | None = None


class DataSummary(BaseModel):
    rows_read: int
    rows_used: int
    rows_judged: int | None = Field(
        default=None, description="Those with a target, even if their weight is 0."
    )
    target_mean: float
    rows_flagged: int
    flagged_share_of_total: float | None = Field(
        default=None,
        description="Of the targets' total, less the sentinels; null if sound targets can be negative.",
    )


class Route(BaseModel):
    """The way that a fit of `auto` took."""

    kind: TableKind = Field(
        description="A `log` has a time. A `sequence` has none, but its values go on from row to row. "
        "In a `table` the order counts only for runs of faults, and in an `unordered` one not at all."
    )
    tuned_rows: int = Field(description="How many rows the tuning drew on.")
    solver: Literal["exact", "basis"] = Field(
        description="Whether every trusted row could be a centre, or a basis was chosen among them."
    )
    members: dict[MemberName, float] = Field(description="Each model's weight in the result.")


class Summary(BaseModel):
    method: MethodName
    params: dict[str, Any]
    target: str
    features: list[str]
    centres: int
    plan: Route | None = Field(default=None, description="Null for the published methods.")
    metrics: Metrics
    data: DataSummary
    history: list[Epoch]
    warnings: list[str]


class ScoreOptions(BaseModel):
    side: Literal["low", "high"] | None = Field(
        default=None, description="Flags only the targets that are too low, or too high."
    )
    false_alarms: float | None = Field(
        default=None,
        gt=0,
        lt=0.5,
        description="The share of sound rows that may be flagged. Left out, the verdict is by probability.",
    )
    interval: float = Field(
        default=0.9,
        gt=0,
        lt=1,
        description="The share that the summary's intervals should hold; by default 0.9.",
    )


class Event(BaseModel):
    """A run of rows that is wrong as a whole, even if none of them is flagged; or a lasting change."""

    first_row: int
    last_row: int
    start: datetime | None = Field(description="Null without a column of dates.")
    end: datetime | None
    group: str | None = Field(description="The machine, in a log of several.")
    reason: Reason
    rows: int
    excess: float = Field(
        description="The sum of the residuals; a loss is negative. Of a change, what it has added since."
    )
    step: float | None = Field(
        default=None,
        description="The size of a lasting change among the training rows. Its event is its first row.",
    )


class Totals(BaseModel):
    """Over the rows that have a target, flagged or not."""

    rows: int
    flagged: int
    median_error: float | None
    mae: float | None
    bias: float | None = Field(description="The mean of target minus prediction.")
    coverage: float | None = Field(description="The share of the rows that their interval held.")
    actual_total: float
    expected_total: float
    expected_lower: float = Field(description="With `expected_upper`, bounds on the total of sound rows.")
    expected_upper: float
