"""What `auto` learns about the function before it solves for the weights: a Gaussian-process prior.

The covariance is a sum of kernels, each with its own amplitude and a width for each feature. Features pass
through a learned asinh warp, the first kernel also mixes them, and the target passes through a learned link.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rsvr.core.common.arrays import Floats, Indices
from rsvr.core.common.scales import feature_scales
from rsvr.core.fitting.params import Params
from rsvr.core.model.kernels import Kernel
from rsvr.core.model.kinds import KernelName
from rsvr.core.model.network import Link, Network, NetworkSum

Values = dict[str, Floats]

LEVEL_VARIANCE = 1.0
"""Of the constant that the function varies about."""
JITTER = 1e-11
"""The least noise, as a share of the function's variance: it keeps covariance matrices positive definite."""
MOST_MIXED = 32
"""Wider tables get no mixing: it has a value for each pair of features."""

_TERMS: dict[KernelName, tuple[float, float]] = {
    "gaussian": (1.0, 0.7),
    "matern": (0.1, 1.5),
    "exponential": (0.05, 3.0),
}
"""The kernels of the sum, each with its first amplitude and first reach."""
_BSPLINE_WIDTH = 1.7  # at this width the B-spline all but equals the Gaussian
_NOISE = 0.02
_KEPT_NOISE = 0.2
_PILE = 0.1
_LARGEST_SHIFT = 2.0  # in the log variance of the trusted targets; past it, what was learned is void


@dataclass(frozen=True)
class Prior:
    """`values` holds, in units of the features' spreads and of the target's `unit`:

    noise       the logarithm of the noise variance
    amplitude   the logarithm of each kernel's variance
    reach       the logarithm of 1 / τ, for each kernel and feature
    mixing      what the first kernel adds to the identity to mix the features
    pivot       where each feature's warp is straight
    bend        the logarithm of how sharply it bends
    skew        the logarithm of the link's stretch at the highest target over that at the lowest
    """

    kernels: tuple[Kernel, ...]
    origin: Floats
    spreads: Floats
    straight: Link
    unit: float
    values: Values
    means: Values
    """For the groups that are learned: the centre of the belief about them."""
    ridge: float | None
    """The noise variance over the amplitude, where the user's C fixes it."""

    @classmethod
    def first_guess(cls, X: Floats, y: Floats, params: Params) -> "Prior":
        """`y` holds trusted targets. A given kernel, τ or C leaves one plain kernel, for it to apply to."""
        width = X.shape[1]
        origin, spreads = feature_scales(X)
        plain = not params.given.keys().isdisjoint({"kernel", "tau", "C"})
        names = [params.kernel or "gaussian"] if plain else list(_TERMS)
        amplitudes, reaches = np.array(list(_TERMS.values()))[: len(names)].T
        values = {
            "noise": np.log([_NOISE]),
            "amplitude": np.log(amplitudes),
            "reach": np.log(np.outer(reaches, np.ones(width)) / np.sqrt(width)),
        }
        if not plain:
            values |= {"pivot": np.zeros(width), "bend": np.full(width, -0.7)}
            if 1 < width <= MOST_MIXED:
                values["mixing"] = np.zeros((width, width))
        means, values["skew"] = dict(values), np.zeros(1)
        if params.tau is not None:
            values["reach"] = np.log(spreads / np.array(params.tau) * _stand_in_width(names[0]))[None, :]
            del means["reach"]
        if params.C is not None:
            del means["noise"]
        kernels = tuple(Kernel(name, params.offset or 0.0) for name in names)
        return cls(kernels, origin, spreads, *_target_units(y), values, means, params.C and 1 / params.C)

    def rescaled_to(self, y: Floats) -> "Prior":
        """This prior, for other trusted targets."""
        straight, unit = _target_units(y)
        shift = 2 * np.log(self.unit / unit)
        if abs(shift) > _LARGEST_SHIFT:
            values = self.values | self.means
        else:
            values = self.values | {name: self.values[name] + shift for name in ("noise", "amplitude")}
        means = {name: mean for name, mean in self.means.items() if name != "skew"}
        if "bend" in means and _can_be_evened(y):
            means["skew"] = np.zeros(1)
        else:
            values["skew"] = np.zeros(1)
        return replace(self, straight=straight, unit=unit, values=values, means=means)

    def doubting_the_noise(self) -> "Prior":
        """This prior, with most of its noise handed to the roughest kernel, which starts afresh.

        What passes for noise is often fine detail along a few features. A kernel that has faded has no
        gradient toward it. If it is noise after all, the search hands it back.
        """
        if len(self.kernels) == 1:
            return self
        amplitude, reach = self.values["amplitude"].copy(), self.values["reach"].copy()
        amplitude[-1], reach[-1] = np.log(self.noise + self.amplitudes[-1]), self.means["reach"][-1]
        return self.moved(
            {"amplitude": amplitude, "reach": reach, "noise": amplitude[-1:] + np.log(_KEPT_NOISE)}
        )

    def without(self, term: int) -> "Prior":
        """This prior, less one of its later kernels."""
        values, means = (
            group | {name: np.delete(group[name], term, axis=0) for name in ("amplitude", "reach")}
            for group in (self.values, self.means)
        )
        return replace(
            self, kernels=self.kernels[:term] + self.kernels[term + 1 :], values=values, means=means
        )

    def lacking(self, *groups: str) -> "Prior":
        """This prior, less some of the values that shape the features or the target."""
        values, means = (
            {name: value for name, value in each.items() if name not in groups}
            for each in (self.values, self.means)
        )
        return replace(self, values={"skew": np.zeros(1)} | values, means=means)

    def moved(self, values: Values) -> "Prior":
        return replace(self, values=self.values | values)

    @cached_property
    def stand_ins(self) -> list[Kernel]:
        """The kernels that are tuned: a Gaussian stands in for one that is not a function of distance."""
        return [kernel if kernel.name in _TERMS else Kernel("gaussian") for kernel in self.kernels]

    @cached_property
    def codes(self) -> Indices:
        return np.array([kernel.code for kernel in self.stand_ins])

    @cached_property
    def amplitudes(self) -> Floats:
        return np.exp(self.values["amplitude"])

    @cached_property
    def noise(self) -> float:
        return float(
            np.exp(self.values["noise"][0]) if self.ridge is None else self.ridge * self.amplitudes[0]
        )

    @cached_property
    def variance(self) -> float:
        return float(LEVEL_VARIANCE + self.amplitudes.sum())

    @cached_property
    def link(self) -> Link:
        if not self.values["skew"][0]:
            return self.straight
        ratio, link = float(np.exp(self.values["skew"][0])), self.straight
        return replace(link, bend=(ratio - 1) / (link.high - link.centre + ratio * (link.centre - link.low)))

    def even(self, y: Floats) -> Floats:
        return self.link.even(y) / self.unit

    def restore(self, evened: Floats) -> Floats:
        return self.link.restore(evened * self.unit)

    @cached_property
    def widths(self) -> Floats:
        """τ for each kernel and feature, in the data's units, at the features' medians."""
        return self.spreads / np.exp(self.values["reach"]) * _stand_in_width(self.kernels[0].name)

    def empty_networks(self) -> list[Network]:
        """For each kernel, the network with no centres yet. It places rows as `Placement` does."""
        origin, widths, bend = self.origin, self.widths, np.empty(0)
        if "bend" in self.values:
            pivot, bend = self.values["pivot"], np.exp(self.values["bend"])
            origin, widths, bend = (
                origin + pivot * self.spreads,
                widths / np.hypot(1, bend * pivot),
                bend / self.spreads,
            )
        networks = [
            Network(kernel, origin, tau, np.empty((len(origin), 0)), np.empty(0), 0.0, bend=bend)
            for kernel, tau in zip(self.kernels, widths, strict=True)
        ]
        if "mixing" in self.values:
            networks[0] = replace(networks[0], mixing=np.eye(len(origin)) + self.values["mixing"])
        return networks

    def network(self, parts: list[Network], level: float) -> NetworkSum:
        """The finished network, from parts and a level that add up to `even(y)`."""
        parts = [replace(part, weights=self.unit * part.weights) for part in parts]
        return NetworkSum((replace(parts[0], bias=float(self.unit * level)), *parts[1:]), self.link)


