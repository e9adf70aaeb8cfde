"""Group-sparse least squares on plain arrays, with the solver chosen by problem shape.

design = prepare(X, parts, tol=1e-3)           # once for each matrix
problem = design.problem(targets)              # once for each set of targets
solution = solve(problem, Penalty(part=0.1 * part_limit(problem)), tol=1e-3)
solution.coef, solution.gap
"""

import numpy as np

from bench_plugins.solvers.admm import solve_admm
from bench_plugins.solvers.design import Problem
from bench_plugins.solvers.dual_newton import solve_dual_newton
from bench_plugins.solvers.kernel_newton import solve_kernel_newton
from bench_plugins.solvers.penalty import Penalty, compute_inner_product
from bench_plugins.solvers.proximal import solve_proximal
from bench_plugins.solvers.ridge import solve_ridge
from bench_plugins.solvers.solution import Solution

_MAX_NEWTON_ROWS = 1200  # past this, a factorisation for each class and step costs more than ADMM
_MAX_NEWTON_ENTRIES = 100_000_000  # in the kernels and factors held at once
_MAX_NEWTON_PARTS = 200


def solve(
    problem: Problem,
    penalty: Penalty,
    tol: float = 1e-3,
    max_iter: int = 5000,
    start: Solution | None = None,
) -> Solution:
    """Minimize the loss plus the penalty.

    Parameters
    ----------
    problem : Problem
        From `prepare(X, ...).problem(targets)`.
    penalty : Penalty
    tol : float
        The relative duality gap at which to stop.
    max_iter : int
        Reaching it raises no error: check the solution's `gap`.
    start : Solution, optional
        A warm start with the same columns and classes. Its rows, targets and penalty may differ.

    Returns
    -------
    Solution
        `coef` has shape (classes, columns) and `intercept` (classes,).
    """
    if not (
        problem.design.matrix.size and (problem.negative_gradient.any() or penalty.anchor_weight)
    ):
        loss = problem.constant_loss + compute_inner_product(problem.targets, problem.targets)
        return Solution(problem, np.zeros_like(problem.negative_gradient), loss, loss, 1)
    if problem.design.is_iterative:
        return solve_proximal(problem, penalty, tol, max_iter, start)
    if not (penalty.part or penalty.row):
        return solve_ridge(problem, penalty.anchor_weight, penalty.anchor)
    state = (
        start.state if start and start.weights.shape == problem.negative_gradient.shape else None
    )
    if _is_newton_applicable(problem, penalty):
        try:
            solve_newton = solve_kernel_newton if penalty.inner_norm == 2 else solve_dual_newton
            solution = solve_newton(problem, penalty, tol, max_iter, state)
            if solution.gap <= tol:
                return solution
        except np.linalg.LinAlgError:
            pass  # ADMM is slower, but numerically robust
    return solve_admm(problem, penalty, tol, max_iter, state)


def _is_newton_applicable(problem: Problem, penalty: Penalty) -> bool:
    (class_count, row_count), part_count = problem.targets.shape, problem.design.blocks.part_count
    return (
        not (penalty.row or penalty.anchor_weight)
        and row_count <= _MAX_NEWTON_ROWS
        and part_count <= _MAX_NEWTON_PARTS
        and (len(problem.design.blocks.block_modalities) + class_count) * row_count**2
        <= _MAX_NEWTON_ENTRIES
    )
