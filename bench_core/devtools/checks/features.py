"""Checks for features."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from bench_core.api.clip import Clip
from bench_core.api.feature import Feature
from bench_core.descriptors.encoder import Rows, encode_descriptors, fit_encoder
from bench_core.descriptors.variants import restrict_clip, validate_descriptor
from bench_core.devtools.checks import fixtures
from bench_core.devtools.checks.clips import TRAIN_CLIP_COUNT, ClipChecks, copy_arrays
from bench_core.devtools.checks.results import (
    annotate_input,
    are_close,
    are_equal,
    assert_contract,
)
from bench_core.evaluation.worker_state import seed_global_generators

_STREAM_WINDOW = 5


class FeatureChecks(ClipChecks):
    def check_shapes_and_layout(self) -> None:
        for clip in self.clips[TRAIN_CLIP_COUNT:]:
            self.process_test_clip(clip)

    def check_determinism(self) -> None:
        assert_contract(
            are_equal(self._describe_clips(self.clips), self._descriptors),
            "describe must be deterministic, because its output is cached; "
            "draw random numbers in the encoder",
        )
        second_encoder, _ = self.process_clips(self.clips[:TRAIN_CLIP_COUNT])
        assert_contract(
            are_equal(*map(self._encode_test_clips, (second_encoder, self._encoder))),
            "two encoders with the same seed differ; draw all random numbers from `random_state`",
        )

    def check_inputs_unmodified(self) -> None:
        feature = self.config.build_plugin()
        clip = restrict_clip(feature, fixtures.copy_frames(self.clips[0]))
        original = copy_arrays(clip)
        feature.describe(clip)
        assert_contract(are_equal(copy_arrays(clip), original), "describe modified its input clip")
        if self._encoder is not None:
            descriptors = self._descriptors
            is_vector = descriptors[0].ndim == 1
            batch = np.stack(descriptors) if is_vector else list(map(np.array, descriptors))
            self._encoder.transform(batch)
            assert_contract(are_equal(list(batch), descriptors), "the encoder modified its input")

    def check_clips_independent(self) -> None:
        assert_contract(
            are_equal(self._describe_clips(self.clips[2::-1]), self._descriptors[2::-1]),
            "a descriptor depends on the preceding clips",
        )
        feature = self.config.build_plugin()
        single_rows = [
            encode_descriptors(feature, self._encoder, [descriptor])[0]
            for descriptor in self._descriptors[TRAIN_CLIP_COUNT:]
        ]
        assert_contract(
            are_close(single_rows, self._encode_test_clips(self._encoder)),
            "a test clip's encoding depends on the other test clips; compute statistics in `fit`",
        )

    def check_prefixes_agree_with_describe(self) -> None:
        feature = self.config.build_plugin()
        for clip in self._get_clips_if_overridden("describe_prefixes"):
            lengths = [1, 2, 2, 4, 7, 9, clip.frames]
            descriptors = feature.describe_prefixes(clip, lengths)
            assert_contract(
                len(descriptors) == len(lengths),
                f"describe_prefixes returned {len(descriptors)} arrays for {len(lengths)} lengths",
            )
            for length, descriptor in zip(lengths, descriptors, strict=True):
                expected = feature.describe(clip.cut(length))
                assert_contract(
                    are_close([validate_descriptor(descriptor)], [expected]),
                    f"describe_prefixes differs from describe at length {length}; "
                    "it may depend on later frames",
                )

    def check_follow_agrees_with_describe(self) -> None:
        feature = self.config.build_plugin()
        for clip in self._get_clips_if_overridden("follow"):
            describe_window = feature.follow()
            for end in range(1, clip.frames + 1):
                window = fixtures.copy_frames(clip, slice(max(end - _STREAM_WINDOW, 0), end))
                descriptor = validate_descriptor(describe_window(window))
                assert_contract(
                    are_close([descriptor], [feature.describe(window)]),
                    f"follow differs from describe at frame {end}, "
                    f"with a window of {_STREAM_WINDOW} frames",
                )

    def check_encoder_options(self) -> None:
        for name in self.config.tags.encoder_options:
            assert_contract(
                name in self.config.options, f"`encoder_options` lists {name!r}, which is no option"
            )
            feature = self.config.build_plugin()
            object.__setattr__(feature, name, NotImplemented)
            with annotate_input(f"no value for {name!r}, which is listed in `encoder_options`"):
                descriptor = feature.describe(restrict_clip(feature, self.clips[0]))
                assert_contract(
                    are_equal([descriptor], self._descriptors[:1]), "the descriptor changed"
                )

    def process_clips(self, clips: Sequence[Clip]) -> tuple[Any, Rows]:
        feature = self.config.build_plugin()
        descriptors = self._describe_clips(clips)
        seed_global_generators(0)
        encoder, rows = fit_encoder(feature, descriptors, seed=0)
        assert_contract(
            len(rows) == len(clips), f"the encoder returned {len(rows)} rows for {len(clips)} clips"
        )
        widths = sorted({row.shape[-1] for row in rows})
        assert_contract(len(widths) == 1, f"the values per frame differ between clips: {widths}")
        if self.config.tags.yields == "vector":
            column_count = len(feature.layout(clips[0].joints, widths[0]))
            assert_contract(
                column_count == widths[0],
                f"the layout has {column_count} columns, expected {widths[0]}",
            )
        return encoder, rows

    def process_test_clip(self, clip: Clip) -> None:
        encoder, train_rows = self._encoder_and_rows
        descriptors = self._describe_clips([clip])
        (row,) = encode_descriptors(self.config.build_plugin(), encoder, descriptors)
        width, expected_width = row.shape[-1], train_rows[0].shape[-1]
        assert_contract(len(row), "the sequence is empty")
        assert_contract(
            width == expected_width,
            f"it yields {width} values, but {expected_width} for the training clips",
        )

    def probe_skeleton(self, clip: Clip) -> object:
        return self._describe_clips([clip])

    @cached_property
    def _descriptors(self) -> list[np.ndarray]:
        return self._describe_clips(self.clips)

    @cached_property
    def _encoder_and_rows(self) -> tuple[Any, Rows]:
        return self.process_clips(self.clips[:TRAIN_CLIP_COUNT])

    @property
    def _encoder(self) -> Any:
        return self._encoder_and_rows[0]

    def _describe_clips(self, clips: Sequence[Clip]) -> list[np.ndarray]:
        """Return read-only copies of the descriptors, as the cache does."""
        feature = self.config.build_plugin()
        descriptors = [
            validate_descriptor(feature.describe(restrict_clip(feature, clip))).copy()
            for clip in clips
        ]
        for descriptor in descriptors:
            descriptor.flags.writeable = False
        return descriptors

    def _encode_test_clips(self, encoder: Any) -> Rows:
        descriptors = self._descriptors[TRAIN_CLIP_COUNT:]
        return encode_descriptors(self.config.build_plugin(), encoder, descriptors)

    def _get_clips_if_overridden(self, method_name: str) -> list[Clip]:
        """Return no clips if the method is inherited from `Feature`, where it calls `describe`."""
        if getattr(self.config.cls, method_name) is getattr(Feature, method_name):
            return []
        clip = restrict_clip(self.config.build_plugin(), self.clips[0])
        return [clip, fixtures.add_tracking_gaps(clip)]
