"""One recording, in the same representation whatever its source."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from copy import copy, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bench_core.api.actor import MIN_PARTNER_MOTION, BodyStatistics, rank_people
from bench_core.api.skeleton import get_bone_indices, get_joint_mapping
from bench_core.errors import InputError, format_unknown_name

MAX_FRAMES = 100_000
KINECT_FOCAL = 285.63


class Clip:
    """Skeletons over time, with the depth video if there is one. It holds no label and no id.

    `copy.replace(clip, positions=...)` returns a clip with some of these arguments changed.

    Parameters
    ----------
    positions : array of shape (people, frames, joints, 3), or (frames, joints, 3) for one person
        Metres, y up, z away from the camera. Two coordinates declare a 2D skeleton: `planar` is
        then true and z is stored as 0.
    joints : sequence of str
        The name of each joint; see `SKELETON_TREE` for the standard ones.
    tracked : bool array, optional
        A mask over all but the last axis of `positions`. A joint that is not finite, and a frame
        whose joints are all zero, is untracked whatever the mask says.
    pixels : array of shape (people, frames, joints, 2), optional
        The column and row of each joint in the depth image.
    depth : array of shape (frames, rows, columns), or a function that returns it, optional
        Millimetres, with 0 for no reading. The skeleton sets the length: surplus depth frames are
        dropped, and the last one is repeated if there are too few.
    focal : float
        The depth camera's focal length in pixels.
    repairs : mapping of str to int, optional
        What the loader repaired, as counts by description.
    bones : sequence of (parent name, child name), optional
        The skeleton's graph. By default, the standard joints are linked as in `SKELETON_TREE`.
    actor : int, optional
        The index of the person who acts. By default it is inferred; see `people`.

    Raises
    ------
    InputError
        If the arguments' shapes or names do not agree.
    """

    def __init__(
        self,
        positions: ArrayLike,
        joints: Sequence[str],
        *,
        tracked: ArrayLike | None = None,
        pixels: ArrayLike | None = None,
        depth: np.ndarray | Callable[[], np.ndarray] | None = None,
        focal: float = KINECT_FOCAL,
        repairs: Mapping[str, int] | None = None,
        bones: Sequence[Sequence[str]] | None = None,
        actor: int | None = None,
    ) -> None:
        points = _validate_positions(positions, joints)
        self.joints = tuple(joints)
        self.planar = points.shape[-1] == 2
        if self.planar:
            points = np.pad(points, [(0, 0), (0, 0), (0, 0), (0, 1)])
        x, y, z = np.isfinite(points).transpose(3, 0, 1, 2)  # NumPy reduces a short axis slowly
        mask = x & y & z & np.expand_dims(points.any(axis=(2, 3)), -1)
        if tracked is not None:
            mask &= np.reshape(np.asarray(tracked, dtype=bool), mask.shape)
        self.tracked = _make_read_only(mask)
        self.positions = _make_read_only(np.where(mask[..., None], points, np.float32(0)))
        self.pixels = None
        if pixels is not None:
            self.pixels = _make_read_only(np.array(pixels, np.float32).reshape(*mask.shape, 2))
        if depth is not None and pixels is None:
            raise InputError("a clip with depth needs pixels, each joint's column and row")
        if actor is not None and not 0 <= actor < len(points):
            raise InputError(f"actor must be from 0 to {len(points) - 1}, got {actor}")
        self.focal = focal
        self.repairs = Counter(repairs)
        self._depth = depth
        self._declared_bones = None if bones is None else _validate_bones(bones, self.joints)
        self._declared_actor = actor
        self._filled_positions: dict[int, np.ndarray] = {}  # by person

    def __replace__(self, **changes: Any) -> Clip:
        """A 2D clip stays 2D, and a change of `joints` drops the bones of those that are gone."""
        joints, bones = changes.get("joints", self.joints), self._declared_bones
        arguments = {
            "positions": self.positions,
            "joints": joints,
            "tracked": self.tracked,
            "pixels": self.pixels,
            "depth": (lambda: self.depth) if self.has_depth else None,
            "focal": self.focal,
            "bones": bones and [bone for bone in bones if set(bone) <= set(joints)],
            "actor": self._declared_actor,
        } | changes
        if self.planar:
            arguments["positions"] = np.asarray(arguments["positions"])[..., :2]
        return Clip(**arguments)

    @property
    def frames(self) -> int:
        """The number of frames."""
        return self.positions.shape[1]

    @property
    def has_depth(self) -> bool:
        return self._depth is not None

    @cached_property
    def depth(self) -> np.ndarray:
        """(frames, rows, columns) read-only, C-ordered uint16 millimetres, read on first use."""
        if self._depth is None:
            raise InputError('the clip has no depth; a feature gets it with needs = ("depth",)')
        video = self._depth() if callable(self._depth) else np.asarray(self._depth)
        if video.ndim != 3 or video.size == 0:
            raise InputError(f"depth must have shape (frames, rows, columns), got {video.shape}")
        if len(video) > self.frames:
            self.repairs["surplus depth frames dropped"] = len(video) - self.frames
            video = video[: self.frames]
        elif len(video) < self.frames:
            self.repairs["missing depth frames repeated"] = self.frames - len(video)
            video = video[np.minimum(np.arange(self.frames), len(video) - 1)]
        if video.dtype != np.uint16:
            video = np.clip(np.rint(np.nan_to_num(video, posinf=0)), 0, 65535)
        return _make_read_only(np.ascontiguousarray(video, dtype=np.uint16).view())

    @cached_property
    def bones(self) -> list[tuple[int, int]]:
        """The skeleton's graph, as (parent, child) indices into `joints`."""
        if self._declared_bones is None:
            return get_bone_indices(self.joints)
        index_of = self.joints.index
        return [(index_of(parent), index_of(child)) for parent, child in self._declared_bones]

    @cached_property
    def people(self) -> list[int]:
        """The indices of the plausible people in `positions`, the actor first.

        Bodies are ranked by size, tracking quality and motion that is not jitter, so the order in
        which a file lists them does not matter. False detections are left out.
        """
        if len(self.positions) == 1:
            return [0]
        indices = [body.index for body in self._ranked_bodies]
        if self._declared_actor is not None:
            indices.insert(0, self._declared_actor)
        return list(dict.fromkeys(indices)) or [0]

    @property
    def actor(self) -> int:
        """The index in `positions` of the person who acts."""
        return self.people[0]

    @property
    def has_partner(self) -> bool:
        """Whether a second person moves, as opposed to standing by."""
        return len(self.people) > 1 and any(
            body.index != self.actor and body.motion >= MIN_PARTNER_MOTION
            for body in self._ranked_bodies
        )

    def pose(self, joints: Sequence[str] | None = None, *, person: int = 0) -> np.ndarray:
        """Return one person's positions, with gaps filled.

        An untracked joint keeps its last tracked position, or at the start takes its first.

        Parameters
        ----------
        joints : sequence of str, optional
            The joints to return; by default, all. A standard joint that this skeleton does not
            have, such as a hip centre or a hand, is derived from its neighbours.
        person : int
            The rank in `people`: 0 for the actor, 1 for the partner. An absent person is all zero.

        Returns
        -------
        float32 ndarray of shape (frames, joints, 3), in metres
        """
        if person not in self._filled_positions:
            self._filled_positions[person] = self._fill_gaps(self.positions, person)
        return self._select_joints(self._filled_positions[person], joints)

    def pose_pixels(self, joints: Sequence[str] | None = None, *, person: int = 0) -> np.ndarray:
        """Return `pose` in the depth image: (frames, joints, 2) columns and rows, unclipped."""
        if self.pixels is None:
            raise InputError("the clip has no pixel positions")
        pixels = self._fill_gaps(np.where(np.isfinite(self.pixels), self.pixels, 0), person)
        return self._select_joints(pixels, joints)

    def select_person(self, person: int) -> Clip:
        """Return this clip with `people[person]` as the actor; with nobody tracked if absent."""
        if person >= len(self.people):
            return replace(self, tracked=np.zeros_like(self.tracked))
        return replace(self, actor=self.people[person]) if person else self

    def cut(self, frames: int) -> Clip:
        """Return the first `frames` frames. Gaps are filled afterwards, so none later leaks in."""
        if frames >= self.frames:
            return self
        return replace(
            self,
            positions=self.positions[:, :frames],
            tracked=self.tracked[:, :frames],
            pixels=None if self.pixels is None else self.pixels[:, :frames],
            depth=(lambda: self.depth[:frames]) if self.has_depth else None,
        )

    def without_depth(self) -> Clip:
        """Return this clip with `has_depth` false."""
        if not self.has_depth:
            return self
        clip = copy(self)  # the arrays are read-only, so they can be shared
        clip._depth, clip.repairs = None, Counter()
        vars(clip).pop("depth", None)
        return clip

    @cached_property
    def _ranked_bodies(self) -> list[BodyStatistics]:
        return rank_people(self.positions, self.tracked, self.bones, self.planar)

    def _fill_gaps(self, points: np.ndarray, person: int) -> np.ndarray:
        if person < 0:
            raise InputError(f"person must be >= 0, got {person}")
        if person < len(self.people):
            points, tracked = points[self.people[person]], self.tracked[self.people[person]]
        else:
            points, tracked = points[0], np.zeros_like(self.tracked[0])
        if not tracked.all():
            times = np.where(tracked, np.arange(self.frames)[:, None], tracked.argmax(axis=0))
            points = points[np.maximum.accumulate(times), np.arange(len(self.joints))]
            is_ever_tracked = tracked.any(axis=0)
            points[:, ~is_ever_tracked] = (
                points[:, is_ever_tracked].mean(axis=1, keepdims=True) if tracked.any() else 0
            )
        return points

    def _select_joints(self, points: np.ndarray, joints: Sequence[str] | None) -> np.ndarray:
        if joints is None:
            return points.copy()
        return get_joint_mapping(self.joints, tuple(joints)) @ points


