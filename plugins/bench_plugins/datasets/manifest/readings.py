"""Reads sample clips under one hypothesis about their skeleton, so that it can be scored."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from bench_core import RawClip
from bench_plugins.datasets.manifest.anatomy import compare_proportions, measure_sizes
from bench_plugins.datasets.manifest.candidates import Declaration
from bench_plugins.datasets.manifest.convention import Arrangement, Convention
from bench_plugins.datasets.manifest.keypoints import extract_points, get_channels, select_values
from bench_plugins.datasets.presets import HAND_JOINTS, Preset

_MIN_BODY_PIXELS = 8
_MAX_CONFIDENCE = 7  # AlphaPose's older scores reach 6
_MAX_RELATIVE_DEPTH = 0.3  # MediaPipe measures z from the hips; a camera is further away


@dataclass(frozen=True)
class Reading:
    preset: Preset
    #: Complete but for the axes and the unit.
    convention: Convention
    samples: Sequence[RawClip]

    @classmethod
    def from_samples(
        cls,
        samples: Sequence[RawClip],
        preset: Preset,
        arrangement: Arrangement,
        declaration: Declaration,
    ) -> Reading:
        joints = tuple(filter(None, preset.joints))
        convention = Convention(joints, preset.joints, arrangement=arrangement)
        if declaration.min_confidence is not None:
            convention = replace(convention, min_confidence=declaration.min_confidence)
        return cls(preset, _detect_channels(samples, convention, preset, declaration), samples)

    @cached_property
    def points(self) -> list[np.ndarray]:
        """For each sample, (people, frames, joints, 2 or 3) in the file's own coordinates.

        The z of a joint in an image is left out, as too inaccurate to judge a body by.
        """
        axes = slice(3 if self.convention.space == "world" else 2)
        return [
            extract_points(raw, self.convention)[..., axes].astype(float) for raw in self.samples
        ]

    @cached_property
    def bodies(self) -> np.ndarray:
        """Every body of `points` that has a tracked joint: (bodies, joints, dimensions)."""
        bodies = _list_bodies(self.points)
        return bodies[np.isfinite(bodies).any(axis=(1, 2))]

    @cached_property
    def proportions(self) -> tuple[float, float] | None:
        return compare_proportions(self.bodies, self.convention.joints)

    @property
    def misfit(self) -> float:
        """See `compare_proportions`; infinite if there is no evidence."""
        return self.proportions[0] if self.proportions else np.inf


def _list_bodies(arrays: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([array.reshape(-1, *array.shape[2:]) for array in arrays])


def _detect_channels(
    samples: Sequence[RawClip], convention: Convention, preset: Preset, declaration: Declaration
) -> Convention:
    """Decide which of a joint's values are coordinates, and whether they are in an image."""
    pairs = [(raw, select_values(raw, convention)) for raw in samples]
    space = _detect_space(_list_bodies([values[..., :2] for _, values in pairs]))
    thirds = _collect_channel([(r, v) for r, v in pairs if r.channels is None], "z", convention)
    if thirds.size and declaration.dimensions != 3:
        is_2d = 2 in (preset.dimensions, declaration.dimensions)
        is_confidence = _is_confidence(thirds, space, is_2d, preset.axes == "y-down")
        convention = replace(convention, has_third_confidence=is_confidence)
    depths = _collect_channel(pairs, "z", convention)
    has_depths = "z" in get_channels(samples[0], pairs[0][1].shape[3], convention)
    # Beside pixels, a small z is in another unit.
    is_metric = declaration.unit or samples[0].unit or samples[0].bones
    if space == "pixels" and not is_metric and (np.abs(depths) <= _MAX_CONFIDENCE).all():
        has_depths = False
    dimensions = declaration.dimensions or (3 if has_depths else 2)
    if dimensions == 3 and space == "pixels":
        size = _find_median(measure_sizes(_list_bodies([values[..., :2] for _, values in pairs])))
        is_relative = is_mediapipe(convention) and _find_median(depths) < _MAX_RELATIVE_DEPTH * size
    else:
        is_relative = dimensions == 2 or _find_median(depths) < _MAX_RELATIVE_DEPTH
    if not is_relative or (dimensions == 3 and is_metric):
        space = "world"
    convention = replace(convention, dimensions=dimensions, space=space)
    return replace(convention, unscored_joints=_find_unscored_joints(pairs, convention))


def is_mediapipe(convention: Convention) -> bool:
    """Return whether the skeleton has the joints that only MediaPipe's bodies and hands have."""
    return any(joint.endswith(("pinky", "pinky_tip")) for joint in convention.joints)


def _find_median(values: np.ndarray) -> float:
    return float(np.median(values)) if values.size else 0.0


def _collect_channel(
    pairs: Sequence[tuple[RawClip, np.ndarray]],
    channel: str,
    convention: Convention,
    joints: slice | np.ndarray = np.s_[:],
) -> np.ndarray:
    """Return one channel's finite values, for the joints that are not at (0, 0)."""
    parts = [np.empty(0)]
    for raw, values in pairs:
        if (index := get_channels(raw, values.shape[3], convention).find(channel)) >= 0:
            selected = values[:, :, joints]
            parts.append(selected[..., index][np.nan_to_num(selected[..., :2]).any(axis=3)])
    collected = np.concatenate(parts)
    return collected[np.isfinite(collected)]


def _detect_space(bodies: np.ndarray) -> Literal["world", "pixels", "fractions"]:
    """Classify (bodies, joints, 2) by their range: an image has its origin in a corner."""
    bodies = np.where((bodies == 0).all(axis=2, keepdims=True), np.nan, bodies)
    points = bodies[np.isfinite(bodies).all(axis=2)]
    sizes = measure_sizes(bodies)
    if not points.size or (points < 0).any(axis=1).mean() > 0.25:
        return "world"
    if _find_median(sizes[sizes > 0]) > _MIN_BODY_PIXELS:
        return "pixels"
    # MediaPipe places the legs of a person who sits at a webcam far below the image.
    x, y = np.median(points, axis=0)
    return "fractions" if 0 < x < 1 and 0 < y < 2 else "world"


def _is_confidence(thirds: np.ndarray, space: str, is_2d: bool, is_y_down: bool) -> bool:
    lowest, highest = thirds.min(), thirds.max()
    if space == "pixels":
        return bool(lowest > -0.2 and np.median(thirds) > 0 and highest <= _MAX_CONFIDENCE)
    if is_2d:
        return bool(lowest >= 0 and 0 < highest <= 2)
    is_probability = lowest >= 0 and 0.5 < highest <= 1  # some of MediaPipe's z are negative
    return bool(space == "fractions" and is_y_down and is_probability)


def _find_unscored_joints(
    pairs: Sequence[tuple[RawClip, np.ndarray]], convention: Convention
) -> tuple[str, ...]:
    """Return the fingers, or the other joints, if the confidence of all of them is always 0."""
    joints = np.array(convention.joints)
    is_finger = np.isin(joints, HAND_JOINTS) & ("left_index_mcp" in convention.joints)
    unscored: list[str] = []
    for group in (is_finger, ~is_finger):
        confidences = _collect_channel(pairs, "c", convention, group)
        if confidences.size and not confidences.any():
            unscored += joints[group].tolist()
    return tuple(unscored)
