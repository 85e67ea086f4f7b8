"""A drift's covariance, applied in linear time.

A sum of Ornstein-Uhlenbeck processes is Markov, so the Kalman filter factorises its covariance and the
disturbance smoother inverts it (Durbin and Koopman, 2012, sections 4.3 and 4.5). Times are in order.
"""

import numpy as np

from rsvr.core.common.arrays import Floats
from rsvr.core.common.jit import jit


@jit
def filter_gains(
    times: Floats, noises: Floats, variances: Floats, rates: Floats
) -> tuple[Floats, Floats, Floats]:
    """For each row: the share of each state that is kept, the gains, and the innovation's variance."""
    count, states = len(times), len(rates)
    kept, gains, spreads = np.zeros((count, states)), np.empty((count, states)), np.empty(count)
    covariance, cross = np.zeros((states, states)), np.empty(states)
    for i in range(count):
        for a in range(states):
            kept[i, a] = np.exp(-rates[a] * (times[i] - times[i - 1])) if i else 0.0
        spreads[i] = noises[i]
        for a in range(states):
            cross[a] = 0.0
            for b in range(states):
                covariance[a, b] *= kept[i, a] * kept[i, b]
                covariance[a, b] += variances[a] * (1 - kept[i, a] ** 2) * (a == b)
                cross[a] += covariance[a, b]
            spreads[i] += cross[a]
        for a in range(states):
            gains[i, a] = cross[a] / spreads[i]
            for b in range(states):
                covariance[a, b] -= cross[a] * cross[b] / spreads[i]
    return kept, gains, spreads


@jit
def whiten(kept: Floats, gains: Floats, spreads: Floats, columns: Floats) -> None:
    """Replace each column by its standardised innovations, L⁻¹v."""
    means = np.zeros((kept.shape[1], columns.shape[1]))
    for i in range(len(columns)):
        row = columns[i]
        for a in range(len(means)):
            for j in range(len(row)):
                means[a, j] *= kept[i, a]
                row[j] -= means[a, j]
        for a in range(len(means)):
            for j in range(len(row)):
                means[a, j] += gains[i, a] * row[j]
        scale = 1 / np.sqrt(spreads[i])
        for j in range(len(row)):
            row[j] *= scale


@jit
def solve_whitened(kept: Floats, gains: Floats, spreads: Floats, whitened: Floats) -> Floats:
    """From L⁻¹v to K⁻¹v."""
    alpha, adjoint = np.empty(len(whitened)), np.zeros(kept.shape[1])
    for i in range(len(whitened) - 1, -1, -1):
        alpha[i] = whitened[i] / np.sqrt(spreads[i])
        for a in range(len(adjoint)):
            alpha[i] -= gains[i, a] * adjoint[a]
        for a in range(len(adjoint)):
            adjoint[a] = (adjoint[a] + alpha[i]) * kept[i, a]
    return alpha


@jit
def kernel_sums(times: Floats, alpha: Floats, variances: Floats, rates: Floats) -> Floats:
    """Σⱼ k(tᵢ, tⱼ) αⱼ at each time, by one sweep each way."""
    out = np.zeros(len(times))
    for a in range(len(rates)):
        earlier = later = 0.0
        for i in range(len(times)):
            j = len(times) - 1 - i
            if i:
                earlier *= np.exp(-rates[a] * (times[i] - times[i - 1]))
                later = (later + alpha[j + 1]) * np.exp(-rates[a] * (times[j + 1] - times[j]))
            earlier += alpha[i]
            out[i] += variances[a] * earlier
            out[j] += variances[a] * later
    return out


@jit
def inverse_diagonal(kept: Floats, gains: Floats, spreads: Floats) -> Floats:
    """Of K⁻¹. With it, K⁻¹v gives each row's error when it is left out (de Jong, 1989)."""
    states = kept.shape[1]
    diagonal, adjoint, cross = np.empty(len(spreads)), np.zeros((states, states)), np.empty(states)
    for i in range(len(spreads) - 1, -1, -1):
        diagonal[i] = 1 / spreads[i]
        for a in range(states):
            cross[a] = 0.0
            for b in range(states):
                cross[a] += adjoint[a, b] * gains[i, b]
            diagonal[i] += gains[i, a] * cross[a]
        for a in range(states):
            for b in range(states):
                adjoint[a, b] = (adjoint[a, b] + diagonal[i] - cross[a] - cross[b]) * kept[i, a] * kept[i, b]
    return diagonal
