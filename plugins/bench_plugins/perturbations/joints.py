"""Faults of the skeleton tracker. A lost joint becomes untracked; it is never set to zero."""

from copy import replace

import numpy as np

from bench_core import Clip, Perturbation
from bench_plugins.perturbations.projection import estimate_units_per_metre, shift_pixels

_LIMB_PARTS = (("elbow", "wrist", "hand", "hand_tip", "thumb"), ("knee", "ankle", "foot"))


class JointJitter(Perturbation):
    """Gaussian noise on each coordinate of each joint in each frame."""

    strengths = (0.01, 0.03, 0.05)
    unit = "m"

    def apply(self, clip: Clip, strength: float, random: np.random.Generator) -> Clip:
        deviation = strength * estimate_units_per_metre(clip)
        offsets = deviation * random.standard_normal(clip.positions.shape)
        return replace(clip, positions=clip.positions + offsets, pixels=shift_pixels(clip, offsets))


class JointLoss(Perturbation):
    """Random joints are untracked for the whole clip."""

    strengths = (10, 20, 30)
    unit = "% of joints"

    def apply(self, clip: Clip, strength: float, random: np.random.Generator) -> Clip:
        joint_count = len(clip.joints)
        lost_count = min(int(np.ceil(joint_count * strength / 100)), joint_count - 1)
        is_kept = random.permutation(joint_count) >= lost_count
        return replace(clip, tracked=clip.tracked & is_kept)


class LimbLoss(Perturbation):
    """One random arm or leg is untracked for a contiguous part of the clip."""

    strengths = (25, 50, 100)
    unit = "% of frames"

    def apply(self, clip: Clip, strength: float, random: np.random.Generator) -> Clip:
        limbs = _find_limbs(clip)
        limb = limbs[random.integers(len(limbs))]
        length = round(clip.frames * strength / 100)
        start = round(random.random() * (clip.frames - length))
        tracked = clip.tracked.copy()
        tracked[:, start : start + length, limb] = False
        return replace(clip, tracked=tracked)


def _find_limbs(clip: Clip) -> list[list[int]]:
    """Return each limb's joint indices. Without arms or legs, a limb is a branch of the graph."""
    limbs = [
        [clip.joints.index(name) for part in parts if (name := f"{side}_{part}") in clip.joints]
        for side in ("left", "right")
        for parts in _LIMB_PARTS
    ]
    if any(limbs):
        return list(filter(None, limbs))
    parents = {child: parent for parent, child in clip.bones}
    branch_counts = np.bincount(list(parents.values()), minlength=len(clip.joints))
    limbs = [[joint] for joint in range(len(clip.joints)) if branch_counts[joint] == 0]
    for limb in limbs:
        while (parent := parents.get(limb[-1])) in parents and branch_counts[parent] == 1:
            limb.append(parent)
    return limbs or [[0]]
