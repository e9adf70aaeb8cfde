"""Variants of each format that a round trip does not reach, and the pose-format plugin hook."""

import gzip
import json
import os
import pickle
from collections import OrderedDict

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bench_core import InputError, follow_people
from bench_plugins.datasets.io import numpy_files, pickles
from bench_plugins.datasets.joint_names import standardize_joint_names
from tests.plugins.datasets.formats import generate_clip
from tests.plugins.datasets.own_data.reading import load_clips, read_dataset
from tests.plugins.datasets.own_data.writers import (
    BODY_25,
    COCO,
    IMAGE,
    MEDIAPIPE,
    Sample,
    flatten_frames,
    format_csv,
    write_json,
    write_openpose,
)

SAMPLE = Sample("a", "wave", "1", generate_clip().cut(8))
PIXELS = SAMPLE.get_pixels(COCO)
#: A hand's 21 joints, in metres from its wrist: five straight fingers in a fan.
HAND = np.array(
    [(0, 0, 0)]
    + [
        (length * np.sin(angle), -length * np.cos(angle), -0.01 * length)
        for angle in (-0.9, -0.3, 0, 0.2, 0.45)
        for length in ((0.04, 0.07, 0.1, 0.125) if angle < -0.5 else (0.09, 0.125, 0.15, 0.17))
    ]
)


def make_point(name, point):
    return {"part": name, "score": point[2], "position": {"x": point[0], "y": point[1]}}


JSON_FORMS = {
    "nested lists": PIXELS.tolist(),
    "lists under a key": {"fps": 30, "frames": 8, "skeletons": PIXELS.tolist()},
    "frames under any key": {
        "poses": [{"frame": t, "keypoints": p.tolist()} for t, p in enumerate(PIXELS)]
    },
    "frames by name": {
        f"{t}.jpg": {"bodies": [{"joints": row}]} for t, row in enumerate(flatten_frames(PIXELS))
    },
    "MMPose inferencer": [
        {
            "frame_id": t,
            "instances": [{"keypoints": p[:, :2].tolist(), "keypoint_scores": p[:, 2].tolist()}],
        }
        for t, p in enumerate(PIXELS)
    ],
    "Kinetics-skeleton": {
        "data": [
            {
                "frame_index": t + 1,
                "skeleton": [{"pose": p[:, :2].ravel().tolist(), "score": p[:, 2].tolist()}],
            }
            for t, p in enumerate(PIXELS)
        ]
    },
    "Ultralytics": [
        [
            {
                "name": "person",
                "keypoints": dict(zip(("x", "y", "visible"), p.T.tolist(), strict=True)),
            }
        ]
        for p in PIXELS
    ],
    "PoseNet": [
        {"keypoints": list(map(make_point, COCO, p.tolist(), strict=True))} for p in PIXELS
    ],
    "joints by name": [dict(zip(COCO, p.tolist(), strict=True)) for p in PIXELS],
}


@pytest.mark.parametrize("form", JSON_FORMS)
def test_json_variants_give_the_same_pixels(tmp_path, form):
    write_json(tmp_path / "a.json", JSON_FORMS[form])
    (clip,) = load_clips(tmp_path / "a.json")
    assert_allclose(clip.pose_pixels(COCO), PIXELS[..., :2], atol=0.01)


def test_openpose_body_25b_is_told_from_body_25(tmp_path):
    joints = [*COCO, "neck", "head", *BODY_25[19:]]
    for t, row in enumerate(flatten_frames(SAMPLE.get_pixels(joints))):
        write_json(tmp_path / f"{t}_keypoints.json", {"people": [{"pose_keypoints_2d": row}]})
    assert list(load_clips(tmp_path)[0].joints) == joints


