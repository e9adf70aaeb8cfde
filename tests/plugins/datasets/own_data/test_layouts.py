"""Datasets without a manifest or without subjects, and their default protocols."""

from itertools import product

import numpy as np
import pytest

from bench_core import InputError, Record
from bench_plugins.datasets.manifest.dataset import Manifest
from bench_plugins.datasets.manifest.protocols import PredefinedSplit, RecordingFolds
from tests.plugins.datasets.formats import SDK, create_parent, generate_clip
from tests.plugins.datasets.own_data.reading import generate_samples, read_dataset
from tests.plugins.datasets.own_data.writers import flatten_frames, format_csv, write_st_gcn

POSE = generate_clip().pose(SDK)[:4]
COLUMNS = [f"{joint}_{axis}" for joint in SDK for axis in "xyz"]


def list_files(root, paths, **options):
    for path in paths.split():
        np.save(create_parent(root / path), POSE)
    return Manifest(**options).list(root)


def summarize_records(listing):
    """Return "label/subject/split" for each clip, without a subject that is only its own id."""
    has_subjects = listing.subject_unit == "subject"
    rows = [
        (r.label, r.subject if has_subjects else "", r.groups.get("split", ""))
        for r in listing.records
    ]
    return " ".join(sorted("/".join(filter(None, row)) for row in rows))


@pytest.mark.parametrize(
    ("paths", "layout", "expected", "protocol"),
    [
        ("bow/1 bow/2 wave/1", None, "bow bow wave", "recording-folds"),
        ("zip/data/bow/1 zip/data/wave/1", None, "bow wave", "recording-folds"),
        ("bow/1 wave/1 wave/2 notes", None, "bow wave wave", "recording-folds"),
        (
            "bow/v1/pose bow/v2/pose wave/v1/pose wave/v2/pose",
            None,
            "bow bow wave wave",
            "recording-folds",
        ),
        (
            "Train/bow/1 Train/wave/1 test/bow/1",
            None,
            "bow/test bow/train wave/train",
            "predefined-split",
        ),
        (
            "bow/train/1 bow/valid/1 wave/train/1",
            None,
            "bow/train bow/val wave/train",
            "predefined-split",
        ),
        ("P01/bow/1 P02/wave/1", None, "bow/P01 wave/P02", ""),
        ("bow/subject_ann/1 wave/subject_bo/1", None, "bow/subject_ann wave/subject_bo", ""),
        ("bow/subject07_take1 wave/Subject8_take1", None, "bow/7 wave/8", ""),
        ("ann/bow/1 bo/wave/1", "SUBJECT/CLASS", "bow/ann wave/bo", ""),
        ("bow/ann_1 wave/bo_left_2", "CLASS/SUBJECT_*", "bow/ann wave/bo", ""),
        ("bow-1 sit-down-2", "CLASS-*", "bow sit", "recording-folds"),
        ("1_bow 2_sit.down", "*_CLASS", "bow sit.down", "recording-folds"),
    ],
)
def test_paths_give_class_subject_and_split(tmp_path, paths, layout, expected, protocol):
    listing = list_files(tmp_path, paths, layout=layout)
    assert (summarize_records(listing), listing.default_protocol) == (expected, protocol)


@pytest.mark.parametrize(
    ("paths", "layout", "problem"),
    [
        ("ann/bow/1 ann/wave/1 bo/bow/1 bo/wave/1", None, "either ann, bo or bow, wave could be"),
        ("1 2", None, r"1\.npy: the clip '1.npy' has no class"),
        ("bow/1 wave/ann_1", "CLASS/SUBJECT_*", "'bow/1.npy' does not match layout="),
        ("bow/1", "{label}", "layout must have CLASS"),
    ],
)
def test_ambiguous_paths_are_refused(tmp_path, paths, layout, problem):
    with pytest.raises(InputError, match=problem):
        list_files(tmp_path, paths, layout=layout)


def test_one_clip_in_two_formats_is_refused(tmp_path):
    create_parent(tmp_path / "bow/1.csv").write_text(format_csv(COLUMNS, flatten_frames(POSE)))
    with pytest.raises(InputError, match=r"1\.csv looks like the same clip"):
        list_files(tmp_path, "bow/1 wave/1")


def read_table(path, header, prefixes):
    """Read a table in which each prefix stands before the four frames of `POSE`."""
    rows = [
        [*p.format(t=t).split(), *row]
        for p in prefixes
        for t, row in enumerate(flatten_frames(POSE))
    ]
    create_parent(path).write_text(format_csv([*header.split(), *COLUMNS], rows))
    return read_dataset(path)


