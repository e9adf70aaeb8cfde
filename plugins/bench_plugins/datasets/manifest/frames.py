"""Converts one frame of a stream as the dataset's files are converted."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bench_core import Clip, InputError, RawClip
from bench_plugins.datasets.manifest.candidates import Declaration
from bench_plugins.datasets.manifest.convention import Convention
from bench_plugins.datasets.manifest.conversion import convert_points
from bench_plugins.datasets.manifest.keypoints import extract_points
from bench_plugins.datasets.manifest.pinning import assume_convention
from bench_plugins.datasets.pose_formats.json_poses import convert_document
from bench_plugins.datasets.pose_formats.shapes import VALUE_COUNTS, unflatten_rows


def convert_frame(
    frame: Any, joints: Sequence[str], declaration: Declaration, pinned: Convention | None
) -> tuple[Clip, Convention]:
    """Return `frame` as a clip of one frame, with the convention that was applied.

    `pinned` is that of the training files. Without it, one frame is too little to check a body,
    so the declared options and the tracker's usual ones apply.
    """
    if not pinned and not declaration.joints:
        declaration = replace(declaration, joints=joints)
    counts = (len(pinned.frame_slots), len(pinned.joints)) if pinned else declaration.joint_counts
    raw = _parse_frame(frame, counts)
    if pinned:
        slots = pinned.frame_slots
        if raw.values.shape[2] != len(slots):  # the joints that training ignored are left out
            slots = tuple(filter(None, slots))
        is_flat = pinned.arrangement == "axis-major" and np.ndim(frame) == 1
        arrangement = pinned.arrangement if is_flat or pinned.arrangement == "offsets" else "plain"
        convention = replace(pinned, slots=slots, arrangement=arrangement)
    elif raw.values.size:
        convention = assume_convention(raw, declaration)
    else:
        nobody = np.zeros((1, 1, counts[0], declaration.presets[0].dimensions))
        convention = assume_convention(RawClip(nobody), declaration)
    return convert_points(extract_points(raw, convention), convention), convention


def _parse_frame(frame: Any, joint_counts: Sequence[int]) -> RawClip:
    is_list = isinstance(frame, list) and frame
    if isinstance(frame, dict) or (is_list and isinstance(frame[0], dict)):
        raw = convert_document(frame if isinstance(frame, dict) else [frame], joint_counts)
        if raw.values.shape[1] != 1:
            raise InputError(f"expected one frame, got {raw.values.shape[1]}")
        return raw
    try:
        values = np.asarray([] if frame is None else frame, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(f"a frame must be an array of numbers: {error}") from None
    if not values.size:
        return RawClip(np.empty((1, 1, 0, 0)))
    if values.ndim == 1:
        return RawClip(unflatten_rows(values[None], joint_counts))
    if (
        values.ndim not in (2, 3)
        or values.shape[-2] not in joint_counts
        or values.shape[-1] not in VALUE_COUNTS
    ):
        raise InputError(
            f"a frame must have shape ([people,] {joint_counts[0]} joints, 2 to 4 values), "
            f"got {values.shape}"
        )
    return RawClip(values.reshape(-1, 1, *values.shape[-2:]))
