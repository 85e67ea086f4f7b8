"""The function that every method produces: f(x) = Σ wᵢ K(x, cᵢ) + b."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, require_shape
from rsvr.core.common.jit import jit
from rsvr.core.model.kernels import Kernel

_FARTHEST = 1e100  # squared distances stay finite, however wild a feature is


@dataclass(frozen=True)
class Network:
    """The kernel sees a row as `(asinh(bend (x - origin)) / bend / tau) @ mixing`."""

    kernel: Kernel
    origin: Floats
    tau: Floats
    columns: Floats
    """The centres as the kernel sees them, one a column."""
    weights: Floats
    bias: float
    sharpness: Floats = field(default_factory=partial(np.empty, 0))
    """Multiplies each centre's squared distances. Like `bend` and `mixing`, it is empty when unused."""
    bend: Floats = field(default_factory=partial(np.empty, 0))
    mixing: Floats = field(default_factory=partial(np.empty, (0, 0)))

    def __post_init__(self) -> None:
        width, centres = self.width, self.centre_count
        placed = self.mixing.shape[-1] if len(self.mixing) else width
        shapes = {
            "origin": (width,),
            "tau": (width,),
            "columns": (placed, centres),
            "weights": (centres,),
            "sharpness": (centres if len(self.sharpness) else 0,),
            "bend": (width if len(self.bend) else 0,),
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

    @property
    def nbytes(self) -> int:
        return self.columns.nbytes + self.weights.nbytes

    def widened(self, features: Indices, width: int) -> "Network":
        """The same function, of rows that hold its own `features` among `width` columns."""
        picks = np.eye(width)[:, features]
        return replace(
            self,
            origin=picks @ self.origin,
            tau=picks @ self.tau + ~picks.any(axis=1),
            bend=picks @ self.bend if len(self.bend) else self.bend,
            mixing=np.ascontiguousarray(picks @ self.mixing if len(self.mixing) else picks),
        )

    def place(self, X: Floats) -> Floats:
        """The rows as the kernel sees them."""
        return _place(np.ascontiguousarray(X), self.origin, self.bend, self.tau, self.mixing)

    def predict(self, X: Floats) -> Floats:
        return self.kernel.weighted_sum(self.place(X), self.columns, self.weights, self.sharpness) + self.bias


@dataclass(frozen=True)
class Link:
    """Evens out a skewed target: `log(1 + bend (y - centre)) / bend`, straight outside `low` to `high`."""

    centre: float
    bend: float
    low: float
    high: float

    def __post_init__(self) -> None:
        if not (self.low <= self.high and min(self.stretch(np.array([self.low, self.high]))) > 0):
            raise ValueError("the link is not increasing")

    def stretch(self, y: Floats) -> Floats:
        """How far the target moves for a unit step of its evened value."""
        return 1 + self.bend * (np.clip(y, self.low, self.high) - self.centre)

    def even(self, y: Floats) -> Floats:
        if not self.bend:
            return y - self.centre
        inside = np.clip(y, self.low, self.high)
        return np.log1p(self.bend * (inside - self.centre)) / self.bend + (y - inside) / self.stretch(y)

    def restore(self, evened: Floats) -> Floats:
        return _restore(evened, self.centre, self.bend, self.low, self.high)


@dataclass(frozen=True)
class NetworkSum:
    """Networks that each catch one scale of detail. Their sum is the evened target."""

    parts: tuple[Network, ...]
    link: Link

    def __post_init__(self) -> None:
        if len({part.width for part in self.parts}) != 1:
            raise ValueError("the networks do not take the same features")

    @property
    def width(self) -> int:
        return self.parts[0].width

    @property
    def centre_count(self) -> int:
        return sum(part.centre_count for part in self.parts)

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self.parts)

    def predict(self, X: Floats) -> Floats:
        total = self.parts[0].predict(X)
        for part in self.parts[1:]:
            total += part.predict(X)
        return self.link.restore(total)


Predictor = Network | NetworkSum


@jit
def _place(X: Floats, origin: Floats, bend: Floats, tau: Floats, mixing: Floats) -> Floats:
    out = np.zeros((len(X), mixing.shape[1] if len(mixing) else len(origin)))
    for i in range(len(X)):
        for k in range(len(origin)):
            offset = min(max(X[i, k] - origin[k], -_FARTHEST * tau[k]), _FARTHEST * tau[k])
            if len(bend) and bend[k]:
                offset = np.arcsinh(bend[k] * offset) / bend[k]
            if len(mixing):
                scaled = offset / tau[k]
                for j in range(mixing.shape[1]):
                    out[i, j] += scaled * mixing[k, j]
            else:
                out[i, k] = offset / tau[k]
    return out


@jit
def _restore(evened: Floats, centre: float, bend: float, low: float, high: float) -> Floats:
    if not bend:
        return centre + evened
    first, last = np.log1p(bend * (low - centre)) / bend, np.log1p(bend * (high - centre)) / bend
    out = np.empty(len(evened))
    for i in range(len(evened)):
        inside = min(max(evened[i], first), last)
        growth = np.expm1(bend * inside)
        out[i] = centre + growth / bend + (evened[i] - inside) * (1 + growth)
    return out
