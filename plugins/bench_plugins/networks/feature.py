"""The input of networks: every joint of one or two people, in every frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from bench_core import Clip, Feature
from bench_plugins.preprocessing.people import PersonCount
from bench_plugins.preprocessing.skeleton import Removal, normalize_pose, rotate_about_y


def normalize_people(
    clip: Clip, joints: Sequence[str] | None, person_count: int, align: bool = True
) -> np.ndarray:
    """Remove the position, size and heading of one person, or of two people together.

    A pair is centred on its midpoint, and turned by at most a quarter turn so that the line between
    the two lies along x. The result for either person does not depend on who is the actor.

    Parameters
    ----------
    clip : Clip
    joints : sequence of str or None
        Joint names, or None for all joints of the clip.
    person_count : int
        1 or 2. A missing second person is all zero.
    align : bool
        Whether to remove the heading. A 2D skeleton is never turned.

    Returns
    -------
    float32 ndarray of shape (frames, person_count, joints, 3)
        Metres, on a body of typical size.
    """
    if person_count == 1 or len(clip.people) == 1:
        heading: Removal = "clip" if align else "none"
        pose = normalize_pose(clip, joints, position="clip", heading=heading).pose
        return np.stack([pose, np.zeros_like(pose)][:person_count], axis=1)
    people = [normalize_pose(clip.select_person(person)) for person in range(2)]
    first, second = (np.median(person.origin, axis=0) for person in people)
    poses = np.stack([clip.pose(joints, person=person) for person in range(2)], axis=1)
    poses -= (first + second) / 2
    if align and not clip.planar:
        x, _, z = second - first
        poses = rotate_about_y(poses.reshape(len(poses), -1, 3), -np.arctan(z / (x or 1e-9)))
    size = np.float32(np.mean([person.size for person in people]))
    return poses.reshape(len(poses), 2, -1, 3) / size


@dataclass
class JointPositions(Feature):
    """The normalised coordinates of all joints in every frame, for the `torch` learner."""

    align: Annotated[bool, Field(description="Turn every clip to a common heading.")] = True
    person_count: PersonCount = None

    yields = "sequence"

    def describe(self, clip: Clip) -> np.ndarray:
        poses = normalize_people(clip, None, self.person_count or 1, self.align)
        return poses[..., : 2 if clip.planar else 3].reshape(len(poses), -1)
