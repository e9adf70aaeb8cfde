"""How the numbers in a dataset's files are to be read."""

import json
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import Literal

from pydantic import TypeAdapter, ValidationError

from bench_core import InputError
from bench_plugins.datasets.presets import Axes

#: "channels-first" is ST-GCN's (values, frames, joints, people); "axis-major" has every x before
#: every y in a flat row; "offsets" has each joint relative to its parent.
Arrangement = Literal["plain", "channels-first", "axis-major", "offsets"]
DEFAULT_MIN_CONFIDENCE = 0.1


@dataclass(frozen=True)
class Convention:
    """What was declared or detected. Saved models store it, so its fields are a format."""

    #: The clips' joints.
    joints: tuple[str, ...]
    #: The joint at each index of a file that names none; "" for one that is not used.
    slots: tuple[str, ...]
    #: The same for a frame of a stream: the order of the files' own columns.
    frame_slots: tuple[str, ...] = ()
    bones: tuple[tuple[str, str], ...] | None = None
    arrangement: Arrangement = "plain"
    dimensions: int = 3
    #: Whether a joint's third value is a confidence, in a file that does not say.
    has_third_confidence: bool = False
    min_confidence: float = DEFAULT_MIN_CONFIDENCE
    #: Joints whose confidence the tracker does not fill in.
    unscored_joints: tuple[str, ...] = ()
    #: "pixels" and "fractions" are positions in an image, where (0, 0) marks a hidden joint.
    space: Literal["world", "pixels", "fractions"] = "world"
    #: Whether a joint at the world's origin is always tracked, as for models of format 1.
    keeps_origin: bool = False
    axes: Axes = "y-up"
    #: For 3D joints. Fractions are first multiplied by `image`.
    metres_per_unit: float = 1.0
    #: Whether to mirror the body on the way to y-up, as models of format 1 were trained.
    is_reflected: bool = False
    focal: float | None = None
    #: (columns, rows)
    image: tuple[int, int] | None = None

    def to_json(self) -> str:
        return json.dumps(asdict(self))


@lru_cache(maxsize=8)
def parse_convention(text: str) -> Convention:
    """Invert `Convention.to_json`."""
    try:
        return TypeAdapter(Convention).validate_json(text)
    except ValidationError as error:
        raise InputError(f"the option pinned is invalid: {error.errors()[0]['msg']}") from None
