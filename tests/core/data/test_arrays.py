import pickle
from pathlib import Path

import numpy as np
import pytest

import bench_core
from bench_core import Arrays, InputError
from bench_plugins.datasets.synthetic.dataset import Synthetic

SOURCE = Synthetic(subjects=4, classes=4, takes=1, frames=6)
RECORDS = SOURCE.list(Path()).records
CLIPS = [SOURCE.load(record) for record in RECORDS]


def make_arrays(**changes):
    arguments = {
        "skeletons": [clip.pose() for clip in CLIPS],
        "labels": [record.label for record in RECORDS],
        "subjects": np.array([float(record.subject) for record in RECORDS]),
        "joints": CLIPS[0].joints,
    }
    return Arrays(**arguments | changes)


def measure_accuracy(dataset, features):
    method = {"name": "mine", "features": features, "learners": ["l2"]}
    results = bench_core.run(
        dataset=dataset, protocol="leave-one-subject-out", methods=method, jobs=0
    )
    return results.accuracy.item()


def test_arrays_score_the_same_as_their_source_dataset(workspace):
    depth = {"depths": [c.depth for c in CLIPS], "pixels": [c.pose_pixels() for c in CLIPS]}
    features = ["skeleton-ftp", "lop"]
    assert (
        measure_accuracy(make_arrays(**depth), features) == measure_accuracy(SOURCE, features) > 0.3
    )


def test_changed_arrays_are_not_read_from_the_cache(workspace):
    shuffled = [CLIPS[i].pose() for i in np.random.default_rng(0).permutation(len(CLIPS))]
    assert measure_accuracy(make_arrays(), ["skeleton-ftp"]) > measure_accuracy(
        make_arrays(skeletons=shuffled), ["skeleton-ftp"]
    )


def test_the_same_arrays_are_one_run(workspace):
    ids = [
        bench_core.run(dataset=make_arrays(), methods="l2-skeleton", jobs=0).run_id[0] for _ in "ab"
    ]
    assert ids[0] == ids[1]


def test_a_worker_gets_only_the_arrays_of_its_records():
    dataset = make_arrays(groups={"camera": [1, 2] * 8})
    record, pickled = dataset.list(Path()).records[5], pickle.dumps(dataset)
    assert (record.id, record.subject, record.groups) == ("5", "2", {"camera": "2"})
    assert len(pickled) < 1000
    assert (pickle.loads(pickled).load(record).positions == CLIPS[5].positions).all()


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"labels": ["a"]}, "16 skeletons but 1 labels"),
        ({"labels": np.eye(16)}, "clip 0 needs one name or number as its label"),
        ({"subjects": [np.nan] * 16}, "as its subject"),
        ({"joints": ["head"]}, "clip 0: positions must have shape"),
        ({"joints": None}, "joints must be a list"),
        ({"bones": [("head", "tail")]}, "unknown joint 'tail'"),
        ({"depths": [np.ones((1, 2, 2))] * 16}, "needs pixels"),
    ],
)
def test_bad_arrays_are_refused(workspace, changes, problem):
    with pytest.raises(InputError, match=problem):
        measure_accuracy(make_arrays(**changes), ["skeleton-ftp"])


def test_spellings_of_one_subject_label_or_group_are_merged():
    dataset = make_arrays(
        subjects=["Ann ", "ann", "Ann", " Bo  Li", "bo li", "Bo Li", "07", 7, *[7.0] * 8],
        labels=["Wave", "wave ", b"wave", "kick"] * 4,
        groups={"room": ["A", "a", "a", "B"] * 4},
    )
    records = dataset.list(Path()).records
    assert [record.subject for record in records] == ["Ann"] * 3 + ["Bo Li"] * 3 + ["7"] * 10
    assert [record.label for record in records] == ["wave", "wave", "wave", "kick"] * 4
    assert [record.groups["room"] for record in records] == ["a", "a", "a", "B"] * 4


def test_without_subjects_the_unit_is_the_clip_and_the_default_is_five_folds(workspace):
    dataset = make_arrays(subjects=None)
    listing = dataset.list(Path())
    assert listing.subject_unit == "clip"
    assert len({record.subject for record in listing.records}) == 16
    assert bench_core.run(dataset=dataset, methods="l2-skeleton", jobs=0).splits.item() == 5


def test_declared_bones_reach_a_worker():
    dataset = make_arrays(bones=[("head", "left_hand")])
    clip = pickle.loads(pickle.dumps(dataset)).load(dataset.list(Path()).records[0])
    assert clip.bones == [(3, 7)]
