"""The final weights of a large table, in one pass over blocks of rows.

Each row is judged by the fit to the rows before it, then added to the normal equations. Time is linear in
the rows, and memory does not depend on them.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rsvr.core.common.arrays import Floats, Indices
from rsvr.core.common.parallel import blocks, parallel_map, serial_blas
from rsvr.core.common.progress import Progress, silent, span
from rsvr.core.fitting.auto.basis import Basis
from rsvr.core.fitting.auto.lapack import factorise_and_solve
from rsvr.core.fitting.auto.prior import Prior
from rsvr.core.fitting.auto.trust import Trust, precisions, within_bound
from rsvr.core.fitting.contract import HeldOut, Sample
from rsvr.core.fitting.noise_fit import fit_noise, target_spread
from rsvr.core.model.network import NetworkSum

_BLOCK_ROWS = 2000
_WAVE_ENTRIES = 8_000_000  # of the blocks' sums that wait to be added
_GROWTH = 5  # the fit is renewed each time the rows have grown by this factor
_RESERVED_SHARE = 4

Weigh = Callable[[Sample, Floats], Floats]
"""Gives the weights of a block of rows, from the rows and their features."""


class Equations:
    def __init__(self, basis: Basis) -> None:
        self._basis = basis
        self._left = basis.penalty() * basis.noise
        self._right = np.zeros(len(self._left))

    def add(self, sample: Sample, rows: Indices, weigh: Weigh, progress: Progress = silent) -> None:
        def sums(part: slice) -> tuple[Floats, Floats]:
            block = sample.take(rows[part])
            features = self._basis.features(block.X)
            roots = np.sqrt(weigh(block, features))
            features *= roots[:, None]
            return features.T @ features, (roots * self._basis.prior.even(block.y)) @ features

        parts = blocks(len(rows), _BLOCK_ROWS)
        with serial_blas():
            for wave in blocks(len(parts), int(np.clip(_WAVE_ENTRIES // self._left.size, 2, 32))):
                progress("solve", wave.start / len(parts))
                for left, right in parallel_map(sums, parts[wave]):
                    self._left += left
                    self._right += right

    def solve(self) -> Floats:
        factor = self._left.copy()
        factor.flat[:: len(factor) + 1] *= 1 + 1e-13
        return factorise_and_solve(factor, self._right)


def solve(
    prior: Prior, sample: Sample, examined: Indices, trust: Trust, progress: Progress
) -> tuple[NetworkSum, HeldOut]:
    """`trust` is about the `examined` rows. Some of those are added last, and show the noise till then."""
    rng = np.random.default_rng(0)
    basis = Basis.choose(prior, sample.X[examined[trust.weights > 0]], len(sample))
    equations, known = Equations(basis), replace(sample.take(examined), weights=trust.weights)
    is_reserved = (rng.permutation(len(known)) % _RESERVED_SHARE == 0) & ~trust.barred
    equations.add(known, np.flatnonzero(~is_reserved), _as_given)

    others, done = rng.permutation(np.delete(np.arange(len(sample)), examined)), 0
    while done < len(others):
        stage = np.sort(others[done : _GROWTH * (done + len(known))])
        weigh = _judged_by(basis, equations.solve(), known.take(is_reserved), trust.bound)
        equations.add(
            sample, stage, weigh, span(progress, done / len(others), (done + len(stage)) / len(others))
        )
        done += len(stage)

    held_out = basis.network(equations.solve()).predict(known.X[is_reserved])
    equations.add(known, np.flatnonzero(is_reserved), _as_given)
    return basis.network(equations.solve()), HeldOut(
        examined[is_reserved], held_out, float(trust.barred.mean())
    )


def _as_given(block: Sample, features: Floats) -> Floats:
    return block.weights


def _judged_by(basis: Basis, coefficients: Floats, reserved: Sample, bound: float) -> Weigh:
    """Weighs rows by their errors under this fit, against the noise that it shows on the reserved rows."""
    prior, held_out = basis.prior, basis.network(coefficients).predict(reserved.X)
    noise = fit_noise(reserved.X, held_out, reserved.y - held_out, target_spread(reserved.y, held_out))
    usual = noise.level(reserved.X, held_out) / prior.link.stretch(held_out)

    def weigh(block: Sample, features: Floats) -> Floats:
        predictions = prior.restore(features @ coefficients)
        errors, levels = block.y - predictions, noise.level(block.X, predictions)
        trusted = within_bound(~noise.mixture.is_fault(errors, levels), errors / levels, bound)
        return block.weights * trusted * precisions(levels / prior.link.stretch(predictions), usual)

    return weigh
