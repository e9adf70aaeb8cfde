"""The lasso and ridge classifiers, which ignore body parts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field
from sklearn.utils import check_array

from bench_core import Folds, Layout
from bench_plugins.learners.base import FLOATS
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
from bench_plugins.solvers.design import (
    FLOAT32_MIN_TOL,
    Design,
    Problem,
    compute_row_gram,
    factorize_gram,
)
from bench_plugins.solvers.lasso import compute_lasso_limit, solve_lasso
from bench_plugins.solvers.ridge import solve_ridge
from bench_plugins.solvers.solution import Solution


@dataclass(eq=False, repr=False)
class L1(LeastSquaresClassifier):
    """Least squares with the lasso penalty λ Σ|w|."""

    citation = "Tibshirani, Regression shrinkage and selection via the lasso, JRSS B 1996"

    penalty: Annotated[
        float | None, declare_absolute_penalty("λ, unscaled, in place of `strength`.")
    ] = None
    strength: Strength = 0.03
    fit_intercept: Intercept = True
    tol: Tol = 1e-3
    validation_tol: ValidationTol = 1e-2
    max_iter: MaxIter = 200

    def _solve(self, problem: Problem, tol: float, starts: WarmStarts) -> Solution:
        penalty = (
            self.strength * compute_lasso_limit(problem) if self.penalty is None else self.penalty
        )
        self.penalties_ = {"penalty": penalty}
        if not penalty:
            return solve_ridge(problem, 0.0)
        starts["last"] = solve_lasso(problem, penalty, tol, self.max_iter, starts.get("last"))
        return self._check_convergence(starts["last"], tol)


@dataclass(eq=False, repr=False)
class L2(LeastSquaresClassifier):
    """Least squares with the ridge penalty λ ‖W‖², solved exactly."""

    citation = "Hoerl and Kennard, Ridge regression, Technometrics 1970"

    penalty: Annotated[
        float | None, declare_absolute_penalty("λ, unscaled, in place of `strength`.")
    ] = None
    strength: Annotated[
        Strength, Field(description="The scale to search: λ over the mean squared norm of a row.")
    ] = 0.1
    fit_intercept: Intercept = True

    def _solve(self, problem: Problem, tol: float, starts: WarmStarts) -> Solution:
        mean_squared_norm = problem.design.mean_squared_norm
        penalty = self.strength * mean_squared_norm if self.penalty is None else self.penalty
        self.penalties_ = {"penalty": penalty}
        return solve_ridge(problem, penalty)

    def _prepare_design(self, X: np.ndarray, layout: Layout | None, tol: float) -> Design:
        use_float32 = X.dtype == np.float32 and X.shape[1] > len(
            X
        )  # the Gram matrix dominates the cost
        return super()._prepare_design(X, None, FLOAT32_MIN_TOL if use_float32 else 0.0)

    def validate(
        self,
        X: np.ndarray,
        y: np.ndarray,
        folds: Folds,
        candidates: Sequence[Mapping[str, Any]],
        layout: Layout | None = None,
        progress: ArrayLike | None = None,
    ) -> np.ndarray:
        # Ridge depends only on XXᵀ, so an n×n factor of it can replace the n×d matrix.
        X = check_array(X, dtype=FLOATS)
        if X.shape[1] > len(X) and (X[0] != X).any():
            if all(options.get("fit_intercept", self.fit_intercept) for options in candidates):
                X = X - X.mean(axis=0)  # changes no score, and avoids float32 cancellation
            X = factorize_gram(compute_row_gram(X))[0].T
        return super().validate(X, y, folds, candidates)
