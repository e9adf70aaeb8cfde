"""The normalised joints' coordinates through a Fourier temporal pyramid."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from bench_core import Clip, Layout
from bench_plugins.preprocessing.motion_resampling import Levels, Pace, sample_frames_by_motion
from bench_plugins.preprocessing.people import SkeletonFeature
from bench_plugins.preprocessing.scaling import ModalityScaler, Weight
from bench_plugins.preprocessing.skeleton import has_joints, normalize_pose
from bench_plugins.preprocessing.timeseries import compute_fourier_pyramid

AUXILIARY_PART = "auxiliary"
_AUXILIARY_SERIES = 7
_DEFAULT_ORIGIN = "head"
# The heading vector's length in metres, chosen so that it varies about as much as joints do.
_HEADING_LENGTH = 0.35


@dataclass
class SkeletonFTP(SkeletonFeature):
    """Normalised joint positions through a Fourier temporal pyramid."""

    encoder_options = ("weight",)
    citation = (
        "Shahroudy, Ng, Yang and Wang, Multimodal multipart learning for action recognition in "
        "depth videos, TPAMI 2016"
    )

    origin: Annotated[str, Field(description="The joint that the others are measured from.")] = (
        _DEFAULT_ORIGIN
    )
    levels: Levels = 3
    coefficients: Annotated[int, Field(ge=1, le=32, description="Frequencies per window.")] = 4
    pace: Pace = 0.8
    weight: Weight = 1.0

    def describe_person(self, clip: Clip) -> np.ndarray:
        # A partial skeleton may have neither: the point that it is centered on replaces them.
        has_origin = self.origin != _DEFAULT_ORIGIN or has_joints(clip.joints, (self.origin,))
        has_torso = has_joints(clip.joints, ("shoulder_center",))
        first_joint = clip.joints[0]
        references = [
            self.origin if has_origin else first_joint,
            "shoulder_center" if has_torso else first_joint,
        ]
        body = normalize_pose(clip, [*clip.joints, *references])
        joints = body.pose[:, :-2]
        origin, torso = body.pose[:, -2:-1] * has_origin, body.pose[:, -1] * has_torso
        series = np.column_stack(
            [
                (joints - origin).reshape(clip.frames, -1),
                (body.origin - body.origin.mean(axis=0)) / body.size,
                _HEADING_LENGTH * np.cos(body.heading),
                _HEADING_LENGTH * np.sin(body.heading),
                torso[:, 1:],
            ]
        )
        pyramid = compute_fourier_pyramid(
            series[sample_frames_by_motion(clip, self.pace)], self.levels, self.coefficients
        )
        pyramid[:, 1:] = np.abs(pyramid[:, 1:])  # only the first level's mean keeps its sign
        return pyramid.ravel()

    def make_person_encoder(self) -> ModalityScaler:
        return ModalityScaler(power=0.5, damping=1.0, weight=self.weight)

    def get_person_layout(self, joints: Sequence[str], columns: int) -> Layout:
        series = [*np.repeat(joints, 3), *[AUXILIARY_PART] * _AUXILIARY_SERIES]
        return Layout.blocks(series, columns, self.modality)
