"""Decodes every skeleton once, so that a bad file stops a study before it starts."""

from collections import Counter
from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass
from functools import partial
from itertools import batched

import joblib

from bench_core.api.clip import Clip
from bench_core.api.dataset import Dataset, Record
from bench_core.api.skeleton import get_bone_indices
from bench_core.data.file_digests import compute_file_digests
from bench_core.data.tracking_quality import measure_tracking_quality
from bench_core.digest import compute_bytes_digest, compute_digest
from bench_core.errors import InputError
from bench_core.execution.failures import TaskError
from bench_core.execution.pool import Pool, Task
from bench_core.plugins.fingerprint import compute_code_fingerprint
from bench_core.plugins.plugin_config import PluginConfig
from bench_core.storage.cache import Cache

BATCH_SIZE = 128


@dataclass(frozen=True)
class ClipSummary:
    """The properties of a decoded skeleton, as JSON values."""

    #: Digests of the decoded values, which do not depend on file names or formatting.
    skeleton: str
    pixels: str
    frames: int
    joints: list[str]
    #: [parent, child] indices into `joints`.
    bones: list[list[int]]
    planar: bool
    #: True if nobody is tracked in any frame.
    empty: bool
    has_partner: bool
    tracking_quality: float
    repairs: dict[str, int]

    @classmethod
    def from_clip(cls, clip: Clip) -> ClipSummary:
        tracked = clip.tracked[clip.actor]
        has_actor = tracked.any(axis=1)
        body_count = clip.tracked.any(axis=(1, 2)).sum()
        repairs = clip.repairs + Counter(
            {
                "frames with the actor untracked": int((~has_actor).sum()),
                "untracked joints in tracked frames": int((~tracked[has_actor]).sum()),
                "clips with more than one person": int(body_count > 1),
            }
        )
        return cls(
            skeleton=_compute_skeleton_digest(clip),
            pixels=_compute_pixel_digest(clip),
            frames=clip.frames,
            joints=list(clip.joints),
            bones=[list(bone) for bone in clip.bones],
            planar=clip.planar,
            empty=bool(body_count == 0),
            has_partner=clip.has_partner,
            tracking_quality=round(measure_tracking_quality(clip), 4),
            repairs={name: int(count) for name, count in repairs.items()},
        )


def compute_record_keys(
    plugin: PluginConfig,
    records: Sequence[Record],
    cache: Cache,
    depth: bool,
    ignore_cache: bool = False,
) -> list[str]:
    """Return for each record a digest of every input to its skeleton, or else to its `depth`."""
    files_by_record = [record.depth_files if depth else record.skeleton_files for record in records]
    all_files = (file for files in files_by_record for file in files)
    digests = compute_file_digests(all_files, cache.get_section("files"), ignore_cache)
    loader_key = plugin.compute_key()
    return [
        compute_digest(
            loader_key,
            record.id,
            record.detail is None or joblib.hash(record.detail),
            bool(record.depth_files),
            [digests[file] for file in files],
        )
        for record, files in zip(records, files_by_record, strict=True)
    ]


def summarize_clips(
    plugin: PluginConfig,
    records: Sequence[Record],
    cache: Cache,
    pool: Pool,
    ignore_cache: bool = False,
) -> list[ClipSummary]:
    """Return each record's summary, decoding in `pool` the batches that are not cached."""
    keys = compute_record_keys(plugin, records, cache, depth=False, ignore_cache=ignore_cache)
    section, code = cache.get_section("surveys"), compute_code_fingerprint(ClipSummary).fingerprint
    batch_keys = [compute_digest(code, batch) for batch in batched(keys, BATCH_SIZE, strict=False)]
    batches = batched(records, BATCH_SIZE, strict=False)
    summaries = {key: None if ignore_cache else section.get_metadata(key) for key in batch_keys}
    dataset = plugin.build_plugin()
    tasks = [
        Task(partial(_summarize_batch, dataset, batch), owner=key)
        for key, batch in zip(batch_keys, batches, strict=True)
        if summaries[key] is None
    ]
    for result in pool.run(tasks, "Reading skeletons"):
        try:
            summaries[result.task.owner] = result.get_value()
        except TaskError as error:
            raise InputError(f"{plugin.name}: {error}") from None
        section.put(result.task.owner, result.get_value())
    return [ClipSummary(**fields) for batch in summaries.values() for fields in batch or ()]


def _summarize_batch(dataset: Dataset, records: Sequence[Record]) -> list[dict[str, object]]:
    return [vars(ClipSummary.from_clip(dataset.load(record))) for record in records]


def _compute_skeleton_digest(clip: Clip) -> str:
    """Runs store this digest, so bones and actor enter it only where they are not the default."""
    arrays = [compute_bytes_digest(array.tobytes()) for array in (clip.positions, clip.tracked)]
    overrides: list[object] = []
    if clip.bones != get_bone_indices(clip.joints):
        overrides.append(clip.bones)
    if len(clip.positions) > 1 and clip.actor != replace(clip, actor=None).actor:
        overrides.append(clip.actor)
    return compute_digest(*arrays, clip.joints, *overrides)


def _compute_pixel_digest(clip: Clip) -> str:
    if clip.pixels is None:
        return ""
    return compute_digest(compute_bytes_digest(clip.pixels.tobytes()), clip.focal)
