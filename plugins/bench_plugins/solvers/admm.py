"""Over-relaxed ADMM with one split variable per norm in the penalty: the general solver.

An iteration solves a ridge regression towards the split variables (two products with X and one
solve with its kernel), then applies each norm's proximal operator. The ridge residual is also the
dual point for the duality gap.
"""

from abc import ABC, abstractmethod

import numpy as np

from bench_plugins.solvers.blocks import Blocks
from bench_plugins.solvers.design import Problem
from bench_plugins.solvers.norms import apply_part_prox
from bench_plugins.solvers.penalty import (
    Penalty,
    compute_dual_part_norms,
    compute_inner_product,
    compute_row_limit,
    compute_row_norms,
    part_limit,
)
from bench_plugins.solvers.ridge import ShiftedKernel
from bench_plugins.solvers.solution import Solution, compute_dual_bounds, compute_relative_gap

_RELAXATION = 1.8
_GAP_CHECK_INTERVAL = 5
_RHO_SCALE = 0.42  # higher speeds up the primal objective, lower the dual bound


class _SplitVariable(ABC):
    """One norm's copy of W, coupled to it by rho · ‖W − value + multiplier‖²."""

    def __init__(self, zeros: np.ndarray, weight: float, rho: float) -> None:
        self.weight, self.rho = weight, rho
        self.value = zeros.copy()
        self.prox_input = zeros.copy()  #: value + multiplier, the argument of the prox

    @abstractmethod
    def apply_prox(self) -> None:
        """Set `value` to the proximal operator at `prox_input`."""

    @abstractmethod
    def compute_dual_norms(self, values: np.ndarray) -> np.ndarray:
        """Return the (classes,) divisors that scale `values` into the unit dual ball."""

    @property
    def subgradient(self) -> np.ndarray:
        """A subgradient of the weighted norm at `value`."""
        return (self.prox_input - self.value) * (2 * self.rho)

    def warm_start(self, previous: _SplitVariable) -> None:
        """Copy another fit's state. Scaling rho with the weight keeps the prox unchanged."""
        self.value[:], self.prox_input[:] = previous.value, previous.prox_input
        self.rho = previous.rho * self.weight / previous.weight

    def set_rho(self, rho: float) -> None:
        """Change rho, keeping the value and the subgradient."""
        self.prox_input, self.rho = self.value + self.subgradient / (2 * rho), rho

    def estimate_rho(self, weights: np.ndarray) -> float:
        """Return a rho near the norm's curvature, about ‖subgradient‖ / ‖weights‖."""
        subgradient, squared_norm = self.subgradient, compute_inner_product(weights, weights)
        squared_subgradient = compute_inner_product(subgradient, subgradient)
        return (
            _RHO_SCALE * (squared_subgradient / squared_norm) ** 0.5 / 2
            if squared_norm and squared_subgradient
            else self.rho
        )


class _PartVariable(_SplitVariable):
    def __init__(self, zeros: np.ndarray, weight: float, rho: float, blocks: Blocks, p: float):
        super().__init__(zeros, weight, rho)
        self.blocks, self.p = blocks, p
        self._multipliers = np.zeros((len(zeros), blocks.part_count))
        self._block_fractions = np.zeros((len(zeros), len(blocks.block_modalities)))

    def apply_prox(self) -> None:
        edges, part_starts, threshold = (
            self.blocks.edges,
            self.blocks.part_starts,
            self.weight / (2 * self.rho),
        )
        apply_part_prox(
            self.prox_input,
            edges,
            part_starts,
            threshold,
            self.p,
            self._multipliers,
            self._block_fractions,
            self.value,
        )

    def compute_dual_norms(self, values: np.ndarray) -> np.ndarray:
        return compute_dual_part_norms(values, self.blocks, self.p).max(axis=1)


class _RowVariable(_SplitVariable):
    def apply_prox(self) -> None:
        threshold = self.weight / (2 * self.rho)
        np.multiply(
            self.prox_input,
            1 - threshold / np.maximum(compute_row_norms(self.prox_input), threshold),
            out=self.value,
        )

    def compute_dual_norms(self, values: np.ndarray) -> np.ndarray:
        return np.full(len(values), compute_row_norms(values).max(), dtype=np.float64)


