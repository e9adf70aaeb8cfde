"""`list` and `show` reuse cached metadata, until anything that it depends on changes."""

import os
import sys
import time
from pathlib import Path

import pytest

import bench_core
from bench_core.devtools import metadata_cache

PLUGIN = """
import os
from dataclasses import dataclass
from pathlib import Path

from bench_core import Feature, hookimpl
from constants import GAIN

@dataclass
class Scaled(Feature):
    "Version 1."
    gain: int = GAIN
    offset: str = Path("offset.txt").read_text()
    mode: str = os.environ.get("SCALED_MODE", "plain")
    def describe(self, clip): ...

@hookimpl
def register_features():
    return {"scaled": Scaled}
"""


@pytest.fixture
def show(cli, write_file, monkeypatch, tmp_path):
    """Runs `show` as a later process would, and returns the output and whether plugins loaded."""
    write_file("plugins/scaled.py", PLUGIN)
    write_file("plugins/constants.py", "GAIN = 1")
    write_file("offset.txt", "11")
    write_file("registry.yaml", "plugins: [plugins/scaled.py]")
    (tmp_path / "site-packages").mkdir()
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site-packages"))
    monkeypatch.setattr(metadata_cache, "KINDS", ["feature"])  # the others only take time
    monkeypatch.setattr(bench_core, "IMPORTED_AT", time.time_ns() + 10**12)
    search_path = list(sys.path)

    def run_show(name="scaled"):
        sys.path[:] = search_path
        return cli("show", name).out, sys.path != search_path

    return run_show


def replace_text(name, old, new):
    """Preserves the file's size and modification time."""
    file = Path(name)
    status = file.stat()
    file.write_text(file.read_text().replace(old, new))
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))


def test_every_kind_of_change_invalidates_cache(show, monkeypatch, install_package):
    second_plugin = PLUGIN.replace('"scaled"', '"installed"').replace(
        "from constants import GAIN", "GAIN = 9"
    )
    changes = {
        "Version 2.": lambda: replace_text("plugins/scaled.py", "Version 1", "Version 2"),
        " 7 ": lambda: replace_text("plugins/constants.py", "1", "7"),
        "'55'": lambda: replace_text("offset.txt", "11", "55"),
        "fancy": lambda: monkeypatch.setenv("SCALED_MODE", "fancy"),
    }
    output, _ = show()
    for expected, apply_change in changes.items():
        assert show() == (output, False)
        assert expected not in output
        apply_change()
        output, _ = show()
        assert expected in output
    assert show("installed") == ("", False)
    install_package("second-plugin", "second_plugin", {"second_plugin.py": second_plugin})
    assert "second-plugin" in show("installed")[0]
    Path("registry.yaml").unlink()
    assert show()[0] == ""


def test_files_changed_since_process_start_are_not_cached(show, monkeypatch):
    monkeypatch.setattr(bench_core, "IMPORTED_AT", 0)
    assert [show()[1], show()[1]] == [True, True]


def test_unusable_workspace_disables_cache(show, monkeypatch):
    monkeypatch.setenv("ACTIONBENCH_WORKSPACE", "offset.txt")
    assert "Version 1." in show()[0]


@pytest.mark.slow
def test_cached_list_imports_no_plugin_and_prints_same_output(shell, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    first, second = shell("list"), shell("list")
    assert second.out == first.out
    for module in ("sklearn", "pandas", "bench_plugins"):
        assert f" {module}\n" not in second.err
    assert " sklearn\n" in first.err
