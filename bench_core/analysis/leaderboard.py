"""The leaderboard of one group of comparable runs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import nan
from typing import Protocol

import numpy as np

from bench_core.analysis.comparable_runs import GroupMismatch, get_age_key
from bench_core.analysis.conditions import select_condition
from bench_core.analysis.config_diff import get_base_name, get_option_texts
from bench_core.analysis.intervals import Estimate, compute_seed_variance, estimate_proportion
from bench_core.analysis.metrics import METRICS, PredictionCounts
from bench_core.analysis.paired_tests import Difference, PairedDesign, SubjectScores, compare_pairs
from bench_core.analysis.versions import get_version, make_labels
from bench_core.errors import InputError, format_list
from bench_core.results import Result


class Published(Protocol):
    """An accuracy from the literature, in percent. `method` is its registered name, if any."""

    dataset: str
    protocol: str
    method: str | None
    name: str
    accuracy: float
    source: str
    note: str


@dataclass(eq=False)
class LeaderboardRow:
    """One run's metrics."""

    label: str
    result: Result
    counts: PredictionCounts
    #: By key of `METRICS`.
    metrics: dict[str, Estimate]
    seed_accuracies: np.ndarray

    @classmethod
    def from_result(cls, label: str, result: Result) -> LeaderboardRow:
        counts = PredictionCounts.from_result(result)
        seeds = sorted({trial.seed for trial in result.outcomes})
        seed_counts = [counts]
        if len(seeds) > 1:
            seed_counts = [PredictionCounts.from_result(result, seed) for seed in seeds]
        seed_values = {
            name: np.array([each.compute_metric(name) for each in seed_counts]) for name in METRICS
        }
        metrics = {
            name: estimate_proportion(
                counts.compute_metric(name),
                counts.compute_jackknife(name),
                seed_values[name],
                counts.clip_count,
            )
            for name in METRICS
        }
        return cls(label, result, counts, metrics, seed_values["accuracy"])

    @property
    def accuracy(self) -> float:
        return self.metrics["accuracy"].value

    @property
    def seed_count(self) -> int:
        return len(self.seed_accuracies)

    @property
    def seed_sd(self) -> float:
        return float(self.seed_accuracies.std(ddof=1)) if self.seed_count > 1 else nan

    @property
    def device(self) -> str:
        """On any device but "cpu", `seconds` is wall-clock time instead of processor time."""
        return self.result.cost.device if self.result.cost else "cpu"

    @property
    def seconds(self) -> float:
        """The time for one seed, so that more seeds do not make a method look slower."""
        if self.result.imported:
            return nan
        # A test condition with several levels repeats each trial.
        trials = {(trial.split, trial.seed): trial for trial in self.result.outcomes}.values()
        trial_seconds = sum(sum(trial.seconds.values()) for trial in trials)
        return self.result.describe_seconds + trial_seconds / self.seed_count


