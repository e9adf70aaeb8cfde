"""Chooses the joint order and the arrangement of values that make the samples most like a body."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from bench_core import InputError, RawClip, format_list
from bench_plugins.datasets.manifest.anatomy import list_bones
from bench_plugins.datasets.manifest.candidates import (
    JOINTS_HINT,
    Declaration,
    has_joint_names,
    list_candidates,
)
from bench_plugins.datasets.manifest.convention import Arrangement
from bench_plugins.datasets.manifest.readings import Reading
from bench_plugins.datasets.pose_formats.shapes import VALUE_COUNTS
from bench_plugins.datasets.presets import Preset

#: Real bodies are below this misfit, and joints in a wrong order are above it.
MAX_MISFIT = 0.3
#: A reading replaces the expected one only if its misfit is this many times lower.
_DECISIVE_RATIO = 2.0
#: Only one tracker writes this many joints, and it also invents those outside the image.
_DISTINCTIVE_JOINT_COUNTS = (33, 133, 136, 501, 543)


def choose_reading(samples: Sequence[RawClip], declaration: Declaration) -> Reading:
    """Return the best reading of `samples`.

    Raises
    ------
    InputError
        If undeclared joints fit no known skeleton, or another preset fits far better than the
        declared one.
    """
    first = samples[0]
    readings = _rank_readings(samples, list_candidates(first, declaration), declaration)
    best = readings[0]
    if has_joint_names(first):
        return best
    is_stated = any(best.preset.name.startswith(name) for name in first.presets)
    is_stated |= len(readings) == 1 and len(best.preset.joints) in _DISTINCTIVE_JOINT_COUNTS
    if not declaration.joints and not is_stated and best.misfit > MAX_MISFIT:
        names = dict.fromkeys(reading.preset.name for reading in readings)
        raise InputError(
            f"its {len(best.preset.joints)} joints have no names, and they do not form a body in "
            f"the order of {format_list(names)}; list their names in order: {JOINTS_HINT}"
        )
    if isinstance(declaration.joints, str) and best.misfit > MAX_MISFIT:
        _check_other_presets(best, declaration)
    return best


def _rank_readings(
    samples: Sequence[RawClip], presets: Sequence[Preset], declaration: Declaration
) -> list[Reading]:
    readings = [_choose_arrangement(samples, preset, declaration) for preset in presets]
    return sorted(readings, key=lambda reading: reading.misfit)


def _check_other_presets(declared: Reading, declaration: Declaration) -> None:
    undeclared = Declaration(dimensions=declaration.dimensions)
    try:
        presets = list_candidates(declared.samples[0], undeclared)
        best = _rank_readings(declared.samples, presets, undeclared)[0]
    except InputError:
        return
    if _is_decisive(best, declared):
        raise InputError(
            f"its joints do not form a body in the order of {declaration.joints}, and they do in "
            f"that of {best.preset.name}; use --set dataset.joints={best.preset.name}"
        )


def _is_decisive(reading: Reading, expected: Reading) -> bool:
    is_better = reading.misfit * _DECISIVE_RATIO < expected.misfit
    return is_better and reading.misfit <= MAX_MISFIT < expected.misfit


def _choose_arrangement(
    samples: Sequence[RawClip], preset: Preset, declaration: Declaration
) -> Reading:
    usual, *others = _list_arrangements(samples[0])
    expected = Reading.from_samples(samples, preset, usual, declaration)
    for arrangement in others if MAX_MISFIT < expected.misfit < np.inf else ():
        with suppress(InputError):  # the arrangement does not suit every sample's shape
            reading = Reading.from_samples(samples, preset, arrangement, declaration)
            if _is_decisive(reading, expected):
                return reading
    return expected


def _list_arrangements(raw: RawClip) -> list[Arrangement]:
    """Return the possible arrangements, the likeliest first."""
    if raw.channels is not None or raw.joints:
        return ["plain", "offsets"]
    if len(raw.values) not in VALUE_COUNTS:
        return ["plain", "axis-major", "offsets"]
    is_st_gcn_shape = (len(raw.values), raw.values.shape[3]) == (3, 2)
    if is_st_gcn_shape or not np.nan_to_num(raw.values[..., 1:]).any():
        return ["channels-first", "plain"]
    return ["plain", "channels-first", "offsets"]


def check_offsets(reading: Reading) -> None:
    """Refuse offsets that are in each parent's rotating frame: alone, they hold no pose."""
    joints = reading.convention.joints
    forearms = [bone for bone in list_bones(joints) if bone[0].endswith(("elbow", "knee"))]
    if reading.convention.arrangement != "offsets" or not forearms:
        return
    parents, children = (
        [joints.index(joint) for joint in end] for end in zip(*forearms, strict=True)
    )
    vectors = np.nan_to_num(reading.bodies[:, children] - reading.bodies[:, parents])
    if (np.abs(vectors).max(axis=2) >= 0.999 * np.linalg.norm(vectors, axis=2)).all():
        raise InputError(
            "each joint is an offset in its parent's own frame, so the pose is in a separate file "
            "of angles; export absolute positions, or BVH"
        )
