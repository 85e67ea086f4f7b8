"""The weights of a large table, in one pass over blocks of rows.

Each row is judged by the fit to the rows before it, then added to the normal equations. Time is linear in
the rows.
"""

from dataclasses import replace

import numpy as np

from rsvr.core.common.arrays import Floats, Indices
from rsvr.core.common.progress import Progress, span
from rsvr.core.fitting.auto.basis import Basis
from rsvr.core.fitting.auto.drifting import Outlook, with_drift
from rsvr.core.fitting.auto.equations import Equations, Weigh
from rsvr.core.fitting.auto.trust import Trust, precisions, within_bound
from rsvr.core.fitting.contract import HeldOut, Sample
from rsvr.core.fitting.noise_fit import Residuals, fit_noise
from rsvr.core.model.function import Function

_GROWTH = 5  # the fit is renewed each time the rows have grown by this factor
_RESERVED_SHARE = 5


def solve(
    basis: Basis, sample: Sample, examined: Indices, trust: Trust, outlook: Outlook, progress: Progress
) -> tuple[Function, Floats, HeldOut]:
    """The function, with no drift yet; every row's weight; and the held-out predictions.

    `trust` is about the `examined` rows. Some of those are added last, and show the noise till then.
    """
    rng, prior, equations = np.random.default_rng(0), basis.prior, Equations(basis)
    weights, known = np.zeros(len(sample)), replace(sample.take(examined), weights=trust.weights)
    is_reserved = (rng.permutation(len(known)) % _RESERVED_SHARE == 0) & ~trust.barred
    reserved, first = known.take(is_reserved), np.flatnonzero(~is_reserved & (trust.weights > 0))
    weights[examined[first]] = equations.add(known, first)

    def so_far() -> tuple[Function, Floats]:
        coefficients = equations.solve(outlook)
        function = basis.function(coefficients)
        if prior.clock:
            function = with_drift(
                function, prior, replace(sample, weights=weights).take(weights > 0), outlook
            )
        return function, coefficients

    others, done = rng.permutation(np.delete(np.arange(len(sample)), examined)), 0
    while done < len(others):
        stage = np.sort(others[done : _GROWTH * (done + len(known))])
        part = span(progress, done / len(others), (done + len(stage)) / len(others))
        weights[stage] = equations.add(
            sample, stage, _judged_by(basis, *so_far(), reserved, trust.bound), part
        )
        done += len(stage)

    held_out = HeldOut(examined[is_reserved], so_far()[0].predict(reserved.X), reserved.weights == 0)
    weights[held_out.rows] = equations.add(known, np.flatnonzero(is_reserved))
    return equations.function(known.take(trust.weights > 0), outlook), weights, held_out


def _judged_by(
    basis: Basis, function: Function, coefficients: Floats, reserved: Sample, bound: float
) -> Weigh:
    """Weighs rows by their errors under this fit, against the noise that it shows on the reserved rows."""
    prior, held_out = basis.prior, function.predict(reserved.X)
    noise = fit_noise(Residuals.of(reserved, held_out, reserved.weights == 0), prior.link, reserved.features)
    usual = noise.level(reserved.X, held_out)

    def weigh(block: Sample, features: Floats) -> Floats:
        latent = prior.unit * (features @ coefficients) + (function.drift(block.X) if function.drift else 0)
        rows = Residuals.of(block, prior.link.inverse(latent))
        scores, doubt = noise.judge(rows)
        trusted = within_bound(doubt <= 0.5, scores, bound)
        return block.weights * trusted * precisions(noise.level(rows.X, rows.predictions), usual)

    return weigh
