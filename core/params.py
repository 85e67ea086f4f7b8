"""The hyperparameters. One that is left out is derived from the data."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

MethodName = Literal["auto", "svr", "rsvr", "arrbfn"]
KernelName = Literal["gaussian", "matern", "exponential", "bspline", "tanh", "linear"]
LossName = Literal["epsilon_insensitive", "polynomial", "piecewise"]
BiasRule = Literal["solved", "none", "midrange"]

Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]


class Params(BaseModel):
    """Values are in the data's own units."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    kernel: KernelName | None = None
    tau: Positive | list[Positive] | None = None
    offset: float | None = None
    C: Positive | None = None
    loss: LossName | None = None
    epsilon: NonNegative | None = None
    p: Annotated[float, Field(gt=1)] | None = None
    knee: Positive | None = None
    bias: BiasRule | None = None
    solver_tolerance: Positive | None = None
    learning_rate: Positive | None = None
    epochs: Annotated[int, Field(ge=0)] | None = None
    tolerance: NonNegative | None = None
    outlier_fraction: Annotated[float, Field(ge=0, lt=1)] | None = None
    anneal: Positive | None = None
