"""A dataset of arrays that are already in memory."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bench_core.api.clip import KINECT_FOCAL, Clip
from bench_core.api.dataset import Dataset, Listing, Record
from bench_core.api.tables import normalize_identifier
from bench_core.errors import InputError, format_list

logger = logging.getLogger(__name__)


class Arrays(Dataset):
    """Clips in memory, for `bench_core.run(dataset=Arrays(...))`.

    Labels, subjects or group values that differ only in letter case, spacing or leading zeros are
    one value, with its most common spelling.

    Parameters
    ----------
    skeletons : sequence of arrays of shape (frames, joints, 3) or (people, frames, joints, 3)
        Metres, y up, z away from the camera, NaN where untracked. Two coordinates mean 2D.
    labels : sequence of str or int
        One for each clip.
    subjects : sequence of str or int, optional
        One for each clip. Without them, the clip is the unit of validation and of the statistics,
        and the default protocol is five folds of clips.
    joints : sequence of str
        The name of each joint; see `SKELETON_TREE` for the standard ones.
    bones : sequence of (parent name, child name), optional
        The skeleton's graph, if it is not the standard one.
    depths : sequence of arrays of shape (frames, rows, columns), optional
        Millimetres. Each may be a `np.memmap`.
    pixels : sequence of arrays of shape (frames, joints, 2), optional
        Each joint's column and row in the depth image. Required with `depths`.
    focal : float
        The depth camera's focal length in pixels.
    ids : sequence of str, optional
        A name for each clip; by default, its index.
    groups : mapping of str to sequence, optional
        Other attributes to split by, such as {"camera": [1, 2, 1, ...]}.
    name : str
        The dataset's name in results.
    """

    reads_files = False
    #: The records carry these options, so the cache identifies them by content.
    data_options = ("skeletons", "labels", "subjects", "depths", "pixels", "ids", "groups")

    def __init__(
        self,
        skeletons: Any,
        labels: Any,
        subjects: Any = None,
        joints: Any = None,
        *,
        bones: Any = None,
        depths: Any = None,
        pixels: Any = None,
        focal: float = KINECT_FOCAL,
        ids: Any = None,
        groups: Mapping[str, Any] | None = None,
        name: str = "arrays",
    ) -> None:
        if joints is None or isinstance(joints, str):
            raise InputError(f"joints must be a list with the name of each joint, got {joints!r}")
        self.joints, self.focal, self.name = [str(joint) for joint in joints], focal, name
        self.bones = None if bones is None else np.asarray(bones, dtype=object).astype(str).tolist()
        self.skeletons = _Column(skeletons)
        self.labels = self._make_column("labels", labels)
        self.subjects = None if subjects is None else self._make_column("subjects", subjects)
        self.depths = self._make_column("depths", depths)
        self.pixels = self._make_column("pixels", pixels)
        self.ids = self._make_column("ids", range(len(self.skeletons)) if ids is None else ids)
        self.groups = {key: self._make_column(key, v) for key, v in (groups or {}).items()}
        if subjects is None:
            self.default_protocol = "subject-k-fold"  # type: ignore[misc]

    def __getstate__(self) -> dict[str, Any]:
        """Omit the data: a worker receives only the records that it needs, with their arrays."""
        return {name: getattr(self, name) for name in ("joints", "bones", "focal", "name")}

    def list(self, path: Path) -> Listing:
        ids, labels = self.ids.format_names("id"), self.labels.unify_names("label")
        subjects = ids if self.subjects is None else self.subjects.unify_names("subject")
        groups = {key: column.unify_names(key) for key, column in self.groups.items()}
        records = [
            Record(
                clip_id,
                label=labels[index],
                subject=subjects[index],
                groups={key: values[index] for key, values in groups.items()},
                detail=(self.skeletons[index], self.pixels[index], self.depths[index]),
            )
            for index, clip_id in enumerate(ids)
        ]
        return Listing(records, subject_unit="clip" if self.subjects is None else "subject")

    def load(self, record: Record) -> Clip:
        positions, pixels, depth = record.detail
        try:
            return Clip(
                positions,
                self.joints,
                pixels=pixels,
                depth=depth,
                focal=self.focal,
                bones=self.bones,
            )
        except (TypeError, ValueError) as error:
            raise InputError(f"clip {record.id}: {error}") from None

    def _make_column(self, name: str, values: Iterable[Any] | None) -> _Column:
        clip_count = len(self.skeletons)
        column = _Column([None] * clip_count if values is None else values)
        if len(column) != clip_count:
            raise InputError(f"there are {clip_count} skeletons but {len(column)} {name}")
        return column


class _Column(Sequence[Any]):
    """One value for each clip. Its repr, which a run's options show, gives only the count."""

    def __init__(self, values: Iterable[Any]) -> None:
        self._values = list(values)

    def __getitem__(self, index: Any) -> Any:
        return self._values[index]

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return f"{sum(value is not None for value in self._values)} in memory"

    def format_names(self, kind: str) -> list[str]:
        """Return each value as text. `kind` names the column in errors."""
        return [_format_name(value, index, kind) for index, value in enumerate(self._values)]

    def unify_names(self, kind: str) -> list[str]:
        """Return `format_names(kind)`, with each value in its most common spelling."""
        names = [" ".join(name.split()) for name in self.format_names(kind)]
        keys = [normalize_identifier(name).casefold() for name in names]
        spellings: dict[str, Counter[str]] = defaultdict(Counter)
        for key, name in zip(keys, names, strict=True):
            spellings[key][name] += 1
        if merged := [" = ".join(map(repr, c)) for c in spellings.values() if len(c) > 1]:
            logger.info(f"merged spellings of one {kind}: {format_list(merged)}")
        canonical = {key: counts.most_common(1)[0][0] for key, counts in spellings.items()}
        return [canonical[key] for key in keys]


def _format_name(value: Any, index: int, kind: str) -> str:
    if isinstance(value, float | np.floating) and np.isfinite(value) and value % 1 == 0:
        value = int(value)
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if np.ndim(value) or value is None or str(value).strip() in ("", "nan", "<NA>"):
        raise InputError(f"clip {index} needs one name or number as its {kind}, got {value!r}")
    return str(value)
