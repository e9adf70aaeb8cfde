"""Pose formats parse a kind of file for the `manifest` dataset, which interprets the values."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from bench_core.api.clip import MAX_FRAMES
from bench_core.errors import InputError

MAX_CLIP_VALUES = 2**27


@dataclass(frozen=True, eq=False)
class RawClip:
    """One recording as its file states it. Leave at its default whatever the file does not state.

    The dataset names the joints, converts units and axes, applies confidences and follows people.
    """

    #: (people, frames, joints, 2 to 4 values). People may be in any order in each frame; an absent
    #: one is NaN or all zero. It may be a memory map, which is read only when the clip is loaded.
    values: np.ndarray
    #: The meaning of a joint's values; "c" is a confidence or a tracking state.
    channels: Literal["xy", "xyc", "xyz", "xyzc"] | None = None
    #: The joints' names as they are written.
    joints: Sequence[str] = ()
    #: (parent, child) names. They also say that every name in `joints` is to be kept.
    bones: Sequence[tuple[str, str]] | None = None
    #: For joints without names, the presets that the format can hold.
    presets: Sequence[str] = ()
    unit: Literal["m", "cm", "mm"] | None = None
    axes: Literal["y-up", "y-down", "z-up"] | None = None
    #: (people, frames) track ids as strings; "" for none.
    track_ids: np.ndarray | None = None
    #: (frames,) increasing frame numbers, if they are not 0, 1, 2, … A gap is untracked.
    frame_numbers: np.ndarray | None = None
    #: Whether all-zero frames at the end are padding.
    is_padded: bool = False
    #: Columns or fields that were not used. They are reported to the user.
    ignored: Sequence[str] = ()
    #: For a file with several clips: the clip's name, label, subject and groups, such as "split".
    name: str = ""
    label: str = ""
    subject: str = ""
    groups: Mapping[str, str] = field(default_factory=dict)
    #: In place of `label`, a label for each frame. Each run of one label becomes a clip.
    frame_labels: Sequence[str] = ()

    @classmethod
    def from_detections(
        cls,
        bodies: np.ndarray,
        frame_numbers: ArrayLike,
        track_ids: Sequence[str] | None = None,
        **fields: Any,
    ) -> RawClip:
        """Build a clip from one entry for each body in each frame, in any order.

        Parameters
        ----------
        bodies : ndarray of shape (bodies, joints, values)
            An all-NaN body stands for a frame in which nobody was detected.
        frame_numbers : int array of shape (bodies,)
        track_ids : sequence of str, optional
        **fields
            The other fields of `RawClip`.

        Raises
        ------
        InputError
            If the clip exceeds the limit on frames or on values.
        """
        numbers, frames, counts = np.unique(frame_numbers, return_inverse=True, return_counts=True)
        shape = (int(counts.max(initial=1)), len(numbers), *bodies.shape[1:])
        check_clip_size(shape)
        slots = np.empty(len(bodies), int)
        first_indices = np.repeat(np.cumsum(counts) - counts, counts)
        slots[np.argsort(frames, kind="stable")] = np.arange(len(bodies)) - first_indices
        values = np.full(shape, np.nan)
        values[slots, frames] = bodies
        ids = None
        if track_ids is not None:
            ids = np.full(shape[:2], "", dtype=object)
            ids[slots, frames] = track_ids
        return cls(values, track_ids=ids, frame_numbers=numbers, **fields)


def check_clip_size(shape: Sequence[int]) -> None:
    """Raise `InputError` if (people, frames, joints, values) exceeds the limits of a clip."""
    if shape[1] > MAX_FRAMES:
        raise InputError(f"{shape[1]:,} frames exceed the limit of {MAX_FRAMES:,} for a recording")
    if np.prod(shape, dtype=float) > MAX_CLIP_VALUES:
        raise InputError(
            f"(people, frames, joints, values) = {tuple(shape)} exceeds the limit of "
            f"{MAX_CLIP_VALUES:,} values for a recording"
        )


class PoseFormat(ABC):
    """A parser for one kind of pose file. It is constructed without arguments."""

    #: File name endings in lower case, such as ".trc". A further ".gz" also matches.
    suffixes: ClassVar[Sequence[str]] = ()
    #: Set by the harness, so that cached clips are read again when a plugin's code changes.
    code_fingerprint = ""

    def accepts_file(self, path: Path) -> bool:
        """Return whether to parse `path`. Override it to share a suffix with another format."""
        return path.name.lower().removesuffix(".gz").endswith(tuple(self.suffixes))

    def find_companion_files(self, path: Path) -> Sequence[Path]:
        """Return the other files that `read_clips` opens for `path`, such as a file of labels."""
        return ()

    @abstractmethod
    def read_clips(self, path: Path, joint_counts: Sequence[int]) -> Sequence[RawClip]:
        """Parse a file into its recordings, usually one. Raise `InputError` if it is malformed.

        `joint_counts` are the possible numbers of joints, likeliest first, for a format that has
        to divide a flat row. A directory of numbered files with one frame each is one recording.
        """
