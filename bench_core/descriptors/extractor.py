"""Finds which requested descriptors the cache lacks, and has the workers compute them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched
from statistics import median

from bench_core.data.loader import DatasetIndex
from bench_core.descriptors.extraction import (
    DescriptorMetadata,
    ExtractionTask,
    extract_descriptors,
)
from bench_core.descriptors.variants import FULL_CLIP, ClipVariant, DescriptorKeys
from bench_core.execution.failures import FailureCategory, TaskFailure
from bench_core.execution.pool import Pool, Task
from bench_core.plugins.inputs import (
    InputSnapshot,
    are_inputs_current,
    get_recorded_inputs,
    merge_inputs,
)
from bench_core.plugins.plugin_config import PluginConfig

MAX_CLIPS_PER_TASK = 256
_TASKS_PER_WORKER = 20


@dataclass(frozen=True)
class DescriptorRequest:
    """A feature's descriptors of one variant of some clips."""

    feature: PluginConfig
    variant: ClipVariant
    clip_indices: frozenset[int]


@dataclass(frozen=True)
class ExtractionCost:
    """What a set of descriptors took to compute, and what that work read and repaired."""

    seconds: float
    #: The median processor time to describe one loaded clip, by `compute_key` of the feature.
    latencies: dict[str, float]
    repairs: Counter[str]
    inputs: InputSnapshot


class DescriptorExtractor:
    """Provides one dataset's descriptors. With `ignore_cache`, each is computed again, once."""

    def __init__(
        self, index: DatasetIndex, keys: DescriptorKeys, pool: Pool, ignore_cache: bool = False
    ) -> None:
        self.cache = index.cache.get_section("descriptors")
        self._index = index
        self._keys = keys
        self._pool = pool
        self._ignore_cache = ignore_cache
        self._metadata: dict[str, DescriptorMetadata] = {}

    def extract_missing(
        self, requests: Sequence[DescriptorRequest], verify: bool = False
    ) -> dict[str, TaskFailure]:
        """Fill the cache, and return the failure of each failing feature by its `compute_key`.

        `verify` reads whole entries to find corrupted ones, which otherwise shows on their use.
        """
        if verify:
            keys = {key for *_, key in self._iter_keys(requests)}
            for key in keys:
                if self.cache.get_array(key) is None:
                    self._metadata.pop(key, None)
        if not self._run_tasks(requests, verify):
            return {}
        # Features share a task so that a clip is decoded once. Separate tasks show which one fails.
        requests_by_feature: dict[str, list[DescriptorRequest]] = {}
        for request in requests:
            requests_by_feature.setdefault(request.feature.compute_key(), []).append(request)
        failures = {key: self._run_tasks(own, verify) for key, own in requests_by_feature.items()}
        return {key: failure for key, failure in failures.items() if failure}

    def get_metadata(self, feature: PluginConfig, clip_index: int) -> DescriptorMetadata:
        """Return the metadata of a full-length descriptor that `extract_missing` has provided."""
        return self._metadata[self._keys.get_keys(feature, FULL_CLIP)[clip_index]]

    def compute_cost(self, requests: Sequence[DescriptorRequest]) -> ExtractionCost:
        """Return the cost of the descriptors, whichever command computed them."""
        entries, repairs, inputs = {}, {}, []
        latencies: dict[PluginConfig, list[float]] = {}
        for request, clip_index, key in self._iter_keys(requests):
            if not (metadata := self._metadata.get(key) or self._read_metadata(key)):
                continue  # pruned since
            entries[key] = metadata.read_seconds + metadata.describe_seconds
            if request.variant == FULL_CLIP:
                latencies.setdefault(request.feature, []).append(metadata.describe_seconds)
            if metadata.repairs:
                repairs[clip_index] = Counter(metadata.repairs)
            if metadata.inputs and metadata.inputs not in inputs:
                inputs.append(metadata.inputs)
        return ExtractionCost(
            sum(entries.values()),
            {feature.compute_key(): median(times) for feature, times in latencies.items()},
            sum(repairs.values(), Counter()),
            merge_inputs(inputs),
        )

    def find_missing(
        self, requests: Sequence[DescriptorRequest], verify: bool = False
    ) -> dict[int, dict[str, ExtractionTask]]:
        """Return what must be computed, by clip index and then by the feature's `compute_key`."""
        feature_keys = {request.feature: request.feature.compute_key() for request in requests}
        tasks: dict[int, dict[str, ExtractionTask]] = {}
        scheduled_keys = set()
        for request, clip_index, key in self._iter_keys(requests):
            if key not in scheduled_keys and not self._is_available(key, verify):
                task = ExtractionTask(request.feature, {})
                task = tasks.setdefault(clip_index, {}).setdefault(feature_keys[task.feature], task)
                task.variants_by_key[key] = request.variant
                scheduled_keys.add(key)
        return tasks

    def _is_available(self, key: str, verify: bool) -> bool:
        if key in self._metadata:
            return True
        if self._ignore_cache or (verify and self.cache.get_array(key) is None):
            return False
        metadata = self._read_metadata(key)
        if metadata is None or not are_inputs_current(metadata.inputs or {}):
            return False
        self._metadata[key] = metadata
        return True

    def _read_metadata(self, key: str) -> DescriptorMetadata | None:
        fields = self.cache.get_metadata(key)
        return DescriptorMetadata(**fields) if fields else None

    def _iter_keys(
        self, requests: Sequence[DescriptorRequest]
    ) -> Iterator[tuple[DescriptorRequest, int, str]]:
        for request in requests:
            keys = self._keys.get_keys(request.feature, request.variant)
            yield from ((request, index, keys[index]) for index in sorted(request.clip_indices))

    def _run_tasks(self, requests: Sequence[DescriptorRequest], verify: bool) -> TaskFailure | None:
        missing = self.find_missing(requests, verify)
        work = [(self._index.records[i], list(missing[i].values())) for i in sorted(missing)]
        batch_size = 1 + len(work) // (_TASKS_PER_WORKER * len(self._pool.workers))
        plugins = {plugin for r in requests for plugin in (r.feature, r.variant.augmentation)}
        import_inputs = {p.name: get_recorded_inputs(p.code) for p in plugins if p}
        tasks = [
            Task(
                partial(extract_descriptors, self._index.dataset, batch, self.cache, import_inputs)
            )
            for batch in batched(work, min(batch_size, MAX_CLIPS_PER_TASK), strict=False)
        ]
        failure = None
        for result in self._pool.run(tasks, "Describing clips" if len(work) > 1 else ""):
            if result.failure and result.failure.category is not FailureCategory.INPUT:
                failure = failure or result.failure
                self._pool.cancel_tasks(None)
            else:
                self._metadata |= result.get_value()
        return failure
