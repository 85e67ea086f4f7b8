"""cvxopt's interior-point method: any loss at any conditioning, with the whole kernel matrix in memory.

Each coefficient is split as β = size · (α - α*), with both parts positive, which makes the dual smooth.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from cvxopt import matrix, solvers, spmatrix
from scipy.linalg import LinAlgError, cho_factor, cho_solve, eigh

from rsvr.core.common.arrays import Floats
from rsvr.core.common.progress import Progress, silent
from rsvr.core.fitting.solvers.problem import Problem, Solution

_OPTIONS = {"maxiters": 150, "abstol": 1e-30, "reltol": 1e-9, "feastol": 1e-8, "show_progress": False}
_USUAL_STEPS = 25
_SIGNS = np.array([[1.0], [-1.0]])


def solve(problem: Problem, progress: Progress = silent) -> Solution:
    count = len(problem.targets)
    if not problem.targets.any():
        return Solution(np.zeros(count), 0.0, "converged", 0)
    gram, basis = problem.kernel.matrix(problem.points, problem.points), None
    if problem.indefinite:
        # Only the directions in which the kernel is positive make a convex problem.
        values, vectors = eigh(gram, overwrite_a=True)
        basis = vectors[:, values > 0]
        gram = basis * values[values > 0] @ basis.T
    dual = _SplitDual(problem, gram, progress)
    balance = {"A": matrix(np.repeat(_SIGNS.T, count, axis=1)), "b": matrix(0.0)} if problem.has_bias else {}
    result = solvers.cp(dual.evaluate, *dual.box(), kktsolver=dual.factor, options=_OPTIONS, **balance)

    coefficients = dual.size * np.subtract(*_parts(result["x"]))
    if basis is not None:
        coefficients = basis @ (coefficients @ basis)
    # An interior point is never quite 0.
    coefficients[np.abs(coefficients) * np.abs(gram).max(axis=0) < problem.tolerance / count] = 0
    bias = result["y"][0] * dual.slope_unit if problem.has_bias else 0.0
    if result["status"] == "optimal":
        return Solution(coefficients, bias, "converged", dual.steps)
    stalled = dual.steps < _OPTIONS["maxiters"]
    return Solution(coefficients, bias, "precision limit" if stalled else "step limit", dual.steps)


def _parts(column: Any) -> Floats:
    """A view of one of cvxopt's columns, with a row for α and one for α*."""
    return np.asarray(column).reshape(2, -1)


class _SplitDual:
    """The objective. cvxopt stalls unless its variables and value are scaled to at most about 1."""

    def __init__(self, problem: Problem, gram: Floats, progress: Progress) -> None:
        self._problem, self._gram, self._progress = problem, gram, progress
        largest = float(np.abs(problem.targets).max())
        self.size = float(problem.costs.max()) * max(largest, 1) ** (min(problem.loss.degree, 2) - 1)
        self.slope_unit = len(gram) * (largest + self.size * float(gram.diagonal().mean()))
        self._shares = problem.costs / self.size
        self.steps = 0

    def box(self) -> tuple[Any, Any]:
        """G and h of the bounds Gx ≤ h."""
        variables, sides = 2 * len(self._gram), 2 if self._problem.loss.bounded else 1
        limits = np.r_[np.zeros(variables), self._shares, self._shares][: sides * variables]
        rows = np.arange(len(limits))
        return spmatrix(np.where(rows < variables, -1.0, 1.0), rows, rows % variables), matrix(limits)

    def evaluate(self, x: Any = None, z: Any = None) -> Any:
        """cvxopt's F: the start; or the value, the gradient and, given `z`, the Hessian as a product."""
        if x is None:
            return 0, matrix(np.tile(self._shares / 2, 2))
        parts, loss, targets = _parts(x), self._problem.loss, self._problem.targets
        if parts.min() <= 0 or (slopes := self._slopes(parts)).max() > 1e100:
            return None
        fitted = self._fitted(parts)
        value = np.sum(parts * (_SIGNS * (fitted / 2 - targets) + loss.epsilon + slopes / loss.q))
        gradient = _SIGNS * (fitted - targets) + loss.epsilon + slopes
        derivatives = float(value / self.slope_unit), matrix(gradient.reshape(1, -1) / self.slope_unit)
        if z is None:
            return derivatives
        weight, curvature = z[0] / self.slope_unit, self._curvature(parts)

        def hessian(u: Any, v: Any, alpha: float = 1.0, beta: float = 0.0) -> None:
            product = _SIGNS * self._fitted(_parts(u)) + curvature * _parts(u)
            _parts(v)[:] = alpha * weight * product + beta * _parts(v)

        return *derivatives, hessian

    def factor(self, x: Any, z: Any, scaling: Any) -> Callable[[Any, Any, Any], None]:
        """cvxopt's KKT solver. Eliminating the bounds and the split leaves one equation for each row."""
        self.steps += 1
        self._progress("solve", self.steps / (self.steps + _USUAL_STEPS))
        count, weight = len(self._gram), z[0] / self.slope_unit
        barrier = np.array(scaling["di"]).reshape(-1, 2, count)
        sides = np.array([-1.0, 1.0])[: len(barrier), None, None]
        give = 1 / (weight * self._curvature(_parts(x)) + np.sum(barrier**2, axis=0))
        total_give = give.sum(axis=0)
        system = weight * self.size * self._gram
        system[np.diag_indices(count)] += 1 / total_give + 1e-15 * system.trace()
        try:
            factor = cho_factor(system.T, overwrite_a=True, check_finite=False)
        except LinAlgError as error:
            raise ArithmeticError from error  # at which cvxopt stops, with its last point
        response = cho_solve(factor, np.ones(count), check_finite=False)

        def step(x: Any, y: Any, z: Any) -> None:
            slack = np.asarray(z).reshape(barrier.shape)
            push = _parts(x) + np.sum(sides * barrier**2 * slack, axis=0)
            change = cho_solve(factor, np.subtract(*give * push) / total_give, check_finite=False)
            if len(y):
                y[0] = float((change.sum() - y[0]) / response.sum())
                change -= y[0] * response
            _parts(x)[:] = (give.prod(axis=0) * push.sum(axis=0) + _SIGNS * give * change) / total_give
            slack[:] = barrier * (sides * _parts(x) - slack)

        return step

    def _fitted(self, parts: Floats) -> Floats:
        return np.asarray(self.size * (self._gram @ (parts[0] - parts[1])))

    def _slopes(self, parts: Floats) -> Floats:
        loss = self._problem.loss
        with np.errstate(over="ignore"):
            return np.asarray(loss.softness * (parts / self._shares) ** (loss.q - 1))

    def _curvature(self, parts: Floats) -> Floats:
        return (self._problem.loss.q - 1) * self._slopes(parts) / parts
