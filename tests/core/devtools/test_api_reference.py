"""docs/api.md covers the public API."""

import inspect
import re
from dataclasses import fields, is_dataclass

import bench_core
from bench_core.api import hooks
from bench_core.inference.card import ModelCard
from bench_core.plugins.options import get_parameters
from tests.core.devtools.manual import DOCS


def find_undocumented(names, page="api.md"):
    code_spans = re.findall(r"`([^`]+)`", (DOCS / page).read_text("utf-8").replace("```", ""))
    documented = set(re.findall(r"\w+", " ".join(code_spans)))
    return sorted(name for name in names if not name.startswith("_") and name not in documented)


def test_every_public_name_is_documented():
    assert "run" in bench_core.__all__
    assert find_undocumented([*bench_core.__all__, *ModelCard.model_fields]) == []


def test_class_members_and_workflow_parameters_are_documented():
    names = []
    for value in (getattr(bench_core, name) for name in bench_core.__all__):
        if inspect.isfunction(value) and value.__module__.startswith("bench_core.workflows"):
            names += get_parameters(value)
        elif inspect.isclass(value) and not issubclass(value, Exception):
            names += vars(value)
            names += [field.name for field in fields(value)] if is_dataclass(value) else []
    assert {"describe", "skeleton_files", "settings"} <= set(names)
    assert find_undocumented(names) == []


def test_every_hook_is_documented():
    hook_names = [name for name in vars(hooks) if name.startswith("register_")]
    assert find_undocumented(hook_names, "plugins.md") == []
