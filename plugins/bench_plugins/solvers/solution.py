"""The result type of every solver, and duality gaps."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bench_plugins.solvers.design import Problem


@dataclass(frozen=True)
class Solution:
    """Weights with an optimality certificate: the optimum is in [bound, objective]."""

    problem: Problem
    weights: np.ndarray  #: (classes, sorted columns)
    objective: float
    bound: float
    iterations: int
    state: Any = None  #: solver-specific warm-start state

    @property
    def gap(self) -> float:
        """The relative duality gap."""
        return compute_relative_gap(self.objective, self.bound)

    @property
    def coef(self) -> np.ndarray:
        """(classes, columns) weights in the caller's column order."""
        return self.problem.design.blocks.unsort_columns(self.weights)

    @property
    def intercept(self) -> np.ndarray:
        """(classes,) zeros unless the design was prepared with an intercept."""
        return self.problem.offset - self.weights @ self.problem.design.mean


def compute_relative_gap(objective: float, bound: float) -> float:
    """Return (objective − bound) / objective, or 0 if `objective` is 0."""
    return max(objective - bound, 0.0) / objective if objective else 0.0


def compute_dual_bounds(
    residuals: np.ndarray, targets: np.ndarray, violation: np.ndarray
) -> np.ndarray:
    """Return (classes,) values 2⟨a, y⟩ − ‖a‖² at the best feasible multiple a of each residual.

    `violation` is the (classes,) factor by which each residual exceeds its dual constraint.
    """
    aligned, squared = np.vecdot(residuals, targets), np.vecdot(residuals, residuals)
    optimal_scale = np.divide(aligned, squared, out=np.zeros_like(aligned), where=squared > 0)
    scale = np.clip(optimal_scale, 0, 1 / np.maximum(violation, 1e-30))
    return scale * (2 * aligned - scale * squared)
