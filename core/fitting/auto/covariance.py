"""The compiled loops over a covariance matrix's lower triangle. `points` is kernels by rows by features."""

import numpy as np

from rsvr.core.common.arrays import Floats, Indices
from rsvr.core.common.jit import jit
from rsvr.core.fitting.auto.lapack import factorise_and_solve, invert_factorised
from rsvr.core.fitting.auto.prior import LEVEL_VARIANCE
from rsvr.core.model.kernels import GAUSSIAN, MATERN, apply_profile, decay, squared_distances


@jit
def fill_covariance(codes: Indices, amplitudes: Floats, points: Floats, rows: Indices, out: Floats) -> None:
    """Add the kernels to the given rows of `out`, up to and including the diagonal."""
    scratch = np.empty(len(out))
    for term in range(len(codes)):
        columns, amplitude = np.ascontiguousarray(points[term].T), amplitudes[term]
        for i in rows:
            values, row = scratch[: i + 1], out[i]
            squared_distances(points[term, i], columns, 0, values)
            apply_profile(codes[term], values)
            for j in range(i + 1):
                row[j] += amplitude * values[j]


@jit
def group_surprise(
    codes: Indices, amplitudes: Floats, points: Floats, evened: Floats, noises: Floats
) -> tuple[float, Floats, Floats, Floats, Floats]:
    """The negative log evidence of some rows, and its gradient by each argument after `codes`.

    With α = K⁻¹y and W = K⁻¹ - ααᵀ, the derivative by any θ in K is ½ Σ W ∘ ∂K/∂θ.
    """
    count = len(evened)
    matrix, by_noises = np.full((count, count), LEVEL_VARIANCE), np.empty(count)
    fill_covariance(codes, amplitudes, points, np.arange(count), matrix)
    for i in range(count):
        matrix[i, i] += noises[i]
    solution, value = factorise_and_solve(matrix, evened), 0.0
    for i in range(count):
        value += np.log(matrix[i, i]) + solution[i] * evened[i] / 2
    invert_factorised(matrix)
    for i in range(count):
        by_noises[i] = (matrix[i, i] - solution[i] ** 2) / 2
    by_amplitudes, by_points = _kernel_gradient(codes, amplitudes, points, matrix, solution)
    return value, by_amplitudes, by_points, solution, by_noises


@jit
def _kernel_gradient(
    codes: Indices, amplitudes: Floats, points: Floats, inverse: Floats, solution: Floats
) -> tuple[Floats, Floats]:
    terms, count, width = points.shape
    by_amplitudes, by_points = np.zeros(terms), np.empty(points.shape)
    scratch = np.empty(count)
    for term in range(terms):
        columns, pulls = np.ascontiguousarray(points[term].T), np.zeros((width, count))
        for i in range(count):
            slopes, row, own = scratch[:i], inverse[i], solution[i]
            squared_distances(points[term, i], columns, 0, slopes)
            total = 0.5 * (row[i] - own * own)
            # Each loop sums W ∘ K, and leaves W times twice the kernel's slope in r².
            if codes[term] == GAUSSIAN:
                for j in range(i):
                    part = (row[j] - own * solution[j]) * decay(0.5 * slopes[j])
                    total += part
                    slopes[j] = -part
            elif codes[term] == MATERN:
                for j in range(i):
                    reach = np.sqrt(3 * slopes[j])
                    part = (row[j] - own * solution[j]) * decay(reach)
                    total += part * (1 + reach)
                    slopes[j] = -3 * part
            else:
                for j in range(i):
                    reach = np.sqrt(slopes[j])
                    part = (row[j] - own * solution[j]) * decay(reach)
                    total += part
                    slopes[j] = -part / (reach + 1e-30)
            by_amplitudes[term] += total
            for k in range(width):
                coordinate, column, pull, own_pull = columns[k, i], columns[k], pulls[k], 0.0
                for j in range(i):
                    force = slopes[j] * (coordinate - column[j])
                    own_pull += force
                    pull[j] -= force
                pull[i] += own_pull
        for i in range(count):
            for k in range(width):
                by_points[term, i, k] = amplitudes[term] * pulls[k, i]
    return by_amplitudes, by_points
