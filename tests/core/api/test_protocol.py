import pytest

import bench_core
from bench_core import InputError, Record


def make_records(subject_count=10):
    return [
        Record(f"{subject}{label}", label, str(subject), {"camera": label})
        for subject in range(1, subject_count + 1)
        for label in "abc"
    ]


def get_subjects(indices):
    return frozenset(int(make_records()[i].subject) for i in indices)


@pytest.mark.parametrize(
    ("protocol", "split_count", "test_count"),
    [
        (bench_core.AllHalves(), 252, 5),
        (bench_core.RandomHalves(), 30, 5),
        (bench_core.RandomHalves(count=999), 252, 5),
        (bench_core.LeaveOneSubjectOut(), 10, 1),
        (bench_core.SubjectFolds(5), 5, 2),
        (bench_core.FixedSubjects(test=[2, "10"]), 1, 2),
    ],
)
def test_subject_protocols_make_distinct_partitions(protocol, split_count, test_count):
    splits = protocol.splits(make_records())
    assert len({get_subjects(split.test) for split in splits}) == len(splits) == split_count
    for split in splits:
        assert sorted([*split.train, *split.test]) == list(range(30))
        assert not get_subjects(split.train) & get_subjects(split.test)
        assert len(get_subjects(split.test)) == test_count


def test_class_subsets_keep_only_their_classes():
    protocol = bench_core.ClassSubsets({"first": ["a", "b"], "last": ["c"]}, train=[1])
    first, last = protocol.splits(make_records(2))
    assert (first.train, first.test, last.train, last.test) == ([0, 1], [3, 4], [2], [5])


def test_fixed_groups_split():
    (split,) = bench_core.FixedGroups("camera", ["a", "c"]).splits(make_records(2))
    assert split.test == [1, 4]


def test_too_many_halves_are_refused():
    with pytest.raises(InputError, match="use random-halves"):
        bench_core.AllHalves().splits(make_records(40))


def make_group_records(values):
    return [Record(str(i), "a", "1", {"group": value}) for i, value in enumerate(values)]


def test_fixed_groups_match_zero_padded_numbers():
    records = make_group_records(map(str, range(1, 11)))
    protocol = bench_core.FixedGroups("group", ["05", "06", "07", "08", "09", 10])
    protocol.check_records(records)
    (split,) = protocol.splits(records)
    assert (split.train, split.test) == ([4, 5, 6, 7, 8, 9], [0, 1, 2, 3])


def test_fixed_groups_refuse_value_without_clips():
    with pytest.raises(InputError, match="unknown group '3'"):
        bench_core.FixedGroups("group", [1, 3]).check_records(make_group_records("12"))


@pytest.mark.parametrize("other", ["val", "trian", ""])
def test_fixed_groups_need_test_values_among_named_subsets(other):
    records = make_group_records(["train", "Train ", other, "test"])
    with pytest.raises(InputError, match=r"protocol\.test"):
        bench_core.FixedGroups("group", ["train"]).splits(records)
    (split,) = bench_core.FixedGroups("group", ["train"], ["test"]).splits(records)
    assert (split.train, split.test) == ([0, 1], [3])


def test_fixed_subjects_match_zero_padded_numbers():
    (split,) = bench_core.FixedSubjects(["01", "02"]).splits(make_records())
    assert get_subjects(split.train) == {1, 2}
