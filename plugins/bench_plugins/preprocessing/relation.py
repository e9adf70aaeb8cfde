"""How two people stand and move relative to each other, from any viewpoint."""

import numpy as np

from bench_core import Clip
from bench_plugins.preprocessing.skeleton import estimate_body_size, select_key_joints
from bench_plugins.preprocessing.timeseries import pool_series

_JOINTS = ("hip_center", "head", "left_hand", "right_hand", "left_foot", "right_foot")
_WINDOW_COUNT = 4
#: The distances between the two people's joints, and each joint's advance.
RELATION_WIDTH = len(_JOINTS) ** 2 + len(_JOINTS)
POOLED_RELATION_WIDTH = (_WINDOW_COUNT + 2) * RELATION_WIDTH


def compute_relation_series(clip: Clip) -> np.ndarray:
    """Describe each of two people relative to the other, frame by frame.

    Returns
    -------
    ndarray of shape (2, frames, RELATION_WIDTH), float32
        For the actor and for the partner, in metres on bodies of typical size: the distances from
        six of their joints to six of the other's, then how far each of the six has advanced
        towards the other's starting position. All zero if there is no partner.
    """
    if len(clip.people) < 2:
        return np.zeros((2, clip.frames, RELATION_WIDTH), dtype=np.float32)
    joints = select_key_joints(clip.joints, _JOINTS)
    joints = [joints[round(index)] for index in np.linspace(0, len(joints) - 1, len(_JOINTS))]
    size = np.float32(sum(estimate_body_size(clip, person=person) for person in (0, 1)) / 2)
    actor, partner = (clip.pose(joints, person=person) / size for person in (0, 1))
    return np.array([_relate_poses(actor, partner), _relate_poses(partner, actor)])


def pool_relation_series(series: np.ndarray) -> np.ndarray:
    """Map one person's (frames, RELATION_WIDTH) `series` to (POOLED_RELATION_WIDTH,) statistics."""
    windows = pool_series(series, _WINDOW_COUNT)
    mean = windows.mean(axis=0)
    return np.concatenate([(windows - mean).ravel(), mean / 2, series.min(axis=0) / 2])


def _relate_poses(pose: np.ndarray, other: np.ndarray) -> np.ndarray:
    distances = np.linalg.norm(pose[:, :, None] - other[:, None], axis=3)
    axis = other[0, 0] - pose[0, 0]
    advance = (pose - pose[0]) @ (axis / (np.linalg.norm(axis) + np.float32(1e-6)))
    return np.hstack([distances.reshape(len(pose), -1), advance])
