"""Recognises what each column of a pose table holds, from its normalized name."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache

from bench_plugins.datasets.joint_names import group_numbered_names, is_standard_joint

_ID = r"(_?(id|index|idx|number|num|no|nr|name))?"
#: The names of each role, as regular expressions. The first column that matches has the role.
_ROLE_PATTERNS = {
    "frame": rf"frame{_ID}|frame_?count|frames|image_id",
    "time": r"t|(relative|elapsed|date|frame|device|system)?_?time(_?stamps?)?(_[a-z]+)?|seconds",
    "person": rf"(person|body|track|tracking|skeleton|individual|player|hand){_ID}"
    r"|user_?(id|index)|handedness|id",
    "joint": rf"(joint|landmark|keypoint|body_?part|marker|node|point|lm|kp)({_ID}|_?type)",
    "part": r"type|part|landmark_type",
    "label": rf"(label|class|action|activity|gesture|category|target|exercise|sign)({_ID}|_label)",
    "subject": rf"(subject|subj|participant|performer|actor|signer|volunteer){_ID}|user(_?name)?",
    "split": r"split",
}
_CLIP_PATTERN = re.compile(
    rf"(clip|video|sequence|seq|sample|recording|take|trial|repetition|rep|session|file){_ID}"
)
_CONFIDENCE_WORDS = (
    *("confidence", "conf", "visibility", "vis", "visible", "score", "likelihood"),
    *("confidence_level", "tracking_state", "trackingstate", "state", "tracked", "status"),
    *("probability", "prob", "c", "v", "s", "p"),
)
_UNIT = r"(?:_(?:m|cm|mm|px|pixels?|norm|normalized))?"
_COORDINATE_PATTERNS = (
    re.compile(rf"(?P<joint>.+?)_?(?P<axis>[xyz]){_UNIT}"),
    re.compile(r"(?P<axis>[xyz])_?(?P<joint>.+)"),
)
_POSITION_WORD = re.compile(r"^(?:position|pos)_|_?(?:position|coordinates?)$|_(?:pos|coord)$")
_PERSON_PREFIX = re.compile(r"((?:person|body|skeleton|individual|p)_?\d{1,3})_(.+)")
_MIN_NUMBERED_COLUMNS = 6


@dataclass(frozen=True)
class CoordinateColumn:
    """The columns of one joint of one person in a wide table."""

    #: The prefix that marks a person's columns, or "".
    person: str
    joint: str
    #: The column of "x", "y", "z" and the confidence "c", as far as they exist.
    channels: dict[str, str]


@lru_cache(maxsize=16)
def find_roles(names: tuple[str, ...]) -> dict[str, str]:
    """Return the column of each role, such as "frame", that the table has."""
    roles = {}
    for role, pattern in _ROLE_PATTERNS.items():
        matches = [name for name in names if re.fullmatch(pattern, name)]
        # A name says more than a number does, and "id" could mean anything.
        best = "joint_name" if role == "joint" else role
        matches.sort(key=lambda name: (name != best, name == "id", not name.endswith("name")))
        if matches:
            roles[role] = matches[0]
    return roles


def find_clip_columns(names: Collection[str]) -> list[str]:
    """Return the columns that together identify a recording."""
    return [name for name in names if _CLIP_PATTERN.fullmatch(name)]


def find_long_channels(names: Sequence[str]) -> dict[str, str]:
    """Return the columns of x, y, z and confidence if the table has a row for each joint."""
    channels = {
        axis: name
        for axis in "xyz"
        for name in reversed(names)
        if re.fullmatch(rf"(?:pos(?:ition)?_?)?{axis}(?:_pos|_coord)?{_UNIT}", name)
    }
    if not {"x", "y"} <= channels.keys() or "joint" not in find_roles(tuple(names)):
        return {}
    confidence = next((word for word in _CONFIDENCE_WORDS if word in names), None)
    return channels | ({"c": confidence} if confidence else {})


@lru_cache(maxsize=16)
def find_coordinate_columns(names: tuple[str, ...]) -> list[CoordinateColumn]:
    """Return the joints of a wide table that have columns for at least two axes."""
    axes_by_joint: dict[str, dict[str, str]] = defaultdict(dict)
    for pattern in _COORDINATE_PATTERNS:
        for match in filter(None, map(pattern.fullmatch, names)):
            axes_by_joint[match["joint"]].setdefault(match["axis"], match[0])
    by_squashed_name = {name.replace("_", ""): name for name in names}
    columns = []
    for written, channels in axes_by_joint.items():
        if len(channels) < 2:
            continue
        joint = _POSITION_WORD.sub("", written) or written
        key = joint.replace("_", "")
        spellings = (text for w in _CONFIDENCE_WORDS for text in (key + w, w + key))
        matches = (by_squashed_name.get(text.replace("_", "")) for text in spellings)
        if confidence := next(filter(None, matches), None):
            channels["c"] = confidence
        prefix = _PERSON_PREFIX.fullmatch(joint)
        person, joint = prefix.groups() if prefix else ("", joint)
        columns.append(CoordinateColumn(person, joint, channels))
    return columns


def find_numbered_columns(names: Sequence[str]) -> list[str]:
    """Return columns such as f0, f1, … or 0, 1, …, in the order of their numbers."""
    entries = next(iter(group_numbered_names(names).values()), [])
    return [names[index] for _, index in entries] if len(entries) >= _MIN_NUMBERED_COLUMNS else []


def has_joint_headings(names: Sequence[str]) -> bool:
    return sum(map(is_standard_joint, names)) >= 3


def is_pose_header(names: Sequence[str]) -> bool:
    """Return whether a row with these normalized cells is the header of a pose table."""
    words = tuple(name for name in names if name[:1].isalpha() or name[-1:].isalpha())
    return bool(
        "scorer" in names
        or find_coordinate_columns(words)
        or find_long_channels(words)
        or has_joint_headings(words)
        or find_numbered_columns(words)
    )
