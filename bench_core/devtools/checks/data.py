"""Checks for protocols and datasets."""

import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from bench_core.api.clip import Clip
from bench_core.api.dataset import Listing, Record
from bench_core.api.protocol import Protocol, Split
from bench_core.config.sources import DatasetSource
from bench_core.data.loader import list_clips
from bench_core.devtools.checks.clips import copy_arrays
from bench_core.devtools.checks.fixtures import SampleDataset
from bench_core.devtools.checks.results import (
    CheckSkippedError,
    annotate_input,
    are_equal,
    assert_contract,
)
from bench_core.errors import InputError
from bench_core.evaluation.splits import make_splits
from bench_core.plugins.plugin_config import PluginConfig
from bench_core.storage.cache import Cache

_LOADED_CLIP_COUNT = 3


class ProtocolChecks:
    def __init__(self, config: PluginConfig) -> None:
        self.config = config
        dataset = PluginConfig.from_instance(SampleDataset())
        self.source = DatasetSource("the sample clips", dataset, None, subset="sample")

    def check_splits(self) -> None:
        self._make_splits(_list_sample_records())

    def check_determinism(self) -> None:
        first, second = (
            list(map(_get_split_fields, self._make_splits(_list_sample_records())))
            for _ in range(2)
        )
        assert_contract(first == second, "the splits differ between two calls; use a fixed seed")

    def check_inputs_unmodified(self) -> None:
        records = _list_sample_records()
        self._make_splits(records)
        assert_contract(
            _get_record_fields(records) == _get_record_fields(_list_sample_records()),
            "splits modified its records",
        )

    def _make_splits(self, records: Sequence[Record]) -> list[Split]:
        try:
            self.config.build_plugin().splits(_list_sample_records())
        except InputError as error:
            raise CheckSkippedError(f"it rejects the sample clips: {error}") from None
        return make_splits(
            self.source, self.config.build_plugin(), Listing(records), self.config.name
        )


class DatasetChecks:
    """Decodes a sample of the clips. `actionbench data check` decodes all of them."""

    def __init__(self, config: PluginConfig, path: Path | None, cache: Cache) -> None:
        if config.tags.reads_files and not (path and path.exists()):
            raise CheckSkippedError("it needs its files; pass --data, or set ACTIONBENCH_DATA")
        self.config = config
        self.source = DatasetSource(config.name, config, path, subset="check")
        self.cache = cache

    def check_listing(self) -> None:
        for record in self._records:
            fields = record.id, record.label, record.subject
            assert_contract(
                all(isinstance(field, str) for field in fields),
                f"a record's id, label and subject must be strings, got {fields}",
            )
        second_records = list_clips(self.source, self.cache).records
        assert_contract(
            _get_record_fields(second_records) == _get_record_fields(self._records),
            "the records differ between two calls of list",
        )

    def check_clips(self) -> None:
        clips = self._load_clips(self._sampled_records)
        reads_files = self.config.tags.reads_files
        for record, clip in zip(self._sampled_records, clips, strict=True):
            with annotate_input(f"clip {record.id}"):
                assert_contract(clip.joints == clips[0].joints, "all clips need the same joints")
                if reads_files:
                    _validate_record_files(record, clip)

    def check_determinism(self) -> None:
        in_order = self._load_clips(self._sampled_records)
        in_reverse = self._load_clips(self._sampled_records[::-1])
        for first, second in zip(in_order, reversed(in_reverse), strict=True):
            assert_contract(
                are_equal(copy_arrays(first), copy_arrays(second)),
                "a clip differs between two calls of load",
            )

    def check_protocols(self) -> None:
        if list_clips(self.source, self.cache).missing:
            raise CheckSkippedError("this copy of the dataset is incomplete")
        for name, protocol in self.config.build_plugin().protocols().items():
            assert_contract(
                isinstance(protocol, Protocol),
                f"protocol {name!r} must be a Protocol instance, got {protocol!r}",
            )
            make_splits(self.source, protocol, Listing(self._records), name)

    @cached_property
    def _records(self) -> Sequence[Record]:
        return list_clips(self.source, self.cache).records

    @property
    def _sampled_records(self) -> Sequence[Record]:
        return self._records[:: math.ceil(len(self._records) / _LOADED_CLIP_COUNT)]

    def _load_clips(self, records: Sequence[Record]) -> list[Clip]:
        clips = list(map(self.config.build_plugin().load, records))
        for clip in clips:
            assert_contract(isinstance(clip, Clip), f"load must return a Clip, got {clip!r:.60}")
        return clips


def _validate_record_files(record: Record, clip: Clip) -> None:
    assert_contract(
        record.skeleton_files, "Record.skeleton_files is empty, so the cache cannot detect edits"
    )
    assert_contract(
        clip.has_depth == bool(record.depth_files),
        "Record.depth_files must be set if and only if the clip has depth",
    )


def _list_sample_records() -> Sequence[Record]:
    return SampleDataset().list(Path()).records


def _get_split_fields(split: Split) -> tuple[str, list[int], list[int]]:
    return split.name, sorted(split.train), sorted(split.test)


def _get_record_fields(records: Sequence[Record]) -> list[tuple[object, ...]]:
    return [(r.id, r.label, r.subject, dict(r.groups), r.skeleton_files) for r in records]
