"""The worker's side of extraction: decodes clips, describes them and writes the cache."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from itertools import groupby

import numpy as np

from bench_core.api.clip import Clip
from bench_core.api.dataset import Dataset, Record
from bench_core.api.feature import Feature
from bench_core.descriptors.variants import ClipVariant, restrict_clip, validate_descriptor
from bench_core.errors import InapplicableMethodError, InputError
from bench_core.plugins.inputs import collect_inputs, merge_inputs, track_inputs
from bench_core.plugins.plugin_config import PluginConfig
from bench_core.storage.cache import Cache


@dataclass(frozen=True)
class ExtractionTask:
    """The descriptors of one clip and one feature that are missing from the cache."""

    feature: PluginConfig
    variants_by_key: dict[str, ClipVariant]


@dataclass(frozen=True, slots=True)
class DescriptorMetadata:
    byte_count: int
    value_count: int
    #: Processor time, as this descriptor's part of work that several shared.
    read_seconds: float
    describe_seconds: float
    #: What reading the depth repaired.
    repairs: Mapping[str, int] | None
    inputs: Mapping[str, str] | None


def extract_descriptors(
    dataset: Dataset,
    work: Sequence[tuple[Record, Sequence[ExtractionTask]]],
    cache: Cache,
    import_inputs: Mapping[str, Mapping[str, str]],
) -> dict[str, DescriptorMetadata]:
    """Decode each clip once, holding one at a time, and return the new entries' metadata by key.

    `import_inputs` has, by the plugin's name, what the parent process saw it read on import.
    """
    entries = {}
    features: dict[PluginConfig, Feature] = {}
    for record, tasks in work:
        started = time.process_time()
        clip = dataset.load(record)
        skeleton_repairs = Counter(clip.repairs)
        if any("depth" in task.feature.tags.needs for task in tasks):
            _ = clip.depth  # a bad file is invalid input, and not the failure of a feature
        read_seconds = (time.process_time() - started) / len(tasks)
        depth_repairs = dict(clip.repairs - skeleton_repairs)
        for task in tasks:
            started = time.process_time()
            if task.feature not in features:
                features[task.feature] = task.feature.build_plugin()
            with attribute_errors(task.feature.name, record.id), track_inputs():
                arrays = dict(_describe_variants(features[task.feature], clip, task))
            seconds = time.process_time() - started
            augmentations = {variant.augmentation for variant in task.variants_by_key.values()}
            inputs = merge_inputs(
                snapshot
                for plugin in filter(None, (task.feature, *augmentations))
                for snapshot in (import_inputs.get(plugin.name, {}), collect_inputs(plugin))
            )
            repairs = depth_repairs if "depth" in task.feature.tags.needs else None
            for key, array in arrays.items():
                times = read_seconds / len(arrays), seconds / len(arrays)
                entries[key] = DescriptorMetadata(
                    array.nbytes, array.size, *times, repairs or None, inputs or None
                )
                cache.put(key, asdict(entries[key]), array)
    return entries


@contextmanager
def attribute_errors(plugin_name: str, clip_id: str) -> Iterator[None]:
    """Name the plugin and the clip in any exception from the block."""
    try:
        yield
    except InputError as error:
        raise InapplicableMethodError(
            f"{plugin_name} cannot use clip {clip_id}: {error}"
        ) from error
    except Exception as error:
        message = f"{plugin_name} failed on clip {clip_id}: {type(error).__name__}: {error}"
        raise RuntimeError(message) from error


def _describe_variants(
    feature: Feature, clip: Clip, task: ExtractionTask
) -> Iterator[tuple[str, np.ndarray]]:
    clip = restrict_clip(feature, clip)
    for augmentation, items in groupby(task.variants_by_key.items(), lambda i: i[1].augmentation):
        variants = dict(items)
        augmented = augmentation.build_plugin().apply(clip) if augmentation else clip
        lengths = [variant.count_frames(augmented.frames) for variant in variants.values()]
        if lengths == [augmented.frames]:
            arrays = [feature.describe(augmented)]
        else:
            arrays = feature.describe_prefixes(augmented, lengths)
        yield from zip(variants, map(validate_descriptor, arrays), strict=True)
