import json

import pytest

from bench_core import InputError
from bench_core.tracking import Tracker
from bench_plugins.datasets.nw_ucla import NorthwesternUCLA
from tests.plugins.datasets import formats
from tests.plugins.datasets.loading import load_first_clip


@pytest.mark.parametrize(
    ("options", "test_count", "note"),
    [((), 2, "same subjects"), (("--protocol=cross-view-with-duplicates",), 6, "exact copies")],
)
def test_duplicates_are_tested_only_on_request(cli, workspace, tmp_path, options, test_count, note):
    formats.write_nw_ucla(tmp_path / "data", formats.list_keys(3, (1, 2)), cameras=(1, 2, 3))
    source = "--dataset=nw-ucla", "--data=data", "--subset=generated"
    output = cli("run", *source, "--method=l2-skeleton", *options, "--jobs=0", "--format=json")
    result = Tracker(workspace).get(json.loads(output.out)[0]["run_id"])
    (split,) = result.splits
    assert (len(split.train), len(split.test)) == (12, test_count)
    assert note in result.protocol_note


def test_cross_subject_uses_each_recording_once_and_shares_no_subject(tmp_path):
    formats.write_nw_ucla(tmp_path, formats.list_keys(3, (1, 2)), cameras=(1, 2, 3))
    dataset = NorthwesternUCLA()
    records = dataset.list(tmp_path).records
    (split,) = dataset.protocols()["cross-subject"].splits(records)
    for indices, subject in ((split.train, "1"), (split.test, "2")):
        assert {records[index].subject for index in indices} == {subject}
        skeletons = {dataset.load(records[index]).positions.tobytes() for index in indices}
        assert len(skeletons) == len(indices) == 7


@pytest.mark.parametrize(
    "content", ["", '{"skeletons": [[', "[]", "{}", '{"skeletons": [[1], 2]}', '{"skeletons": []}']
)
def test_malformed_json_names_the_file(tmp_path, content):
    (tmp_path / "a01_s01_e00_v01.json").write_text(content)
    with pytest.raises(InputError, match=r"a01_s01_e00_v01\.json"):
        load_first_clip("nw-ucla", tmp_path)