def test_clip_of_a_frame_directory_depends_only_on_its_own_files(tmp_path):
    write_openpose(tmp_path / "take", SAMPLE)
    (tmp_path / "manifest.csv").write_text("label,skeleton,start,end\nwave,take,4,5\n")
    listing, (clip,) = read_dataset(tmp_path)
    assert_allclose(clip.pose_pixels(COCO), PIXELS[4:6, :, :2], atol=0.01)
    assert len(listing.records[0].skeleton_files) == 5


@pytest.mark.parametrize(
    ("channels", "scale", "is_planar"),
    [
        ([0, 1, 2], 1, False),
        ([0, 1, 3], 1, True),
        ([0, 1, 2], (1280, 720, 1280), False),
        ([0, 1, 2], (1280, 720, 1), True),
    ],
    ids=["z", "visibility", "pixels", "pixels beside a fraction"],
)
def test_third_value_of_mediapipe_landmarks(tmp_path, channels, scale, is_planar):
    np.save(tmp_path / "a.npy", SAMPLE.get_landmarks()[..., channels] * scale)
    (clip,) = load_clips(tmp_path, image=IMAGE)
    assert clip.planar == is_planar
    assert_allclose(clip.pose_pixels(COCO), PIXELS[..., :2], atol=0.01)


def test_openpose_hands_are_joints_and_the_face_is_reported(tmp_path):
    body = SAMPLE.get_pixels(BODY_25)[0]
    hand = np.column_stack([body[4, :2] + 200 * HAND[:, :2], np.ones(21)])
    person = {
        "pose_keypoints_2d": body.ravel().tolist(),
        "face_keypoints_2d": [1] * 210,
        "hand_left_keypoints_2d": [0] * 63,
        "hand_right_keypoints_2d": hand.ravel().tolist(),
    }
    write_json(tmp_path / "a.json", {"people": [person]})
    (clip,) = load_clips(tmp_path)
    assert clip.tracked[0, 0].tolist() == [True] * 25 + [False] * 21 + [True] * 21
    assert_allclose(clip.pose_pixels(["right_index_tip"])[0, 0], hand[8, :2], atol=0.01)
    assert clip.repairs == {"clips with columns ignored (face_keypoints_2d)": 1}


def test_holistic_table_names_its_parts_and_joins_the_hands_to_the_wrists(tmp_path):
    pose = SAMPLE.get_landmarks()
    parts = {"pose": pose, "face": np.full((len(pose), 468, 4), 0.5)}
    for side, wrist in (("left", 15), ("right", 16)):
        hand = HAND / 6 + pose[:, wrist, None, :3] * (1, 1, 0)
        parts[f"{side}_hand"] = np.dstack([hand, np.zeros(hand.shape[:2])])  # no visibility
    header = [f"{k}_{n}_{c}" for k, v in parts.items() for n in range(v.shape[1]) for c in "xyzv"]
    (tmp_path / "a.csv").write_text(
        format_csv(header, flatten_frames(np.hstack(list(parts.values()))))
    )
    (clip,) = load_clips(tmp_path, image=IMAGE)
    assert (
        list(clip.joints[:33]) == MEDIAPIPE and clip.tracked.shape[2] == 75 and clip.tracked.all()
    )
    assert_allclose(clip.pose(["left_hand"]), clip.pose(["left_wrist"]), atol=1e-5)


