"""The Gaussian process conditioned on some rows, and its split into neighbourhoods."""

from math import ceil

import numpy as np
from scipy.linalg import solve_triangular

from rsvr.core.common.arrays import Floats, Indices, Mask
from rsvr.core.common.parallel import parallel_map
from rsvr.core.fitting.auto.process.covariance import fill_covariance
from rsvr.core.fitting.auto.process.lapack import factorise_and_solve, invert_factorised
from rsvr.core.fitting.auto.process.prior import JITTER, LEVEL_VARIANCE, Prior
from rsvr.core.model.kernels import Kernel

_ROWS_PER_TASK = 500
_FARTHEST = 1e6  # in widths, so that squares fit into single precision


class Process:
    """Rasmussen and Williams (2006), algorithm 2.1."""

    def __init__(self, prior: Prior, points: Floats, z: Floats, weights: Floats) -> None:
        self._prior, self._points, self._z = prior, np.ascontiguousarray(points), z
        self._noises, count = prior.noise / weights, len(z)
        self.factor = np.empty((count, count))
        tasks, terms = max(count // _ROWS_PER_TASK, 1), (prior.codes, prior.amplitudes, prior.widths)
        parallel_map(
            lambda rows: fill_covariance(*terms, self._points, rows, self.factor),
            [np.arange(first, count, tasks) for first in range(tasks)],
        )
        self.factor.flat[:: count + 1] += self._noises
        self.alpha = factorise_and_solve(self.factor, z)

    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        """The function's mean and variance at new points."""
        prior = self._prior
        kernels = [*prior.stand_ins, *[Kernel("exponential")] * len(prior.rates)]
        cross = np.full((points.shape[1], len(self._z)), LEVEL_VARIANCE)
        variances = np.full(points.shape[1], LEVEL_VARIANCE)
        for term, (kernel, width) in enumerate(zip(kernels, prior.widths, strict=True)):
            new, known = points[term, :, :width], self._points[term, :, :width]
            cross += prior.amplitudes[term] * kernel.matrix(new, known)
            variances += prior.amplitudes[term] * kernel.diagonal(new)
        explained = solve_triangular(self.factor, cross.T, lower=True, check_finite=False)
        return cross @ self.alpha, variances - np.einsum("ij,ij->j", explained, explained)

    @property
    def fitted(self) -> Floats:
        """The function's mean at its own rows."""
        return self._z - self._noises * self.alpha

    def leave_one_out(self, last: int) -> tuple[Floats, Floats]:
        """The same for each of the `last` rows, from all the others (their equation 5.12)."""
        corner = self.factor[-last:, -last:].copy()
        invert_factorised(corner)
        variances = 1 / corner.diagonal()
        return self._z[-last:] - self.alpha[-last:] * variances, variances - self._noises[-last:]


def neighbourhoods(points: Floats, size: int) -> list[Indices]:
    """Groups of at most `size` nearby rows, from repeated cuts across the direction of most spread."""
    joined = np.clip(np.hstack(list(points)), -_FARTHEST, _FARTHEST).astype(np.float32)

    def cut(rows: Indices, groups: int) -> list[Indices]:
        if groups == 1:
            return [rows]
        centred = joined[rows]
        centred -= centred.mean(axis=0)
        along = centred[:, np.einsum("ij,ij->j", centred, centred).argmax()]
        for _ in range(3):  # power iteration
            along = centred @ (along @ centred)
            along /= np.abs(along).max() or 1
        ordered, half = rows[np.argsort(along, kind="stable")], groups // 2
        middle = len(rows) * half // groups
        return cut(ordered[:middle], half) + cut(ordered[middle:], groups - half)

    return cut(np.arange(len(joined)), ceil(len(joined) / size))


def held_out(
    prior: Prior, points: Floats, z: Floats, weights: Floats, groups: list[Indices]
) -> tuple[Floats, Floats]:
    """The function's mean and variance at each row, from the other rows of positive weight in its group."""
    means, variances = np.zeros(len(z)), np.full(len(z), prior.variance)

    def fill(rows: Indices) -> None:
        used: Mask = weights[rows] > 0
        known, unknown = rows[used], rows[~used]
        if len(known):
            process = Process(prior, points[:, known], z[known], weights[known])
            means[known], variances[known] = process.leave_one_out(len(known))
            if len(unknown):
                means[unknown], variances[unknown] = process.predict(points[:, unknown])

    parallel_map(fill, groups)
    return means, np.maximum(variances, JITTER * prior.variance)
