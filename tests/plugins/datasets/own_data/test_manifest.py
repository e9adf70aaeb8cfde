"""The manifest table, and the tables, arrays and depth videos that it lists."""

import gzip

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bench_core import Clip, InputError
from bench_plugins.datasets.manifest.dataset import Manifest
from bench_plugins.datasets.presets import ALL_PRESETS, PRESETS
from tests.plugins.datasets import formats
from tests.plugins.datasets.formats import (
    NTU,
    SDK,
    add_background,
    format_rows,
    format_skeleton_csv,
    generate_clip,
)
from tests.plugins.datasets.own_data.reading import load_clips, read_dataset
from tests.plugins.datasets.own_data.writers import format_csv

CLIP = generate_clip()
POSE = CLIP.pose(SDK)
FLAT = POSE.reshape(len(POSE), -1)
SDK_NAMES = ["".join(reversed(n.title().split("_"))) if n[0] in "lr" else n for n in SDK]
WIDE_CSV = format_skeleton_csv(POSE, SDK)
FRAMES = np.arange(len(POSE))


@pytest.fixture
def load_clip(tmp_path):
    """Loads one skeleton, given as text or an array, with an optional array of depth."""

    def write_and_load(skeleton, depth=None, **options):
        name = "s.csv" if isinstance(skeleton, str) else "s.npy"
        if isinstance(skeleton, str):
            (tmp_path / name).write_text(skeleton)
        else:
            np.save(tmp_path / name, skeleton)
        if depth is not None:
            np.save(tmp_path / "d.npy", depth)
        row = f"wave,1,{name},{'' if depth is None else 'd.npy'}"
        (tmp_path / "manifest.csv").write_text(f"label,subject,skeleton,depth\n{row}\n")
        return read_dataset(tmp_path, **options)[1][0]

    return write_and_load


def format_long_csv(names):
    rows = [
        (name, frame + 1, *point, 0.9)
        for frame, pose in enumerate(POSE)
        for name, point in zip(names, pose, strict=True)
    ]
    header = "Joint", "Frame", "X", "Y", "Z", "Confidence"
    return format_csv(header, np.random.default_rng(0).permutation(rows))


def name_columns(template, names=SDK, axes="xyz"):
    return [template.format(name, axis) for name in names for axis in axes]


