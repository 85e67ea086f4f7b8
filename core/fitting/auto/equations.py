"""The normal equations of a basis, summed over blocks of rows. Memory does not depend on the rows."""

from collections.abc import Callable
from copy import copy
from math import ceil

import numpy as np

from rsvr.core.common.arrays import Floats, Indices
from rsvr.core.common.jit import jit
from rsvr.core.common.parallel import blocks, parallel_map, serial_blas
from rsvr.core.common.progress import Progress, silent
from rsvr.core.fitting.auto.basis import Basis
from rsvr.core.fitting.auto.drifting import ORDINARY, Outlook
from rsvr.core.fitting.auto.kalman import filter_gains, whiten
from rsvr.core.fitting.auto.lapack import factorise_and_solve
from rsvr.core.fitting.auto.monotone import nearest_monotone
from rsvr.core.fitting.auto.thinning import thinned
from rsvr.core.fitting.contract import Sample
from rsvr.core.model.function import Function

_BLOCK_ROWS, _FEWEST_BLOCK_ROWS = 1000, 500
_DRIFT_AS_NOISE = 3.0  # times its variance, since rows that share it say less than their number
_FEWEST_THINNED = 2000
_WAVE_ENTRIES = 8_000_000  # of the blocks' sums that wait to be added

Weigh = Callable[[Indices, Sample, Floats], Floats]
"""Gives the weights of a block of rows, from their numbers, the rows themselves, and their features."""


class Equations:
    """A log has two sets of them.

    Generalised least squares learns a feature's effect from its quick changes, and leaves all that is slow
    to the drift. Ordinary least squares also credits it with what goes on for a season. Either can be
    right, so the coefficients lie between the two. The blocks are taken as independent.
    """

    def __init__(self, basis: Basis) -> None:
        self.basis, penalty = basis, basis.penalty()
        self._left = np.repeat(penalty[None], 2 if basis.prior.clock else 1, axis=0)
        self._right, self._rows = np.zeros(self._left.shape[:2]), 0

    @classmethod
    def of(cls, basis: Basis, trusted: Sample) -> "Equations":
        equations = cls(basis)
        equations.add(trusted, np.arange(len(trusted)))
        return equations

    def copy(self) -> "Equations":
        other = copy(self)
        other._left, other._right = self._left.copy(), self._right.copy()
        return other

    def add(
        self, sample: Sample, rows: Indices, weigh: Weigh | None = None, progress: Progress = silent
    ) -> Floats:
        """Gives the weights that the rows got."""
        prior, weights = self.basis.prior, np.empty(len(rows))
        noise = self.basis.noise + _DRIFT_AS_NOISE * prior.drifts.sum()

        order = np.arange(len(rows)) if prior.clock else self.basis.local_order(sample.X, rows)

        def sums(part: Indices) -> tuple[Indices, list[tuple[Floats, Floats]]]:
            block = sample.take(rows[part])
            features = self.basis.features(block.X)
            weights[part] = own = block.weights if weigh is None else weigh(rows[part], block, features)
            z, roots = np.where(own > 0, prior.transform(block.y), 0)[:, None], np.sqrt(own / noise)[:, None]
            reached = self.basis.reached(features)
            features = features if len(reached) == features.shape[1] else features.take(reached, axis=1)
            weighted = np.multiply(features, roots, out=None if prior.clock else features)
            results = [(weighted.T @ weighted, (roots * z)[:, 0] @ weighted)]
            if prior.clock:
                noises = self.basis.noise / np.maximum(own, 1e-30)
                factor = filter_gains(prior.clock(block.X), noises, prior.drifts, prior.rates)
                whiten(*factor, features)
                whiten(*factor, z)
                results.append((features.T @ features, z[:, 0] @ features))
            return reached, results

        even_count = 2 * max(ceil(len(rows) / (2 * _BLOCK_ROWS)), 1)
        size = max(ceil(len(rows) / even_count), _FEWEST_BLOCK_ROWS)
        parts = [order[part] for part in blocks(len(rows), size)]
        with serial_blas():
            for wave in blocks(len(parts), int(np.clip(_WAVE_ENTRIES // self._left.size, 2, 32))):
                progress("solve", wave.start / len(parts))
                for reached, results in parallel_map(sums, parts[wave]):
                    for number, (left, right) in enumerate(results):
                        _add_at(self._left[number], reached, left)
                        self._right[number, reached] += right
        self._rows += len(rows)
        return weights

    def discount(self, factor: float) -> None:
        """Count the rows so far as if so many of them were one."""
        self._left = (self._left + (factor - 1) * self.basis.penalty()) / factor
        self._right /= factor

    def solve(self, outlook: Outlook = ORDINARY) -> Floats:
        """The coefficients.

        A trend is solved for with them, so that a season does not take it up, and is then left to the drift.
        """
        factors = self._precisions(outlook.has_trend)
        solutions, share = list(map(factorise_and_solve, factors, self._right)), outlook.ordinary_share
        return np.append((share * solutions[0] + (1 - share) * solutions[-1])[:-1], 0)

    def function(self, trusted: Sample, outlook: Outlook) -> Function:
        """It has no drift yet. `trusted` shows where it must keep any order that was asked for."""
        coefficients = self.solve(outlook)
        if trusted.task.monotone:
            coefficients = nearest_monotone(self.basis, coefficients, trusted)
        elif self._rows > _FEWEST_THINNED:
            coefficients = thinned(self._precisions()[0], coefficients, self.basis.optional(), self._rows)
        return self.basis.function(coefficients)

    def _precisions(self, has_trend: bool = False) -> Floats:
        """Copies that stay positive definite, whatever the rounding of the sums."""
        copies = self._left.copy()
        for each in copies:
            each.flat[:: len(each) + 1] *= 1 + 1e-13
        copies[:, -1, -1] *= 1 if has_trend else 1e12
        return copies


@jit
def _add_at(matrix: Floats, places: Indices, values: Floats) -> None:
    """`matrix[np.ix_(places, places)] += values`, which takes ten times as long."""
    for i in range(len(places)):
        row, added = matrix[places[i]], values[i]
        for j in range(len(places)):
            row[places[j]] += added[j]
