"""Detects that a plugin computes something other than it did when a model was trained.

A model file stores a synthetic probe clip, and each pipeline's outputs for it at every step. The
outputs are recomputed on loading. Unlike a source hash, this accepts a refactored plugin.
"""

from collections.abc import Iterator, Sequence
from copy import replace
from typing import Any, TypedDict

import numpy as np

from bench_core.api.clip import Clip
from bench_core.descriptors.variants import restrict_clip, validate_descriptor
from bench_core.errors import InputError
from bench_core.evaluation.pipeline import FittedPipeline
from bench_core.inference.card import ModelCard, iter_steps

_FRAME_COUNT = 24
_MAX_IMAGE_SIDE = 1024
_MAX_SAMPLED_VALUES = 4096
_MOTION_AMPLITUDE = 0.08  # as a fraction of the body's size
# Rounding differs between processors, and can move a value into the next bin of a histogram.
_DESCRIPTOR_TOLERANCE = 0.01
# Encoders and learners can amplify rounding errors, and a GPU computes in half precision.
_FITTED_STEP_TOLERANCE = 0.1


class ProbeInput(TypedDict):
    """The stored form of the probe clip. Its depth video is generated."""

    positions: np.ndarray
    pixels: np.ndarray | None
    focal: float
    image_shape: tuple[int, ...] | None


#: The shape of an output, and a sample of its values.
type ProbeOutput = tuple[tuple[int, ...], np.ndarray]


def make_probe_input(template: Clip, with_depth: bool) -> ProbeInput:
    """Animate the mean pose of `template` with sinusoids. None of its frames is kept."""
    rng = np.random.default_rng(0)
    people = range(min(len(template.people), 2))
    shape = len(people), 1, len(template.joints), 3
    times = np.linspace(0, 2 * np.pi, _FRAME_COUNT)[:, None, None]
    waves = np.sin(rng.uniform(0.5, 1.5, shape) * times + rng.uniform(0, 2 * np.pi, shape))

    def animate_poses(poses: Sequence[np.ndarray]) -> np.ndarray:
        mean_poses = np.mean(poses, axis=1, keepdims=True)
        amplitude = _MOTION_AMPLITUDE * (np.ptp(mean_poses[0, 0], axis=0).max() or 1)
        return (mean_poses + amplitude * waves[..., : mean_poses.shape[3]]).astype(np.float32)

    positions = animate_poses([template.pose(person=person) for person in people])
    pixels = None
    if template.pixels is not None:
        pixels = animate_poses([template.pose_pixels(person=person) for person in people])
    return ProbeInput(
        positions=positions[..., : 2 if template.planar else 3],
        pixels=pixels,
        focal=float(template.focal),
        image_shape=template.depth.shape[1:] if with_depth else None,
    )


def build_probe_clip(probe: ProbeInput, card: ModelCard) -> Clip:
    """Return the probe clip. This function is part of the file format, and must not change."""
    positions = probe["positions"]
    clip = Clip(
        positions,
        card.joints,
        pixels=probe["pixels"],
        focal=probe["focal"],
        bones=card.bones,
        actor=0,
    )
    if probe["image_shape"] is None:
        return clip
    height, width = np.minimum(probe["image_shape"], _MAX_IMAGE_SIDE)
    times, rows, columns = np.ogrid[: min(clip.frames, _FRAME_COUNT), :height, :width]
    distance_mm = (
        2500 if card.planar else np.clip(1000 * np.median(positions[0, ..., 2]), 500, 8000)
    )
    ripples = 90 * np.sin(columns / 11 + times / 3) + 70 * np.sin(rows / 7 - times / 5)
    return replace(clip, depth=np.rint(distance_mm + ripples).astype(np.uint16))


def compute_probe_outputs(pipeline: FittedPipeline, clip: Clip) -> list[ProbeOutput]:
    """Return the output of each feature, then the encoded row, and then the scores."""
    return list(_iter_outputs(pipeline, clip))


def verify_probe_outputs(
    pipeline: FittedPipeline, clip: Clip, outputs: Sequence[ProbeOutput], config: dict[str, Any]
) -> None:
    """Raise `InputError` for the first step of the method `config` whose output has changed."""
    features, learners = (
        [name for name, _ in iter_steps(config, group)] for group in ("features", "learners")
    )
    steps = [
        *((f"the feature {name}", _are_descriptors_close) for name in features),
        (f"the encoder of {' or '.join(features)}", _are_norms_close),
        (f"the learner {' or '.join(learners)}", _are_norms_close),
    ]
    advice = "restore the plugin code that the model was trained with, or train it again"
    actual_outputs = _iter_outputs(pipeline, clip)
    for (step, are_close), (expected_shape, expected) in zip(steps, outputs, strict=True):
        try:
            shape, actual = next(actual_outputs)
        except InputError:
            raise
        except Exception as error:
            problem = f"{type(error).__name__}: {error}"
            raise InputError(f"{step} fails on the probe clip with {problem}; {advice}") from error
        if shape != expected_shape or not are_close(actual, expected):
            raise InputError(
                f"{step} no longer gives the output that it gave in training; {advice}"
            )


def _iter_outputs(pipeline: FittedPipeline, clip: Clip) -> Iterator[ProbeOutput]:
    descriptors = []
    for feature in pipeline.features:
        descriptors.append(validate_descriptor(feature.describe(restrict_clip(feature, clip))))
        yield _sample_values(descriptors[-1])
    X = pipeline.encode_descriptors([[descriptor] for descriptor in descriptors])
    yield _sample_values(X[0])
    scores = pipeline.predict(X)[1][0]
    yield _sample_values(scores - scores.mean())


def _sample_values(array: np.ndarray) -> ProbeOutput:
    """Sample by a golden-ratio sequence, since a fixed stride could alias with the layout."""
    values = np.ravel(array)
    if values.size > _MAX_SAMPLED_VALUES:
        fractions = np.arange(_MAX_SAMPLED_VALUES) * 0.6180339887498949 % 1
        values = values[(fractions * values.size).astype(int)]
    return array.shape, values.astype(np.float64)


def _are_norms_close(
    actual: np.ndarray, expected: np.ndarray, tolerance: float = _FITTED_STEP_TOLERANCE
) -> bool:
    limit = tolerance * np.linalg.norm(expected) + 1e-6
    return bool(np.linalg.norm(actual - expected) <= limit)


def _are_descriptors_close(actual: np.ndarray, expected: np.ndarray) -> bool:
    """Compare by value as well as by norm, which a few large values can dominate."""
    magnitudes = np.abs(expected)
    typical_magnitude = np.median(magnitudes[magnitudes > 0]) if magnitudes.any() else 0
    limits = _DESCRIPTOR_TOLERANCE * (magnitudes + typical_magnitude) + 1e-9
    return _are_norms_close(actual, expected, _DESCRIPTOR_TOLERANCE) and bool(
        np.mean(np.abs(actual - expected) > limits) <= _DESCRIPTOR_TOLERANCE
    )
