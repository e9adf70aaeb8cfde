"""Multiclass SVMs as columns of binary ones: training them, and voting on their margins."""

from functools import cache

import numpy as np
from sklearn.base import clone
from sklearn.svm import SVC

from bench_plugins.solvers.hinge import CenteredRows, solve_hinge
from bench_plugins.solvers.parallel import map_in_threads

#: (inputs, SVMs) weights and (SVMs,) intercepts. A margin is positive for the SVM's first class.
type BinarySVMs = tuple[np.ndarray, np.ndarray]


def fit_with_libsvm(
    svc: SVC, inputs: np.ndarray, codes: np.ndarray, sample_weights: np.ndarray, one_vs_rest: bool
) -> BinarySVMs:
    """Train `svc` on `inputs`: rows for a linear kernel, or a precomputed Gram matrix."""
    class_count = int(codes.max()) + 1
    if class_count == 1:
        return np.zeros((inputs.shape[1], 1)), np.zeros(1)
    problems = [codes]
    if one_vs_rest and class_count > 2:
        problems = [(codes != code).astype(int) for code in range(class_count)]
    svms = map_in_threads(
        lambda labels: _unpack_model(clone(svc).fit(inputs, labels, sample_weights), inputs),
        problems,
    )
    weights, intercepts = zip(*svms, strict=True)
    return np.hstack(weights), np.concatenate(intercepts)


def fit_with_coordinate_descent(
    rows: CenteredRows,
    indices: np.ndarray,
    codes: np.ndarray,
    costs: np.ndarray,
    one_vs_rest: bool,
    tol: float,
) -> BinarySVMs:
    """Train linear SVMs on the rows in `indices`, which `codes` and `costs` describe."""
    class_count = int(codes.max()) + 1
    if class_count == 1:
        return np.zeros((len(rows.mean), 1)), np.zeros(1)
    pairs: list[tuple[int, int | None]] = list(zip(*_get_class_pairs(class_count), strict=True))
    if one_vs_rest and class_count > 2:
        pairs = [(code, None) for code in range(class_count)]

    def fit_pair(pair: tuple[int, int | None]) -> tuple[np.ndarray, float]:
        first, second = pair
        used = slice(None) if second is None else (codes == first) | (codes == second)
        return solve_hinge(rows, indices[used], codes[used] == first, costs[used], tol)

    weights, intercepts = zip(*map_in_threads(fit_pair, pairs), strict=True)
    return np.column_stack(weights), np.array(intercepts)


def count_votes(margins: np.ndarray, class_count: int, break_ties: bool) -> np.ndarray:
    """Return (rows, classes) votes plus a fraction, from (rows, class pairs) margins."""
    first, second = _get_class_pairs(class_count)
    table = np.zeros((len(margins), class_count, class_count))
    table[:, first, second], table[:, second, first] = margins, -margins
    # LIBSVM gives a margin of exactly zero to the second class of the pair.
    wins = (table > 0) | ((table == 0) & np.tri(class_count, k=-1, dtype=bool))
    votes, mean = wins.sum(axis=2), table.mean(axis=2)
    scores = votes + 0.25 * mean / (1 + np.abs(mean))
    if not break_ties:
        scores[np.arange(len(scores)), votes.argmax(axis=1)] += 0.5
    return scores


@cache
def _get_class_pairs(class_count: int) -> tuple[np.ndarray, ...]:
    """Return the first and the second class of each one-vs-one SVM."""
    return np.triu_indices(class_count, 1)


def _unpack_model(svc: SVC, inputs: np.ndarray) -> BinarySVMs:
    """Unpack LIBSVM's model into one column per class pair, positive for its first class."""
    class_count = len(svc.classes_)
    sign = -1 if class_count == 2 else 1  # scikit-learn negates a two-class model
    first, second = _get_class_pairs(class_count)
    pair_index = np.zeros((class_count, class_count), dtype=int)
    pair_index[first, second] = pair_index[second, first] = np.arange(len(first))
    pairs_by_class = pair_index[~np.eye(class_count, dtype=bool)].reshape(
        class_count, class_count - 1
    )
    blocks = np.split(np.arange(len(svc.support_)), np.cumsum(svc.n_support_)[:-1])
    weights = np.zeros((inputs.shape[1], len(first)))
    for pairs, block in zip(pairs_by_class, blocks, strict=True):
        rows, duals = svc.support_[block], sign * svc.dual_coef_[:, block].T
        if svc.kernel == "linear":
            weights[:, pairs] += inputs[rows].T @ duals
        else:
            weights[rows[:, None], pairs] = duals
    return weights, sign * svc.intercept_
