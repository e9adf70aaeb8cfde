import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.spatial.transform import Rotation

from bench_core import Clip
from bench_plugins.networks.feature import JointPositions, normalize_people
from tests.plugins.clips import generate_clip, make_partial_clip

FIRST, SECOND = generate_clip(count=2, depth=False)
PEOPLE = np.stack([FIRST.pose()[:6], SECOND.pose()[:6] + np.float32([1, 0, 0.5])])


def test_pair_keeps_its_geometry_whoever_acts_and_wherever_the_camera_is():
    poses = normalize_people(Clip(PEOPLE, FIRST.joints, actor=0), None, 2)
    ratios = pdist(poses[0].reshape(-1, 3)) / pdist(PEOPLE[:, 0].reshape(-1, 3))
    np.testing.assert_allclose(ratios, ratios[0], rtol=1e-3)
    swapped = normalize_people(Clip(PEOPLE, FIRST.joints, actor=1), None, 2)
    np.testing.assert_allclose(swapped[:, ::-1], poses, atol=1e-5)
    moved = 1.1 * PEOPLE @ Rotation.from_euler("y", 20, degrees=True).as_matrix() + 0.3
    moved_poses = normalize_people(Clip(moved, FIRST.joints, actor=0), None, 2)
    np.testing.assert_allclose(moved_poses, poses, atol=0.02)


def test_missing_second_person_is_zero():
    first, second = np.hsplit(JointPositions(person_count=2).describe(FIRST), 2)
    np.testing.assert_array_equal(first, JointPositions().describe(FIRST))
    assert not second.any()


def test_planar_skeleton_has_two_channels():
    descriptor = JointPositions().describe(Clip(FIRST.pose()[..., :2], FIRST.joints))
    assert descriptor.shape == (FIRST.frames, 2 * len(FIRST.joints))


@pytest.mark.parametrize("kind", ["arms", "hand", "points"])
def test_partial_skeleton_is_independent_of_units(kind):
    clip = make_partial_clip(kind)
    scaled = Clip(
        1000 * clip.pose(), clip.joints, bones=[[clip.joints[i] for i in b] for b in clip.bones]
    )
    descriptors = map(JointPositions().describe, (clip, scaled))
    np.testing.assert_allclose(*descriptors, atol=1e-4)
