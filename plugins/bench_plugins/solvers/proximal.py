"""MP or ridge by accelerated proximal gradient (FISTA), for matrices too large to factorize.

An iteration is one pass over the matrix, so time and memory are linear in the rows. The step size
is set for each column. That preconditions well if each part's columns are uncorrelated, as they
are after a `PartProjection`.
"""

from functools import reduce

import numpy as np

from bench_plugins.solvers.blocks import Blocks
from bench_plugins.solvers.design import Problem
from bench_plugins.solvers.parallel import map_in_threads, split_range
from bench_plugins.solvers.penalty import Penalty, compute_dual_part_norms, compute_inner_product
from bench_plugins.solvers.solution import Solution, compute_dual_bounds, compute_relative_gap

_BLOCK_ROWS = 512  # both products use a block while it is in the processor cache
_POWER_ITERATIONS = 8
_CURVATURE_MARGIN = 1.1
_VARIANCE_FLOOR = 0.3  # as a fraction of the mean column variance
_PROX_ITERATIONS = 8


def solve_proximal(
    problem: Problem, penalty: Penalty, tol: float, max_iter: int, start: Solution | None = None
) -> Solution:
    """Solve with a part penalty of inner norm 2, or with an anchor term at zero.

    The arguments are as for `solve`. `start` must be a solution on the same design.
    """
    matrix, blocks, targets = problem.design.matrix, problem.design.blocks, problem.targets
    curvatures = start.state if start else _estimate_curvatures(matrix)
    weights = start.weights if start else np.zeros_like(problem.negative_gradient)
    residuals, correlations = _compute_residuals(matrix, targets, weights)
    previous_weights, previous_correlations = weights, correlations
    momenta = np.ones((len(targets), 1), dtype=matrix.dtype)
    bounds = np.zeros(len(targets))
    for step in range(max_iter + 1):
        bounds = np.maximum(bounds, _compute_bounds(problem, penalty, residuals, correlations))
        objective = compute_inner_product(residuals, residuals)
        objective += problem.constant_loss + penalty.compute_value(weights, blocks)
        bound = problem.constant_loss + float(bounds.sum())
        if compute_relative_gap(objective, bound) <= tol or step == max_iter:
            break
        next_momenta = (1 + np.sqrt(1 + 4 * momenta**2)) / 2
        extrapolation = (momenta - 1) / next_momenta
        # The correlations are affine in the weights, so they extrapolate in the same way.
        point = weights + extrapolation * (weights - previous_weights)
        descent = correlations + extrapolation * (correlations - previous_correlations)
        previous_weights, previous_correlations = weights, correlations
        weights = _apply_prox(curvatures * point + descent, curvatures, penalty, blocks)
        # A class restarts when its momentum opposes its step (O'Donoghue and Candès, 2015).
        overshoot = np.vecdot(curvatures * (point - weights), weights - previous_weights)
        momenta = np.where(overshoot[:, None] > 0, 1, next_momenta)
        residuals, correlations = _compute_residuals(matrix, targets, weights)
    return Solution(problem, weights, objective, bound, max(step, 1), curvatures)


def _compute_residuals(
    matrix: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (classes, rows) residuals R and the (classes, columns) correlations R · matrix."""
    residuals = targets.copy()

    def process_rows(rows: slice) -> np.ndarray:
        residuals[:, rows] -= weights @ matrix[rows].T
        return residuals[:, rows].astype(matrix.dtype) @ matrix[rows]

    row_blocks = split_range(len(matrix), _BLOCK_ROWS)
    return residuals, reduce(np.add, map_in_threads(process_rows, row_blocks))


def _estimate_curvatures(matrix: np.ndarray) -> np.ndarray:
    """Return (columns,) D with diag(D) ⪰ matrixᵀ · matrix, scaled by power iteration."""
    variances = np.einsum("ij,ij->j", matrix, matrix)
    diagonal = variances + _VARIANCE_FLOOR * variances.mean()
    scales = diagonal**-0.5
    vector = np.random.default_rng(0).standard_normal(len(scales)).astype(matrix.dtype)
    for _ in range(_POWER_ITERATIONS):
        vector /= np.linalg.norm(vector)
        vector = scales * (matrix @ (scales * vector) @ matrix)
    return _CURVATURE_MARGIN * np.linalg.norm(vector) * diagonal


def _apply_prox(
    right_sides: np.ndarray, curvatures: np.ndarray, penalty: Penalty, blocks: Blocks
) -> np.ndarray:
    """Return the W that minimizes Σ curvatures · W² − 2 ⟨right_sides, W⟩ plus the penalty.

    A part with norm s has weights s · u / (curvatures · s + λ/2). Newton's method finds the s at
    which that is consistent, increasing monotonically from 0.
    """
    if not penalty.part:
        return right_sides / (curvatures + penalty.anchor_weight)
    starts, widths = blocks.part_edges[:-1], np.diff(blocks.part_edges)
    norms = np.zeros((len(right_sides), len(starts)), dtype=right_sides.dtype)
    tiny = np.finfo(norms.dtype).tiny
    for _ in range(_PROX_ITERATIONS):
        divisors = curvatures * norms.repeat(widths, axis=1) + penalty.part / 2
        squares = (right_sides / divisors) ** 2
        total = np.add.reduceat(squares, starts, axis=1)
        derivative = np.add.reduceat(squares * curvatures / divisors, starts, axis=1)
        norms += np.maximum(np.sqrt(total) - 1, 0) * total / (derivative + tiny)
    column_norms = norms.repeat(widths, axis=1)
    return right_sides * column_norms / (curvatures * column_norms + penalty.part / 2)


def _compute_bounds(
    problem: Problem, penalty: Penalty, residuals: np.ndarray, correlations: np.ndarray
) -> np.ndarray:
    """Return each class's dual value, a lower bound on its share of the optimum."""
    if not penalty.part and penalty.anchor_weight:
        conjugates = np.vecdot(correlations, correlations) / penalty.anchor_weight
        return np.vecdot(residuals, 2 * problem.targets - residuals) - conjugates
    dual_norms = compute_dual_part_norms(correlations, problem.design.blocks, 2.0).max(axis=1)
    return compute_dual_bounds(
        residuals, problem.targets, dual_norms / max(penalty.part / 2, 1e-30)
    )
