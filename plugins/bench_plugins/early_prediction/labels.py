"""Regression targets for partial clips: a one-hot row times a label α that grows with progress."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, minimize

from bench_plugins.solvers.design import Design, Problem
from bench_plugins.solvers.ridge import ShiftedKernel
from bench_plugins.solvers.solution import Solution

_MAX_ROUNDS = 50


class PartialTargets:
    """The weighted targets of a design whose rows were scaled by √weight. They are linear in α.

    `stages` and `codes` are each row's stage and class, as consecutive integers from 0.
    """

    def __init__(
        self,
        design: Design,
        stages: np.ndarray,
        codes: np.ndarray,
        weights: np.ndarray,
        center: bool,
    ) -> None:
        self.design = design
        self._stages, self._codes, self._weights = stages, codes, weights
        self._weight_sums = np.zeros((stages.max() + 1, codes.max() + 1))
        np.add.at(self._weight_sums, (stages, codes), weights)
        #: (stages, classes): α @ means is the weighted mean subtracted from the targets.
        self.means = self._weight_sums / weights.sum() * center

    def build_problem(self, labels: np.ndarray) -> Problem:
        """Return the regression problem for the (stages,) labels α."""
        targets = np.tile(-labels @ self.means, (len(self._codes), 1))
        targets[np.arange(len(targets)), self._codes] += labels[self._stages]
        return self.design.problem(targets * np.sqrt(self._weights)[:, None])

    def learn_labels(
        self,
        solve: Callable[[Problem], Solution],
        labels: np.ndarray,
        mean: float | None,
        tol: float,
    ) -> tuple[np.ndarray, Solution]:
        """Minimize over α and W from feasible `labels`, until the predicted gain is under `tol`.

        Alternating minimization converges slowly, because W can fit almost any α when columns
        outnumber rows. Each step is therefore an isotonic regression in a metric that models how W
        depends on α: the Hessian of the ridge regression that shrinks W as much as the penalty.
        """
        solution = solve(self.build_problem(labels))
        basis = np.array([self.build_problem(unit).targets for unit in np.eye(len(labels))])
        # For a tall design: the part of the targets' Gram matrix outside the factor's row space.
        residual_gram = (
            np.diag(self._weight_sums.sum(axis=1))
            - self._weight_sums @ self.means.T
            - _compute_gram(basis, basis)
        )
        curvature = None
        for _ in range(_MAX_ROUNDS):
            residuals = solution.problem.targets - solution.weights @ self.design.matrix.T
            if curvature is None:
                curvature = (
                    _compute_gram(basis, _compute_ridge_residuals(basis, solution, residuals))
                    + residual_gram
                )
            gradient = _compute_gram(basis, residuals[None])[:, 0] + residual_gram @ labels
            step = solve_isotonic(labels, curvature, gradient, mean) - labels
            if -step @ (2 * gradient + curvature @ step) <= tol * solution.objective:
                break
            trial = solve(self.build_problem(labels + step))
            if trial.objective < solution.objective:
                labels, solution = labels + step, trial
            else:
                curvature *= 4
        return labels, solution


def shift_to_mean(labels: np.ndarray, mean: float) -> np.ndarray:
    """Move increasing labels towards 1 or 0, until the mean of all but the last is `mean`."""
    partial = labels[:-1]
    limit = float(mean > partial.mean())
    return np.append(limit + (partial - limit) * (mean - limit) / (partial.mean() - limit), 1)


def solve_isotonic(
    labels: np.ndarray, curvature: np.ndarray, gradient: np.ndarray, mean: float | None
) -> np.ndarray:
    """Minimise Δᵀ·curvature·Δ + 2·slope·Δ, Δ = α − labels, over 0 ≤ α₁ ≤ … ≤ α_K = 1.

    `mean`, if given, is that of all labels but the last.
    """
    free_count, scale = len(labels) - 1, np.trace(curvature) / len(labels) or 1.0

    def evaluate_objective(partial: np.ndarray) -> tuple[float, np.ndarray]:
        step = np.append(partial, 1) - labels
        half_gradient = gradient + curvature @ step
        return step @ (gradient + half_gradient) / scale, 2 * half_gradient[:-1] / scale

    constraints = (
        [LinearConstraint(np.diff(np.eye(free_count), axis=0), lb=0)] if free_count > 1 else []
    )
    if mean is not None:
        constraints.append(LinearConstraint(np.full(free_count, 1 / free_count), mean, mean))
    result = minimize(
        evaluate_objective,
        labels[:-1],
        jac=True,
        method="SLSQP",
        bounds=Bounds(0, 1),
        constraints=constraints,
        tol=1e-12,
    )
    return np.maximum.accumulate(np.append(result.x, 1).clip(0, 1))


def _compute_ridge_residuals(
    basis: np.ndarray, solution: Solution, residuals: np.ndarray
) -> np.ndarray:
    """Return the residuals of each target in `basis` under the ridge nearest to `solution`."""
    squared_norm = float(np.sum(solution.weights**2, dtype=np.float64))
    # Ridge weights satisfy shift · W = RX, and so shift · ‖W‖² = ⟨R, WXᵀ⟩.
    inner_product = float(np.sum(residuals * (solution.problem.targets - residuals)))
    # Without a kernel, `basis` overestimates the curvature, which only shortens the steps.
    if squared_norm == 0 or inner_product <= 0 or solution.problem.design.is_iterative:
        return basis
    shift = inner_product / squared_norm
    system = ShiftedKernel(solution.problem.design.kernel, shift)
    return shift * system.solve(basis.reshape(-1, basis.shape[-1])).reshape(basis.shape)


def _compute_gram(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return a.reshape(len(a), -1) @ b.reshape(len(b), -1).T
