"""A learner is a scikit-learn classifier. Its options are its fields."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from pydantic import Field
from sklearn.base import BaseEstimator, ClassifierMixin


@dataclass(eq=False, repr=False)
class Centroids(ClassifierMixin, BaseEstimator):
    """The nearest class mean, with each column weighted by its inverse within-class variance."""

    shrinkage: Annotated[float, Field(gt=0, description="Larger gives more uniform weights.")] = 1.0

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        """Add an argument `layout` or `groups` to get each column's joint or each row's subject."""
        self.classes_, class_indices = np.unique(y, return_inverse=True)
        self.means_ = np.array([X[y == label].mean(axis=0) for label in self.classes_])
        variance = np.square(X - self.means_[class_indices]).mean(axis=0)
        self.weights_ = 1 / (variance + self.shrinkage * (variance.mean() or 1))
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        """Return (rows, classes) scores, which model selection uses."""
        return np.column_stack([-np.square(X - mean) @ self.weights_ for mean in self.means_])

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[self.decision_function(X).argmax(axis=1)]
