"""What each pose tracker writes: its joints in order, its unit and axes, and its depth camera."""

from dataclasses import dataclass, replace
from typing import Literal

from bench_plugins.datasets.joints import (
    KINECT_V1,
    KINECT_V1_FOCAL,
    KINECT_V1_IMAGE,
    KINECT_V2,
    KINECT_V2_FOCAL,
    make_limb_joints,
    make_paired_joints,
    make_side_joints,
)

Unit = Literal["m", "cm", "mm", "in"]
Axes = Literal["y-up", "y-down", "z-up"]
METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
#: Each finger's joints, from the palm to the tip.
FINGERS = {
    "thumb": ("cmc", "mcp", "ip", "tip"),
    **dict.fromkeys(("index", "middle", "ring", "pinky"), ("mcp", "pip", "dip", "tip")),
}


@dataclass(frozen=True)
class Preset:
    name: str = ""
    #: In the tracker's order. "" is a point that is not used, such as one of a face mesh.
    joints: tuple[str, ...] = ()
    unit: Unit = "m"
    axes: Axes | None = None
    #: With 2, a joint's third value is normally a confidence.
    dimensions: int = 3
    focal: float | None = None
    #: The depth image's (columns, rows).
    image: tuple[int, int] | None = None


def make_hand_joints(side: str, root: str) -> tuple[str, ...]:
    """Return the 21 joints of the MediaPipe and OpenPose hand. `side` may be ""."""
    names = (f"{side}_{finger}_{part}" for finger, parts in FINGERS.items() for part in parts)
    return (root, *(name.removeprefix("_") for name in names))


def _make_right_first(*parts: str) -> tuple[str, ...]:
    return make_side_joints("right", *parts) + make_side_joints("left", *parts)


def _make_image_preset(name: str, joints: tuple[str, ...]) -> Preset:
    return Preset(name, joints, axes="y-down", dimensions=2)


def _append_joints(preset: Preset, *parts: tuple[str, ...]) -> Preset:
    return replace(preset, joints=sum(parts, preset.joints))


_ARM, _LEG = ("shoulder", "elbow", "wrist"), ("hip", "knee", "ankle")
_FEET = make_limb_joints("foot", "small_toe", "heel")
_RIGHT_FIRST_FACE = ("right_eye", "left_eye", "right_ear", "left_ear")
HAND_JOINTS = make_hand_joints("left", "left_hand") + make_hand_joints("right", "right_hand")
_FACE_MESH, _FACE_OUTLINE = ("",) * 468, ("",) * 68
_AZURE_KINECT = (
    *("hip_center", "spine", "spine_chest", "neck"),
    *make_limb_joints("clavicle", *_ARM, "hand", "hand_tip", "thumb"),
    *make_limb_joints(*_LEG, "foot"),
    *("head", "nose"),
    *make_limb_joints("eye", "ear"),
)
MEDIAPIPE = (
    "nose",
    *make_limb_joints("eye_inner", "eye", "eye_outer"),
    *make_paired_joints("ear", "mouth", *_ARM, "pinky", "index", "thumb", *_LEG, "heel", "foot"),
)
_COCO = ("nose", *make_paired_joints("eye", "ear", *_ARM, *_LEG))
_HALPE = (*_COCO, "head", "neck", "hip_center", *make_paired_joints("foot", "small_toe", "heel"))
_OPENPOSE_ARMS, _OPENPOSE_LEGS = _make_right_first(*_ARM), _make_right_first(*_LEG)
_H36M = (
    *("hip_center", *_OPENPOSE_LEGS, "spine", "shoulder_center", "neck", "head"),
    *make_limb_joints(*_ARM),
)
_MPII = (
    *make_side_joints("right", *_LEG[::-1]),
    *make_side_joints("left", *_LEG),
    *("hip_center", "shoulder_center", "neck", "head"),
    *make_side_joints("right", *_ARM[::-1]),
    *make_side_joints("left", *_ARM),
)
_OPENNI = (
    *("head", "neck", "spine"),
    *make_limb_joints("shoulder", "elbow", "hand"),
    *make_limb_joints("hip", "knee", "foot"),
)

_mediapipe = Preset("mediapipe", MEDIAPIPE, axes="y-down")
_holistic = [
    _append_joints(replace(_mediapipe, name="mediapipe-holistic"), *parts)
    for parts in ([_FACE_MESH, HAND_JOINTS], [HAND_JOINTS], [_FACE_MESH])
]
_body25 = _make_image_preset(
    "openpose-body25",
    ("nose", "neck", *_OPENPOSE_ARMS, "hip_center", *_OPENPOSE_LEGS, *_RIGHT_FIRST_FACE, *_FEET),
)
_body25b = _make_image_preset("openpose-body25b", (*_COCO, "neck", "head", *_FEET))
_body18 = _make_image_preset(
    "openpose-coco", ("nose", "neck", *_OPENPOSE_ARMS, *_OPENPOSE_LEGS, *_RIGHT_FIRST_FACE)
)
_openpose = [
    *(_body25, _body25b, _body18),
    _make_image_preset("openpose-mpi", ("head", "neck", *_OPENPOSE_ARMS, *_OPENPOSE_LEGS, "spine")),
    *(_append_joints(body, HAND_JOINTS) for body in (_body25, _body25b, _body18)),
]
_halpe = _make_image_preset("halpe", _HALPE)
_two_hands = make_hand_joints("left", "left_wrist") + make_hand_joints("right", "right_wrist")

#: Every joint order, with the commoner first.
ALL_PRESETS = (
    Preset("kinect-v1", KINECT_V1, axes="y-up", focal=KINECT_V1_FOCAL, image=KINECT_V1_IMAGE),
    Preset("kinect-v2", KINECT_V2, axes="y-up", focal=KINECT_V2_FOCAL, image=(512, 424)),
    Preset("azure-kinect", _AZURE_KINECT, "mm", "y-down", focal=504.0, image=(640, 576)),
    _mediapipe,
    _make_image_preset("coco", _COCO),
    Preset("hand", make_hand_joints("", "wrist"), axes="y-down"),
    Preset("two-hands", _two_hands, axes="y-down"),
    *_holistic,
    *_openpose,
    _halpe,
    _append_joints(_halpe, _FACE_OUTLINE, HAND_JOINTS),
    _make_image_preset("coco-wholebody", _COCO + _FEET + _FACE_OUTLINE + HAND_JOINTS),
    Preset("h36m", _H36M),
    _make_image_preset("mpii", _MPII),
    Preset("openni", _OPENNI, "mm", "y-up"),
)
#: The joint orders that each value of the `joints` option allows.
PRESETS = {
    name: [preset for preset in ALL_PRESETS if preset.name == name]
    for name in (preset.name for preset in ALL_PRESETS)
} | {"mediapipe": [_mediapipe, *_holistic], "openpose": _openpose}
PRESET_JOINTS = tuple(dict.fromkeys(j for preset in ALL_PRESETS for j in preset.joints if j))
