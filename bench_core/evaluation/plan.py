"""What one method needs on one job, as data: its descriptors and its trials."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from bench_core.api.protocol import natural_order
from bench_core.config.method import Method
from bench_core.descriptors.encoder import find_unset_seeds
from bench_core.descriptors.extractor import DescriptorRequest
from bench_core.descriptors.variants import FULL_CLIP, ClipVariant, DescriptorKeys
from bench_core.digest import compute_digest
from bench_core.evaluation.fitting import FitTask
from bench_core.evaluation.model_selection import TrainingSet
from bench_core.evaluation.robustness import SEVERITIES
from bench_core.plugins.fingerprint import compute_module_fingerprint
from bench_core.plugins.plugin_config import PluginConfig
from bench_core.results import EARLY_PERCENTAGES, FULL_LENGTH, SplitInfo

#: A method with `prefixes` trains on about this many rows of original clips at most, unless there
#: are more clips. Each clip then gives fewer prefixes, in rotation.
PREFIX_ROW_BUDGET = 12_000
#: On a larger dataset, a method with `prefixes` is tested on them only under `early`.
MAX_CLIPS_FOR_IMPLICIT_EARLY = 2_400


@dataclass(frozen=True, eq=False)
class ClipTable:
    """What planning knows about a dataset's clips."""

    labels: np.ndarray
    subjects: Sequence[str]
    classes: Sequence[str]
    joints: Sequence[str]
    bones: Sequence[tuple[int, int]]
    fingerprint: str
    descriptor_keys: DescriptorKeys


