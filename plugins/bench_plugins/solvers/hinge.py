"""A linear SVM by dual coordinate descent with shrinking (Hsieh et al., ICML 2008).

This is LIBLINEAR's algorithm on dense rows. LIBLINEAR itself would copy X at 16 bytes an entry.
A pass takes time linear in the rows, and needs no memory beyond the dual variables.
"""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit
from sklearn.exceptions import ConvergenceWarning

from bench_plugins.solvers.parallel import split_range

#: The work limit of one SVM, in passes over all of its rows.
MAX_PASSES = 1000


@dataclass(frozen=True)
class CenteredRows:
    """A matrix with the statistics that center it on the fly, shared by all SVMs on its rows."""

    X: np.ndarray  #: (rows, columns), not centered
    mean: np.ndarray  #: (columns,)
    squared_norms: np.ndarray  #: (rows,) after centering

    @classmethod
    def from_matrix(cls, X: np.ndarray) -> Self:
        X = np.ascontiguousarray(X).view()
        X.flags.writeable = False  # one compiled specialization serves both kinds of input
        mean = X.mean(axis=0, dtype=np.float64).astype(X.dtype)
        norms = [np.linalg.norm(X[block] - mean, axis=1) for block in split_range(len(X))]
        return cls(X, mean, np.concatenate(norms, dtype=np.float64) ** 2)


def solve_hinge(
    rows: CenteredRows, indices: np.ndarray, is_positive: np.ndarray, costs: np.ndarray, tol: float
) -> tuple[np.ndarray, float]:
    """Minimize ½‖w‖² + Σ costs_i · max(0, 1 − y_i (w·x_i + b)) over the rows in `indices`.

    The intercept is the weight of a constant feature, whose value is the root mean square norm of
    the centered rows. Unlike LIBSVM's, it is therefore slightly penalized.

    Parameters
    ----------
    rows : CenteredRows
    indices, is_positive, costs : ndarray of shape (training rows,)
    tol : float
        The range of the projected gradient at which to stop.

    Returns
    -------
    weights : ndarray of shape (columns,)
    intercept : float
        For rows that are not centered.
    """
    constant_squared = float(rows.squared_norms.mean()) or 1.0
    weights = np.zeros_like(rows.mean)
    intercept, gradient_range = _run_coordinate_descent(
        rows.X,
        rows.mean,
        indices,
        np.where(is_positive, 1.0, -1.0),
        costs,
        rows.squared_norms[indices] + constant_squared,
        constant_squared,
        tol,
        MAX_PASSES * len(indices),
        weights,
    )
    if gradient_range > tol:
        warnings.warn(
            f"the SVM stopped after {MAX_PASSES} passes with a gradient range of "
            f"{gradient_range:.2g}, above {tol:g}. Decrease C or scale the columns.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return weights, intercept - float(weights.astype(np.float64) @ rows.mean)


@njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})
def _run_coordinate_descent(
    X: np.ndarray,
    mean: np.ndarray,
    indices: np.ndarray,
    signs: np.ndarray,
    costs: np.ndarray,
    curvatures: np.ndarray,
    constant_squared: float,
    tol: float,
    max_steps: int,
    weights: np.ndarray,
) -> tuple[float, float]:
    """Update `weights` in place. Return the intercept and the last pass's gradient range."""
    np.random.seed(0)  # noqa: NPY002  (Numba's generator is local to the thread)
    duals, order = np.zeros(len(indices)), np.arange(len(indices))
    active_count, step_count, intercept = len(order), 0, 0.0
    lower, upper = -np.inf, np.inf  # the last pass's extremes, outside which a row is shrunk
    while True:
        np.random.shuffle(order[:active_count])  # noqa: NPY002
        is_full_pass, kept_count, smallest, largest = active_count == len(order), 0, 0.0, 0.0
        for position in range(active_count):
            i = order[position]
            row, margin = X[indices[i]], X.dtype.type(0)
            for k in range(len(weights)):
                margin += weights[k] * (row[k] - mean[k])
            gradient = signs[i] * (margin + intercept) - 1
            if (duals[i] == 0 and gradient > upper) or (duals[i] == costs[i] and gradient < lower):
                continue
            order[position], order[kept_count] = order[kept_count], i
            kept_count += 1
            updated = min(max(duals[i] - gradient / curvatures[i], 0.0), costs[i])
            if updated != duals[i]:
                smallest, largest = min(smallest, gradient), max(largest, gradient)
                change = X.dtype.type((updated - duals[i]) * signs[i])
                duals[i], intercept = updated, intercept + change * constant_squared
                for k in range(len(weights)):
                    weights[k] += change * (row[k] - mean[k])
        step_count += active_count
        if largest - smallest > tol and step_count < max_steps:
            active_count, lower, upper = kept_count, smallest or -np.inf, largest or np.inf
        elif is_full_pass:
            return intercept, largest - smallest
        else:
            active_count, lower, upper = len(order), -np.inf, np.inf
