"""The feature of `best-skeleton`: seven descriptors that share one normalised pose."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from bench_core import Clip, Feature, Layout
from bench_plugins.moments import descriptors
from bench_plugins.moments.compression import BlockEncoder, pack_descriptor
from bench_plugins.moments.invariances import DURATION_MODALITY
from bench_plugins.moments.joint_roles import BODY_JOINTS, assign_joint_roles
from bench_plugins.preprocessing.people import PersonCount, sort_pair, split_people
from bench_plugins.preprocessing.relation import compute_relation_series, pool_relation_series
from bench_plugins.preprocessing.scaling import Weight
from bench_plugins.preprocessing.skeleton import normalize_pose, rotate_about_y
from bench_plugins.preprocessing.timeseries import pool_series

Block = Literal[
    "pose", "limbs", "turns", "headings", "bearings", "distances", "distance-rates", "relation"
]
#: Each block's variance relative to the others'.
BLOCK_VARIANCES: dict[Block, float] = {
    "pose": 1,
    "limbs": 1,
    "turns": 1,
    "headings": 0.6,
    "bearings": 0.5,
    "distances": 0.6,
    "distance-rates": 0.5,
    "relation": 3,
}
_FRAME_COUNT, _LIMB_FRAME_COUNT = 32, 20
_BIN_COUNT, _WAVE_COUNT = 12, 24
_HEADING_WINDOW_COUNT = 8


@dataclass
class SkeletonMoments(Feature):
    """Second moments and direction histograms of any skeleton's motion, and its duration."""

    modality = "skeleton-moments"
    encoder_options = ("weight", "variances")

    weight: Weight = 1.0
    variances: Annotated[
        Mapping[Block, Annotated[float, Field(ge=0, le=1000)]],
        Field(description="Overrides of the blocks' relative variances; 0 drops a block."),
    ] = field(default_factory=dict)
    person_count: PersonCount = None

    def describe(self, clip: Clip) -> np.ndarray:
        blocks = self._compute_blocks(clip).values()
        return pack_descriptor(np.concatenate([*blocks, [np.log(clip.frames)]], dtype=np.float32))

    def encoder(self) -> BlockEncoder:
        widths = _measure_block_widths(self.person_count)
        variances = np.array([self.variances.get(name, BLOCK_VARIANCES[name]) for name in widths])
        weights = self.weight * np.sqrt(variances / (variances.sum() or 1))
        return BlockEncoder(list(widths.values()), weights.tolist())

    def layout(self, joints: Sequence[str], columns: int) -> Layout:
        duration = Layout.blocks(["body"], 1, DURATION_MODALITY)
        return Layout.concatenate([super().layout(joints, columns - 1), duration])

    def _compute_blocks(self, clip: Clip) -> dict[Block, np.ndarray]:
        if self.person_count != 2:
            return _describe_person(clip)
        actor, partner = map(_describe_person, split_people(clip))
        actor["relation"], partner["relation"] = map(
            pool_relation_series, compute_relation_series(clip)
        )
        return {name: sort_pair([actor[name], partner[name]]) for name in actor}


def _describe_person(clip: Clip) -> dict[Block, np.ndarray]:
    roles = assign_joint_roles(clip.joints, tuple(clip.bones))
    body = normalize_pose(clip, roles.names, position="clip", heading="none")
    camera_pose = pool_series(body.pose, _FRAME_COUNT)
    root = roles.landmarks[0]
    pose = descriptors.subtract_anchor(camera_pose, root)
    if not clip.planar:
        pose = _remove_heading(pose, root, body.heading)
    from_root = pose.copy()
    pose[:, np.arange(len(roles.names)) != root] += pose[:, root, None]
    from_anchor = descriptors.subtract_anchor(pose, roles.anchor)
    parents, children = roles.bones
    return {
        "pose": descriptors.compute_pose_moments(
            pose[:, children] - pose[:, parents], from_root[:, roles.extremities]
        ),
        "limbs": descriptors.compute_limb_moments(
            pool_series(from_anchor, _LIMB_FRAME_COUNT), roles.limbs, _WAVE_COUNT
        ),
        "turns": descriptors.compute_turn_histograms(from_anchor[:, roles.landmarks], _BIN_COUNT),
        # The only block in camera coordinates: it shows turning, and the direction of travel.
        "headings": descriptors.compute_heading_histograms(
            camera_pose[:, roles.landmarks], _BIN_COUNT, windows=(2, 5)
        ),
        "bearings": descriptors.compute_bearing_histograms(pose[:, roles.landmarks], _BIN_COUNT),
        "distances": descriptors.compute_distance_moments(pose[:, roles.extremities]),
        "distance-rates": descriptors.compute_distance_rates(pose[:, roles.landmarks]),
    }


def _remove_heading(offsets: np.ndarray, root: int, heading: np.ndarray) -> np.ndarray:
    """Rotate offsets from `root` by the smoothed heading, and its path by the mean heading."""
    directions = pool_series(np.exp(1j * heading), _HEADING_WINDOW_COUNT)
    rotated = rotate_about_y(offsets, -np.angle(pool_series(directions, len(offsets))))
    rotated[:, [root]] = rotate_about_y(offsets[:, [root]], -np.angle(directions.sum()))
    return rotated


@cache
def _measure_block_widths(person_count: int | None) -> dict[Block, int]:
    """Return the blocks' widths, which are the same for every skeleton."""
    clip = Clip(np.zeros((1, len(BODY_JOINTS), 3)), BODY_JOINTS)
    blocks = SkeletonMoments(person_count=person_count)._compute_blocks(clip)
    return {name: len(block) for name, block in blocks.items()}
