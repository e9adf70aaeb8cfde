"""Lists a dataset source's clips, validates them and indexes them."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from bench_core.api.dataset import Dataset, Listing, Record
from bench_core.api.protocol import natural_order
from bench_core.config.sources import DatasetSource
from bench_core.data.archives import unpack_archives
from bench_core.data.class_subset import select_classes
from bench_core.data.summary import ClipSummary, compute_record_keys, summarize_clips
from bench_core.digest import compute_digest
from bench_core.errors import InputError, format_list
from bench_core.execution.pool import Pool
from bench_core.storage.cache import Cache

logger = logging.getLogger(__name__)

#: A dataset has interactions if at least this fraction of its clips have a moving second person.
MIN_INTERACTION_FRACTION = 0.1
_SUBSET_HINT = "To run on the available clips under a separate name, add --subset NAME."


class NoDepthError(InputError):
    """A method needs depth that the data does not have."""


@dataclass(frozen=True)
class DatasetIndex:
    """A dataset's clips in the order of their ids, each decoded once and validated."""

    source: DatasetSource
    listing: Listing
    summaries: Sequence[ClipSummary]
    cache: Cache
    ignore_cache: bool = False

    @property
    def records(self) -> Sequence[Record]:
        return self.listing.records

    @cached_property
    def dataset(self) -> Dataset:
        return self.source.plugin.build_plugin()

    @property
    def joints(self) -> tuple[str, ...]:
        return tuple(self.summaries[0].joints)

    @property
    def bones(self) -> list[tuple[int, int]]:
        """The skeleton's graph, as (parent, child) indices into `joints`."""
        return [(parent, child) for parent, child in self.summaries[0].bones]

    @cached_property
    def has_interactions(self) -> bool:
        """Whether a second person moves in at least a tenth of the clips. No label is used."""
        partner_count = sum(summary.has_partner for summary in self.summaries)
        return partner_count / len(self.summaries) >= MIN_INTERACTION_FRACTION

    @cached_property
    def tracking_quality(self) -> list[float]:
        """For each clip, the fraction of reliable joint positions, from 0 to 1."""
        return [summary.tracking_quality for summary in self.summaries]

    @cached_property
    def labels(self) -> list[int]:
        """For each clip, the index of its label in `listing.classes`."""
        indices = {name: index for index, name in enumerate(self.listing.classes)}
        return [indices[record.label] for record in self.records]

    @cached_property
    def fingerprint(self) -> str:
        """A digest of every clip's id, label, subject and skeleton. Logged runs store it."""
        pairs = zip(self.records, self.summaries, strict=True)
        return compute_digest(
            [(record.id, record.label, record.subject, s.skeleton) for record, s in pairs]
        )

    @cached_property
    def depth_keys(self) -> list[str]:
        """For each clip, a digest of its depth files and of the code that reads them."""
        return compute_record_keys(
            self.source.plugin, self.records, self.cache, depth=True, ignore_cache=self.ignore_cache
        )

    @property
    def repairs(self) -> Counter[str]:
        """The repairs made to the skeletons, as total counts by description."""
        total: Counter[str] = Counter()
        for summary in self.summaries:
            total.update(summary.repairs)
        return total

    @cached_property
    def duplicates(self) -> list[list[int]]:
        """Groups of indices of clips with identical skeletons."""
        groups: dict[str, list[int]] = {}
        for index, summary in enumerate(self.summaries):
            groups.setdefault(summary.skeleton, []).append(index)
        return [group for group in groups.values() if len(group) > 1]


def list_clips(
    source: DatasetSource, cache: Cache, labelled: bool = True, ignore_cache: bool = False
) -> Listing:
    """Return the source's clips in the natural order of their ids, even if some are missing.

    With `labelled` false, labels and subjects may be empty. `ignore_cache` unpacks archives again.

    Raises
    ------
    InputError
        If the path does not exist, has no clips, or has two clips with the same id.
    """
    dataset: Dataset = source.plugin.build_plugin()
    dataset.pose_formats = source.pose_formats
    path = source.path
    if path is not None and not path.exists():
        problem = f"there is no {path}.{_describe_siblings(path)} {dataset.directions}"
        raise InputError(f"{source.name}: {problem}".strip())
    root = unpack_archives(path.absolute(), cache.directory, ignore_cache) if path else Path()
    listing = dataset.list(root) if labelled else dataset.list_unlabelled(root)
    records_by_id = {record.id: record for record in listing.records}
    if not records_by_id:
        raise InputError(f"found no clips of {source.name}" + (f" in {path}" if path else ""))
    id_counts = Counter(record.id for record in listing.records)
    if repeated_ids := [clip_id for clip_id, count in id_counts.items() if count > 1]:
        raise InputError(
            f"{source.name} has more than one clip with the id {format_list(repeated_ids)}"
        )
    labels = natural_order(record.label for record in listing.records)
    listing = replace(
        listing,
        records=[records_by_id[clip_id] for clip_id in natural_order(records_by_id)],
        classes=list(dict.fromkeys([*listing.classes, *labels])),
    )
    if labelled and source.only_classes:
        return select_classes(listing, source.only_classes)
    return listing


