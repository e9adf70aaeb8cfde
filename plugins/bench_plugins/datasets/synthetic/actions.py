"""The synthetic actions: their key poses and held objects."""

from dataclasses import dataclass

import numpy as np

#: The degrees of freedom of a pose. Hands and feet move from rest by (right, up, forward) metres;
#: the trunk is (bend in radians, crouch in metres, sideways lean in radians).
CONTROLS = ("right_hand", "left_hand", "right_foot", "left_foot", "trunk")


@dataclass(frozen=True, eq=False)
class Action:
    name: str
    #: (key poses, controls, 3), interpolated in order, starting and ending at the rest pose.
    key_poses: np.ndarray
    held_object: str | None = None


def _build_key_poses(**trajectories: list[tuple[float, float, float]]) -> np.ndarray:
    key_poses = np.zeros((max(map(len, trajectories.values())), len(CONTROLS), 3))
    for control, path in trajectories.items():
        key_poses[:, CONTROLS.index(control)] = path
    return key_poses


_TO_FACE = _build_key_poses(right_hand=[(-0.05, 0.4, 0.3), (-0.1, 0.66, 0.22), (-0.1, 0.66, 0.22)])
_IN_FRONT = _build_key_poses(right_hand=[(-0.04, 0.3, 0.32)] * 3, left_hand=[(0.04, 0.3, 0.32)] * 3)

# Actions with the same key poses differ only in the depth video.
_NAMED_ACTIONS = (
    Action("wave", _build_key_poses(right_hand=[(0.3, 0.75, 0.2), (0.0, 0.8, 0.2)] * 2)),
    Action("kick", _build_key_poses(right_foot=[(0.0, 0.15, -0.15), (0.0, 0.3, 0.5)])),
    Action("drink", _TO_FACE, "bottle"),
    Action("touch face", _TO_FACE),
    Action("read", _IN_FRONT, "book"),
    Action("rub hands", _IN_FRONT),
    Action(
        "punch",
        _build_key_poses(right_hand=[(0.0, 0.45, 0.15), (-0.05, 0.55, 0.55), (0.0, 0.45, 0.15)]),
    ),
    Action(
        "throw",
        _build_key_poses(right_hand=[(0.08, 0.7, 0.05), (0.0, 0.65, 0.45), (-0.05, 0.3, 0.4)]),
    ),
    Action("hold ball", _IN_FRONT, "ball"),
    Action(
        "draw circle",
        _build_key_poses(
            right_hand=[(-0.15, 0.55, 0.4), (0.05, 0.78, 0.4), (0.25, 0.55, 0.4), (0, 0.3, 0.4)]
        ),
    ),
    Action("bow", _build_key_poses(trunk=[(0.55, 0.04, 0.0)] * 2)),
    Action("crouch", _build_key_poses(trunk=[(0.35, 0.16, 0.0)] * 2)),
    Action("phone", _TO_FACE, "phone"),
    Action("hold tablet", _IN_FRONT, "tablet"),
    Action(
        "catch",
        _build_key_poses(right_hand=[(0.05, 0.55, 0.25), (0.0, 0.62, 0.5), (0.0, 0.4, 0.25)]),
    ),
    Action("wipe", _build_key_poses(right_hand=[(0.22, 0.68, 0.28), (0.02, 0.7, 0.28)] * 2)),
)


def get_action(number: int) -> Action:
    """Return the action with this 0-based number. Random gestures follow the named actions."""
    if number < len(_NAMED_ACTIONS):
        return _NAMED_ACTIONS[number]
    rng = np.random.default_rng(number)
    key_poses = np.zeros((3, len(CONTROLS), 3))
    hands = [[0], [1], [0, 1]][number % 3]
    key_poses[:, hands] = rng.uniform((-0.25, 0.15, 0.05), (0.25, 0.85, 0.5), (3, len(hands), 3))
    return Action(f"gesture {number + 1}", key_poses)
