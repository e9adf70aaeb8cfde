"""Decides which class each number of a file stands for.

Numbers follow either the dataset's order or the sorted names, as scikit-learn's `LabelEncoder`
assigns them. Assuming the wrong order would log a good model at chance level.
"""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from bench_core.errors import InputError, format_list

logger = logging.getLogger(__name__)

type ClassOrder = Literal["dataset", "sorted"]

#: The p-value of a sign test over clips below which one numbering explains a file better.
_SIGNIFICANCE_LEVEL = 1e-3


def get_class_indices(classes: Sequence[str], order: ClassOrder) -> np.ndarray:
    """Return the index into `classes` of each 0-based class number under `order`."""
    indices = range(len(classes))
    return np.array(sorted(indices, key=classes.__getitem__) if order == "sorted" else indices)


def match_label_order(
    classes: Sequence[str], numbers: np.ndarray, labels: np.ndarray
) -> ClassOrder:
    """Return the order under which more of a file's 0-based true class `numbers` are `labels`."""
    sorted_count = (get_class_indices(classes, "sorted")[numbers] == labels).sum()
    return "sorted" if sorted_count > (numbers == labels).sum() else "dataset"


def infer_class_order(
    path: Path, classes: Sequence[str], numbers: np.ndarray, labels: np.ndarray
) -> ClassOrder:
    """Infer the order from the predictions alone.

    Parameters
    ----------
    path : Path
        The file, for messages.
    classes : sequence of str
    numbers, labels : ndarray of shape (clips,)
        Each clip's 0-based predicted number, and its true index into `classes`.

    Raises
    ------
    InputError
        If the sorted order fits well but not significantly better, or a third order does.
    """
    is_correct_as_listed = numbers == labels
    is_correct_sorted = get_class_indices(classes, "sorted")[numbers] == labels
    is_sorted = is_correct_sorted.sum() > is_correct_as_listed.sum()
    is_correct = is_correct_sorted if is_sorted else is_correct_as_listed
    is_correct_reassigned = _reassign_numbers(numbers, labels, len(classes)) == labels
    if _is_significantly_better(is_correct_reassigned, is_correct):
        raise InputError.at(
            path,
            None,
            f"its class numbers score {is_correct.mean():.1%}, but "
            f"{is_correct_reassigned.mean():.1%} in another order. Write class names instead, or "
            f"confirm the order with --class-order dataset ({format_list(classes, 4)}) or sorted",
        )
    is_significant = _is_significantly_better(is_correct_sorted, is_correct_as_listed)
    # A poor model's numbers fit the sorted order slightly better half of the time.
    if not is_significant and not (is_sorted and is_correct_sorted.mean() >= 0.5):
        return "dataset"
    accuracies = (
        f"{is_correct_sorted.mean():.1%} in the order of the sorted names, and "
        f"{is_correct_as_listed.mean():.1%} in the dataset's order ({format_list(classes, 4)})"
    )
    if not is_significant:
        problem = f"its class numbers are ambiguous: they score {accuracies}"
        raise InputError.at(path, None, f"{problem}; add --class-order sorted or dataset")
    logger.info(f"{path}: using --class-order sorted. The class numbers score {accuracies}.")
    return "sorted"


def _reassign_numbers(numbers: np.ndarray, labels: np.ndarray, class_count: int) -> np.ndarray:
    """Map each half of the clips by the permutation that best fits the other half."""
    from scipy.optimize import linear_sum_assignment

    by_label = np.argsort(labels, kind="stable")
    halves = by_label[::2], by_label[1::2]
    reassigned = np.empty_like(numbers)
    for fit_indices, apply_indices in (halves, halves[::-1]):
        counts = np.zeros((class_count, class_count))
        np.add.at(counts, (numbers[fit_indices], labels[fit_indices]), 1)
        _, permutation = linear_sum_assignment(counts, maximize=True)
        reassigned[apply_indices] = permutation[numbers[apply_indices]]
    return reassigned


def _is_significantly_better(is_correct: np.ndarray, is_baseline_correct: np.ndarray) -> bool:
    from scipy.special import bdtrc

    win_count = int((is_correct & ~is_baseline_correct).sum())
    discordant_count = int((is_correct != is_baseline_correct).sum())
    return win_count > 0 and bdtrc(win_count - 1, discordant_count, 0.5) < _SIGNIFICANCE_LEVEL
