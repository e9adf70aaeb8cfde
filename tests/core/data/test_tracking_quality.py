"""Faults are injected into a rigid body, so the number of unreliable joints is known."""

from copy import replace

import numpy as np
import pytest

from bench_core import Clip
from bench_core.data.tracking_quality import measure_silhouette_overlap, measure_tracking_quality

JOINTS = ("hip_center", "spine", "shoulder_center", "head")


def make_positions():
    """Return ten frames of a vertical chain of 0.25 m bones that moves 0.3 m per frame."""
    body = np.array([[0, 0.25 * joint, 2] for joint in range(4)])
    return body + 0.3 * np.arange(10)[:, None, None] * (1, 0, 0)


@pytest.mark.parametrize("scale", [1, 1000])
@pytest.mark.parametrize(
    ("frames", "offset", "expected"),
    [
        pytest.param([], (0, 0, 0), 1, id="fast-rigid-motion"),
        pytest.param([4], (0, 0, 0.05), 39 / 40, id="spike"),
        pytest.param([4, 5, 6], (0, 0.1, 0), 37 / 40, id="stretched-bone"),
        pytest.param([8, 9], (np.nan, 0, 0), 38 / 40, id="untracked"),
    ],
)
def test_quality_is_the_fraction_of_unaffected_joints(scale, frames, offset, expected):
    positions = make_positions()
    positions[frames, 3] += offset
    assert measure_tracking_quality(Clip(scale * positions, JOINTS)) == pytest.approx(expected)


def test_foreshortening_is_no_fault_in_2d():
    positions = make_positions()[..., :2]
    positions[6:, 3, 1] -= 0.2
    assert measure_tracking_quality(Clip(positions, JOINTS)) == 1


def test_clips_without_bones_motion_or_people_have_a_quality():
    assert measure_tracking_quality(Clip(make_positions(), list("abcd"))) == 1
    assert measure_tracking_quality(Clip(make_positions()[:1, :1], ["head"])) == 1
    assert measure_tracking_quality(Clip(np.zeros((3, 4, 3)), JOINTS)) == 0


def test_silhouette_overlap_excludes_background_holes_and_joints_outside_the_image():
    depth = np.tile([1900, 4000, 0], (10, 1, 1))
    pixels = np.tile([(0, 0), (1, 0), (2, 0), (3, 0)], (10, 1, 1))
    clip = Clip(make_positions(), JOINTS, pixels=pixels, depth=depth)
    assert measure_silhouette_overlap(clip) == pytest.approx(1 / 3)
    assert measure_silhouette_overlap(replace(clip, pixels=pixels + 9)) is None
