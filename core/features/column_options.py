"""What a user may say about a table's columns. Imports no numerics."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

ColumnType = Literal["number", "category", "time"]
NO_TIME = "none"


class ColumnOptions(BaseModel):
    """The part that each column plays in a fit."""

    model_config = ConfigDict(extra="forbid")

    target: str = Field(description="The column to predict.")
    features: list[str] | None = Field(
        default=None, description="The columns to use; by default, all usable ones."
    )
    ignore: list[str] = Field(
        default_factory=list,
        description="Columns that are no features. They stay with the rows, and name them.",
    )
    types: dict[str, ColumnType] = Field(
        default_factory=dict, description="Overrules the type inferred for a column."
    )
    time: str | None = Field(
        default=None,
        description="The column that orders the rows; by default, the table's dates. `none` for no order.",
    )
    group: str | None = Field(
        default=None,
        description="A column, such as a patient, whose levels are held out whole to measure errors.",
    )
    weight: str | None = Field(default=None, description="A column of row weights.")
