"""The compiled loops over a covariance matrix's lower triangle.

`points` is terms by rows by features. Each term has a kernel's code, an amplitude, and the number of those
features that it uses.
"""

import numpy as np

from rsvr.core.common.arrays import Floats, Indices
from rsvr.core.common.elementary import decay
from rsvr.core.common.jit import jit
from rsvr.core.fitting.auto.process.lapack import factorise_and_solve, invert_factorised
from rsvr.core.fitting.auto.process.prior import JITTER, LEVEL_VARIANCE
from rsvr.core.model.kernels import GAUSSIAN, LINEAR, MATERN, Reals, fill_row, squared_distances

_LANES = 16  # packed rows are padded to a multiple of this, so that no loop has a scalar tail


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
    codes: Indices, amplitudes: Floats, widths: Indices, points: Reals, z: Floats, noises: Floats
) -> tuple[float, Floats, Floats, Reals, Floats]:
    """½ zᵀK⁻¹z + ½ log |K|, and its gradient by the amplitudes, the points, z and the noises.

    With α = K⁻¹z and W = K⁻¹ - ααᵀ, the derivative by any θ in K is ½ Σ W ∘ ∂K/∂θ (Rasmussen and Williams,
    2006, equation 5.9). The work is in the precision of the points.
    """
    count, real = len(z), points.dtype.type
    columns = np.zeros((len(codes), points.shape[2], _padded(count)), points.dtype)
    columns[:, :, :count] = points.transpose(0, 2, 1)
    starts = np.cumsum(np.array([0] + [_padded(i + 1) for i in range(count)]))
    values = np.empty((len(codes), starts[-1]), points.dtype)
    slopes = np.empty_like(values)
    packed = np.full(starts[-1], LEVEL_VARIANCE, points.dtype)
    for term in range(len(codes)):
        own, amplitude = values[term], real(amplitudes[term])
        _fill_packed(codes[term], points[term], columns[term, : widths[term]], starts, own, slopes[term])
        for j in range(len(packed)):
            packed[j] += amplitude * own[j]

    matrix, by_noises, value = np.empty((count, count), points.dtype), np.empty(count), 0.0
    for i in range(count):
        row, source = matrix[i], packed[starts[i] :]
        for j in range(i):
            row[j] = source[j]
        row[i] = source[i] * (1 + JITTER) + noises[i]
    alpha = factorise_and_solve(matrix, z.astype(points.dtype))
    for i in range(count):
        value += np.log(np.float64(matrix[i, i])) + alpha[i] * z[i] / 2
    invert_factorised(matrix)
    W = np.zeros_like(packed)  # its lower triangle, with half the diagonal
    for i in range(count):
        row, out, own_alpha = matrix[i], W[starts[i] :], alpha[i]
        for j in range(i):
            out[j] = row[j] - own_alpha * alpha[j]
        by_noises[i] = out[i] = (row[i] - own_alpha * own_alpha) / 2

    by_amplitudes, by_points = np.empty(len(codes)), np.zeros(points.shape)
    for term in range(len(codes)):
        own, forces, total = values[term], slopes[term], real(0)
        for j in range(len(W)):
            total += W[j] * own[j]
            forces[j] *= W[j]
        gradient = _by_points(codes[term] == LINEAR, columns[term, : widths[term]], starts, forces)
        by_amplitudes[term] = total
        for i in range(count):
            for k in range(widths[term]):
                by_points[term, i, k] = amplitudes[term] * gradient[k, i]
    return value, by_amplitudes, by_points, alpha, by_noises


@jit
def _padded(count: int) -> int:
    return -(-count // _LANES) * _LANES


@jit
def _fill_packed(
    code: int, points: Reals, columns: Reals, starts: Indices, values: Reals, slopes: Reals
) -> None:
    """The kernel's values, and twice their slopes in r². The linear kernel's slopes are 1."""
    real = values.dtype.type
    for i in range(len(points)):
        point, row = points[i, : len(columns)], values[starts[i] : starts[i + 1]]
        if code == LINEAR:
            fill_row(code, 0.0, point, columns, 0, row)
        else:
            squared_distances(point, columns, 0, row)
    if code == LINEAR:
        slopes[:] = 1
    elif code == GAUSSIAN:
        for j in range(len(values)):
            values[j] = decay(real(0.5) * values[j])
            slopes[j] = -values[j]
    elif code == MATERN:
        for j in range(len(values)):
            distance = np.sqrt(real(3) * values[j])
            falloff = decay(distance)
            values[j], slopes[j] = (real(1) + distance) * falloff, real(-3) * falloff
    else:
        for j in range(len(values)):
            distance = np.sqrt(values[j])
            values[j] = decay(distance)
            slopes[j] = -values[j] / (distance + real(1e-20))


@jit
def _by_points(is_linear: bool, columns: Reals, starts: Indices, forces: Reals) -> Reals:
    """The gradient by the points, for an amplitude of 1. `forces` is W times the slopes."""
    gradient, nothing = np.zeros_like(columns), columns.dtype.type(0)
    for i in range(len(starts) - 1):
        row = forces[starts[i] : starts[i + 1]]
        for k in range(len(columns)):
            coordinate, column, sums, own_sum = columns[k, i], columns[k], gradient[k], nothing
            if is_linear:
                for j in range(len(row)):
                    own_sum += row[j] * column[j]
                    sums[j] += row[j] * coordinate
            else:
                for j in range(len(row)):
                    force = row[j] * (coordinate - column[j])
                    own_sum += force
                    sums[j] -= force
            sums[i] += own_sum
    return gradient
