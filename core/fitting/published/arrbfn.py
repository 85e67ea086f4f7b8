"""The annealing robust radial basis function network of Chuang, Jeng and Lin.

An ε-insensitive SVR gives the nodes. Their weights, centres and widths then descend, one step an epoch, on

    Σ (β/2) ln(1 + e²/β),   with β = k / epoch.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import count

import numpy as np

from rsvr.core.common.arrays import Floats
from rsvr.core.common.errors import InputError
from rsvr.core.common.jit import jit
from rsvr.core.common.parallel import blocks, parallel_map
from rsvr.core.common.progress import Progress, silent
from rsvr.core.fitting.contract import Fit, Sample
from rsvr.core.fitting.params import Params
from rsvr.core.fitting.published import svr
from rsvr.core.fitting.published.refinement import fit_and_refine
from rsvr.core.fitting.published.start import Epochs, Start
from rsvr.core.model.kernels import decay

_WEIGHT, _WIDTH, _CENTRE = 0, 1, slice(2, None)
"""The rows of `nodes`, which holds one node a column."""

_ENTRIES_PER_TASK = 200_000
_ANNEALING_EPOCHS = 250
_LONGEST_MOVE = 0.03  # of a node's width, in one epoch
_MEAN_MEMORY, _SQUARE_MEMORY = 0.9, 0.99

Stepper = Callable[[Floats, Floats], None]
"""Moves the nodes, given the direction of steepest descent."""


def check(params: Params, rows: int) -> None:
    params.refuse("arrbfn", "outlier_fraction", "p", "knee", "offset")
    for name, only in (("kernel", "gaussian"), ("loss", "epsilon_insensitive")):
        if (given := params.given.get(name, only)) != only:
            raise InputError(
                f"The method 'arrbfn' takes only the {name} {only!r}. For {given!r}, use 'rsvr'."
            )
    svr.check_solver(params, rows)


def fit(sample: Sample, params: Params, test: Sample | None = None, progress: Progress = silent) -> Fit:
    return fit_and_refine(_epochs, _derive, sample, params, test, progress)


def _derive(start: Start, params: Params) -> Params:
    if params.learning_rate is None:
        # β comes down to the noise's variance by this epoch.
        epoch = min(_ANNEALING_EPOCHS, 2 * (params.epochs or start.affordable_epochs))
        return params.with_defaults(anneal=epoch * start.noise**2)
    # Plain steps shrink with β, and stall unless it starts at about the square of the target's range.
    return params.with_defaults(anneal=(6 * start.spread) ** 2)


def _epochs(start: Start, params: Params) -> Epochs:
    network, sample, anneal = start.network, start.sample, params.anneal or 1.0
    points, targets = network.place(sample.X), sample.y - network.bias
    nodes = np.vstack([network.weights, np.ones(network.centre_count), network.columns])
    step = (
        _scaled_steps(start)
        if params.learning_rate is None
        else _plain_steps(params.learning_rate, network.tau)
    )
    descent, _ = steepest_descent(nodes, points, targets, sample.weights, anneal)
    for epoch in count(1):
        step(nodes, descent)
        descent, errors = steepest_descent(nodes, points, targets, sample.weights, anneal / (epoch + 1))
        cost = np.average(costs(errors, anneal / epoch), weights=sample.weights)
        weights, sharpness, columns = nodes[_WEIGHT].copy(), nodes[_WIDTH] ** -2, nodes[_CENTRE].copy()
        yield replace(network, weights=weights, sharpness=sharpness, columns=columns), float(cost)


def _plain_steps(rate: float, tau: Floats) -> Stepper:
    """As published: one rate for all, in the data's units. The nodes are in units of tau."""
    rates = rate / np.r_[1, np.exp(np.log(tau).mean()), tau][:, None] ** 2

    def step(nodes: Floats, descent: Floats) -> None:
        nodes += rates * descent

    return step


