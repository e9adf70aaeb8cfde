"""`cache prune` removes what is idle and nothing that a running study needs."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

from bench_core.storage.atomic import open_atomic
from bench_core.storage.cache import Cache

READER = """
import sys
from pathlib import Path
from bench_core.data.archives import unpack_archives
print(unpack_archives(Path(sys.argv[1]), Path(sys.argv[2])), flush=True)
sys.stdin.read()
"""


def test_unpacked_archive_is_kept_until_its_last_reader_ends(cli, workspace, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "clip.txt").write_text("1 2 3")
    archive = shutil.make_archive(tmp_path / "archive", "zip", tmp_path / "data")
    arguments = [sys.executable, "-c", READER, archive, workspace.cache]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(arguments, **pipes) as one, subprocess.Popen(arguments, **pipes) as two:
        (directory,) = {Path(reader.stdout.readline().strip()) for reader in (one, two)}
        for reader in (one, two):
            assert "Kept 1 entries" in cli("cache", "prune").out
            assert (directory / "clip.txt").read_text() == "1 2 3"
            reader.kill()
            reader.wait()
    assert "Removed 1 entries" in cli("cache", "prune").out
    assert not directory.exists()


def test_write_in_progress_survives_pruning(cli, workspace):
    cache = Cache(workspace.cache).get_section("descriptors")
    cache.put("abcd", "idle")
    with open_atomic(cache.directory / "ab" / "ef") as file:
        file.write(b"new")
        assert "Removed 1 entries" in cli("cache", "prune").out
    assert [path.name for path in (cache.directory / "ab").iterdir()] == ["ef"]


def test_checkpoints_are_kept_for_a_day_after_their_last_write(cli, workspace):
    two_days_ago = (time.time() - 2 * 86_400,) * 2
    for name in ("active", "abandoned"):
        directory = workspace.cache / "checkpoints" / name
        directory.mkdir(parents=True)
        (directory / "weights").touch()
        os.utime(directory, two_days_ago)
    os.utime(directory / "weights", two_days_ago)
    cli("cache", "prune")
    assert [path.name for path in directory.parent.iterdir()] == ["active"]
