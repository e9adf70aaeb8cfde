"""Small synthetic files in the forms that users bring, each with its known values."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bench_core
from bench_core import Feature, InputError
from tests.plugins.datasets.own_data.reading import load_clips, read_dataset

SAMPLES = Path(__file__).with_name("samples")
NOSE_PIXEL, HEAD_POSITION, RAISED_WRIST = (320, 104), (0, 0.7, 3), (-0.3, 0.3, 3)
UEA_JOINTS = [
    f"{side}_{part}"
    for part in ("hand_tip", "elbow", "wrist", "thumb")
    for side in ("left", "right")
]


def load_sample(name, **options):
    (clip,) = load_clips(SAMPLES / name, **options)
    return clip


def get_position(clip, joint, frame=0):
    return clip.pose([joint])[frame, 0]


def get_pixel(clip, joint, frame=0):
    return clip.pose_pixels([joint])[frame, 0]


def list_untracked(clip):
    """The actor's untracked (frame, joint), with the joint None for a whole frame."""
    tracked = clip.tracked[clip.actor]
    pairs = np.argwhere(~tracked).tolist()
    return sorted({(t, clip.joints[j] if tracked[t].any() else None) for t, j in pairs})


@pytest.fixture(params=["declared", "detected"])
def declare(request):
    """Each sample is read with its `joints` option, and again with no option."""
    return lambda joints: {"joints": joints} if request.param == "declared" else {}


@pytest.mark.parametrize(
    ("name", "joints", "person_count", "untracked"),
    [
        ("alphapose", "coco", 1, [(2, None)]),
        ("body25_array", "openpose-body25", 1, [(1, "left_wrist")]),
        ("deeplabcut", "coco", 1, [(2, "left_wrist")]),
        ("named_pixels", "coco", 1, [(1, "left_wrist"), (2, "right_wrist")]),
        ("openpose", "openpose", 2, [(1, "left_wrist"), (2, None)]),
        ("swapped_slots", "coco", 2, []),
        ("track_ids/track-id.csv", "coco", 2, []),
        ("workbook", "coco", 1, []),
    ],
)
def test_pixel_samples_are_upright_and_follow_the_actor(
    declare, name, joints, person_count, untracked
):
    clip = load_sample(name, **declare(joints))
    assert (clip.planar, clip.frames, len(clip.positions)) == (True, 4, person_count)
    assert_allclose(clip.pose_pixels(["nose"])[:, 0], [NOSE_PIXEL] * 4)
    assert get_position(clip, "nose")[1] > get_position(clip, "left_ankle")[1]
    assert list_untracked(clip) == untracked
    if person_count == 2:
        assert_allclose(clip.pose_pixels(["nose"], person=1)[:, 0], [(120, 104)] * 4)


@pytest.mark.parametrize(
    ("name", "joints", "untracked"),
    [
        ("azure_kinect", "azure-kinect", [(2, None)]),
        ("kinect_log", "kinect-v2", [(2, "left_hand")]),
        ("ntu", "kinect-v2", []),
        ("st_gcn_clip", "kinect-v2", []),
        ("vector_cells", "kinect-v1", []),
    ],
)
def test_3d_samples_are_in_metres_with_y_up(declare, name, joints, untracked):
    clip = load_sample(name, **declare(joints))
    assert (clip.planar, clip.frames, len(clip.positions)) == (False, 4, 1)
    assert_allclose(get_position(clip, "head"), HEAD_POSITION, atol=1e-6)
    x_sign = -1 if joints == "azure-kinect" else 1  # y-down is a rotation about z
    assert_allclose(get_position(clip, "right_wrist", 3) * (x_sign, 1, 1), RAISED_WRIST, atol=1e-6)
    assert list_untracked(clip) == untracked


def test_wrong_preset_with_the_right_joint_count_is_refused_with_the_right_one():
    with pytest.raises(InputError, match=r"clip\.npy: .*dataset\.joints=openpose-body25$"):
        load_sample("body25_array", joints="kinect-v2", unit="mm")


