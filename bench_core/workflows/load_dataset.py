"""Gives Python code the clips of any registered dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, overload

from bench_core.api.clip import Clip
from bench_core.api.dataset import Dataset, Record, SubjectUnit
from bench_core.config import Registry, load_registry
from bench_core.config.jobs import get_prefixed_options
from bench_core.config.sources import DatasetSource, find_source
from bench_core.data.loader import build_dataset_index, list_clips, validate_listing
from bench_core.errors import InputError, format_list
from bench_core.storage.cache import Cache
from bench_core.storage.workspace import Workspace
from bench_core.workflows.pool import start_pool


class LazyClips(Sequence[Clip]):
    """A sequence that decodes a clip each time it is accessed. It can be sliced and pickled."""

    def __init__(self, dataset: Dataset, records: Sequence[Record]) -> None:
        self._dataset, self._records = dataset, records

    def __len__(self) -> int:
        return len(self._records)

    @overload
    def __getitem__(self, index: int) -> Clip: ...
    @overload
    def __getitem__(self, index: slice) -> LazyClips: ...
    def __getitem__(self, index: int | slice) -> Clip | LazyClips:
        if isinstance(index, slice):
            return LazyClips(self._dataset, self._records[index])
        return self._dataset.load(self._records[index])


@dataclass(frozen=True, eq=False)
class LoadedDataset:
    """The clips that `run` would use, in the same order, with one list element for each clip."""

    name: str
    clips: LazyClips = field(repr=False)
    labels: list[str] = field(repr=False)
    subjects: list[str] = field(repr=False)
    ids: list[str] = field(repr=False)
    #: Other attributes of each clip, such as {"camera": "2"}.
    groups: list[Mapping[str, str]] = field(repr=False)
    #: For each clip, the fraction of reliable joint positions, from 0 to 1.
    tracking_quality: list[float] = field(repr=False)
    classes: list[str]
    joints: tuple[str, ...]
    #: What `subjects` identifies.
    subject_unit: SubjectUnit

    def __len__(self) -> int:
        return len(self.ids)


def load_dataset(
    dataset: str | Dataset,
    *,
    data: str | Path | None = None,
    subset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    registry: str | Path | None = None,
    workspace: str | Path | None = None,
    jobs: int | None = 0,
) -> LoadedDataset:
    """Open a dataset, without running a method or logging anything.

    Every skeleton is validated on the first call. Clips are not kept in memory.

    Parameters
    ----------
    dataset : str or Dataset
        A registered name, or an instance.
    data : str or Path, optional
        The dataset's directory or archive; by default, $ACTIONBENCH_DATA/NAME.
    subset : str, optional
        Any name, to accept an incomplete copy.
    settings : mapping, optional
        Options of the dataset, such as {"dataset.all_clips": True}.
    registry, workspace : str or Path, optional
        As for `run`.
    jobs : int, optional
        The number of worker processes that validate the skeletons. None means one for each core.

    Returns
    -------
    LoadedDataset
        With `clips`, a lazy sequence of `Clip`, and `labels`, `subjects` and `ids`, lists of str.

    Raises
    ------
    InputError
        If the dataset is unknown, incomplete or unreadable.
    """
    loaded_registry, cache = load_registry(registry), Cache(Workspace.from_path(workspace).cache)
    path = None if data is None else Path(data)
    source = resolve_source(loaded_registry, dataset, path, subset, settings or {})
    listing = validate_listing(source, list_clips(source, cache))
    with start_pool(loaded_registry, jobs) as pool:
        index = build_dataset_index(source, listing, cache, pool)
    return LoadedDataset(
        name=source.name,
        clips=LazyClips(index.dataset, index.records),
        labels=[record.label for record in index.records],
        subjects=[record.subject for record in index.records],
        ids=[record.id for record in index.records],
        groups=[record.groups for record in index.records],
        tracking_quality=index.tracking_quality,
        classes=list(index.listing.classes),
        joints=index.joints,
        subject_unit=index.listing.subject_unit,
    )


def resolve_source(
    registry: Registry,
    dataset: str | Dataset,
    data: Path | None,
    subset: str | None,
    settings: Mapping[str, Any],
) -> DatasetSource:
    """Return the dataset's source. Raise InputError for a setting that is not the dataset's."""
    if unexpected := [key for key in settings if not key.startswith("dataset.")]:
        raise InputError(f"only dataset.OPTION can be set here, got {format_list(unexpected)}")
    return find_source(registry, dataset, data, subset, get_prefixed_options("dataset", settings))
