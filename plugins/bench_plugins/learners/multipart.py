"""Multipart and multimodal multipart learning."""

from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from bench_plugins.learners.linear import (
    Intercept,
    LeastSquaresClassifier,
    MaxIter,
    Strength,
    Tol,
    ValidationTol,
    WarmStarts,
    declare_absolute_penalty,
)
from bench_plugins.solvers.design import Problem
from bench_plugins.solvers.penalty import (
    Penalty,
    compute_inner_product,
    compute_row_limit,
    part_limit,
)
from bench_plugins.solvers.solution import Solution
from bench_plugins.solvers.solve import solve

Multiplier = Annotated[float, Field(ge=0, allow_inf_nan=False)]
RowMultiplier = Annotated[
    Multiplier,
    Field(description="The row penalty's strength, as a multiple of `strength`; 0 for none."),
]


@dataclass(eq=False, repr=False)
class MP(LeastSquaresClassifier):
    """Multipart learning: each class selects a few body parts."""

    citation = (
        "Shahroudy, Ng, Yang and Wang, Multimodal multipart learning for action recognition in "
        "depth videos, TPAMI 2016"
    )

    part_penalty: Annotated[
        float | None,
        declare_absolute_penalty("The weight of the part norms, unscaled, in place of `strength`."),
    ] = None
    row_penalty: Annotated[
        float | None,
        declare_absolute_penalty("The weight of the row norms, unscaled, in place of `row_share`."),
    ] = None
    strength: Strength = 0.03
    row_share: RowMultiplier = 0.0
    fit_intercept: Intercept = True
    tol: Tol = 1e-3
    validation_tol: ValidationTol = 1e-2
    max_iter: MaxIter = 5000

    def _solve(self, problem: Problem, tol: float, starts: WarmStarts) -> Solution:
        penalty = self._build_penalty(problem, self.part_penalty, self.row_penalty, self.strength)
        self.penalties_: dict[str, Any] = {"part_penalty": penalty.part, "row_penalty": penalty.row}
        return self._solve_subproblem("last", problem, penalty, tol, starts)

    def _build_penalty(
        self, problem: Problem, part: float | None, row: float | None, strength: float, p: float = 2
    ) -> Penalty:
        """Return the penalty, deriving `part` and `row` from `strength` where they are None."""
        if part is None:
            part = strength * part_limit(problem, float(p))
        if row is None:
            row = self.row_share and self.row_share * strength * compute_row_limit(problem)
        return Penalty(float(part), float(row), float(p))

    def _solve_subproblem(
        self, key: Any, problem: Problem, penalty: Penalty, tol: float, starts: WarmStarts
    ) -> Solution:
        starts[key] = solve(problem, penalty, tol, self.max_iter, starts.get(key))
        return self._check_convergence(starts[key], tol)


@dataclass(eq=False, repr=False)
class MMMP(MP):
    """Multimodal multipart learning: select parts, couple their modalities, spread within each.

    The two-step form first fits MP to each modality alone, and then penalizes the joint fit's
    distance to those weights, stored as `anchor_` (classes, columns).
    """

    row_share: RowMultiplier = 0.1
    inner_norm: Annotated[
        float, Field(ge=2, le=100, description="The norm inside a modality block; 2 gives MP.")
    ] = 4.0
    two_step: Annotated[
        bool, Field(description="Penalize the distance to per-modality MP weights.")
    ] = True
    first_share: Annotated[
        Multiplier, Field(description="The first step's strength, as a multiple of `strength`.")
    ] = 1.0
    anchor_share: Annotated[
        Multiplier,
        Field(description="The anchor term at W = 0, as a multiple of the norms at the anchor."),
    ] = 0.3
    first_part_penalty: Annotated[
        float | None,
        declare_absolute_penalty(
            "The first step's part weight, unscaled, in place of `first_share`."
        ),
    ] = None
    first_row_penalty: Annotated[
        float | None,
        declare_absolute_penalty("The first step's row weight, unscaled, in place of `row_share`."),
    ] = None
    anchor_penalty: Annotated[
        float | None,
        declare_absolute_penalty("The anchor term's weight, unscaled, in place of `anchor_share`."),
    ] = None

    def _solve(self, problem: Problem, tol: float, starts: WarmStarts) -> Solution:
        penalty = self._build_penalty(
            problem, self.part_penalty, self.row_penalty, self.strength, self.inner_norm
        )
        self.penalties_ = {"part_penalty": penalty.part, "row_penalty": penalty.row}
        if self.two_step:
            anchor, blocks = self._fit_anchor(problem, tol, starts), problem.design.blocks
            anchor_weight, squared_norm = self.anchor_penalty, compute_inner_product(anchor, anchor)
            if anchor_weight is None:
                anchor_weight = (
                    squared_norm
                    and self.anchor_share * penalty.compute_value(anchor, blocks) / squared_norm
                )
            self.anchor_, self.penalties_["anchor_penalty"] = (
                blocks.unsort_columns(anchor),
                anchor_weight,
            )
            if anchor_weight:
                penalty = replace(penalty, anchor_weight=float(anchor_weight), anchor=anchor)
        return self._solve_subproblem("last", problem, penalty, tol, starts)

    def _fit_anchor(self, problem: Problem, tol: float, starts: WarmStarts) -> np.ndarray:
        """Return the (classes, sorted columns) weights of MP fitted to each modality alone."""
        anchor, strength = (
            np.zeros_like(problem.negative_gradient),
            self.first_share * self.strength,
        )
        for index, modality_problem in enumerate(problem.split_by_modality()):
            penalty = self._build_penalty(
                modality_problem, self.first_part_penalty, self.first_row_penalty, strength
            )
            solution = self._solve_subproblem(index, modality_problem, penalty, tol, starts)
            anchor[:, modality_problem.design.blocks.order] = solution.weights
            self.penalties_.setdefault("first_part_penalty", []).append(penalty.part)
            self.penalties_.setdefault("first_row_penalty", []).append(penalty.row)
        return anchor
