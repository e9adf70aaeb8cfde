"""Tests on the public datasets in $ACTIONBENCH_DATA."""

import os
from copy import replace
from pathlib import Path

import numpy as np
import pytest

import bench_core
from bench_plugins.datasets import register_datasets

pytestmark = pytest.mark.real_data
KINECT_DATASETS = [
    *("msr-action3d", "msr-daily-activity3d", "utkinect", "utd-mhad", "nw-ucla", "msrc-12"),
]


def _open_dataset(name, **options):
    directory = Path(os.environ["ACTIONBENCH_DATA"], name)
    if not directory.is_dir():
        pytest.skip(f"needs {name}")
    dataset = register_datasets()[name](**options)
    return dataset, dataset.list(directory)


@pytest.mark.parametrize(
    ("name", "protocol", "sizes"),
    [
        ("msr-action3d", "cross-subject", [(284, 273)]),
        ("msr-action3d", "first-five", [(266, 291)]),
        ("msr-action3d", "action-subsets", [(114, 105), (116, 112), (111, 111)]),
        ("msr-daily-activity3d", "first-five", [(160, 160)]),
        ("utkinect", "cross-subject", [(100, 99)]),
        ("utd-mhad", "cross-subject", [(431, 430)]),
        ("nw-ucla", "cross-view-with-duplicates", [(1020, 464)]),
        ("nw-ucla", "cross-subject", [(674, 715)]),
        ("sbu-interaction", "five-fold", [(227, 55), (230, 52), (226, 56), (228, 54), (217, 65)]),
        ("msrc-12", "cross-subject", [(3104, 3126)]),
        ("penn-action", "train-test", [(1258, 1068)]),
    ],
)
def test_protocol_sizes(name, protocol, sizes):
    dataset, listing = _open_dataset(name)
    splits = dataset.protocols()[protocol].splits(listing.records)
    assert [(len(split.train), len(split.test)) for split in splits] == sizes
    assert not listing.missing


@pytest.mark.parametrize(("min_frames", "test_count"), [(1, 297), (24, 287), (25, 282), (36, 192)])
def test_action3d_test_sets_of_the_point_cloud_papers(min_frames, test_count):
    dataset, listing = _open_dataset("msr-action3d", all_clips=True)
    protocol = replace(dataset.protocols()["first-five-long"], min_frames=min_frames)
    assert len(protocol.splits(listing.records)[0].test) == test_count


@pytest.mark.parametrize("name", KINECT_DATASETS)
def test_kinect_datasets_agree_on_sides_axes_and_units(name):
    dataset, listing = _open_dataset(name)
    joints = ["left_shoulder", "right_shoulder", "head", "hip_center"]
    poses = [dataset.load(record).pose(joints)[0] for record in listing.records[::10]]
    left, right, head, hips = np.transpose(poses, (1, 0, 2))
    assert 0.15 < np.median((right - left)[:, 0]) < 0.45
    assert 0.4 < np.median((head - hips)[:, 1]) < 0.8


@pytest.mark.parametrize("name", ["msr-action3d", "utd-mhad"])
def test_the_spine_lies_just_behind_the_depth(name):
    dataset, listing = _open_dataset(name)
    record = next((record for record in listing.records if record.depth_files), None)
    if record is None:
        pytest.skip("needs depth")
    clip = dataset.load(record)
    column, row = clip.pose_pixels(["spine"])[0, 0].astype(int)
    assert 0 < 1000 * clip.pose(["spine"])[0, 0, 2] - clip.depth[0, row, column] < 300


def test_sbu_people_face_each_other_and_have_human_proportions():
    dataset, listing = _open_dataset("sbu-interaction")
    joints = ["left_shoulder", "right_shoulder", "neck", "spine", "left_elbow"]
    clips = [dataset.load(record) for record in listing.records[::5]]
    left, right, neck, spine, elbow = np.stack([clip.pose(joints)[0] for clip in clips], axis=1)
    partners = np.array([clip.pose(["spine"], person=1)[0, 0] for clip in clips])
    forward = np.cross(neck - spine, right - left)
    assert np.mean((forward * (partners - spine)).sum(axis=1) > 0) > 0.8
    assert 0.25 < np.median(np.linalg.norm(elbow - left, axis=1)) < 0.35


def test_penn_action_front_views_have_kinect_sides_and_axes():
    dataset, listing = _open_dataset("penn-action")
    records = [r for r in listing.records if (r.label, r.groups["view"]) == ("squat", "front")]
    joints = ["left_shoulder", "right_shoulder", "head", "hip_center"]
    left, right, head, hips = np.stack([dataset.load(r).pose(joints)[0] for r in records], axis=1)
    assert 0.15 < np.median((right - left)[:, 0]) < 0.6
    assert 0.4 < np.median((head - hips)[:, 1]) < 1


def test_nw_ucla_has_95_duplicates_and_cross_subject_has_none():
    dataset, listing = _open_dataset("nw-ucla")
    skeletons = [dataset.load(record).positions.tobytes() for record in listing.records]
    (split,) = dataset.protocols()["cross-subject"].splits(listing.records)
    assert len(skeletons) - len(set(skeletons)) == 95
    assert {skeletons[index] for index in [*split.train, *split.test]} == set(skeletons)


def test_action3d_subject_2_has_the_lowest_tracking_quality():
    _open_dataset("msr-action3d")
    dataset = bench_core.load_dataset("msr-action3d")
    quality, subjects = np.array(dataset.tracking_quality), np.array(dataset.subjects)
    means = sorted((quality[subjects == subject].mean(), subject) for subject in set(subjects))
    assert means[0][1] == "2"
    assert means[1][0] - means[0][0] > 0.03
