"""A saved model reads new files and frames as it read its training files."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bench_core import InputError
from bench_plugins.datasets.manifest.dataset import Manifest
from tests.plugins.datasets.formats import NTU
from tests.plugins.datasets.own_data.reading import generate_samples, load_clips, read_dataset
from tests.plugins.datasets.own_data.writers import (
    AZURE,
    COCO,
    MEDIAPIPE,
    WRITERS,
    flatten_frames,
    format_csv,
    make_openpose_frames,
)

SAMPLES = generate_samples(np.random.default_rng(0))
SAMPLE = SAMPLES[0]
POINTS = SAMPLE.get_points(NTU)


def pin_options(root, **options):
    """Return the options that a model trained on `root` stores, and the first clip."""
    listing, clips = read_dataset(root, **options)
    return options | json.loads(json.dumps(listing.detected_options)), clips[0]


def pin_array(root, array, **options):
    (root / "train" / "wave").mkdir(parents=True)
    np.save(root / "train/wave/a.npy", array)
    return pin_options(root / "train", **options)


def load_array(root, array, **options):
    np.save(root / "new.npy", array)
    return load_clips(root / "new.npy", **options)[0]


def test_one_upside_down_file_is_read_as_in_training(tmp_path):
    options, _ = pin_array(tmp_path, POINTS * (-100, -100, 100))
    handstand = load_array(tmp_path, 100 * POINTS, **options)
    assert_allclose(handstand.pose(), POINTS * (-1, -1, 1), atol=1e-5)


def test_changed_option_or_another_skeleton_is_detected_again(tmp_path):
    options, _ = pin_array(tmp_path, POINTS)
    rotated = load_array(tmp_path, POINTS * (-1000, -1000, 1000), **options, axes="y-down")
    assert_allclose(rotated.pose(), POINTS, atol=1e-5)
    azure = load_array(tmp_path, SAMPLE.get_points(AZURE) * (-1000, -1000, 1000), **options)
    assert_allclose(azure.pose(COCO), SAMPLE.get_points(COCO), atol=1e-5)


def test_world_landmarks_are_refused_by_a_model_of_image_landmarks(tmp_path):
    options, _ = pin_array(tmp_path, SAMPLE.get_landmarks())
    world = (SAMPLE.get_points(MEDIAPIPE) - SAMPLE.get_points(["hip_center"])) * (-1, -1, 1)
    with pytest.raises(
        InputError, match="world coordinates, but the model was trained on fractions"
    ):
        load_array(tmp_path, world, **options)


FRAMES = {
    "npy": POINTS,
    "st_gcn": POINTS[:, None],
    "azure_kinect": SAMPLE.get_points(AZURE) * (-1000, -1000, 1000),
    "openpose": make_openpose_frames(SAMPLE),
    "deeplabcut": SAMPLE.get_pixels(COCO),
    "mmpose": flatten_frames(SAMPLE.get_pixels(COCO)),
    "mediapipe_long": SAMPLE.get_landmarks(),
    "holistic_frames": np.pad(flatten_frames(SAMPLE.get_landmarks()), [(0, 0), (0, 1530)]),
}


@pytest.mark.parametrize("form", FRAMES)
def test_frames_as_in_the_files_give_the_files_clip(tmp_path, form):
    WRITERS[form](tmp_path, SAMPLES)
    options, clip = pin_options(tmp_path)
    dataset = Manifest(**options)
    frames = [dataset.convert_frame(frame, clip.joints) for frame in FRAMES[form]]
    assert_allclose(np.hstack([frame.positions for frame in frames]), clip.positions, atol=1e-4)
    assert_array_equal(np.hstack([frame.tracked for frame in frames]), clip.tracked)
    assert not dataset.convert_frame(None, clip.joints).tracked.any()
    with pytest.raises(InputError, match="a frame must have shape"):
        dataset.convert_frame(np.ones((7, 3)), clip.joints)


def test_frame_follows_the_column_order_of_the_training_files(tmp_path):
    (tmp_path / "wave").mkdir()
    header = [f"{joint}_{axis}" for joint in NTU[::-1] for axis in "xyz"]
    (tmp_path / "wave/a.csv").write_text(format_csv(header, flatten_frames(POINTS[:, ::-1])))
    options, clip = pin_options(tmp_path, joints="kinect-v2")
    frame = Manifest(**options).convert_frame(POINTS[0, ::-1], clip.joints)
    assert_allclose(frame.pose(NTU), POINTS[:1], atol=1e-5)


@pytest.mark.parametrize(
    ("stored", "array", "expected"),
    [
        ({"joints": NTU, "axes": "y-down"}, POINTS * (1, -1, 1), POINTS),
        ({"joints": NTU, "axes": "z-up", "unit": "cm"}, 100 * POINTS[..., [0, 2, 1]], POINTS),
        ({"joints": "kinect-v2"}, np.dstack([-POINTS, np.eye(*POINTS.shape[:2])]), -POINTS),
        (
            {"joints": "mediapipe"},
            SAMPLE.get_landmarks(),
            SAMPLE.get_landmarks()[..., :3] * (1, -1, 1),
        ),
        (
            {"joints": "coco"},
            SAMPLE.get_pixels(COCO) * (1, 1, 0.01),
            SAMPLE.get_pixels(COCO) * (1, -1, 0),
        ),
    ],
    ids=["y-down", "z-up", "no detection", "fractions as metres", "low confidence"],
)
def test_format_1_model_keeps_its_reading(tmp_path, stored, array, expected):
    clip = load_array(tmp_path, array, **Manifest.restore_options(stored))
    assert clip.tracked.all()
    assert_allclose(clip.pose(), expected, atol=1e-4)


def test_format_1_model_of_y_up_data_gets_rotated_y_down_data(tmp_path):
    options = Manifest.restore_options({"joints": "kinect-v2"}) | {"axes": "y-down"}
    assert_allclose(load_array(tmp_path, POINTS * (-1, -1, 1), **options).pose(), POINTS, atol=1e-5)
