"""Learns the mixture of noise and faults, by expectation-maximisation (Dempster, Laird and Rubin, 1977)."""

from dataclasses import replace
from math import exp, log, sqrt

import numpy as np

from rsvr.core.common.arrays import Floats, Mask
from rsvr.core.common.jit import jit
from rsvr.core.common.scales import reach
from rsvr.core.model.jumps import TAIL_SHARE
from rsvr.core.model.mixture import Deviations, Faults, Mixture, Side, log_student

_LEAST_SCORE, _LEAST_AMONG_MANY = 3.0, 2.0
_MANY, _MANY_SHARE = 5, 0.06  # faults on one side

_HABIT_SHARE, _HABIT_MARGIN = 0.015, 1.5
_HIGHEST_LEAST_SCORE = 1e6  # that a model file takes
_DEGREES = np.array([3.0, 4.0, 6.0, 10.0])
_PEAKS = np.concatenate([log_student(np.zeros(1), degrees) for degrees in _DEGREES])
_MOST_FAULTS, _NEGLIGIBLE = 0.45, 1e-16
_FIRST_FAULTS, _FIRST_SLIPS = 0.05, 0.02  # shares of the rows, on each side
_FAULT_DEGREES = 4.0
_BROAD_SHARE = 0.1
_USUAL_SIZE, _LEAST_SIZE = 3.0, 1.5  # of the typical fault, in spreads of the target
_FIRST_SCATTER, _LEAST_SCATTER = 0.6, 0.3
# Imagined rows keep each estimate modest where there are few real ones.
_IMAGINED_FAULTS, _IMAGINED_SIZES, _IMAGINED_SYMMETRIC = 1.0, 2.0, 10.0
_IMAGINED_SLIPS, _IMAGINED_ROWS = 0.5, 12
_MODES = np.linspace(-1.2, 1.2, 13)


def first_mixture(spread: float) -> Mixture:
    size = _USUAL_SIZE * spread
    faults = Faults(_FIRST_FAULTS, size, _FIRST_SCATTER, _FAULT_DEGREES, _BROAD_SHARE, size)
    side = Side(1.0, _LEAST_SCORE, faults, _FIRST_SLIPS)
    return Mixture(6.0, 0.0, side, side)


def refitted(
    mixture: Mixture, errors: Deviations, levels: Floats, doubts: Floats, informative: Mask, spread: float
) -> Mixture:
    """One step. `doubts` holds the probabilities that each error is a fault, and that it is a slip."""
    scores, wrong = errors.linked / levels, doubts[0] + doubts[1]
    trust, count = np.maximum(1 - wrong, 0) * informative, len(scores)
    mode, *scales = _two_pieces(scores, mixture.standardised(scores), trust, mixture.degrees)
    sides = []
    for side, scale, sign in zip((mixture.below, mixture.above), scales, (-1, 1), strict=True):
        rows = np.flatnonzero((wrong > _NEGLIGIBLE) & (sign * scores > 0))
        as_fault, as_slip = doubts[0, rows], float(doubts[1, rows].sum())
        faults = _faults(side.faults, errors.plain[rows], errors.linked[rows], as_fault, count, spread)
        slips = min((as_slip + _IMAGINED_SLIPS) / (count + _IMAGINED_ROWS), _MOST_FAULTS - faults.share)
        # Where faults abound, the mild ones must count too, or they would swell the noise and hide the rest.
        plenty = min(max(2 * float(as_fault.sum() + as_slip) / max(_MANY, _MANY_SHARE * count) - 1, 0), 1)
        least = _LEAST_SCORE + plenty * (_LEAST_AMONG_MANY - _LEAST_SCORE)
        sides.append(Side(scale, max(least * scale + sign * mode, least), faults, slips))
    strays = Mixture(mixture.degrees, mode, *sides).standardised(scores)
    return Mixture(_degrees(strays, trust), mode, *sides)


def symmetric(mixture: Mixture) -> Mixture:
    below, above = (
        replace(side, scale=1.0, least_score=_LEAST_SCORE) for side in (mixture.below, mixture.above)
    )
    return Mixture(mixture.degrees, 0.0, below, above)


