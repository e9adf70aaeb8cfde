"""The manual's tutorial and its format plugin, run as printed."""

import shlex
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

from tests.core.devtools.manual import read_code_blocks
from tests.plugins.datasets.formats import NTU, create_parent, generate_clip
from tests.plugins.datasets.own_data.writers import (
    WRITERS,
    Sample,
)

HEADING = "Tutorial: from OpenPose or MediaPipe to a model"


def list_samples():
    return [
        Sample(f"{person}_1", label, person, generate_clip(action, subject))
        for action, label in enumerate(("wave", "kick"), 1)
        for subject, person in enumerate(("ann", "bo", "cy"), 1)
    ]


@pytest.mark.parametrize(
    ("form", "options"),
    [
        ("openpose", ""),
        pytest.param(
            "holistic_frames",
            "--set dataset.layout=CLASS/SUBJECT_* --set dataset.image=[1280,720]",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_class_directories_reach_a_leaderboard_and_a_model(cli, form, options):
    WRITERS[form](Path("poses"), list_samples())
    (commands,) = (code for kind, code in read_code_blocks("own-data.md", HEADING) if kind == "sh")
    outputs = {}
    for line in commands.splitlines():
        _, verb, *arguments = shlex.split(line)
        arguments += options.split() if verb != "predict" else []
        result = cli(verb, *arguments, *(["--jobs", "0"] if verb in ("run", "train") else []))
        assert result.status == 0, result.out + result.err
        outputs[verb] = result.out
    assert ("leave-one-subject-out" if options else "recording-folds") in outputs["run"]
    assert "best-skeleton" in outputs["run"] and "l2-skeleton" in outputs["run"]
    assert "wave" in outputs["predict"] and "kick" not in outputs["predict"]


@pytest.mark.slow
def test_plugin_adds_a_format_and_an_edit_invalidates_the_cache(cli):
    for _, code in read_code_blocks("pose-formats.md", "Adding a format"):
        Path(code.splitlines()[0].removeprefix("# ")).write_text(code)
    for sample in list_samples():
        path = create_parent(Path("poses", sample.label, f"{sample.name}.mat"))
        savemat(path, {"skeleton": sample.get_points(NTU), "gappy": hide_a_frame(sample)})
    arguments = "data", "check", "manifest", "--data", "poses"
    result = cli(*arguments)
    assert (result.status, "25 kinect-v2 joints" in result.err) == (0, True)
    assert "actor untracked" not in result.out
    plugin = Path("matlab_poses.py")
    plugin.write_text(plugin.read_text().replace('["skeleton"]', '["gappy"]'))
    assert "actor untracked" in cli(*arguments).out


def hide_a_frame(sample):
    points = sample.get_points(NTU)
    points[1] = np.nan
    return points
