"""Pairwise relative joint orientations: how each joint lies and moves, as seen from the others."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any, Literal, get_args

import numpy as np
from numba import njit
from pydantic import Field

from bench_core import Clip, InputError, Layout
from bench_plugins.early_prediction.prefix import CITATION, JOINTS, is_pose_prefix
from bench_plugins.preprocessing.people import SkeletonFeature
from bench_plugins.preprocessing.scaling import ModalityScaler
from bench_plugins.preprocessing.skeleton import normalize_pose, select_key_joints
from bench_plugins.preprocessing.timeseries import compute_fourier_pyramid

Angle = Literal["turn", "heading", "bearing"]
#: Size and heading come from this many frames, which makes the feature causal.
REFERENCE_FRAMES = 3
#: The frontal, sagittal and horizontal planes, as pairs of axes.
PLANES = ((0, 1), (2, 1), (0, 2))
# arctan(x) / 2π on [0, 1] to 2e-6 radians: least-squares coefficients of x¹¹, x⁹ … x.
_ARCTANGENT = np.array(
    [-0.00182427, 0.00826676, -0.01841763, 0.03075385, -0.05292981, 0.15915088], dtype=np.float32
)


@dataclass
class PRJO(SkeletonFeature):
    """Histograms of angles between pairs of joints on three planes, in a Fourier pyramid.

    With r the offset from one joint to another and d its change since the last frame, `turn` is
    the angle from the last d to this one, `heading` the direction of d, and `bearing` that of r.
    A skeleton without the paper's 15 joints is described on its own joints.
    """

    angles: Annotated[
        Sequence[Angle], Field(min_length=1, description="the paper has `turn` alone")
    ] = ("turn", "heading", "bearing")
    bins: Annotated[int, Field(ge=2, le=64, multiple_of=2, description="in a full circle")] = 8
    levels: Annotated[int, Field(ge=1, le=5, description="of the temporal pyramid")] = 2
    coefficients: Annotated[int, Field(ge=1, le=16, description="kept from each window")] = 4

    modality = "prjo"
    citation = CITATION

    def describe_person(self, clip: Clip) -> np.ndarray:
        return self._pool_histograms(self.compute_histograms(clip))

    def describe_person_prefixes(self, clip: Clip, lengths: Sequence[int]) -> list[np.ndarray]:
        histograms = self.compute_histograms(clip)
        return [
            self._pool_histograms(histograms[:length])
            if length >= REFERENCE_FRAMES and is_pose_prefix(clip, length)
            else self.describe_person(clip.cut(length))
            for length in lengths
        ]

    def compute_histograms(self, clip: Clip) -> np.ndarray:
        """Return (frames, joints, angles, planes, bins) votes in metres, summed over pairs."""
        joints = select_key_joints(clip.joints, JOINTS)
        if len(joints) < 2:
            raise InputError(f"prjo needs at least 2 joints, but the skeleton has only {joints[0]}")
        pose = normalize_pose(clip, joints, first=REFERENCE_FRAMES).pose
        angles = np.array([get_args(Angle).index(angle) for angle in self.angles])
        return _accumulate_histograms(
            np.ascontiguousarray(pose), _get_joint_pairs(len(joints)), angles, self.bins
        )

    def make_person_encoder(self) -> ModalityScaler:
        return ModalityScaler()

    def get_person_layout(self, joints: Sequence[str], columns: int) -> Layout:
        return Layout.blocks(select_key_joints(joints, JOINTS), columns, self.modality)

    def _pool_histograms(self, histograms: np.ndarray) -> np.ndarray:
        return compute_fourier_pyramid(histograms, self.levels, self.coefficients).ravel()


@cache
def _get_joint_pairs(joint_count: int) -> np.ndarray:
    """Return the (2, pairs) joint indices of every unordered pair."""
    return np.array(np.tril_indices(joint_count, -1), dtype=np.uint32)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _accumulate_histograms(
    pose: np.ndarray, pairs: np.ndarray, angles: np.ndarray, bins: int
) -> np.ndarray:
    frame_count, joint_count, _ = pose.shape
    pair_count, width = pairs.shape[1], len(angles) * len(PLANES) * bins
    votes = np.zeros((frame_count, joint_count * width), dtype=np.float32)
    # Each is (2, pairs): x and y, or an angle in full turns and a weight.
    buffers = np.zeros((7, 2, pair_count), dtype=np.float32)
    offset, step, last_heading, bin_weights = buffers[0], buffers[1], buffers[2], buffers[3]
    turn, heading, bearing = buffers[4], buffers[5], buffers[6]
    bin_indices = np.empty((4, pair_count), dtype=np.uint32)
    for plane in range(len(PLANES)):
        for frame in range(frame_count):
            for axis in range(2):
                values = pose[frame, :, PLANES[plane][axis]]
                for i in range(pair_count):
                    current = values[pairs[0, i]] - values[pairs[1, i]]
                    step[axis, i] = current - offset[axis, i] if frame else np.float32(0)
                    offset[axis, i] = current
            _convert_to_polar(offset, bearing)
            _convert_to_polar(step, heading)
            for i in range(pair_count):
                change = heading[0, i] - last_heading[0, i]
                turn[0, i] = change - np.floor(change)
                turn[1, i] = np.sqrt(heading[1, i] * last_heading[1, i])
                last_heading[0, i], last_heading[1, i] = heading[0, i], heading[1, i]
            for angle_index in range(len(angles)):
                # For the pair's other joint, a direction is reversed and a turn is unchanged.
                partner_offset = bins // 2 if angles[angle_index] else 0
                _interpolate_bins(
                    buffers[4 + angles[angle_index]], bins, partner_offset, bin_indices, bin_weights
                )
                start = (angle_index * len(PLANES) + plane) * bins
                _add_votes(votes[frame, start:], pairs, np.uint32(width), bin_indices, bin_weights)
    return votes.reshape(frame_count, joint_count, len(angles), len(PLANES), bins)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _convert_to_polar(vectors: np.ndarray, out: np.ndarray) -> None:
    """Set `out` to angles in turns, 0 to 1, and lengths. Unlike arctan2, this vectorizes."""
    f = np.float32
    for i in range(vectors.shape[1]):
        x, y = vectors[0, i], vectors[1, i]
        ratio = min(abs(x), abs(y)) / max(abs(x), abs(y), f(1e-30))
        angle = f(0)
        for term in range(len(_ARCTANGENT)):
            angle = angle * (ratio * ratio) + _ARCTANGENT[term]
        angle *= ratio
        angle = f(0.25) - angle if abs(y) > abs(x) else angle
        angle = f(0.5) - angle if x < 0 else angle
        out[0, i] = f(1) - angle if y < 0 else angle
        out[1, i] = np.sqrt(x * x + y * y)


@njit(cache=True, nogil=True, fastmath=True)
def _interpolate_bins(
    polar: np.ndarray,
    bins: int,
    partner_offset: int,
    bin_indices: np.ndarray,
    bin_weights: np.ndarray,
) -> None:
    """Split each weight between the two nearest bins, indexed for both joints of the pair."""
    for i in range(polar.shape[1]):
        position = polar[0, i] * np.float32(bins)
        low: Any = max(0, min(np.int32(position), bins - 1))
        bin_weights[1, i] = polar[1, i] * (position - np.float32(low))
        bin_weights[0, i] = polar[1, i] - bin_weights[1, i]
        opposite = (
            low + partner_offset if low + partner_offset < bins else low + partner_offset - bins
        )
        bin_indices[0, i], bin_indices[1, i] = low, low + 1 if low + 1 < bins else 0
        bin_indices[2, i], bin_indices[3, i] = opposite, opposite + 1 if opposite + 1 < bins else 0


@njit(cache=True, nogil=True)
def _add_votes(
    votes: np.ndarray,
    pairs: np.ndarray,
    width: int,
    bin_indices: np.ndarray,
    bin_weights: np.ndarray,
) -> None:
    for i in range(pairs.shape[1]):
        joint, partner = pairs[0, i] * width, pairs[1, i] * width
        lower, upper = bin_weights[0, i], bin_weights[1, i]
        votes[joint + bin_indices[0, i]] += lower
        votes[joint + bin_indices[1, i]] += upper
        votes[partner + bin_indices[2, i]] += lower
        votes[partner + bin_indices[3, i]] += upper