def test_bvh_positions_come_from_forward_kinematics():
    clip = load_sample("bvh")
    expected = [[(0, 90, 0), (0, 120, 0), (0, 150, 0)], [(0, 90, 0), (0, 120, 0), (-30, 120, 0)]]
    assert_allclose(clip.positions, np.divide([expected], 100), atol=1e-6)
    assert (clip.joints, clip.bones) == (("hip_center", "spine_chest", "head"), [(0, 1), (1, 2)])


def test_long_table_with_numbered_landmarks(declare):
    clip = load_sample("long_table", **declare("mediapipe"))
    assert (clip.planar, clip.positions.shape[:3]) == (True, (1, 4, 33))
    assert_allclose(get_pixel(clip, "nose"), (0.5, 0.31111))


@pytest.mark.parametrize("dimensions", [None, 2])
def test_mediapipe_fractions_are_scaled_by_the_image(declare, dimensions):
    options = declare("mediapipe") | {"image": (1280, 720), "dimensions": dimensions}
    clip = load_sample("mediapipe_table", **options)
    left, right, hip = clip.pose(["left_shoulder", "right_shoulder", "left_hip"])[0]
    assert clip.planar == (dimensions == 2)
    assert_allclose(get_pixel(clip, "nose"), (640, 224), atol=0.01)
    assert abs(left[0] - right[0]) / (left[1] - hip[1]) == pytest.approx(0.8, abs=0.001)
    assert list_untracked(clip) == [(2, "left_ankle")]


def test_mediapipe_fractions_without_an_image_size_give_a_warning(capsys):
    load_sample("mediapipe_table")
    assert re.search(r"warning: .*fractions .*dataset\.image=", capsys.readouterr().err)


def test_frame_files_are_sorted_by_number(declare):
    clip = load_sample("frame_arrays", **declare("mediapipe"))
    assert (clip.positions.shape[:3], list_untracked(clip)) == ((1, 12, 33), [(5, None)])
    assert_allclose(clip.pose_pixels(["right_wrist"])[[0, 11], 0, 1], (0.5, 0.39))


@pytest.mark.parametrize("name", ["class_column", "class_column/coords.csv"])
def test_each_run_of_a_class_column_is_a_clip(declare, name):
    listing, clips = read_dataset(SAMPLES / name, **declare("mediapipe"))
    assert [record.label for record in listing.records] == ["wave", "still"]
    for clip in clips:
        assert_allclose(clip.pose_pixels(["nose"])[:, 0], [(0.5, 0.31111)] * 4)


@pytest.mark.parametrize("name", ["offsets", "offsets/clip.txt.gz"])
@pytest.mark.parametrize("unit", ["cm", None])
def test_parent_relative_offsets_are_accumulated(name, unit):
    clip = load_sample(name, joints=["hip_center", "spine", "neck", "head"], unit=unit)
    assert clip.frames == 4
    assert_allclose(get_position(clip, "head"), (0, 1.6, -2.4), atol=1e-6)


@pytest.mark.parametrize("name", ["two-ids.csv", "eight-ids.csv"])
def test_renewed_track_ids_are_one_person(declare, name):
    clip = load_sample(f"track_ids/{name}", **declare("coco"))
    assert clip.tracked.shape == (1, 8, 17) and clip.tracked.all()
    assert_allclose(get_pixel(clip, "right_wrist", 7), (260, 100))


def test_start_and_end_cut_a_recording(declare):
    _, (still, wave) = read_dataset(SAMPLES / "frame_ranges", **declare("kinect-v2"))
    _, (only_wave,) = read_dataset(SAMPLES / "frame_ranges/one-row.csv", **declare("kinect-v2"))
    assert_allclose(still.pose(["right_wrist"])[:, 0], [(-0.3, 0, 3)] * 4, atol=1e-6)
    assert (wave.frames, only_wave.frames) == (4, 4)
    assert_allclose(get_position(wave, "right_wrist", 3), RAISED_WRIST, atol=1e-6)
    assert_allclose(only_wave.positions, wave.positions)


