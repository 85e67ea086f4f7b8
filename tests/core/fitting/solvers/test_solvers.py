from dataclasses import replace

import cvxopt
import numpy as np
import pytest
from sklearn.svm import SVR

from rsvr.core.common.progress import silent
from rsvr.core.fitting.solvers import choice, interior, kernel_rows, smo
from rsvr.core.fitting.solvers.losses import Loss
from rsvr.core.fitting.solvers.problem import Problem
from rsvr.core.model.kernels import Kernel

TUBE = Loss("epsilon_insensitive", epsilon=0.1)
QUADRATIC_PROGRAMMES = [TUBE, Loss("epsilon_insensitive"), Loss("polynomial"), Loss("piecewise", knee=0.2)]


def make_problem(rows=60, loss=TUBE, *, C=3.0, kernel="gaussian", has_bias=True, tolerance=1e-8, seed=0):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(rows, 3))
    targets = np.sin(points[:, 0]) + points[:, 1] * points[:, 2] / 2 + 0.1 * rng.standard_t(2, rows) + 0.5
    return Problem(Kernel(kernel), points, targets, C * rng.uniform(0.5, 2, rows), loss, has_bias, tolerance)


def gram(problem):
    return problem.kernel.matrix(problem.points, problem.points)


def fitted(problem, solution):
    return gram(problem) @ solution.coefficients + solution.bias


def fitted_by_cvxopt_qp(problem):
    """The textbook dual, over α and α*."""
    count, loss, y = len(problem.targets), problem.loss, problem.targets
    P = np.kron([[1, -1], [-1, 1]], gram(problem) + np.diag(loss.softness / problem.costs))
    G = np.vstack([-np.eye(2 * count), np.eye(2 * count)])
    h = np.r_[np.zeros(2 * count), np.tile(np.minimum(problem.bounds, 1e3), 2)]
    balance = [np.repeat([[1.0, -1.0]], count, axis=1), np.zeros(1)] if problem.has_bias else []
    options = {"show_progress": False, "abstol": 1e-11, "reltol": 1e-11}
    arrays = P, loss.epsilon - np.r_[y, -y], G, h, *balance
    result = cvxopt.solvers.qp(*map(cvxopt.matrix, arrays), options=options)
    above, below = np.reshape(result["x"], (2, -1))
    return gram(problem) @ (above - below) + sum(result["y"])


def duality_gap(problem, solution):
    """Relative. It is 0 only at the optimum, whatever found it."""
    beta, loss = solution.coefficients, problem.loss
    slopes, norm = np.abs(beta) / problem.costs, beta @ gram(problem) @ beta / 2
    assert np.all(np.abs(beta) <= problem.bounds * (1 + 1e-7))
    assert not problem.has_bias or abs(beta.sum()) < 1e-6 * problem.costs.max()
    primal = norm + problem.summed_loss(solution)
    conjugates = loss.epsilon * slopes + loss.softness * slopes**loss.q / loss.q
    return (primal - (problem.targets @ beta - norm - problem.costs @ conjugates)) / primal


@pytest.mark.parametrize("has_bias", [True, False])
@pytest.mark.parametrize("loss", QUADRATIC_PROGRAMMES)
@pytest.mark.parametrize("kernel", ["gaussian", "matern", "bspline", "linear"])
def test_both_solvers_agree_with_cvxopt_qp(kernel, loss, has_bias):
    problem = make_problem(40, loss, kernel=kernel, has_bias=has_bias)
    expected = fitted_by_cvxopt_qp(problem)
    for solution in (smo.solve(problem), smo.solve(problem, most_rows=24), interior.solve(problem)):
        assert solution.stop == "converged"
        np.testing.assert_allclose(fitted(problem, solution), expected, atol=1e-4)


@pytest.mark.parametrize("C", [1, 10])
def test_smo_agrees_with_libsvm_over_many_working_sets(C):
    problem = make_problem(1500, C=C, tolerance=1e-3)
    libsvm = SVR(gamma=0.5, C=1, epsilon=0.1, tol=1e-4).fit(problem.points, problem.targets, problem.costs)
    solution = smo.solve(problem)
    assert solution.stop == "converged"
    np.testing.assert_allclose(fitted(problem, solution), libsvm.predict(problem.points), atol=0.01)


@pytest.mark.parametrize("seed", range(12))
def test_smo_closes_the_duality_gap_with_any_bounds_on_its_memory(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(kernel_rows, "_CACHE_BYTES", int(rng.choice([0, 10_000, 1_000_000])))
    tolerance = rng.choice([1e-3, 1e-7])
    loss, C, has_bias = QUADRATIC_PROGRAMMES[seed % 4], 10 ** rng.uniform(-2, 1), seed % 3 > 0
    problem = make_problem(rng.integers(2, 300), loss, C=C, has_bias=has_bias, tolerance=tolerance, seed=seed)
    problem.points[::5] = problem.points[0]
    solution = smo.solve(problem, most_rows=int(rng.integers(32, 200)))
    assert solution.stop == "converged"
    assert abs(duality_gap(problem, solution)) < 5 * tolerance


@pytest.mark.parametrize("C", [0.01, 3, 100])
@pytest.mark.parametrize("p", [1.1, 1.5, 3, 8])
@pytest.mark.parametrize(("name", "knee"), [("polynomial", 0), ("piecewise", 0.3)])
def test_any_power_is_solved(name, knee, p, C):
    problem = make_problem(30, Loss(name, p=p, knee=knee), C=C, has_bias=p < 2)
    solution = choice.solve(problem, silent)
    assert solution.stop == "converged"
    assert abs(duality_gap(problem, solution)) < 1e-5


@pytest.mark.parametrize("rows", [200, 1200])
def test_a_wild_target_pulls_no_harder_than_a_large_one(rows):
    problem = make_problem(rows, C=1, tolerance=1e-4)
    large, wild = (
        replace(problem, targets=np.where(np.arange(rows) % 9, problem.targets, size)) for size in (99, 1e30)
    )
    np.testing.assert_allclose(fitted(wild, smo.solve(wild)), fitted(large, smo.solve(large)), atol=2e-3)


def test_smo_says_that_it_stopped_early_and_the_interior_point_takes_over():
    problem = make_problem(60, Loss("polynomial"), C=1e7)
    problem = replace(problem, points=problem.points / 10)
    assert smo.solve(problem).stop == "step limit"
    solution = choice.solve(problem, silent)
    assert solution.stop == "converged"
    assert abs(duality_gap(problem, solution)) < 1e-6


def test_a_tolerance_under_the_rounding_errors_is_not_claimed():
    assert smo.solve(make_problem(tolerance=1e-30)).stop == "precision limit"


@pytest.mark.parametrize("loss", [*QUADRATIC_PROGRAMMES, Loss("polynomial", p=3)])
def test_an_indefinite_kernel_still_beats_no_fit(loss):
    problem = make_problem(80, loss, C=100, kernel="tanh")
    solution = choice.solve(problem, silent)
    assert problem.summed_loss(solution) < problem.costs @ loss(problem.targets)


def test_progress_only_rises():
    fractions = []
    smo.solve(make_problem(1500, tolerance=1e-3), lambda stage, fraction: fractions.append(fraction))
    assert len(set(fractions)) > 4
    assert fractions == sorted(fractions)
    assert 0 <= fractions[0] < 0.5 < fractions[-1] <= 1
