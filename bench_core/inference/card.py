"""A saved model's metadata, and the conversion of a clip to the skeleton that it declares."""

from collections.abc import Iterator, Mapping
from copy import replace
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field

from bench_core.api.clip import Clip
from bench_core.api.skeleton import get_joint_mapping, is_joint_available
from bench_core.errors import InputError, format_list

MAX_WINDOW = 1_000


class ModelCard(BaseModel):
    """A model's metadata, and its requirements on a clip."""

    method: str
    #: The method with all its options, including the selected hyper-parameters.
    config: dict[str, Any]
    #: The options of the training dataset, by the name of its plugin.
    dataset: dict[str, dict[str, Any]]
    #: Further options that the dataset inferred from the training files, such as their unit.
    detected_options: dict[str, Any]
    synthetic: bool
    classes: list[str]
    joints: list[str]
    #: The (parent, child) joint names of the training skeleton; None for the standard graph.
    bones: list[tuple[str, str]] | None
    planar: bool
    #: 2 if the method describes the actor's partner as well.
    person_count: int
    #: "plausibility" is the rule of `Clip.actor`. "tracking" selects the person with the most
    #: tracked joints and, among equals, the most motion.
    actor_rule: Literal["plausibility", "tracking"]
    #: Whether a stream's frames are as in the training dataset's files, or in `Clip` coordinates.
    frame_format: Literal["dataset", "clip"]
    #: The number of frames that a stream classifies.
    window: int = Field(ge=1, le=MAX_WINDOW)
    training_clips: int
    validation_accuracy: float | None
    versions: dict[str, str]


def get_member_configs(config: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Return the configuration of each member of an ensemble; none for any other method."""
    return [member for entry in config.get("ensemble", ()) for member in entry.values()]


def iter_steps(config: Mapping[str, Any], group: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield (name, options) for the "features" or "learners" of a method and of its members."""
    for step in config.get(group, ()):
        yield from step.items()
    for member in get_member_configs(config):
        yield from iter_steps(member, group)


def conform_clip(clip: Clip, card: ModelCard) -> Clip:
    """Return the clip with the joints, bones and actor that the model was trained with."""
    clip = replace(select_model_joints(clip, card), bones=card.bones)
    return pin_actor(clip, card)


def pin_actor(clip: Clip, card: ModelCard) -> Clip:
    """Return the clip with the actor that `card.actor_rule` selects."""
    if card.actor_rule == "tracking" and len(clip.positions) > 1:
        return replace(clip, actor=_select_actor_by_tracking(clip))
    return clip


def select_model_joints(clip: Clip, card: ModelCard) -> Clip:
    """Return the clip with exactly `card.joints`, deriving standard joints as `Clip.pose` does.

    A derived joint is tracked in the frames in which all its source joints are.
    """
    if missing := [joint for joint in card.joints if not is_joint_available(clip.joints, joint)]:
        raise InputError(f"the clip lacks joints that the model needs: {format_list(missing, 30)}")
    if clip.planar != card.planar:
        expected, actual = (2, 3) if card.planar else (3, 2)
        raise InputError(f"the model needs {expected}D skeletons, got a {actual}D skeleton")
    if list(clip.joints) == card.joints:
        return clip
    mapping = get_joint_mapping(clip.joints, tuple(card.joints))
    is_source = (mapping > 0).T
    pixels = None
    if clip.pixels is not None:
        is_finite = np.isfinite(clip.pixels).all(axis=3)
        pixels = mapping @ np.where(is_finite[..., None], clip.pixels, 0)
        pixels[~is_finite @ is_source] = np.nan
    return replace(
        clip,
        positions=mapping @ clip.positions,
        joints=card.joints,
        tracked=~(~clip.tracked @ is_source),
        pixels=pixels,
    )


def _select_actor_by_tracking(clip: Clip) -> int:
    is_step_tracked = clip.tracked[:, 1:] & clip.tracked[:, :-1]
    step_lengths = np.linalg.norm(np.diff(clip.positions, axis=1), axis=3)
    motion = (step_lengths * is_step_tracked).sum(axis=(1, 2))
    return int(np.lexsort((-motion, -clip.tracked.sum(axis=(1, 2))))[0])
