"""Keeps only the centres that the fitted function needs, by forward selection (Chen, Cowan and Grant, 1991).

A basis is chosen before the targets are seen, so it is as fine where the function is flat as where it bends.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve, cholesky, solve_triangular

from rsvr.core.common.arrays import Floats, Indices, Mask
from rsvr.core.common.jit import jit

_PER_ROW, _PER_CENTRE = 0.01, 0.12  # of the squared error that may be added, in noise variances
_LEAST_POWER = 1e-9


def thinned(precision: Floats, coefficients: Floats, optional: Mask, rows: int) -> Floats:
    """The coefficients nearest to these, under their precision, of which most optional ones are zero."""
    if not optional.any():
        return coefficients
    fixed, free = np.flatnonzero(~optional), np.flatnonzero(optional)
    factor = cholesky(precision[np.ix_(fixed, fixed)], lower=True, check_finite=False)
    explained = solve_triangular(factor, precision[np.ix_(fixed, free)], lower=True, check_finite=False)
    schur = precision[np.ix_(free, free)] - explained.T @ explained
    allowed = np.minimum(_PER_ROW * rows, _PER_CENTRE * (len(fixed) + np.arange(len(free))))
    kept = np.r_[fixed, free[_select(schur, coefficients[free], allowed)]]
    sparse = np.zeros(len(coefficients))
    sparse[kept] = cho_solve(cho_factor(precision[np.ix_(kept, kept)]), (precision @ coefficients)[kept])
    return sparse


@jit
def _select(precision: Floats, coefficients: Floats, allowed: Floats) -> Indices:
    """A Cholesky factorisation whose next pivot is the one that explains most of what is left."""
    pulls, power = precision @ coefficients, np.diag(precision).copy()
    left, least = pulls @ coefficients, _LEAST_POWER * power
    factor, chosen = np.empty(precision.shape), np.empty(len(pulls), np.int64)
    for count in range(len(pulls)):
        pivot = np.argmax(np.where(power > least, pulls**2 / power, -1.0))
        if left <= allowed[count] or power[pivot] <= least[pivot]:
            return chosen[:count]
        root = np.sqrt(power[pivot])
        row = (precision[pivot] - factor[:count, pivot].copy() @ factor[:count]) / root
        step = pulls[pivot] / root
        factor[count], chosen[count], left = row, pivot, left - step**2
        pulls -= step * row
        power -= row**2
        power[pivot] = 0
    return chosen
