import numpy as np
import pytest

from bench_core import Clip
from bench_plugins.moments.augmentations import Mirror, Prefix
from tests.plugins.clips import generate_clip


def test_mirror_swaps_sides_and_keeps_joints_aligned_with_depth():
    (clip,) = generate_clip()
    mirrored = Mirror().apply(clip)
    np.testing.assert_array_equal(
        mirrored.pose(["left_hand"]), clip.pose(["right_hand"]) * [-1, 1, 1]
    )

    def get_joint_depth(source, joint):
        column, row = np.rint(source.pose_pixels([joint])[:, 0]).astype(int).T
        return source.depth[np.arange(source.frames), row, column]

    assert get_joint_depth(clip, "right_elbow").all()
    np.testing.assert_array_equal(
        get_joint_depth(mirrored, "left_elbow"), get_joint_depth(clip, "right_elbow")
    )
    np.testing.assert_array_equal(Mirror().apply(mirrored).depth, clip.depth)


def test_mirror_keeps_gaps_people_planarity_and_unpaired_joints():
    positions = np.random.default_rng(0).normal(size=(2, 5, 3, 2))
    positions[1, 2, 0] = np.nan
    mirrored = Mirror().apply(Clip(positions, ["left_hand", "right_hand", "left_racket"]))
    assert mirrored.planar
    assert np.argwhere(~mirrored.tracked).tolist() == [[1, 2, 1]]
    np.testing.assert_allclose(mirrored.positions[..., 2, :2], positions[..., 2, :] * [-1, 1], 1e-6)


@pytest.mark.parametrize(
    ("progress", "frame_count", "expected_count"),
    [(0.5, 9, 5), (0.5, 1, 1), (0.28, 25, 7), (1e-9, 9, 1)],
)
def test_prefix_length_rounds_up(progress, frame_count, expected_count):
    clip = Clip(np.arange(1, 3 * frame_count + 1).reshape(frame_count, 1, 3), ["head"])
    np.testing.assert_array_equal(Prefix(progress).apply(clip).pose(), clip.pose()[:expected_count])
