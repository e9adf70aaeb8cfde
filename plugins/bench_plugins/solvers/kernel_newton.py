"""MP as multiple-kernel learning: Newton's method in one unknown for each class and part.

With G_j = X_j X_jᵀ, minimise F(g) = yᵀr + (λ/2)² Σ g_j over g ≥ 0, where r = (I + Σ g_j G_j)⁻¹ y.
Then r is the residual and w_j = g_j X_jᵀ r, so parts with g_j = 0 are exactly zero.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.linalg import blas, lapack
from scipy.optimize import nnls

from bench_plugins.solvers.design import Problem
from bench_plugins.solvers.penalty import Penalty
from bench_plugins.solvers.solution import Solution, compute_dual_bounds

_MAX_STEPS = 40


@dataclass(frozen=True)
class KernelFit:
    """Class c scores a row as Σ_j weights[c, j] · (kernel j of the row) · residuals[c]."""

    weights: np.ndarray  #: (classes, kernels)
    residuals: np.ndarray  #: (classes, rows)
    objective: float
    bound: float
    step_count: int


@dataclass(frozen=True)
class KernelWarmStart:
    """A warm start: (classes, parts) λ·g, which is twice the norm of each part's weights."""

    scaled_weights: np.ndarray

    @classmethod
    def from_fit(cls, fit: KernelFit, penalty: Penalty) -> KernelWarmStart:
        return cls(fit.weights * penalty.part)

    @classmethod
    def get_initial_weights(cls, start: object, penalty: Penalty) -> np.ndarray | None:
        """Return the kernel weights for `penalty`, or None if `start` has another type."""
        return start.scaled_weights / penalty.part if isinstance(start, cls) else None


def factorize_kernel_sums(kernels: np.ndarray, kernel_weights: np.ndarray) -> list[np.ndarray]:
    """Return the lower Cholesky factor of I + Σ g_j · kernels_j for each row g of the weights."""
    size = kernels.shape[1]
    sums = kernel_weights.astype(kernels.dtype) @ kernels.reshape(len(kernels), -1)
    sums[:, :: size + 1] += 1
    potrf = lapack.get_lapack_funcs("potrf", (sums,))
    factors = []
    for flat in sums:
        factor, info = potrf(flat.reshape(size, size).T, lower=1, overwrite_a=1, clean=0)
        if info:
            raise np.linalg.LinAlgError(
                f"the penalty is too small for {sums.dtype} (potrf {info=})"
            )
        factors.append(factor)
    return factors


def solve_lower(factor: np.ndarray, right_sides: np.ndarray) -> np.ndarray:
    """Return L⁻¹b for each row b of `right_sides`, where L is the lower triangular `factor`."""
    trsm = blas.get_blas_funcs("trsm", (factor,))
    return trsm(1.0, factor, right_sides.T, lower=1).T.astype(np.float64)


def solve_upper(factor: np.ndarray, right_side: np.ndarray) -> np.ndarray:
    """Return L⁻ᵀb for the vector b, where L is the lower triangular `factor`."""
    return blas.get_blas_funcs("trsv", (factor,))(factor, right_side, lower=1, trans=1)


def solve_newton_subproblem(
    hessian: np.ndarray, descent: np.ndarray, kernel_weights: np.ndarray
) -> np.ndarray:
    """Return the g ≥ 0 that minimizes ½ δᵀ·hessian·δ − descentᵀδ, with δ = g − kernel_weights."""
    scale = np.sqrt(hessian.diagonal())
    scale = np.maximum(scale, 1e-12 * scale.max() + 1e-100)
    # The damping keeps the step unique when parts repeat or outnumber the rows.
    damped = hessian / np.outer(scale, scale) + 1e-9 * np.eye(len(kernel_weights))
    root, info = lapack.dpotrf(damped)
    if info or not np.isfinite(descent).all():
        raise np.linalg.LinAlgError(f"the Newton system is not finite or definite ({info=})")
    right_side = root @ (kernel_weights * scale) + blas.dtrsv(root, descent / scale, trans=1)
    return nnls(root, right_side, maxiter=30 * len(kernel_weights))[0] / scale


def initialize_kernel_weights(
    kernels: np.ndarray, targets: np.ndarray, threshold: float
) -> np.ndarray:
    """Return (classes, kernels) equal weights of the expected magnitude; 0 where W is zero."""
    squares = np.maximum(np.vecdot(_apply_kernels(kernels, targets), targets[:, None]), 0)
    curvature = squares.sum(axis=1) / np.maximum(np.vecdot(targets, targets), 1e-300)
    kernel_weight = np.maximum(np.sqrt(squares.max(axis=1)) / threshold - 1, 0) / np.maximum(
        curvature, 1e-300
    )
    return np.outer(kernel_weight, np.ones(len(kernels)))


