"""The weights of a large table, in one pass over blocks of rows.

Each row is judged by the fit to the rows before it, then added to the normal equations. Time is linear in
the rows.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, spread_rows
from rsvr.core.common.progress import Progress, span
from rsvr.core.fitting.auto.additive import find_products
from rsvr.core.fitting.auto.basis import Basis
from rsvr.core.fitting.auto.drifting import Outlook, with_drift, with_quick_drift
from rsvr.core.fitting.auto.equations import Equations, Weigh
from rsvr.core.fitting.auto.trust import Trust, precisions, within_bound
from rsvr.core.fitting.contract import HeldOut, Sample
from rsvr.core.fitting.noise_fit import Residuals, fit_noise
from rsvr.core.model.function import Function

_GROWTH = 5  # the fit is renewed each time the rows have grown by this factor
_RESERVED_SHARE = 5
_CONSECUTIVE, _MOST_CURVED = 50_000, 1_000_000


def solve(
    basis: Basis,
    sample: Sample,
    examined: Indices,
    trust: Trust,
    outlook: Outlook,
    takes_curves: bool,
    progress: Progress,
) -> tuple[Function, HeldOut]:
    """`trust` is about the `examined` rows. Some of those are added last, and show the noise till then."""
    rng, prior, equations = np.random.default_rng(0), basis.prior, Equations(basis)
    weights, known = np.zeros(len(sample)), replace(sample.take(examined), weights=trust.weights)
    is_reserved = (rng.permutation(len(known)) % _RESERVED_SHARE == 0) & ~trust.barred
    reserved, first = known.take(is_reserved), np.flatnonzero(~is_reserved & (trust.weights > 0))
    weights[examined[first]] = equations.add(known, first)

    def trusted(chosen: Callable[[int], Indices] = np.arange) -> Sample:
        rows = np.flatnonzero(weights)
        return replace(sample, weights=weights).take(rows[chosen(len(rows))])

    def drifting(function: Function) -> Function:
        return with_drift(function, prior, trusted(), outlook) if prior.clock else function

    others, done = rng.permutation(np.delete(np.arange(len(sample)), examined)), 0
    while done < len(others):
        stage, coefficients = np.sort(others[done : _GROWTH * (done + len(known))]), equations.solve(outlook)
        weigh = _judged_by(basis, drifting(basis.function(coefficients)), coefficients, reserved, trust.bound)
        part = span(progress, done / len(others), (done + len(stage)) / len(others))
        weights[stage] = equations.add(sample, stage, weigh, part)
        done += len(stage)

    if prior.clock and len(others):
        last = trusted(lambda count: np.arange(count)[-_CONSECUTIVE:])
        prior, redundancy = with_quick_drift(prior, basis.function(equations.solve(outlook)), last)
        equations.discount(redundancy)
    unseen = basis.function(equations.solve(outlook))
    products = find_products(unseen, trusted(partial(spread_rows, most=_MOST_CURVED))) if takes_curves else ()
    predictions = drifting(replace(unseen, products=products)).predict(reserved.X)
    held_out = HeldOut(examined[is_reserved], predictions, reserved.weights == 0)
    weights[held_out.rows] = equations.add(known, np.flatnonzero(is_reserved))
    function = equations.function(known.take(trust.weights > 0), outlook)
    return drifting(replace(function, products=products)), held_out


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