def with_tails(mixture: Mixture, scores: Floats, habitual: Mask) -> Mixture:
    """For a log, whose errors are sound as far out as they go on with no gap, or as its habits reach."""
    sides = []
    for side, sizes in ((mixture.below, -scores), (mixture.above, scores)):
        least = reach(sizes, side.least_score, max(TAIL_SHARE * len(sizes), _MANY))
        if len(own := sizes[habitual & (sizes > least)]) >= max(_MANY, _HABIT_SHARE * len(sizes)):
            least = _HABIT_MARGIN * float(np.quantile(own, 0.9))
        sides.append(replace(side, least_score=min(least, _HIGHEST_LEAST_SCORE)))
    return replace(mixture, below=sides[0], above=sides[1])


def with_fault_share(mixture: Mixture, least: float) -> Mixture:
    """For rows of which at least this share may be wrong, to either side."""
    below, above = (
        replace(side, faults=replace(side.faults, share=max(side.faults.share, least / 2)))
        for side in (mixture.below, mixture.above)
    )
    return replace(mixture, below=below, above=above)


@jit
def _two_pieces(scores: Floats, strays: Floats, trust: Floats, degrees: float) -> tuple[float, float, float]:
    """The mode, and each side's scale, which goes as the cube root of its sum of squares."""
    weights, best = np.empty(len(scores)), (0.0, np.inf, np.inf)
    for i in range(len(scores)):
        weights[i] = trust[i] * (degrees + 1) / (degrees + strays[i] ** 2)
    for mode in _MODES:
        below = above = _IMAGINED_SYMMETRIC * (1 + mode**2) / 2
        for i in range(len(scores)):
            gap = min(max(scores[i], -1e6), 1e6) - mode
            below, above = below + weights[i] * min(gap, 0.0) ** 2, above + weights[i] * max(gap, 0.0) ** 2
        below, above = below ** (1 / 3), above ** (1 / 3)
        if below + above < best[1] + best[2]:
            best = mode, below, above
    mode, below, above = best
    return mode, 2 * below / (below + above), 2 * above / (below + above)


def _degrees(strays: Floats, trust: Floats) -> float:
    """The tail that suits these errors best, each tail at its own scale."""
    squares, degrees, count = strays**2, _DEGREES[:, None], float(trust.sum())
    variances = (squares / (degrees + squares)) @ trust * (_DEGREES + 1) / (count + 1e-9) + 1e-9
    falloffs = np.log(1 + squares / (degrees * variances[:, None])) @ trust * (_DEGREES + 1) / 2
    best = _DEGREES[np.argmax(count * (_PEAKS - np.log(variances) / 2) - falloffs)]
    # The level is only an estimate, so with few rows the tails are heavier.
    return float(1 / (1 / best + 1 / max(count - 2, 2)))


def _faults(faults: Faults, plain: Floats, linked: Floats, doubt: Floats, rows: int, spread: float) -> Faults:
    log_sizes, usual, count = np.log(np.abs(plain) / spread), log(_USUAL_SIZE), float(doubt.sum())
    strays = (log_sizes - log(faults.size / spread)) / faults.scatter
    weights = doubt * (_FAULT_DEGREES + 1) / (_FAULT_DEGREES + strays**2)
    centre = (weights @ log_sizes + _IMAGINED_SIZES * usual) / (weights.sum() + _IMAGINED_SIZES)
    centre = max(float(centre), log(_LEAST_SIZE))
    variance = (weights @ (log_sizes - centre) ** 2 + _IMAGINED_SIZES) / (count + _IMAGINED_SIZES)
    broad = (doubt @ np.log(np.abs(linked) / spread) + _IMAGINED_SIZES * usual) / (count + _IMAGINED_SIZES)
    return Faults(
        share=min((count + _IMAGINED_FAULTS) / (rows + _IMAGINED_ROWS), _MOST_FAULTS),
        size=exp(centre) * spread,
        scatter=max(sqrt(variance), _LEAST_SCATTER),
        degrees=faults.degrees,
        broad_share=faults.broad_share,
        broad_size=exp(min(float(broad), usual)) * spread,
    )
