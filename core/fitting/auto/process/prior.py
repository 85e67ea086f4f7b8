"""The Gaussian-process prior that `auto` tunes before it solves for the weights.

    link(y) = constant + Σ fₖ(x) + drift(t) + noise

Each fₖ has a kernel, an amplitude, and a length scale for each feature: automatic relevance determination
(Rasmussen and Williams, 2006, section 5.1). Features pass through a learned asinh warp, the Gaussian kernel
also mixes them, and the link is learned as in a warped process (Snelson, Rasmussen and Ghahramani, 2004). A
log's drift is the sum of two Ornstein-Uhlenbeck processes, a fast and a slow one.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rsvr.core.common.arrays import Floats, Indices
from rsvr.core.fitting.auto.process.design import Design
from rsvr.core.fitting.contract import Sample
from rsvr.core.fitting.noise.links import Links
from rsvr.core.fitting.params import Params
from rsvr.core.model.drift import Clock
from rsvr.core.model.inputs import Inputs
from rsvr.core.model.kernels import EXPONENTIAL, Kernel
from rsvr.core.model.kinds import KernelName
from rsvr.core.model.link import Link
from rsvr.core.model.member import Member
from rsvr.core.model.network import Network

Values = dict[str, Floats]

LEVEL_VARIANCE = 1.0
"""Of the constant that the function varies about."""
JITTER = 1e-11
"""The least noise, as a share of the function's variance: it keeps covariance matrices positive definite."""
MOST_MIXED = 32
"""Wider tables get no mixing: it has a value for each pair of features."""

_TERMS: dict[KernelName, tuple[float, float]] = {
    "gaussian": (0.5, 0.7),
    "matern": (0.1, 1.5),
    "exponential": (0.05, 3.0),
    "linear": (0.5, 1.0),
}
"""The kernels of the sum, each with its first amplitude and inverse length scale."""
_BSPLINE_WIDTH = 1.7  # at this width the B-spline all but equals the Gaussian
_NOISE = 0.02
_FIRST_BEND = -0.7
_DRIFT_AMPLITUDE, _FAST_STEPS, _SLOW_SHARE = 0.05, 10.0, 0.3
_IGNORED = -12.0
_KEPT_NOISE = 0.2
_LARGEST_SHIFT = 2.0  # in the log variance of the trusted targets; past it, what was learned is void


