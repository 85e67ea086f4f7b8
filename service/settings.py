"""Every RSVR_* environment variable."""

import sys
from functools import cached_property
from typing import Annotated, Literal

import psutil
from pydantic import ByteSize, Field, PositiveFloat, PositiveInt, SecretStr, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from rsvr.core.tables.limits import Limits

GIB = 2**30

Size = Annotated[ByteSize, Field(gt=0)]
"""A number of bytes, or text such as `500MB` or `2GiB`."""


def _most_of_the_memory() -> ByteSize:
    return ByteSize(psutil.virtual_memory().total * 3 // 4)


class Settings(BaseSettings):
    # An empty variable counts as unset, since that is how Compose passes on a missing one.
    model_config = SettingsConfigDict(
        env_prefix="RSVR_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    database_url: str = Field("sqlite:///rsvr.db", repr=False)
    database_timeout: PositiveFloat = 5
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    api_key: SecretStr | None = None
    predict_key: SecretStr | None = None
    allowed_hosts: Annotated[tuple[str, ...], NoDecode] = ()

    max_body_bytes: Size = ByteSize(2 * GIB)
    max_table_bytes: Size = ByteSize(Limits.max_bytes)
    max_rows: PositiveInt = Limits.max_rows
    max_columns: PositiveInt = Limits.max_columns
    max_json_depth: PositiveInt = Limits.max_json_depth
    max_queued_jobs: PositiveInt = 1000
    model_cache_bytes: Size = ByteSize(GIB // 2)
    api_memory_limit: Size = Field(default_factory=_most_of_the_memory)
    read_time_limit: PositiveFloat = 600
    client_timeout: PositiveFloat = 20
    max_connections: PositiveInt = 2000

    job_time_limit: PositiveFloat = 6 * 3600
    job_memory_limit: Size = Field(default_factory=_most_of_the_memory)
    job_attempts: PositiveInt = 3
    job_retention: PositiveFloat = 30 * 86_400
    # Windows cannot fork, and on macOS a fork after Accelerate has run may crash.
    job_start_method: Literal["forkserver", "spawn"] = "forkserver" if sys.platform == "linux" else "spawn"
    worker_lease: PositiveFloat = 10

    @field_validator("allowed_hosts", mode="before")
    @classmethod
    def _split_at_commas(cls, value: object) -> object:
        return value.replace(",", " ").split() if isinstance(value, str) else value

    @field_validator("log_level", mode="before")
    @classmethod
    def _in_lower_case(cls, value: str) -> str:
        return value.lower()

    @property
    def memory_share(self) -> int:
        """The requests in flight get one such share of the API's memory, and each of its two readers one."""
        return self.api_memory_limit // 3

    @cached_property
    def limits(self) -> Limits:
        return Limits(
            max_bytes=self.max_table_bytes,
            max_rows=self.max_rows,
            max_columns=self.max_columns,
            max_json_depth=self.max_json_depth,
        )