@pytest.mark.parametrize("name", ["pyskl", "pyskl/annotations.pkl"])
def test_pyskl_pickle_keeps_its_split(declare, name):
    listing, clips = read_dataset(SAMPLES / name, **declare("coco"))
    assert [(r.id, r.label, r.groups["split"]) for r in listing.records] == [
        ("a", "0", "train"),
        ("b", "1", "val"),
    ]
    assert listing.default_protocol == "predefined-split"
    for clip in clips:
        assert clip.positions.shape[:3] == (1, 4, 17)
        assert_allclose(get_pixel(clip, "nose"), NOSE_PIXEL)


@pytest.mark.parametrize(
    ("name", "subject_unit"),
    [("", "subject"), ("val_data.npy", "subject"), ("NTU60_CS.npz", "clip")],
)
def test_whole_dataset_arrays_are_split_and_trimmed(declare, name, subject_unit):
    listing, clips = read_dataset(SAMPLES / "st_gcn_dataset" / name, **declare("kinect-v2"))
    assert [record.label for record in listing.records] == ["0", "1"]
    assert listing.subject_unit == subject_unit
    if subject_unit == "subject":
        assert [record.subject for record in listing.records] == ["1", "2"]
    assert [clip.positions.shape[:3] for clip in clips] == [(1, 4, 25)] * 2
    heads = [get_position(clip, "head") for clip in clips]
    assert_allclose(heads, [HEAD_POSITION, (0.5, 0.7, 3)], atol=1e-6)


def test_uea_file_is_a_split_of_clips():
    listing, clips = read_dataset(SAMPLES / "uea", joints=UEA_JOINTS)
    assert [(r.label, r.groups["split"]) for r in listing.records] == [
        ("1.0", "train"),
        ("2.0", "train"),
    ]
    assert [clip.positions.shape[:3] for clip in clips] == [(1, 4, 8)] * 2
    assert_allclose(get_position(clips[0], "right_wrist", 3), RAISED_WRIST, atol=1e-6)
    with pytest.raises(InputError, match=r"line 11: a frame has 24 values.*dataset\.joints="):
        read_dataset(SAMPLES / "uea")


def run_method(cli, name, method, *options):
    arguments = "--dataset", "manifest", "--data", SAMPLES / name, "--method", method
    return cli("run", *arguments, "--jobs", "0", "--format", "json", *options)


class HipPosition(Feature):
    def describe(self, clip):
        return clip.pose(["hip_center"]).mean(axis=(0, 1))


def test_arms_alone_run_or_are_refused_before_training(cli):
    result = run_method(cli, "arms", "l2-skeleton")
    assert json.loads(result.out)[0]["accuracy"] == 1
    method = {"name": "hips", "features": [HipPosition()], "learners": ["libsvm"]}
    with pytest.raises(InputError, match=r"cannot run on manifest: .*lacks hip_center"):
        bench_core.run(dataset="manifest", data=SAMPLES / "arms", methods=[method], jobs=0)


GROUPS_PROTOCOL = "--protocol groups --set protocol.group=split --set protocol.train=[train]"


@pytest.mark.parametrize("options", ["", pytest.param(GROUPS_PROTOCOL, marks=pytest.mark.slow)])
def test_split_without_subjects_counts_clips(cli, options):
    result = run_method(cli, "split_column", "l2-skeleton", *options.split())
    assert result.status == 0
    listing, clips = read_dataset(SAMPLES / "split_column")
    assert (listing.subject_unit, listing.default_protocol) == ("clip", "predefined-split")
    assert [record.groups["split"] for record in listing.records] == ["train"] * 6 + ["test"] * 2
    assert [clip.frames for clip in clips] == [4] * 8
