"""The papers' methods run on generated files of every format."""

import json
import shutil

import pytest

from tests.plugins.datasets import formats

SKELETON_ONLY = ("florence3d", "nw-ucla", "sbu-interaction", "msrc-12", "penn-action")


def _run_methods(cli, name, data, *methods, options=("--subset", "generated")):
    method_options = [argument for method in methods for argument in ("--method", method)]
    return cli(
        "run",
        "--dataset",
        name,
        "--data",
        data,
        *method_options,
        *options,
        "--jobs=0",
        "--format=json",
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", formats.WRITERS)
def test_both_papers_methods_beat_chance(cli, tmp_path, name):
    formats.WRITERS[name](tmp_path / "data", formats.list_keys())
    methods = ("mp-skeleton", "prjo") if name in SKELETON_ONLY else ("mmmp", "prjo-dpmm")
    options = {
        "manifest": (
            "--set=dataset.joints=kinect-v1",
            "--protocol=subjects",
            "--set=protocol.test=[2,6]",
        ),
        "nw-ucla": ("--protocol=cross-subject",),
        "sysu-3dhoi": ("--set=protocol.count=1",),
    }.get(name, ())
    result = _run_methods(
        cli, name, tmp_path / "data", *methods, options=(*options, "--subset", "generated")
    )
    assert result.status == 0, result.err
    assert [row["accuracy"] > 0.5 for row in json.loads(result.out)] == [True, True], result.out


def test_incomplete_copy_needs_a_subset_and_its_archive_gives_the_same_run(cli, tmp_path):
    name, directory = "msr-daily-activity3d", tmp_path / "data"
    formats.write_daily(directory, formats.list_keys(), depth=False)
    refused = _run_methods(cli, name, directory, "l2-skeleton", options=())
    assert (refused.status, refused.out) == (2, "")
    assert "every clip of subject 4, 8, 9, 10" in refused.err
    assert "--subset" in refused.err
    archive = shutil.make_archive(tmp_path / "from_archive", "zip", directory)
    (from_directory,), (from_archive,) = (
        json.loads(_run_methods(cli, name, d, "l2-skeleton").out) for d in (directory, archive)
    )
    assert from_directory["protocol"] == "first-five@generated"
    assert from_directory["run_id"] == from_archive["run_id"]