def validate_listing(
    source: DatasetSource, listing: Listing, depth_users: Sequence[str] = ()
) -> Listing:
    """Return the clips to run on, given the names of the methods that need depth.

    Raises
    ------
    InputError
        If the copy is incomplete and the source is not a named subset.
    NoDepthError
        If `depth_users` is not empty and clips lack depth. A named subset excludes those clips.
    """
    if listing.missing and not source.subset:
        missing = format_list(listing.missing, 8)
        raise InputError(f"this copy of {source.name} is incomplete: {missing}. {_SUBSET_HINT}")
    if not depth_users:
        return listing
    dataset: Dataset = source.plugin.build_plugin()
    ids_without_depth = [record.id for record in listing.records if not has_depth(dataset, record)]
    problem = f"{format_list(depth_users)} cannot run without depth"
    if len(ids_without_depth) == len(listing.records):
        raise NoDepthError(f"{problem}, and this copy of {source.name} has none.")
    if ids_without_depth and not source.subset:
        raise NoDepthError(
            f"{problem}, which {len(ids_without_depth)} of the {len(listing.records)} clips of "
            f"{source.name} lack: {format_list(ids_without_depth, 3)}. {_SUBSET_HINT}"
        )
    return _exclude_clips(listing, ids_without_depth, "no depth")


def has_depth(dataset: Dataset, record: Record) -> bool:
    """Return whether the clip has a depth video, without decoding it."""
    return bool(record.depth_files) if dataset.reads_files else dataset.load(record).has_depth


def build_dataset_index(
    source: DatasetSource, listing: Listing, cache: Cache, pool: Pool, ignore_cache: bool = False
) -> DatasetIndex:
    """Decode each skeleton, and exclude the clips in which nobody is tracked.

    Splits must be made from the index's records, not from those of `listing`. `ignore_cache`
    reads and decodes every file again.

    Raises
    ------
    InputError
        If a clip cannot be decoded, if the clips' skeletons differ, or if all clips are empty.
    """
    summaries = summarize_clips(source.plugin, listing.records, cache, pool, ignore_cache)
    if empty_ids := [r.id for r, s in zip(listing.records, summaries, strict=True) if s.empty]:
        if len(empty_ids) == len(summaries):
            raise InputError(f"nobody is tracked in any clip of {source.name}")
        logger.warning(
            f"{source.name}: excluded {len(empty_ids):,} of {len(summaries):,} clips, in which "
            f"nobody is tracked: {format_list(empty_ids)}"
        )
        listing = _exclude_clips(listing, empty_ids, "nobody is tracked in any frame")
        summaries = [summary for summary in summaries if not summary.empty]
    first = summaries[0]
    expected_skeleton = first.joints, first.bones, first.planar
    for record, summary in zip(listing.records, summaries, strict=True):
        if (summary.joints, summary.bones, summary.planar) != expected_skeleton:
            raise InputError(
                f"clips {listing.records[0].id} and {record.id} have different skeletons; all "
                "clips of a dataset need the same joints, bones and number of coordinates"
            )
    return DatasetIndex(source, listing, summaries, cache, ignore_cache)


def _exclude_clips(listing: Listing, clip_ids: Sequence[str], reason: str) -> Listing:
    reasons = dict.fromkeys(clip_ids, reason)
    records = [record for record in listing.records if record.id not in reasons]
    return replace(listing, records=records, excluded={**listing.excluded, **reasons})


def _describe_siblings(path: Path) -> str:
    names = sorted(child.name for child in path.parent.iterdir()) if path.parent.is_dir() else []
    return f" {path.parent} holds {format_list(names, 10)}." if names else ""
