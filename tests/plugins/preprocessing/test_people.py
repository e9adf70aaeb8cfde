"""Every built-in feature with `person_count`, on two people."""

from copy import replace
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bench_core import Clip
from bench_plugins import literature, moments
from bench_plugins.literature import JointOffsets
from bench_plugins.preprocessing.people import RELATION_PART
from bench_plugins.preprocessing.relation import compute_relation_series
from bench_plugins.preprocessing.skeleton import estimate_body_size, rotate_about_y
from tests.plugins.clips import generate_clip

FEATURES = pytest.mark.parametrize(
    "feature",
    [
        feature_class(person_count=2)
        for family in (literature, moments)
        for feature_class in family.register_features().values()
        if hasattr(feature_class, "person_count")
    ],
    ids=lambda feature: type(feature).__name__,
)


@cache
def make_pair(partner_action=1, distance=1.0):
    clips = generate_clip(3, depth=False, joints=15)
    actor, partner = (clips[index].pose()[:6] for index in (0, partner_action))
    partner += actor[0, 0] - partner[0, 0] + np.float32([distance, 0, 0])
    return Clip([actor, partner], clips[0].joints)


@FEATURES
def test_descriptor_is_independent_of_slot_order_and_actor(feature):
    clip = make_pair()
    expected = feature.describe(clip)
    assert_array_equal(feature.describe(replace(clip, positions=clip.positions[::-1])), expected)
    assert_array_equal(feature.describe(clip.select_person(1)), expected)


@FEATURES
def test_encoded_rows_depend_on_the_partner_and_the_distance(feature):
    clip = make_pair()
    alone = Clip(clip.pose(), clip.joints)
    clips = [clip, make_pair(partner_action=2), make_pair(distance=2.0), alone]
    rows = [feature.describe(each) for each in clips]
    if (encoder := feature.encoder()) is not None:
        descriptors, rows = rows, encoder.fit_transform(rows)
        assert_allclose(encoder.transform(descriptors), rows, atol=1e-5)
    assert np.isfinite(rows).all()
    assert all(np.abs(row - rows[0]).max() > 1e-3 for row in rows[1:])
    assert len(feature.layout(clip.joints, rows[0].shape[-1])) == rows[0].shape[-1]


@pytest.mark.parametrize("entry_frame", [0, 3])
def test_prefixes_equal_cut_clips(entry_frame):
    tracked = make_pair().tracked.copy()
    tracked[1, :entry_frame] = False
    clip, feature = replace(make_pair(), tracked=tracked), JointOffsets(person_count=2)
    for length, actual in zip([1, 3, 5], feature.describe_prefixes(clip, [1, 3, 5]), strict=True):
        assert_array_equal(actual, feature.describe(clip.cut(length)))


def test_layout_labels_both_people_by_joint():
    clip, feature, single = make_pair(), JointOffsets(person_count=2), JointOffsets()
    descriptor = feature.describe(clip)
    parts = feature.layout(clip.joints, len(descriptor)).parts
    people = np.array([single.describe(clip.select_person(person)) for person in (0, 1)])
    heads = people[:, single.layout(clip.joints, people.shape[1]).parts == "head"]
    assert_array_equal(descriptor[parts == "head"], np.sort(heads, axis=0)[::-1].ravel())
    farther = feature.describe(make_pair(distance=2.0))
    assert set(parts[np.abs(farther - descriptor) > 1e-3]) == {RELATION_PART}


def test_relation_is_distance_and_advance_from_any_viewpoint():
    still = make_pair().pose()[[0] * 5]
    size = estimate_body_size(Clip(still, make_pair().joints))
    walking = still + np.linspace([2, 0, 0], [1, 0, 0], 5)[:, None]
    clip = Clip([rotate_about_y(pose, 1.0) for pose in (walking, still)], make_pair().joints)
    walker, bystander = size * compute_relation_series(clip)
    assert_allclose([walker[:, 0], bystander[:, 0]], [np.linspace(2, 1, 5)] * 2, atol=1e-4)
    assert_allclose(walker[:, -6:].T, [np.linspace(0, 1, 5)] * 6, atol=1e-4)
    assert_allclose(bystander[:, -6:], 0, atol=1e-4)