def _validate_positions(positions: ArrayLike, joints: Sequence[str]) -> np.ndarray:
    """Return the positions as (people, frames, joints, 2 or 3) float32."""
    array = np.asarray(positions, dtype=np.float32)
    points = array[None] if array.ndim == 3 else array
    if points.ndim != 4 or points.shape[2] != len(joints) or points.shape[3] not in (2, 3):
        raise InputError(
            f"positions must have shape (frames, {len(joints)} joints, 2 or 3), got {array.shape}"
        )
    if len(set(joints)) != len(joints):
        ((name, count),) = Counter(joints).most_common(1)
        raise InputError(f"joints must have distinct names, got {name!r} {count} times")
    if points.size == 0 or points.shape[1] > MAX_FRAMES:
        raise InputError(
            f"positions must hold a person and 1 to {MAX_FRAMES:,} frames, got shape {array.shape}"
        )
    return points


def _validate_bones(bones: Sequence[Sequence[str]], joints: Sequence[str]) -> list[tuple[str, str]]:
    for bone in bones:
        if isinstance(bone, str) or len(bone) != 2:
            raise InputError(f"bones must be (parent, child) pairs of joint names, got {bone!r}")
        for name in bone:
            if name not in joints:
                raise InputError(f"bones: {format_unknown_name('joint', str(name), joints)}")
    return [(parent, child) for parent, child in bones]


def _make_read_only(array: np.ndarray) -> np.ndarray:
    array.flags.writeable = False
    return array
