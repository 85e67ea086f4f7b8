"""Jobs, models and scores as callers see them."""

from datetime import datetime
from typing import Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from rsvr.core.model.summary import Event, Metrics, Summary, Totals

Item = TypeVar("Item")
Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
UNFINISHED: tuple[Status, ...] = ("queued", "running")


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


class ModelEntry(BaseModel):
    """A name, with all that is stored under it."""

    name: str
    version: int | None = Field(description="The live version, if there is one.")
    versions: list[int]
    aliases: dict[str, int]


class ModelVersion(Summary):
    name: str
    version: int
    aliases: list[str]
    job: str | None = Field(description="The job that fitted it; null for an imported model.")
    created_at: datetime


class Overview(BaseModel):
    """What is said of scored rows as a whole."""

    model_config = ConfigDict(from_attributes=True)

    summary: Totals
    events: list[Event] = Field(description="In the order of time.")
