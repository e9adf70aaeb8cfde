"""MSRC-12: windows around tags, read by binary search, against slices of the written array."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bench_core import InputError
from bench_plugins.datasets.msrc12 import MSRC12
from tests.plugins.datasets.formats import write_msrc12_recording

POINTS = np.random.default_rng(0).uniform(-1, 3, (90, 20, 3))
NAME = "P1_2_3A_p07"


def load_all(root, **options):
    dataset = MSRC12(**options)
    return [dataset.load(record).positions[0] for record in dataset.list(root).records]


@pytest.mark.parametrize("separator", [" ", ",", "\t  "])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "\n \n"])
def test_window_is_centred_on_the_nearest_frame_and_clipped(tmp_path, separator, newline):
    tag_frames = [0, 0.4, 0.6, 34, 35, 36.3, 64, 65, 66, 88.7, 89]
    write_msrc12_recording(tmp_path, NAME, POINTS, tag_frames)
    file = tmp_path / "data" / f"{NAME}.csv"
    text = file.read_text().strip().replace(" ", separator).replace("\n", newline)
    file.write_text(text, "utf-8-sig", newline="")
    for frame, clip in zip(map(round, tag_frames), load_all(tmp_path), strict=True):
        assert_allclose(clip, POINTS[max(frame - 35, 0) : frame + 25], atol=1e-5)


def test_options_set_the_window(tmp_path):
    write_msrc12_recording(tmp_path, NAME, POINTS, [50])
    (clip,) = load_all(tmp_path, frames_before=0, frames_after=3)
    assert_allclose(clip, POINTS[50:53], atol=1e-5)


def test_tags_on_empty_frames_or_just_outside_are_excluded(tmp_path):
    points = np.where(np.arange(90)[:, None, None] < 10, 0, POINTS)
    write_msrc12_recording(tmp_path, NAME, points, [-1, 9, 10, 90])
    listing = MSRC12().list(tmp_path)
    (record,) = listing.records
    assert (record.id, record.label, record.subject) == ("p1_2_3a_p07_g03", "push right", "7")
    assert "outside" in listing.excluded["p1_2_3a_p07_g01"]
    assert "nobody" in listing.excluded["p1_2_3a_p07_g02"]
    assert "outside" in listing.excluded["p1_2_3a_p07_g04"]
    assert MSRC12().load(record).tracked.any(axis=2).sum() == 25


def test_truncated_recording_is_refused(tmp_path):
    write_msrc12_recording(tmp_path, NAME, POINTS[:40], [20, 80])
    with pytest.raises(InputError, match=r"truncated: a tag lies 1\.6 s outside"):
        MSRC12().list(tmp_path)


def test_recording_without_tags_is_reported_missing(tmp_path):
    for name in (NAME, "P1_1_1_p01"):
        write_msrc12_recording(tmp_path, name, POINTS, [20])
    (tmp_path / "data" / "P1_1_1_p01.tagstream").unlink()
    assert "p1_1_1_p01" in MSRC12().list(tmp_path).missing[-1]


@pytest.mark.parametrize(
    ("suffix", "line_number", "line", "problem"),
    [
        ("csv", 41, "5600000 1 2", "expected 81 values, found 3"),
        ("csv", 41, "x" + " 1" * 80, "'x' is not a number"),
        ("csv", 41, "7" + " 1" * 80, "times must be finite and increasing"),
        ("tagstream", 2, "soon;G2 Duck", "expected a line like"),
    ],
)
def test_corrupted_line_is_named(tmp_path, suffix, line_number, line, problem):
    write_msrc12_recording(tmp_path, NAME, POINTS, [50])
    file = tmp_path / "data" / f"{NAME}.{suffix}"
    lines = file.read_text().splitlines()
    lines[line_number - 1] = line
    file.write_text("\n".join(lines))
    with pytest.raises(InputError, match=f"{suffix}, line {line_number}: {problem}"):
        load_all(tmp_path)
