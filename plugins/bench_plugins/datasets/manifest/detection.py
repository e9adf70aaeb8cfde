"""Checks the body in a sample of a dataset's clips, and settles the dataset's convention."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bench_core import InputError, RawClip, format_unknown_name
from bench_plugins.datasets.joint_names import squash_name, standardize_joint_names
from bench_plugins.datasets.manifest import anatomy
from bench_plugins.datasets.manifest.candidates import JOINTS_HINT, Declaration, has_joint_names
from bench_plugins.datasets.manifest.convention import Convention
from bench_plugins.datasets.manifest.conversion import BODY_METRES
from bench_plugins.datasets.manifest.joint_selection import find_by_name, select_joints
from bench_plugins.datasets.manifest.readings import Reading, is_mediapipe
from bench_plugins.datasets.manifest.skeleton_detection import (
    MAX_MISFIT,
    check_offsets,
    choose_reading,
)
from bench_plugins.datasets.presets import METRES_PER_UNIT, Axes

logger = logging.getLogger("bench_core.plugins.manifest")

#: A trunk within 45° of an axis points along it.
_MIN_COSINE = 0.7
#: The fraction of bodies that must point along an axis, and how many times fewer may be upright.
_MIN_VOTE, _VOTE_RATIO = 0.4, 4
_MIN_CAMERA_DISTANCE = 0.4  # metres
#: A body may be this many times larger or smaller than is typical: normalised data often is.
_MAX_SIZE_RATIO = 4
_MAX_UNIT_RATIO = 1.5
_MAX_LENGTH_VARIATION = 0.3
#: Fewer bones can have human proportions by chance.
_MIN_RELIABLE_BONES = 10


def detect_convention(samples: Sequence[RawClip], declaration: Declaration) -> Convention:
    """Return how to read a dataset. What `declaration` states is never overridden.

    Raises
    ------
    InputError
        If the samples are ambiguous or contradict the declaration.
    """
    reading = choose_reading(samples, declaration)
    check_offsets(reading)
    convention = complete_convention(reading, declaration)
    convention = replace(convention, axes=declaration.axes or _detect_axes(reading))
    is_planar_pixels = (convention.space, convention.dimensions) == ("pixels", 2)
    if convention.axes != "y-down" and not is_planar_pixels:
        convention = replace(convention, space="world")
        reading = replace(reading, convention=convention)
    if convention.dimensions == 3:
        scale = _detect_scale(reading, convention, declaration)
        convention = replace(convention, metres_per_unit=scale)
    _report(reading, convention, declaration)
    return convention


def complete_convention(reading: Reading, declaration: Declaration) -> Convention:
    """Add the graph, and the unit, axes and camera that are declared or usual for the tracker."""
    convention, preset, raw = reading.convention, reading.preset, reading.samples[0]
    indices = select_joints(
        tuple(raw.joints), raw.values.shape[2], convention.joints, convention.slots
    )
    joints_by_index = dict(zip(indices, convention.joints, strict=True))
    frame_slots = tuple(joints_by_index.get(index, "") for index in range(len(raw.joints)))
    is_fraction = convention.space == "fractions"
    return replace(
        convention,
        frame_slots=frame_slots if has_joint_names(raw) else convention.slots,
        bones=_resolve_bones(convention.joints, frame_slots, raw, declaration),
        axes=declaration.axes or raw.axes or preset.axes or "y-up",
        metres_per_unit=METRES_PER_UNIT[declaration.unit or raw.unit or preset.unit],
        focal=declaration.focal or preset.focal,
        image=declaration.image or (None if is_fraction else preset.image),
    )


def _resolve_bones(
    joints: tuple[str, ...], frame_slots: Sequence[str], raw: RawClip, declaration: Declaration
) -> tuple[tuple[str, str], ...]:
    """Return the declared graph, else the file's, else the one that the joints' names imply."""
    names = {key: frame_slots[i] for key, i in find_by_name(tuple(raw.joints)).items()}
    names |= {key: joints[index] for key, index in find_by_name(joints).items()}

    def resolve_joint(name: str) -> str:
        keys = squash_name(name), squash_name(*standardize_joint_names((name,)))
        return names.get(keys[0]) or names.get(keys[1], "")

    for name in (name for bone in declaration.bones or () for name in bone):
        if not resolve_joint(name):
            raise InputError(f"bones: {format_unknown_name('joint', name, joints)}")
    bones = tuple(
        (resolve_joint(a), resolve_joint(b)) for a, b in declaration.bones or raw.bones or ()
    )
    return bones if bones and all(map(all, bones)) else anatomy.list_bones(joints)


def _measure_votes(reading: Reading) -> dict[Axes, float]:
    """Return the fraction of bodies that would be upright under each choice of axes."""
    directions = anatomy.measure_up_directions(reading.bodies, reading.convention.joints)
    if not len(directions) or MAX_MISFIT < reading.misfit < np.inf:
        return {}
    votes: dict[Axes, float] = {
        "y-up": (directions[:, 1] > _MIN_COSINE).mean(),
        "y-down": (directions[:, 1] < -_MIN_COSINE).mean(),
    }
    if directions.shape[1] == 3 and reading.proportions:
        # In a camera's frame, a person who lies along z is also some way from z = 0.
        floor = np.nanpercentile(reading.bodies[..., 2], 5) * reading.proportions[1]
        if floor < _MIN_CAMERA_DISTANCE:
            votes["z-up"] = (directions[:, 2] > _MIN_COSINE).mean()
    return votes


def _correct_axes(reading: Reading, expected: Axes) -> Axes:
    """Return `expected`, unless the bodies are much more often upright under other axes."""
    votes = _measure_votes(reading)
    best = max(votes, key=votes.__getitem__, default=expected)
    is_clear = votes and votes[best] >= max(_MIN_VOTE, _VOTE_RATIO * votes.get(expected, 0))
    return best if is_clear else expected


def _detect_axes(reading: Reading) -> Axes:
    convention, raw = reading.convention, reading.samples[0]
    if raw.axes:
        return raw.axes
    is_in_image = convention.space != "world" and (
        convention.dimensions == 2 or is_mediapipe(convention)
    )
    expected: Axes = "y-down" if is_in_image else reading.preset.axes or "y-up"
    corrected = _correct_axes(reading, expected)
    # These trackers never write z-up; a person who lies down in their frame only looks so.
    is_camera_frame = reading.preset.name.startswith("mediapipe") or is_in_image
    return expected if corrected == "z-up" and is_camera_frame else corrected


def _detect_scale(reading: Reading, convention: Convention, declaration: Declaration) -> float:
    """Return the metres in one unit of the files."""
    if convention.space != "world":
        image = convention.image if convention.space == "fractions" and convention.image else 1
        bodies = reading.bodies * image
        proportions = anatomy.compare_proportions(bodies, convention.joints)
        size = float(anatomy.measure_sizes(bodies).max(initial=0)) or 1
        return float(f"{proportions[1] if proportions else 1 / size:.3g}")
    sizes = anatomy.measure_sizes(reading.bodies)
    if not sizes.any():
        return convention.metres_per_unit
    size, expected = float(np.median(sizes[sizes > 0])), convention.metres_per_unit
    fitting = [m for m in METRES_PER_UNIT.values() if BODY_METRES[0] < size * m < BODY_METRES[1]]
    is_body = reading.proportions and reading.misfit <= MAX_MISFIT
    estimate = reading.proportions[1] if reading.proportions and is_body else None
    is_trusted = declaration.unit or not _has_many_bones(convention)
    if expected in fitting and (is_trusted or _is_near(expected, estimate, _MAX_SIZE_RATIO)):
        return expected
    if estimate:
        fitting = [m for m in fitting if _is_near(m, estimate, _MAX_UNIT_RATIO)]
    if not declaration.unit and (estimate or len(fitting) == 1):
        return fitting[0] if fitting else float(f"{estimate:.3g}")
    units = [unit for unit, metres in METRES_PER_UNIT.items() if metres in fitting]
    raise InputError(
        f"in {_describe_unit(expected)}, the body would be {size * expected:.3g} metres across; "
        f"declare the unit with --set dataset.unit={' or '.join(units or METRES_PER_UNIT)}"
    )


def _has_many_bones(convention: Convention) -> bool:
    return anatomy.count_reference_bones(convention.joints) >= _MIN_RELIABLE_BONES


def _is_near(scale: float, estimate: float | None, max_ratio: float) -> bool:
    return estimate is None or 1 / max_ratio < scale / estimate < max_ratio


def _describe_unit(metres_per_unit: float) -> str:
    units = (unit for unit, metres in METRES_PER_UNIT.items() if metres == metres_per_unit)
    return next(units, f"units of about {metres_per_unit:.3g} m")


def _report(reading: Reading, convention: Convention, declaration: Declaration) -> None:
    is_planar = convention.dimensions == 2
    units = {"pixels": "pixels", "fractions": "fractions of the image"}.get(convention.space)
    units = units or (
        "the files' own unit" if is_planar else _describe_unit(convention.metres_per_unit)
    )
    arrangement = (
        "" if convention.arrangement == "plain" else f", stored as {convention.arrangement}"
    )
    logger.info(
        f"Reading {len(convention.joints)} {reading.preset.name or 'named'} joints in "
        f"{convention.dimensions}D, in {units}, {convention.axes}{arrangement}."
    )
    if convention.space == "fractions" and not convention.image:
        logger.warning(
            "the joints are fractions of an image whose size is unknown, so it is taken as square; "
            "for the body's true proportions, add --set dataset.image=[COLUMNS,ROWS]"
        )
    if declaration.axes and (axes := _correct_axes(reading, declaration.axes)) != declaration.axes:
        logger.warning(
            f"with axes={declaration.axes} few bodies are upright; with {axes}, most are"
        )
    if _has_many_bones(convention) and (
        MAX_MISFIT < reading.misfit < np.inf or not _has_stable_bones(reading)
    ):
        logger.warning(
            "the bones do not have a human body's proportions and constant lengths; if the joints "
            f"are in another order, list them with {JOINTS_HINT}"
        )


def _has_stable_bones(reading: Reading) -> bool:
    """Return whether bones keep their length over time, which only 3D ones in the world do."""
    convention, variations = reading.convention, []
    for points in (
        reading.points if convention.dimensions == 3 and convention.space == "world" else ()
    ):
        lengths = anatomy.measure_bone_lengths(points[0], convention.joints)
        lengths = lengths[(lengths > 0).all(axis=1)]
        if len(points) == 1 and len(lengths):
            variations.append(np.median(lengths.std(axis=0) / lengths.mean(axis=0)))
    return not variations or bool(np.median(variations) <= _MAX_LENGTH_VARIATION)
