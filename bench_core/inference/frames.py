"""Assembles a clip from frames that arrive one at a time."""

from collections import deque
from copy import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bench_core.api.body_tracking import follow_people
from bench_core.api.clip import KINECT_FOCAL, Clip
from bench_core.api.dataset import Dataset
from bench_core.errors import InputError
from bench_core.inference.card import ModelCard, pin_actor, select_model_joints


class FrameBuffer:
    """Holds the last `capacity` frames, with the joints of a model.

    `dataset` converts each frame from the format of its files. If it is None, frames are in the
    coordinates of `Clip`, and each person keeps one index.
    """

    def __init__(
        self, card: ModelCard, dataset: Dataset | None, needs_depth: bool, capacity: int
    ) -> None:
        self._card = card
        self._dataset = dataset
        self._depth = _DepthRingBuffer(capacity) if needs_depth else None
        # Each frame is (people, joints, 5): x, y, z, column and row, with NaN if untracked.
        self._frames: deque[np.ndarray] = deque(maxlen=capacity)
        self._focal = KINECT_FOCAL
        self._coordinate_count = 2 if card.planar else 3

    def add_frame(
        self,
        positions: Any,
        pixels: ArrayLike | None = None,
        depth: ArrayLike | None = None,
        focal: float | None = None,
    ) -> None:
        """Append a frame; see `Stream.push`. An invalid frame leaves the buffer unchanged."""
        frame = self._decode_frame(positions, pixels, None if self._depth is None else depth)
        if self._depth is not None:
            if frame.tracked.any() and not frame.has_depth:
                raise InputError("the model needs depth, and pixels for its joints, in each frame")
            self._depth.add_image(frame.depth[0] if frame.has_depth else None)
        points = np.where(frame.tracked[:, 0, :, None], frame.positions[:, 0], np.nan)
        image_points = (
            np.zeros_like(points[..., :2]) if frame.pixels is None else frame.pixels[:, 0]
        )
        self._frames.append(np.concatenate([points, image_points], axis=2))
        if focal is not None or frame.tracked.any():
            self._focal = focal or frame.focal

    def build_clip(self) -> Clip:
        """Return the frames as a clip, whose depth is valid until the next `add_frame`."""
        person_counts = list(map(len, self._frames))
        bodies = np.concatenate(self._frames)
        if max(person_counts) == 1:
            people = bodies[None]
        elif self._dataset is not None:  # pose estimators list people in any order
            is_present = ~np.isnan(bodies[..., 0]).all(axis=1)
            frame_indices = np.repeat(np.arange(len(person_counts)), person_counts)
            counts = np.bincount(frame_indices[is_present], minlength=len(person_counts))
            people = follow_people(bodies[is_present], counts.tolist())
        else:
            shape = max(person_counts), len(person_counts), *bodies.shape[1:]
            people = np.full(shape, np.nan, np.float32)
            for index, frame in enumerate(self._frames):
                people[: len(frame), index] = frame
        clip = Clip(
            people[..., : self._coordinate_count],
            self._card.joints,
            pixels=people[..., 3:],
            depth=None if self._depth is None else self._depth.get_last_images(len(self._frames)),
            focal=self._focal,
            bones=self._card.bones,
        )
        return pin_actor(clip, self._card)

    def _decode_frame(self, positions: Any, pixels: Any, depth: Any) -> Clip:
        """Return the frame as a clip of one frame, which applies the validation of `Clip`."""
        is_empty = positions is None or (hasattr(positions, "__len__") and len(positions) == 0)
        frame = None
        if self._dataset is not None and not is_empty:
            frame = self._dataset.convert_frame(positions, self._card.joints, depth)
        if frame is None:
            frame = self._decode_clip_coordinates(None if is_empty else positions)
        if not frame.tracked.any():
            pixels = np.zeros((*frame.tracked.shape, 2))
        changes = {}
        if pixels is not None:
            if np.size(pixels) != 2 * frame.tracked.size:
                raise InputError(
                    f"pixels must have shape ({len(frame.joints)}, 2) for each of "
                    f"{len(frame.tracked)} people, got {np.shape(pixels)}"
                )
            changes["pixels"] = pixels
        if depth is not None and not frame.has_depth and (changes or frame.pixels is not None):
            changes["depth"] = np.asarray(depth)[None]
        return select_model_joints(replace(frame, **changes) if changes else frame, self._card)

    def _decode_clip_coordinates(self, positions: Any) -> Clip:
        shape = len(self._card.joints), self._coordinate_count
        try:
            points = np.full(shape, np.nan) if positions is None else np.asarray(positions, "f4")
        except TypeError, ValueError:
            raise InputError(
                f"positions must be an array of numbers, got {positions!r:.60}"
            ) from None
        if (
            self._card.planar
            and points.shape[-1:] == (3,)
            and not np.nan_to_num(points[..., 2]).any()
        ):
            points = points[..., :2]  # as in `Clip.positions`
        if points.ndim > 3 or points.shape[-2:] != shape:
            raise InputError(
                f"positions must have shape {shape} for each person, got {points.shape}"
            )
        return Clip(points.reshape(-1, 1, *shape), self._card.joints)


class _DepthRingBuffer:
    """Stores each image twice, `capacity` apart, so that the last images are one array slice."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._images: np.ndarray | None = None
        self._count = 0

    def add_image(self, image: np.ndarray | None) -> None:
        if image is not None and self._images is None:
            self._images = np.zeros((2 * self._capacity, *image.shape), dtype=np.uint16)
        if self._images is not None:
            if image is not None and image.shape != self._images.shape[1:]:
                raise InputError(
                    f"depth must have the shape of the earlier frames, {self._images.shape[1:]}, "
                    f"got {image.shape}"
                )
            start = self._count % self._capacity
            self._images[start :: self._capacity] = 0 if image is None else image
        self._count += 1

    def get_last_images(self, image_count: int) -> np.ndarray:
        if self._images is None:  # no frame has had an image, so the size is unknown
            return np.zeros((image_count, 1, 1), dtype=np.uint16)
        end = (self._count - 1) % self._capacity + self._capacity + 1
        return self._images[end - image_count : end]
