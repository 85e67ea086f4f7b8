"""The compiled loops over a covariance matrix's lower triangle.

`points` is terms by rows by features. Each term has a kernel's code, an amplitude, and the number of those
features that it uses.
"""

import numpy as np

from rsvr.core.common.arrays import Floats, Indices
from rsvr.core.common.jit import jit
from rsvr.core.fitting.auto.lapack import factorise_and_solve, invert_factorised
from rsvr.core.fitting.auto.prior import JITTER, LEVEL_VARIANCE
from rsvr.core.model.kernels import GAUSSIAN, LINEAR, MATERN, decay, fill_row, squared_distances


@jit
def fill_covariance(
    codes: Indices, amplitudes: Floats, widths: Indices, points: Floats, rows: Indices, out: Floats
) -> None:
    """The given rows of `out`, up to and including the diagonal. The rest of its memory is never touched."""
    for i in rows:
        out[i, : i + 1] = LEVEL_VARIANCE
    scratch = np.empty(points.shape[1])
    for term in range(len(codes)):
        columns, amplitude = np.ascontiguousarray(points[term, :, : widths[term]].T), amplitudes[term]
        for i in rows:
            values, row = scratch[: i + 1], out[i]
            fill_row(codes[term], 0.0, points[term, i, : widths[term]], columns, 0, values)
            for j in range(i + 1):
                row[j] += amplitude * values[j]
    for i in rows:
        out[i, i] *= 1 + JITTER


@jit
def negative_log_likelihood(
    codes: Indices, amplitudes: Floats, widths: Indices, points: Floats, z: Floats, noises: Floats
) -> tuple[float, Floats, Floats, Floats, Floats]:
    """½ zᵀK⁻¹z + ½ log |K|, and its gradient by the amplitudes, the points, z and the noises.

    With α = K⁻¹z and W = K⁻¹ - ααᵀ, the derivative by any θ in K is ½ Σ W ∘ ∂K/∂θ (Rasmussen and Williams,
    2006, equation 5.9).
    """
    count = len(z)
    matrix, by_noises = np.empty((count, count)), np.empty(count)
    fill_covariance(codes, amplitudes, widths, points, np.arange(count), matrix)
    for i in range(count):
        matrix[i, i] += noises[i]
    alpha, value = factorise_and_solve(matrix, z), 0.0
    for i in range(count):
        value += np.log(matrix[i, i]) + alpha[i] * z[i] / 2
    invert_factorised(matrix)
    for i in range(count):
        row = matrix[i]
        for j in range(i + 1):
            row[j] -= alpha[i] * alpha[j]
        by_noises[i] = row[i] / 2
    by_amplitudes, by_points = np.empty(len(codes)), np.zeros(points.shape)
    for term in range(len(codes)):
        columns = np.ascontiguousarray(points[term, :, : widths[term]].T)
        pulls = np.zeros(columns.shape)
        if codes[term] == LINEAR:
            by_amplitudes[term] = _linear_gradient(columns, matrix, pulls)
        else:
            by_amplitudes[term] = _radial_gradient(codes[term], points[term], columns, matrix, pulls)
        for i in range(count):
            for k in range(widths[term]):
                by_points[term, i, k] = amplitudes[term] * pulls[k, i]
    return value, by_amplitudes, by_points, alpha, by_noises


@jit
def _linear_gradient(columns: Floats, W: Floats, pulls: Floats) -> float:
    """By the amplitude. It fills `pulls` with that by the points, for an amplitude of 1."""
    total = 0.0
    for i in range(len(W)):
        row = W[i]
        for k in range(len(columns)):
            coordinate, column, pull, own_pull = columns[k, i], columns[k], pulls[k], 0.0
            for j in range(i):
                own_pull += row[j] * column[j]
                pull[j] += row[j] * coordinate
            pull[i] += own_pull + row[i] * coordinate
            total += coordinate * (own_pull + row[i] * coordinate / 2)
    return total


@jit
def _radial_gradient(code: int, points: Floats, columns: Floats, W: Floats, pulls: Floats) -> float:
    """As `_linear_gradient`."""
    total, scratch = 0.0, np.empty(len(W))
    for i in range(len(W)):
        slopes, row = scratch[:i], W[i]
        squared_distances(points[i, : len(columns)], columns, 0, slopes)
        total += row[i] / 2
        # Each loop sums W ∘ K, and leaves W times twice the kernel's slope in r².
        if code == GAUSSIAN:
            for j in range(i):
                part = row[j] * decay(0.5 * slopes[j])
                total += part
                slopes[j] = -part
        elif code == MATERN:
            for j in range(i):
                distance = np.sqrt(3 * slopes[j])
                part = row[j] * decay(distance)
                total += part * (1 + distance)
                slopes[j] = -3 * part
        else:
            for j in range(i):
                distance = np.sqrt(slopes[j])
                part = row[j] * decay(distance)
                total += part
                slopes[j] = -part / (distance + 1e-30)
        for k in range(len(columns)):
            coordinate, column, pull, own_pull = columns[k, i], columns[k], pulls[k], 0.0
            for j in range(i):
                force = slopes[j] * (coordinate - column[j])
                own_pull += force
                pull[j] -= force
            pull[i] += own_pull
    return total
