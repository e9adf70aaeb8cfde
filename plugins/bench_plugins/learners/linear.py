"""The base class of the least-squares classifiers, which regress one-hot targets."""

import warnings
from abc import abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from copy import copy
from functools import cache
from typing import Annotated, Any, Self, get_type_hints

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, TypeAdapter, ValidationError
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_X_y, validate_data

from bench_core import Folds, InputError, Layout, expand_class_scores
from bench_plugins.learners.base import FLOATS, ScoringClassifier, validate_rows
from bench_plugins.solvers.design import Design, Problem, prepare
from bench_plugins.solvers.kernel_newton import KernelWarmStart
from bench_plugins.solvers.parallel import map_in_threads, split_range
from bench_plugins.solvers.solution import Solution

#: The last solution of each subproblem, kept between related fits.
type WarmStarts = dict[Hashable, Solution]

Intercept = Annotated[bool, Field(description="Fit an unpenalised offset for each class.")]
Tol = Annotated[float, Field(gt=0, lt=1, description="Relative duality gap at which a fit stops.")]
ValidationTol = Annotated[
    float, Field(gt=0, lt=1, description="The gap for validation fits, where looser than `tol`.")
]
MaxIter = Annotated[int, Field(ge=1, description="Maximum iterations; reaching it warns.")]
Strength = Annotated[
    float,
    Field(
        gt=0,
        allow_inf_nan=False,
        description="The scale to search: a penalty as a fraction of the value that makes W zero.",
    ),
]


def declare_absolute_penalty(description: str) -> Any:
    """Return the field of an unscaled penalty option, which overrides a relative one."""
    return Field(ge=0, allow_inf_nan=False, description=description)


