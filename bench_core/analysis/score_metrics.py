"""Metrics that need class scores: top-k accuracy, log loss and calibration error."""

import numpy as np

from bench_core.results import Result

CALIBRATION_BIN_COUNT = 15
#: Scores are float32, so the log loss clips probabilities at its machine epsilon.
_MIN_PROBABILITY = float(np.finfo(np.float32).eps)


def compute_score_metrics(result: Result) -> dict[str, float]:
    """Compute the metrics that the scores of `result` allow, on full-length clips.

    Every trial has the same total weight, as in `Result.accuracy`.

    Returns
    -------
    dict
        `top5_accuracy` unless the scores are absent or only votes. For probabilities, also
        `log_loss` in nats and `calibration_error`.
    """
    trials = [
        (trial.scores, labels)
        for trial, _, labels in result.iter_predictions()
        if trial.scores is not None and trial.score_kind != "vote"
    ]
    if not trials or len(trials) < len(result.outcomes):
        return {}
    scores, labels = (np.concatenate(arrays) for arrays in zip(*trials, strict=True))
    sizes = np.array([len(trial_labels) for _, trial_labels in trials])
    weights = np.repeat(1 / (sizes * len(sizes)), sizes)
    metrics = {"top5_accuracy": weights @ (_compute_label_ranks(scores, labels) < 5)}
    if all(trial.score_kind == "probability" for trial in result.outcomes):
        label_probabilities = scores[np.arange(len(labels)), labels].astype(float)
        metrics["log_loss"] = -weights @ np.log(label_probabilities.clip(_MIN_PROBABILITY, 1))
        metrics["calibration_error"] = _compute_calibration_error(scores, labels, weights)
    return {name: float(value) for name, value in metrics.items()}


def _compute_label_ranks(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Return the 0-based rank of each true class. As in `argmax`, the lower index wins a tie."""
    label_scores = np.take_along_axis(scores, labels[:, None], axis=1)
    wins_tie = np.arange(scores.shape[1]) < labels[:, None]
    return ((scores > label_scores) | ((scores == label_scores) & wins_tie)).sum(axis=1)


def _compute_calibration_error(
    probabilities: np.ndarray, labels: np.ndarray, weights: np.ndarray
) -> float:
    """Return the expected calibration error of the top class, in equal-width bins."""
    confidences = probabilities.max(axis=1).astype(float)
    bins = (confidences * CALIBRATION_BIN_COUNT).astype(int).clip(0, CALIBRATION_BIN_COUNT - 1)
    gaps = (probabilities.argmax(axis=1) == labels) - confidences
    return float(np.abs(np.bincount(bins, weights * gaps)).sum())