def _scaled_steps(start: Start) -> Stepper:
    """AMSGrad (Reddi, Kale and Kumar, 2018), at rates that move a prediction by about the noise.

    Each parameter's step is divided by the peak size of its gradient. Dividing by the recent size, as Adam
    does, would keep the nodes jittering, and let rounding decide where they end.
    """
    network, X = start.network, start.sample.X[:: 1 + len(start.sample) // 256]

    def mean_sum(weights: Floats) -> float:
        return float(replace(network, weights=weights, bias=0.0).predict(X).mean())

    overlap, pull = mean_sum(np.ones(network.centre_count)), mean_sum(np.abs(network.weights) / start.noise)
    rates = np.full((len(network.tau) + 2, 1), 1 / max(pull / 3, 1 / _LONGEST_MOVE))
    rates[_WEIGHT] = start.noise / max(overlap, 1)
    mean, square, peak = np.zeros((3, len(rates), network.centre_count))
    epochs = count(1)

    def step(nodes: Floats, descent: Floats) -> None:
        epoch = next(epochs)
        mean[:] += (1 - _MEAN_MEMORY) * (descent - mean)
        square[:] += (1 - _SQUARE_MEMORY) / (1 - _SQUARE_MEMORY**epoch) * (descent**2 - square)
        np.maximum(peak, square, out=peak)
        size = np.sqrt(peak)
        size += 0.01 * size.mean(axis=1, keepdims=True) + 1e-300  # a node that no row reaches stays put
        moves = rates * mean / size
        moves[_WIDTH] = nodes[_WIDTH] * np.expm1(moves[_WIDTH])  # by a factor, so widths stay positive
        nodes += moves

    return step


def costs(errors: Floats, beta: float) -> Floats:
    return beta / 2 * np.log1p(errors**2 / beta)


def steepest_descent(
    nodes: Floats, points: Floats, targets: Floats, row_weights: Floats, beta: float
) -> tuple[Floats, Floats]:
    """The summed cost's negative gradient, shaped like `nodes`, and each row's error."""
    errors = np.empty(len(targets))
    tasks = blocks(len(targets), max(_ENTRIES_PER_TASK // nodes.shape[1], len(targets) // 8, 1))
    sums = parallel_map(
        lambda rows: _influence_sums(
            nodes, points[rows], targets[rows], row_weights[rows], beta, errors[rows]
        ),
        tasks,
    )
    descent: Floats = np.sum(sums, axis=0)
    descent[_WIDTH] *= nodes[_WEIGHT] / nodes[_WIDTH] ** 3
    descent[_CENTRE] = (
        (descent[_CENTRE] - nodes[_CENTRE] * descent[_WEIGHT]) * nodes[_WEIGHT] / nodes[_WIDTH] ** 2
    )
    return descent, errors


@jit
def _influence_sums(
    nodes: Floats, points: Floats, targets: Floats, row_weights: Floats, beta: float, errors: Floats
) -> Floats:
    """For each node, the sums over rows of ψK, of ψK r² and of ψK x. It fills `errors` on the way."""
    features, size = points.shape[1], nodes.shape[1]
    sums, squares, values, falloff = np.zeros(nodes.shape), np.empty(size), np.empty(size), np.empty(size)
    for j in range(size):
        falloff[j] = 0.5 / nodes[_WIDTH, j] ** 2
    for i in range(len(points)):
        squares[:] = 0
        for k in range(features):
            coordinate = points[i, k]
            for j in range(size):
                squares[j] += (coordinate - nodes[2 + k, j]) ** 2
        error = targets[i]
        for j in range(size):
            values[j] = decay(falloff[j] * squares[j])
            error -= nodes[_WEIGHT, j] * values[j]
        errors[i] = error
        influence = row_weights[i] * error / (1 + error * error / beta)
        for j in range(size):
            sums[_WEIGHT, j] += influence * values[j]
            sums[_WIDTH, j] += influence * values[j] * squares[j]
        for k in range(features):
            moment = influence * points[i, k]
            for j in range(size):
                sums[2 + k, j] += moment * values[j]
    return sums
