"""Every form gives back the clips that were written, and a corrupted file gives a clear error."""

import os
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bench_core
from bench_core import InputError
from bench_plugins.datasets.utkinect import UTKinect
from tests.plugins.datasets.own_data.reading import generate_samples, read_dataset
from tests.plugins.datasets.own_data.writers import (
    IMAGE,
    SHARED_JOINTS,
    WORLD_WRITERS,
    WRITERS,
    Sample,
)


@pytest.mark.parametrize("form", WRITERS)
def test_random_clips_round_trip_without_a_joints_option(tmp_path, form):
    samples = generate_samples(np.random.default_rng(len(form)), subject_count=2)
    WRITERS[form](tmp_path, samples)
    listing, clips = read_dataset(tmp_path, image=IMAGE)
    labels = [record.label for record in listing.records]
    assert labels == (list("0011") if form == "ctr_gcn" else [s.label for s in samples])
    for sample, clip in zip(samples, clips, strict=True):
        if form in WORLD_WRITERS:
            assert_allclose(clip.pose(SHARED_JOINTS), sample.get_points(SHARED_JOINTS), atol=1e-4)
        else:
            pixels = sample.get_pixels(SHARED_JOINTS)[..., :2]
            assert_allclose(clip.pose_pixels(SHARED_JOINTS), pixels, atol=0.01)
            assert (np.diff(clip.pose(["left_hip", "left_shoulder"])[..., 1]) > 0).all()


TOKENS = [
    *(b"", b"\n", b",", b" ", b'"', b"\0", b"-", b"nan", b"inf", b"1e999", b"9" * 25, b"null"),
    *(b"[]", b"{}", b"[", b"]", b"}", b":", b"true", b"0", b"-1", b"x", b"\xff"),
]


def corrupt_bytes(content, random):
    """Truncate `content`, repeat a part or replace a few bytes, most often near its start."""
    start = int(len(content) * random.random() ** random.choice([1, 3]))
    end = start + random.choice([0, 1, 1, 2, 8, 40, 300])
    match random.integers(8):
        case 0:
            return content[:start]
        case 1:
            return content[:end] + content[start:]
        case 2:
            return content[:start] + random.bytes(end - start) + content[end:]
    return content[:start] + TOKENS[random.integers(len(TOKENS))] + content[end:]


@pytest.mark.parametrize("round_count", [3, pytest.param(40, marks=pytest.mark.slow)])
@pytest.mark.parametrize("form", WRITERS)
def test_corrupted_file_loads_or_gives_an_input_error(tmp_path, form, round_count):
    random = np.random.default_rng(round_count)
    WRITERS[form](tmp_path, generate_samples(random, subject_count=2, max_frames=3))
    files = sorted(file for file in tmp_path.rglob("*") if file.is_file() and file.stat().st_size)
    for _ in range(round_count):
        file = files[random.integers(len(files))]
        content = file.read_bytes()
        file.write_bytes(corrupt_bytes(content, random))
        try:
            with warnings.catch_warnings(action="error", category=RuntimeWarning):
                assert all(np.isfinite(clip.pose()).all() for clip in read_dataset(tmp_path)[1])
        except InputError as error:
            assert str(tmp_path) in str(error)
        file.write_bytes(content)


@pytest.mark.real_data
def test_real_clips_give_the_same_accuracy_in_every_form(tmp_path, workspace):
    """Forms differ in their joints, so each is compared on the twelve that all of them have."""
    dataset = UTKinect()
    records = dataset.list(Path(os.environ["ACTIONBENCH_DATA"], "utkinect")).records
    samples = [
        Sample(
            f"a{index:03}_s{record.subject}_e1", record.label, record.subject, dataset.load(record)
        )
        for index, record in enumerate(sorted(records, key=lambda record: record.label))
        if int(record.subject) <= 3
    ]
    labels, subjects = [s.label for s in samples], [s.subject for s in samples]
    accuracies = {}
    for form, write in WRITERS.items():
        (root := tmp_path / form).mkdir()
        write(root, samples)
        clips = read_dataset(root, image=IMAGE, dimensions=3 if form in WORLD_WRITERS else 2)[1]
        poses = [clip.pose(SHARED_JOINTS)[..., : 2 if clip.planar else 3] for clip in clips]
        arrays = bench_core.Arrays(poses, labels, subjects, joints=SHARED_JOINTS, name=form)
        accuracies[form] = bench_core.run(dataset=arrays, methods=["l2-skeleton"], jobs=0).accuracy[
            0
        ]
    assert len({(form in WORLD_WRITERS, accuracy) for form, accuracy in accuracies.items()}) == 2
    assert min(accuracies.values()) > 0.5
