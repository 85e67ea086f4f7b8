"""What a user may say about a table. Imports no numerics."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from rsvr.core.errors import TooLargeError

DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]
ColumnType = Literal["number", "category", "time"]


class ReadOptions(BaseModel):
    """Settles what a file leaves open. Whatever is left out is worked out from the file."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    sheet: str | None = Field(
        default=None, description="The workbook's sheet, by name or by position from 1."
    )
    decimal: DecimalMark | None = Field(
        default=None, description="The decimal mark: with `.`, 1,234 is over a thousand."
    )
    date_order: DateOrder | None = Field(
        default=None, description="The order of day, month and year: with `dmy`, 03/04/2024 is in April."
    )


class ColumnOptions(BaseModel):
    """The part that each column plays in a fit."""

    model_config = ConfigDict(extra="forbid")

    target: str = Field(description="The column to predict.")
    features: list[str] | None = Field(
        default=None, description="The columns to use; by default, all usable ones."
    )
    types: dict[str, ColumnType] = Field(
        default_factory=dict, description="Overrules the type inferred for a column."
    )
    weight: str | None = Field(default=None, description="A column of row weights.")


@dataclass(frozen=True)
class Limits:
    """The most that one input may hold."""

    max_bytes: int = 2 << 30  # after decompression
    max_rows: int = 20_000_000
    max_columns: int = 5_000
    max_json_depth: int = 32

    def check_bytes(self, size: int) -> None:
        if size > self.max_bytes:
            raise TooLargeError(f"Unpacked, the data passes the limit of {self.max_bytes:,} bytes.")

    def check_shape(self, rows: int, columns: int) -> None:
        if rows > self.max_rows:
            raise TooLargeError(f"The table passes the limit of {self.max_rows:,} rows.")
        if columns > self.max_columns:
            raise TooLargeError(
                f"The table has {columns:,} columns, which passes the limit of {self.max_columns:,} columns."
            )
        # An empty or repeated cell takes no room in a file, but it does in memory.
        self.check_bytes(8 * rows * columns)


INFER = ReadOptions()
DEFAULT_LIMITS = Limits()