@dataclass(eq=False)
class Leaderboard:
    """Runs from best to worst, each paired with the baseline, or else with the best.

    Attributes
    ----------
    rows : list of LeaderboardRow
    baseline : str or None
        The label or method name of a reference that was chosen in advance.
    published : list of Published
        The published figures for this dataset and protocol, best first.
    group_number : int
        Counts from 1 the leaderboards with the same dataset and protocol; 0 if there is only one.
    mismatch : (Leaderboard, GroupMismatch) or None
        Another leaderboard with a similar name, and why the two are separate.
    condition : str or None
        The test condition of the accuracies; None for clean, whole clips.
    """

    rows: list[LeaderboardRow]
    baseline: str | None = None
    published: list[Published] = field(default_factory=list)
    group_number: int = 0
    mismatch: tuple[Leaderboard, GroupMismatch] | None = None
    condition: str | None = None

    @classmethod
    def from_results(
        cls,
        results: Sequence[Result],
        published: Sequence[Published] = (),
        baseline: str | None = None,
    ) -> Leaderboard:
        """Build the leaderboard of a group from `group_comparable_runs`."""
        labels = make_labels(results, [get_option_texts(result.config) for result in results])
        rows = map(LeaderboardRow.from_result, labels, results, strict=True)
        names = results[0].dataset, results[0].protocol
        figures = [figure for figure in published if (figure.dataset, figure.protocol) == names]
        return cls(_sort_rows(rows), baseline, sorted(figures, key=lambda f: -f.accuracy))

    @cached_property
    def newest_result(self) -> Result:
        """The result that describes the test set, as older ones may lack optional fields."""
        return max(self.results, key=get_age_key)

    @property
    def results(self) -> list[Result]:
        return [row.result for row in self.rows]

    @property
    def dataset(self) -> str:
        return self.newest_result.dataset

    @property
    def protocol(self) -> str:
        return self.newest_result.protocol

    @property
    def synthetic(self) -> bool:
        return self.newest_result.synthetic

    @property
    def population(self) -> str:
        return self.newest_result.population or get_base_name(self.dataset)

    @property
    def subject_unit(self) -> str:
        """What a subject id identifies: "subject", "pair", "recording" or "clip"."""
        return self.newest_result.subject_unit

    @property
    def subjects(self) -> list[str]:
        """The test subjects."""
        return self.rows[0].counts.subjects

    @cached_property
    def reference(self) -> LeaderboardRow | None:
        """The baseline's row, or None if it has no run here. Without a baseline, the best row."""
        if self.baseline is None:
            return self.rows[0]
        rows = [row for row in self.rows if row.label == self.baseline]
        rows = rows or [row for row in self.rows if row.result.method == self.baseline]
        if len({get_version(row.result) for row in rows}) > 1:
            labels = format_list(repr(row.label) for row in rows)
            raise InputError(f"baseline {self.baseline!r} is ambiguous; give one of {labels}")
        return max(rows, key=lambda row: row.seed_count, default=None)

    @cached_property
    def differences(self) -> dict[LeaderboardRow, Difference]:
        """Each other row's accuracy minus the reference's.

        The correction covers the pairs with the baseline. Without one, the reference was selected
        by its accuracy, so the correction covers every pair.
        """
        if self.reference is None:
            return {}
        other_rows = [row for row in self.rows if row is not self.reference]
        design = PairedDesign([self.get_subject_scores([self.reference, *other_rows])])
        references, others = np.triu_indices(len(self.rows), 1)  # those with index 0 come first
        pairs = np.column_stack([others, references])
        family = pairs if self.baseline is None else pairs[: len(other_rows)]
        differences = compare_pairs(design, family, range(len(other_rows)))
        return dict(zip(other_rows, differences, strict=True))

    @property
    def ranks(self) -> list[int]:
        """Each row's rank from 1. Tied rows share the better rank."""
        return rank_sorted([round(row.accuracy, 10) for row in self.rows])

    @property
    def shares_subjects(self) -> bool:
        """Whether some split trains on a subject that it tests."""
        result = self.newest_result
        subjects = np.unique([clip.subject for clip in result.clips], return_inverse=True)[1]
        return any(np.isin(subjects[s.test], subjects[s.train]).any() for s in result.splits)

    @property
    def differing_content(self) -> list[str]:
        """Which of "skeletons" and "depth" differ between the local and the precomputed runs."""
        names = []
        for name, attribute in (("skeletons", "data_fingerprint"), ("depth", "depth_fingerprint")):
            local, precomputed = (
                {getattr(run, attribute) for run in self.results if run.precomputed is flag}
                - {None}
                for flag in (False, True)
            )
            if local and precomputed - local:
                names.append(name)
        return names

    def select_condition(self, condition: str) -> Leaderboard | None:
        """Return the leaderboard under a test `condition`, or None if no run has it."""
        results = select_condition(self.results, condition)
        rows = [
            LeaderboardRow.from_result(row.label, result)
            for row, result in zip(self.rows, results, strict=True)
            if result
        ]
        if not rows:
            return None
        return replace(self, rows=_sort_rows(rows), published=[], condition=condition)

    def get_published(self, row: LeaderboardRow) -> Published | None:
        """Return the published figure for the row's method, if there is one."""
        if row.result.imported:
            return None
        return next((each for each in self.published if each.method == row.result.method), None)

    def get_subject_scores(self, rows: Sequence[LeaderboardRow | None]) -> SubjectScores:
        """Return the accuracies of `rows` by subject. None is a method without a run here."""
        missing = np.full(len(self.subjects), nan)
        return SubjectScores(
            self.population,
            self.subjects,
            weights=self.rows[0].counts.actual.sum(axis=1),
            scores=np.array([row.counts.correct.sum(axis=1) if row else missing for row in rows]),
            seed_variances=np.array(
                [compute_seed_variance(row.seed_accuracies) if row else 0 for row in rows]
            ),
            seed_counts=np.array([row.seed_count if row else 1 for row in rows]),
        )


def _sort_rows(rows: Iterable[LeaderboardRow]) -> list[LeaderboardRow]:
    """Return `rows` from the highest accuracy down, with ties in the order of their labels."""
    return sorted(rows, key=lambda row: (-round(row.accuracy, 10), row.label))


def rank_sorted(scores: Sequence[float]) -> list[int]:
    """Return the rank from 1 of each of the sorted `scores`. Equal ones share the better rank."""
    first_ranks: dict[float, int] = {}
    return [first_ranks.setdefault(score, rank) for rank, score in enumerate(scores, 1)]
