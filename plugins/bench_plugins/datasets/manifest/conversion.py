"""Turns a file's values into a `Clip`: cuts it, follows its people and converts its coordinates."""

from dataclasses import replace

import numpy as np

from bench_core import MAX_PEOPLE, Clip, InputError, RawClip, check_clip_size, follow_people
from bench_plugins.datasets.joints import KINECT_V1_FOCAL, KINECT_V1_IMAGE, project_points
from bench_plugins.datasets.manifest.anatomy import measure_sizes
from bench_plugins.datasets.manifest.convention import Convention
from bench_plugins.datasets.manifest.keypoints import (
    describe_ignored,
    extract_points,
    is_channels_first,
)
from bench_plugins.datasets.presets import METRES_PER_UNIT, make_hand_joints

#: Wide enough for one hand or a giant, and too narrow for a wrong unit.
BODY_METRES = (0.05, 6.0)
_MAX_FRACTION = 10
_MAX_PIXEL = 1e9  # a joint in the plane of the camera projects to infinity


def get_frame_numbers(raw: RawClip) -> np.ndarray:
    return np.arange(raw.values.shape[1]) if raw.frame_numbers is None else raw.frame_numbers


def select_frames(raw: RawClip, frames: slice | np.ndarray) -> RawClip:
    """Return `raw` with only the frames at these indices."""
    return replace(
        raw,
        values=raw.values[:, frames],
        track_ids=None if raw.track_ids is None else raw.track_ids[:, frames],
        frame_numbers=get_frame_numbers(raw)[frames],
    )


def convert_recording(
    raw: RawClip, convention: Convention, start: int | None = None, end: int | None = None
) -> Clip:
    """Convert the frames from `start` to `end`, both included, in the file's own numbering."""
    numbers = get_frame_numbers(raw)
    if not len(numbers):
        raise InputError("the clip has no frames")
    step = max(int(np.gcd.reduce(numbers - numbers[0])), 1)  # every second frame, say, is no gap
    first, last = int(numbers[0]), int(numbers[-1])
    start, end = first if start is None else start, last if end is None else end
    if not first - step < start <= end < last + step:
        raise InputError(
            f"start={start} and end={end} are not within its frames, {first} to {last}; "
            "both are frame numbers, and the end is included"
        )
    start += (first - start) % step
    check_clip_size(
        (1, frame_count := max((end - start) // step + 1, 1), len(convention.joints), 18)
    )
    raw = select_frames(raw, slice(*np.searchsorted(numbers, [start, end + 1])))
    points = extract_points(raw, convention)
    frames = (get_frame_numbers(raw) - start) // step
    is_present = np.isfinite(points[..., 0]).any(axis=2)
    if raw.is_padded or is_channels_first(raw, convention):
        frame_count = int(frames[is_present.any(axis=0)].max(initial=0)) + 1
    repairs = describe_ignored(raw, convention)
    if is_present.sum(axis=0).max() > MAX_PEOPLE:
        repairs[f"clips with only the {MAX_PEOPLE} largest people kept"] = 1
        ranks = np.argsort(np.argsort(-measure_sizes(points), axis=0, kind="stable"), axis=0)
        is_present &= ranks < MAX_PEOPLE
    frame_indices, slots = np.nonzero(is_present.T)
    people = follow_people(
        points[slots, frame_indices],
        np.bincount(frames[frame_indices], minlength=frame_count).tolist(),
        None if raw.track_ids is None else raw.track_ids[slots, frame_indices].tolist(),
    )
    clip = convert_points(people, convention)
    clip.repairs.update(repairs)
    return clip


def convert_points(points: np.ndarray, convention: Convention) -> Clip:
    """Convert the result of `extract_points` to the coordinates of `Clip`."""
    focal, is_planar = convention.focal or KINECT_V1_FOCAL, convention.dimensions == 2
    if convention.space == "fractions":
        if (measure_sizes(points) > _MAX_FRACTION).any():
            raise InputError(
                "its joints are in pixels, but the dataset's are fractions of the image"
            )
        columns, rows = convention.image or (1, 1)
        points = points * (columns, rows, columns)[: convention.dimensions]
    if is_planar:
        positions = points * (1, -1 if convention.axes == "y-down" else 1)
        return Clip(
            positions, convention.joints, pixels=points, focal=focal, bones=convention.bones
        )
    # As the camera's own image shows it: x to the right, y up and z away.
    in_view = points * convention.metres_per_unit
    if convention.axes != "y-up":
        in_view = in_view * (1, -1, 1) if convention.axes == "y-down" else in_view[..., [0, 2, 1]]
    if convention.space != "world":
        pixels = points[..., :2]
        _attach_hands(in_view, convention.joints)
    else:
        _check_size(in_view, convention)
        # An undeclared camera is refused when depth is read; until then the pixels are unused.
        pixels = project_points(in_view, focal, convention.image or KINECT_V1_IMAGE)
        pixels = pixels.clip(-_MAX_PIXEL, _MAX_PIXEL)
    # Flipping or swapping an axis mirrors the body. Negating x as well makes it a rotation.
    is_mirrored = convention.axes != "y-up" and not convention.is_reflected
    positions = in_view * (-1, 1, 1) if is_mirrored else in_view
    return Clip(positions, convention.joints, pixels=pixels, focal=focal, bones=convention.bones)


def _attach_hands(points: np.ndarray, joints: tuple[str, ...]) -> None:
    """Move each hand's z, which MediaPipe measures from the hand's root, to the body's wrist."""
    for side in ("left", "right"):
        names = [f"{side}_wrist", *make_hand_joints(side, f"{side}_hand")]
        if set(names) <= set(joints):
            wrist, *hand = map(joints.index, names)
            shift = np.nan_to_num(points[:, :, wrist, 2] - points[:, :, hand[0], 2])
            points[:, :, hand, 2] += shift[..., None]


def _check_size(points: np.ndarray, convention: Convention) -> None:
    """Refuse a recording whose unit is not that of the rest of the dataset."""
    is_whole = np.isfinite(points[..., 0]).mean(axis=2) > 0.5
    sizes = measure_sizes(points[is_whole])
    if sizes.any() and not BODY_METRES[0] < (size := np.median(sizes[sizes > 0])) < BODY_METRES[1]:
        units = {metres: unit for unit, metres in METRES_PER_UNIT.items()}
        unit = units.get(convention.metres_per_unit, "the dataset's unit")
        raise InputError(
            f"in {unit}, the body would be {size:.3g} metres across; every file needs the same "
            f"unit, one of {', '.join(METRES_PER_UNIT)}, which --set dataset.unit=… declares"
        )
