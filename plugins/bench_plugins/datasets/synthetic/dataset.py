"""The `synthetic` dataset."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from bench_core import Clip, Dataset, FixedSubjects, Listing, Protocol, Record
from bench_plugins.datasets.joints import FLORENCE, KINECT_V1, KINECT_V2, project_points
from bench_plugins.datasets.synthetic.actions import get_action
from bench_plugins.datasets.synthetic.motion import (
    Person,
    compute_pose,
    generate_controls,
    to_camera_frame,
)

_JOINTS_BY_COUNT = {15: FLORENCE, 20: KINECT_V1, 25: KINECT_V2}
_JITTER_METRES, _GLITCH_METRES = 0.012, 0.08
_GLITCH_RATE = 0.02  # the fraction of joints


@dataclass
class Synthetic(Dataset):
    """Generated people with rendered depth; some classes differ only in what is held."""

    subjects: Annotated[int, Field(ge=2, le=1000, description="number of subjects")] = 10
    classes: Annotated[int, Field(ge=2, le=1000, description="number of actions")] = 16
    takes: Annotated[int, Field(ge=1, le=100, description="takes per subject and action")] = 2
    frames: Annotated[int, Field(ge=2, le=1000, description="typical frames per clip")] = 24
    joints: Annotated[Literal[15, 20, 25], Field(description="Florence, Kinect v1 or v2")] = 20
    depth: Annotated[bool, Field(description="render depth as well")] = True
    seed: Annotated[int, Field(ge=0, description="random seed")] = 0

    default_protocol = "cross-subject"
    reads_files = False
    synthetic = True
    units = "metres; depth in millimetres"

    def list(self, path: Path) -> Listing:
        names = [get_action(number).name for number in range(self.classes)]
        keys = product(range(self.classes), range(1, self.subjects + 1), range(1, self.takes + 1))
        records = [
            Record(
                f"a{number + 1:02}_s{subject:02}_e{take:02}",
                label=names[number],
                subject=str(subject),
                groups={"take": str(take)},
                detail=(number, subject, take),
            )
            for number, subject, take in keys
        ]
        return Listing(records, names)

    def load(self, record: Record) -> Clip:
        number, subject, take = record.detail
        action, person = get_action(number), Person.from_rng(self._make_rng(0, subject))
        style_rng = self._make_rng(1, subject, number)
        take_rng = self._make_rng(2, subject, number, take)
        frame_count = max(2, round(self.frames * take_rng.uniform(0.85, 1.15) / person.speed))
        key_poses = person.amplitude * action.key_poses
        controls = generate_controls(key_poses, frame_count, style_rng, take_rng)
        body = to_camera_frame(person.size * compute_pose(controls), take_rng)

        joints = _JOINTS_BY_COUNT[self.joints]
        is_glitch = take_rng.random((frame_count, len(joints), 1)) < _GLITCH_RATE
        noise_scale = np.where(is_glitch, _GLITCH_METRES, _JITTER_METRES)
        observed = body[:, [KINECT_V2.index(name) for name in joints]]
        observed += noise_scale * take_rng.standard_normal(observed.shape)

        def read_depth() -> np.ndarray:
            from bench_plugins.datasets.synthetic.render import render_depth

            rng = self._make_rng(3, subject, number, take)
            return render_depth(body, person.girth, action.held_object, rng)

        depth = read_depth if self.depth else None
        return Clip(observed, joints, pixels=project_points(observed), depth=depth)

    def protocols(self) -> Mapping[str, Protocol]:
        return {"cross-subject": FixedSubjects(tuple(range(1, self.subjects + 1, 2)))}

    def _make_rng(self, *stream: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *stream])
