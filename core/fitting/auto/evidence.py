"""Tunes the prior by the evidence: how probable it makes the trusted targets.

The evidence is summed over neighbourhoods, as if they were independent. Its cost then grows linearly with
the rows, and it still sees the close pairs that tell fine detail from noise.
"""

from collections.abc import Callable
from itertools import count, pairwise, starmap
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, OptimizeResult, minimize

from rsvr.core.common.arrays import Floats, spread_rows
from rsvr.core.common.parallel import parallel_map
from rsvr.core.common.progress import Progress
from rsvr.core.fitting.auto.covariance import group_surprise
from rsvr.core.fitting.auto.prior import JITTER, Placement, Prior, Values
from rsvr.core.fitting.auto.process import neighbourhoods
from rsvr.core.fitting.contract import Sample


class Belief(NamedTuple):
    """About a group of the prior's values: a normal law around their first guess, within bounds."""

    deviation: float
    low: float
    high: float
    unit: float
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
_SHARED_REACH = 0.1  # the variance of that common move, over each reach's own
_THINNING = 8
_NUDGE = 1e-6


class Evidence:
    """Of a sample, in neighbourhoods of about `size` rows that the given prior finds close together."""

    def __init__(self, prior: Prior, sample: Sample, size: int) -> None:
        points = Placement(prior, sample.X).points
        nearby = neighbourhoods(points, size)
        if len(nearby) >= _THINNING / 2:
            # Among many rows a neighbourhood is tiny. Those of a thinned sample see the larger shapes.
            thinned = spread_rows(len(sample), len(sample) // _THINNING)
            nearby += [thinned[rows] for rows in neighbourhoods(points[:, thinned], size)]
        self._sample = sample.take(np.concatenate(nearby))
        self._groups = list(starmap(slice, pairwise(np.cumsum([0, *map(len, nearby)]))))

    def surprise(self, prior: Prior) -> tuple[float, Values]:
        """The negative log evidence, and its gradient by the prior's values."""
        sample = self._sample
        placement, evened = Placement(prior, sample.X), prior.even(sample.y)
        noises = prior.noise / sample.weights
        diagonal, kernels = noises + JITTER * prior.variance, (prior.codes, prior.amplitudes)
        calls = [(placement.points[:, rows].copy(), evened[rows], diagonal[rows]) for rows in self._groups]
        results = parallel_map(lambda call: group_surprise(*kernels, *call), calls)
        values, by_amplitudes, by_points, by_evened, by_diagonal = zip(*results, strict=True)

        value, gradient = sum(values), placement.pull_back(np.concatenate(by_points, axis=1))
        by_noises = np.concatenate(by_diagonal)
        gradient["noise"] = np.array([by_noises @ noises])
        gradient["amplitude"] = prior.amplitudes * (sum(by_amplitudes) + JITTER * by_noises.sum())
        if prior.ridge is not None:
            gradient["amplitude"] += gradient["noise"]
        if "skew" in prior.means:
            nudged = prior.moved({"skew": prior.values["skew"] + _NUDGE})
            here, there = (np.log(each.link.stretch(sample.y)).sum() for each in (prior, nudged))
            change = there - here + np.concatenate(by_evened) @ (nudged.even(sample.y) - evened)
            value, gradient["skew"] = value + here, np.array([change / _NUDGE])
        return float(value), gradient

    def tuned(self, prior: Prior, steps: int, tolerance: float, progress: Progress) -> Prior:
        """The prior after up to `steps` of L-BFGS; fewer if four in a row gain under `tolerance` a row."""
        sizes = [mean.size for mean in prior.means.values()]
        _, low, high, unit = np.repeat([BELIEFS[name] for name in prior.means], sizes, axis=0).T
        groups, done = list(zip(prior.means.items(), np.cumsum(sizes), strict=True)), count()

        def flatten(values: Values) -> Floats:
            return np.concatenate([values[name].ravel() for name in prior.means])

        def at(position: Floats) -> Prior:
            flat = position * unit
            return prior.moved({name: flat[end - a.size : end].reshape(a.shape) for (name, a), end in groups})

        def cost(position: Floats) -> tuple[float, Floats]:
            progress("refine", min(next(done) / (steps + 1), 1.0))
            moved = at(position)
            value, gradient = self.surprise(moved)
            for name, mean in prior.means.items():
                strays = moved.values[name] - mean
                pulls = _pulls(name, strays)
                value, gradient[name] = value + float(np.vdot(strays, pulls)) / 2, gradient[name] + pulls
            return value, flatten(gradient) * unit

        start = flatten(prior.values) / unit
        return at(
            _descend(cost, start, Bounds(low / unit, high / unit), steps, tolerance * len(self._sample))
        )


def _pulls(name: str, strays: Floats) -> Floats:
    """The belief's precision times the values' distances from their first guess."""
    if name == "reach":  # a kernel's reaches also move as one, however many they are
        shared = _SHARED_REACH * strays.shape[1]
        strays = strays - strays.mean(axis=1, keepdims=True) * shared / (1 + shared)
    return strays / BELIEFS[name].deviation ** 2


def _descend(
    cost: Callable[[Floats], tuple[float, Floats]],
    start: Floats,
    bounds: Bounds,
    steps: int,
    least_gain: float,
) -> Floats:
    # With bounds, L-BFGS-B's first step is the whole gradient, so the cost is scaled to make that modest.
    first, costs = cost(start), list[float]()
    scale = max(float(np.linalg.norm(first[1])), 1.0)

    def scaled(position: Floats) -> tuple[float, Floats]:
        value, gradient = first if np.array_equal(position, start) else cost(position)
        return (value - first[0]) / scale, gradient / scale

    def stop_when_flat(intermediate_result: OptimizeResult) -> None:
        costs.append(intermediate_result.fun * scale)
        if len(costs) > 4 and costs[-5] - costs[-1] < least_gain:
            raise StopIteration

    options = {"maxfun": steps, "maxcor": 20, "ftol": 0, "gtol": 0.01 / scale}
    result = minimize(
        scaled, start, (), "L-BFGS-B", True, bounds=bounds, options=options, callback=stop_when_flat
    )
    return np.asarray(result.x)
