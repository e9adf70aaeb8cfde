"""A support vector machine trained by the LIBSVM inside scikit-learn, and kept as plain arrays."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.svm import SVC
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from bench_core import Folds, expand_class_scores
from bench_plugins.learners.base import FLOATS, validate_rows
from bench_plugins.learners.binary_svms import (
    BinarySVMs,
    count_votes,
    fit_with_coordinate_descent,
    fit_with_libsvm,
)
from bench_plugins.learners.kernels import (
    Kernel,
    NystroemMap,
    apply_kernel,
    compute_pairwise,
    estimate_gamma,
)
from bench_plugins.solvers.hinge import CenteredRows
from bench_plugins.solvers.parallel import map_in_threads, split_range

#: A Gram matrix of this many rows takes 2 GB. More rows are trained by coordinate descent.
MAX_GRAM_ROWS = 16_000
#: With more rows, this many of them approximate a nonlinear kernel.
LANDMARKS = 4096
#: Up to this many columns, LIBSVM computes a dot product about as fast as it looks one up.
MAX_NARROW_COLUMNS = 128
#: The official LIBSVM's limit. scikit-learn has none, and unscaled columns may never converge.
MAX_STEPS = 10_000_000
# The ratio of LIBLINEAR's default tolerance to LIBSVM's.
_COORDINATE_DESCENT_TOL_FACTOR = 100


@dataclass(eq=False, repr=False)
class LIBSVM(ClassifierMixin, BaseEstimator):
    """A support vector machine trained by LIBSVM; linear and one-vs-one by default.

    A one-vs-one score is the class's votes plus a fraction that grows with its margins. After a
    regression, `sharpen` also gives rows unit length, as scores grow with a clip's progress.
    Past `MAX_GRAM_ROWS` rows, a solver that is linear in the rows replaces LIBSVM.

    Attributes
    ----------
    weights_ : (columns, SVMs) for the linear kernel, else (support vectors, SVMs).
    intercept_ : (SVMs,). There is a binary SVM for each pair of classes, or for each class.
    support_vectors_, gamma_ : for the other kernels.
    """

    C: Annotated[float, Field(gt=0, description="the cost of a margin error")] = 1.0
    kernel: Annotated[Kernel, Field(description="the kernel function")] = "linear"
    gamma: Annotated[
        float | None,
        Field(gt=0, description="the kernel's scale; by default, set from the training rows"),
    ] = None
    degree: Annotated[int, Field(ge=1, le=10, description="of the polynomial kernel")] = 3
    coef0: Annotated[float, Field(ge=0, description="the polynomial kernel's constant")] = 1.0
    multiclass: Annotated[
        Literal["one-vs-one", "one-vs-rest"], Field(description="LIBSVM's own is one-vs-one")
    ] = "one-vs-one"
    break_ties: Annotated[
        bool, Field(description="give a tied vote to the larger margins, not to the first class")
    ] = False
    sharpen: Annotated[
        float | None,
        Field(gt=0, le=8, description="for class scores: a power of their positive parts"),
    ] = None
    progress_power: Annotated[
        float, Field(ge=0, le=8, description="a row's cost is C × its progress to this power")
    ] = 0.0
    tol: Annotated[float, Field(gt=0, description="LIBSVM's stopping tolerance")] = 1e-3

    citation: ClassVar[str] = "Chang, Lin, ACM TIST 2011"
    predicts_argmax: ClassVar[bool] = True

    def fit(self, X: Any, y: Any, progress: np.ndarray | None = None) -> Self:
        """Fit (rows, columns) X. `progress` is the observed fraction of each row's clip."""
        X, y = validate_data(self, X, y, dtype=FLOATS)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        X, progress = _sharpen_scores(X, self.sharpen), _get_progress(progress, len(X))
        if len(X) > MAX_GRAM_ROWS:
            self._fit_many_rows(X, codes, progress)
        elif self._is_narrow(X.shape[1]):
            self.weights_, self.intercept_ = self._run_libsvm(X, codes, progress, "linear")
        else:
            self._fit_gram_matrix(X, codes, progress)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Return (rows, classes) scores or, for two classes, the second one's (rows,) margin."""
        scores = self._compute_scores(X)
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        """Return the (rows,) label with the highest score."""
        scores = self._compute_scores(X)
        return self.classes_[scores.argmax(axis=1)]

    def validate(
        self,
        X: Any,
        y: np.ndarray,
        folds: Folds,
        candidates: Sequence[Mapping[str, Any]],
        progress: np.ndarray | None = None,
    ) -> np.ndarray:
        """Return (candidates, rows, classes) held-out scores, sharing Gram matrices."""
        progress = _get_progress(progress, len(y))
        groups: dict[Hashable, dict[int, LIBSVM]] = {}
        for index, options in enumerate(candidates):
            learner = replace(self, **options)
            groups.setdefault(learner._get_inputs_key(len(y)), {})[index] = learner
        scores = np.empty((len(candidates), len(y), int(y.max()) + 1))
        for group in groups.values():
            scores[list(group)] = _validate_group(list(group.values()), X, y, folds, progress)
        return scores

    def memory(self, rows: int, columns: int, classes: int) -> int:
        """Return the bytes of the Gram matrix and a fold's copies, or of the Nyström features."""
        if rows > MAX_GRAM_ROWS:
            return 0 if self.kernel == "linear" else (4 * rows + 32 * LANDMARKS) * LANDMARKS
        return 0 if self._is_narrow(columns) else 8 * rows**2 * (2 + (self.kernel != "linear"))

    def _is_narrow(self, column_count: int) -> bool:
        return self.kernel == "linear" and column_count <= MAX_NARROW_COLUMNS

    def _get_inputs_key(self, row_count: int) -> Hashable:
        """Return the options that determine what validation computes once for all folds."""
        kernel_options = (self.gamma, self.degree, self.coef0) if row_count > MAX_GRAM_ROWS else ()
        return self.kernel, self.sharpen, kernel_options

    def _apply_kernel(self, pairwise: np.ndarray, gamma: float) -> np.ndarray:
        return apply_kernel(self.kernel, pairwise, gamma, self.degree, self.coef0)

    def _fit_gram_matrix(self, X: np.ndarray, codes: np.ndarray, progress: np.ndarray) -> None:
        pairwise = compute_pairwise(self.kernel, X, X)
        self.gamma_ = self.gamma or estimate_gamma(self.kernel, pairwise)
        gram = self._apply_kernel(pairwise, self.gamma_)
        duals, self.intercept_ = self._run_libsvm(gram, codes, progress, "precomputed")
        if self.kernel == "linear":
            self.weights_ = X.T @ duals.astype(X.dtype)
        else:
            support = duals.any(axis=1)
            self.support_vectors_, self.weights_ = X[support], duals[support]

    def _fit_many_rows(self, X: np.ndarray, codes: np.ndarray, progress: np.ndarray) -> None:
        nystroem = self._fit_nystroem(X)
        rows = CenteredRows.from_matrix(nystroem.transform(X) if nystroem else X)
        svms = self._run_coordinate_descent(rows, np.arange(len(X)), codes, progress)
        self.weights_, self.intercept_ = svms
        if nystroem:
            self.support_vectors_, self.gamma_ = nystroem.landmarks, nystroem.gamma
            self.weights_ = nystroem.projection @ self.weights_

    def _fit_nystroem(self, X: np.ndarray) -> NystroemMap | None:
        if self.kernel == "linear":
            return None
        return NystroemMap.fit(X, LANDMARKS, self.kernel, self.gamma, self.degree, self.coef0)

    def _run_libsvm(
        self, inputs: np.ndarray, codes: np.ndarray, progress: np.ndarray, kernel: str
    ) -> BinarySVMs:
        svc = SVC(C=self.C, kernel=kernel, tol=self.tol, max_iter=MAX_STEPS, random_state=0)
        sample_weights = progress**self.progress_power
        return fit_with_libsvm(svc, inputs, codes, sample_weights, self.multiclass == "one-vs-rest")

    def _run_coordinate_descent(
        self, rows: CenteredRows, indices: np.ndarray, codes: np.ndarray, progress: np.ndarray
    ) -> BinarySVMs:
        costs, one_vs_rest = (
            self.C * progress**self.progress_power,
            self.multiclass == "one-vs-rest",
        )
        tol = _COORDINATE_DESCENT_TOL_FACTOR * self.tol
        return fit_with_coordinate_descent(rows, indices, codes, costs, one_vs_rest, tol)

    def _compute_scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_rows(self, X)

        def score_block(block: slice) -> np.ndarray:
            inputs = _sharpen_scores(X[block], self.sharpen)
            if self.kernel != "linear":
                pairwise = compute_pairwise(self.kernel, inputs, self.support_vectors_)
                inputs = self._apply_kernel(pairwise, self.gamma_)
            return self._score_inputs(inputs, (self.weights_, self.intercept_), len(self.classes_))

        return np.concatenate([score_block(block) for block in split_range(len(X))])

    def _score_inputs(self, inputs: np.ndarray, svms: BinarySVMs, class_count: int) -> np.ndarray:
        """Return the (rows, classes) scores of `inputs` under the binary SVMs."""
        margins = inputs @ svms[0] + svms[1]
        if class_count == 2:
            return np.hstack([margins, -margins])
        if self.multiclass == "one-vs-rest" or class_count == 1:
            return margins
        return count_votes(margins, class_count, self.break_ties)


