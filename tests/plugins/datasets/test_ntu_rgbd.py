"""NTU RGB+D: several bodies, tracking states and false detections."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.plugins.datasets import formats
from tests.plugins.datasets.formats import NTU, generate_clip
from tests.plugins.datasets.loading import list_dataset, load_first_clip

CLIP = generate_clip()
SAMPLES = Path(__file__).with_name("ntu_samples")


def test_bodies_follow_their_ids_and_survive_a_renewed_id(tmp_path):
    first, pixels = CLIP.pose(NTU)[0], CLIP.pose_pixels(NTU)[0]
    second, broken = first + 1, np.where(np.arange(25)[:, None] == 3, np.nan, first)
    frames = [[(1, first), (2, second)], [(2, first), (1, second)], [], [(3, broken)]]
    text = formats.format_ntu_skeleton([[(*body, pixels) for body in frame] for frame in frames])
    (tmp_path / "S001C001P001R001A001.skeleton").write_text(text)
    clip = load_first_clip("ntu-rgbd-60", tmp_path)
    assert_allclose(clip.positions[0, :2], [first, second], atol=1e-5)
    assert clip.tracked.sum(axis=2).tolist() == [[25, 25, 0, 0], [25, 25, 0, 24]]


def test_file_without_frames_is_a_clip_with_nobody(tmp_path):
    (tmp_path / "S001C001P001R001A001.skeleton").write_text("0\n")
    assert not load_first_clip("ntu-rgbd-60", tmp_path).tracked.any()


def test_authors_list_is_excluded_and_ntu_60_ignores_later_setups(tmp_path):
    names = ["S001C001P001R001A001", "S001C002P001R001A001", "S018C001P045R001A120"]
    for name in names:
        (tmp_path / f"{name}.skeleton").touch()
    (tmp_path / "NTU_RGBD_samples_with_missing_skeletons.txt").write_text(f"Ignore:\n{names[1]}\n")
    ntu_60, ntu_120 = list_dataset("ntu-rgbd-60", tmp_path), list_dataset("ntu-rgbd-120", tmp_path)
    assert ([r.id for r in ntu_60.records], list(ntu_60.excluded)) == ([names[0]], [names[1]])
    assert ntu_60.missing[1].startswith("56,878 of 56,880 clips, such as S001C001P001R001A002")
    last = ntu_120.records[-1]
    assert (last.label, last.subject, last.groups["setup"]) == ("rock paper scissors", "45", "18")


@pytest.mark.parametrize("sample", ["static-ghost", "jittery-ghost"])
def test_false_detection_is_neither_actor_nor_partner(tmp_path, sample):
    """In both synthetic files the person's hip centre is at (0, 0, 3), unlike the ghost's."""
    shutil.copy(SAMPLES / f"{sample}.skeleton", tmp_path / "S001C001P001R001A001.skeleton")
    clip = load_first_clip("ntu-rgbd-60", tmp_path)
    assert len(clip.positions) == 2
    assert_allclose(clip.pose(["hip_center"])[:, 0], [(0, 0, 3)] * 6, atol=1e-3)
    assert not clip.has_partner


def test_inferred_joints_are_tracked_and_state_zero_is_not(tmp_path):
    lines = formats.format_ntu_skeleton([[(1, CLIP.pose(NTU)[0], CLIP.pose_pixels(NTU)[0])]])
    lines = lines.splitlines()
    lines[4], lines[5] = lines[4][:-1] + "0", lines[5][:-1] + "1"
    (tmp_path / "S001C001P001R001A001.skeleton").write_text("\n".join(lines))
    assert_array_equal(load_first_clip("ntu-rgbd-60", tmp_path).tracked[0, 0], np.arange(25) != 0)
