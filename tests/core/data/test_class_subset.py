import json

import pytest

from bench_core import InputError, Listing, Record
from bench_core.data.class_subset import select_classes
from bench_core.tracking import Tracker

CLASSES = ["sit down", "A", "a", "draw X", "unused"]
LISTING = Listing([Record(str(i), label, "1") for i, label in enumerate(CLASSES[:4] * 2)], CLASSES)


def test_classes_keep_their_order_and_match_exactly_before_loosely():
    listing = select_classes(LISTING, [" Draw  x", "a", "sit down"])
    assert listing.classes == ["sit down", "a", "draw X"]
    assert [record.id for record in listing.records] == list("023467")


@pytest.mark.parametrize(
    ("names", "problem"),
    [
        (["a", "sit dwn"], "Did you mean 'sit down'"),
        (["A ", "draw X"], "unknown class 'A '"),
        (["a", "unused"], "at least two classes"),
    ],
)
def test_unknown_ambiguous_or_too_few_classes_are_refused(names, problem):
    with pytest.raises(InputError, match=problem):
        select_classes(LISTING, names)


def test_run_on_some_classes_has_its_own_name_and_can_be_repeated(cli, workspace):
    settings = ["subjects=4", "classes=4", "takes=1", "depth=false", "only_classes=[Kick, wave]"]
    options = [f"--set=dataset.{setting}" for setting in settings]
    output = cli("run", "--method=l2-skeleton", *options, "--jobs=0", "--format=json")
    (row,) = json.loads(output.out)
    result = Tracker(workspace).get(row["run_id"])
    assert "only_classes=[Kick,wave]" in result.dataset
    assert (result.classes, len(result.clips)) == (["wave", "kick"], 8)
    assert cli("run", "--repeat", row["run_id"], "--jobs=0").status == 0
