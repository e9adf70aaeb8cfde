"""Scale modalities of different units and widths to comparable norms."""

from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field
from sklearn.base import BaseEstimator, TransformerMixin

Weight = Annotated[
    float, Field(gt=0, le=1000, description="Norm of this feature relative to the method's others.")
]


@dataclass(eq=False, repr=False)
class ModalityScaler(TransformerMixin, BaseEstimator):
    """Compress, centre and standardise columns, then scale the rows to a fixed mean norm.

    Parameters
    ----------
    power : float
        Each value first becomes sign(x)·|x|^power; 1 is the identity.
    damping : float
        A column is divided by its standard deviation plus this fraction of the mean standard
        deviation, which limits the gain of nearly constant columns. Large values keep the
        columns' relative scales.
    weight : float
        Root mean square norm of the transformed training rows.

    Attributes
    ----------
    mean_, scale_ : ndarray of shape (columns,), float32
    """

    power: float = 0.5
    damping: float = 0.1
    weight: float = 1.0

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: ArrayLike, y: Any = None) -> np.ndarray:
        values = self._compress_values(X)
        self.mean_ = values.mean(axis=0, dtype=np.float64).astype(np.float32)
        values -= self.mean_
        deviation = np.sqrt(np.einsum("ij,ij->j", values, values) / len(values))
        divisor = deviation + self.damping * deviation.mean()
        scale = np.divide(1, divisor, out=np.zeros_like(divisor), where=deviation > 0)
        self.scale_ = scale * np.float32(self.weight / (np.linalg.norm(scale * deviation) or 1))
        values *= self.scale_
        return values

    def transform(self, X: ArrayLike) -> np.ndarray:
        values = self._compress_values(X)
        values -= self.mean_
        values *= self.scale_
        return values

    def _compress_values(self, X: ArrayLike) -> np.ndarray:
        values = np.array(X, dtype=np.float32)
        if self.power != 1:
            np.copysign(np.abs(values) ** self.power, values, out=values)
        return values
