"""Checks for the plugins that map a clip to a clip: augmentations and perturbations."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from bench_core.api.clip import Clip
from bench_core.devtools.checks import fixtures
from bench_core.devtools.checks.clips import ClipChecks, copy_arrays
from bench_core.devtools.checks.results import are_close, are_equal, assert_contract

_SEVERITY_COUNT = 3


class TransformChecks(ClipChecks):
    @abstractmethod
    def apply_plugin(self, plugin: Any, clip: Clip) -> list[Any]:
        """Return each output of `plugin.apply` that the harness would request for the clip."""

    def process_clips(self, clips: Sequence[Clip]) -> list[np.ndarray]:
        plugin, arrays = self.config.build_plugin(), []
        for clip in clips:
            for output in self.apply_plugin(plugin, clip):
                _validate_output(output, clip)
                arrays += copy_arrays(output)
        return arrays

    def check_shapes(self) -> None:
        self.process_clips(self.clips[:1])
        if "depth" not in self.config.tags.needs:
            self.process_clips([self.clips[0].without_depth()])

    def check_determinism(self) -> None:
        first, second = (self.process_clips(self.clips[:2]) for _ in range(2))
        assert_contract(
            are_equal(first, second),
            "apply must be deterministic given its arguments, because its output is cached",
        )

    def check_inputs_unmodified(self) -> None:
        clip = fixtures.copy_frames(self.clips[0])
        original = copy_arrays(clip)
        self.process_clips([clip])
        assert_contract(are_equal(copy_arrays(clip), original), "apply modified its input clip")

    def check_clips_independent(self) -> None:
        single, batch = self.process_clips(self.clips[1:2]), self.process_clips(self.clips[:2])
        assert_contract(
            are_equal(batch[-len(single) :], single), "the output depends on the preceding clip"
        )


class AugmentationChecks(TransformChecks):
    def apply_plugin(self, plugin: Any, clip: Clip) -> list[Any]:
        output = plugin.apply(clip)
        if isinstance(output, Clip) and clip.tracked.any():
            assert_contract(output.tracked.any(), "apply returned no finite, tracked joint")
        return [output]


class PerturbationChecks(TransformChecks):
    def apply_plugin(self, plugin: Any, clip: Clip) -> list[Any]:
        strengths = self.config.tags.strengths
        assert_contract(
            len(strengths) == _SEVERITY_COUNT,
            f"`strengths` must have {_SEVERITY_COUNT} values, got {strengths!r}",
        )
        return [plugin.apply(clip, strength, np.random.default_rng(0)) for strength in strengths]

    def check_zero_strength(self) -> None:
        output = self.config.build_plugin().apply(self.clips[0], 0, np.random.default_rng(0))
        assert_contract(
            are_close(copy_arrays(output)[1:], copy_arrays(self.clips[0])[1:]),
            "apply changed the clip at strength 0",
        )

    def check_changes_skeleton(self) -> None:
        clip = self.clips[0]
        for output in self.apply_plugin(self.config.build_plugin(), clip):
            assert_contract(
                self.config.tags.changes_skeleton
                or are_equal([output.positions, output.tracked], [clip.positions, clip.tracked]),
                "apply changed the skeleton, although `changes_skeleton` is False",
            )


def _validate_output(output: Any, clip: Clip) -> None:
    assert_contract(isinstance(output, Clip), f"apply must return a Clip, got {output!r:.60}")
    assert_contract(output.joints == clip.joints, "apply must keep the joints' names and order")
    assert_contract(output.planar == clip.planar, f"apply must keep planar={clip.planar}")
    assert_contract(output.has_depth == clip.has_depth, "apply must keep the clip's depth")
