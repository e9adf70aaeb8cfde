import json
import sys
from hashlib import sha256
from pathlib import Path
from textwrap import dedent

import pytest

SMALL_DATASET_OPTIONS = ["subjects=4", "classes=3", "takes=2", "frames=8"]


@pytest.fixture(autouse=True)
def _isolated_imports(monkeypatch, tmp_path):
    """Undoes what importing a plugin file adds to sys.path and sys.modules."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delenv("ACTIONBENCH_DATA", raising=False)
    yield
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__") if module else "").startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def write_file(workspace):
    """Writes a file in the working directory."""

    def write_text(name, text):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(dedent(text).lstrip("\n"), encoding="utf-8")

    return write_text


@pytest.fixture
def install_package(write_file, monkeypatch, tmp_path):
    """Writes the files that pip writes when it installs from a directory."""
    site = tmp_path / "site-packages"

    def write_distribution(distribution, module, files):
        info = site / f"{distribution.replace('-', '_')}-1.0.dist-info"
        write_file(
            info / "METADATA", f"Metadata-Version: 2.1\nName: {distribution}\nVersion: 1.0\n"
        )
        if module:
            write_file(info / "entry_points.txt", f"[actionbench]\nplugin = {module}\n")
        write_file(info / "direct_url.json", json.dumps({"url": tmp_path.as_uri(), "dir_info": {}}))
        hashes = {name: sha256(text.encode()).hexdigest() for name, text in files.items()}
        write_file(info / "RECORD", "".join(f"{name},sha256={hashes[name]},\n" for name in files))
        for name, text in files.items():
            write_file(site / name, text)
        monkeypatch.syspath_prepend(site)
        monkeypatch.setenv("PYTHONPATH", str(site))

    return write_distribution


@pytest.fixture
def run_methods(cli):
    """Runs methods on 24 synthetic clips, and returns their rows by name."""

    def run_command(*methods, jobs=0, runner=cli):
        method_flags = [flag for method in methods for flag in ("--method", method)]
        set_flags = [
            flag for option in SMALL_DATASET_OPTIONS for flag in ("--set", f"dataset.{option}")
        ]
        result = runner("run", *method_flags, *set_flags, "--jobs", jobs, "--format", "json")
        assert result.status == 0, result.err
        return {row["method"]: row for row in json.loads(result.out)}

    return run_command
