"""The final weights of a large table, in one pass over blocks of rows.

Each row is judged by the fit to the rows before it, then added to the normal equations. Time is linear in
the rows, and memory does not depend on them.
"""

import numpy as np

from rsvr.core.arrays import Floats, Indices
from rsvr.core.judging.noise import fit_noise, target_spread
from rsvr.core.methods.auto.basis import Basis
from rsvr.core.methods.auto.lapack import factorise_and_solve
from rsvr.core.methods.auto.prior import Prior
from rsvr.core.methods.auto.trust import Trust, precisions, within_bound
from rsvr.core.methods.contract import HeldOut, Sample
from rsvr.core.network import NetworkSum
from rsvr.core.parallel import blocks
from rsvr.core.progress import Progress

_BLOCK_ROWS = 2000
_GROWTH = 5  # the fit is renewed each time the rows have grown by this factor
_RESERVED_SHARE = 4


class Equations:
    def __init__(self, basis: Basis) -> None:
        self._prior = basis.prior
        self._left = basis.penalty() * basis.noise
        self._right = np.zeros(len(self._left))

    def add(self, features: Floats, y: Floats, weights: Floats) -> None:
        """It overwrites `features`."""
        self._right += (weights * self._prior.even(y)) @ features
        features *= np.sqrt(weights)[:, None]
        self._left += features.T @ features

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
    equations, known = Equations(basis), Sample(sample.X[examined], sample.y[examined], trust.weights)
    is_reserved = (rng.permutation(len(known)) % _RESERVED_SHARE == 0) & ~trust.barred
    first, reserved = known.take(~is_reserved), known.take(is_reserved)
    for rows in blocks(len(first), _BLOCK_ROWS):
        equations.add(basis.features(first.X[rows]), first.y[rows], first.weights[rows])
    reserved_features = basis.features(reserved.X)

    others, done = rng.permutation(np.delete(np.arange(len(sample)), examined)), 0
    while True:
        coefficients = equations.solve()
        held_out = prior.restore(reserved_features @ coefficients)
        if done == len(others):
            break
        noise = fit_noise(reserved.X, held_out, reserved.y - held_out, target_spread(reserved.y, held_out))
        usual = noise.level(reserved.X, held_out) / prior.link.stretch(held_out)
        stage = np.sort(others[done : _GROWTH * (done + len(known))])
        for rows in blocks(len(stage), _BLOCK_ROWS):
            progress("solve", (done + rows.start) / len(others))
            block = sample.take(stage[rows])
            features = basis.features(block.X)
            predictions = prior.restore(features @ coefficients)
            errors, levels = block.y - predictions, noise.level(block.X, predictions)
            trusted = within_bound(~noise.mixture.is_fault(errors, levels), errors / levels, trust.bound)
            weights = block.weights * trusted * precisions(levels / prior.link.stretch(predictions), usual)
            equations.add(features, block.y, weights)
        done += len(stage)

    equations.add(reserved_features, reserved.y, reserved.weights)
    return basis.network(equations.solve()), HeldOut(examined[is_reserved], held_out)
