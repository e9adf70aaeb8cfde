import numpy as np
import pytest
from numpy.testing import assert_allclose

from bench_core import InputError
from bench_plugins.datasets.penn_action import PennAction
from tests.plugins.datasets import formats
from tests.plugins.datasets.loading import load_first_clip


def test_pixels_become_an_upright_2d_pose_with_correct_sides(tmp_path):
    formats.write_penn_action(tmp_path, formats.SINGLE_KEY)
    clip = load_first_clip("penn-action", tmp_path)
    assert clip.planar
    assert_allclose(clip.pose()[..., :2], formats.generate_clip().pose(clip.joints)[..., :2], 1e-3)
    parents = {clip.joints[child]: clip.joints[parent] for parent, child in clip.bones}
    assert (parents["left_hip"], parents["right_ankle"]) == ("left_shoulder", "right_knee")


def test_train_flag_sets_the_split_and_the_unit_is_the_clip(tmp_path):
    formats.write_penn_action(tmp_path, formats.list_keys(2, (1, 2)))
    listing = PennAction().list(tmp_path)
    (split,) = PennAction().protocols()["train-test"].splits(listing.records)
    assert (split.train, split.test, listing.subject_unit) == ([0, 2], [1, 3], "clip")
    assert [record.subject for record in listing.records] == ["0001", "0002", "0003", "0004"]


def test_unsigned_pixels_do_not_wrap_and_only_placeholders_are_untracked(tmp_path):
    pixels = np.full((2, 13), 252, np.uint8)
    pixels[1, 4] = 1
    visibility = np.zeros((2, 13))
    formats.write_penn_action(
        tmp_path, formats.SINGLE_KEY, x=pixels, y=pixels, visibility=visibility
    )
    clip = load_first_clip("penn-action", tmp_path)
    assert np.argwhere(~clip.tracked[0]).tolist() == [[1, 4]]
    assert_allclose(clip.pose()[0, 0], (-12 / 144, -0.5, 0), atol=1e-6)


@pytest.mark.parametrize(
    ("variables", "problem"),
    [
        ({"action": "dance"}, "unknown action 'dance'"),
        ({"train": 5}, "`train` must be 1 or -1, got '5'"),
        ({"x": np.ones((2, 12))}, r"must be \(frames, 13\) numbers"),
        ({"dimensions": [0, 0, 0]}, "`dimensions` must be"),
    ],
)
def test_invalid_variable_is_named(tmp_path, variables, problem):
    formats.write_penn_action(tmp_path, formats.SINGLE_KEY, **variables)
    with pytest.raises(InputError, match=rf"0001\.mat: .*{problem}"):
        load_first_clip("penn-action", tmp_path)
