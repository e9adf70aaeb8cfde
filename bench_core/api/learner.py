"""What the harness requires of a learner, beyond being a scikit-learn classifier."""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, Self, runtime_checkable

import numpy as np

#: (train_indices, validation_indices) pairs. Every row is in exactly one validation set.
type Folds = Sequence[tuple[np.ndarray, np.ndarray]]


class Learner(Protocol):
    """Any scikit-learn classifier; its options are its constructor's arguments.

    X is a float32 (rows, columns) matrix, and y holds the integers 0 … classes − 1. `fit` also
    receives each of these that its signature names:

    - `layout`: the `Layout` of the columns;
    - `groups`: each row's subject, as an integer;
    - `progress`: the fraction of its clip that each row observed, in (0, 1];
    - `clips`: each row's training clip, as an integer;
    - `augmentations`: the name of each row's augmentation, or "" for an original clip;
    - `joints`, `bones`: the skeleton's joint names and its (parent, child) index pairs;
    - `checkpoint_directory`: a `Path` for this fit alone, which the learner may create. It is the
      same after an interrupted study is restarted, and is deleted when the trial finishes.

    Optional attributes:

    - `takes = "sequence"`: X is a list of (frames, values) arrays;
    - `value_count = 4`: it accepts only that many values in a frame, so the checks use as many;
    - `lazy = True`: that list may instead be a sequence that loads each array on access;
    - `predicts_argmax = True`: `predict` returns the class with the highest score, so the harness
      need not run inference a second time;
    - `gpu_count = 1`: run at most one such fit on each GPU;
    - `extra = ("actionbench[torch]", "torch")`: the requirement that provides a module;
    - `memory(rows, columns, classes)`: the bytes that fitting needs beyond a copy of X, such as
      for a Gram matrix, so that a job that is too large is refused before it starts;
    - `citation`.

    A `random_state` option left at None gets the run's seed. A `ConvergenceWarning` and these
    fitted attributes are recorded with the run: `loss_curve_`, a (classes, columns) `coef_`,
    `parameter_count_`, `flop_count_` (for one clip) and `device_`.
    """

    def fit(self, X: Any, y: np.ndarray) -> Self: ...

    def predict(self, X: Any) -> np.ndarray: ...


@runtime_checkable
class SharedValidation(Protocol):
    """A learner that validates a whole grid faster than one fit per candidate and fold would."""

    def validate(
        self, X: Any, y: np.ndarray, folds: Folds, candidates: Sequence[Mapping[str, Any]]
    ) -> np.ndarray:
        """Return each row's scores from the fold that holds it out: (candidates, rows, classes).

        A candidate is a set of options that override the learner's own. If a class is missing
        from a fold's training rows, its scores must be finite and never the highest. This method
        may name the same optional arguments as `fit`.
        """


def make_subject_folds(groups: np.ndarray, fold_count: int) -> Folds:
    """Assign the subjects in `groups` round-robin to at most `fold_count` folds.

    Parameters
    ----------
    groups : ndarray of shape (rows,)
        Each row's subject.
    fold_count : int

    Returns
    -------
    list of (train_indices, validation_indices), with no subject in both
    """
    subjects, subject_indices = np.unique(groups, return_inverse=True)
    fold_count = min(fold_count, len(subjects))
    row_folds = subject_indices % fold_count
    return [
        (np.flatnonzero(row_folds != fold), np.flatnonzero(row_folds == fold))
        for fold in range(fold_count)
    ]


def predict_class_scores(learner: Any, X: Any, class_count: int) -> np.ndarray:
    """Return a fitted learner's margins, else its probabilities, else its one-hot predictions.

    Parameters
    ----------
    learner : classifier, fitted on a subset of the classes 0 … `class_count` − 1
    X : matrix of shape (rows, columns), or a sequence of arrays
    class_count : int

    Returns
    -------
    ndarray of shape (rows, class_count)

    Raises
    ------
    ValueError
        If a score is not finite, or there is not one for each class that the learner was fitted on.
    """
    if hasattr(learner, "decision_function"):
        scores = np.asarray(learner.decision_function(X))
    elif hasattr(learner, "predict_proba"):
        scores = np.asarray(learner.predict_proba(X))
    else:
        return np.eye(class_count)[learner.predict(X)]
    name = type(learner).__name__
    if scores.ndim == 1:
        scores = np.column_stack([-scores, scores])
    if not np.isfinite(scores).all():
        raise ValueError(f"{name} returned scores that are NaN or infinite")
    if scores.shape[1] == class_count:
        return scores
    if scores.shape[1] != len(getattr(learner, "classes_", ())):
        raise ValueError(
            f"{name} must return a score for each of the {class_count} classes, or for each of "
            f"its classes_, got shape {scores.shape}"
        )
    return expand_class_scores(scores, learner.classes_, class_count)


def expand_class_scores(scores: np.ndarray, classes: np.ndarray, class_count: int) -> np.ndarray:
    """Expand (rows, len(classes)) scores to (rows, class_count).

    A class that is not in `classes` scores just below the row's minimum.
    """
    floor = np.nextafter(scores.min(axis=1, keepdims=True), -np.inf)
    expanded = np.repeat(floor, class_count, axis=1)
    expanded[:, classes] = scores
    return expanded
