"""Sequential minimal optimisation, for the losses whose dual is a quadratic programme.

Each round shrinks the problem to a working set: the rows whose coefficients are free, and some that violate
the optimality conditions. Pair steps solve that part, and then all cores carry the net change to the other
rows' residuals. The working set's matrix and the cache of whole kernel rows are both bounded.
"""

import math
from typing import Any

import numpy as np

from rsvr.core.common.arrays import Floats, Indices, Mask
from rsvr.core.common.progress import Progress, silent
from rsvr.core.fitting.solvers import pair_steps
from rsvr.core.fitting.solvers.kernel_rows import KernelRows, self_similarity
from rsvr.core.fitting.solvers.losses import Loss
from rsvr.core.fitting.solvers.pair_steps import WorkingSet
from rsvr.core.fitting.solvers.problem import Problem, Solution, Stop
from rsvr.core.model.kernels import Kernel, Reals

_SLOTS_A_PASS = 32  # of a vectorised loop; a remainder would run one slot at a time
_MOST_ROWS = pair_steps.MAX_ROWS - _SLOTS_A_PASS
_NEW_ROWS = 512
_GAP_KEPT = 0.1  # by each round; solving a working set further is wasted when the set changes
_WORK_BETWEEN_REPORTS = 100_000_000


def solve(problem: Problem, progress: Progress = silent, most_rows: int = _MOST_ROWS) -> Solution:
    """`most_rows` bounds the working set, whose matrix by default takes up to 270 MB in single precision."""
    dual, count, random = _Dual(problem, most_rows), len(problem.targets), np.random.default_rng(0)
    steps, step_limit, done = 0, max(200_000, 2000 * count), 0.0
    while dual.gap >= (attainable := max(problem.tolerance, dual.rounding())) and steps < step_limit:
        if count <= min(2 * _NEW_ROWS, most_rows):
            rows, aim = np.arange(count), 0.0
        else:
            rows, aim = _choose_rows(dual, most_rows, random), _GAP_KEPT * min(dual.gap, 4.0)
        done = max(done, _share_done(dual, attainable))
        working_set, steps_before = dual.shrink(rows), steps
        taken = chunk = min(_WORK_BETWEEN_REPORTS // len(rows), step_limit // 20)
        while taken == chunk and steps < step_limit:
            progress("solve", 1 - (1 - done) / (1 + steps / (30 * count)))
            taken = pair_steps.take_steps(working_set, max(aim, 0.9 * attainable), chunk)
            steps += taken
        if steps == steps_before:
            break
        dual.absorb(rows, working_set)
    early: Stop = "step limit" if steps >= step_limit else "precision limit"
    return Solution(
        dual.coefficients, dual.bias, "converged" if dual.gap < problem.tolerance else early, steps
    )


def warm_up() -> None:
    """Run the compiled loops in both precisions. It starts no thread."""
    x = np.linspace(-1, 1, 24)
    for tolerance in (1e-2, 1e-8):
        loss = Loss("epsilon_insensitive", epsilon=0.1)
        solve(
            Problem(Kernel("gaussian"), x[:, None], x, np.ones(len(x)), loss, True, tolerance), most_rows=16
        )


def _choose_rows(dual: "_Dual", most: int, random: np.random.Generator) -> Indices:
    """The free rows, and as many rows that would rise as would fall."""
    up, down, free = dual.up, dual.down, np.flatnonzero(dual.free)
    each_way = min(max(_NEW_ROWS, len(free) // 2), most // 4, len(up) - 1) // 2
    room = most - 2 * each_way - 2
    chosen = np.zeros(len(up), bool)
    chosen[free if len(free) <= room else random.choice(free, room, replace=False)] = True
    level = up[free].mean() if len(free) else 0.0
    # The worst violators are neighbours, and one step satisfies many of them. A lottery spreads the choice.
    luck = np.square(np.square(np.square(random.random(len(up)))))
    for violation in (up - level, level - down):
        worst = violation.argmax()
        priority = np.where(chosen, -np.inf, np.minimum(violation, np.maximum(violation, 0) * luck))
        chosen[np.argpartition(-priority, each_way)[:each_way]] = chosen[worst] = True
    return np.flatnonzero(chosen)


def _share_done(dual: "_Dual", tolerance: float) -> float:
    """An estimate: first most rows settle, and then the gap closes."""
    settled = float(np.mean(np.maximum(dual.up, -dual.down) < min(dual.gap, 1) / 20))
    closed = 1 - math.log(dual.gap / tolerance) / math.log(2 + (dual.gap + 1) / tolerance)
    return (settled**2 + closed) / 2


class _Dual:
    """The coefficients so far, and every row's residual under them."""

    def __init__(self, problem: Problem, most_rows: int) -> None:
        self._problem = problem
        self._kernel = problem.kernel.code, problem.kernel.offset
        self._ridge = problem.loss.softness / problem.costs
        similarity = self_similarity(*self._kernel, problem.points)
        self._reach = np.sqrt(np.abs(similarity))
        self._diagonal = similarity + self._ridge
        single = _single_precision_serves(problem, self._diagonal.max())
        self._real: Any = np.float32 if single else np.float64
        self._points: Reals = np.ascontiguousarray(problem.points, self._real)
        self._kernel_rows = KernelRows(problem.kernel, self._points)
        # One buffer serves every round; only the pages that are touched take memory.
        self._cache: Reals = np.empty(_slots(min(len(similarity), most_rows)) ** 2, self._real)
        self._bounds = problem.bounds
        self.coefficients = np.zeros(len(similarity))
        self.bias = 0.0
        self._residuals = problem.targets.copy()
        self._measure()

    def _measure(self) -> None:
        """Set the bias. A row would rise if its `up` is positive, and fall if its `down` is negative."""
        epsilon = self._problem.loss.epsilon
        self._rise, self._fall = pair_steps.thresholds(self.coefficients, self._bounds, epsilon)
        up, down = self._residuals - self._rise, self._residuals - self._fall
        top, bottom = float(up.max()), float(down.min())
        if self._problem.has_bias:
            self.gap = top - bottom
            # The midpoint would follow one wild target, and take the residuals' precision with it.
            self.bias = (top + bottom) / 2 if self.gap < 1 else min(max(self.bias, bottom), top)
        else:
            self.gap = max(top, 0) - min(bottom, 0)
        self.up, self.down = up - self.bias, down - self.bias

    @property
    def free(self) -> Mask:
        """The rows whose coefficients are neither 0 nor at a bound."""
        return np.asarray((self.coefficients != 0) & (np.abs(self.coefficients) < self._bounds))

    def rounding(self) -> float:
        """The size of the rounding errors in the residuals."""
        terms = np.abs(self.coefficients) @ self._reach * self._reach.mean()
        return float(np.finfo(float).eps * (terms + 8 * abs(self.bias) + 8))

    def shrink(self, rows: Indices) -> WorkingSet:
        size, real, epsilon = _slots(len(rows)), self._real, self._problem.loss.epsilon

        def padded(values: Floats, filler: float, dtype: Any = real) -> Any:
            out = np.full(size, filler, dtype)
            out[: len(rows)] = values[rows]
            return out

        points = self._points[rows]
        part = WorkingSet(
            *self._kernel,
            points=points,
            columns=np.ascontiguousarray(points.T),
            cache=self._cache[: size * size].reshape(size, size),
            cached=np.zeros(size, bool),
            diagonal=padded(self._diagonal, 0),
            residuals=padded(self._residuals - self.bias, epsilon),
            rise=padded(self._rise, np.inf),
            fall=padded(self._fall, -np.inf),
            coefficients=padded(self.coefficients, 1e300, float),
            bounds=padded(self._bounds, np.inf, float),
            epsilon=epsilon,
        )
        if not self._problem.has_bias:
            # With no bias, Σβ is free. A spare slot that gives and takes any amount at no cost allows that.
            part.rise[-1] = part.fall[-1] = epsilon
        return part

    def absorb(self, rows: Indices, part: WorkingSet) -> None:
        """Take over a working set's coefficients, and bring all residuals up to date."""
        change = part.coefficients[: len(rows)] - self.coefficients[rows]
        self.coefficients[rows] = part.coefficients[: len(rows)]
        if len(rows) == len(self._residuals):
            self._residuals = part.residuals[: len(rows)].astype(float) + self.bias
        else:
            self._residuals[rows] -= self._ridge[rows] * change
            self._kernel_rows.subtract(
                rows[change != 0], change[change != 0], self._residuals, keep=self.free
            )
        self._measure()


def _slots(rows: int) -> int:
    """Whole passes, with at least one slot to spare."""
    return (rows // _SLOTS_A_PASS + 1) * _SLOTS_A_PASS


def _single_precision_serves(problem: Problem, largest_kernel_value: float) -> bool:
    """Whether the kernel's rounding errors, summed over the rows, stay under the tolerance."""
    largest_target = np.abs(problem.targets).max()
    largest_term = (
        problem.costs.max() * largest_kernel_value * (1 if problem.loss.bounded else largest_target)
    )
    noise = 2.0**-24 * (math.sqrt(len(problem.costs)) * largest_term + 100)
    return bool(noise < problem.tolerance and largest_target < 1e12 and np.abs(problem.points).max() < 1e4)
