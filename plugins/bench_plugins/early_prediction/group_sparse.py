"""Group-sparse regression from partial clips to labels that grow with the observed fraction."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from bench_core import InputError, Layout
from bench_plugins.early_prediction.labels import PartialTargets, shift_to_mean
from bench_plugins.early_prediction.prefix import CITATION
from bench_plugins.learners.linear import (
    Intercept,
    LeastSquaresClassifier,
    MaxIter,
    Strength,
    Tol,
    ValidationTol,
    WarmStarts,
    check_layout,
    declare_absolute_penalty,
)
from bench_plugins.solvers.design import Design, Problem, prepare, prepare_iterative
from bench_plugins.solvers.penalty import Penalty, part_limit
from bench_plugins.solvers.projection import PartProjection
from bench_plugins.solvers.ridge import solve_ridge
from bench_plugins.solvers.solution import Solution
from bench_plugins.solvers.solve import solve

#: Progress is rounded to this many stages, each with a label and a weight of its own.
STAGE_COUNT = 10
#: With more rows and more columns than this, X is projected on `COMPONENT_COUNT` components.
MAX_EXACT_SIZE = 6000
COMPONENT_COUNT = 6500


class _WeightedRows(NamedTuple):
    design: Design  #: of the rows minus `mean`, times √weight
    mean: np.ndarray  #: (columns,)
    stages: np.ndarray  #: (rows,) from 1 to STAGE_COUNT
    weights: np.ndarray  #: (rows,)
    projection: PartProjection | None  #: from columns to the design's, for a large problem

    @property
    def fold_bytes(self) -> int:
        return self.design.fold_bytes

    def select_rows(self, indices: np.ndarray) -> _WeightedRows:
        design = self.design.select_rows(indices)
        return self._replace(
            design=design, stages=self.stages[indices], weights=self.weights[indices]
        )


@dataclass(eq=False, repr=False)
class GroupSparse(LeastSquaresClassifier):
    """Regression on partial clips with soft labels, where each class selects a few joints.

    Minimises Σ_k s_k Σ_i ‖x_ik W + b − α_k y_i‖² + λ Σ_c Σ_j ‖w_cj‖₂, for clip i at stage k.
    Besides MP's attributes it keeps `labels_`, the α of each observed fraction in `progress_`.
    """

    citation = CITATION

    strength: Strength = 0.01
    penalty: Annotated[
        float | None, declare_absolute_penalty("λ, unscaled, in place of `strength`.")
    ] = None
    norm: Annotated[
        Literal["group", "ridge"], Field(description="`ridge` is λ ‖W‖², scaled as for `l2`.")
    ] = "group"
    labels: Annotated[
        Literal["learned", "fixed", "hard"],
        Field(description="A partial clip's α: fitted with W, the observed fraction, or 1."),
    ] = "learned"
    label_mean: Annotated[
        float | None,
        Field(gt=0, le=1, description="The mean of the learned α; if free, they shrink to 0."),
    ] = 0.9
    first_weight: Annotated[
        float, Field(gt=0, le=1, description="The weight s of the shortest prefix; it rises to 1.")
    ] = 0.25
    fit_intercept: Intercept = True
    tol: Tol = 1e-3
    validation_tol: ValidationTol = 1e-2
    max_iter: MaxIter = 5000

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        layout: Layout | None = None,
        progress: ArrayLike | None = None,
    ) -> Self:
        """Fit (rows, columns) X. Without `progress`, every row is a full-length clip, as for MP."""
        data, codes = self._validate_training_data(X, y)
        solution = self._fit_rows(
            self._prepare_rows(data, layout, progress, self.tol), codes, self.tol, {}
        )
        self.objective_, self.gap_ = float(solution.objective), float(solution.gap)
        self.n_iter_ = solution.iterations
        return self

    def _get_design_key(self) -> Hashable:
        return self.first_weight, self.fit_intercept

    def _iter_path_fits(
        self,
        path: Sequence[Self],
        fold: _WeightedRows,
        codes: np.ndarray,
        shared_starts: WarmStarts,
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Folds share the column means, which use no labels, and no warm starts."""
        starts: WarmStarts = {}
        for learner in path:
            learner._fit_rows(fold, codes, learner._get_tolerance(validating=True), starts)
            yield learner.coef_.astype(fold.mean.dtype), learner.intercept_

    def memory(self, rows: int, columns: int, classes: int) -> int:
        """Return the bytes of the weighted rows and a fold's copy, or of kernels and factors."""
        if min(rows, columns) > MAX_EXACT_SIZE:
            return 2 * 4 * rows * COMPONENT_COUNT + 2 * 8 * STAGE_COUNT * rows * classes
        return 4 * rows * columns + 4 * 8 * min(rows, columns) ** 2

    def _prepare_rows(
        self, X: np.ndarray, layout: Layout | None, progress: ArrayLike | None, tol: float
    ) -> _WeightedRows:
        fractions = np.ones(len(X)) if progress is None else np.asarray(progress, dtype=float)
        if fractions.shape != (len(X),) or not ((fractions > 0) & (fractions <= 1)).all():
            raise InputError(
                f"progress must be {len(X)} fractions in (0, 1], one per row, got shape "
                f"{fractions.shape} with values {np.array2string(fractions, threshold=6)}"
            )
        stages = np.rint(fractions * STAGE_COUNT).clip(min=1)
        weights = np.interp(stages, [1, STAGE_COUNT], [self.first_weight, 1])
        if len(X) > MAX_EXACT_SIZE:
            weights *= _compute_sampling_weights(stages)
        mean = (weights / weights.sum() * self.fit_intercept).astype(X.dtype) @ X
        parts = np.zeros(X.shape[1]) if layout is None else check_layout(layout, X).parts
        projection, modalities = None, None if layout is None else layout.modalities
        if min(X.shape) > MAX_EXACT_SIZE:
            projection = PartProjection.fit(X, parts, mean, COMPONENT_COUNT)
            parts, modalities = projection.component_parts, None
        scaled = projection.transform(X, mean) if projection else X - mean
        scaled *= np.sqrt(weights).astype(X.dtype)[:, None]
        # The design's own intercept would center the scaled rows, which is not the weighted mean.
        design = (
            prepare_iterative(scaled, parts)
            if projection
            else prepare(scaled, parts, modalities, tol=tol)
        )
        return _WeightedRows(design, mean, stages, weights, projection)

    def _fit_rows(
        self, rows: _WeightedRows, codes: np.ndarray, tol: float, starts: WarmStarts
    ) -> Solution:
        present_stages, stages = np.unique(rows.stages, return_inverse=True)
        targets = PartialTargets(rows.design, stages, codes, rows.weights, self.fit_intercept)
        labels = (
            np.ones(len(present_stages))
            if self.labels == "hard"
            else present_stages / present_stages[-1]
        )
        learns_labels = self.labels == "learned" and len(labels) > 1
        if learns_labels and self.label_mean:
            labels = shift_to_mean(labels, self.label_mean)
        problem = targets.build_problem(labels)
        self.penalties_ = {"penalty": self._compute_penalty(problem)}
        if learns_labels:
            labels, solution = targets.learn_labels(
                lambda problem: self._solve(problem, tol, starts), labels, self.label_mean, tol
            )
        else:
            solution = self._solve(problem, tol, starts)
        self.progress_, self.labels_ = present_stages / STAGE_COUNT, labels
        coef = rows.projection.expand_weights(solution.coef) if rows.projection else solution.coef
        self.coef_ = coef.astype(np.float64)
        self.intercept_ = labels @ targets.means - self.coef_ @ rows.mean
        return solution

    def _compute_penalty(self, problem: Problem) -> float:
        if self.penalty is not None:
            return self.penalty
        if self.norm == "group":
            return self.strength * part_limit(problem)
        return self.strength * problem.design.mean_squared_norm

    def _solve(self, problem: Problem, tol: float, starts: WarmStarts) -> Solution:
        weight = self.penalties_["penalty"]
        if self.norm == "group":
            penalty = Penalty(weight)
        elif problem.design.is_iterative:
            penalty = Penalty(0.0, anchor_weight=weight, anchor=np.zeros(()))
        else:
            return solve_ridge(problem, weight)
        starts["last"] = solve(problem, penalty, tol, self.max_iter, starts.get("last"))
        return self._check_convergence(starts["last"], tol)


def _compute_sampling_weights(stages: np.ndarray) -> np.ndarray:
    """Return each row's inverse sampling rate, for a stage that only some of the clips give."""
    _, codes, counts = np.unique(stages, return_inverse=True, return_counts=True)
    return np.maximum(counts[-1] / counts, 1)[codes]
