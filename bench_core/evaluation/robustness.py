"""Tests a fitted model on perturbed clips. Their descriptors are never written to the cache."""

from collections.abc import Iterator, Sequence
from copy import replace
from dataclasses import dataclass
from functools import cached_property
from itertools import batched

import numpy as np

from bench_core.api.clip import Clip
from bench_core.api.dataset import Dataset, Record
from bench_core.descriptors.encoder import (
    Rows,
    concatenate_blocks,
    concatenate_rows,
    encode_descriptors,
)
from bench_core.descriptors.extraction import attribute_errors
from bench_core.descriptors.variants import ClipVariant, restrict_clip, validate_descriptor
from bench_core.digest import compute_digest
from bench_core.evaluation.worker_state import EncodedFeature, WorkerState
from bench_core.plugins.inputs import track_inputs

SEVERITIES = (1, 2, 3)
#: Clips are decoded once for all conditions, so this many depth videos are in memory at a time.
_BATCH_SIZE = 32


@dataclass(frozen=True)
class ClipSource:
    """What a worker needs to decode the test clips. Only the dataset plugin sees the records."""

    dataset: Dataset
    records: Sequence[Record]


def perturb_clip(clip: Clip, clip_id: str, condition: ClipVariant) -> Clip:
    """Return the perturbed clip. Severities share their random numbers, so they are nested."""
    plugin = condition.perturbation
    if plugin is None or condition.severity == 0:
        return clip
    random = np.random.default_rng(int(compute_digest(plugin.name, clip_id), 16))
    strength = plugin.tags.strengths[condition.severity - 1]
    with attribute_errors(plugin.name, clip_id):
        return plugin.build_plugin().apply(clip, strength, random)


def iter_perturbed_rows(
    source: ClipSource,
    features: Sequence[EncodedFeature],
    conditions: Sequence[ClipVariant],
    max_rows: int,
    state: WorkerState,
) -> Iterator[tuple[Sequence[ClipVariant], Rows]]:
    """Yield some conditions, and the encoded rows of a batch of clips under one after another.

    Conditions are joined up to `max_rows` rows, because a kernel method reads all its training
    rows in each call. The methods on one split share the rows through `state`, as far as its
    memory allows.
    """
    for records in batched(source.records, _BATCH_SIZE, strict=False):
        batch = _ClipBatch(source.dataset, records, features, state)
        for group in batched(conditions, max(1, max_rows // len(records)), strict=False):
            yield group, concatenate_rows([batch.compute_rows(condition) for condition in group])


@dataclass
class _ClipBatch:
    """Test clips, which are decoded only if `state` lacks some of their rows."""

    dataset: Dataset
    records: Sequence[Record]
    features: Sequence[EncodedFeature]
    state: WorkerState

    @cached_property
    def clips(self) -> list[Clip]:
        needs_depth = any("depth" in encoded.feature.needs for encoded in self.features)
        return [_load_clip(self.dataset, record, needs_depth) for record in self.records]

    def compute_rows(self, condition: ClipVariant) -> Rows:
        name = compute_digest(condition.compute_key(), [record.id for record in self.records])
        blocks = [encoded.perturbed_rows.get(name) for encoded in self.features]
        if missing := [index for index, rows in enumerate(blocks) if rows is None]:
            features, clips = [self.features[index] for index in missing], self.clips
            with track_inputs():
                encoded_rows = _encode_clips(features, clips, self.records, condition)
            for index, rows in zip(missing, encoded_rows, strict=True):
                blocks[index] = rows
                self.state.share_perturbed_rows(self.features[index], name, rows)
        return concatenate_blocks(blocks)


def _load_clip(dataset: Dataset, record: Record, needs_depth: bool) -> Clip:
    """The depth is read here, so that its files do not count as a feature's own inputs."""
    clip = dataset.load(record)
    return replace(clip, depth=clip.depth) if needs_depth else clip.without_depth()


def _encode_clips(
    features: Sequence[EncodedFeature],
    clips: Sequence[Clip],
    records: Sequence[Record],
    condition: ClipVariant,
) -> list[Rows]:
    descriptors: list[list[np.ndarray]] = [[] for _ in features]
    for record, clip in zip(records, clips, strict=True):
        perturbed = perturb_clip(clip, record.id, condition)
        for encoded, rows in zip(features, descriptors, strict=True):
            feature = encoded.feature
            with attribute_errors(type(feature).__name__, record.id):
                rows.append(
                    validate_descriptor(feature.describe(restrict_clip(feature, perturbed)))
                )
    return [
        encode_descriptors(encoded.feature, encoded.encoder, rows)
        for encoded, rows in zip(features, descriptors, strict=True)
    ]
