"""The Gaussian process conditioned on some rows, and its split into neighbourhoods."""

import numpy as np
from scipy.linalg import solve_triangular

from rsvr.core.common.arrays import Floats, Indices, Mask
from rsvr.core.common.parallel import parallel_map
from rsvr.core.fitting.auto.covariance import fill_covariance
from rsvr.core.fitting.auto.lapack import factorise_and_solve, invert_factorised
from rsvr.core.fitting.auto.prior import JITTER, LEVEL_VARIANCE, Prior

_ROWS_PER_TASK = 500


class Process:
    def __init__(self, prior: Prior, points: Floats, evened: Floats, weights: Floats) -> None:
        self._prior, self._points, self._evened = prior, np.ascontiguousarray(points), evened
        self._noises = prior.noise / weights
        count = len(evened)
        self._factor = np.full((count, count), LEVEL_VARIANCE)
        tasks = max(count // _ROWS_PER_TASK, 1)
        parallel_map(
            lambda rows: fill_covariance(prior.codes, prior.amplitudes, self._points, rows, self._factor),
            [np.arange(first, count, tasks) for first in range(tasks)],
        )
        self._factor.flat[:: count + 1] += self._noises + JITTER * prior.variance
        self.solution = factorise_and_solve(self._factor, evened)

    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        """The function's mean and variance at new points."""
        prior = self._prior
        terms = zip(prior.stand_ins, prior.amplitudes, points, self._points, strict=True)
        cross = LEVEL_VARIANCE + sum(size * kernel.matrix(new, known) for kernel, size, new, known in terms)
        explained = solve_triangular(self._factor, np.transpose(cross), lower=True, check_finite=False)
        return cross @ self.solution, prior.variance - np.einsum("ij,ij->j", explained, explained)

    def leave_one_out(self, last: int) -> tuple[Floats, Floats]:
        """The same for each of the `last` rows, from all the others. They need only the factor's corner."""
        corner = self._factor[-last:, -last:].copy()
        invert_factorised(corner)
        variances = 1 / corner.diagonal()
        return self._evened[-last:] - self.solution[-last:] * variances, variances - self._noises[-last:]


def neighbourhoods(points: Floats, size: int) -> list[Indices]:
    """Groups of at most `size` nearby rows, from repeated cuts across the direction of most spread."""
    joined = np.hstack(list(points))

    def cut(rows: Indices, groups: int) -> list[Indices]:
        if groups == 1:
            return [rows]
        centred = joined[rows] - joined[rows].mean(axis=0)
        along = centred[:, np.einsum("ij,ij->j", centred, centred).argmax()]
        for _ in range(3):  # power iteration
            along = centred @ (along @ centred)
            along /= np.abs(along).max() or 1
        ordered, half = rows[np.argsort(along, kind="stable")], groups // 2
        middle = len(rows) * half // groups
        return cut(ordered[:middle], half) + cut(ordered[middle:], groups - half)

    return cut(np.arange(len(joined)), -(-len(joined) // size))


def held_out(
    prior: Prior, points: Floats, evened: Floats, weights: Floats, size: int
) -> tuple[Floats, Floats]:
    """The function's mean and variance at each row, from the other rows of positive weight near it."""
    means, variances = np.zeros(len(evened)), np.full(len(evened), prior.variance)

    def fill(rows: Indices) -> None:
        used: Mask = weights[rows] > 0
        known, unknown = rows[used], rows[~used]
        if len(known):
            process = Process(prior, points[:, known], evened[known], weights[known])
            means[known], variances[known] = process.leave_one_out(len(known))
            if len(unknown):
                means[unknown], variances[unknown] = process.predict(points[:, unknown])

    parallel_map(fill, neighbourhoods(points, size))
    return means, np.maximum(variances, JITTER * prior.variance)
