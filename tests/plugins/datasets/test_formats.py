"""Each format round-trips the clip that was written in it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bench_core import InputError
from bench_plugins.datasets.msr_action3d import MSRAction3D
from tests.plugins.datasets import formats
from tests.plugins.datasets.formats import (
    SDK,
    SINGLE_KEY,
    WRITERS,
    add_background,
    generate_clip,
)
from tests.plugins.datasets.loading import list_dataset, load_first_clip

CLIP = generate_clip()
UTD_DEPTH = CLIP.depth[np.minimum(np.arange(CLIP.frames), CLIP.frames - 3)]


@pytest.mark.parametrize(
    ("name", "variant", "depth"),
    [
        ("msr-action3d", {"depth": "bin"}, CLIP.depth // 5 * 5),
        ("msr-action3d", {"depth": "mat", "screen": True}, CLIP.depth // 5 * 5),
        ("msr-daily-activity3d", {}, add_background(CLIP)),
        ("action-pairs", {"depth": "mat"}, add_background(CLIP)),
        ("utkinect", {}, add_background(CLIP)),
        ("utd-mhad", {}, UTD_DEPTH),
        ("sysu-3dhoi", {}, add_background(CLIP)),
        ("sysu-3dhoi", {"zoom": 2}, add_background(CLIP)),
        ("ntu-rgbd-60", {}, formats.pad_to_kinect_v2(CLIP)),
        ("florence3d", {}, None),
        ("nw-ucla", {}, None),
        ("msrc-12", {}, None),
    ],
)
def test_joints_pixels_and_depth_round_trip(tmp_path, name, variant, depth):
    WRITERS[name](tmp_path, SINGLE_KEY, **variant)
    clip = load_first_clip(name, tmp_path)
    assert_allclose(clip.pose(), CLIP.pose(clip.joints), atol=1e-4)
    assert clip.tracked.all()
    assert clip.has_depth == (depth is not None)
    if clip.has_depth:
        assert_array_equal(clip.depth, depth)
        margin = np.subtract(depth.shape[:0:-1], (320, 240)) / 2
        assert_allclose(clip.pose_pixels() - margin, CLIP.pose_pixels(clip.joints), atol=0.01)
    assert not clip.repairs


@pytest.mark.parametrize("name", WRITERS)
def test_nesting_extra_files_letter_case_and_line_ends_are_ignored(tmp_path, name):
    WRITERS[name](tmp_path / "clean", [(1, 1, 1), (2, 3, 1)], depth=False)
    for file in filter(lambda path: path.is_file(), (tmp_path / "clean").rglob("*")):
        content = file.read_bytes()
        if file.suffix != ".mat":
            content = b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n\r\n")
        target = tmp_path / "reformatted/My data (2)" / str(file.relative_to(tmp_path)).upper()
        formats.create_parent(target).write_bytes(content)
        for extra_name in (f"._{target.name}", "README.txt", "show.m", "Thumbs.db"):
            target.with_name(extra_name).write_bytes(b"\0\5\26\7")
    clean, reformatted = (
        list_dataset(name, tmp_path / target) for target in ("clean", "reformatted")
    )
    metadata = [
        [(r.id, r.label, r.subject) for r in listing.records] for listing in (clean, reformatted)
    ]
    assert metadata[0] == metadata[1]
    assert len(metadata[0]) == 2
    assert_array_equal(
        *(load_first_clip(name, tmp_path / target).positions for target in ("clean", "reformatted"))
    )


@pytest.mark.parametrize("name", WRITERS)
def test_unrelated_directory_error_names_the_expected_file(tmp_path, name):
    (tmp_path / "Depth.rar").touch()
    with pytest.raises(InputError, match=r"found no file like .*it holds Depth\.rar"):
        list_dataset(name, tmp_path)


@pytest.mark.parametrize("name", sorted(WRITERS.keys() - {"manifest"}))
def test_incomplete_copy_lists_what_is_missing(tmp_path, name):
    WRITERS[name](tmp_path, SINGLE_KEY, depth=False)
    *subjects, clips = list_dataset(name, tmp_path).missing
    assert ["subject" in line for line in subjects] == ([] if name == "penn-action" else [True])
    assert "clips" in clips


def test_missing_clips_and_subjects_are_named(tmp_path):
    for action, subject, take in np.ndindex(16, 9, 2):
        (tmp_path / f"a{action + 1:02}_s{subject + 1:02}_e{take + 1:02}_skeleton.txt").touch()
    (tmp_path / "a05_s02_e01_skeleton.txt").unlink()
    missing = list_dataset("msr-daily-activity3d", tmp_path).missing
    assert missing == ["every clip of subject 10", "1 of 320 clips (a05_s02_e01)"]


def test_another_dataset_with_the_same_file_names_is_refused(tmp_path):
    formats.write_daily(tmp_path, [(14, 1, 1)], depth=False)
    with pytest.raises(InputError, match="3D Action Pairs has no such clip"):
        list_dataset("action-pairs", tmp_path)
    with pytest.raises(InputError, match="line 1: expected 4 values, found 2"):
        load_first_clip("msr-action3d", tmp_path)


def test_two_copies_of_a_file_are_one_clip_unless_they_differ(tmp_path):
    for directory in "ab":
        formats.write_daily(tmp_path / directory, SINGLE_KEY, depth=False)
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    assert len(list_dataset("msr-daily-activity3d", tmp_path).records) == 1
    next((tmp_path / "b").iterdir()).write_text("0 20\n")
    with pytest.raises(InputError, match="two versions"):
        list_dataset("msr-daily-activity3d", tmp_path)


def test_action3d_excludes_ten_clips_by_default(tmp_path):
    formats.write_action3d(tmp_path, [(2, 3, 1), (2, 3, 2)], depth=False)
    usual, complete = (
        list_dataset("msr-action3d", tmp_path, all_clips=flag) for flag in (False, True)
    )
    assert [record.id for record in usual.records] == ["a02_s03_e01"]
    assert (len(usual.excluded), len(complete.excluded), len(complete.records)) == (10, 0, 2)


def test_action3d_first_five_long_omits_only_short_test_clips(tmp_path):
    for name, frame_count in [("s01_e01", 2), ("s06_e01", 23), ("s06_e02", 24), ("s07_e01", 30)]:
        (tmp_path / f"a01_{name}_skeleton3D.txt").write_text("0 0 2 1\n" * 20 * frame_count)
    protocol = MSRAction3D().protocols()["first-five-long"]
    (split,) = protocol.splits(list_dataset("msr-action3d", tmp_path).records)
    assert (split.train, split.test) == ([0], [2, 3])


def test_action3d_zero_frames_and_overflowed_rows_are_untracked(tmp_path):
    formats.write_action3d(tmp_path, SINGLE_KEY, screen=True, depth=False)
    (file,) = tmp_path.iterdir()
    rows = np.loadtxt(file)
    rows[:20], rows[45, 1] = 0, 2.1474836e9
    np.savetxt(file, rows)
    clip = load_first_clip("msr-action3d", tmp_path)
    assert np.argwhere(~clip.tracked[0]).tolist() == [*([0, j] for j in range(20)), [2, 5]]
    assert clip.repairs == {"joints with an overflowed position untracked": 1}


def test_a_second_person_is_followed_when_the_tracker_reorders_them(tmp_path):
    actor = list(zip(CLIP.pose(SDK), CLIP.pose_pixels(SDK), strict=True))
    other = np.add(actor[0][0], (1, 0, 1)), actor[0][1]
    frames = [[other], [other, actor[1]], [actor[2], other], [], *([body] for body in actor[4:])]
    (tmp_path / "a01_s01_e01_skeleton.txt").write_text(formats.format_daily_skeleton(frames))
    clip = load_first_clip("msr-daily-activity3d", tmp_path)
    assert clip.tracked.any(axis=2)[:, :5].tolist() == [[1, 1, 1, 0, 0], [0, 1, 1, 0, 1]]
    assert_allclose(clip.pose()[[1, 2, 4]], CLIP.pose(SDK)[[1, 2, 4]], atol=1e-5)


def test_utkinect_repeated_rows_gaps_in_depth_and_nan_labels(tmp_path):
    formats.write_utkinect(tmp_path, SINGLE_KEY)
    joints, labels = tmp_path / "joints/joints_s01_e01.txt", tmp_path / "actionLabel.txt"
    rows = joints.read_text().splitlines(keepends=True)
    joints.write_text("".join([rows[0], *rows]))
    labels.write_text(labels.read_text() + "carry:  NaN NaN\n")
    (tmp_path / "depth/s01_e01/depthImg100.xml").unlink()
    clip = load_first_clip("utkinect", tmp_path)
    assert_array_equal(clip.depth[:4], add_background(CLIP)[[0, 1, 1, 3]])
    assert list(clip.repairs.values()) == [1, 1]
    assert list(list_dataset("utkinect", tmp_path).excluded) == ["s01_e01_carry"]
    joints.write_text("".join(rows[:-1]))
    with pytest.raises(InputError, match=rf"line {len(rows) - 1}: the file is truncated"):
        load_first_clip("utkinect", tmp_path)


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("walk 1 2", "expected a line like"),
        ("dance: 1 2", "unknown action"),
        ("push: 9 2", "the action ends before"),
        ("walk: 1 2", "the recording already has"),
    ],
)
def test_utkinect_bad_labels_name_their_line(tmp_path, line, problem):
    formats.write_utkinect(tmp_path, SINGLE_KEY, depth=False)
    with (tmp_path / "actionLabel.txt").open("a") as file:
        file.write(f"\n{line}\n")
    with pytest.raises(InputError, match=rf"actionLabel\.txt, line 4: {problem}"):
        list_dataset("utkinect", tmp_path)


def test_wrong_depth_unit_is_refused_until_overridden(tmp_path):
    formats.write_sysu(tmp_path, SINGLE_KEY, unit=1)
    with pytest.raises(InputError, match=r"0\.125 mm a unit.*about 1\.0.*dataset\.depth_unit"):
        _ = load_first_clip("sysu-3dhoi", tmp_path).depth
    assert_array_equal(
        load_first_clip("sysu-3dhoi", tmp_path, depth_unit=1).depth, add_background(CLIP)
    )


def test_surplus_depth_is_truncated_and_counted(tmp_path):
    formats.write_daily(tmp_path, SINGLE_KEY)
    longer = np.concatenate([add_background(CLIP), add_background(CLIP)[:3]])
    (tmp_path / "a01_s01_e01_depth.bin").write_bytes(
        formats.encode_msr_video(longer, player_ids=True)
    )
    clip = load_first_clip("msr-daily-activity3d", tmp_path)
    assert_array_equal(clip.depth, add_background(CLIP))
    assert clip.repairs == {"surplus depth frames dropped": 3}


@pytest.mark.parametrize("name", ["msr-daily-activity3d", "sysu-3dhoi", "ntu-rgbd-60"])
def test_depth_of_another_resolution_is_refused(tmp_path, name):
    WRITERS[name](tmp_path, SINGLE_KEY)
    video = CLIP.depth[:, ::2, ::2]
    for file in tmp_path.rglob("*.bin"):
        file.write_bytes(formats.encode_msr_video(video))
    for file in tmp_path.rglob("*.png"):
        formats.save_images(file.parent, video[:1], file.name)
    with pytest.raises(InputError, match=r"depth frames must be \d+×\d+, got 160×120"):
        _ = load_first_clip(name, tmp_path).depth
