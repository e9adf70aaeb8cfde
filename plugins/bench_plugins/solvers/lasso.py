"""The lasso, for all classes at once, by working sets.

Each round computes every column's correlation with every class's residual in one matrix product.
Each class is then solved on its support and the largest constraint violators, through their Gram
matrix. Coordinate descent finds the signs. Newton steps on the support avoid its slow convergence
when the support size nears the row count.
"""

import numpy as np
from numba import njit
from scipy.linalg import lapack

from bench_plugins.solvers.design import Problem
from bench_plugins.solvers.solution import Solution, compute_dual_bounds, compute_relative_gap

_compiled = njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
_MIN_NEW_COLUMNS = 100
_MAX_INNER_ROUNDS = 30
_SWEEPS_PER_GAP_CHECK = 8
_CONTINUATION_FACTOR = 0.3  # a round lowers the penalty to no less than this fraction
_GAP_REDUCTION = 0.3  # a working set is solved to this fraction of its initial gap


def compute_lasso_limit(problem: Problem) -> float:
    """Return the smallest penalty that makes W zero."""
    return float(np.abs(problem.negative_gradient).max())


def solve_lasso(
    problem: Problem,
    penalty: float,
    tol: float = 1e-3,
    max_iter: int = 200,
    start: Solution | None = None,
) -> Solution:
    """Minimize the loss plus `penalty` · Σ|w|, for `penalty` > 0. See `solve` for the rest."""
    matrix, targets, threshold = problem.design.matrix, problem.targets, penalty / 2
    columns = np.ascontiguousarray(matrix.T)
    column_norms = np.sqrt(np.vecdot(columns, columns)) + np.finfo(matrix.dtype).tiny ** 0.5
    weights = np.zeros(problem.negative_gradient.shape) if start is None else start.weights.copy()
    residuals = targets - weights @ columns if start else targets.copy()
    primal, dual = np.zeros((2, len(targets)))
    active = np.arange(len(targets))
    for step in range(max_iter + 1):
        r = residuals[active]
        correlations = np.abs(r.astype(matrix.dtype) @ matrix)
        primal[active] = np.vecdot(r, r) + penalty * np.abs(weights[active]).sum(axis=1)
        dual[active] = compute_dual_bounds(r, targets[active], correlations.max(axis=1) / threshold)
        objective, bound = primal.sum() + problem.constant_loss, dual.sum() + problem.constant_loss
        if compute_relative_gap(objective, bound) <= tol or step == max_iter:
            break
        unsolved = (primal - dual > tol * primal)[active]
        active = active[unsolved]
        for c, correlation in zip(active, correlations[unsolved], strict=True):
            # Continuation: a large drop in the penalty fills the support with spurious columns.
            stage_threshold = max(threshold, _CONTINUATION_FACTOR * float(correlation.max()))
            working_set = _select_working_set(
                weights[c], (stage_threshold - correlation) / column_norms
            )
            subset, w = columns[working_set], weights[c, working_set]
            if len(working_set) > len(matrix):  # a singular Gram matrix needs float64
                subset = subset.astype(float, copy=False)
            _solve_subset(subset, residuals[c], w, stage_threshold, 0.3 * tol * dual[c])
            weights[c, working_set], residuals[c] = w, targets[c] - w @ subset
    return Solution(problem, weights, objective, bound, max(step, 1))


