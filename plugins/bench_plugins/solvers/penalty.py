"""The multimodal multipart penalty, of which MP's is a special case."""

from dataclasses import dataclass

import numpy as np

from bench_plugins.solvers.blocks import Blocks
from bench_plugins.solvers.design import Problem
from bench_plugins.solvers.norms import compute_part_norms


@dataclass(frozen=True)
class Penalty:
    """part · Σ_c Σ_j (Σ_m ‖w_cjm‖ₚ²)^½ + row · Σ_k ‖w_·k‖₂ + anchor_weight · ‖W − anchor‖²."""

    part: float
    row: float = 0.0
    inner_norm: float = 2.0  #: p, at least 2
    anchor_weight: float = 0.0
    anchor: np.ndarray | None = None  #: (classes, sorted columns); needed if anchor_weight > 0

    def compute_value(self, weights: np.ndarray, blocks: Blocks) -> float:
        """Return the penalty at (classes, sorted columns) `weights`."""
        total = (
            self.part
            * compute_part_norms(weights, blocks.edges, blocks.part_starts, self.inner_norm).sum()
        )
        if self.row:
            total += self.row * compute_row_norms(weights).sum(dtype=np.float64)
        if self.anchor_weight:
            total += self.anchor_weight * compute_inner_product(
                weights - self.anchor, weights - self.anchor
            )
        return float(total)


def compute_inner_product(a: np.ndarray, b: np.ndarray) -> float:
    """Return the Frobenius inner product."""
    return float(np.vecdot(a, b).sum(dtype=np.float64))


def compute_row_norms(weights: np.ndarray) -> np.ndarray:
    """Return each column's norm over the classes: the row norms of the paper's d×C matrix."""
    return np.sqrt(np.einsum("ck,ck->k", weights, weights))


def compute_dual_part_norms(values: np.ndarray, blocks: Blocks, inner_norm: float) -> np.ndarray:
    """Return the (classes, parts) dual of the part norm."""
    return compute_part_norms(
        values, blocks.edges, blocks.part_starts, inner_norm / (inner_norm - 1)
    )


def part_limit(problem: Problem, inner_norm: float = 2.0) -> float:
    """Return the smallest part penalty that alone makes W zero."""
    return float(
        compute_dual_part_norms(problem.negative_gradient, problem.design.blocks, inner_norm).max()
    )


def compute_row_limit(problem: Problem) -> float:
    """Return the smallest row penalty that alone makes W zero."""
    return float(compute_row_norms(problem.negative_gradient).max())
