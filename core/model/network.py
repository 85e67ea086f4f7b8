"""The kernel network that every method produces: f(x) = Σ wᵢ K(x, cᵢ) + b."""

from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from rsvr.core.common.arrays import Floats, require_shape
from rsvr.core.common.jit import jit
from rsvr.core.model.kernels import Kernel
from rsvr.core.model.sums import KernelSum

FARTHEST = 1e50
"""In widths. Squared distances stay finite, however wild a feature is."""


@dataclass(frozen=True)
class Network:
    """The kernel sees a row as `((x - origin) / tau) @ mixing`."""

    kernel: Kernel
    origin: Floats
    tau: Floats
    columns: Floats
    """The centres as the kernel sees them, one a column."""
    weights: Floats
    bias: float
    sharpness: Floats = field(default_factory=partial(np.empty, 0))
    """Multiplies each centre's squared distances. Like `mixing`, it is empty when unused."""
    mixing: Floats = field(default_factory=partial(np.empty, (0, 0)))
    is_single: bool = False
    """Whether the kernel is evaluated in single precision, which takes half the time."""

    def __post_init__(self) -> None:
        width, centres = self.width, self.centre_count
        placed = self.mixing.shape[-1] if len(self.mixing) else width
        shapes = {
            "origin": (width,),
            "tau": (width,),
            "columns": (placed, centres),
            "weights": (centres,),
            "sharpness": (centres if len(self.sharpness) else 0,),
            "mixing": (width, placed) if len(self.mixing) else (0, 0),
        }
        for name, shape in shapes.items():
            require_shape(name, getattr(self, name), *shape)
        if not (self.tau > 0).all() or (self.sharpness < 0).any():
            raise ValueError("the widths are not all positive")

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
        return cls(kernel, origin, tau, np.ascontiguousarray(centres.T), weights, float(bias), sharpness)

    @property
    def width(self) -> int:
        return len(self.origin)

    @property
    def centre_count(self) -> int:
        return len(self.weights)

    def place(self, X: Floats) -> Floats:
        """The rows as the kernel sees them."""
        return _place(np.ascontiguousarray(X), self.origin, self.tau, self.mixing)

    def predict(self, X: Floats) -> Floats:
        return self._sum(self.place(X)) + self.bias

    @cached_property
    def _sum(self) -> KernelSum:
        precision = np.float32 if self.is_single else np.float64
        return KernelSum.of(self.kernel, self.columns, self.weights, self.sharpness, precision)


@jit
def _place(X: Floats, origin: Floats, tau: Floats, mixing: Floats) -> Floats:
    out = np.zeros((len(X), mixing.shape[1] if len(mixing) else len(origin)))
    for i in range(len(X)):
        for k in range(len(origin)):
            scaled = min(max((X[i, k] - origin[k]) / tau[k], -FARTHEST), FARTHEST)
            if len(mixing):
                for j in range(mixing.shape[1]):
                    out[i, j] += scaled * mixing[k, j]
            else:
                out[i, k] = scaled
    return out
