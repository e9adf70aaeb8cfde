"""Estimates a plan's memory and disk, to refuse it before it starts and not hours later."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from bench_core.descriptors.encoder import fit_encoder
from bench_core.descriptors.extractor import DescriptorExtractor, DescriptorRequest
from bench_core.descriptors.reader import MAX_CACHED_BYTES, DescriptorReader, LazyDescriptors
from bench_core.descriptors.variants import FULL_CLIP, ClipVariant
from bench_core.errors import InapplicableMethodError, InputError
from bench_core.evaluation.fitting import is_lazy
from bench_core.evaluation.plan import MethodPlan
from bench_core.evaluation.trial import TEST_BATCH_SIZE
from bench_core.evaluation.worker_state import MAX_PERTURBED_BYTES, MAX_SHARED_BYTES
from bench_core.execution.failures import FailureCategory, TaskFailure
from bench_core.execution.pool import Pool, Task
from bench_core.plugins.plugin_config import PluginConfig
from bench_core.storage.cache import Cache

#: A shared matrix exists as descriptors, encoded, concatenated, and in the learner's own form.
SHARED_COPY_COUNT, UNSHARED_COPY_COUNT = 4, 2
WORKER_BYTES = 400_000_000
SAMPLE_SIZE = 8


class ResourceEstimator:
    """Creating one describes a single clip with each plan's features."""

    def __init__(
        self, plans: Sequence[MethodPlan], extractor: DescriptorExtractor, pool: Pool
    ) -> None:
        self._extractor = extractor
        self._pool = pool
        self._failures: dict[str, TaskFailure] = {}
        if plans:
            self._clip_index = plans[0].splits[0].train[0]
            clips = frozenset([self._clip_index])
            probes = [
                replace(request, variant=ClipVariant(augmentation=augmentation), clip_indices=clips)
                for plan in plans
                for request in plan.requests
                for augmentation in [request.variant.augmentation]
            ]
            self._failures = extractor.extract_missing(probes)

    def estimate_trial_bytes(self, plan: MethodPlan) -> int:
        """Return the memory that the plan's largest trial needs.

        Raises
        ------
        InapplicableMethodError
            If a feature refuses the dataset's skeleton, or the trial does not fit in memory.
        """
        return max(map(self._estimate_leaf_bytes, plan.leaves))

    def check_disk_space(self, plans: Sequence[MethodPlan]) -> None:
        """Raise `InputError` if the descriptors that the cache lacks do not fit on its disk."""
        requests = [
            request
            for plan in plans
            for request in plan.requests
            if request.feature.compute_key() not in self._failures
        ]
        if not requests:
            return
        sizes = {
            feature.compute_key(): self._extractor.get_metadata(
                feature, self._clip_index
            ).byte_count
            for feature in {request.feature for request in requests}
        }
        directory = self._extractor.cache.directory
        free_bytes = shutil.disk_usage(directory.parent).free
        if sum(sizes[r.feature.compute_key()] * len(r.clip_indices) for r in requests) < free_bytes:
            return
        required_bytes = sum(
            sizes[feature_key] * len(task.variants_by_key)
            for tasks in self._extractor.find_missing(requests).values()
            for feature_key, task in tasks.items()
        )
        if required_bytes > free_bytes:
            raise InputError(
                f"the descriptors need about {required_bytes / 1e9:.1f} GB in {directory}, and "
                f"{free_bytes / 1e9:.1f} GB is free. Try `actionbench cache prune`, or --workspace."
            )

    def _estimate_leaf_bytes(self, plan: MethodPlan) -> int:
        features = plan.method.feature_variants
        if failures := [
            self._failures[k] for f in features if (k := f.compute_key()) in self._failures
        ]:
            if failures[0].category is FailureCategory.INAPPLICABLE:
                raise failures[0].to_exception()
            return 1  # it will be logged as a failed run

        def estimate_bytes(widths: Sequence[int]) -> int:
            by_key = {f.compute_key(): width for f, width in zip(features, widths, strict=True)}
            candidates = plan.method.feature_candidates
            return _estimate_memory(
                plan, max(sum(by_key[f.compute_key()] for f in c.features) for c in candidates)
            )

        metadata = [self._extractor.get_metadata(f, self._clip_index) for f in features]
        required_bytes = estimate_bytes([entry.value_count for entry in metadata])
        if self._pool.count_concurrent_tasks(required_bytes) < len(self._pool.workers) or (
            required_bytes > self._pool.max_task_bytes
        ):  # an encoder may shrink the descriptors, so measure its output
            required_bytes = estimate_bytes([self._count_encoded_values(plan, f) for f in features])
        if required_bytes > self._pool.max_task_bytes:
            raise InapplicableMethodError(
                f"it needs about {required_bytes / 1e9:.1f} GB of memory, and "
                f"{self._pool.max_task_bytes / 1e9:.1f} GB is free. "
                "Use fewer features or clips, or a larger machine."
            )
        return required_bytes

    def _count_encoded_values(self, plan: MethodPlan, feature: PluginConfig) -> int:
        """Return the values of one clip after the encoder, from a fit on a few training clips."""
        train = plan.splits[0].train
        sample = {train[index] for index in np.linspace(0, len(train) - 1, SAMPLE_SIZE, dtype=int)}
        self._extractor.extract_missing([DescriptorRequest(feature, FULL_CLIP, frozenset(sample))])
        all_keys = plan.clips.descriptor_keys.get_keys(feature, FULL_CLIP)
        keys = [all_keys[index] for index in sorted(sample)]
        row_count = plan.count_training_rows()
        task = Task(partial(_measure_encoded_size, feature, keys, self._extractor.cache, row_count))
        (result,) = self._pool.run([task], "")
        if result.failure:
            return self._extractor.get_metadata(feature, self._clip_index).value_count
        return result.get_value()


def _estimate_memory(plan: MethodPlan, column_count: int) -> int:
    method = plan.method
    train_count = plan.count_training_rows()
    test_count = max(len(split.test) for split in plan.splits)
    row_bytes = 4 * column_count
    if is_lazy(method, method.features):
        matrix_bytes = MAX_CACHED_BYTES + 2 * row_bytes * TEST_BATCH_SIZE
    elif row_bytes * train_count > MAX_SHARED_BYTES:
        matrix_bytes = row_bytes * (UNSHARED_COPY_COUNT * train_count + 3 * TEST_BATCH_SIZE)
    else:
        tested_count = test_count * sum(not c.perturbation for c in plan.conditions)
        matrix_bytes = row_bytes * (SHARED_COPY_COUNT * train_count + 2 * tested_count)
        perturbed_count = test_count * len(plan.conditions) - tested_count
        matrix_bytes += min(row_bytes * perturbed_count, MAX_PERTURBED_BYTES)
    learner_bytes = [
        step.tags.memory(train_count, column_count, len(plan.clips.classes))
        for step in method.learners
        if step.tags.memory
    ]
    return WORKER_BYTES + matrix_bytes + max(learner_bytes, default=0)


def _measure_encoded_size(
    feature: PluginConfig, keys: Sequence[str], cache: Cache, row_count: int
) -> int:
    descriptors = LazyDescriptors(DescriptorReader(cache), keys)
    encoder, rows = fit_encoder(feature.build_plugin(), descriptors, seed=0)
    if hasattr(encoder, "estimate_column_count"):  # its width depends on the training set's size
        return encoder.estimate_column_count(row_count)
    return sum(row.size for row in rows) // len(rows)
