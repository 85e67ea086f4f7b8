"""What a user may say about how a file is written. Imports no numerics."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]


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


INFER = ReadOptions()
