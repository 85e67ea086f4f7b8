"""Tunes the prior by its marginal likelihood: how probable it makes the trusted targets.

That is summed over neighbourhoods as if they were independent, which is a composite likelihood (Varin, Reid
and Firth, 2011). Its cost grows linearly with the rows, and it still sees the close pairs that tell fine
detail from noise.
"""

from collections.abc import Callable
from functools import reduce
from itertools import count, pairwise, starmap
from math import ceil
from operator import add
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, OptimizeResult, minimize

from rsvr.core.common.arrays import Floats, Indices, spread_rows
from rsvr.core.common.parallel import parallel_map
from rsvr.core.common.progress import Progress
from rsvr.core.fitting.auto.process.conditioning import neighbourhoods
from rsvr.core.fitting.auto.process.covariance import negative_log_likelihood
from rsvr.core.fitting.auto.process.placement import Placement, columns_of, points_of
from rsvr.core.fitting.auto.process.prior import JITTER, Prior, Values
from rsvr.core.fitting.contract import Sample
from rsvr.core.model.kernels import LINEAR


class Hyperprior(NamedTuple):
    """Of a group of the prior's values: a normal law around their first guess, within bounds."""

    deviation: float
    low: float
    high: float
    unit: float
    """A move that matters about as much as one of any other group."""


HYPERPRIORS = {
    "noise": Hyperprior(6.0, -28, 5, 0.5),
    "amplitude": Hyperprior(3.0, -30, 10, 1.0),
    "inverse_length": Hyperprior(1.5, -12, 9, 1.0),
    "mixing": Hyperprior(0.3, -5, 5, 0.3),
    "pivot": Hyperprior(2.0, -10, 10, 1.0),
    "bend": Hyperprior(1.5, -4, 5, 1.0),
    "skew": Hyperprior(2.0, -np.inf, np.inf, 0.5),
    "drift": Hyperprior(3.0, -30, 10, 1.0),
    "rate": Hyperprior(2.0, -np.inf, np.inf, 1.0),
}
_SHARED_LENGTH = 0.1  # the variance of a move of all of a kernel's length scales, over each one's own
_THINNING = 8
_RUN = 12  # consecutive rows of a log
_NUDGE = 1e-6
_GROUPS_PER_BATCH = 6
_FEWEST_SINGLE, _FARTHEST_SINGLE, _LEAST_SINGLE_NOISE = 500, 1e5, 1e-4


class Batch(NamedTuple):
    """Consecutive neighbourhoods, for one thread."""

    rows: slice
    columns: Floats
    groups: list[slice]
    """Within its rows."""

    @classmethod
    def of(cls, columns: Floats, ends: Indices) -> "Batch":
        rows = slice(ends[0], ends[-1])
        return cls(rows, columns[:, rows].copy(), list(starmap(slice, pairwise(ends - ends[0]))))


