"""Sequential minimal optimisation, for the losses whose dual is a quadratic programme."""

import math

import numpy as np

from rsvr.core.arrays import Floats, Indices
from rsvr.core.parallel import blocks, parallel_map
from rsvr.core.progress import Progress, silent
from rsvr.core.solvers.pair_steps import self_similarity, subtract_rows, take_steps, thresholds
from rsvr.core.solvers.problem import Problem, Solution, Stop

T = dict(new=512, most=4096, frac=0.1, omega=1.0, grow=0.5)
COUNT = dict(rounds=0, inner=0, cache=0, outer=0)


def solve(problem: Problem, progress: Progress = silent) -> Solution:
    state = _State(problem)
    stop: Stop = "step limit"
    steps = 0
    while steps < 5_000_000:
        rise, fall = thresholds(state.coefficients, state.bounds, problem.loss.epsilon)
        up, down = state.residuals - rise, state.residuals - fall
        top, bottom = up.max(), down.min()
        if not problem.has_bias:
            top, bottom = max(top, 0), min(bottom, 0)
        gap = top - bottom
        level = (top + bottom) / 2 if problem.has_bias else 0.0
        if gap < problem.tolerance:
            stop = "converged"
            break
        progress("solve", min(1, math.log(problem.tolerance) / math.log(problem.tolerance / (1 + gap)) / 2))
        rows = _working_set(up, down)
        steps += 1 + state.improve(rows, level, rise, fall, max(0.9 * problem.tolerance, T["frac"] * min(gap, 4)))
    return Solution(state.coefficients, float(level), stop, float(gap), steps)


def _working_set(up: Floats, down: Floats) -> Indices:
    free = up == down
    count = np.count_nonzero(free)
    half = int(max(T["new"], T["grow"] * count)) // 2
    if count + 2 * half >= len(up) and len(up) <= T["most"]:
        return np.arange(len(up))
    if count + 2 * half > T["most"]:
        free[:] = False
        half = int(T["most"]) // 2
    chosen = free.copy()
    chosen[np.argpartition(np.where(free, np.inf, -up), half)[:half]] = True
    chosen[np.argpartition(np.where(free, np.inf, down), half)[:half]] = True
    return np.flatnonzero(chosen)


class _State:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.kernel = problem.kernel.code, problem.kernel.offset
        noise = 6e-8 * math.sqrt(len(problem.costs)) * problem.costs.max()
        single = noise < problem.tolerance and problem.loss.bounded and np.abs(problem.points).max() < 1e4
        self.points = np.ascontiguousarray(problem.points, np.float32 if single else np.float64)
        self.columns = np.ascontiguousarray(self.points.T)
        self.ridge = problem.loss.softness / problem.costs
        self.diagonal = self_similarity(*self.kernel, self.points) + self.ridge
        self.bounds = problem.bounds
        self.coefficients = np.zeros(len(self.points))
        self.residuals = problem.targets.copy()

    def improve(self, rows: Indices, level: float, rise: Floats, fall: Floats, tolerance: float) -> int:
        real, size = self.points.dtype, len(rows) + (not self.problem.has_bias)

        def local(values: Floats, dtype: np.dtype, slack: float = 0.0) -> Floats:  # type: ignore
            return np.append(values, slack)[:size].astype(dtype)

        points = self.points[rows]
        cache, cached = np.empty((size, size), real), np.arange(size) >= len(rows)
        cache[len(rows) :] = cache[:, len(rows) :] = 0
        after = local(self.coefficients[rows], np.dtype(float))
        steps, _ = take_steps(
            *self.kernel, points, np.ascontiguousarray(points.T), cache, cached,
            local(self.diagonal[rows], real), local(np.clip(self.residuals[rows] - level, -1e12, 1e12), real),
            local(rise[rows], real), local(fall[rows], real), after,
            local(self.bounds[rows], np.dtype(float), np.inf), self.problem.loss.epsilon, tolerance, 200_000, T["omega"],
        )  # fmt: skip
        change = after[: len(rows)] - self.coefficients[rows]
        self.coefficients[rows] = after[: len(rows)]
        self.residuals[rows] -= self.ridge[rows] * change
        sources, amounts = points[change != 0], change[change != 0]
        parallel_map(
            lambda part: subtract_rows(*self.kernel, sources, amounts, self.columns, part.start, self.residuals[part]),
            blocks(len(self.residuals), 2048),
        )
        COUNT["rounds"] += 1
        COUNT["inner"] += steps * size
        COUNT["cache"] += int(cached.sum()) * size
        COUNT["outer"] += len(amounts) * len(self.residuals)
        return steps