@pytest.mark.parametrize("origin", [(0.5, 0.6, 0), (0, 0.05, 0)], ids=["image", "world"])
def test_hand_is_detected_with_its_graph(tmp_path, origin):
    np.save(tmp_path / "a.npy", np.tile((HAND + origin).ravel(), (3, 1)))
    (clip,) = load_clips(tmp_path)
    wrist, tip = clip.pose(["wrist", "middle_tip"])[0]
    assert tip[1] - wrist[1] == pytest.approx(0.17, rel=0.1)
    assert len(clip.bones) == 20 and {(0, 5), (7, 8)} < set(clip.bones)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (
            "mixamorig:Hips LeftShoulder LeftArm LeftForeArm LeftHand "
            "LeftUpLeg LeftLeg LeftFoot LeftToeBase",
            "hip_center clavicle shoulder elbow wrist hip knee ankle foot",
        ),
        (
            "Hips Shoulder_L UpperArm_L LowerArm_L Hand_L Toes_L",
            "hip_center clavicle shoulder elbow wrist foot",
        ),
        (
            "hip lCollar lShldr lForeArm lHand lThigh lShin",
            "hip_center clavicle shoulder elbow wrist hip knee",
        ),
        ("Hips LeftShoulder LeftElbow LeftWrist LeftHand", "hip_center shoulder elbow wrist hand"),
        (
            "MidHip LShoulder LBigToe LEFT_FOOT_INDEX_X",
            "hip_center shoulder foot LEFT_FOOT_INDEX_X",
        ),
    ],
)
def test_joint_names_of_rigs_and_trackers(names, expected):
    standard = standardize_joint_names(tuple(names.split()))
    assert [name.removeprefix("left_") for name in standard] == expected.split()


def rotate_about(axis, degrees):
    i, j = (axis + 1) % 3, (axis + 2) % 3
    matrix, cosine, sine = np.eye(3), np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    matrix[[i, i, j, j], [i, j, i, j]] = cosine, -sine, sine, cosine
    return matrix


@pytest.mark.parametrize("seed", range(4))
def test_bvh_matches_products_of_elementary_rotations(tmp_path, seed):
    random = np.random.default_rng(seed)
    offsets, angles = random.uniform(-0.3, 0.3, (4, 3)), random.uniform(-400, 400, (3, 4, 3))
    orders = [random.permutation(3) for _ in offsets]
    hierarchy = "".join(
        f"{'JOINT' if n else 'ROOT'} link {'abcd'[n]} {{\n OFFSET {x} {y} {z}\n CHANNELS 3 "
        + " ".join("XYZ"[axis] + "rotation" for axis in order)
        + "\n"
        for n, ((x, y, z), order) in enumerate(zip(offsets, orders, strict=True))
    )
    motion = format_csv([], flatten_frames(angles)).replace(",", "\t")
    end = "End Site\n{\nOFFSET 0 1 0\n" + "}\n" * 5
    text = f"HIERARCHY\n{hierarchy}{end}MOTION\nFrames: 3\nFrame Time: .1\n{motion}"
    (tmp_path / "a.bvh.gz").write_bytes(gzip.compress(text.replace("\n", "\r\n").encode()))
    (clip,) = load_clips(tmp_path)
    for frame in range(3):
        position, rotation = np.zeros(3), np.eye(3)
        for joint, order in enumerate(orders):
            position = position + rotation @ offsets[joint]
            assert_allclose(clip.positions[0, frame, joint], position, atol=1e-6)
            for axis, degrees in zip(order, angles[frame, joint], strict=True):
                rotation = rotation @ rotate_about(axis, degrees)


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_pickled_arrays_and_containers_are_rebuilt(tmp_path, protocol):
    arrays = [
        np.arange(6.0).reshape(2, 3).T,
        np.ones(2, ">f2"),
        np.array(["a", "bc"]),
        np.empty((0, 2)),
    ]
    content = OrderedDict(arrays=arrays, other=(np.int64(3), {1}, b"\xff", None))
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(content, protocol))
    result = pickles.read_pickle(tmp_path / "a.pkl")
    assert result["other"] == content["other"]
    for actual, expected in zip(result["arrays"], arrays, strict=True):
        assert_array_equal(actual, expected)


class CreatesDirectory:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_pickle_builds_no_other_object(tmp_path):
    for content in (CreatesDirectory(tmp_path / "new"), np.array([None]), np.zeros(1, "i4,f4")):
        (tmp_path / "a.pkl").write_bytes(pickle.dumps({"annotations": [content]}))
        with pytest.raises(
            InputError, match=r"a\.pkl: cannot read the pickle: .*(only|not allowed)"
        ):
            load_clips(tmp_path)
    assert not (tmp_path / "new").exists()


