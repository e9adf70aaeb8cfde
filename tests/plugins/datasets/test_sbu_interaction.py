import pytest
from numpy.testing import assert_allclose

from bench_core import InputError, Record
from bench_plugins.datasets.sbu_interaction import FOLDS, SBUInteraction
from tests.plugins.datasets import formats
from tests.plugins.datasets.loading import list_dataset, load_first_clip

RECORDS = [Record(pair, "kicking", pair) for fold in FOLDS for pair in fold]


def test_both_people_are_converted_to_metres(tmp_path):
    formats.write_sbu(tmp_path, formats.SINGLE_KEY)
    clip, expected = load_first_clip("sbu-interaction", tmp_path), formats.generate_clip()
    assert_allclose(clip.pose(), expected.pose(clip.joints), atol=1e-4)
    assert_allclose(clip.pose(person=1)[-1], expected.pose(clip.joints)[0] + (1, 0, 0), atol=1e-4)
    listing = list_dataset("sbu-interaction", tmp_path)
    assert (listing.subject_unit, listing.records[0].subject) == ("pair", "s01s02")


@pytest.mark.parametrize("protocol", ["five-fold", "cross-subject"])
def test_each_pair_is_tested_once(protocol):
    splits = SBUInteraction().protocols()[protocol].splits(RECORDS)
    assert sorted(index for split in splits for index in split.test) == list(range(21))
    assert not any(set(split.train) & set(split.test) for split in splits)


def test_cross_subject_never_trains_on_a_test_person():
    for split in SBUInteraction().protocols()["cross-subject"].splits(RECORDS):
        train, test = (
            {person for index in indices for person in RECORDS[index].subject.split("s")[1:]}
            for indices in (split.train, split.test)
        )
        assert len(test) == 2
        assert len(train) >= 4
        assert not train & test


def test_short_row_is_named(tmp_path):
    formats.write_sbu(tmp_path, formats.SINGLE_KEY)
    (file,) = tmp_path.rglob("*.txt")
    file.write_text("1,2,3\n" + file.read_text())
    with pytest.raises(InputError, match="line 1: expected 91 values, found 3"):
        load_first_clip("sbu-interaction", tmp_path)