def _select_working_set(weights: np.ndarray, margins: np.ndarray) -> np.ndarray:
    """Return the indices of the support and of the columns nearest to entering it."""
    support = np.flatnonzero(weights)
    margins[support] = -np.inf
    size = min(len(support) + max(len(support) // 2, _MIN_NEW_COLUMNS), len(weights))
    return np.sort(np.argpartition(margins, size - 1)[:size])


def _solve_subset(
    columns: np.ndarray, residual: np.ndarray, w: np.ndarray, threshold: float, target_gap: float
) -> None:
    """Improve `w` in place until its gap shrinks by `_GAP_REDUCTION` or reaches `target_gap`."""
    gram, correlation = (
        columns @ columns.T,
        (columns @ residual.astype(columns.dtype)).astype(float),
    )
    initial_w, initial_correlation, initial_loss = w.copy(), correlation.copy(), residual @ residual

    def compute_gap() -> float:
        loss = initial_loss - (w - initial_w) @ (initial_correlation + correlation)
        scale = threshold / max(np.abs(correlation).max(), threshold)
        return (1 - scale) ** 2 * loss + 2 * (threshold * np.abs(w).sum() - scale * w @ correlation)

    target_gap = max(target_gap, _GAP_REDUCTION * compute_gap())
    for _ in range(_MAX_INNER_ROUNDS):
        for _ in range(1 + len(w) // 150):  # about the cost of a Newton step
            _run_coordinate_descent(gram, correlation, w, threshold, _SWEEPS_PER_GAP_CHECK)
            if compute_gap() <= target_gap:
                return
        _take_newton_step(gram, correlation, w, threshold)


def _take_newton_step(
    gram: np.ndarray, correlation: np.ndarray, w: np.ndarray, threshold: float
) -> None:
    """Move `w` to the optimum for its current signs, dropping entries that reach zero."""
    support = np.flatnonzero(w)
    if not len(support):
        return
    rows, old = gram[support].astype(float, copy=False), w[support]
    hessian, descent = rows.take(support, axis=1), correlation[support] - threshold * np.sign(old)
    # With more columns than rows, the damping makes this a step along the null space.
    hessian.flat[:: len(support) + 1] *= 1 + max(1e-8, 10 * float(np.finfo(gram.dtype).eps))
    factor, info = lapack.dpotrf(hessian)
    if info:
        return
    new, target = old.copy(), old + lapack.dpotrs(factor, descent)[0]
    _step_to_target(lapack.dpotri(factor, overwrite_c=1)[0].T, new, target)
    step = new - old
    if step @ (hessian @ step - 2 * descent) < 0:
        w[support] = new
        correlation -= step @ rows


@_compiled
def _step_to_target(inverse: np.ndarray, w: np.ndarray, target: np.ndarray) -> None:
    """Move `w` to `target`. An entry that reaches zero is fixed there, which updates `target`.

    `inverse` is the lower triangle of the inverse Hessian. Each fixed entry is a rank-one downdate.
    """
    size = len(w)
    pivot_columns = np.empty((size, size))
    for count in range(size):
        fraction, blocking_index = 1.0, -1
        for i in range(size):
            if w[i] * target[i] < 0 and w[i] / (w[i] - target[i]) < fraction:
                fraction, blocking_index = w[i] / (w[i] - target[i]), i
        for i in range(size):
            w[i] += fraction * (target[i] - w[i])
        if blocking_index < 0:
            return
        w[blocking_index], column = 0.0, pivot_columns[count]
        for i in range(size):
            column[i] = inverse[max(i, blocking_index), min(i, blocking_index)]
        for earlier in range(count):
            overlap = pivot_columns[earlier, blocking_index]
            for i in range(size):
                column[i] -= overlap * pivot_columns[earlier, i]
        if column[blocking_index] <= 0:
            return
        overshoot, scale = (
            target[blocking_index] / column[blocking_index],
            1 / np.sqrt(column[blocking_index]),
        )
        for i in range(size):
            target[i] = target[i] - overshoot * column[i] if w[i] != 0 else 0.0
            column[i] *= scale


@_compiled
def _run_coordinate_descent(
    gram: np.ndarray, correlation: np.ndarray, w: np.ndarray, threshold: float, sweep_count: int
) -> None:
    """Run cyclic coordinate descent on `w`, maintaining `correlation` = Xᵀ(y − Xw)."""
    for _ in range(sweep_count):
        for k in range(len(w)):
            unpenalized = correlation[k] + gram[k, k] * w[k]
            new = (
                (unpenalized - np.copysign(threshold, unpenalized)) / gram[k, k]
                if abs(unpenalized) > threshold
                else 0.0
            )
            change = new - w[k]
            if change != 0:
                w[k] = new
                row = gram[k]
                for i in range(len(w)):
                    correlation[i] -= change * row[i]
