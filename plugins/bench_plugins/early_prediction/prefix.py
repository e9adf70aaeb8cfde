"""What PRJO and DPMM share: their joints, and the test for reusing per-frame results."""

from bench_core import Clip

#: The paper's body of 15 joints. A missing hand joint is replaced by the wrist.
JOINTS = (
    *("head", "shoulder_center", "spine"),
    *(
        f"{side}_{joint}"
        for side in ("left", "right")
        for joint in ("shoulder", "elbow", "hand", "hip", "knee", "ankle")
    ),
)
CITATION = "Real-time action prediction, Mathematical Problems in Engineering 2018, 8201509"


def is_pose_prefix(clip: Clip, length: int) -> bool:
    """Return whether the pose of `clip.cut(length)` is a prefix of the full clip's pose.

    It is not if the cut has another actor, or ends before a joint is first tracked.
    """
    tracked = clip.tracked[clip.actor]
    if not tracked[0].all() and (tracked[:length].any(axis=0) != tracked.any(axis=0)).any():
        return False
    return len(clip.positions) == 1 or clip.cut(length).actor == clip.actor
