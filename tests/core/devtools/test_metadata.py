"""`list` and `show`."""

import json

import pytest

PLUGIN = '''
from dataclasses import dataclass, field
from enum import Enum
from typing import Annotated, Callable, Literal
from pydantic import Field
from bench_core import Feature, PoseFormat, hookimpl

class Side(Enum):
    LEFT = "left"
    RIGHT = "right"

@dataclass
class Reach(Feature):
    """How far [bold]hands[/bold] go.

    This paragraph is not part of the summary."""
    hands: Annotated[int, Field(ge=1, le=2, description="How many [red]hands.")] = 2
    axes: list[Literal["x", "y"]] = field(default_factory=lambda: ["x"])
    side: Side = Side.LEFT
    pool: Callable = max
    needs = ("depth",)
    citation = "A paper, 2020"
    def describe(self, clip): ...

@dataclass
class Bare(Feature):
    joint: str
    def describe(self, clip): ...

class Failing(Bare):
    def __init__(self):
        raise RuntimeError("no licence")

class Trc(PoseFormat):
    """Marker trajectories."""
    suffixes = (".trc",)
    def read_clips(self, path, joint_counts): ...

@hookimpl
def register_pose_formats():
    return {"trc": Trc}

@hookimpl
def register_features():
    return {"reach": Reach, "bare": Bare, "failing": Failing}
'''
REGISTRY = r"""
plugins: [mine.py]
datasets:
  few: {use: synthetic, subjects: 4}
methods:
  reaching:
    description: "[/nonsense] \e[2J :smile:"
    features: [{reach: {hands: 1}}]
    learners: [l2]
    grid: {l2.strength: [1, 0.1]}
  further: {extends: reaching, set: {reach.axes: [y]}}
  typo:
    features: [raech]
    learners: [l2]
  fused: {ensemble: [reaching, further], weights: validated}
benchmarks:
  mine: {datasets: [few], methods: [reaching]}
"""


@pytest.fixture(autouse=True)
def _plugin_files(write_file):
    write_file("mine.py", PLUGIN)
    write_file("registry.yaml", REGISTRY)


def find_line(text, prefix):
    return " ".join(next(line for line in text.splitlines() if line.startswith(prefix)).split())


def test_list_prints_names_needs_and_origins(cli, tmp_path):
    result = cli("list")
    assert result.status == 0
    assert find_line(result.out, "reach ").endswith(f"go. depth {tmp_path / 'mine.py'}")
    assert find_line(result.out, "mmmp-one-step ").endswith("depth actionbench")
    for name in (
        "msr-action3d",
        "cross-subject",
        "all-halves",
        "libsvm",
        "joint-jitter",
        "few",
        "trc",
    ):
        assert find_line(result.out, f"{name} ")


def test_list_of_one_kind_prints_options(cli):
    out = cli("list", "features").out
    assert "hands=2 axes=[x]" in find_line(out, "reach ")
    assert find_line(out, "bare ").endswith("joint=(required)")
    assert "Bare(" not in out
    assert "quickstart" not in out


def test_list_prints_errors(cli):
    out = cli("list").out
    assert "feature failing cannot run: RuntimeError: no licence" in out
    assert "registry.yaml, line 12" in find_line(out, "method typo cannot run")
    assert "Did you mean 'reach'" in out


@pytest.mark.parametrize("arguments", [["list", "methods"], ["show", "reaching"]])
def test_descriptions_are_escaped(cli, arguments):
    out = cli(*arguments).out
    assert "[/nonsense] ␛[2J :smile:" in out
    assert "\x1b" not in out


def test_show_prints_option_bounds_and_help(cli):
    out = cli("show", "reach").out
    assert out.startswith("feature reach: How far [bold]hands[/bold] go.\n")
    assert "citation: A paper, 2020" in out
    assert find_line(out, "hands ") == "hands 2 integer >= 1, <= 2 How many [red]hands."
    assert find_line(out, "axes ") == "axes [x] list of x | y"
    assert find_line(out, "side ") == "side left left | right"


def test_show_resolves_method(cli):
    (info,) = json.loads(cli("show", "further", "--format", "json").out)
    (feature,), (learner,) = info["details"]["features"], info["details"]["learners"]
    assert (feature["reach"]["hands"], feature["reach"]["axes"]) == (1, ["y"])
    assert info["details"]["grid"] == {"l2.strength": [1, 0.1]}
    assert "strength" not in learner["l2"]  # it is in the grid
    assert info["needs"] == ["depth"]


def test_show_prints_protocols_of_dataset_preset(cli):
    out = cli("show", "few").out
    assert "cross-subject: {FixedSubjects: {train: [1, 3], test: []}}" in out
    assert find_line(out, "subjects ").startswith("subjects 4 ")
    assert "few: {FixedSubjects" in cli("show", "cross-subject").out


def test_show_prints_members_of_ensemble(cli):
    (info,) = json.loads(cli("show", "fused", "--format", "json").out)
    first, second = info["details"]["ensemble"]
    assert first["reaching"]["grid"] == {"l2.strength": [1, 0.1]}
    assert second["further"]["features"][0]["reach"]["axes"] == ["y"]
    assert (info["details"]["weights"], info["needs"]) == ("validated", ["depth"])


def test_show_prints_file_layout_joints_and_units(cli):
    out = cli("show", "nw-ucla").out
    for fragment in ("file layout: all_sqe/", "joints: [hip_center, spine,", "units: metres"):
        assert fragment in out


def test_show_prints_all_kinds_unless_kind_is_specified(cli):
    def get_kinds(*arguments):
        return [
            info["kind"] for info in json.loads(cli("show", *arguments, "--format", "json").out)
        ]

    assert get_kinds("mp") == ["learner", "method"]
    assert get_kinds("learner", "mp") == ["learner"]


@pytest.mark.parametrize(
    ("arguments", "hint"), [(["show", "raech"], "'reach'"), (["list", "lerners"], "'learners'")]
)
def test_misspelled_argument_suggests_closest_name(cli, arguments, hint):
    result = cli(*arguments)
    assert result.status == 2
    assert f"Did you mean {hint}" in result.err