@dataclass(frozen=True)
class Prior:
    """`values` holds, in units of the features' spreads and of the target's `unit`:

    noise            the logarithm of the noise variance
    amplitude        the logarithm of each kernel's variance
    inverse_length   the logarithm of 1 / τ, for each kernel and feature
    mixing           what the first kernel adds to the identity to mix the features
    pivot            where each feature's warp is straight
    bend             the logarithm of how sharply it bends
    skew             the link's
    drift            the logarithm of each drift's variance
    rate             the logarithm of the rate at which it forgets, in the clock's units
    """

    kernels: tuple[Kernel, ...]
    design: Design
    clock: Clock | None
    links: Links
    unit: float
    values: Values
    means: Values
    """For the groups that are learned: the mean of their hyperprior."""
    ridge: float | None
    """The noise variance over the amplitude, where the user's C fixes it."""

    @classmethod
    def first_guess(cls, design: Design, y: Floats, link: Link, params: Params) -> "Prior":
        """`y` holds trusted targets."""
        width, plain = design.width, is_plain(params)
        names = [params.kernel or "gaussian"] if plain else list(_TERMS)
        amplitudes, inverse_lengths = np.array(list(_TERMS.values()))[: len(names)].T
        links = Links.of(y)
        means = {
            "noise": np.log([_NOISE]),
            "amplitude": np.log(amplitudes),
            "inverse_length": np.log(np.outer(inverse_lengths, np.ones(width)) / np.sqrt(width)),
        }
        if not plain:
            means |= {"pivot": np.zeros(width), "bend": np.full(width, _FIRST_BEND)}
            means["skew"] = np.array([links.skew_of(link)])
            if 1 < width <= MOST_MIXED:
                means["mixing"] = np.zeros((width, width))
        values = {"skew": np.zeros(1)} | means
        if params.tau is not None:
            widths = np.broadcast_to(params.tau, design.inputs.width)[design.inputs.columns]
            values["inverse_length"] = np.log(design.spreads / widths * _stand_in_width(names[0]))[None, :]
            del means["inverse_length"]
        if params.C is not None:
            del means["noise"]
        kernels = tuple(Kernel(name, params.offset or 0.0) for name in names)
        unit = _unit(y, links.link(values["skew"][0]))
        return cls(kernels, design, None, links, unit, values, means, params.C and 1 / params.C)

    def drifting(self, sample: Sample) -> "Prior":
        """With a drift, if the sample is a log.

        It replaces the roughest kernel, which would read the time off the calendar and replay old noise.
        """
        time, series = sample.plan.time, sample.plan.series
        if time is None or not (span := float(np.ptp(times := sample.X[:, time]))):
            return self
        steps = np.diff(times)
        step = float(np.median(steps[steps > 0])) if (steps > 0).any() else span
        lengths = [min(_FAST_STEPS * step, _SLOW_SHARE * span / 5), _SLOW_SHARE * span]
        clock = Clock.around(sample.X, time, series)
        drift = {"drift": np.log(np.full(2, _DRIFT_AMPLITUDE)), "rate": -np.log(lengths)}
        smoother = self.without(self.kernels.index(Kernel("exponential")))
        return replace(smoother, clock=clock, values=smoother.values | drift, means=smoother.means | drift)

    def rescaled_to(self, y: Floats) -> "Prior":
        """This prior, for other trusted targets."""
        links = Links.of(y)
        skew = {"skew": np.array([links.skew_of(self.link)])}
        unit = _unit(y, links.link(skew["skew"][0]))
        shift = 2 * np.log(self.unit / unit * self.link.derivative(np.array(links.centre)))
        variances = {
            name: self.values[name] + shift for name in ("noise", "amplitude", "drift") if name in self.values
        }
        values = self.values | (self.means if abs(shift) > _LARGEST_SHIFT else variances) | skew
        return replace(self, links=links, unit=unit, values=values)

    def on(self, design: Design) -> "Prior":
        """This prior, for a design with further features at its end."""
        fresh = Prior.first_guess(design, np.arange(2.0), Link(), Params()).means
        fresh["inverse_length"] = fresh["inverse_length"][[list(_TERMS).index(k.name) for k in self.kernels]]

        def padded(group: Values) -> Values:
            grown = {
                name: fresh[name].copy()
                for name in ("inverse_length", "pivot", "bend", "mixing")
                if name in fresh
            }
            for name in grown.keys() & group.keys():
                grown[name][tuple(map(slice, group[name].shape))] = group[name]
            return {name: value for name, value in group.items() if name != "mixing"} | grown

        return replace(self, design=design, values=padded(self.values), means=padded(self.means))

    def doubting_the_noise(self) -> "Prior":
        """This prior, with most of its noise handed to the roughest kernel, which starts afresh.

        What passes for noise is often fine detail along a few features. A kernel that has faded has no
        gradient toward it. If it is noise after all, the search hands it back.
        """
        if Kernel("exponential") not in self.kernels[1:]:
            return self
        term = self.kernels.index(Kernel("exponential"))
        amplitude, inverse_length = self.values["amplitude"].copy(), self.values["inverse_length"].copy()
        amplitude[term] = np.log(self.noise + self.amplitudes[term])
        inverse_length[term] = self.means["inverse_length"][term]
        noise = amplitude[[term]] + np.log(_KEPT_NOISE)
        return self.moved({"amplitude": amplitude, "inverse_length": inverse_length, "noise": noise})

    def without(self, term: int) -> "Prior":
        """This prior, less one of its kernels."""
        values, means = (
            group | {name: np.delete(group[name], term, axis=0) for name in ("amplitude", "inverse_length")}
            for group in (self.values, self.means)
        )
        kernels = self.kernels[:term] + self.kernels[term + 1 :]
        simpler = replace(self, kernels=kernels, values=values, means=means)
        return simpler if term else simpler.lacking("mixing")

    def ignoring(self, feature: int, kernels: slice = slice(None)) -> "Prior":
        """This prior, with none of those kernels telling that feature's values apart."""
        inverse_length = self.values["inverse_length"].copy()
        inverse_length[kernels, feature] = _IGNORED
        return self.moved({"inverse_length": inverse_length})

    def lacking(self, *groups: str) -> "Prior":
        """This prior, less some of the values that shape the features, the target or the drift."""
        if "bend" in groups and self.design.wild.any():
            return replace(
                self, design=replace(self.design, warpable=self.design.warpable & self.design.wild)
            )
        values, means = (
            {name: value for name, value in each.items() if name not in groups}
            for each in (self.values, self.means)
        )
        clock = self.clock if "drift" in values else None
        return replace(self, clock=clock, values={"skew": np.zeros(1)} | values, means=means)

    def moved(self, values: Values) -> "Prior":
        return replace(self, values=self.values | values)

    @cached_property
    def stand_ins(self) -> list[Kernel]:
        """The kernels that are tuned: a Gaussian stands in for one that the compiled loops do not know."""
        return [kernel if kernel.name in _TERMS else Kernel("gaussian") for kernel in self.kernels]

    @cached_property
    def codes(self) -> Indices:
        """Of every term of the covariance: the kernels, then the drifts. So are `amplitudes` and `widths`."""
        return np.array([kernel.code for kernel in self.stand_ins] + [EXPONENTIAL] * len(self.rates))

    @cached_property
    def amplitudes(self) -> Floats:
        return np.asarray(np.exp(np.concatenate([self.values["amplitude"], self.values.get("drift", [])])))

    @cached_property
    def widths(self) -> Indices:
        return np.array([self.design.width] * len(self.kernels) + [1] * len(self.rates))

    @cached_property
    def rates(self) -> Floats:
        return np.exp(self.values.get("rate", np.empty(0)))

    @property
    def drifts(self) -> Floats:
        """Their variances."""
        return self.amplitudes[len(self.kernels) :]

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
        return self.links.link(float(self.values["skew"][0]))

    def transform(self, y: Floats) -> Floats:
        return self.link.transform(y) / self.unit

    def inverse(self, z: Floats) -> Floats:
        return self.link.inverse(z * self.unit)

    @cached_property
    def lengths(self) -> Floats:
        """τ for each kernel and feature, in the design's units, at the features' medians."""
        width = _stand_in_width(self.kernels[0].name)
        return self.design.spreads / np.exp(self.values["inverse_length"]) * width

    @cached_property
    def inputs(self) -> Inputs:
        design = self.design
        if "bend" not in self.values:
            return design.inputs
        origin = np.where(design.warpable, design.centres + self.values["pivot"] * design.spreads, 0)
        bend = np.where(design.warpable, np.exp(self.values["bend"]) / design.spreads, design.inputs.bend)
        return replace(design.inputs, origin=origin, bend=bend)

    def empty_networks(self) -> list[Network]:
        """For each kernel, the network with no centres yet. It places `inputs` as `Placement` does rows."""
        origin, lengths = self.design.centres, self.lengths
        if "bend" in self.values:
            origin = np.where(self.design.warpable, 0, origin)
            lengths = lengths / np.hypot(
                1, np.exp(self.values["bend"]) * self.values["pivot"] * self.design.warpable
            )
        networks = [
            Network(kernel, origin, tau, np.empty((len(origin), 0)), np.empty(0), 0.0)
            for kernel, tau in zip(self.kernels, lengths, strict=True)
        ]
        if "mixing" in self.values:
            networks[0] = replace(networks[0], mixing=np.eye(len(origin)) + self.values["mixing"])
        return networks

    def member(self, networks: list[Network], level: float) -> Member:
        """From networks and a level that add up to `transform(y)`."""
        first, *others = (replace(network, weights=self.unit * network.weights) for network in networks)
        return Member(self.inputs, (replace(first, bias=float(self.unit * level)), *others), self.link)


def is_plain(params: Params) -> bool:
    """A given kernel, τ or C leaves one plain kernel, so that it means what it does elsewhere."""
    return not params.given.keys().isdisjoint({"kernel", "tau", "C"})


def _unit(y: Floats, link: Link) -> float:
    return float(np.std(link.transform(y))) or abs(link.centre) or 1.0


def _stand_in_width(kernel: KernelName) -> float:
    return _BSPLINE_WIDTH if kernel == "bspline" else 1.0
