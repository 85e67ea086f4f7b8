"""What a user may say about how a file is written. Imports no numerics."""

import codecs
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

DecimalMark = Literal[".", ","]
DateOrder = Literal["dmy", "mdy", "ymd"]
_NOT_OF_FILES = ("idna", "punycode", "unicode-escape", "raw-unicode-escape", "utf-7")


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
    header_row: int | None = Field(
        default=None,
        ge=0,
        le=10**9,
        description="The line or sheet row that names the columns, counted from 1; 0 if there is none.",
    )
    encoding: str | None = Field(
        default=None,
        max_length=40,
        description="The text's encoding, such as `shift_jis`, `gbk` or `cp1251`.",
    )

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, name: str | None) -> str | None:
        try:
            if name is None or (codecs.lookup(name).name not in _NOT_OF_FILES and "a".encode(name)):
                return name
        except (LookupError, ValueError):
            pass
        raise ValueError("Input should be a text encoding, such as 'utf-8', 'shift_jis' or 'cp1251'")


INFER = ReadOptions()
