"""Fuses the class scores of several models."""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from bench_core.results import ScoreKind

#: The mean lead of a training clip's best class over its average class, once margins are scaled.
_TARGET_LOGIT_LEAD = 8.0
#: Pulls validated weights towards equal ones, as there are few validation subjects.
_WEIGHT_PENALTY = 0.01
_MIN_PROBABILITY = 1e-6


def fuse_scores(
    scores: Sequence[np.ndarray], kinds: Sequence[ScoreKind], weights: Sequence[float] | None = None
) -> np.ndarray:
    """Return the weighted mean of several models' scores.

    Margins are averaged as they are if every model gives them. Otherwise they are read as logits,
    and turned into probabilities first.

    Parameters
    ----------
    scores : for each model, an array of shape (clips, classes)
    kinds : the kind of each model's scores
    weights : a number >= 0 for each model; by default, equal

    Returns
    -------
    float32 ndarray of shape (clips, classes), of the kind that `get_fused_kind` returns
    """
    if get_fused_kind(kinds) == "probability":
        scores = list(map(to_probabilities, scores, kinds, strict=True))
    return np.average(scores, axis=0, weights=weights).astype(np.float32)


def get_fused_kind(kinds: Sequence[ScoreKind]) -> ScoreKind:
    return "margin" if set(kinds) == {"margin"} else "probability"


def to_probabilities(scores: np.ndarray, kind: ScoreKind) -> np.ndarray:
    """Return (clips, classes) scores that sum to 1 in each row, reading margins as logits."""
    return softmax(scores, axis=1) if kind == "margin" else scores


def compute_log_loss(scores: np.ndarray, kind: ScoreKind, labels: np.ndarray) -> float:
    """Return the mean negative log probability of `labels`, in nats."""
    probabilities = to_probabilities(scores, kind)[np.arange(len(labels)), labels]
    return float(-np.log(np.maximum(probabilities, _MIN_PROBABILITY)).mean())


def estimate_score_scale(training_scores: np.ndarray, kind: ScoreKind) -> float:
    """Return the factor that puts a learner's margins on the scale of logits.

    It comes from training clips, so no test clip's fused scores depend on another's.
    """
    lead = float((training_scores.max(axis=1) - training_scores.mean(axis=1)).mean())
    return _TARGET_LOGIT_LEAD / lead if kind == "margin" and lead > 0 else 1.0


def fit_weights(
    scores: Sequence[np.ndarray], kinds: Sequence[ScoreKind], labels: np.ndarray
) -> list[float]:
    """Return weights that sum to 1 and minimise the log loss of fused held-out scores."""
    from scipy.optimize import minimize

    fused_kind = get_fused_kind(kinds)

    def compute_objective(logits: np.ndarray) -> float:
        fused = fuse_scores(scores, kinds, softmax(logits)).astype(float)
        return compute_log_loss(fused, fused_kind, labels) + _WEIGHT_PENALTY * logits @ logits

    # The step of the numerical gradient must exceed the rounding of float32 scores.
    solution = minimize(compute_objective, np.zeros(len(scores)), options={"eps": 1e-3})
    return softmax(solution.x).round(4).tolist()
