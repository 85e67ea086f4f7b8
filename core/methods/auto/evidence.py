"""Tunes the prior by the evidence: how probable it makes the trusted targets.

The evidence is summed over neighbourhoods, as if they were independent. Its cost then grows linearly with
the rows, and it still sees the close pairs that tell fine detail from noise.
"""

from collections.abc import Callable
from itertools import pairwise, starmap
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, OptimizeResult, minimize

from rsvr.core.arrays import Floats
from rsvr.core.methods.auto.covariance import group_surprise
from rsvr.core.methods.auto.prior import JITTER, Placement, Prior, Values
from rsvr.core.methods.auto.process import neighbourhoods
from rsvr.core.methods.contract import Sample
from rsvr.core.parallel import parallel_map


class Belief(NamedTuple):
    """About a group of the prior's values: a normal law around their first guess, within bounds."""

    deviation: float
    low: float
    high: float
    step: float
    """A move that matters about as much as one of any other group."""


BELIEFS = {
    "noise": Belief(6.0, -28, 5, 0.5),
    "amplitude": Belief(3.0, -30, 10, 1.0),
    "reach": Belief(1.5, -12, 9, 1.0),
    "mixing": Belief(0.3, -5, 5, 0.3),
    "pivot": Belief(2.0, -10, 10, 1.0),
    "bend": Belief(1.5, -6, 5, 1.0),
    "skew": Belief(2.0, -7, 7, 0.5),
}
_NUDGE = 1e-6


def surprise(prior: Prior, sample: Sample, groups: list[slice]) -> tuple[float, Values]:
    """The negative log evidence, beliefs included, and its gradient by the values that are learned.

    The groups follow one another, and cover the sample.
    """
    placement, evened = Placement(prior, sample.X), prior.even(sample.y)
    own_noises = prior.noise / sample.weights
    noises = own_noises + JITTER * prior.variance
    shared = prior.codes, prior.amplitudes
    calls = [(*shared, placement.points[:, rows].copy(), evened[rows], noises[rows]) for rows in groups]
    values, by_amplitudes, *by_rows = zip(
        *parallel_map(lambda call: group_surprise(*call), calls), strict=True
    )
    by_points, by_evened, by_noises = np.concatenate(by_rows[0], axis=1), *map(np.concatenate, by_rows[1:])
    value, gradient = sum(values), placement.pull_back(by_points)
    gradient["noise"] = np.array([by_noises @ own_noises])
    gradient["amplitude"] = prior.amplitudes * (sum(by_amplitudes) + JITTER * by_noises.sum())
    if prior.ridge is not None:
        gradient["amplitude"] += gradient["noise"]
    if "skew" in prior.means:
        nudged = prior.moved({"skew": prior.values["skew"] + _NUDGE})
        here, there = (np.log(each.link.stretch(sample.y)).sum() for each in (prior, nudged))
        value += here
        gradient["skew"] = np.array([there - here + by_evened @ (nudged.even(sample.y) - evened)]) / _NUDGE
    for name, mean in prior.means.items():
        deviations = (prior.values[name] - mean) / BELIEFS[name].deviation
        value += np.vdot(deviations, deviations) / 2
        gradient[name] += deviations / BELIEFS[name].deviation
    return float(value), gradient


def tuned(
    prior: Prior, sample: Sample, size: int, steps: int, tolerance: float, on_step: Callable[[], None]
) -> tuple[Prior, float]:
    """The prior after up to `steps` of L-BFGS, on neighbourhoods of `size` rows, and its cost for a row."""
    nearby = neighbourhoods(Placement(prior, sample.X).points, size)
    sample = sample.take(np.concatenate(nearby))
    groups = list(starmap(slice, pairwise(np.cumsum([0, *map(len, nearby)]))))
    sizes = [mean.size for mean in prior.means.values()]
    _, low, high, scale = np.repeat([BELIEFS[name] for name in prior.means], sizes, axis=0).T
    ends = np.cumsum(sizes)

    def flatten(values: Values) -> Floats:
        return np.concatenate([values[name].ravel() for name in prior.means])

    def at(position: Floats) -> Prior:
        flat, parts = position * scale, zip(prior.means.items(), ends, strict=True)
        return prior.moved(
            {name: flat[end - mean.size : end].reshape(mean.shape) for (name, mean), end in parts}
        )

    # With bounds, L-BFGS-B's first step is the whole gradient, so the cost is scaled to make that modest.
    first = surprise(prior, sample, groups)
    start, weight = flatten(prior.values) / scale, 1 / max(np.linalg.norm(flatten(first[1]) * scale), 1)

    def cost(position: Floats) -> tuple[float, Floats]:
        on_step()
        value, gradient = first if np.array_equal(position, start) else surprise(at(position), sample, groups)
        return (value - first[0]) * weight, flatten(gradient) * scale * weight

    costs: list[float] = []

    def stop_when_flat(intermediate_result: OptimizeResult) -> None:
        costs.append(intermediate_result.fun / weight)
        if len(costs) > 4 and costs[-5] - costs[-1] < tolerance * len(sample):
            raise StopIteration

    options = {"maxfun": steps, "maxcor": 20, "ftol": 0, "gtol": 0.01 * weight}
    bounds = Bounds(low / scale, high / scale)
    result = minimize(
        cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options, callback=stop_when_flat
    )
    return at(result.x), (first[0] + result.fun / weight) / len(sample)
