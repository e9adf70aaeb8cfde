"""The `manifest` dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from bench_core import (
    Clip,
    Dataset,
    InputError,
    Listing,
    Protocol,
    RawClip,
    Record,
    format_unknown_name,
)
from bench_plugins.datasets.io.depth import (
    attach_depth,
    convert_to_millimetres,
    convert_with_unit_check,
)
from bench_plugins.datasets.manifest import pinning
from bench_plugins.datasets.manifest.candidates import Declaration
from bench_plugins.datasets.manifest.convention import Convention, parse_convention
from bench_plugins.datasets.manifest.conversion import convert_recording, get_frame_numbers
from bench_plugins.datasets.manifest.depth import check_camera, read_depth_video
from bench_plugins.datasets.manifest.entries import list_entries
from bench_plugins.datasets.manifest.frames import convert_frame
from bench_plugins.datasets.manifest.listing import ClipDetail, build_listing, list_sources
from bench_plugins.datasets.manifest.path_labels import compile_layout
from bench_plugins.datasets.manifest.protocols import PredefinedSplit, RecordingFolds
from bench_plugins.datasets.manifest.sampling import SourceReader, resolve_from_samples
from bench_plugins.datasets.manifest.sources import (
    name_file_in_errors,
    read_recordings,
    read_shared_file,
)
from bench_plugins.datasets.presets import PRESETS, Axes, Unit


@dataclass
class Manifest(Dataset):
    """Your own recordings: a table of clips, a directory for each class, or one file."""

    file_layout = (
        "A manifest.csv with the columns label, subject and skeleton; or a directory for each "
        "class; or one table with a class column; or an ST-GCN, CTR-GCN, pyskl or UEA dataset."
    )
    units = "Detected from the body, unless the options unit and axes declare them."

    joints: Annotated[
        str | Sequence[str] | None,
        Field(description=f"{', '.join(PRESETS)} or a list of names; by default, detected"),
    ] = None
    unit: Annotated[Unit | None, Field(description="of 3D joints; by default, detected")] = None
    axes: Annotated[Axes | None, Field(description="by default, detected")] = None
    dimensions: Annotated[
        Literal[2, 3] | None, Field(description="the coordinates to use; by default, detected")
    ] = None
    depth_unit: Annotated[float, Field(gt=0, description="millimetres per depth value")] = 1.0
    focal: Annotated[float | None, Field(gt=0, description="of the depth camera, in pixels")] = None
    image: Annotated[
        tuple[int, int] | None, Field(description="[columns, rows] of the depth or video frames")
    ] = None
    bones: Annotated[
        Sequence[tuple[str, str]] | None,
        Field(description="the skeleton's graph, as [parent, child] names"),
    ] = None
    min_confidence: Annotated[
        float | None, Field(ge=0, description="a joint below it is untracked; by default, 0.1")
    ] = None
    layout: Annotated[
        str | None, Field(description="what a path says, such as CLASS/SUBJECT_*")
    ] = None
    pinned: Annotated[
        Mapping[str, Any] | None, Field(description="set by a saved model: what training detected")
    ] = None

    def __post_init__(self) -> None:
        if isinstance(self.joints, str) and self.joints not in PRESETS:
            raise InputError(format_unknown_name("joint preset", self.joints, PRESETS))
        if self.image and min(self.image) <= 0:
            raise InputError(f"image must be positive [columns, rows], got {list(self.image)}")
        if self.layout:
            compile_layout(self.layout)

    @cached_property
    def _declaration(self) -> Declaration:
        return Declaration(**{f.name: getattr(self, f.name) for f in fields(Declaration)})

    @cached_property
    def _pinned_convention(self) -> Convention | None:
        return pinning.get_pinned_convention(self.pinned, self._declaration)

    @cached_property
    def _joint_counts(self) -> tuple[int, ...]:
        counts, pinned = self._declaration.joint_counts, self._pinned_convention
        return tuple(dict.fromkeys((len(pinned.slots), *counts))) if pinned else counts

    def list(self, path: Path) -> Listing:
        return self._list_clips(path, labelled=True)

    def list_unlabelled(self, path: Path) -> Listing:
        return self._list_clips(path, labelled=False)

    def _list_clips(self, path: Path, labelled: bool) -> Listing:
        sources = list_sources(path, self.pose_formats, self._joint_counts, self.layout, labelled)
        reader = SourceReader(self._joint_counts)
        entries = list_entries(sources, reader.read_source)
        if not entries:
            raise InputError.at(path, None, "it holds no clips")
        convention = resolve_from_samples(entries, reader, self._declaration, self.pinned)
        return replace(
            build_listing(entries, convention.to_json(), labelled),
            detected_options={"pinned": pinning.pin_convention(convention, self._declaration)},
        )

    def load(self, record: Record) -> Clip:
        detail: ClipDetail = record.detail
        files, convention = record.skeleton_files, parse_convention(detail.convention)
        with name_file_in_errors(files[0].parent if detail.frame_numbers else files[0]):
            raw = self._read_recording(files, detail)
            clip = convert_recording(raw, convention, detail.start, detail.end)
        if not record.depth_files:
            return clip
        numbers = get_frame_numbers(raw)
        step = max(int(np.gcd.reduce(numbers - numbers[0])), 1)
        first_frame = 0 if detail.start is None else -((int(numbers[0]) - detail.start) // step)
        frame_count = None if detail.end is None else clip.frames

        def read_depth() -> np.ndarray:
            with name_file_in_errors(path := record.depth_files[0]):
                video = read_depth_video(path, first_frame, frame_count)
                check_camera(video, convention)
                return convert_with_unit_check(video, self.depth_unit, clip, path)

        return attach_depth(clip, read_depth)

    def _read_recording(self, files: Sequence[Path], detail: ClipDetail) -> RawClip:
        pose_format, counts = detail.pose_format, self._joint_counts
        is_shared = (detail.recording_index, detail.start, detail.end) != (None, None, None)
        if is_shared and not detail.frame_numbers:
            recordings = read_shared_file(pose_format, files, counts)
        else:
            recordings = read_recordings(pose_format, files, detail.frame_numbers, counts)
        if detail.recording_index is None and len(recordings) != 1:
            raise InputError(f"it holds {len(recordings)} recordings, and the other files hold one")
        return recordings[detail.recording_index or 0]

    def protocols(self) -> Mapping[str, Protocol]:
        return {"predefined-split": PredefinedSplit(), "recording-folds": RecordingFolds()}

    def convert_frame(self, frame: Any, joints: Sequence[str], depth: Any = None) -> Clip:
        clip, convention = convert_frame(frame, joints, self._declaration, self._pinned_convention)
        if depth is None:
            return clip
        video = np.asarray(depth)[None]
        if video.ndim != 3:
            raise InputError(f"depth must have shape (rows, columns), got {video.shape[1:]}")
        check_camera(video, convention)
        return attach_depth(clip, lambda: convert_to_millimetres(video, self.depth_unit))

    @classmethod
    def restore_options(cls, options: Mapping[str, Any]) -> dict[str, Any]:
        return {"pinned": pinning.pin_format_1(options), **options}
