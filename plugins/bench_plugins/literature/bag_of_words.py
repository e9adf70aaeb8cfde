"""Histograms of codewords for sets of local descriptors, and an SVM on the best codewords."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field
from scipy.linalg import block_diag
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from bench_core import predict_class_scores
from bench_plugins.features.llc import fit_k_means
from bench_plugins.learners.base import FLOATS, ScoringClassifier, validate_rows
from bench_plugins.learners.libsvm import LIBSVM
from bench_plugins.literature.common import compute_class_variances

_SAMPLE_SIZE = 20_000
_COMPONENT_COUNT = 32
_NEIGHBOR_COUNT = 5


@dataclass(eq=False, repr=False)
class BagOfWords(TransformerMixin, BaseEstimator):
    """Maps each clip's (points, values) descriptors to the root frequencies of k-means codewords.

    Parameters
    ----------
    words : int
    location_weights : tuple of float
        The weights of the leading values. PCA reduces the others, to a total variance of 1.
    random_state : int, optional
    """

    words: int = 1500
    location_weights: tuple[float, ...] = ()
    random_state: int | None = None

    def fit(self, X: Sequence[np.ndarray], y: Any = None) -> Self:
        rng, location_count = np.random.default_rng(self.random_state), len(self.location_weights)
        count = -(-_SAMPLE_SIZE // len(X))
        sample = np.concatenate([rng.permutation(clip)[:count] for clip in X], dtype=np.float32)
        self.mean_ = sample.mean(axis=0)
        centered = (sample - self.mean_)[:, location_count:]
        variances, axes = np.linalg.eigh(centered.T @ centered / len(sample))
        scale = np.sqrt(max(variances[-_COMPONENT_COUNT:].sum(), 1e-12))
        blocks = np.diag(self.location_weights), axes[:, -_COMPONENT_COUNT:] / scale
        self.projection_ = block_diag(*blocks).astype(np.float32)
        points = (sample - self.mean_) @ self.projection_
        self.codebook_ = fit_k_means(
            points, points[np.resize(rng.permutation(len(points)), self.words)], 5
        )
        return self

    def transform(self, X: Sequence[np.ndarray]) -> np.ndarray:
        return np.array([self._count_words(clip) for clip in X], dtype=np.float32)

    def _count_words(self, descriptors: np.ndarray) -> np.ndarray:
        """Let each point vote for its few nearest codewords."""
        points = (descriptors - self.mean_) @ self.projection_
        distances = np.vecdot(self.codebook_, self.codebook_) / 2 - points @ self.codebook_.T
        count = min(_NEIGHBOR_COUNT, self.words)
        nearest = np.argpartition(distances, count - 1)[:, :count]
        return np.sqrt(np.bincount(nearest.ravel(), minlength=self.words) / nearest.size)


@dataclass(eq=False, repr=False)
class FScoreSVM(ScoringClassifier):
    """Keeps the columns with the highest F-scores, for a histogram-intersection SVM.

    Attributes
    ----------
    column_indices_ : ndarray of shape (kept columns,)
    """

    fraction: Annotated[float, Field(gt=0, le=1, description="Fraction of columns kept.")] = 0.8
    C: Annotated[float, Field(gt=0, description="Cost of a margin violation.")] = 100.0

    citation: ClassVar[str] = "Xia, Aggarwal, CVPR 2013"

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=FLOATS)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        between, within = compute_class_variances(X, labels)
        order = np.argsort(-between / (within + 1e-12), kind="stable")
        self.column_indices_ = np.sort(order[: max(round(self.fraction * len(order)), 1)])
        svm = LIBSVM(C=self.C, kernel="intersection", multiclass="one-vs-rest")
        self.svm_ = svm.fit(X[:, self.column_indices_], labels)
        return self

    def _compute_scores(self, X: Any) -> np.ndarray:
        selected = validate_rows(self, X)[:, self.column_indices_]
        return predict_class_scores(self.svm_, selected, len(self.classes_))
