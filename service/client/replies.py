"""The service's replies. They ignore fields that they do not know, so a newer service can add some."""

from typing import Any, Literal

from pydantic import BaseModel


class Errors(BaseModel):
    rmse: float | None
    mae: float | None
    median_error: float | None
    r2: float | None
    trusted_rmse: float | None
    trusted_r2: float | None


class Metrics(BaseModel):
    measured_on: str
    rows: int
    model: Errors
    svr: Errors
    relevance: dict[str, float]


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


class DataSummary(BaseModel):
    rows_read: int
    rows_used: int
    rows_flagged: int
    target_mean: float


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


class Outlier(BaseModel):
    row: int
    target: float
    prediction: float
    score: float


class Scores(BaseModel):
    model: str
    version: int
    predictions: list[float]
    scores: list[float | None]
    outliers: list[bool]
    rows: list[Outlier]
    """The flagged rows, worst first."""
    warnings: list[str] = []