def test_limits_cover_pickles_and_compressed_arrays(tmp_path, monkeypatch):
    monkeypatch.setattr(pickles, "MAX_PICKLE_BYTES", 50_000)
    monkeypatch.setattr(pickles, "MAX_OPCODES", 1_000)
    monkeypatch.setattr(numpy_files, "MAX_ARRAY_BYTES", 50_000)
    zeros = np.zeros((200, 17, 3))
    (tmp_path / "bytes.pkl.gz").write_bytes(gzip.compress(pickle.dumps(zeros)))
    (tmp_path / "opcodes.pkl").write_bytes(pickle.dumps([None] * 2_000))
    np.savez_compressed(tmp_path / "a.npz", zeros)
    with gzip.open(tmp_path / "a.npy.gz", "wb") as file:
        np.save(file, zeros)
    for name in ("bytes.pkl.gz", "opcodes.pkl", "a.npz", "a.npy.gz"):
        with pytest.raises(InputError, match="exceeds the limit"):
            load_clips(tmp_path / name)


def test_large_arrays_are_mapped_and_not_copied(tmp_path, monkeypatch):
    monkeypatch.setattr(numpy_files, "_MIN_MAPPED_BYTES", 1)
    np.savez(tmp_path / "a.npz", first=np.ones(3), skeleton=np.asfortranarray(PIXELS))
    array = numpy_files.read_array(tmp_path / "a.npz", "skeleton")
    assert isinstance(array.base, np.memmap)
    assert_array_equal(array, PIXELS)


def test_pyskl_schemes_become_groups_and_the_compact_form_is_expanded(tmp_path):
    compact = {"keypoint": PIXELS[[0, 1, 3]], "frame_inds": np.array([0, 1, 3])}
    annotations = [{"frame_dir": name, "label": 0, **compact} for name in "ab"]
    split = {"xsub_train": ["a"], "xsub_val": ["b"], "xview_train": ["b"], "xview_val": ["a"]}
    (tmp_path / "a.pkl").write_bytes(pickle.dumps({"split": split, "annotations": annotations}))
    listing, (clip, _) = read_dataset(tmp_path)
    assert listing.records[0].groups == {"split": "train", "xsub": "train", "xview": "val"}
    assert clip.tracked.any(axis=2).tolist() == [[True, True, False, True]]


@pytest.mark.parametrize("seed", range(5))
def test_tracker_undoes_shuffled_slots_with_gaps_and_hidden_joints(seed):
    random = np.random.default_rng(seed)
    people = PIXELS[0, :, :2] + 150 * np.arange(3)[:, None, None, None] * (1, 0)
    people = people + random.normal(0, 2, (3, 30, 1, 2)).cumsum(axis=1)
    people[random.random(people.shape[:3]) < 0.3] = np.nan
    is_present = random.random((3, 30)) < 0.8
    is_present[:, 0], people[~is_present] = True, np.nan
    people[:, 0] = PIXELS[0, :, :2] + 150 * np.arange(3)[:, None, None] * (1, 0)
    frames = [
        people[:, 0],
        *(random.permutation(people[is_present[:, t], t]) for t in range(1, 30)),
    ]
    assert_array_equal(follow_people(np.concatenate(frames), list(map(len, frames))), people)


def test_crowd_is_limited_to_the_largest_people(tmp_path):
    people = [PIXELS[0] * (scale, scale, 1) for scale in np.linspace(0.2, 1, 9)]
    detections = [{"image_id": "0.jpg", "keypoints": person.ravel().tolist()} for person in people]
    (tmp_path / "a.json").write_text(json.dumps(detections))
    (clip,) = load_clips(tmp_path)
    assert_allclose(clip.pixels[:, 0], np.array(people)[3:, :, :2], atol=0.01)
    assert clip.repairs == {"clips with only the 6 largest people kept": 1}
