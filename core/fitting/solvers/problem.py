"""What every solver takes and gives.

The dual of the SVR, over one coefficient βᵢ a row, is

    minimise  ½ βᵀKβ - yᵀβ + Σ costᵢ loss*(βᵢ / costᵢ),   with Σ βᵢ = 0 if there is a bias.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from rsvr.core.common.arrays import Floats
from rsvr.core.fitting.solvers.losses import Loss
from rsvr.core.model.kernels import Kernel
from rsvr.core.model.sums import KernelSum

Stop = Literal["converged", "step limit", "precision limit", "indefinite kernel"]


@dataclass(frozen=True)
class Solution:
    coefficients: Floats
    bias: float
    stop: Stop
    steps: int


@dataclass(frozen=True)
class Problem:
    """The solvers expect targets of about unit size."""

    kernel: Kernel
    points: Floats
    targets: Floats
    costs: Floats
    """C times each row's weight."""
    loss: Loss
    has_bias: bool
    tolerance: float
    """The largest violation of the optimality conditions that may remain, as libsvm's `tol`."""

    @property
    def bounds(self) -> Floats:
        """The largest size of each coefficient."""
        return self.costs if self.loss.bounded else np.full(len(self.costs), np.inf)

    @property
    def indefinite(self) -> bool:
        return self.kernel.name == "tanh"

    def summed_loss(self, solution: Solution) -> float:
        fitted = KernelSum.of(self.kernel, self.points.T, solution.coefficients)(self.points)
        with np.errstate(over="ignore"):
            return float(self.costs @ self.loss(self.targets - fitted - solution.bias))
