"""Learns the mixture of noise and faults, by expectation-maximisation (Dempster, Laird and Rubin, 1977)."""

from dataclasses import replace
from math import exp, log, sqrt

import numpy as np

from rsvr.core.common.arrays import Floats, Mask
from rsvr.core.model.mixture import Deviations, Faults, Mixture, Side, log_student

_LEAST_SCORE, _LEAST_AMONG_MANY = 3.0, 2.0
_MANY, _MANY_SHARE = 5, 0.06  # faults on one side

_DEGREES = (3.0, 4.0, 6.0, 10.0)
_MOST_FAULTS = 0.45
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
    mixture: Mixture, errors: Deviations, levels: Floats, doubts: Floats, telling: Mask, spread: float
) -> Mixture:
    """One step. `doubts` holds the probabilities that each error is a fault, and that it is a slip."""
    scores, trust = errors.linked / levels, np.maximum(1 - doubts.sum(axis=0), 0)
    mode, scales = _two_pieces(mixture, scores, trust * telling)
    sides = []
    for side, scale, sign in zip((mixture.below, mixture.above), scales, (-1, 1), strict=True):
        rows = np.flatnonzero((trust < 1) & (sign * scores > 0))
        faults = _faults(side.faults, errors.take(rows), doubts[0, rows], len(trust), spread)
        slips = min(
            float(doubts[1, rows].sum() + _IMAGINED_SLIPS) / (len(trust) + _IMAGINED_ROWS),
            _MOST_FAULTS - faults.share,
        )
        # Where faults abound, the mild ones must count too, or they would swell the noise and hide the rest.
        count = doubts[:, rows].sum()
        plenty = np.clip(2 * count / max(_MANY, _MANY_SHARE * len(trust)) - 1, 0, 1)
        least = float(_LEAST_SCORE + plenty * (_LEAST_AMONG_MANY - _LEAST_SCORE))
        sides.append(Side(scale, max(least * scale + sign * mode, least), faults, slips))
    mixture = Mixture(mixture.degrees, mode, *sides)
    return replace(mixture, degrees=_degrees(mixture.standardised(scores), trust * telling))


def symmetric(mixture: Mixture) -> Mixture:
    below, above = (
        replace(side, scale=1.0, least_score=_LEAST_SCORE) for side in (mixture.below, mixture.above)
    )
    return Mixture(mixture.degrees, 0.0, below, above)


def with_fault_share(mixture: Mixture, least: float) -> Mixture:
    """For rows of which at least this share may be wrong, to either side."""
    below, above = (
        replace(side, faults=replace(side.faults, share=max(side.faults.share, least / 2)))
        for side in (mixture.below, mixture.above)
    )
    return replace(mixture, below=below, above=above)


def _two_pieces(mixture: Mixture, scores: Floats, trust: Floats) -> tuple[float, tuple[float, float]]:
    """The mode, and each side's scale, which goes as the cube root of its sum of squares."""
    weights = trust * (mixture.degrees + 1) / (mixture.degrees + mixture.standardised(scores) ** 2)
    strays = np.clip(scores, -1e6, 1e6) - _MODES[:, None]
    below, above = (np.minimum(sign * strays, 0) ** 2 @ weights for sign in (1, -1))
    roots = np.cbrt(np.array([below, above]) + _IMAGINED_SYMMETRIC * (1 + _MODES**2) / 2)
    best = roots.sum(axis=0).argmin()
    scales = roots[:, best] / roots[:, best].mean()
    return float(_MODES[best]), (float(scales[0]), float(scales[1]))


def _degrees(strays: Floats, trust: Floats) -> float:
    def log_likelihood(degrees: float) -> float:
        """At the scale that suits this tail."""
        variance = trust @ (strays**2 * (degrees + 1) / (degrees + strays**2)) / (trust.sum() + 1e-9) + 1e-9
        return float(trust @ (log_student(strays / sqrt(variance), degrees) - log(variance) / 2))

    # The level is only an estimate, so with few rows the tails are heavier.
    return float(1 / (1 / max(_DEGREES, key=log_likelihood) + 1 / max(trust.sum() - 2, 2)))


def _faults(faults: Faults, errors: Deviations, doubt: Floats, rows: int, spread: float) -> Faults:
    log_sizes, usual = np.log(np.abs(errors.plain) / spread), log(_USUAL_SIZE)
    strays = (log_sizes - log(faults.size / spread)) / faults.scatter
    weights = doubt * (_FAULT_DEGREES + 1) / (_FAULT_DEGREES + strays**2)
    centre = (weights @ log_sizes + _IMAGINED_SIZES * usual) / (weights.sum() + _IMAGINED_SIZES)
    centre = max(float(centre), log(_LEAST_SIZE))
    variance = (weights @ (log_sizes - centre) ** 2 + _IMAGINED_SIZES) / (doubt.sum() + _IMAGINED_SIZES)
    linked = doubt @ np.log(np.abs(errors.linked) / spread) + _IMAGINED_SIZES * usual
    return replace(
        faults,
        share=min(float(doubt.sum() + _IMAGINED_FAULTS) / (rows + _IMAGINED_ROWS), _MOST_FAULTS),
        size=exp(centre) * spread,
        scatter=max(sqrt(variance), _LEAST_SCATTER),
        broad_size=exp(min(linked / (doubt.sum() + _IMAGINED_SIZES), usual)) * spread,
    )
