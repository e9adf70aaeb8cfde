"""MMMP without a row penalty: an inexact Newton method on the dual, n unknowns a class.

The residual a is the projection of y on {a : N_j(a) ≤ λ/2}, where N_j is the dual part norm of
X_jᵀa. The weights are w_j = g_j z_j, with z_j the gradient of ½N_j² and g_j ≥ 0 its multiplier.
The exact Hessian, I + X·D·Xᵀ with D diagonal, would cost n²d a class. But a block has many
columns, so D averages out in it, and a weighted sum of the stored block kernels approximates it.
"""

from itertools import pairwise

import numpy as np

from bench_plugins.solvers.design import Problem
from bench_plugins.solvers.kernel_newton import (
    KernelFit,
    KernelWarmStart,
    factorize_kernel_sums,
    learn_kernels,
    solve_lower,
    solve_newton_subproblem,
    solve_upper,
)
from bench_plugins.solvers.norms import apply_duality_map, compute_part_norms
from bench_plugins.solvers.penalty import Penalty, compute_dual_part_norms
from bench_plugins.solvers.solution import Solution, compute_dual_bounds, compute_relative_gap

_MAX_STALLED_STEPS = 5  # for the gap to halve; the Hessian approximation fails on narrow blocks
_CURVATURE_MARGIN = 1.2  # overestimated curvature is only slow; underestimated, it oscillates


def solve_dual_newton(
    problem: Problem, penalty: Penalty, tol: float, max_iter: int, start: object = None
) -> Solution:
    """Solve for `inner_norm` > 2, returning early if the gap stalls. Arguments as for `solve`."""
    blocks, targets, p = problem.design.blocks, problem.targets, penalty.inner_norm
    initial_fit = _compute_initial_fit(problem, penalty, start)
    state = _NewtonState(problem, penalty, initial_fit)
    weights = np.zeros_like(problem.negative_gradient)
    primal, dual = np.vecdot(targets, targets), np.zeros(len(targets))
    gaps: list[float] = []
    while len(gaps) < max_iter:
        active, trial_weights = state.active, state.take_step()
        residuals = state.residuals[active]
        norms = compute_part_norms(trial_weights, blocks.edges, blocks.part_starts, p).sum(axis=1)
        objectives = np.vecdot(residuals, residuals) + penalty.part * norms
        improved = objectives < primal[active]
        weights[active[improved]], primal[active[improved]] = (
            trial_weights[improved],
            objectives[improved],
        )
        violation = (
            compute_dual_part_norms(state.correlations, blocks, p).max(axis=1) / state.threshold
        )
        dual[active] = np.fmax(
            dual[active], compute_dual_bounds(residuals, targets[active], violation)
        )
        objective, bound = primal.sum() + problem.constant_loss, dual.sum() + problem.constant_loss
        gaps.append(compute_relative_gap(objective, bound))
        if gaps[-1] <= tol or (
            len(gaps) > _MAX_STALLED_STEPS and gaps[-1] > gaps[-1 - _MAX_STALLED_STEPS] / 2
        ):
            break
        state.select_classes((primal - dual > tol * primal)[active])
    return Solution(
        problem,
        weights,
        objective,
        bound,
        len(gaps),
        KernelWarmStart.from_fit(initial_fit, penalty),
    )


def _compute_initial_fit(problem: Problem, penalty: Penalty, start: object) -> KernelFit:
    """Solve MP to a loose gap, with blocks rescaled so their 2-norms match the inner norm."""
    blocks, kernels = (
        problem.design.blocks,
        problem.design.get_group_kernels(problem.design.blocks.edges),
    )
    duals, squares = apply_duality_map(
        problem.negative_gradient.copy(), blocks.edges, penalty.inner_norm
    )
    ratios = duals.sum(axis=0) / np.maximum(squares.sum(axis=0), 1e-300)
    mixing = (blocks.block_parts == np.arange(blocks.part_count)[:, None]) * ratios
    merged = np.tensordot(mixing.astype(kernels.dtype), kernels, 1)
    kernel_weights = KernelWarmStart.get_initial_weights(start, penalty)
    return learn_kernels(
        merged, problem.targets, penalty.part, tol=0.1, kernel_weights=kernel_weights
    )


