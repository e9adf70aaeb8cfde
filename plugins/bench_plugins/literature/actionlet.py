"""The actionlet ensemble: mine discriminative sets of joints, then weight their kernels."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, logsumexp
from sklearn.svm import SVC
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from bench_core import Folds, Layout, make_subject_folds
from bench_plugins.learners.base import FLOATS, ScoringClassifier, validate_rows
from bench_plugins.learners.libsvm import LIBSVM, MAX_STEPS
from bench_plugins.literature.common import MAX_EXACT_ROWS, fit_linear_svm, sample_rows_by_class
from bench_plugins.literature.joint_offsets import CITATION
from bench_plugins.solvers.kernel_newton import learn_kernels
from bench_plugins.solvers.parallel import map_in_threads

#: Past `MAX_EXACT_ROWS`, the number of rows on which sets are mined and weighted.
MINING_ROWS = 1_000
_FOLD_COUNT = 5


@dataclass(eq=False, repr=False)
class ActionletEnsemble(ScoringClassifier):
    """Mines sets of parts for each class, and fits an SVM on a learned sum of their kernels.

    Past `MAX_EXACT_ROWS` rows, the sets and their weights come from a sample of the rows. The SVMs
    are still fitted on all of them.

    Attributes
    ----------
    coef_ : ndarray of shape (classes, columns)
    intercept_ : ndarray of shape (classes,)
    parts_ : ndarray of shape (parts,)
    actionlets_ : list of ndarray of shape (sets, parts)
        For each class, the kernel weight that each set gives to its member parts.
    """

    size: Annotated[
        int, Field(ge=1, le=25, description="Maximum number of parts in an actionlet.")
    ] = 6
    confident: Annotated[
        int, Field(ge=1, le=1000, description="Most confident sets of each size that are extended.")
    ] = 10
    distinct: Annotated[
        int, Field(ge=1, le=25, description="Least ambiguous of those sets that are kept.")
    ] = 2
    sparsity: Annotated[
        float, Field(gt=0, lt=1, description="Kernel penalty, as a fraction of its maximum.")
    ] = 0.03
    C: Annotated[float, Field(gt=0, description="Cost of a margin violation.")] = 100.0

    citation: ClassVar[str] = CITATION

    def fit(
        self, X: Any, y: Any, layout: Layout | None = None, groups: np.ndarray | None = None
    ) -> Self:
        """Fit (rows, columns) `X`. By default the columns are one part and each row is a group."""
        X, y = validate_data(self, X, y, dtype=FLOATS, ensure_min_samples=2)
        check_classification_targets(y)
        self.classes_, class_indices = np.unique(y, return_inverse=True)
        labels = np.zeros(X.shape[1], dtype=int) if layout is None else layout.parts
        self.parts_, parts = np.unique(labels, return_inverse=True)
        is_exact = len(X) <= MAX_EXACT_ROWS
        sample = sample_rows_by_class(class_indices, len(X) if is_exact else MINING_ROWS)
        if groups is None or len(np.unique(groups[sample])) < 2:
            groups = np.arange(len(X))
        folds, mean = make_subject_folds(groups[sample], _FOLD_COUNT), X.mean(axis=0)
        kernels = np.empty((len(self.parts_), len(sample), len(sample)))

        def score_part(part: int) -> np.ndarray:
            block = X[np.ix_(sample, parts == part)] - mean[parts == part]
            kernels[part] = block @ block.T
            return self._predict_log_probabilities(block, class_indices[sample], folds)

        log_probabilities = np.array(map_in_threads(score_part, range(len(self.parts_))))

        def find_actionlets(class_index: int) -> np.ndarray:
            is_class = class_indices[sample] == class_index
            scores = log_probabilities[:, :, class_index]
            sets = mine_actionlets(scores, is_class, self.size, self.confident, self.distinct)
            return self._learn_actionlet_weights(sets, kernels, is_class)

        self.actionlets_ = map_in_threads(
            find_actionlets, range(len(self.classes_)), kernels.nbytes
        )
        kernel_weights = np.array([actionlets.sum(axis=0) for actionlets in self.actionlets_])
        squared_norms = kernel_weights @ kernels.diagonal(axis1=1, axis2=2).mean(axis=1)
        kernel_weights /= np.where(squared_norms > 0, squared_norms, 1)[:, None]
        class_masks = class_indices == np.arange(len(self.classes_))[:, None]
        if len(self.classes_) == 1:
            self.coef_, self.intercept_ = np.zeros((1, X.shape[1])), np.zeros(1)
        elif is_exact:
            duals, intercepts = self._fit_dual_svms(kernels, kernel_weights, class_masks)
            self.coef_ = kernel_weights[:, parts] * (duals.astype(X.dtype) @ (X - mean))
            self.intercept_ = intercepts - self.coef_ @ mean
        else:
            column_weights = kernel_weights[:, parts]
            self.coef_, self.intercept_ = self._fit_primal_svms(X, column_weights, class_masks)
        return self

    def memory(self, rows: int, columns: int, classes: int) -> int:
        """Return the bytes of about 40 Gram matrices and one weighted copy of X."""
        return 40 * 8 * min(rows, MAX_EXACT_ROWS) ** 2 + 4 * rows * columns

    def _compute_scores(self, X: Any) -> np.ndarray:
        return validate_rows(self, X) @ self.coef_.T + self.intercept_

    def _predict_log_probabilities(
        self, block: np.ndarray, class_indices: np.ndarray, folds: Folds
    ) -> np.ndarray:
        """Return one part's (rows, classes) scores, held out: any part fits its training rows."""
        rms_norm = np.sqrt(np.vecdot(block, block).mean()) or 1
        svm = LIBSVM(C=self.C, break_ties=True)
        scores = svm.validate(block / rms_norm, class_indices, folds, [{}])[0]

        def compute_log_loss(inverse_temperature: float) -> float:
            return -log_softmax(inverse_temperature * scores, axis=1)[
                np.arange(len(class_indices)), class_indices
            ].mean()

        return log_softmax(minimize_scalar(compute_log_loss, bounds=(0, 10)).x * scores, axis=1)

    def _learn_actionlet_weights(
        self, sets: np.ndarray, kernels: np.ndarray, is_class: np.ndarray
    ) -> np.ndarray:
        """Return the rows of `sets` that multiple-kernel learning keeps, times their weights."""
        # A sum of kernels would favour the largest sets, and a mean would favour single parts.
        memberships = sets / np.sqrt(sets.sum(axis=1, keepdims=True))
        combined, target = np.tensordot(memberships, kernels, 1), is_class - is_class.mean()
        max_penalty = 2 * np.sqrt(max((combined @ target @ target).max(), 0))
        if max_penalty < 1e-9:
            return memberships
        kernel_weights = learn_kernels(
            combined, target[None], self.sparsity * max_penalty, 1e-2
        ).weights[0]
        return (kernel_weights[:, None] * memberships)[kernel_weights > 0]

    def _fit_dual_svms(
        self, kernels: np.ndarray, kernel_weights: np.ndarray, class_masks: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fit each class against the rest. Return (classes, rows) duals and the intercepts."""
        duals, intercepts = np.zeros(class_masks.shape), np.zeros(len(class_masks))
        for index, is_class in enumerate(class_masks):
            svc = SVC(C=self.C, kernel="precomputed", max_iter=MAX_STEPS, random_state=0)
            svc.fit(np.tensordot(kernel_weights[index], kernels, 1), is_class)
            duals[index, svc.support_], intercepts[index] = svc.dual_coef_[0], svc.intercept_[0]
        return duals, intercepts

    def _fit_primal_svms(
        self, X: np.ndarray, column_weights: np.ndarray, class_masks: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fit the same SVMs on scaled columns. Return (classes, columns) weights and intercepts."""
        coefficients, intercepts = (
            np.zeros(column_weights.shape, X.dtype),
            np.zeros(len(class_masks)),
        )

        def fit_class(index: int) -> None:
            columns = np.flatnonzero(column_weights[index])
            scales = np.sqrt(column_weights[index, columns]).astype(X.dtype)
            scaled = X.take(columns, axis=1)
            scaled *= scales
            weights, intercepts[index] = fit_linear_svm(scaled, class_masks[index], self.C)
            coefficients[index, columns] = weights * scales

        map_in_threads(fit_class, range(len(class_masks)), X.nbytes)
        return coefficients, intercepts


def mine_actionlets(
    log_probabilities: np.ndarray,
    is_class: np.ndarray,
    max_size: int,
    beam_width: int,
    actionlets_per_size: int,
) -> np.ndarray:
    """Find one class's actionlets by a beam search over sets of parts.

    A set's probability is the product of its parts'. Its confidence, on the rows of the class, can
    only fall as it grows, so only confident sets are extended, as in Apriori. Its ambiguity is its
    summed probability on the other rows.

    Parameters
    ----------
    log_probabilities : ndarray of shape (parts, rows)
        Each part's log-probability of the class.
    is_class : ndarray of shape (rows,), bool
    max_size : int
        Maximum number of parts in a set.
    beam_width : int
        Number of most confident sets of each size that are extended.
    actionlets_per_size : int
        Number of those, the least ambiguous, that are returned.

    Returns
    -------
    ndarray of shape (sets, parts), bool
    """
    singletons = np.eye(len(log_probabilities), dtype=bool)
    sets, actionlets = np.zeros_like(singletons[:1]), []
    for size in range(1, min(max_size, len(log_probabilities)) + 1):
        candidates = np.unique((sets[:, None] | singletons).reshape(-1, len(singletons)), axis=0)
        candidates = candidates[candidates.sum(axis=1) == size]
        confidence = candidates @ log_probabilities[:, is_class].mean(axis=1)
        sets = candidates[np.argsort(-confidence, kind="stable")[:beam_width]]
        ambiguity = logsumexp(sets @ log_probabilities[:, ~is_class], axis=1)
        actionlets.append(sets[np.argsort(ambiguity, kind="stable")[:actionlets_per_size]])
    return np.concatenate(actionlets)
