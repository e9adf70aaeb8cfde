import numpy as np
import pytest
from scipy.ndimage import median_filter
from scipy.spatial.distance import pdist

pytest.importorskip("torch")

import torch

from bench_plugins.networks.training.clip_store import pack_clips
from bench_plugins.networks.training.config import InputShape, TrainingConfig
from bench_plugins.networks.training.transform import InputTransform

SHAPE = InputShape(2, 4, 3, [(1, 0), (1, 2), (2, 3)])
CLIPS = [np.random.default_rng(0).random((length, 24), np.float32) for length in (1, 2, 7, 20)]


def transform_clips(clips=CLIPS, augment=False, shape=SHAPE, **options):
    """Return (N, T, M, V, C)."""
    transform = InputTransform(TrainingConfig(9, 1, 2, 0.1, **options), shape)
    packed = pack_clips(clips, torch.device("cpu"))
    transform.fit_scaling([packed])
    x = transform(packed, torch.Generator().manual_seed(0) if augment else None)
    assert x.shape == (len(clips), shape.channel_count, 9, shape.joint_count, shape.person_count)
    return x.permute(0, 2, 4, 3, 1).numpy()


def interpolate_clip(clip):
    times, frames = np.linspace(0, len(clip) - 1, 9), np.arange(len(clip))
    return np.transpose([np.interp(times, frames, column) for column in clip.T]).reshape(9, 2, 4, 3)


@pytest.mark.parametrize("stream", ["joint", "bone", "motion", "bone-motion"])
def test_streams_match_numpy(stream):
    expected = np.stack([interpolate_clip(clip) for clip in CLIPS])
    if "bone" in stream:
        expected -= expected[:, :, :, [1, 1, 1, 2]]
    if "motion" in stream:
        expected = np.concatenate([np.diff(expected, axis=1), 0 * expected[:, :1]], axis=1)
    np.testing.assert_allclose(transform_clips(stream=stream), expected, atol=1e-5)


def test_median_filter_matches_scipy():
    expected = [interpolate_clip(median_filter(clip, (3, 1), mode="nearest")) for clip in CLIPS]
    np.testing.assert_allclose(transform_clips(median_filter=True), expected, atol=1e-5)


def test_scalings():
    standard = transform_clips(scaling="standard")
    np.testing.assert_allclose(standard.mean(axis=(0, 1)), 0, atol=1e-5)
    np.testing.assert_allclose(standard.std(axis=(0, 1)), 1, atol=1e-4)
    ranged = transform_clips(scaling="range")
    np.testing.assert_allclose(ranged.min(axis=(1, 2, 3)), -1, atol=1e-5)
    np.testing.assert_allclose(ranged.max(axis=(1, 2, 3)), 1, atol=1e-5)


@pytest.mark.parametrize("scaling", ["standard", "range"])
def test_constant_clips_scale_to_zero(scaling):
    assert not transform_clips([np.ones((3, 24), np.float32)], scaling=scaling).any()


@pytest.mark.parametrize(
    ("channel_count", "rotation", "fixed_axis"),
    [(3, (30, 0, 0), 0), (3, (0, 30, 0), 1), (3, (0, 0, 30), 2), (2, (60, 60, 30), None)],
)
def test_rotation_is_rigid_and_bounded(channel_count, rotation, fixed_axis):
    points = np.random.default_rng(0).normal(size=(4, channel_count))
    clips, shape = [points.reshape(1, -1)] * 100, InputShape(1, 4, channel_count, [])
    rotated = transform_clips(clips, True, shape, rotation=rotation)[:, 0, 0]
    np.testing.assert_allclose([pdist(each) for each in rotated], [pdist(points)] * 100, rtol=1e-5)
    first, second = (axis for axis in range(channel_count) if axis != fixed_axis)
    ratios = (rotated[..., first] + 1j * rotated[..., second]) / (
        points[:, [first, second]] @ [1, 1j]
    )
    np.testing.assert_allclose(np.abs(ratios), 1, rtol=1e-5)
    degrees = np.angle(ratios, deg=True)
    assert -30 <= degrees.min() < -25 and 25 < degrees.max() <= 30


def sample_frame_indices(**options):
    clip = np.arange(21, dtype=np.float32)[:, None].repeat(24, axis=1)
    return transform_clips([clip] * 200, augment=True, **options)[:, :, 0, 0, 0]


def test_crops_are_inside_the_clip_and_at_least_min_crop():
    indices = sample_frame_indices(min_crop=0.5)
    spans = indices[:, -1] - indices[:, 0]
    assert 10 <= spans.min() < 10.5 and 19.5 < spans.max() <= 20
    np.testing.assert_allclose(np.diff(indices, n=2), 0, atol=1e-4)


def test_random_frames_are_sorted_and_cover_the_clip():
    indices = sample_frame_indices(sampling="random")
    assert (np.diff(indices) >= 0).all()
    assert set(indices.ravel()) == set(range(21))


def test_people_are_swapped_in_about_half_of_the_clips():
    clip = np.repeat(np.float32([[0, 1]]), 12, axis=1)
    people = transform_clips([clip] * 200, augment=True, swap_people=True)[:, 0, :, 0, 0]
    assert (people.sum(axis=1) == 1).all()
    assert people[:, 0].mean() == pytest.approx(0.5, abs=0.1)
