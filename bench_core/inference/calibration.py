"""Converts scores to probabilities by temperature scaling (Guo et al., ICML 2017)."""

from typing import Self

import numpy as np
from pydantic import BaseModel, Field
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

# A forest gives probabilities of exactly 0, and one confident error must not dominate the fit.
_MIN_PROBABILITY = 1e-3
_MAX_LOG_RATIO = 12.0  # the search range of log(temperature / standard deviation of the logits)


class Calibration(BaseModel):
    """probabilities = softmax(logits / temperature), which preserves the ranking of classes."""

    temperature: float = Field(gt=0, allow_inf_nan=False)
    #: Whether the scores are probabilities, whose logarithms are then the logits.
    log_scores: bool

    @classmethod
    def from_held_out_scores(cls, scores: np.ndarray, labels: np.ndarray, log_scores: bool) -> Self:
        """Minimize the log loss of (rows, classes) `scores` from models that did not see the rows.

        As in Platt scaling, the targets are smoothed by one pseudo-count of error, so that the
        temperature stays positive when every row is classified correctly.
        """
        logits = _to_logits(scores, log_scores)
        row_count, class_count = logits.shape
        error_rate = 1 / (row_count + 2)
        targets = np.full(logits.shape, error_rate / max(class_count - 1, 1))
        targets[np.arange(row_count), labels] = 1 - error_rate
        scale = float(logits.std(axis=1).mean()) or 1.0

        def compute_log_loss(log_ratio: float) -> float:
            return -(targets * log_softmax(logits / (scale * np.exp(log_ratio)), axis=1)).sum()

        optimum = minimize_scalar(compute_log_loss, bounds=(-_MAX_LOG_RATIO, _MAX_LOG_RATIO))
        return cls(temperature=scale * np.exp(optimum.x), log_scores=log_scores)

    def predict_probabilities(self, scores: np.ndarray) -> np.ndarray:
        """Return (rows, classes) probabilities for (rows, classes) scores."""
        return softmax(_to_logits(scores, self.log_scores) / self.temperature, axis=1)


def _to_logits(scores: np.ndarray, log_scores: bool) -> np.ndarray:
    scores = np.asarray(scores, dtype=np.float64)
    return np.log(scores + _MIN_PROBABILITY) if log_scores else scores
