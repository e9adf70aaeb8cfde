"""Decision stumps on small counts, and AdaBoost over them.

A histogram finds a stump in one pass. scikit-learn's trees sort each column in every round.
"""

import numpy as np
from numba import njit


def compute_stump_errors(
    responses: np.ndarray, is_class: np.ndarray, level_count: int
) -> np.ndarray:
    """Return the balanced error of the best stump on each row of (candidates, clips) `responses`.

    Few clips give many ties, so a term under one clip's weight favours a larger gap between means.
    """
    weights = _balance_weights(is_class)
    errors = (1 - np.abs(find_stumps(responses, weights, level_count)[1])) / 2
    return errors - np.abs(responses @ weights.astype(np.float32)) / (level_count * len(weights))


def boost_stumps(
    responses: np.ndarray, is_class: np.ndarray, level_count: int, round_count: int
) -> np.ndarray:
    """Run discrete AdaBoost from class-balanced weights, using each candidate at most once.

    With few clips, one stump often has no training error, and would be chosen in every round.

    Parameters
    ----------
    responses : uint8 ndarray of shape (candidates, clips), less than `level_count`
    is_class : bool ndarray of shape (clips,)
    level_count, round_count : int

    Returns
    -------
    ndarray of shape (candidates, level_count)
        Each candidate's vote for each response. The votes' magnitudes sum to 1.
    """
    weights, votes = _balance_weights(is_class), np.zeros((len(responses), level_count))
    is_unused = np.ones(len(responses), dtype=bool)
    for _ in range(min(round_count, len(responses))):
        thresholds, edges = find_stumps(responses, weights, level_count)
        best = (np.abs(edges) * is_unused).argmax()
        alpha = np.arctanh(edges[best] * len(weights) / (len(weights) + 1))
        votes[best] += alpha * np.where(np.arange(level_count) > thresholds[best], 1, -1)
        weights *= np.exp(-np.sign(weights) * votes[best, responses[best]])
        weights /= np.abs(weights).sum()
        is_unused[best] = False
    return votes / (np.abs(votes[:, 0]).sum() or 1)


def _balance_weights(is_class: np.ndarray) -> np.ndarray:
    """Return each clip's weight, negative outside the class. The magnitudes sum to 1."""
    weights = np.where(is_class, 1 / max(is_class.sum(), 1), -1 / max((~is_class).sum(), 1))
    return weights / np.abs(weights).sum()


@njit(cache=True, nogil=True)
def find_stumps(
    responses: np.ndarray, weights: np.ndarray, level_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Find each candidate's threshold with the largest |Σ weights · sign(response − threshold)|.

    Parameters
    ----------
    responses : uint8 ndarray of shape (candidates, clips), less than `level_count`
    weights : ndarray of shape (clips,), signed by label
    level_count : int

    Returns
    -------
    thresholds : ndarray of shape (candidates,)
        Midway between two observed responses, or −1 for a constant prediction.
    edges : ndarray of shape (candidates,)
        That sum, which is 1 − 2 × the weighted error.
    """
    thresholds, edges = np.full(len(responses), -1.0), np.full(len(responses), weights.sum())
    histogram = np.empty(level_count)
    for candidate in range(len(responses)):
        histogram[:] = 0
        for clip in range(len(weights)):
            histogram[responses[candidate, clip]] += weights[clip]
        edge, previous = edges[candidate], -1
        for level in range(level_count):
            if histogram[level] != 0:
                if previous >= 0 and abs(edge) > abs(edges[candidate]):
                    thresholds[candidate], edges[candidate] = (previous + level) / 2, edge
                edge, previous = edge - 2 * histogram[level], level
    return thresholds, edges
