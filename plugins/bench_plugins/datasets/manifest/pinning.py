"""Keeps a saved model reading new files and frames as it read its training files.

The option `pinned` is either {"convention": …, "declaration": …}, as detected in training, or
{"reflected": bool} for a model of format 1, whose loader detected nothing.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from bench_core import InputError, RawClip
from bench_plugins.datasets.manifest.candidates import Declaration, list_candidates
from bench_plugins.datasets.manifest.convention import Convention, parse_convention
from bench_plugins.datasets.manifest.detection import complete_convention, detect_convention
from bench_plugins.datasets.manifest.joint_selection import select_joints
from bench_plugins.datasets.manifest.readings import Reading
from bench_plugins.datasets.presets import PRESETS, Preset

type Pinned = Mapping[str, Any]


def pin_convention(convention: Convention, declaration: Declaration) -> Pinned:
    return {"convention": json.loads(convention.to_json()), "declaration": _to_json(declaration)}


def pin_format_1(options: Mapping[str, Any]) -> Pinned:
    """Return `pinned` for a model that was trained with `options` before there was detection."""
    joints = options.get("joints")
    preset = PRESETS[joints][0] if isinstance(joints, str) and joints in PRESETS else Preset()
    return {"reflected": (options.get("axes") or preset.axes or "y-up") != "y-up"}


def get_pinned_convention(pinned: Pinned | None, declaration: Declaration) -> Convention | None:
    """Return the convention of the training files, unless the options have changed since."""
    if not pinned or pinned.get("declaration") != _to_json(declaration):
        return None
    return parse_convention(json.dumps(pinned.get("convention")))


def resolve_convention(
    samples: Sequence[RawClip], declaration: Declaration, pinned: Pinned | None
) -> Convention:
    """Return the pinned convention if `samples` have its skeleton, and otherwise detect one."""
    convention = get_pinned_convention(pinned, declaration)
    if convention and (not samples or _has_skeleton(samples[0], convention)):
        _check_space(samples, convention, declaration)
        return convention
    if not samples:
        raise InputError("nobody is tracked in any frame")
    if pinned and "reflected" in pinned:
        return _restore_format_1(samples, declaration, bool(pinned["reflected"]))
    return detect_convention(samples, declaration)


def assume_convention(raw: RawClip, declaration: Declaration) -> Convention:
    """Return the convention that is declared or usual for the tracker, without a body check."""
    preset = list_candidates(raw, declaration)[0]
    return complete_convention(
        Reading.from_samples([raw], preset, "plain", declaration), declaration
    )


def _to_json(declaration: Declaration) -> Any:
    return json.loads(json.dumps(asdict(declaration)))


def _has_skeleton(raw: RawClip, convention: Convention) -> bool:
    try:
        select_joints(tuple(raw.joints), raw.values.shape[2], convention.joints, convention.slots)
    except InputError:
        return False
    return True


def _check_space(
    samples: Sequence[RawClip], convention: Convention, declaration: Declaration
) -> None:
    """Refuse MediaPipe's world landmarks for a model of its image landmarks, and the reverse."""
    if not samples or convention.axes != "y-down" or "left_pinky" not in convention.joints:
        return
    preset = Preset(joints=convention.slots, axes="y-down")
    space = Reading.from_samples(samples, preset, "plain", declaration).convention.space
    if space != convention.space:
        raise InputError(
            f"its joints are in {space} coordinates, but the model was trained on "
            f"{convention.space}; export the same landmarks as for training"
        )


def _restore_format_1(
    samples: Sequence[RawClip], declaration: Declaration, is_reflected: bool
) -> Convention:
    """Only the third value of an unnamed 2D joint was a confidence, and only 0 was untracked."""
    raw = samples[0]
    convention = assume_convention(raw, declaration)
    declared_dimensions = declaration.dimensions or declaration.presets[0].dimensions
    is_confidence = raw.channels is None and declared_dimensions == 2
    channels = raw.channels or ("xyc" if is_confidence else "xyz")[: raw.values.shape[3]]
    is_in_image = "z" not in channels and convention.axes == "y-down"
    return replace(
        convention,
        bones=None,
        dimensions=3 if "z" in channels else 2,
        has_third_confidence=is_confidence,
        min_confidence=0.0,
        unscored_joints=() if is_confidence else convention.joints,
        space="pixels" if is_in_image else "world",
        keeps_origin=not is_in_image,
        is_reflected=is_reflected,
    )