def learn_kernels(
    kernels: np.ndarray,
    targets: np.ndarray,
    penalty: float,
    tol: float,
    max_iter: int = _MAX_STEPS,
    kernel_weights: np.ndarray | None = None,
) -> KernelFit:
    """Solve multiple-kernel least squares for each class independently.

    Parameters
    ----------
    kernels : ndarray of shape (kernels, rows, rows)
    targets : ndarray of shape (classes, rows)
    penalty : float
        λ, the weight of the sum of group norms.
    tol : float
        The relative duality gap at which a class stops.
    max_iter : int
        The maximum number of Newton steps; values over 40 act as 40.
    kernel_weights : ndarray of shape (classes, kernels), optional
        A warm start.

    Returns
    -------
    KernelFit

    Raises
    ------
    numpy.linalg.LinAlgError
        If `penalty` is too small for the precision of `kernels`.
    """
    threshold = penalty / 2
    kernel_weights = (
        initialize_kernel_weights(kernels, targets, threshold)
        if kernel_weights is None
        else kernel_weights.copy()
    )
    trial_weights, residuals = kernel_weights.copy(), np.zeros_like(targets)
    merits, primal, dual = np.full((3, len(targets)), np.inf)
    merit_tolerance = 100 * np.finfo(kernels.dtype).eps
    active, step_count = np.arange(len(targets)), 0
    while len(active) and step_count < min(max_iter, _MAX_STEPS):
        step_count += 1
        g, y = trial_weights[active], targets[active]
        factors = factorize_kernel_sums(kernels, g)
        r = np.array(
            [solve_upper(f, solve_lower(f, t[None])[0]) for f, t in zip(factors, y, strict=True)]
        )
        r = r.astype(np.float64)
        products = _apply_kernels(kernels, r)
        norms = np.sqrt(np.maximum(np.vecdot(products, r[:, None]), 0))
        errors = y - np.einsum("cj,cji->ci", g, products)
        objectives = np.vecdot(errors, errors) + penalty * np.vecdot(g, norms)
        bounds = compute_dual_bounds(r, y, norms.max(axis=1) / threshold)
        merit = np.vecdot(2 * y - r, r) - np.vecdot(g, norms**2 - threshold**2)
        for i, c in enumerate(active):
            if merit[i] > merits[c] * (1 + merit_tolerance):
                trial_weights[c] = kernel_weights[c] + 0.3 * (trial_weights[c] - kernel_weights[c])
                continue
            kernel_weights[c], residuals[c] = g[i], r[i]
            merits[c], primal[c], dual[c] = merit[i], objectives[i], bounds[i]
            if objectives[i] - bounds[i] > tol * objectives[i]:
                trial_weights[c] = _take_newton_step(
                    solve_lower(factors[i], products[i]), norms[i], threshold, g[i]
                )
        active = np.flatnonzero(primal - dual > tol * primal)
    return KernelFit(kernel_weights, residuals, float(primal.sum()), float(dual.sum()), step_count)


def solve_kernel_newton(
    problem: Problem, penalty: Penalty, tol: float, max_iter: int, start: object = None
) -> Solution:
    """Solve MP without a row penalty. The arguments are as for `solve`."""
    design, edges = problem.design, problem.design.blocks.part_edges
    kernel_weights = KernelWarmStart.get_initial_weights(start, penalty)
    fit = learn_kernels(
        design.get_group_kernels(edges),
        problem.targets,
        penalty.part,
        tol,
        max_iter,
        kernel_weights,
    )
    weights = fit.residuals.astype(design.matrix.dtype) @ design.matrix
    for kernel_weight, (start_column, stop_column) in zip(
        fit.weights.T, pairwise(edges), strict=True
    ):
        weights[:, start_column:stop_column] *= kernel_weight[:, None].astype(weights.dtype)
    objective, bound = fit.objective + problem.constant_loss, fit.bound + problem.constant_loss
    return Solution(
        problem, weights, objective, bound, fit.step_count, KernelWarmStart.from_fit(fit, penalty)
    )


def _apply_kernels(kernels: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Return the (classes, kernels, rows) product of each kernel and each residual."""
    class_count, row_count = residuals.shape
    products = residuals.astype(kernels.dtype) @ kernels.reshape(-1, row_count).T
    return products.reshape(class_count, -1, row_count).astype(np.float64)


def _take_newton_step(
    whitened: np.ndarray, norms: np.ndarray, threshold: float, kernel_weights: np.ndarray
) -> np.ndarray:
    """Return the next kernel weights of one class."""
    hessian, descent = 2 * whitened @ whitened.T, norms**2 - threshold**2
    # The secular equation 1/norm = 1/threshold is nearly linear in g, which halves the steps.
    secular_descent = np.where(
        norms > threshold,
        2 * norms**2 * (norms / threshold - 1),
        2 * threshold * (norms - threshold),
    )
    candidate = solve_newton_subproblem(hessian, secular_descent, kernel_weights)
    return (
        candidate
        if descent @ (candidate - kernel_weights) > 0
        else solve_newton_subproblem(hessian, descent, kernel_weights)
    )