def _validate_group(
    learners: Sequence[LIBSVM], X: Any, y: np.ndarray, folds: Folds, progress: np.ndarray
) -> np.ndarray:
    """Return (learners, rows, classes) held-out scores of learners with one `_get_inputs_key`."""
    first = learners[0]
    inputs = _sharpen_scores(np.asarray(X), first.sharpen)
    rows, has_gram = None, False
    if len(y) > MAX_GRAM_ROWS:
        nystroem = first._fit_nystroem(inputs)
        inputs = nystroem.transform(inputs) if nystroem else inputs
        rows = CenteredRows.from_matrix(inputs)
    elif has_gram := not first._is_narrow(inputs.shape[1]):
        inputs = compute_pairwise(first.kernel, inputs, inputs)
    scores = np.empty((len(learners), len(y), int(y.max()) + 1))

    def score_fold(fold: tuple[np.ndarray, np.ndarray]) -> None:
        train_indices, validation_indices = fold
        fold_classes, codes = np.unique(y[train_indices], return_inverse=True)
        targets = codes, progress[train_indices]
        gram = inputs[np.ix_(train_indices, train_indices)] if has_gram else None
        for learner, learner_scores in zip(learners, scores, strict=True):
            if rows is not None:
                svms = learner._run_coordinate_descent(rows, train_indices, *targets)
            elif gram is None:
                svms = learner._run_libsvm(inputs[train_indices], *targets, "linear")
            else:
                gamma = learner.gamma or estimate_gamma(learner.kernel, gram)
                svms = learner._run_libsvm(
                    learner._apply_kernel(gram, gamma), *targets, "precomputed"
                )
            for block in split_range(len(validation_indices)):
                indices = validation_indices[block]
                block_inputs = inputs[indices]
                if has_gram:
                    block_inputs = learner._apply_kernel(block_inputs.take(train_indices, 1), gamma)
                block_scores = learner._score_inputs(block_inputs, svms, len(fold_classes))
                expanded = expand_class_scores(block_scores, fold_classes, scores.shape[2])
                learner_scores[indices] = expanded

    map_in_threads(score_fold, folds, item_bytes=2 * inputs.nbytes if has_gram else 0)
    return scores


def _get_progress(progress: np.ndarray | None, row_count: int) -> np.ndarray:
    return np.ones(row_count) if progress is None else np.asarray(progress, dtype=float)


def _sharpen_scores(scores: np.ndarray, power: float | None) -> np.ndarray:
    if power is None:
        return scores
    positive = np.maximum(scores, 0) ** power
    norms = np.linalg.norm(positive, axis=1, keepdims=True)
    return np.divide(positive, norms, out=positive, where=norms > 0)
