"""What a model says of itself. Imports no numerics, so the client shares it."""

from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, Field

from rsvr.core.model.kinds import MethodName

MeasuredOn = Literal["test", "held_out", "training"]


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
    relevance: dict[str, float] = Field(description="Each feature's share of the predictions' variation.")


@dataclass(frozen=True)
class Epoch:
    """The mean robust cost after one pass of the refinement, and the test error if there are test rows."""

    cost: float
    test_rmse: float | None = None


class DataSummary(BaseModel):
    rows_read: int
    rows_used: int
    target_mean: float
    rows_flagged: int


class Summary(BaseModel):
    method: MethodName
    params: dict[str, Any]
    target: str
    features: list[str]
    centres: int
    metrics: Metrics
    data: DataSummary
    history: list[Epoch]
    warnings: list[str]