class LeastSquaresClassifier(ScoringClassifier):
    """Minimizes ‖XW + b − Y‖² plus a penalty, for one-hot Y, and predicts the arg max.

    Attributes
    ----------
    coef_ : ndarray of shape (classes, columns)
    intercept_ : ndarray of shape (classes,)
    objective_, gap_ : float
        The objective value and the relative duality gap reached.
    n_iter_ : int
    penalties_ : dict
        The unscaled penalty weights used.
    """

    fit_intercept: bool
    strength: float

    @abstractmethod
    def _solve(self, problem: Problem, tol: float, starts: WarmStarts) -> Solution:
        """Solve `problem`, set `penalties_`, and update `starts`."""

    def _get_tolerance(self, validating: bool) -> float:
        options = self.get_params()
        return max(options.get("tol", 0.0), options.get("validation_tol", 0.0) * validating)

    def fit(self, X: ArrayLike, y: ArrayLike, layout: Layout | None = None) -> Self:
        """Fit the weights.

        Parameters
        ----------
        X : array-like of shape (rows, columns)
        y : array-like of shape (rows,)
        layout : Layout, optional
            By default, all columns belong to one part and one modality.

        Raises
        ------
        InputError
            If an option is out of bounds, or `layout` does not have X's column count.
        """
        data, codes = self._validate_training_data(X, y)
        tol = self._get_tolerance(validating=False)
        problem = self._prepare_design(data, layout, tol).problem(
            _encode_one_hot(codes, len(self.classes_))
        )
        solution = self._solve(problem, tol, {})
        self.coef_, self.intercept_ = solution.coef.astype(np.float64), solution.intercept
        self.objective_, self.gap_ = float(solution.objective), float(solution.gap)
        self.n_iter_ = solution.iterations
        return self

    def validate(
        self,
        X: np.ndarray,
        y: np.ndarray,
        folds: Folds,
        candidates: Sequence[Mapping[str, Any]],
        layout: Layout | None = None,
        progress: ArrayLike | None = None,
    ) -> np.ndarray:
        """Cross-validate every candidate, sharing Gram matrices and warm starts.

        Parameters
        ----------
        X, y, layout
            As for `fit`.
        folds : sequence of (train_indices, validation_indices)
        candidates : sequence of mappings
            Options that override this learner's own.
        progress : array-like of shape (rows,), optional
            The observed fraction of each row's clip. Only `GroupSparse` uses it.

        Returns
        -------
        ndarray of shape (candidates, rows, classes)
            Each row's scores from the fold that holds it out.
        """
        X, y = check_X_y(X, y, dtype=FLOATS)
        classes, codes = np.unique(y, return_inverse=True)
        learners = [clone(self).set_params(**options) for options in candidates]
        # A regularization path starts at the strongest penalty, whose solution is the cheapest.
        paths: dict[Hashable, dict[int, Self]] = {}
        for index, learner in sorted(enumerate(learners), key=lambda item: -item[1].strength):
            learner._validate_options()
            paths.setdefault(learner._get_design_key(), {})[index] = learner
        tol = min(learner._get_tolerance(validating=True) for learner in learners)
        scores = np.empty((len(learners), len(X), len(classes)))
        for path in paths.values():
            path_learners = list(path.values())
            training_rows = path_learners[0]._prepare_rows(X, layout, progress, tol)
            scores[list(path)] = _validate_path(path_learners, training_rows, X, codes, folds)
        return scores

    def _get_design_key(self) -> Hashable:
        """Return the options that `_prepare_rows` reads. Equal keys share its result."""
        return self.fit_intercept

    def _prepare_rows(
        self, X: np.ndarray, layout: Layout | None, progress: ArrayLike | None, tol: float
    ) -> Any:
        """Return the training rows as an object with a design's `select_rows` and `fold_bytes`."""
        return self._prepare_design(X, layout, tol)

    def _iter_path_fits(
        self, path: Sequence[Self], fold: Any, codes: np.ndarray, shared_starts: WarmStarts
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Fit each learner of `path` to `fold`, and yield its coefficients and intercept.

        `shared_starts` is updated with the warm starts that the next fold may use.
        """
        problem = fold.problem(_encode_one_hot(codes, codes.max() + 1))
        starts = dict(shared_starts)
        for learner in path:
            solution = learner._solve(problem, learner._get_tolerance(validating=True), starts)
            if learner is path[0]:
                shared_starts.clear()
                shared_starts.update(_select_cross_fold_starts(starts))
            yield solution.coef, solution.intercept

    def _validate_training_data(self, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Validate the options and data, set `classes_`, and return X and the class codes."""
        self._validate_options()
        data, labels = validate_data(self, X, y, dtype=FLOATS)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        return data, codes

    def _prepare_design(self, X: np.ndarray, layout: Layout | None, tol: float) -> Design:
        if layout is None:
            return prepare(X, intercept=self.fit_intercept, tol=tol)
        check_layout(layout, X)
        return prepare(X, layout.parts, layout.modalities, intercept=self.fit_intercept, tol=tol)

    def _compute_scores(self, X: ArrayLike) -> np.ndarray:
        return validate_rows(self, X) @ self.coef_.T + self.intercept_

    def _validate_options(self) -> None:
        """Apply the constraints that the registry enforces to options set from Python."""
        for name, value in self.get_params().items():
            try:
                _get_option_adapter(type(self), name).validate_python(value)
            except ValidationError as error:
                reason = error.errors()[0]["msg"].lower()
                raise InputError(f"{type(self).__name__}: {name}={value!r}: {reason}") from None

    def _check_convergence(self, solution: Solution, tol: float) -> Solution:
        """Return `solution`, with a `ConvergenceWarning` if its gap exceeds `tol`."""
        if not solution.gap <= tol:
            warnings.warn(
                f"{type(self).__name__} stopped at a relative duality gap of {solution.gap:.2g}, "
                f"above tol={tol:g}. Increase max_iter, tol or strength.",
                ConvergenceWarning,
                stacklevel=4,
            )
        return solution


def check_layout(layout: Layout, X: np.ndarray) -> Layout:
    """Return `layout`, or raise `InputError` if it does not have X's column count."""
    if len(layout) != X.shape[1]:
        raise InputError(f"the layout has {len(layout)} columns, but X has {X.shape[1]}")
    return layout


def _validate_path(
    path: Sequence[LeastSquaresClassifier],
    training_rows: Any,
    X: np.ndarray,
    codes: np.ndarray,
    folds: Folds,
) -> np.ndarray:
    """Return the (learners, rows, classes) held-out scores of one regularization path."""
    scores = np.empty((len(path), len(X), codes.max() + 1))

    def score_fold(fold: tuple[np.ndarray, np.ndarray], shared_starts: WarmStarts) -> None:
        train_indices, validation_indices = fold
        fold_classes, fold_codes = np.unique(codes[train_indices], return_inverse=True)
        learners = [copy(learner) for learner in path]  # a fit sets attributes
        rows = training_rows.select_rows(train_indices)
        fits = learners[0]._iter_path_fits(learners, rows, fold_codes, shared_starts)
        for learner_scores, (coef, intercept) in zip(scores, fits, strict=True):
            for block in split_range(len(validation_indices)):
                indices = validation_indices[block]
                block_scores = X[indices] @ coef.T + intercept
                expanded = expand_class_scores(block_scores, fold_classes, scores.shape[2])
                learner_scores[indices] = expanded

    # The first fold computes what all folds share, and shows whether they are independent.
    shared_starts: WarmStarts = {}
    score_fold(folds[0], shared_starts)
    if shared_starts:
        for fold in folds[1:]:
            score_fold(fold, shared_starts)
    else:
        map_in_threads(lambda fold: score_fold(fold, {}), folds[1:], training_rows.fold_bytes)
    return scores


@cache
def _get_option_adapter(learner_class: type, name: str) -> TypeAdapter[Any]:
    return TypeAdapter(get_type_hints(learner_class, include_extras=True).get(name, Any))


def _select_cross_fold_starts(starts: WarmStarts) -> WarmStarts:
    """Return the warm starts that may cross folds: part norms, but never weights.

    Weights from another fold were fitted on this fold's validation rows, and would leak their
    labels into a fit that stops at a loose gap.
    """
    return {key: start for key, start in starts.items() if isinstance(start.state, KernelWarmStart)}


def _encode_one_hot(codes: np.ndarray, class_count: int) -> np.ndarray:
    return codes[:, None] == np.arange(class_count)
