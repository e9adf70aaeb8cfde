"""Finds a dataset's joints among those of one file."""

from collections.abc import Sequence
from functools import lru_cache

from bench_core import InputError, format_list
from bench_plugins.datasets.joint_names import (
    group_numbered_names,
    squash_name,
    standardize_joint_names,
)


@lru_cache(maxsize=256)
def select_joints(
    names: tuple[str, ...], count: int, joints: tuple[str, ...], slots: tuple[str, ...]
) -> list[int]:
    """Return the index in a file of each of `joints`: by name, else by number, else by position.

    Parameters
    ----------
    names : the file's names for its joints; empty if it has none
    count : how many joints the file has
    joints, slots : as in `Convention`

    Raises
    ------
    InputError
        If the file does not have those joints.
    """
    indices = find_by_name(names)
    missing = [joint for joint in joints if squash_name(joint) not in indices]
    if not missing:
        return [indices[squash_name(joint)] for joint in joints]
    order = [index for _, index in find_numbered(names)] or range(count)
    is_misplaced = any(
        indices.get(squash_name(joint), index) != index
        for joint, index in zip(slots, order, strict=False)
        if joint
    )
    if len(order) == len(slots) and not is_misplaced:
        return [order[slots.index(joint)] for joint in joints]
    if names and not find_numbered(names):
        raise InputError(
            f"the dataset's joints include {format_list(missing)}, which this file lacks; "
            f"it has {format_list(names, 8)}"
        )
    raise InputError(f"it has {len(order)} joints, but the dataset's skeleton has {len(slots)}")


def find_by_name(names: tuple[str, ...]) -> dict[str, int]:
    """Return each joint's index by its squashed standard name."""
    standard = {squash_name(name): i for i, name in enumerate(standardize_joint_names(names))}
    return {squash_name(name): index for index, name in enumerate(names)} | standard


def find_numbered(names: Sequence[str]) -> list[tuple[int, int]]:
    """Return the sorted (number, index) of the joints, if most are named like "joint7"."""
    entries = next(iter(group_numbered_names(names).values()), [])
    return entries if len(entries) >= len(names) / 2 else []
