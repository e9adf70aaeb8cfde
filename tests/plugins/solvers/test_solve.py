"""The solvers on plain arrays, each solver against another or against NumPy."""

import tracemalloc

import numpy as np
import pytest

from bench_plugins.solvers.admm import solve_admm
from bench_plugins.solvers.design import prepare
from bench_plugins.solvers.dual_newton import solve_dual_newton
from bench_plugins.solvers.kernel_newton import solve_kernel_newton
from bench_plugins.solvers.penalty import Penalty, compute_row_limit, part_limit
from bench_plugins.solvers.solve import solve
from tests.plugins.learners.oracle import compute_suboptimality, make_problem


def make_wide_problem(tol):
    X, y, layout = make_problem(rows=40, columns=1500, classes=4)
    design = prepare(X, layout.parts, layout.modalities, intercept=True, tol=tol)
    return design.problem(np.eye(4)[y])


def compute_objective(solution, penalty):
    problem, weights = solution.problem, solution.weights.astype(np.float64)
    residuals = problem.targets - weights @ problem.design.matrix.T
    return np.sum(residuals**2) + penalty.compute_value(weights, problem.design.blocks)


@pytest.mark.parametrize("fraction", [0.3, 0.003])
@pytest.mark.parametrize(
    ("solver", "p"),
    [(solve_kernel_newton, 2.0), (solve_dual_newton, 4.0), (solve_admm, 4.0), (solve_admm, 6.0)],
)
def test_float32_solvers_bracket_the_float64_optimum(solver, p, fraction):
    single, double = make_wide_problem(1e-3), make_wide_problem(0)
    assert (single.negative_gradient.dtype, double.negative_gradient.dtype) == (
        np.float32,
        np.float64,
    )
    penalty = Penalty(fraction * part_limit(double, p), inner_norm=p)
    solution, exact = solver(single, penalty, 1e-3, 1000), solve_admm(double, penalty, 1e-5, 5000)
    assert solution.gap <= 1e-3
    assert solution.objective == pytest.approx(compute_objective(solution, penalty), rel=1e-5)
    assert solution.bound <= exact.objective * (1 + 1e-6)
    assert exact.bound <= solution.objective * (1 + 1e-6)


@pytest.mark.parametrize("shape", [(24, 36), (60, 18)])
def test_real_targets_match_cvxpy(shape):
    X, _, layout = make_problem(*shape)
    targets = np.random.default_rng(3).normal(size=(len(X), 2))
    solution = solve(prepare(X, layout.parts).problem(targets), Penalty(0.7), tol=1e-6)
    suboptimality, _ = compute_suboptimality(
        solution.coef, solution.intercept, X, targets, layout, intercept=False, part=0.7
    )
    assert abs(suboptimality) < 1e-5


@pytest.mark.parametrize("row_share", [0, 0.01])
def test_warm_start_saves_iterations_and_is_not_mutated(row_share):
    problem = make_wide_problem(1e-4)
    penalty = Penalty(0.05 * part_limit(problem), row_share * compute_row_limit(problem))
    cold = solve(problem, penalty, 1e-4)
    first, second = (solve(problem, penalty, 1e-4, start=cold) for _ in range(2))
    assert first.iterations < cold.iterations
    np.testing.assert_array_equal(first.weights, second.weights)


def test_tall_matrix_peak_memory():
    X, y, layout = make_problem(rows=30_000, columns=100)
    targets = np.eye(3)[y]
    solve(prepare(X[:200], layout.parts).problem(targets[:200]), Penalty(1.0, 0.1))  # compile
    tracemalloc.start()
    fold = prepare(X, layout.parts, intercept=True).select_rows(np.arange(24_000))
    solution = solve(fold.problem(targets[:24_000]), Penalty(100.0, 10.0))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert solution.gap <= 1e-3
    assert peak < X.nbytes / 2