class _NewtonState:
    """Residuals a and multipliers of every class, and correlations Xᵀa of the `active` ones."""

    def __init__(self, problem: Problem, penalty: Penalty, initial_fit: KernelFit) -> None:
        self.design, self.targets = problem.design, problem.targets
        self.threshold, self.p = penalty.part / 2, penalty.inner_norm
        self.residuals, self.kernel_weights = (
            initial_fit.residuals.copy(),
            initial_fit.weights.copy(),
        )
        self.active = np.arange(len(self.targets))
        self.correlations = self._compute_correlations()
        self._curvature_scales = np.full(len(self.active), 1.5)
        # By class: the last residual step, the gradients before it and its predicted curvature.
        self._previous_steps: dict[int, tuple[np.ndarray, np.ndarray, float]] = {}

    def select_classes(self, mask: np.ndarray) -> None:
        self.active, self.correlations = self.active[mask], self.correlations[mask]

    def take_step(self) -> np.ndarray:
        """Update the active classes, and return weights whose residuals are the new ones."""
        blocks, matrix, active = self.design.blocks, self.design.matrix, self.active
        z = self.correlations.copy()
        duals, squares = apply_duality_map(z, blocks.edges, self.p)
        norms = np.sqrt(np.add.reduceat(duals, blocks.part_starts[:-1], axis=1))
        spans = [slice(*span) for span in pairwise(blocks.part_edges)]
        gradients = np.stack([z[:, s] @ matrix[:, s].T for s in spans], axis=1, dtype=np.float64)
        for class_index, class_gradients in zip(active.tolist(), gradients, strict=True):
            self._calibrate_curvature(class_index, class_gradients)
        curvature = (
            self._curvature_scales[active, None]
            * self.kernel_weights[active][:, blocks.block_parts]
        )
        curvature *= duals / np.maximum(squares, 1e-300)
        factors = factorize_kernel_sums(self.design.get_group_kernels(blocks.edges), curvature)
        for arguments in zip(active.tolist(), factors, gradients, norms, strict=True):
            self._update_class(*arguments)
        previous, self.correlations = self.correlations, self._compute_correlations()
        # The same linear model as the step's, so these weights leave exactly the new residuals.
        z *= np.repeat(
            self.kernel_weights[active].astype(z.dtype), np.diff(blocks.part_edges), axis=1
        )
        column_curvature = np.repeat(curvature.astype(z.dtype), np.diff(blocks.edges), axis=1)
        return z + column_curvature * (self.correlations - previous)

    def _compute_correlations(self) -> np.ndarray:
        return self.residuals[self.active].astype(self.design.matrix.dtype) @ self.design.matrix

    def _calibrate_curvature(self, class_index: int, gradients: np.ndarray) -> None:
        """Rescale a class's curvature model by the curvature observed along its last step."""
        if class_index in self._previous_steps:
            residual_step, previous, expected = self._previous_steps[class_index]
            if expected > 0:
                observed = self.kernel_weights[class_index] @ (gradients - previous) @ residual_step
                self._curvature_scales[class_index] *= np.clip(
                    _CURVATURE_MARGIN * observed / expected, 0.7, 3
                )

    def _update_class(
        self, class_index: int, factor: np.ndarray, gradients: np.ndarray, norms: np.ndarray
    ) -> None:
        """Take one step of sequential quadratic programming. `gradients` holds X_j z_j."""
        error = (
            self.targets[class_index]
            - self.residuals[class_index]
            - self.kernel_weights[class_index] @ gradients
        )
        whitened = solve_lower(factor, np.vstack([gradients, error]))
        normals, error = whitened[:-1], whitened[-1]
        descent = normals @ error + norms * (norms - self.threshold)
        kernel_weights = solve_newton_subproblem(
            normals @ normals.T, descent, self.kernel_weights[class_index]
        )
        direction = error - (kernel_weights - self.kernel_weights[class_index]) @ normals
        residual_step = solve_upper(factor, direction)
        self.residuals[class_index] += residual_step
        self.kernel_weights[class_index] = kernel_weights
        self._previous_steps[class_index] = (
            residual_step,
            gradients,
            direction @ direction - residual_step @ residual_step,
        )