class Likelihood:
    """Of a sample, in neighbourhoods of about `size` rows that the given prior finds close together."""

    def __init__(self, prior: Prior, sample: Sample, size: int) -> None:
        points = points_of(prior, sample.X)[: len(prior.kernels)]
        nearby = neighbourhoods(points, size)
        if len(nearby) >= _THINNING / 2:
            # Among many rows a neighbourhood is tiny. Those of a thinned sample see the larger shapes.
            if prior.clock:
                thinned = runs_of(len(sample), len(sample) // 3)
                order = np.random.default_rng(0).permutation(len(thinned) // _RUN)
                runs = thinned[: len(order) * _RUN].reshape(-1, _RUN)[order]
                nearby += [rows.ravel() for rows in np.array_split(runs, ceil(runs.size / size))]
            else:
                thinned = spread_rows(len(sample), len(sample) // _THINNING)
                nearby += [thinned[rows] for rows in neighbourhoods(points[:, thinned], size)]
        self._sample = sample.take(np.concatenate(nearby))
        columns, ends = columns_of(prior, self._sample.X), np.cumsum([0, *map(len, nearby)])
        count = min(2 * ceil(len(nearby) / (2 * _GROUPS_PER_BATCH)), len(nearby))
        firsts = len(nearby) * np.arange(count + 1) // count
        self._batches = [Batch.of(columns, ends[first : last + 1]) for first, last in pairwise(firsts)]

    def __len__(self) -> int:
        return len(self._sample)

    def loss(self, prior: Prior) -> tuple[float, Values]:
        """The negative log marginal likelihood of the targets, and its gradient by the prior's values."""
        sample, placement, kernels = self._sample, Placement(prior), len(prior.kernels)
        z, noises = prior.transform(sample.y), prior.noise / sample.weights
        by_z, by_noises = np.empty((2, len(z)))

        def sums(batch: Batch) -> tuple[float, Floats, Floats, Floats]:
            warped, value, by_amplitudes = placement.warped(batch.columns), 0.0, np.zeros(len(prior.codes))
            points = placement.points(warped)
            precision = np.float32 if self._may_be_single(prior, points) else np.float64
            for group in batch.groups:
                rows = slice(batch.rows.start + group.start, batch.rows.start + group.stop)
                # The points make way for the gradient by them.
                own, by_own, points[:, group], by_z[rows], by_noises[rows] = negative_log_likelihood(
                    prior.codes,
                    prior.amplitudes,
                    prior.widths,
                    np.ascontiguousarray(points[:, group], precision),
                    z[rows],
                    noises[rows],
                )
                value, by_amplitudes = value + own, by_amplitudes + by_own
            return value, by_amplitudes, *placement.pull_back(warped, points)

        results = zip(*parallel_map(sums, self._batches), strict=True)
        value, by_amplitudes, *pulled = (reduce(add, each) for each in results)
        by_logarithms = prior.amplitudes * by_amplitudes
        gradient = placement.gradient(*pulled) | {
            "noise": np.array([by_noises @ noises]),
            "amplitude": by_logarithms[:kernels],
            "drift": by_logarithms[kernels:],
        }
        if prior.ridge is not None:
            gradient["amplitude"] += gradient["noise"]
        jacobian = np.log(prior.link.derivative(sample.y)).sum()
        if "skew" in prior.means:
            nudged = prior.links.link(prior.values["skew"][0] + _NUDGE)
            change = by_z @ (nudged.transform(sample.y) / prior.unit - z)
            gradient["skew"] = (
                np.array([change + np.log(nudged.derivative(sample.y)).sum() - jacobian]) / _NUDGE
            )
        return float(value + jacobian + len(z) * np.log(prior.unit)), gradient

    def _may_be_single(self, prior: Prior, points: Floats) -> bool:
        """Single precision takes half the time, and will do where the noise dwarfs its rounding."""
        least = prior.noise / self._sample.weights.max() / _LEAST_SINGLE_NOISE
        if len(self) < _FEWEST_SINGLE or least < prior.variance:
            return False
        squares, lines = np.einsum("tik,tik->ti", points, points).max(axis=1), prior.codes == LINEAR
        return bool(squares.max() < _FARTHEST_SINGLE**2 and prior.amplitudes[lines] @ squares[lines] < least)

    def penalised(self, prior: Prior) -> tuple[float, Values]:
        """The loss, plus the negative log density of the hyperprior."""
        value, gradient = self.loss(prior)
        for name, mean in prior.means.items():
            strays = prior.values[name] - mean
            slopes = _hyperprior_slopes(name, strays)
            value, gradient[name] = value + float(np.vdot(strays, slopes)) / 2, gradient[name] + slopes
        return value, gradient

    def as_a_line(self, prior: Prior) -> Prior:
        """The linear kernel alone, with no warps, at the values that least squares suggests."""
        prior = prior.lacking("bend", "pivot")
        while len(prior.kernels) > 1:
            prior = prior.without(0)
        prior = prior.moved({"inverse_length": np.zeros((1, prior.design.width)), "amplitude": np.zeros(1)})
        roots = np.sqrt(self._sample.weights)
        points = points_of(prior, self._sample.X)[0]
        A, z = np.c_[points, np.ones(len(self))] * roots[:, None], prior.transform(self._sample.y) * roots
        slopes, _, rank, _ = np.linalg.lstsq(A, z)
        noise = max(np.sum((z - A @ slopes) ** 2) / (len(z) - rank), JITTER) if len(z) > rank + 1 else 10.0
        sizes = np.sqrt(slopes[None, :-1] ** 2 + np.mean(slopes[:-1] ** 2) / 3 + JITTER)
        return prior.moved({"inverse_length": np.log(sizes), "noise": np.log([noise])})

    def tuned(self, prior: Prior, steps: int, tolerance: float, progress: Progress) -> Prior:
        """The prior after up to `steps` of L-BFGS; fewer if four in a row gain under `tolerance` a row."""
        sizes = [mean.size for mean in prior.means.values()]
        _, low, high, unit = np.repeat([_hyperprior(prior, name) for name in prior.means], sizes, axis=0).T
        groups, done = list(zip(prior.means.items(), np.cumsum(sizes), strict=True)), count()

        def flatten(values: Values) -> Floats:
            return np.concatenate([values[name].ravel() for name in prior.means])

        def at(position: Floats) -> Prior:
            flat = position * unit
            return prior.moved({name: flat[end - a.size : end].reshape(a.shape) for (name, a), end in groups})

        def cost(position: Floats) -> tuple[float, Floats]:
            progress("refine", min(next(done) / (steps + 1), 1.0))
            value, gradient = self.penalised(at(position))
            return value, flatten(gradient) * unit

        start = np.clip(flatten(prior.values), low, high) / unit
        return at(_descend(cost, start, Bounds(low / unit, high / unit), steps, tolerance * len(self)))


def runs_of(count: int, most: int) -> Indices:
    """Up to `most` of `count` row numbers, in short runs, so that they show how neighbours go together."""
    rows = (_RUN * spread_rows(ceil(count / _RUN), max(most // _RUN, 1))[:, None] + np.arange(_RUN)).ravel()
    return np.arange(count) if count <= most else rows[rows < count]


def _hyperprior(prior: Prior, name: str) -> Hyperprior:
    if name == "skew":
        return HYPERPRIORS[name]._replace(low=prior.links.least_skew, high=prior.links.most_skew)
    if name == "rate":  # from about a step of the log to a few times its span
        fast, slow = prior.means[name]
        return HYPERPRIORS[name]._replace(low=slow - 2.3, high=fast + 2.3)
    return HYPERPRIORS[name]


def _hyperprior_slopes(name: str, strays: Floats) -> Floats:
    """The hyperprior's precision times the values' distances from their first guess."""
    if name == "inverse_length":
        shared = _SHARED_LENGTH * strays.shape[1]
        strays = strays - strays.mean(axis=1, keepdims=True) * shared / (1 + shared)
    return strays / HYPERPRIORS[name].deviation ** 2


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
