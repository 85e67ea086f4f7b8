"""The normal equations of a basis, summed over blocks of rows. Memory does not depend on the rows."""

from math import ceil

import numpy as np
from scipy.linalg import solve_triangular

from rsvr.core.common.arrays import Floats, Indices
from rsvr.core.common.jit import jit
from rsvr.core.common.parallel import blocks, parallel_map, serial_blas
from rsvr.core.common.progress import Progress, silent
from rsvr.core.fitting.auto.process.kalman import filter_gains, whiten
from rsvr.core.fitting.auto.process.lapack import factorise_and_solve
from rsvr.core.fitting.auto.solving.basis import Basis
from rsvr.core.fitting.contract import Sample

_BLOCK_ROWS, _FEWEST_BLOCK_ROWS = 1000, 500
_DRIFT_AS_NOISE = 3.0  # times its variance, since rows that share it say less than their number
_WAVE_ENTRIES = 8_000_000  # of the blocks' sums that wait to be added


class Equations:
    """A log has two sets of them.

    Generalised least squares learns a feature's effect from its quick changes, and leaves all that is slow
    to the drift. Ordinary least squares also credits it with what goes on for a season. Either can be
    right, so the coefficients lie halfway between the two. The blocks are taken as independent.
    """

    def __init__(self, basis: Basis) -> None:
        self.basis = basis
        self._left = np.repeat(basis.penalty()[None], 2 if basis.prior.clock else 1, axis=0)
        self._right = np.zeros(self._left.shape[:2])

    @classmethod
    def of(cls, basis: Basis, trusted: Sample) -> "Equations":
        equations = cls(basis)
        equations.add(trusted, np.arange(len(trusted)))
        return equations

    def add(self, trusted: Sample, rows: Indices, progress: Progress = silent) -> None:
        order = rows if self.basis.prior.clock else rows[self.basis.local_order(trusted.X, rows)]
        even_count = 2 * max(ceil(len(rows) / (2 * _BLOCK_ROWS)), 1)
        parts = [
            order[part] for part in blocks(len(rows), max(ceil(len(rows) / even_count), _FEWEST_BLOCK_ROWS))
        ]
        with serial_blas():
            for wave in blocks(len(parts), int(np.clip(_WAVE_ENTRIES // self._left.size, 2, 32))):
                progress("solve", wave.start / len(parts))
                for reached, results in parallel_map(
                    lambda part: self._sums(trusted.take(part)), parts[wave]
                ):
                    for number, (left, right) in enumerate(results):
                        _add_at(self._left[number], reached, left)
                        self._right[number, reached] += right

    def solve(self) -> Floats:
        """The coefficients. A trend is solved for too, so that no season takes it up, and then dropped."""
        solutions = [*map(factorise_and_solve, self.precisions(), self._right)]
        return np.append(np.mean(solutions, axis=0)[:-1], 0)

    def precisions(self) -> Floats:
        """Copies that stay positive definite, whatever the rounding of the sums."""
        copies = self._left.copy()
        for each in copies:
            each.flat[:: len(each) + 1] *= 1 + 1e-13
        copies[:, -1, -1] *= 1 if self.basis.has_trend else 1e12
        return np.asarray(copies)

    def leverages(self, rows: Sample) -> tuple[Floats, Floats]:
        """How far each row's own target moves its fit, and the variance that the coefficients leave it with.

        A drift foresees part of a row's features from the rows before it, and only the rest counts. The rows
        are in order, and one of no weight has no leverage.
        """
        factor = self.precisions()[-1]
        factorise_and_solve(factor, self._right[-1])

        def variances(block: slice) -> Floats:
            features = self.basis.features(rows.X[block])
            spreads = self._whiten(rows.take(block), features)
            solved = solve_triangular(factor, features.T, lower=True, check_finite=False, overwrite_b=True)
            leverages = np.einsum("ij,ij->j", solved, solved)
            return np.array([leverages, leverages * spreads])

        leverages, variance = np.hstack(parallel_map(variances, blocks(len(rows), _BLOCK_ROWS)))
        return leverages, variance

    def _sums(self, block: Sample) -> tuple[Indices, list[tuple[Floats, Floats]]]:
        """For each set of equations, over the columns that the block reaches."""
        prior = self.basis.prior
        features, z = self.basis.features(block.X), prior.transform(block.y)[:, None]
        reached = self.basis.reached(features)
        features = features if len(reached) == features.shape[1] else features.take(reached, axis=1)
        roots = np.sqrt(block.weights / (self.basis.noise + _DRIFT_AS_NOISE * prior.drifts.sum()))[:, None]
        weighted = np.multiply(features, roots, out=None if prior.clock else features)
        results = [(weighted.T @ weighted, (roots * z)[:, 0] @ weighted)]
        if prior.clock:
            self._whiten(block, features, z)
            results.append((features.T @ features, z[:, 0] @ features))
        return reached, results

    def _whiten(self, block: Sample, *matrices: Floats) -> Floats:
        """In place. Gives each row's variance, given the rows before it."""
        prior = self.basis.prior
        assert prior.clock
        noises = self.basis.noise / np.maximum(block.weights, 1e-30)
        factor = filter_gains(prior.clock(block.X), noises, prior.drifts, prior.rates)
        for matrix in matrices:
            whiten(*factor, matrix)
        return factor[2]


@jit
def _add_at(matrix: Floats, places: Indices, values: Floats) -> None:
    """`matrix[np.ix_(places, places)] += values`, which takes ten times as long."""
    for i in range(len(places)):
        row, added = matrix[places[i]], values[i]
        for j in range(len(places)):
            row[places[j]] += added[j]
