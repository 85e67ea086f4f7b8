"""Which solver takes which problem."""

from dataclasses import replace
from importlib.util import find_spec

from rsvr.core.common.errors import InputError
from rsvr.core.common.progress import Progress, span
from rsvr.core.fitting.params import LossName
from rsvr.core.fitting.solvers import smo
from rsvr.core.fitting.solvers.problem import Problem, Solution
from rsvr.core.model.kinds import KernelName

MOST_INTERIOR_ROWS = 4000
MOST_SMO_ROWS = 200_000
_MOST_RETRIED_ROWS = 2000


def check_size(kernel: KernelName, loss: LossName, p: float, rows: int) -> None:
    """Refuse a table that its solver would not finish."""
    if rows > MOST_SMO_ROWS:
        raise InputError(
            f"The SVR's solver takes at most {MOST_SMO_ROWS:,} rows, and the table has {rows:,}. "
            "Use the method 'auto', whose time grows in step with the rows."
        )
    if _suits_smo(kernel, loss, p):
        return
    cause = f"with p = {p:g}" if p != 2 else "with the kernel 'tanh'"
    if not _has_cvxopt():
        raise InputError(
            f"The loss {loss!r} {cause} needs the package cvxopt, which has no wheel for some Macs and "
            "is not installed. Install it, or use the loss 'epsilon_insensitive' or the method 'auto'."
        )
    if rows > MOST_INTERIOR_ROWS:
        raise InputError(
            f"The loss {loss!r} {cause} takes at most {MOST_INTERIOR_ROWS:,} rows, and the table has "
            f"{rows:,}. Use the loss 'epsilon_insensitive', or 'piecewise' with p = 2, or the method 'auto'."
        )


def solve(problem: Problem, progress: Progress) -> Solution:
    if not _suits_smo(problem.kernel.name, problem.loss.name, problem.loss.p):
        return _solve_by_interior_point(problem, progress)
    may_retry = len(problem.targets) <= _MOST_RETRIED_ROWS and _has_cvxopt()
    solution = smo.solve(problem, span(progress, 0, 0.8 if may_retry else 1))
    if problem.indefinite and _worse_than_nothing(problem, solution):
        solution = replace(solution, stop="indefinite kernel")
    if solution.stop == "converged" or not may_retry:
        return solution
    # Pair steps crawl when C is huge, and follow a kernel's negative directions. An interior point does not.
    retried = _solve_by_interior_point(problem, span(progress, 0.8, 1))
    return retried if retried.stop == "converged" else min(retried, solution, key=problem.summed_loss)


def _worse_than_nothing(problem: Problem, solution: Solution) -> bool:
    """No optimum of a convex problem is."""
    return problem.summed_loss(solution) > float(problem.costs @ problem.loss(problem.targets))


def _suits_smo(kernel: KernelName, loss: LossName, p: float) -> bool:
    # With no bounds on the coefficients, a kernel that is not positive definite leaves no minimum to find.
    return p == 2 and (kernel, loss) != ("tanh", "polynomial")


def _has_cvxopt() -> bool:
    return find_spec("cvxopt") is not None


def _solve_by_interior_point(problem: Problem, progress: Progress) -> Solution:
    from rsvr.core.fitting.solvers import interior  # only now, since serving a model must not import cvxopt

    return interior.solve(problem, progress)
