"""NTU RGB+D's `.skeleton` files, under any name."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bench_core import PoseFormat, RawClip
from bench_plugins.datasets.io.ntu_skeleton import read_ntu_bodies
from bench_plugins.datasets.joints import KINECT_V2


class NtuSkeleton(PoseFormat):
    suffixes = (".skeleton",)

    def read_clips(self, path: Path, joint_counts: Sequence[int]) -> Sequence[RawClip]:
        bodies, body_counts, track_ids = read_ntu_bodies(path)
        counts = np.array(body_counts or [0])
        empty_frames = np.flatnonzero(counts == 0)
        placeholders = np.full((len(empty_frames), len(KINECT_V2), 4), np.nan)
        clip = RawClip.from_detections(
            np.concatenate([bodies[..., [0, 1, 2, 11]], placeholders]),
            np.concatenate([np.repeat(np.arange(len(counts)), counts), empty_frames]),
            track_ids + [""] * len(empty_frames),
            channels="xyzc",
            joints=KINECT_V2,
            presets=["kinect-v2"],
        )
        return [clip]
