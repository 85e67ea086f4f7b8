"""The annealing robust radial basis function network of Chuang, Jeng and Lin.

An ε-insensitive SVR gives the nodes. Their weights, centres and widths then descend, one step an epoch, on

    Σ (β/2) ln(1 + e²/β),   with β = k / epoch.

Without a given rate, the same loss weighs the rows of least-squares steps in the weights. Steps in all three
follow, for as long as the errors hold more than noise.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from rsvr.core.common.arrays import Floats
from rsvr.core.common.elementary import decay
from rsvr.core.common.errors import InputError
from rsvr.core.common.jit import jit
from rsvr.core.common.parallel import blocks, parallel_map
from rsvr.core.common.progress import Progress, silent
from rsvr.core.fitting.contract import Fit, Sample
from rsvr.core.fitting.params import Params
from rsvr.core.fitting.published import svr
from rsvr.core.fitting.published.refinement import fit_and_refine
from rsvr.core.fitting.published.reweighting import KNEE, Step, reweighted_steps
from rsvr.core.fitting.published.ridge import Ridge
from rsvr.core.fitting.published.start import Epochs, Start
from rsvr.core.model.network import Network

_WEIGHT, _WIDTH, _CENTRE = 0, 1, slice(2, None)
"""The rows of `nodes`, which holds one node a column."""

_ENTRIES_PER_TASK = 200_000
_ANNEALING_EPOCHS = 5  # by when β is down to the square of the start's knee
_REJECTION = 2.0  # knees; Cauchy's influence fades too slowly to ignore many outliers on one side
_MOST_TRIED_MOVES, _FIRST_DAMPING = 25, 1e-6
_MOST_MOVING_PARAMETERS, _MOST_ENTRIES = 200, 20_000_000
_LONGEST_MOVE = 0.2  # of a node's width
_LEAST_EVIDENCE = 10.0  # twice the log Bayes factor that counts as very strong (Kass and Raftery, 1995)


def check(params: Params, rows: int) -> None:
    params.refuse("arrbfn", "outlier_fraction", "p", "knee", "offset")
    for name, only in (("kernel", "gaussian"), ("loss", "epsilon_insensitive")):
        if (given := params.given.get(name, only)) != only:
            raise InputError(
                f"The method 'arrbfn' takes only the {name} {only!r}. For {given!r}, use 'rsvr'."
            )
    svr.check_solver(params, rows)


def fit(sample: Sample, params: Params, test: Sample | None = None, progress: Progress = silent) -> Fit:
    return fit_and_refine(_refine, sample, params, test, progress)


def _refine(start: Start, params: Params) -> tuple[Params, Epochs]:
    if params.learning_rate is None:
        anneal = params.anneal or _ANNEALING_EPOCHS * (KNEE * start.noise) ** 2
        epochs = _derived_epochs(start, anneal)
    else:
        # Plain steps shrink with β, and stall unless it starts at about the square of the target's range.
        anneal = params.anneal or (6 * start.spread) ** 2
        epochs = _published_epochs(start, anneal, params.learning_rate)
    return params.with_defaults(anneal=anneal), epochs


def _published_epochs(start: Start, anneal: float, rate: float) -> Epochs:
    """One rate for all, in the data's units. The nodes are in units of tau."""
    network, sample, nodes = start.network, start.sample, _nodes_of(start.network)
    points, targets = network.place(sample.X), sample.y - network.bias
    rates = rate / np.r_[1, np.exp(np.log(network.tau).mean()), network.tau][:, None] ** 2
    descent, _ = steepest_descent(nodes, points, targets, sample.weights, anneal)
    for epoch in count(1):
        nodes = nodes + rates * descent
        descent, errors = steepest_descent(nodes, points, targets, sample.weights, anneal / (epoch + 1))
        yield _with_nodes(network, nodes), start.mean(costs(errors, anneal / epoch))


def _derived_epochs(start: Start, anneal: float) -> Epochs:
    """Every epoch's cost is taken at one β, the start's noise variance, so that they can be compared."""

    def trust(errors: Floats, knees: Floats, epoch: int) -> Floats:
        beta = np.maximum(anneal / epoch, knees**2)
        return np.where(np.abs(errors) < _REJECTION * knees, 1 / (1 + errors**2 / beta), 0)

    def steps() -> Iterator[Step]:
        for step in reweighted_steps(start, trust):
            yield step
        if step.goal and step.length > 0.5:  # or else the rows have not borne out the trust
            yield from _node_moves(step, start, step.goal.weights, step.goal.count)

    for step in steps():
        yield step.network, start.mean(costs(step.errors, start.noise**2))


def _node_moves(step: Step, start: Start, weights: Floats, rows: float) -> Iterator[Step]:
    """Levenberg-Marquardt steps, δ = (JᵀWJ + μ)⁻¹ JᵀW e, in the heaviest nodes' weights, widths and centres.

    The damping μ is at least what the evidence asks for. The steps end when it finds only noise.
    """
    sample, nodes = start.sample, _nodes_of(step.network)
    parameters = min(_MOST_MOVING_PARAMETERS, _MOST_ENTRIES // len(sample))
    moving = np.argsort(-np.abs(nodes[_WEIGHT]))[: parameters // len(nodes)]
    points, damping = step.network.place(sample.X), _FIRST_DAMPING
    for _ in range(_MOST_TRIED_MOVES if len(moving) else 0):
        slopes, errors = jacobian(nodes[:, moving], points), step.errors / start.spread
        sizes = np.sqrt(weights @ slopes**2)
        sizes += 1e-3 * sizes.mean()  # a node that no row reaches stays put
        ridge = Ridge.solve(slopes / sizes, errors, weights, rows, [np.eye(len(sizes))], damping)
        if not ridge.deviance < rows * np.log(weights @ errors**2) - _LEAST_EVIDENCE:
            return
        move = np.zeros_like(nodes)
        move[:, moving] = (start.spread * ridge.coefficients / sizes).reshape(len(nodes), -1)
        network = _with_nodes(step.network, nodes + move)
        short = np.abs(move[_WIDTH:] / nodes[_WIDTH]).max() < _LONGEST_MOVE
        after = sample.y - network.predict(sample.X) if short else step.errors
        if weights @ after**2 < weights @ step.errors**2:
            nodes, step, damping = nodes + move, replace(step, network=network, errors=after), damping / 10
            yield step
        else:
            damping *= 10


def jacobian(nodes: Floats, points: Floats) -> Floats:
    """For each point, the slope of the prediction in each entry of `nodes`, flattened."""
    offsets = (points[:, :, None] - nodes[_CENTRE]) / nodes[_WIDTH]
    squares = np.sum(offsets**2, axis=1, keepdims=True)
    values = np.exp(-squares / 2)
    pull = values * nodes[_WEIGHT] / nodes[_WIDTH]
    return np.concatenate([values, pull * squares, pull * offsets], axis=1).reshape(len(points), -1)


def _nodes_of(network: Network) -> Floats:
    return np.vstack([network.weights, np.ones(network.centre_count), network.columns])


def _with_nodes(network: Network, nodes: Floats) -> Network:
    return replace(network, weights=nodes[_WEIGHT], sharpness=nodes[_WIDTH] ** -2, columns=nodes[_CENTRE])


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
