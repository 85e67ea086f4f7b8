"""The hyperparameters. One that is left out is derived from the data."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from rsvr.core.common.errors import InputError, suggest
from rsvr.core.model.kinds import Estimate, KernelName, MethodName

LossName = Literal["epsilon_insensitive", "polynomial", "piecewise"]
BiasRule = Literal["solved", "none", "midrange"]

Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]

LOSS_PARAMETERS: dict[LossName, set[str]] = {
    "epsilon_insensitive": {"epsilon"},
    "polynomial": {"p"},
    "piecewise": {"p", "knee"},
}


class Shape(BaseModel):
    """What a user asks of the function. Only `auto` can do these."""

    model_config = ConfigDict(allow_inf_nan=False)

    estimate: Estimate | None = Field(
        default=None,
        description="Whether a prediction is the `mean` (the default) or the `median` of the sound targets.",
    )
    monotone: dict[str, Literal["up", "down"]] = Field(
        default_factory=dict,
        description="The features along which the prediction may only rise, or only fall.",
    )
    bounds: tuple[float | None, float | None] | None = Field(
        default=None, description="The lowest and highest prediction or bound; null leaves a side open."
    )

    @field_validator("bounds")
    @classmethod
    def _check_order(cls, bounds: tuple[float | None, float | None] | None) -> Any:
        if bounds and bounds[0] is not None and bounds[1] is not None and bounds[0] >= bounds[1]:
            raise InputError(f"The low bound must be under the high one, but they are {list(bounds)}.")
        return bounds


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
    epochs: Annotated[int, Field(ge=0, le=10**9)] | None = None
    tolerance: NonNegative | None = None
    outlier_fraction: Annotated[float, Field(ge=0, lt=1)] | None = None
    anneal: Positive | None = None

    @property
    def given(self) -> dict[str, Any]:
        return {name: value for name, value in self if value is not None}

    @property
    def implied_loss(self) -> LossName:
        """The loss that is named, or else the one whose parameters are given."""
        if self.loss is not None:
            return self.loss
        return "piecewise" if self.knee else "polynomial" if self.p else "epsilon_insensitive"

    def with_defaults(self, **defaults: Any) -> Self:
        """These values, and the defaults for those that are left out."""
        return self.model_copy(update=defaults | self.given)

    def refuse(self, method: MethodName, *unused: str) -> None:
        """Raise if a parameter that the method would ignore is given."""
        if ignored := [name for name in unused if name in self.given]:
            usable = ", ".join(name for name in type(self).model_fields if name not in unused)
            raise InputError(f"The method {method!r} does not use {', '.join(ignored)}. It takes: {usable}.")

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        for key, value in given.items() if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                name = str(key)[:100]
                hint = " Use tau = 1 / sqrt(2 gamma)." if name == "gamma" else suggest(name, cls.model_fields)
                raise InputError(f"Unknown parameter {name!r}.{hint} Known: {', '.join(cls.model_fields)}.")
            if isinstance(value, bool):
                raise InputError(f"The parameter {key} cannot be true or false.")
        return given

    @model_validator(mode="after")
    def _check_agreement(self) -> Self:
        own = LOSS_PARAMETERS[self.implied_loss]
        if foreign := sorted(({"epsilon", "p", "knee"} - own) & self.given.keys()):
            raise InputError(
                f"{' and '.join(foreign)} cannot go with the loss {self.implied_loss!r}, "
                f"which takes {' and '.join(sorted(own))}."
            )
        if self.offset is not None and self.kernel != "tanh":
            raise InputError("offset belongs to the kernel 'tanh'. Name that kernel, or leave offset out.")
        if self.tau == []:
            raise InputError("tau is an empty list. Give one number, or one for each feature.")
        return self
