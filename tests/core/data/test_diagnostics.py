import re
import shutil

import numpy as np
from PIL import Image

from tests.plugins.datasets import formats

CHECK_DAILY = ("data", "check", "msr-daily-activity3d", "--data", "data", "--jobs=0")


def test_counts_repairs_duplicates_and_missing_clips_are_reported(cli, tmp_path):
    directory = tmp_path / "data"
    formats.write_daily(directory, [(1, 1, 1), (2, 1, 1)])
    shutil.copy(directory / "a01_s01_e01_skeleton.txt", directory / "a01_s02_e01_skeleton.txt")
    short_video = formats.add_background(formats.generate_clip())[:-2]
    (directory / "a01_s01_e01_depth.bin").write_bytes(formats.encode_msr_video(short_video))
    result = cli(*CHECK_DAILY)
    for line in (
        "Clips: 3 (published: 320)",
        "Depth: 2 of 3 clips",
        "missing depth frames repeated: 2",
        "a01_s01_e01 = a01_s02_e01",
        "every clip of subject 3, 4",
    ):
        assert line in result.out
    assert re.search(r"drink +1 +1 +2 *\neat +1 +0 +1", result.out)
    assert (result.status, "--subset" in result.err) == (2, True)
    assert cli(*CHECK_DAILY, "--subset", "mine").status == 0


def test_picture_draws_the_skeleton_on_the_silhouette(cli, tmp_path):
    formats.write_daily(tmp_path / "data", formats.SINGLE_KEY)
    assert cli(*CHECK_DAILY, "--subset", "one", "--picture", "look.png").status == 0
    tile = np.asarray(Image.open(tmp_path / "look.png"))[:240, :320].astype(int)
    is_skeleton = np.ptp(tile, axis=2) > 50
    assert is_skeleton.sum() > 300
    assert np.mean(formats.generate_clip().depth[0][is_skeleton] > 0) > 0.8


def test_every_bad_depth_file_is_named(cli, tmp_path):
    formats.write_daily(tmp_path / "data", [(1, 1, 1), (2, 1, 1)])
    for file in (tmp_path / "data").glob("*.bin"):
        file.write_bytes(file.read_bytes()[:5000])
    result = cli(*CHECK_DAILY, "--subset", "two")
    assert (result.status, result.err.count("_depth.bin: the header claims")) == (2, 2)


def test_a_dataset_without_files_or_depth_and_with_many_subjects(cli, workspace):
    sizes = ["subjects=21", "classes=2", "takes=1", "depth=false"]
    result = cli(
        "data", "check", "--dataset=synthetic", "--jobs=0", *(f"--set=dataset.{s}" for s in sizes)
    )
    assert (result.status, "(synthetic data)" in result.out, "20: 2, 21: 2" in result.out) == (
        0,
        True,
        True,
    )
    assert len(list((workspace.root / "checks").glob("*.png"))) == 1


def test_mistracked_subject_is_listed_first_by_both_measures(cli, tmp_path):
    formats.write_daily(tmp_path / "data", [(1, 1, 1), (1, 2, 1), (1, 3, 1)])
    clip = formats.generate_clip(1, 2, 1)
    points, pixels = clip.pose(formats.SDK), clip.pose_pixels(formats.SDK)
    points[:, 4:12] += np.random.default_rng(0).normal(0, 0.2, (clip.frames, 8, 3))
    pixels[:, 4:12, 0] = 5
    text = formats.format_daily_skeleton([[body] for body in zip(points, pixels, strict=True)])
    (tmp_path / "data" / "a01_s02_e01_skeleton.txt").write_text(text)
    output = cli(*CHECK_DAILY, "--subset", "three").out
    for heading in ("Tracking quality", "on the depth silhouette"):
        assert re.search(rf"{heading}.*\n.*\n  lowest subjects: 2 \(0\.[56]", output)
