"""The function that every method produces: f(x) = Σ wᵢ K(x, cᵢ) + b."""

from dataclasses import dataclass

import numpy as np

from rsvr.core.arrays import Floats
from rsvr.core.kernels import Kernel


@dataclass(frozen=True)
class Network:
    kernel: Kernel
    origin: Floats
    tau: Floats
    columns: Floats
    weights: Floats
    sharpness: Floats
    bias: float

    @classmethod
    def plain(
        cls,
        kernel: Kernel,
        origin: Floats,
        tau: Floats,
        centres: Floats,
        weights: Floats,
        bias: float,
        widths: Floats | None = None,
    ) -> "Network":
        """One kernel on `(x - origin) / tau`. The centres are in those units; `widths` stretch each one."""
        sharpness = np.empty(0) if widths is None else 1 / widths**2
        return cls(kernel, origin, tau, np.ascontiguousarray(centres.T), weights, sharpness, float(bias))

    @property
    def centre_count(self) -> int:
        return len(self.weights)

    @property
    def nbytes(self) -> int:
        return self.columns.nbytes + self.weights.nbytes

    def predict(self, X: Floats) -> Floats:
        points = np.ascontiguousarray((X - self.origin) / self.tau)
        return self.kernel.weighted_sum(points, self.columns, self.weights, self.sharpness) + self.bias
