"""The losses of the SVR, which minimises ½‖θ‖² + C Σ loss(eᵢ).

    epsilon_insensitive   max(0, |e| - ε)
    polynomial            |e|ᵖ / p
    piecewise             γ¹⁻ᵖ |e|ᵖ / p below the knee γ, and |e| + (1/p - 1) γ from there on

All three have a convex conjugate of one form, which is all that a solver needs to know. With 1/p + 1/q = 1:

    loss*(u) = ε |u| + softness |u|^q / q,   for |u| ≤ 1 if the loss is bounded
"""

from dataclasses import dataclass, replace

import numpy as np

from rsvr.core.common.arrays import Floats
from rsvr.core.fitting.params import LOSS_PARAMETERS, LossName


@dataclass(frozen=True)
class Loss:
    name: LossName
    epsilon: float = 0.0
    p: float = 2.0
    knee: float = 0.0

    @property
    def parameters(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in LOSS_PARAMETERS[self.name]}

    @property
    def bounded(self) -> bool:
        """Whether the slope, and so each row's pull on the fit, has a limit."""
        return self.name != "polynomial"

    @property
    def softness(self) -> float:
        return self.knee if self.bounded else 1.0

    @property
    def q(self) -> float:
        return self.p / (self.p - 1)

    @property
    def degree(self) -> float:
        """The loss has the units of the target to this power."""
        return 1.0 if self.bounded else self.p

    def in_units_of(self, unit: float) -> "Loss":
        return replace(self, epsilon=self.epsilon / unit, knee=self.knee / unit)

    def __call__(self, errors: Floats) -> Floats:
        sizes = np.abs(errors)
        if self.name == "epsilon_insensitive":
            return np.maximum(sizes - self.epsilon, 0)
        if self.name == "polynomial":
            return sizes**self.p / self.p
        curved = np.minimum(sizes, self.knee)
        return np.asarray(self.knee * (curved / self.knee) ** self.p / self.p + (sizes - curved))
