"""Support vector regression: minimise ½‖θ‖² + C Σ weightᵢ loss(eᵢ)."""

from dataclasses import replace

import numpy as np

from rsvr.core.common.arrays import Floats, spread_rows
from rsvr.core.common.errors import FitError
from rsvr.core.common.progress import Progress, silent
from rsvr.core.common.scales import feature_scales, robust_scale, tamed_weights, target_scale
from rsvr.core.fitting.contract import Fit, Sample
from rsvr.core.fitting.params import Params
from rsvr.core.fitting.solvers.choice import check_size, solve
from rsvr.core.fitting.solvers.losses import Loss
from rsvr.core.fitting.solvers.problem import Problem, Solution
from rsvr.core.model.function import Function
from rsvr.core.model.kernels import Kernel
from rsvr.core.model.kinds import KernelName
from rsvr.core.model.network import Network

# The defaults, in spreads of the target.
_C, _EPSILON, _KNEE = 4.0, 0.05, 0.2
_USUAL_TOLERANCE, _TIGHT_TOLERANCE = 1e-3, 1e-6
_STIFF_C, _STIFF_TOLERANCE = 0.4, 0.02

_STIFF_WIDTH = 1.5  # times the derived one
_MOST_TIGHT_ROWS, _MOST_STIFF_ROWS = 500, 1000
_TANH_OFFSET = -1.0  # below zero the kernel is nearly positive definite (Lin and Lin, 2003)
_WIDTHS: dict[KernelName, float] = {"gaussian": 1.7, "matern": 2.7, "exponential": 5.0, "bspline": 2.9}
"""At these relative widths, the local kernels reach about equally far."""

_FARTHEST = 1e30  # feature spreads
_LARGEST = 1e100  # squares and their sums stay finite


def check(params: Params, rows: int) -> None:
    params.refuse("svr", "learning_rate", "epochs", "tolerance", "outlier_fraction", "anneal")
    check_solver(params, rows)


def check_solver(params: Params, rows: int) -> None:
    check_size(params.kernel or "gaussian", params.implied_loss, params.p or 2, rows)


def fit(sample: Sample, params: Params, test: Sample | None = None, progress: Progress = silent) -> Fit:
    origin, spreads = feature_scales(sample.X)
    sample = within_reach(sample, origin, spreads)
    rows, features = sample.X.shape
    name, has_bias = params.kernel or "gaussian", params.bias != "none"
    kernel = Kernel(name, _TANH_OFFSET if name == "tanh" and params.offset is None else params.offset or 0.0)
    tau = np.full(features, params.tau or _tau(sample.X, origin, spreads, name), float)

    centre, unit = target_scale(sample.y)
    loss = _loss(params, unit)
    tolerance = params.solver_tolerance or unit * (
        _TIGHT_TOLERANCE if rows <= _MOST_TIGHT_ROWS else _USUAL_TOLERANCE
    )
    if not has_bias:
        centre, unit = 0.0, float(np.hypot(centre, unit))  # the kernels must carry the level too
    with np.errstate(all="ignore"):
        unit_of_C = np.float64(unit) ** (2 - loss.degree)
        C = params.C or float(_C * unit_of_C / tamed_weights(sample.weights).mean())
        points, targets = np.ascontiguousarray((sample.X - origin) / tau), (sample.y - centre) / unit
        costs = C / unit_of_C * sample.weights
        _require_in_range(points, "the features and tau")
        _require_in_range(np.r_[targets, unit, 1 / unit], "the target")
        _require_in_range(costs + 1 / costs, "C and the weights")

    problem = Problem(kernel, points, targets, costs, loss.in_units_of(unit), has_bias, tolerance / unit)
    solution = solve(problem, progress)
    _require_in_range(solution.coefficients, "C")
    support = solution.coefficients != 0
    weights, bias = unit * solution.coefficients[support], centre + unit * solution.bias
    network = Network.plain(kernel, origin, tau, points[support], weights, bias)
    if params.bias == "midrange":
        errors = sample.y - network.predict(sample.X)
        network = replace(network, bias=bias + float(errors.min() + errors.max()) / 2)
    progress("solve", 1.0)

    used = params.with_defaults(
        kernel=name,
        tau=tau.tolist(),
        offset=kernel.offset if name == "tanh" else None,
        C=C,
        loss=loss.name,
        **loss.parameters,
        bias="solved",
        solver_tolerance=tolerance,
    )
    return Fit(Function.of(network), network, used, warnings=_warnings(solution))


def within_reach(sample: Sample, origin: Floats, spreads: Floats) -> Sample:
    """Without the rows that lie so far out that they say nothing of the rest, and would overflow a kernel."""
    near = np.flatnonzero((np.abs(sample.X / _FARTHEST - origin / _FARTHEST) <= spreads).all(axis=1))
    return sample.take(near) if 0 < len(near) < len(sample) else sample


def derived_tau(X: Floats, kernel: KernelName) -> Floats:
    return _tau(X, *feature_scales(X), kernel)


def stiff(sample: Sample) -> Network:
    """A wider and more regularised SVR, which does not follow a few wrong rows side by side."""
    few = sample.take(spread_rows(len(sample), _MOST_STIFF_ROWS))
    spread = robust_scale(few.y)
    params = Params(
        tau=(_STIFF_WIDTH * derived_tau(few.X, "gaussian")).tolist(),
        C=_STIFF_C * spread,
        solver_tolerance=_STIFF_TOLERANCE * spread,
    )
    weights = tamed_weights(few.weights)
    return fit(replace(few, weights=weights / weights.mean()), params).start


def _tau(X: Floats, origin: Floats, spreads: Floats, kernel: KernelName) -> Floats:
    return spreads * _width(kernel, len(X), _dimension(X, origin, spreads))


def _warnings(solution: Solution) -> list[str]:
    if solution.stop == "converged":
        return []
    problem = (
        "The kernel is far from positive definite on these rows, so the SVR fits them badly."
        if solution.stop == "indefinite kernel"
        else f"The SVR's solver stopped early, at its {solution.stop}, so the fit has not converged."
    )
    return [f"{problem} Try a smaller C, or leave tau out to have a width derived for each feature."]


def _dimension(X: Floats, origin: Floats, spreads: Floats) -> float:
    """The columns, each counted by what it adds to distances: a rare category's adds little."""
    distances = np.minimum(np.abs(X[spread_rows(len(X), 2000)] - origin), 2 * spreads) / spreads
    return max(float(np.minimum(1.25 * np.mean(distances**2, axis=0), 1).sum()), 1.0)


def _width(kernel: KernelName, rows: int, features: float) -> float:
    """In feature spreads. Distances grow with the features; more rows support more detail (Scott's rule)."""
    if kernel not in _WIDTHS:
        # Inner products stay small, where tanh is nearly positive definite.
        return float((3 if kernel == "tanh" else 1) * np.sqrt(features))
    return float(_WIDTHS[kernel] * features**1.5 / (features + 1) * rows ** (-1 / (features + 4)))


def _loss(params: Params, spread: float) -> Loss:
    name = params.implied_loss
    if name == "epsilon_insensitive":
        return Loss(name, epsilon=_EPSILON * spread if params.epsilon is None else params.epsilon)
    return Loss(name, p=params.p or 2.0, knee=params.knee or _KNEE * spread if name == "piecewise" else 0.0)


def _require_in_range(values: Floats, cause: str) -> None:
    if not np.abs(values).max() < _LARGEST:
        raise FitError(f"The fit's numbers overflow. Look for extreme values in {cause}.")
