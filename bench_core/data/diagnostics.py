"""The measurements and the text of `actionbench data check`."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import batched

import numpy as np

from bench_core.api.dataset import Dataset, Record
from bench_core.api.protocol import natural_order
from bench_core.data.loader import DatasetIndex
from bench_core.data.tracking_quality import measure_silhouette_overlap
from bench_core.errors import InputError, format_list
from bench_core.execution.pool import Pool, Task

_BATCH_SIZE = 8
_MAX_SUBJECT_COLUMNS = 20
_MAX_LISTED_SUBJECTS = 120
_MAX_LISTED_DUPLICATES = 10
_WORST_COUNT = 5


@dataclass
class DepthCheck:
    """The outcome of decoding depth videos."""

    repairs: Counter[str] = field(default_factory=Counter)
    errors: list[str] = field(default_factory=list)
    #: By clip id, the fraction of joints that lie on the body in the depth video.
    silhouette_overlap: dict[str, float] = field(default_factory=dict)


def check_depth(dataset: Dataset, records: Sequence[Record], pool: Pool) -> DepthCheck:
    """Decode the depth of every record in `pool`. Unreadable videos are collected, not raised."""
    batches = batched(records, _BATCH_SIZE, strict=False)
    tasks = [Task(partial(_check_depth_batch, dataset, batch)) for batch in batches]
    total = DepthCheck()
    for result in pool.run(tasks, "Reading depth"):
        check = DepthCheck(errors=[str(result.failure)]) if result.failure else result.get_value()
        total.repairs += check.repairs
        total.errors += check.errors
        total.silhouette_overlap |= check.silhouette_overlap
    total.errors.sort()
    return total


def describe_dataset(index: DatasetIndex, depth_count: int) -> Iterator[str]:
    """Yield lines on the copy's size, beside the published size, and on its clips."""
    records, unit = index.records, index.listing.subject_unit
    counts = {
        "clips": len(records),
        "classes": len({record.label for record in records}),
        "subjects": len({record.subject for record in records}),
    }
    for kind, count in counts.items():
        line = f"{kind.capitalize()}: {count:,}"
        if kind == "subjects" and unit != "subject":
            line = f"Subjects: {count:,} {unit}s; validation and statistics are by {unit}"
        if kind == "clips" and index.listing.excluded:
            line += f", and {len(index.listing.excluded):,} excluded"
        if kind in index.dataset.published:
            line += f" (published: {index.dataset.published[kind]:,})"
        yield line
    lengths = [summary.frames for summary in index.summaries]
    yield f"Frames per clip: {min(lengths):,} to {max(lengths):,}, median {np.median(lengths):g}"
    yield f"Skeleton: {len(index.joints)} joints in {'2D' if index.summaries[0].planar else '3D'}"
    yield f"People: {'two, who interact' if index.has_interactions else 'one actor'}"
    yield f"Depth: {depth_count:,} of {len(records):,} clips"


def build_count_table(index: DatasetIndex) -> list[list[str]]:
    """Return a header and the clip counts by class and subject; with many subjects, by class."""
    subjects = natural_order(record.subject for record in index.records)
    columns = subjects if len(subjects) <= _MAX_SUBJECT_COLUMNS else []
    by_class: dict[str, Counter[str]] = {label: Counter() for label in index.listing.classes}
    for record in index.records:
        by_class[record.label][record.subject] += 1
    rows = [*by_class.items(), ("all", Counter(record.subject for record in index.records))]
    return [
        [f"class \\ {index.listing.subject_unit}" if columns else "class", *columns, "all"],
        *([label, *(str(n[s]) for s in columns), str(n.total())] for label, n in rows),
    ]


def list_findings(index: DatasetIndex, depth: DepthCheck) -> dict[str, Sequence[str]]:
    """Return lines by heading: tracking quality, and what a run repairs, excludes or refuses."""
    findings: dict[str, Sequence[str]] = {}
    unit, counts = index.listing.subject_unit, Counter(record.subject for record in index.records)
    if unit != "clip" and len(counts) > _MAX_SUBJECT_COLUMNS:
        items = [f"{subject}: {counts[subject]:,}" for subject in natural_order(counts)]
        findings[f"Clips by {unit}"] = [format_list(items, _MAX_LISTED_SUBJECTS)]
    quality = dict(zip((r.id for r in index.records), index.tracking_quality, strict=True))
    findings["Tracking quality (fraction of reliable joints)"] = _describe_measure(index, quality)
    if depth.silhouette_overlap:
        lines = _describe_measure(index, depth.silhouette_overlap)
        findings["Fraction of joints on the depth silhouette"] = lines
    ids_by_reason = defaultdict(list)
    for clip_id, reason in index.listing.excluded.items():
        ids_by_reason[reason].append(clip_id)
    duplicates = [" = ".join(index.records[i].id for i in group) for group in index.duplicates]
    if (unlisted_count := len(duplicates) - _MAX_LISTED_DUPLICATES) > 0:
        duplicates[_MAX_LISTED_DUPLICATES:] = [f"and {unlisted_count:,} more groups"]
    return findings | {
        "Repairs": [f"{repair}: {n:,}" for repair, n in (index.repairs + depth.repairs).items()],
        "Excluded": [f"{format_list(ids, 12)}: {reason}" for reason, ids in ids_by_reason.items()],
        "Duplicate recordings (by default, a copy of a training clip is not tested)": duplicates,
        "Missing": index.listing.missing,
    }


def _check_depth_batch(dataset: Dataset, records: Sequence[Record]) -> DepthCheck:
    check = DepthCheck()
    for record in records:
        clip = dataset.load(record)
        skeleton_repairs = clip.repairs.copy()
        try:
            empty_frame_count = int((~clip.depth.any(axis=(1, 2))).sum())
        except InputError as error:
            check.errors.append(f"{record.id}: {error}")
            continue
        check.repairs["depth frames without any reading"] += empty_frame_count
        check.repairs += clip.repairs - skeleton_repairs
        if (overlap := measure_silhouette_overlap(clip)) is not None:
            check.silhouette_overlap[record.id] = overlap
    return check


def _describe_measure(index: DatasetIndex, values_by_id: Mapping[str, float]) -> list[str]:
    """Describe a per-clip measure by its mean and its lowest subjects and clips."""
    values_by_subject = defaultdict(list)
    for record in index.records:
        if record.id in values_by_id:
            values_by_subject[record.subject].append(values_by_id[record.id])
    subject_means = {subject: float(np.mean(v)) for subject, v in values_by_subject.items()}
    lines = [f"mean: {np.mean(list(values_by_id.values())):.2f}"]
    for unit, values in {index.listing.subject_unit: subject_means, "clip": values_by_id}.items():
        lowest = sorted(natural_order(values), key=values.__getitem__)[:_WORST_COUNT]
        lines.append(f"lowest {unit}s: " + ", ".join(f"{k} ({values[k]:.2f})" for k in lowest))
    return lines