@pytest.mark.parametrize(
    ("header", "prefixes", "expected", "recording_count"),
    [
        ("class", ["bow", "wave", "bow"], "bow bow wave", 3),
        ("label frame", ["bow {t}", "bow {t}", "wave {t}"], "bow bow wave", 3),
        ("label time", ["bow 0.{t}", "bow 0.{t}", "wave 0.{t}"], "bow bow wave", 3),
        ("label sequence frame", ["bow 0 {t}", "bow 1 {t}", "wave 0 {t}"], "bow bow wave", 3),
        ("label video", ["bow a", "wave a", "bow b"], "bow bow wave", 2),
        ("label filename", ["bow a{t}.jpg", "wave b{t}.jpg"], "bow wave", 2),
        ("action participant", ["bow 01", "bow 02", "wave 02"], "bow/1 bow/2 wave/2", 2),
        (
            "class split",
            ["bow train", "wave train", "wave test"],
            "bow/train wave/test wave/train",
            2,
        ),
    ],
)
def test_one_table_is_divided_into_clips(tmp_path, header, prefixes, expected, recording_count):
    listing, clips = read_table(tmp_path / "all.csv", header, prefixes)
    assert summarize_records(listing) == expected
    assert len({record.subject for record in listing.records}) == recording_count
    assert len({record.id for record in listing.records}) == len(clips)
    assert all(np.allclose(clip.pose(SDK), POSE, atol=1e-5) for clip in clips)


def test_manifest_labels_override_a_column_of_phases(tmp_path):
    for name in ("a.csv", "b.csv"):
        read_table(tmp_path / name, "label", ["rest", "move"])
    (tmp_path / "manifest.csv").write_text("label,subject,skeleton\nbow,1,a.csv\nwave,1,b.csv\n")
    listing, clips = read_dataset(tmp_path)
    assert (summarize_records(listing), [clip.frames for clip in clips]) == ("bow/1 wave/1", [8, 8])


def test_clips_cut_from_one_recording_share_a_subject(tmp_path):
    list_files(tmp_path, "bow/a wave/b")
    (tmp_path / "manifest.csv").write_text(
        "label,skeleton,start,end\nbow,bow/a.npy,0,1\nwave,bow/a.npy,2,3\nbow,wave/b.npy,1,\n"
    )
    listing, clips = read_dataset(tmp_path)
    first, second, third = (record.subject for record in listing.records)
    assert first == second != third
    assert (listing.subject_unit, [clip.frames for clip in clips]) == ("recording", [2, 2, 3])


@pytest.mark.parametrize("seed", range(10))
def test_recording_folds_test_each_clip_once_and_never_divide_a_recording(seed):
    random = np.random.default_rng(seed)
    records = [
        Record(f"{label}-{recording}-{clip}", str(label), f"{label}-{recording}")
        for label in range(3)
        for recording in range(random.integers(2, 30))
        for clip in range(random.integers(1, 4))
    ]
    splits = RecordingFolds().splits(records)
    assert len(splits) <= 5
    assert sorted(index for split in splits for index in split.test) == list(range(len(records)))
    for split in splits:
        train, test = ([records[index] for index in side] for side in (split.train, split.test))
        assert not {record.subject for record in train} & {record.subject for record in test}
        assert len({record.label for record in train}) == 3


def test_one_recording_for_each_class_cannot_be_evaluated():
    with pytest.raises(InputError, match="each class has only one recording"):
        RecordingFolds().splits([Record("a", "bow", "a"), Record("b", "wave", "b")])


def test_predefined_split_tests_on_validation_clips_only_without_test_clips():
    records = [Record(name, "", "", {"split": name}) for name in ("Training", "val", "test")]
    assert [(s.train, s.test) for s in PredefinedSplit().splits(records)] == [([0], [2])]
    assert [(s.train, s.test) for s in PredefinedSplit().splits(records[:2])] == [([0], [1])]


def test_class_columns_override_directories_that_are_not_classes(tmp_path):
    for person, label in product(("ann", "bo"), ("bow", "wave")):
        read_table(tmp_path / person / f"{label[-1]}.csv", "label", [label])
    assert summarize_records(Manifest().list(tmp_path)) == "bow bow wave wave"


def test_two_copies_of_a_whole_dataset_are_refused(tmp_path):
    for name in ("xsub", "xview"):
        (tmp_path / name).mkdir()
        write_st_gcn(tmp_path / name, generate_samples(np.random.default_rng(0)))
    with pytest.raises(InputError, match=r"is also in xsub/all_data_joint\.npy; point --data"):
        Manifest().list(tmp_path)
