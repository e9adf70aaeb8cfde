"""Draws the weight that a linear learner gives each joint, on a skeleton."""

from collections.abc import Sequence
from math import ceil

import numpy as np

from bench_core.api.skeleton import get_bone_indices, mirror_joint_name
from bench_core.reporting.figures.canvas import Canvas, Dot, Point, Shape, Text, estimate_text_width
from bench_core.reporting.figures.palette import FAINT, MUTED, SERIES
from bench_core.results import Result

# Pixels from the top of the head; left joints are on the left.
_RIGHT_HALF: dict[str, Point] = {
    "head": (0, 0),
    "nose": (6, 3),
    "neck": (0, 9),
    "shoulder_center": (0, 17),
    "spine": (0, 35),
    "hip_center": (0, 50),
    "right_shoulder": (13, 21),
    "right_elbow": (20, 37),
    "right_wrist": (24, 52),
    "right_hand": (26, 63),
    "right_hand_tip": (27, 73),
    "right_thumb": (18, 67),
    "right_hip": (8, 59),
    "right_knee": (10, 79),
    "right_ankle": (10, 98),
    "right_foot": (17, 106),
}
_POSE = _RIGHT_HALF | {
    mirror_joint_name(j): (-x, y) for j, (x, y) in _RIGHT_HALF.items() if mirror_joint_name(j) != j
}
_MAX_RADIUS = 6.5  # of a class's largest norm
_CELL_HEIGHT = 164


def has_joint_weights(result: Result) -> bool:
    """Return whether the learner reported weights for any standard joint."""
    return result.weights is not None and any(part in _POSE for part in result.weights.parts)


def draw_joint_weights(result: Result, classes: Sequence[int]) -> Canvas:
    """Draw a skeleton for each class and modality. A dot's radius is the norm of its weights.

    Parts that are not joints, such as a descriptor of the whole body, share a dot beside the head.
    """
    weights = result.weights
    assert weights is not None
    joints = [joint for joint in _POSE if joint in weights.parts or joint in result.joints]
    is_joint = np.isin(weights.parts, joints)
    offsets = [_POSE[part] for part in np.array(weights.parts)[is_joint]]
    offsets.append((-22, 0))
    other_parts = np.array(weights.parts)[~is_joint]
    other_label = (
        str(other_parts[0]) if len(other_parts) == 1 and len(other_parts[0]) <= 6 else "other"
    )
    spacing = max(68, estimate_text_width(weights.modalities, 10) + 4)
    cell_width = max(spacing * len(weights.modalities), estimate_text_width(result.classes, 11)) + 8
    column_count = min(len(classes), max(1, int(900 // cell_width)))
    class_name = result.classes[classes[0]] if len(classes) == 1 else "each action"
    height = _CELL_HEIGHT * ceil(len(classes) / column_count)
    canvas = Canvas(
        cell_width * column_count, height, f"Joint weights of {result.method} for {class_name}"
    )
    for index, label in enumerate(classes):
        row, column = divmod(index, column_count)
        center_x, top = cell_width * (column + 0.5), _CELL_HEIGHT * row
        canvas.add_marks(Text(center_x, top + 11, result.classes[label], "middle", size=11))
        values = np.array(weights.values[label])
        norms = np.vstack([values[is_joint], np.linalg.norm(values[~is_joint], axis=0)])
        radii = _MAX_RADIUS * norms / (norms.max() or 1)
        for modality_index, modality in enumerate(weights.modalities):
            x, y = (
                center_x + spacing * (modality_index - (len(weights.modalities) - 1) / 2),
                top + 31,
            )
            pose = [(x + _POSE[joint][0], y + _POSE[joint][1]) for joint in joints]
            canvas.add_marks(Dot(x, y, 7.5, FAINT, 0.35))
            canvas.add_marks(
                Shape([[pose[a], pose[b]] for a, b in get_bone_indices(joints)], FAINT, 1.2)
            )
            for (dx, dy), radius in zip(offsets, radii[:, modality_index], strict=True):
                if radius > 0.3:
                    canvas.add_marks(
                        Dot(x + dx, y + dy, radius, SERIES[modality_index % len(SERIES)], 0.85)
                    )
            if radii[-1, modality_index] > 0.3:
                canvas.add_marks(Text(x - 22, y + 12, other_label, "middle", MUTED, 8))
            canvas.add_marks(Text(x, y + 121, modality, "middle", MUTED, 10))
    return canvas
