"""Four descriptors of a whole body's motion, as separate features with options of their own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from bench_core import Clip, Layout, get_bone_indices
from bench_plugins.moments import descriptors
from bench_plugins.moments.joint_roles import LANDMARKS, LIMBS, name_both_sides
from bench_plugins.moments.pooling import make_isotropic_scaler, normalize_vectors
from bench_plugins.preprocessing.people import SkeletonFeature
from bench_plugins.preprocessing.scaling import ModalityScaler, Weight
from bench_plugins.preprocessing.skeleton import normalize_pose
from bench_plugins.preprocessing.timeseries import pool_series

Frames = Annotated[int, Field(ge=4, le=256, description="Every clip is resampled to this length.")]
Bins = Annotated[int, Field(ge=4, le=64, description="Directions in a histogram.")]


@dataclass
class _MotionFeature(SkeletonFeature):
    encoder_options = ("weight",)

    frames: Frames = 48
    weight: Weight = 1.0

    def make_person_encoder(self) -> ModalityScaler:
        return make_isotropic_scaler(self.weight)

    def _resample_pose(self, clip: Clip, joints: Sequence[str] | None) -> np.ndarray:
        return pool_series(normalize_pose(clip, joints, position="clip").pose, self.frames)

    def _resample_offsets(self, clip: Clip, joints: Sequence[str], anchor: str) -> np.ndarray:
        return descriptors.subtract_anchor(self._resample_pose(clip, joints), joints.index(anchor))


@dataclass
class LimbMoments(_MotionFeature):
    """Second moments of random Fourier features of each limb's position and velocity."""

    modality = "limb-moments"

    weight: Weight = 0.7
    waves: Annotated[int, Field(ge=1, le=256, description="Random features for each limb.")] = 64

    def describe_person(self, clip: Clip) -> np.ndarray:
        joints = [joint for limb in LIMBS.values() for joint in limb]
        limbs = [np.array([joints.index(joint) for joint in limb]) for limb in LIMBS.values()]
        pose = self._resample_offsets(clip, joints, "head")
        return descriptors.compute_limb_moments(pose, limbs, self.waves)

    def get_person_layout(self, joints: Sequence[str], columns: int) -> Layout:
        return Layout.blocks(list(LIMBS), columns, self.modality)


@dataclass
class BoneMoments(_MotionFeature):
    """Second moments of bone directions, joint positions, their velocities and time."""

    modality = "bone-moments"

    def describe_person(self, clip: Clip) -> np.ndarray:
        landmarks = self._resample_offsets(clip, LANDMARKS, "hip_center")
        parents, children = np.transpose(get_bone_indices(clip.joints))
        pose = self._resample_pose(clip, None)
        # A direction counts as a bone of 0.3 m, whatever the person's build.
        bone_directions = 0.3 * normalize_vectors(pose[:, children] - pose[:, parents])
        state = np.hstack([bone_directions, landmarks]).reshape(self.frames, -1)
        velocity = descriptors.compute_velocity(state)
        return descriptors.embed_moments([state, 1.5 * velocity], time_weight=0.3)


@dataclass
class JointHeadings(_MotionFeature):
    """Histograms of the directions in which joints move, alone and relative to one another."""

    modality = "joint-headings"

    bins: Bins = 20

    def describe_person(self, clip: Clip) -> np.ndarray:
        pose = self._resample_pose(clip, (*LANDMARKS, *name_both_sides("shoulder")))
        return descriptors.compute_heading_histograms(pose, self.bins, windows=(3, 6))


@dataclass
class JointTurns(_MotionFeature):
    """Histograms of pairs of successive directions in each joint's path, over the whole clip."""

    modality = "joint-turns"

    bins: Bins = 20

    def describe_person(self, clip: Clip) -> np.ndarray:
        pose = self._resample_offsets(clip, LANDMARKS, "head")
        return descriptors.compute_turn_histograms(pose, self.bins)

    def get_person_layout(self, joints: Sequence[str], columns: int) -> Layout:
        return Layout.blocks(LANDMARKS, columns, self.modality)
