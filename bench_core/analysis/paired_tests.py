"""Paired sign-flip tests over the test subjects of one or more datasets.

A pair of methods is compared on the test sets that both have. Every population (a dataset's
people) has the same weight, which its shared test sets divide equally. A subject is one unit of
the test, however many splits, protocols or dataset variants test it.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import sqrt

import numpy as np
from scipy import special

from bench_core.analysis.intervals import (
    ALPHA,
    EPSILON,
    Estimate,
    combine_variances,
    compute_t_quantile,
)

#: With fewer subjects, even a win on every one has a p-value above `ALPHA`.
MIN_SUBJECT_COUNT = 6
_SIGN_BLOCK_SIZE = 512  # subjects
_MAX_CHUNK_ELEMENTS = 2_000_000
#: Statistics are summed in float32, so closer ones are ties.
_TIE_TOLERANCE = 1e-5


@dataclass(frozen=True)
class SubjectScores:
    """The scores of several methods on one test set.

    Attributes
    ----------
    population : str
        Test sets with the same population identify the same people by the same subject ids.
    subjects : list of str
    weights : ndarray of shape (subjects,)
        Each subject's fraction of the test predictions.
    scores : ndarray of shape (methods, subjects)
        Each subject's contribution to a method's score, which is the row's sum. The row of a
        method without a run on this test set is NaN.
    seed_variances : ndarray of shape (methods,)
        The variance of the score's mean over seeds.
    seed_counts : ndarray of shape (methods,)
    """

    population: str
    subjects: list[str]
    weights: np.ndarray
    scores: np.ndarray
    seed_variances: np.ndarray
    seed_counts: np.ndarray


@dataclass(frozen=True)
class Difference:
    """One method's score minus another's. Wins and losses count test subjects."""

    estimate: Estimate
    wins: int
    losses: int
    p: float
    corrected_p: float
    subject_count: int
    dataset_count: int

    @property
    def verdict(self) -> str:
        """One of "better", "worse" and "unsettled", at the family-wise level `ALPHA`."""
        if self.corrected_p > ALPHA:
            return "unsettled"
        return "better" if self.estimate.value > 0 else "worse"


class PairedDesign:
    """Aligns the subjects of several test sets, and weights the test sets for each pair."""

    def __init__(self, test_sets: Sequence[SubjectScores]) -> None:
        self.test_sets = test_sets
        subjects_by_population: dict[str, dict[str, None]] = defaultdict(dict)
        for test_set in test_sets:
            subjects_by_population[test_set.population] |= dict.fromkeys(test_set.subjects)
        column_by_subject: dict[tuple[str, str], int] = {}
        #: Each population's columns in the arrays of `compute_contributions`.
        self.population_slices = []
        for population, subjects in subjects_by_population.items():
            start = len(column_by_subject)
            column_by_subject |= {(population, s): i for i, s in enumerate(subjects, start)}
            self.population_slices.append(slice(start, len(column_by_subject)))
        self.subject_count = len(column_by_subject)
        self._columns = [
            [column_by_subject[test_set.population, subject] for subject in test_set.subjects]
            for test_set in test_sets
        ]
        populations = np.array([test_set.population for test_set in test_sets])
        self._same_population = (populations[:, None] == populations).astype(float)
        self._totals = np.array([test_set.scores.sum(axis=1) for test_set in test_sets]).T

    def compute_weights(self, pairs: np.ndarray) -> np.ndarray:
        """Return the test sets' weights, of shape (pairs, test sets); all 0 if none is shared."""
        is_shared = np.isfinite(self._totals[pairs]).all(axis=1)
        weights = is_shared / np.maximum(is_shared @ self._same_population, 1)
        return weights / np.maximum(weights.sum(axis=1, keepdims=True), EPSILON)

    def compute_differences(self, pairs: np.ndarray) -> np.ndarray:
        """Return each pair's weighted mean score, first minus second; 0 if nothing is shared."""
        differences = np.nan_to_num(self._totals[pairs[:, 0]] - self._totals[pairs[:, 1]])
        return (self.compute_weights(pairs) * differences).sum(axis=1).round(12)

    def compute_contributions(self, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each subject's part of the difference, and its weight; both (pairs, subjects)."""
        contributions, subject_weights = np.zeros((2, len(pairs), self.subject_count))
        for test_set, columns, weights in zip(
            self.test_sets, self._columns, self.compute_weights(pairs).T, strict=True
        ):
            differences = test_set.scores[pairs[:, 0]] - test_set.scores[pairs[:, 1]]
            contributions[:, columns] += weights[:, None] * np.nan_to_num(differences)
            subject_weights[:, columns] += weights[:, None] * test_set.weights
        contributions[np.abs(contributions) < EPSILON] = 0
        return contributions, subject_weights


def compare_pairs(
    design: PairedDesign, pairs: np.ndarray, reported_indices: Sequence[int] | None = None
) -> list[Difference]:
    """Test each pair of methods, and correct for the whole family of pairs.

    The two-sided test flips the sign of each subject's difference, and its statistic ranks the
    sign patterns as the paired t statistic does. The correction is Westfall and Young's step-down
    maximum statistic. A seed can raise every subject's score at once, which sign flips cannot
    detect, so a pair whose seeds vary must also pass a Holm-corrected t-test with that variance.

    Parameters
    ----------
    design : PairedDesign
    pairs : ndarray of shape (pairs, 2)
        Method indices. Each pair must share a test set.
    reported_indices : sequence of int, optional
        The rows of `pairs` to return. By default, all.

    Returns
    -------
    list of Difference
        The first method's score minus the second's.
    """
    if not len(pairs):
        return []
    flip_count = _count_flips(design.subject_count, len(pairs))
    chunk_size = max(1, _MAX_CHUNK_ELEMENTS // max(flip_count, design.subject_count))
    chunks = _split_range(len(pairs), chunk_size)
    summaries = [_summarize_pairs(design, pairs[chunk]) for chunk in chunks]
    summary = np.concatenate(summaries).view(np.recarray)
    p, corrected_p = _run_step_down(design, pairs, summary.statistic, flip_count, chunk_size)
    # Exactly, two sign patterns are at least as extreme as the observed one: itself and its
    # negation. Sampled patterns can underestimate their share.
    min_p = np.minimum(0.5 ** (summary.wins + summary.losses - 1.0), 1)
    p, corrected_p = np.maximum(p, min_p), np.maximum(corrected_p, min_p)
    if summary.seeds_vary.any():
        t = np.abs(summary.difference) / np.sqrt(np.maximum(summary.variance, EPSILON**2))
        t_test_p = np.nan_to_num(2 * special.stdtr(summary.degrees_of_freedom, -t), nan=1)
        p = np.maximum(p, t_test_p * summary.seeds_vary)
        corrected_p = np.maximum(corrected_p, _apply_holm(t_test_p) * summary.seeds_vary)
    differences = []
    for index in range(len(pairs)) if reported_indices is None else reported_indices:
        record = summary[index]
        value = float(record.difference)
        margin = compute_t_quantile(record.degrees_of_freedom) * sqrt(record.variance)
        low, high = np.clip([value - margin, value + margin], -1, 1).tolist()
        differences.append(
            Difference(
                Estimate(value, low, high),
                wins=int(record.wins),
                losses=int(record.losses),
                p=float(p[index]),
                corrected_p=float(corrected_p[index]),
                subject_count=int(record.subject_count),
                dataset_count=int(record.dataset_count),
            )
        )
    return differences


def _summarize_pairs(design: PairedDesign, pairs: np.ndarray) -> np.recarray:
    """Return each pair's difference, test statistic, variance and counts."""
    contributions, subject_weights = design.compute_contributions(pairs)
    variances, subject_counts = [], []
    for columns in design.population_slices:
        variances.append(
            _compute_jackknife_variance(contributions[:, columns], subject_weights[:, columns])
        )
        subject_counts.append(np.count_nonzero(subject_weights[:, columns], axis=1))
    degrees_of_freedom = [np.maximum(count - 1, 0) for count in subject_counts]
    max_degrees_of_freedom = np.sum(degrees_of_freedom, axis=0)
    for test_set, weights in zip(design.test_sets, design.compute_weights(pairs).T, strict=True):
        for methods in pairs.T:
            variances.append(weights**2 * test_set.seed_variances[methods])
            degrees_of_freedom.append(test_set.seed_counts[methods] - 1)
    variance, combined = combine_variances(variances, degrees_of_freedom, max_degrees_of_freedom)
    fields = {
        "difference": design.compute_differences(pairs),
        "statistic": np.abs(_normalize_rows(contributions).sum(axis=1)),
        "variance": variance,
        "degrees_of_freedom": combined,
        "seeds_vary": np.sum(variances[len(subject_counts) :], axis=0) > EPSILON**2,
        "wins": (contributions > 0).sum(axis=1),
        "losses": (contributions < 0).sum(axis=1),
        "subject_count": np.sum(subject_counts, axis=0),
        "dataset_count": np.count_nonzero(subject_counts, axis=0),
    }
    return np.rec.fromarrays(list(fields.values()), names=",".join(fields))


def _compute_jackknife_variance(contributions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the variance of each row's sum, from the subjects that have a positive weight.

    One subject has no spread to measure, so its squared contribution, an upper bound in
    expectation, replaces the variance.
    """
    is_tested = weights > 0
    count = is_tested.sum(axis=1)
    total, total_weight = (array.sum(axis=1, keepdims=True) for array in (contributions, weights))
    values = (total - contributions) * total_weight / np.maximum(total_weight - weights, EPSILON)
    mean = (values * is_tested).sum(axis=1) / np.maximum(count, 1)
    squares = ((values - mean[:, None]) ** 2 * is_tested).sum(axis=1)
    return np.where(count > 1, squares * (count - 1) / np.maximum(count, 1), total[:, 0] ** 2)


def _run_step_down(
    design: PairedDesign,
    pairs: np.ndarray,
    statistics: np.ndarray,
    flip_count: int,
    chunk_size: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each pair's p-value, and its p-value among the pairs with no larger statistic."""
    order = np.argsort(statistics, kind="stable")
    p, corrected_p = np.empty((2, len(pairs)))
    running_max = np.zeros(flip_count, dtype=np.float32)
    for chunk in _split_range(len(pairs), chunk_size):
        indices = order[chunk]
        rows = _normalize_rows(design.compute_contributions(pairs[indices])[0]).astype(np.float32)
        null = np.zeros((len(indices), flip_count), dtype=np.float32)
        for block in _split_range(design.subject_count, _SIGN_BLOCK_SIZE):
            null += rows[:, block] @ _make_signs(block.start, block.stop, flip_count)
        np.abs(null, out=null)
        thresholds = statistics[indices, None] * (1 - _TIE_TOLERANCE) - _TIE_TOLERANCE
        p[indices] = (null >= thresholds).mean(axis=1)
        null[0] = np.maximum(null[0], running_max)
        np.maximum.accumulate(null, axis=0, out=null)
        corrected_p[indices] = (null >= thresholds).mean(axis=1)
        running_max = null[-1]
    corrected_p[order[::-1]] = np.maximum.accumulate(corrected_p[order[::-1]])
    return p, corrected_p


def _count_flips(subject_count: int, pair_count: int) -> int:
    """Return the number of sign patterns: all of them if they are few, which is an exact test."""
    return min(2**subject_count, 10_000 if pair_count < 10_000 else 1_000)


@lru_cache(maxsize=4)
def _make_signs(start: int, stop: int, flip_count: int) -> np.ndarray:
    """Return ±1 for subjects `start` to `stop`, of shape (subjects, flips).

    Every pair is tested on the same patterns. The first is the observed one, so no p-value is 0.
    """
    if flip_count == 2**stop:
        bits = np.arange(flip_count) >> np.arange(stop)[:, None] & 1
    else:
        bits = np.random.default_rng(start).integers(2, size=(stop - start, flip_count), dtype="i1")
        bits[:, 0] = 0
    return 1 - 2 * bits.astype(np.float32)


def _normalize_rows(contributions: np.ndarray) -> np.ndarray:
    return contributions / np.maximum(np.linalg.norm(contributions, axis=1, keepdims=True), EPSILON)


def _apply_holm(p: np.ndarray) -> np.ndarray:
    order = np.argsort(p)
    corrected_p = np.empty_like(p)
    corrected_p[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(corrected_p, 1)


def _split_range(length: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, length)) for start in range(0, length, size))
