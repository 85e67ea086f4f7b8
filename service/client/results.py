"""The service's replies. They ignore fields that they do not know, so a newer service can add some."""

from typing import Any, Literal

from pydantic import BaseModel

from rsvr.core.model.summary import DataSummary, Event, Metrics, Totals


class JobProgress(BaseModel):
    stage: str
    fraction: float


class Job(BaseModel):
    id: str
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    progress: JobProgress
    model: str
    version: int | None
    metrics: Metrics | None
    warnings: list[str]
    error: str | None

    @property
    def ref(self) -> str:
        """The very version that this job made, as `name:version`."""
        if self.version is None:
            raise ValueError(f"Job {self.id} has made no model: its status is {self.status}.")
        return f"{self.model}:{self.version}"


class ModelEntry(BaseModel):
    name: str
    version: int | None
    versions: list[int]
    aliases: dict[str, int]


class ModelVersion(BaseModel):
    name: str
    version: int
    method: str
    params: dict[str, Any]
    target: str
    features: list[str]
    centres: int
    metrics: Metrics
    data: DataSummary
    warnings: list[str]

    @property
    def ref(self) -> str:
        return f"{self.name}:{self.version}"


class Predictions(BaseModel):
    model: str
    version: int
    predictions: list[float]
    out_of_range: list[bool]
    lower: list[float] | None = None
    upper: list[float] | None = None
    warnings: list[str] = []
    """About lines of a file that were not taken for rows."""


class Inverse(BaseModel):
    model: str
    version: int
    values: list[float | None]
    """None where the model never takes the target."""
    lower: list[float | None]
    """None also where the interval is open on that side."""
    upper: list[float | None]


class Outlier(BaseModel):
    row: int
    target: float
    prediction: float
    score: float
    residual: float
    probability: float
    lower: float
    """With `upper`, the 99% interval that the row was judged against."""
    upper: float
    reason: str


class Scores(BaseModel):
    model: str
    version: int
    predictions: list[float]
    scores: list[float | None]
    outliers: list[bool]
    probabilities: list[float | None]
    rows: list[Outlier]
    """The flagged rows, worst first."""
    summary: Totals
    events: list[Event]
    warnings: list[str] = []
