"""Lists the skeletons that a dataset's files could hold, given what the user declared."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bench_core import InputError, RawClip, format_list
from bench_plugins.datasets.joint_names import squash_name, standardize_joint_names
from bench_plugins.datasets.manifest.joint_selection import find_by_name, find_numbered
from bench_plugins.datasets.presets import ALL_PRESETS, PRESET_JOINTS, PRESETS, Axes, Preset, Unit

JOINTS_HINT = "--set dataset.joints=[head,left_hand,…]"


@dataclass(frozen=True)
class Declaration:
    """The options of the `manifest` dataset that say how to read coordinates."""

    joints: str | Sequence[str] | None = None
    bones: Sequence[Sequence[str]] | None = None
    unit: Unit | None = None
    axes: Axes | None = None
    dimensions: int | None = None
    min_confidence: float | None = None
    focal: float | None = None
    image: tuple[int, int] | None = None

    @property
    def presets(self) -> Sequence[Preset]:
        """The joint orders that `joints` allows."""
        if isinstance(self.joints, str):
            return PRESETS[self.joints]
        if self.joints:
            return [Preset(joints=standardize_joint_names(tuple(self.joints)))]
        return ALL_PRESETS

    @property
    def joint_counts(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys(len(preset.joints) for preset in self.presets))


def has_joint_names(raw: RawClip) -> bool:
    """Return whether the file names its joints, as opposed to numbering them."""
    names = standardize_joint_names(tuple(raw.joints))
    standard_count = sum(name in PRESET_JOINTS for name in names)
    return bool(names) and (standard_count > 0 or not find_numbered(names) or bool(raw.bones))


def list_candidates(raw: RawClip, declaration: Declaration) -> list[Preset]:
    """Return the skeletons that fit the names or the number of the joints of `raw`.

    Raises
    ------
    InputError
        If there is none.
    """
    presets = declaration.presets
    if has_joint_names(raw):
        if not declaration.joints:
            hinted = [preset for name in raw.presets for preset in PRESETS[name]]
            return hinted or [Preset(joints=_select_named_joints(raw))]
        names = find_by_name(tuple(raw.joints))
        matches = [p for p in presets if all(squash_name(j) in names for j in p.joints if j)]
        if matches or not find_numbered(raw.joints):
            return [max(matches or presets[:1], key=lambda preset: len(set(preset.joints)))]
    numbers = [number for number, _ in find_numbered(raw.joints)]
    if numbers and numbers != list(range(first := min(numbers[0], 1), first + len(numbers))):
        return _list_subsets(numbers, declaration)
    count = len(numbers) or raw.values.shape[2]
    matches = [preset for preset in presets if len(preset.joints) == count]
    hinted = [p for name in raw.presets for p in PRESETS[name] if p in matches]
    if matches:
        return hinted or matches
    if not declaration.joints:
        raise InputError(f"its {count} joints have no names; list them in order: {JOINTS_HINT}")
    raise InputError(
        f"it has {count} joints, but {format_list(declaration.joint_counts)} are declared; omit "
        f"the option joints to have the skeleton detected, or list the names: {JOINTS_HINT}"
    )


def _select_named_joints(raw: RawClip) -> tuple[str, ...]:
    """Return the file's joints in order, with "" for what is probably not a joint."""
    names = standardize_joint_names(tuple(raw.joints))
    standard = tuple(name if name in PRESET_JOINTS else "" for name in names)
    standard_keys = [squash_name(raw.joints[i]) for i, name in enumerate(standard) if name]
    # A joint's rotation or velocity, and the points of a face mesh, are no joints of their own.
    own = [
        name
        for name in set(names) - set(standard)
        if not name[-1:].isdecimal() and not any(key in squash_name(name) for key in standard_keys)
    ]
    return names if raw.bones is not None or len(own) >= len(standard_keys) else standard


def _list_subsets(numbers: Sequence[int], declaration: Declaration) -> list[Preset]:
    """Return the readings of joints numbered 11, 12, 23, …, counted from 0 and from 1."""
    presets = declaration.presets if declaration.joints else ()
    subsets = [
        replace(preset, joints=tuple(preset.joints[number - first] for number in numbers))
        for preset in presets[:1]
        for first in (0, 1)
        if first <= numbers[0] and numbers[-1] - first < len(preset.joints)
    ]
    if len(set(numbers)) < len(numbers):
        raise InputError(f"two joints have the same number among {format_list(numbers, 12)}")
    if whole := [preset for preset in presets if len(preset.joints) == len(numbers)]:
        return whole
    if not subsets:
        raise InputError(
            f"its joints are numbered {format_list(numbers, 12)}; name the tracker's preset, as in "
            f"--set dataset.joints=mediapipe, or list their names: {JOINTS_HINT}"
        )
    return subsets
