"""The replies that the service gives and the client reads. Unknown keys are ignored, so more can be added."""

from datetime import datetime
from typing import Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from rsvr.core.model.kinds import Reason
from rsvr.core.model.summary import Event, Metrics, Summary, Totals

Item = TypeVar("Item")
Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
UNFINISHED: tuple[Status, ...] = ("queued", "running")
_SKIPPED_LINES = "Only if lines of the file, such as a footer, were not taken for rows."


class Page(BaseModel, Generic[Item]):
    total: int
    items: list[Item]


class JobProgress(BaseModel):
    stage: str
    fraction: float


class Job(BaseModel):
    id: str
    status: Status
    progress: JobProgress
    model: str
    version: int | None = Field(description="The version that the job made, once it has succeeded.")
    metrics: Metrics | None
    warnings: list[str]
    error: str | None
    attempts: int = Field(description="How many times the fit has been started.")
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None

    @property
    def finished(self) -> bool:
        return self.status not in UNFINISHED

    @property
    def ref(self) -> str:
        """The very version that this job made, as `name:version`."""
        if self.version is None:
            raise ValueError(f"Job {self.id} has made no model: its status is {self.status}.")
        return f"{self.model}:{self.version}"


class ModelEntry(BaseModel):
    """A name, with all that is stored under it."""

    name: str
    version: int | None = Field(description="The live version, if there is one.")
    versions: list[int]
    aliases: dict[str, int]


class ModelPage(BaseModel):
    total: int
    models: list[ModelEntry]


class ModelVersion(Summary):
    name: str
    version: int
    aliases: list[str]
    job: str | None = Field(description="The job that fitted it; null for an imported model.")
    created_at: datetime

    @property
    def ref(self) -> str:
        return f"{self.name}:{self.version}"


class Overview(BaseModel):
    """What is said of scored rows as a whole."""

    model_config = ConfigDict(from_attributes=True)

    summary: Totals
    events: list[Event] = Field(description="In the order of time.")


class Predictions(BaseModel):
    model: str
    version: int
    predictions: list[float]
    out_of_range: list[bool] = Field(description="Marks the rows that are unlike the training data.")
    lower: list[float] | None = Field(default=None, description="Only with `interval`.")
    upper: list[float] | None = Field(default=None, description="Only with `interval`.")
    warnings: list[str] = Field(default=[], description=_SKIPPED_LINES)


class InversePredictions(BaseModel):
    model: str
    version: int
    values: list[float | None] = Field(description="Null where the model never takes the target.")
    lower: list[float | None] = Field(description="Null also where the interval is open on that side.")
    upper: list[float | None]
    warnings: list[str] = Field(default=[], description=_SKIPPED_LINES)


class Labels(BaseModel):
    """The columns in which a text such as 10.100 is a label, not a number."""

    categories: list[str]
    identifiers: list[str] = Field(description="They name the rows, or the option ignore set them aside.")


class Outlier(BaseModel):
    row: int = Field(description="Counts the data rows as they were sent, from 0.")
    target: float
    prediction: float | None
    score: float | None = Field(description="The error's size in local noise levels.")
    residual: float | None = Field(description="Target minus prediction.")
    probability: float = Field(description="That the row is wrong.")
    lower: float | None = Field(description="With `upper`, the 99% interval that it was judged against.")
    upper: float | None
    reason: Reason


class Outliers(BaseModel):
    total: int
    rows: list[Outlier] = Field(description="The flagged rows, worst first.")


class Scores(Overview, Outliers):
    model: str
    version: int
    predictions: list[float | None]
    scores: list[float | None] = Field(description="One for each row; null where it has no target.")
    outliers: list[bool]
    probabilities: list[float | None] = Field(description="That each row is wrong; null without a target.")
    warnings: list[str] = Field(default=[], description=_SKIPPED_LINES)
