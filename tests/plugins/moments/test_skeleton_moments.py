"""The feature of `best-skeleton`, and its encoder."""

from copy import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist

from bench_core import Clip
from bench_core.api.runtime import override_task_context
from bench_plugins.moments.compression import BlockEncoder, pack_descriptor
from bench_plugins.moments.joint_roles import assign_joint_roles
from bench_plugins.moments.skeleton_moments import BLOCK_VARIANCES, SkeletonMoments
from bench_plugins.preprocessing.skeleton import rotate_about_y
from tests.plugins.clips import generate_clip, make_partial_clip, make_untracked_clip


@pytest.fixture(scope="module")
def clip():
    return generate_clip(depth=False, frames=24)[0]


def compute_block_changes(first, second):
    """Return the distance between two clips in each block, relative to the first's norm."""
    feature = SkeletonMoments()
    edges = np.cumsum(feature.encoder().widths)
    blocks = [np.split(feature.describe(c)[0].astype(float), edges) for c in (first, second)]
    return {
        name: np.linalg.norm(one - other) / np.linalg.norm(one)
        for name, one, other in zip(list(BLOCK_VARIANCES)[:-1], *blocks, strict=False)
    }


def test_every_skeleton_gives_a_finite_descriptor_of_one_width(clip):
    partial_clips = map(make_partial_clip, ["arms", "hand", "points", "joint"])
    planar = Clip(clip.pose()[..., :2], clip.joints)
    clips = [clip, planar, *partial_clips, clip.cut(1), make_untracked_clip(clip)]
    descriptors = np.concatenate([SkeletonMoments().describe(each) for each in clips])
    assert descriptors.shape == (8, sum(SkeletonMoments().encoder().widths) + 1)
    assert np.isfinite(descriptors).all()
    assert pdist(descriptors).min() > pack_descriptor(np.array([0.1]))
    assert_allclose(
        np.exp(descriptors[:, -1] / pack_descriptor(np.ones(1))[0]),
        [each.frames for each in clips],
        rtol=2e-3,
    )


def test_blocks_are_invariant_to_position_and_size(clip):
    moved = replace(clip, positions=1.3 * clip.positions + [1, 0.2, 2])
    assert max(compute_block_changes(clip, moved).values()) < 0.01


def test_only_headings_depend_on_the_viewpoint(clip):
    rotated = Clip(rotate_about_y(clip.pose(), 2.0), clip.joints)
    changes = compute_block_changes(clip, rotated)
    assert changes.pop("headings") > 0.3
    assert max(changes.values()) < 0.02


def test_roles_of_a_hand_follow_its_fingers():
    hand = make_partial_clip("hand")
    roles = assign_joint_roles(hand.joints, tuple(hand.bones))
    assert roles.extremities.tolist() == [0, 4, 8, 12, 16, 20]
    assert roles.limbs[3].tolist() == [16, 15, 14, 13]
    assert set(zip(*roles.bones.tolist(), strict=True)) <= set(hand.bones)


def make_descriptors(row_count):
    """Return packed rows of two blocks of rank 20 and different scales, and one more column."""
    generator = np.random.default_rng(0)
    blocks = [
        scale * generator.normal(size=(row_count, 20)) @ generator.normal(size=(20, width)) + 1
        for width, scale in [(400, 1), (300, 0.1), (1, 1)]
    ]
    return [pack_descriptor(row) for row in np.hstack(blocks)]


def test_encoder_sets_block_norms_and_drops_blocks_without_weight():
    descriptors = make_descriptors(30)
    encoded = BlockEncoder([400, 300], [0, 3]).fit_transform(descriptors)
    expected = np.concatenate(descriptors, dtype=float)[:, 400:] / pack_descriptor(np.ones(1))
    expected -= expected.mean(axis=0)
    expected[:, :-1] *= 3 / np.sqrt(np.square(expected[:, :-1]).sum(axis=1).mean())
    assert_allclose(encoded, expected, atol=1e-5)


def test_compression_preserves_distances_for_any_thread_count():
    descriptors, encoder = (
        make_descriptors(600),
        BlockEncoder([400, 300], [1, 2], max_exact_rows=599),
    )
    exact = BlockEncoder([400, 300], [1, 2]).fit_transform(descriptors)
    compressed = encoder.fit_transform(descriptors)
    assert compressed.shape[1] == encoder.estimate_column_count(600) + 1 < exact.shape[1] / 2
    assert_allclose(pdist(compressed[:50]), pdist(exact[:50]), rtol=1e-3)
    with override_task_context(thread_count=2):
        assert_array_equal(encoder.fit_transform(descriptors), compressed)