class Placement:
    """Rows as each kernel sees them, and the way back from a gradient there to one in the prior's values."""

    def __init__(self, prior: Prior, X: Floats) -> None:
        self._values = values = prior.values
        self._warped = self._offsets = (X - prior.origin) / prior.spreads
        if "bend" in values:
            # Scaled to keep a slope of 1 at the median, so that a warp does not also act as a width.
            bend, self._offsets = np.exp(values["bend"]), self._offsets - values["pivot"]
            self._warped = np.arcsinh(bend * self._offsets) * (np.hypot(1, bend * values["pivot"]) / bend)
        self._unmixed = self._warped * np.exp(values["reach"])[:, None, :]
        self.points = self._unmixed
        if "mixing" in values:
            self.points = self._unmixed.copy()
            self.points[0] += self._unmixed[0] @ values["mixing"]

    def pull_back(self, by_points: Floats) -> Values:
        values, gradient = self._values, {}
        if "mixing" in values:
            gradient["mixing"] = self._unmixed[0].T @ by_points[0]
            by_points[0] += by_points[0] @ values["mixing"].T
        gradient["reach"] = np.einsum("tik,tik->tk", by_points, self._unmixed)
        if "bend" in values:
            by_warped = np.einsum("tik,tk->ik", by_points, np.exp(values["reach"]))
            squared_bend = np.exp(2 * values["bend"])
            rescale = 1 + squared_bend * values["pivot"] ** 2
            by_offsets = by_warped * np.sqrt(rescale / (1 + squared_bend * self._offsets**2))
            by_rescale = np.einsum("ik,ik->k", by_warped, self._warped) / rescale
            gradient["pivot"] = by_rescale * squared_bend * values["pivot"] - by_offsets.sum(axis=0)
            gradient["bend"] = np.einsum("ik,ik->k", by_offsets, self._offsets) - by_rescale
        return gradient


def _target_units(y: Floats) -> tuple[Link, float]:
    centre = float(np.median(y))
    return Link(centre, 0.0, float(y.min()), float(y.max())), float(np.std(y - centre)) or abs(centre) or 1.0


def _stand_in_width(kernel: KernelName) -> float:
    return _BSPLINE_WIDTH if kernel == "bspline" else 1.0


def _can_be_evened(y: Floats) -> bool:
    """A pile of equal targets at one end would draw the link into stretching that end without limit."""
    return bool(max(np.sum(y == y.min()), np.sum(y == y.max())) <= max(_PILE * len(y), 1))