@dataclass(frozen=True, eq=False)
class MethodPlan:
    method: Method
    clips: ClipTable
    splits: Sequence[SplitInfo]
    early: bool = False
    max_seed_count: int = 1
    perturbations: Sequence[PluginConfig] = ()
    #: The numbers of training subjects on the learning curve, if there is one.
    subject_counts: Sequence[int] = ()

    @cached_property
    def members(self) -> list[MethodPlan]:
        """The plans that an ensemble's members would have alone, so they share trials."""
        return [replace(self, method=member) for member in self.method.members]

    @cached_property
    def leaves(self) -> list[MethodPlan]:
        """The plans that run trials: this one, or an ensemble's innermost members."""
        return [leaf for member in self.members for leaf in member.leaves] or [self]

    @cached_property
    def conditions(self) -> tuple[ClipVariant, ...]:
        """The variants of the test clips."""
        is_small = len(self.clips.labels) <= MAX_CLIPS_FOR_IMPLICIT_EARLY
        is_early = self.early or (self.method.prefixes and is_small)
        percentages = EARLY_PERCENTAGES if is_early else (FULL_LENGTH,)
        return (
            *(ClipVariant(observed) for observed in percentages),
            *(
                ClipVariant(perturbation=perturbation, severity=severity)
                for perturbation in self.perturbations
                for severity in SEVERITIES
            ),
        )

    @cached_property
    def seeds(self) -> range:
        """Repeating a method that takes no seed would only repeat its numbers."""
        if self.members:
            return max((member.seeds for member in self.members), key=len)
        method = self.method
        estimators = [step.build_plugin().encoder() for step in method.features]
        estimators += [step.build_plugin() for step in method.learners]
        is_stochastic = (
            any(map(find_unset_seeds, estimators))
            or any(step.options.get("random_state", 0) is None for step in method.learners)
            or method.is_sampled(method.learners)
        )
        return range(self.max_seed_count if is_stochastic else 1)

    @cached_property
    def code_fingerprint(self) -> str:
        """Covers the method's plugins, the perturbations and the harness that evaluates them."""
        runner = Path(__file__).with_name("runner.py")
        return compute_digest(
            self.method.code_fingerprint,
            [perturbation.code.fingerprint for perturbation in self.perturbations],
            compute_module_fingerprint(f"{__package__}.runner", runner).fingerprint,
        )

    @cached_property
    def requests(self) -> list[DescriptorRequest]:
        """Every cached descriptor that the trials read."""
        if self.members:
            return [request for member in self.members for request in member.requests]
        indices: dict[ClipVariant, set[int]] = {}
        for split in self.splits:
            for subset in (split, *self.list_subsets(split).values()):
                for variant, clips in self._group_training_clips(subset).items():
                    indices.setdefault(variant, set()).update(clips)
            for condition in self.conditions:
                if not condition.perturbation:
                    indices.setdefault(condition, set()).update(split.test)
        variants = sorted(indices, key=lambda variant: variant.augmentation is not None)
        return [
            DescriptorRequest(feature, variant, frozenset(indices[variant]))
            for feature in self.method.feature_variants
            for variant in variants
        ]

    def iter_rounds(self) -> Iterator[tuple[SplitInfo, int]]:
        """Yield each split with each seed."""
        return ((split, seed) for split in self.splits for seed in self.seeds)

    def list_subsets(self, split: SplitInfo) -> dict[int, SplitInfo]:
        """Return the split with nested subsets of its training subjects, by their number.

        The order of the subjects depends on the split alone, so every method gets the same subsets.
        """
        if not self.subject_counts:
            return {}
        subjects = self.clips.subjects
        order = sorted(
            {subjects[index] for index in split.train},
            key=lambda subject: compute_digest(split.name, subject),
        )
        subsets = {count: set(order[:count]) for count in self.subject_counts}
        return {
            count: split.model_copy(
                update={"train": [i for i in split.train if subjects[i] in own]}
            )
            for count, own in subsets.items()
        }

    def count_training_rows(self) -> int:
        """Return the training rows of the split that has the most training clips."""
        split = max(self.splits, key=lambda split: len(split.train))
        return sum(map(len, self._group_training_clips(split).values()))

    def compute_trial_key(
        self, split: SplitInfo, seed: int, conditions: Sequence[ClipVariant]
    ) -> str:
        """Return a trial's cache key. The names of the method and the protocol do not count."""
        test = [split.test, [self._condition_keys[c] for c in conditions]] if conditions else None
        return compute_digest(self._configuration_key, split.train, seed, test)

    def make_fit_task(
        self, split: SplitInfo, seed: int, checkpoint_directory: Path | None = None
    ) -> FitTask:
        grouped = self._group_training_clips(split)
        variants = list(grouped)
        # Rows are ordered by clip, and then by variant.
        rows = sorted((clip, i) for i, variant in enumerate(variants) for clip in grouped[variant])
        clip_indices, variant_indices = np.array(rows).T
        subjects = [self.clips.subjects[index] for index in clip_indices]
        subject_indices = {subject: i for i, subject in enumerate(natural_order(subjects))}
        names = [variant.augmentation.name if variant.augmentation else "" for variant in variants]
        training = TrainingSet(
            X=None,
            y=self.clips.labels[clip_indices],
            groups=np.array([subject_indices[subject] for subject in subjects]),
            progress=np.array([variant.progress for variant in variants])[variant_indices],
            clips=np.unique(clip_indices, return_inverse=True)[1],
            augmentations=np.array(names)[variant_indices],
            joints=self.clips.joints,
            bones=self.clips.bones,
            checkpoint_directory=checkpoint_directory,
        )
        keys = {}
        for feature in self.method.feature_variants:
            by_variant = [self.clips.descriptor_keys.get_keys(feature, v) for v in variants]
            keys[feature.compute_key()] = [by_variant[variant][clip] for clip, variant in rows]
        return FitTask(self.method, split.name, seed, len(self.clips.classes), training, keys)

    def get_test_keys(self, split: SplitInfo, condition: ClipVariant) -> dict[str, list[str]]:
        """Return the test clips' descriptor keys, by `compute_key` of the feature."""
        keys = {}
        for feature in self.method.feature_variants:
            all_keys = self.clips.descriptor_keys.get_keys(feature, condition)
            keys[feature.compute_key()] = [all_keys[index] for index in split.test]
        return keys

    def _group_training_clips(self, split: SplitInfo) -> dict[ClipVariant, Sequence[int]]:
        """Return the clips that give a training row, for each variant that any does."""
        clips_by_percentage = {FULL_LENGTH: split.train}
        if self.method.prefixes:
            clips_by_percentage = _assign_prefixes(split.train) | clips_by_percentage
        return {
            ClipVariant(observed, augmentation): clips
            for augmentation in (None, *self.method.augment)
            for observed, clips in clips_by_percentage.items()
            if clips
        }

    @cached_property
    def _condition_keys(self) -> dict[ClipVariant, str]:
        return {condition: condition.compute_key() for condition in self.conditions}

    @cached_property
    def _configuration_key(self) -> str:
        features, keys = self.method.feature_variants, self.clips.descriptor_keys
        descriptors = [keys.get_keys(feature, FULL_CLIP) for feature in features]
        data = self.clips.fingerprint, list(self.clips.classes), descriptors
        # A trial's own key covers the perturbations that it tests.
        code = replace(self, perturbations=()).code_fingerprint
        return compute_digest(self.method.get_config(), code, data)


def _assign_prefixes(clip_indices: Sequence[int]) -> dict[int, list[int]]:
    """Return the clips that give a row at each percentage below 100, within the row budget."""
    percentages, clip_count = EARLY_PERCENTAGES[:-1], len(clip_indices)
    prefix_count = min(len(percentages), max(1, PREFIX_ROW_BUDGET // clip_count - 1))
    offsets = [round(j * len(percentages) / prefix_count) for j in range(prefix_count)]
    clips_by_percentage: dict[int, list[int]] = {percentage: [] for percentage in percentages}
    for rank, clip in enumerate(clip_indices[:: math.ceil(clip_count / PREFIX_ROW_BUDGET)]):
        for offset in offsets:
            clips_by_percentage[percentages[(rank + offset) % len(percentages)]].append(clip)
    return clips_by_percentage
