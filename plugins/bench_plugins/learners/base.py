"""The base class of classifiers that score every class."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

#: The dtypes of X that are used without conversion. Any other is converted to the first.
FLOATS = (np.float64, np.float32)


def validate_rows(estimator: Any, X: Any) -> np.ndarray:
    """Return X validated for prediction by the fitted `estimator`.

    A finite float array skips scikit-learn's checks, which take a third of a streamed frame's time.
    """
    is_float_array = (
        type(X) is np.ndarray and X.dtype in FLOATS and not hasattr(estimator, "feature_names_in_")
    )
    if (
        is_float_array
        and X.size
        and X.shape[1:] == (estimator.n_features_in_,)
        and np.isfinite(X).all()
    ):
        return X
    return validate_data(estimator, X, dtype=FLOATS, reset=False)


class ScoringClassifier(ClassifierMixin, BaseEstimator, ABC):
    """A classifier that scores every class and predicts the highest."""

    classes_: np.ndarray
    predicts_argmax: ClassVar[bool] = True

    @abstractmethod
    def _compute_scores(self, X: Any) -> np.ndarray:
        """Return (rows, classes) scores."""

    def decision_function(self, X: Any) -> np.ndarray:
        """Return (rows, classes) scores or, for two classes, (rows,) score differences."""
        check_is_fitted(self)
        scores = self._compute_scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        """Return the (rows,) label with the highest score."""
        check_is_fitted(self)
        return self.classes_[self._compute_scores(X).argmax(axis=1)]