def solve_admm(
    problem: Problem, penalty: Penalty, tol: float, max_iter: int, start: object = None
) -> Solution:
    """Solve a problem whose penalty has a part or a row weight. Arguments as for `solve`."""
    matrix, kernel = problem.design.matrix, problem.design.kernel
    variables = _create_variables(problem, penalty, start)
    next_rho_update, needs_factorization = 4, True
    for step in range(1, max_iter + 1):
        if needs_factorization:
            shift = penalty.anchor_weight + sum(variable.rho for variable in variables)
            system, needs_factorization = ShiftedKernel(kernel, shift), False
        center = sum(
            (2 * variable.value - variable.prox_input) * (variable.rho / shift)
            for variable in variables
        )
        if penalty.anchor is not None:
            center += penalty.anchor * (penalty.anchor_weight / shift)
        duals = system.solve(problem.targets - center @ matrix.T)
        correction = duals.astype(matrix.dtype) @ matrix
        weights = center + correction
        for variable in variables:
            variable.prox_input += _RELAXATION * (weights - variable.value)
            variable.apply_prox()
        if step % _GAP_CHECK_INTERVAL == 0 or step == max_iter:
            sparse_weights = _get_sparse_weights(variables)
            objective = _compute_objective(problem, penalty, sparse_weights)
            bound = _compute_bound(
                problem, penalty, variables, shift * duals, correction * (2 * shift)
            )
            if compute_relative_gap(objective, bound) <= tol:
                break
        if step == next_rho_update:  # at doubling intervals: convergence needs a stable rho
            next_rho_update *= 2
            needs_factorization = _update_rhos(variables, weights, penalty.anchor_weight)
    return Solution(problem, sparse_weights, objective, bound, step, variables)


def _create_variables(problem: Problem, penalty: Penalty, start: object) -> list[_SplitVariable]:
    design, zeros, p = problem.design, np.zeros_like(problem.negative_gradient), penalty.inner_norm
    kernel_scale = 2.5 * float(np.trace(design.kernel)) / len(design.kernel)

    def get_initial_rho(weight: float, limit: float) -> float:
        return kernel_scale * weight / max(limit, weight)

    variables: list[_SplitVariable] = []
    if penalty.part:
        rho = get_initial_rho(penalty.part, part_limit(problem, p))
        variables.append(_PartVariable(zeros, penalty.part, rho, design.blocks, p))
    if penalty.row:
        variables.append(
            _RowVariable(
                zeros, penalty.row, get_initial_rho(penalty.row, compute_row_limit(problem))
            )
        )
    if isinstance(start, list) and list(map(type, start)) == list(map(type, variables)):
        for variable, previous in zip(variables, start, strict=True):
            variable.warm_start(previous)
    return variables


def _update_rhos(
    variables: list[_SplitVariable], weights: np.ndarray, anchor_weight: float
) -> bool:
    """Update every rho if one is off by a factor of 1.5 or more. Return whether they changed."""
    rhos = [variable.estimate_rho(weights) for variable in variables]
    # With an anchor term the dual bound converges quickly, so a larger rho is affordable.
    rhos = [rho * (1 + 10 * anchor_weight / sum(rhos)) ** 0.5 for rho in rhos]
    if all(
        1 / 1.5 < rho / variable.rho < 1.5 for variable, rho in zip(variables, rhos, strict=True)
    ):
        return False
    for variable, rho in zip(variables, rhos, strict=True):
        variable.set_rho(rho)
    return True


def _get_sparse_weights(variables: list[_SplitVariable]) -> np.ndarray:
    """Return weights that are zero wherever any split variable is zero."""
    return variables[0].value * variables[-1].value.any(axis=0)


def _compute_objective(problem: Problem, penalty: Penalty, weights: np.ndarray) -> float:
    residuals = problem.targets - weights @ problem.design.matrix.T
    return (
        problem.constant_loss
        + compute_inner_product(residuals, residuals)
        + penalty.compute_value(weights, problem.design.blocks)
    )


def _compute_bound(
    problem: Problem,
    penalty: Penalty,
    variables: list[_SplitVariable],
    residuals: np.ndarray,
    negative_gradient: np.ndarray,
) -> float:
    """Return a lower bound on the optimum, from residuals R and the negative gradient 2RX.

    The negative gradient is split between the penalty terms. Each norm takes its subgradient. The
    remainder goes to the anchor term if there is one. Otherwise it goes to the first norm, and R is
    scaled down until that norm's dual constraint holds.
    """
    first, targets = variables[0], problem.targets
    for variable in variables[1:]:
        negative_gradient = negative_gradient - variable.subgradient
    # The rows' subgradient is on its constraint already, so R must not be scaled up.
    violation = np.maximum(first.compute_dual_norms(negative_gradient) / first.weight, 1.0)
    if penalty.anchor is None:
        return problem.constant_loss + float(
            compute_dual_bounds(residuals, targets, violation).sum()
        )
    subgradient = first.subgradient
    subgradient /= np.maximum(first.compute_dual_norms(subgradient) / first.weight, 1)[
        :, None
    ].astype(subgradient.dtype)
    remainder = negative_gradient - subgradient
    conjugate = compute_inner_product(remainder, penalty.anchor) + compute_inner_product(
        remainder, remainder
    ) / (4 * penalty.anchor_weight)
    return (
        problem.constant_loss
        + compute_inner_product(residuals, 2 * targets - residuals)
        - conjugate
    )
