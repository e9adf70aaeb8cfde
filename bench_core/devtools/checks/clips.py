"""Checks for plugins that take clips: they accept any valid clip and do not modify it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from bench_core.api.clip import Clip
from bench_core.devtools.checks import fixtures
from bench_core.devtools.checks.results import (
    CheckSkippedError,
    annotate_input,
)
from bench_core.errors import InputError
from bench_core.plugins.plugin_config import PluginConfig

TRAIN_CLIP_COUNT, TEST_CLIP_COUNT = 9, 3


def copy_arrays(clip: Clip) -> list[np.ndarray]:
    """Return a copy of each array in the clip."""
    pixels = [] if clip.pixels is None else [np.nan_to_num(clip.pixels)]
    depth = [clip.depth] if clip.has_depth else []
    return [np.array(x) for x in (clip.joints, clip.positions, clip.tracked, *pixels, *depth)]


class ClipChecks(ABC):
    def __init__(self, config: PluginConfig) -> None:
        self.config = config

    @abstractmethod
    def process_clips(self, clips: Sequence[Clip]) -> object:
        """Run the plugin on clips that share a skeleton, and raise if the output is invalid."""

    def process_test_clip(self, clip: Clip) -> object:
        """`process_clips` for one additional clip with the skeleton of `self.clips`."""
        return self.process_clips([clip])

    def probe_skeleton(self, clip: Clip) -> object:
        """Run the plugin just far enough to raise `InputError` for a missing joint."""
        return self.process_clips([clip])

    @cached_property
    def clips(self) -> list[Clip]:
        """Clips with 20 joints, or with 25 if the plugin requires one of the other five."""
        clip_count = TRAIN_CLIP_COUNT + TEST_CLIP_COUNT
        clips = fixtures.make_sample_clips(clip_count)
        try:
            self.probe_skeleton(clips[0])
        except InputError:
            return fixtures.make_sample_clips(clip_count, joint_count=25)
        return clips

    def check_short_clips(self) -> None:
        for frame_count in (1, 2, 3):
            with annotate_input(f"a clip of {frame_count} frame{'s' if frame_count > 1 else ''}"):
                self.process_test_clip(self.clips[0].cut(frame_count))

    def check_incomplete_tracking(self) -> None:
        clip = self.clips[0]
        variants = {
            "gaps in tracking": fixtures.add_tracking_gaps(clip),
            "a joint that is never tracked": fixtures.copy_frames(clip, untracked=np.s_[:, -1]),
            "a clip in which nobody is tracked": fixtures.copy_frames(clip, untracked=np.s_[:]),
            "two people": fixtures.add_bystander(clip),
        }
        for description, variant in variants.items():
            with annotate_input(description):
                self.process_test_clip(variant)

    def check_other_skeletons(self) -> None:
        variants = {
            f"{joint_count} joints": fixtures.make_sample_clips(TRAIN_CLIP_COUNT, joint_count)
            for joint_count in (15, 25)
        }
        if "3d" not in self.config.tags.needs:
            train_clips = self.clips[:TRAIN_CLIP_COUNT]
            variants["2D skeletons"] = list(map(fixtures.project_to_2d, train_clips))
        rejections = []
        for description, clips in variants.items():
            try:
                with annotate_input(description):
                    self.process_clips(clips)
            except InputError as error:  # the contract allows rejecting a skeleton
                rejections.append(f"it rejects {description}: {str(error).partition(';')[0]}")
        if rejections:
            raise CheckSkippedError("; ".join(rejections))