FORMS = {
    "array": POSE,
    "flat array": FLAT,
    "array with unfilled confidences": np.dstack([POSE, np.zeros(POSE.shape[:2])]),
    "(values, frames, joints)": POSE.transpose(2, 0, 1),
    "(joints, values, frames)": POSE.transpose(1, 2, 0),
    "(frames, people, joints, values)": POSE[:, None],
    "every x before every y": POSE.swapaxes(1, 2).reshape(len(POSE), -1),
    "bare numbers": format_rows(FLAT),
    "bare numbers under a title": "Take 1\n"
    + format_rows(FLAT).replace(" ", ";").replace(".", ","),
    "leading frame number": format_csv([], np.column_stack([FRAMES, FLAT])),
    "leading clock time": format_csv([], [(f"10:00:{t:02}.5", *FLAT[t]) for t in FRAMES]),
    "trailing counter": format_csv([], [(*row, 3) for row in FLAT]),
    "pandas header": format_csv(range(60), FLAT),
    "pandas header and index": format_csv(["", *range(60)], [(t, *FLAT[t]) for t in FRAMES]),
    "feature numbers": format_csv([f"f{n}" for n in range(60)], FLAT),
    "numbered joints": format_skeleton_csv(POSE, [f"joint{n}" for n in range(1, 21)]),
    "axis first": format_csv(name_columns("{1}{0}", range(20)), FLAT),
    "position in the name": format_csv(name_columns("{}.Position.{}", SDK_NAMES), FLAT),
    "prefix in the name": format_csv(name_columns("JointType.{}.{}", SDK_NAMES), FLAT),
    "hand states": format_csv(
        [*name_columns("{}{}", SDK_NAMES), "HandLeftState"], [(*row, 0) for row in FLAT]
    ),
    "unit in the name": format_csv(name_columns("{} {} (m)"), FLAT),
    "SDK names, reordered": format_skeleton_csv(POSE[:, ::-1], SDK_NAMES[::-1]),
    "two header rows": format_csv(name_columns("{}"), [name_columns("{1}"), *FLAT]),
    "vectors in cells": format_csv(SDK, [[f'"{p.tolist()}"' for p in pose] for pose in POSE]),
    "long by name": format_long_csv(SDK_NAMES),
    "long by number": format_long_csv(range(20)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_clip_with_and_without_a_preset(load_clip, form):
    clip = load_clip(FORMS[form], joints="kinect-v1")
    assert list(clip.joints) == SDK
    assert_allclose(clip.positions[0], POSE, atol=1e-5)
    assert_allclose(load_clip(FORMS[form]).pose(SDK), POSE, atol=1e-5)


def test_random_tables_round_trip_with_gaps_and_people(load_clip):
    random = np.random.default_rng(0)
    for _ in range(20):
        names = list(random.choice(NTU, random.integers(4, 9), replace=False))
        points = random.uniform(0.5, 2, (2, 5, len(names), 3))
        points[random.random(points.shape[:3]) < 0.1] = np.nan
        points[1, 2] = np.nan
        header = ["person", "frame", *name_columns("{}.{}", names)]
        rows = [
            [p + 7, 3 * t, *points[p, t].ravel()] for p, t in np.ndindex(2, 5) if (p, t) != (1, 2)
        ]
        text = format_csv(header, random.permutation(rows)).replace(
            ",", random.choice(list(",;\t"))
        )
        clip = load_clip(text.replace("nan", random.choice(["", "NaN", "n/a"])))
        assert list(clip.joints) == names
        assert_allclose(clip.positions, np.nan_to_num(points), atol=1e-5)


BYSTANDER = np.add(POSE[0], (1.2, 0, 0.5)).ravel()
KINECT_ID = 72057594037931000


@pytest.mark.parametrize(
    ("header", "make_prefix"),
    [
        (["timestamp", "TrackingId"], lambda t, person: (33 * t, KINECT_ID + person)),
        (["timestamp", "TrackingId"], lambda t, person: (33 * t + person, KINECT_ID + person)),
        (["timestamp", "TrackingId"], lambda t, person: (f"10:00:{t // 5:02}", KINECT_ID + person)),
        (["timestamp"], lambda t, person: (33 * t,)),
        (["frame"], lambda t, person: (t,)),
        (["frame", "actor"], lambda t, person: (t, 5 + person)),
        (["frame", "person"], lambda t, person: (t, (person + t) % 2)),
        (["frame", "track_id"], lambda t, person: (t, 10 + 2 * (t // 3) + person)),
        ([], lambda t, person: (5 * 10**10 + 333333 * t, KINECT_ID + 100 * person)),
    ],
)
def test_interleaved_rows_are_two_people(load_clip, header, make_prefix):
    rows = [
        (*make_prefix(t, person), *(BYSTANDER if person else FLAT[t]))
        for t in FRAMES.tolist()
        for person in ((0, 1), (1, 0))[t % 2]
    ]
    if "person" in header:
        rows = [
            (*make_prefix(row[0], index % 2 + row[0]), *row[2:]) for index, row in enumerate(rows)
        ]
    clip = load_clip(format_csv(header and header + name_columns("{}_{}"), rows))
    assert clip.tracked.shape == (2, len(POSE), 20) and clip.tracked.all()
    assert_allclose(clip.pose(SDK), POSE, atol=1e-5)


def test_coarse_timestamps_of_one_person_are_successive_frames(load_clip):
    text = format_csv(["time", *name_columns("{}_{}")], [(t // 5, *FLAT[t]) for t in FRAMES])
    assert_allclose(load_clip(text).positions, [POSE], atol=1e-5)


def test_row_with_only_a_frame_number_is_untracked(load_clip):
    rows = [(t, *FLAT[t]) if t != 2 else (t,) for t in FRAMES]
    clip = load_clip(format_csv(["frame", *name_columns("{}_{}")], rows))
    assert np.flatnonzero(~clip.tracked.any(axis=2)).tolist() == [2]


def test_tracking_states_in_words_are_used(load_clip):
    states = np.full((*POSE.shape[:2], 1), "Tracked", dtype=object)
    states[1, 2], states[3, 4] = "NotTracked", "Inferred"
    header = name_columns("{}{}", SDK_NAMES, ["X", "Y", "Z", "TrackingState"])
    clip = load_clip(format_csv(header, np.dstack([POSE, states]).reshape(len(POSE), -1)))
    assert np.argwhere(~clip.tracked[0]).tolist() == [[1, 2]]


def test_min_confidence_sets_the_threshold(load_clip):
    points = np.dstack([POSE, np.ones(POSE.shape[:2])])
    points[1, 2, 3], points[3, 4, 3] = 0.05, 0.3
    counts = [(~load_clip(points, min_confidence=c).tracked).sum() for c in (0, None, 0.5)]
    assert counts == [0, 1, 2]


def test_origin_is_untracked_unless_the_skeleton_is_centred(load_clip):
    points = POSE.copy()
    points[2, 7] = 0
    assert np.argwhere(~load_clip(points).tracked[0]).tolist() == [[2, 7]]
    assert load_clip(POSE - POSE[:, :1]).tracked.all()


@pytest.mark.parametrize(
    "preset", [p for p in ALL_PRESETS if "hand" not in p.name], ids=lambda p: p.name
)
def test_every_body_preset_supplies_the_standard_joints(preset):
    joints = list(filter(None, preset.joints))
    assert Clip(np.ones((1, len(joints), 3)), joints).pose(SDK).shape == (1, 20, 3)


@pytest.mark.parametrize(
    ("preset", "count", "expected"),
    [
        ("azure-kinect", 32, {7: "left_wrist", 12: "right_shoulder", 22: "right_hip", 26: "head"}),
        ("mediapipe", 33, {7: "left_ear", 11: "left_shoulder", 24: "right_hip", 32: "right_foot"}),
        ("mediapipe-holistic", 543, {33: "", 501: "left_hand", 530: "right_index_tip"}),
        ("coco", 17, {5: "left_shoulder", 10: "right_wrist", 16: "right_ankle"}),
        ("coco-wholebody", 133, {19: "left_heel", 91: "left_hand", 112: "right_hand"}),
        ("halpe", 26, {17: "head", 19: "hip_center", 21: "right_foot", 24: "left_heel"}),
        ("openpose-body25", 25, {4: "right_wrist", 8: "hip_center", 15: "right_eye"}),
        ("openpose-body25b", 25, {17: "neck", 18: "head", 22: "right_foot"}),
        ("openpose-coco", 18, {8: "right_hip", 13: "left_ankle", 17: "left_ear"}),
        ("mpii", 16, {0: "right_ankle", 6: "hip_center", 10: "right_wrist", 15: "left_wrist"}),
        ("h36m", 17, {1: "right_hip", 10: "head", 11: "left_shoulder"}),
        ("hand", 21, {0: "wrist", 4: "thumb_tip", 8: "index_tip", 17: "pinky_mcp"}),
    ],
)
def test_presets_follow_their_trackers_numbering(preset, count, expected):
    joints = PRESETS[preset][0].joints
    assert (len(joints), {index: joints[index] for index in expected}) == (count, expected)


def compute_handedness(pose):
    hip, head, shoulder, foot = (
        pose[:, SDK.index(j)] for j in ("hip_center", "head", "left_shoulder", "left_foot")
    )
    return np.sign(np.linalg.det(np.stack([head - hip, shoulder - hip, foot - hip], axis=1)))


@pytest.mark.parametrize("is_declared", [True, False])
@pytest.mark.parametrize(
    ("unit", "scale"), [("m", 1), ("cm", 100), ("mm", 1000), ("in", 1 / 0.0254)]
)
def test_units_and_axes_are_converted_by_rotation(load_clip, is_declared, unit, scale):
    on_floor = POSE - (0, POSE[..., 1].min(), 0)
    for axes, rotated in [
        ("y-down", on_floor * (-1, -1, 1)),
        ("z-up", on_floor[..., [0, 2, 1]] * (-1, 1, 1)),
    ]:
        options = {"joints": SDK_NAMES, "unit": unit, "axes": axes} if is_declared else {}
        pose = load_clip(rotated * scale, **options).pose(SDK)
        assert_allclose(pose, on_floor, atol=1e-5)
        assert_array_equal(compute_handedness(pose), compute_handedness(rotated))


def test_y_down_joints_project_to_the_unmirrored_image(load_clip):
    points = POSE * (-1, -1, 1)
    clip = load_clip(points, joints=SDK, axes="y-down", focal=500, image=(640, 576))
    assert_allclose(
        clip.pose_pixels(), (320, 288) + 500 * points[..., :2] / points[..., 2:], atol=0.01
    )


@pytest.mark.parametrize("order", [[1, 0, 2], [0, 2, 1]])
def test_person_lying_down_is_read_as_written(load_clip, order):
    lying = (POSE - POSE[0, 0])[..., order] + (0, -0.5, 3)
    assert_allclose(load_clip(lying, joints="kinect-v1").pose(), lying, atol=1e-5)


def test_one_handstand_does_not_flip_the_dataset(tmp_path):
    poses = [POSE, POSE * (-1, -1, 1), POSE]
    for index, pose in enumerate(poses):
        np.save(tmp_path / f"{index}.npy", pose)
    assert_allclose([clip.pose() for clip in load_clips(tmp_path)], poses, atol=1e-5)


def test_file_in_another_unit_than_the_rest_is_refused(tmp_path):
    for index, scale in enumerate([1, 1000, 1]):
        np.save(tmp_path / f"{index}.npy", POSE * scale)
    with pytest.raises(InputError, match=r"1\.npy: in m, .* every file needs the same unit"):
        load_clips(tmp_path)


def test_coco_is_planar_and_hidden_joints_are_untracked(load_clip):
    points = np.dstack([CLIP.pose_pixels(SDK[:17]), np.ones((CLIP.frames, 17))])
    points[1, 2, 2] = points[3, 4, :2] = 0
    clip = load_clip(points, add_background(CLIP), joints="coco")
    assert clip.planar
    assert np.argwhere(~clip.tracked[0]).tolist() == [[1, 2], [3, 4]]
    assert_allclose(clip.pose()[0, :, :2], points[0, :, :2] * (1, -1))
    assert_allclose(clip.pose_pixels()[0], points[0, :, :2])
    assert_array_equal(clip.depth, add_background(CLIP))


def test_depth_needs_its_camera_and_unit(load_clip):
    half = add_background(CLIP)[:, ::2, ::2]
    with pytest.raises(InputError, match=r"d\.npy: .*dataset\.image=\[160,120\]"):
        _ = load_clip(POSE, half, joints="kinect-v1").depth
    camera = {"joints": SDK, "image": (160, 120), "focal": 285.63 / 2}
    with pytest.raises(InputError, match="depth_unit"):
        _ = load_clip(POSE, half / 1000, **camera).depth
    clip = load_clip(POSE, half / 1000, depth_unit=1000, **camera)
    assert_array_equal(clip.depth, half)
    assert_allclose(clip.pose_pixels(), CLIP.pose_pixels(SDK) / 2, atol=0.01)


def test_start_and_end_use_the_files_frame_numbers_and_cut_depth(tmp_path):
    video = add_background(CLIP)
    np.save(tmp_path / "d.npy", video)
    text = format_csv(["frame", *name_columns("{}_{}")], [(100 + t, *FLAT[t]) for t in FRAMES])
    (tmp_path / "s.csv").write_text(text)
    manifest = tmp_path / "manifest.csv"
    manifest.write_text("label,skeleton,depth,start,end\nwave,s.csv,d.npy,102,104\n")
    _, (clip,) = read_dataset(tmp_path, joints="kinect-v1")
    assert_allclose(clip.pose(), POSE[2:5], atol=1e-5)
    assert_array_equal(clip.depth, video[2:5])
    manifest.write_text("label,skeleton,start,end\nwave,s.csv,0,3\n")
    with pytest.raises(InputError, match="start=0 and end=3 are not within its frames, 100 to"):
        read_dataset(tmp_path)


def test_unused_joints_and_columns_are_reported(load_clip):
    text = WIDE_CSV.replace("head", "Crown")
    assert load_clip(text).repairs == {"clips with joints ignored (crown)": 1}
    assert load_clip(text, joints=["Crown", "FootLeft"]).joints == ("Crown", "left_foot")
    text = format_csv([*name_columns("{}_{}"), "Pulse"], [(*row, 60) for row in FLAT])
    assert load_clip(text).repairs == {"clips with columns ignored (pulse)": 1}


def test_own_joints_and_graph(load_clip):
    text = format_skeleton_csv(POSE[:, :3], ["snout", "withers", "tail"])
    clip = load_clip(text, bones=[("Withers", "snout"), ("withers", "tail")])
    assert (clip.joints, clip.bones) == (("snout", "withers", "tail"), [(1, 0), (1, 2)])
    with pytest.raises(InputError, match=r"bones: unknown joint 'tale'.*'tail'"):
        load_clip(text, bones=[("withers", "tale")])


def test_numbered_subset_of_a_preset(load_clip):
    for first in (0, 1):
        text = format_skeleton_csv(POSE[:, 4:12], [f"j{n + first}" for n in range(4, 12)])
        assert list(load_clip(text, joints="kinect-v1").joints) == SDK[4:12]


SHUFFLED = POSE[:, np.random.default_rng(0).permutation(20)]
LOCAL_OFFSETS = np.tile(
    [
        (0, 0.9, 3),
        *(
            (0, n, 0)
            for n in (0.24, 0.26, 0.2, *[0.17, 0.27, 0.24, 0.06] * 2, *[0.1, 0.42, 0.39, 0.13] * 2)
        ),
    ],
    (4, 1, 1),
)


@pytest.mark.parametrize(
    ("skeleton", "options", "problem"),
    [
        (SHUFFLED, {}, r"s\.npy: its 20 joints .* do not form a body in the order of kinect-v1"),
        (POSE[:, :19], {}, "19 joints have no names"),
        (FLAT[:, :57], {}, "57 values, which fit no known skeleton"),
        (POSE, {"joints": "kinect-v2"}, "20 joints, but 25 are declared"),
        (POSE, {"joints": "kinect"}, "Did you mean 'kinect-v2'"),
        (np.ones((9, 9, 9)), {"joints": SDK}, r"shape \(9, 9, 9\) is not"),
        (np.stack([POSE] * 8), {}, "looks like several clips"),
        (1000 * POSE, {"joints": SDK, "unit": "m"}, r"s\.npy: .*dataset\.unit=mm$"),
        (1000 * POSE[:, 1:4], {"joints": ["a", "b", "c"]}, "dataset.unit=cm or mm"),
        (POSE[..., :2], {"dimensions": 3}, "two coordinates"),
        (0 * POSE, {}, "nobody is tracked"),
        (LOCAL_OFFSETS, {"joints": "kinect-v1"}, "separate file of angles"),
        (WIDE_CSV, {"joints": "kinect-v2"}, "neck.*which this file lacks"),
        (WIDE_CSV.replace("head_z", "other"), {}, "line 1: there is no z column for head"),
        (WIDE_CSV.replace("head_y", "other"), {}, "line 1: .*head"),
        (WIDE_CSV.replace("\n2,", "\n1,"), {}, "line 4: the row repeats a frame"),
        (WIDE_CSV.replace("\n2,", "\n2.5,"), {}, "line 4: frame must be an integer"),
        (WIDE_CSV.replace("\n2,", "\n999999,"), {}, "line 4: .*limit"),
        (
            format_csv(["class", *name_columns("{}_{}")], [["a", *FLAT[0]], ["end"]]),
            {},
            "line 3: .* truncated",
        ),
        (WIDE_CSV[:-100], {}, f"line {CLIP.frames + 1}: the row is truncated"),
        ("x" + format_rows(FLAT), {"joints": SDK}, "line 1: .*not a finite number"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 60 else "",
)
def test_ambiguous_skeleton_is_refused_with_its_cause(load_clip, skeleton, options, problem):
    with pytest.raises(InputError, match=problem):
        load_clip(skeleton, **options)


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        ("a.h5", b"\x89HDF\r\n\x1a\n\0", "an HDF5 file"),
        ("a.mp4", b"", "a video; run a pose estimator"),
        ("a.dat", b"SQLite format 3\0" + bytes(99), "of type 'SQLite"),
        ("a.gz", gzip.compress(b"%PDF-1.4\0"), "of type '.*(PDF|Portable Document)"),
    ],
)
def test_unsupported_file_is_named(tmp_path, name, content, kind):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(
        InputError, match=f"{name}: is not in a supported pose format: it is {kind}"
    ):
        load_clips(tmp_path / name)


def list_rows(root, *rows, header="Clip;Label;Subject;Skeleton;Camera"):
    for name in ("a", "b"):
        formats.create_parent(root / "Clips" / f"{name}e\u0301.csv").write_text(WIDE_CSV)
    (root / "clips.csv").write_text("\n".join([header, *rows]), encoding="cp1252")
    return Manifest().list(root / "clips.csv").records


def test_windows_paths_and_spreadsheet_numbers(tmp_path):
    one, two = list_rows(tmp_path, r"x;wave;07;clips\Aé.CSV;1.0", "y;bow;7.0;./Clips/bé.csv")
    assert (one.subject, two.subject, one.groups, two.groups) == ("7", "7", {"camera": "1"}, {})
    assert one.skeleton_files[0].is_file()


def test_subject_column_under_another_name(tmp_path):
    (record,) = list_rows(tmp_path, "wave;Ann;Clips/aé.csv", header="Class;Participant;File")
    assert (record.label, record.subject) == ("wave", "Ann")
    with pytest.raises(InputError, match="line 1: no column is named 'subject'; rename 'subjet'"):
        list_rows(tmp_path, "wave;Ann;Clips/aé.csv", header="label;subjet;skeleton")


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("x;bow;Bo;Clips/bé.csv", "the clip 'x' is already on line 2"),
        ("y;bow;Bo;Clips/aé.csv", "the skeleton file .* is already on line 2"),
        ("y;bow;ann;Clips/bé.csv", "the subject 'ann' is 'Ann' on line 2"),
        ("y;Wave;Bo;Clips/bé.csv", "the label 'Wave' is 'wave' on line 2"),
        ("y;wave.;Bo;Clips/bé.csv", "the label 'wave.' is 'wave' on line 2"),
        ("y;;Bo;Clips/bé.csv", "the column 'label' is empty"),
        ("y;bow;;Clips/bé.csv", "the column 'subject' is empty"),
        ("y;bow;Bo;Clips/c.csv", "cannot find the skeleton"),
    ],
)
def test_invalid_row_is_refused_by_line(tmp_path, row, problem):
    with pytest.raises(InputError, match=rf"clips\.csv, line 3: {problem}"):
        list_rows(tmp_path, "x;wave;Ann;Clips/aé.csv", row)


def test_new_clips_need_no_labels_and_no_manifest(tmp_path):
    def list_ids(path):
        return [(record.id, record.label) for record in Manifest().list_unlabelled(path).records]

    formats.create_parent(tmp_path / "new" / "a.csv").write_text(WIDE_CSV)
    np.save(tmp_path / "new" / "b.npy", POSE)
    (tmp_path / "list.csv").write_text("Skeleton\nnew/b.npy\n")
    assert list_ids(tmp_path / "new") == [("a.csv", ""), ("b.npy", "")]
    assert list_ids(tmp_path / "new/a.csv") + list_ids(tmp_path / "new/b.npy") == list_ids(
        tmp_path / "new"
    )
    assert list_ids(tmp_path / "list.csv") == [("new/b.npy", "")]
