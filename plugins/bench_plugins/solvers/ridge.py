"""Least squares with a squared penalty, in closed form through the kernel."""

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve, pinvh

from bench_plugins.solvers.design import Problem
from bench_plugins.solvers.solution import Solution


class ShiftedKernel:
    """A factorization of kernel + shift · I."""

    def __init__(self, kernel: np.ndarray, shift: float) -> None:
        shifted = kernel.copy()
        shifted.flat[:: len(kernel) + 1] += shift
        try:
            self._factor = cho_factor(shifted.T, lower=True, check_finite=False)
        except LinAlgError:  # the kernel is singular and the shift is below its rounding error
            self._factor, self._inverse = None, pinvh(shifted)

    def solve(self, right_sides: np.ndarray) -> np.ndarray:
        """Solve (kernel + shift · I) a = b for each row b of (count, size) `right_sides`."""
        if self._factor is None:
            return right_sides @ self._inverse
        return cho_solve(self._factor, right_sides.T, check_finite=False).T


def solve_ridge(problem: Problem, penalty: float, anchor: np.ndarray | None = None) -> Solution:
    """Minimise the loss plus penalty · ‖W − anchor‖². No penalty gives the least-norm fit."""
    matrix, kernel, targets = problem.design.matrix, problem.design.kernel, problem.targets
    if anchor is not None:
        targets = targets - anchor @ matrix.T
    if penalty:
        duals = ShiftedKernel(kernel, penalty).solve(targets)
    else:
        duals = targets @ pinvh(kernel, rtol=100 * np.finfo(matrix.dtype).eps)
    weights = duals.astype(matrix.dtype) @ matrix
    fitted = duals @ kernel
    objective = problem.constant_loss + float(
        np.sum((targets - fitted) ** 2 + penalty * duals * fitted)
    )
    return Solution(
        problem, weights if anchor is None else weights + anchor, objective, objective, 1
    )
