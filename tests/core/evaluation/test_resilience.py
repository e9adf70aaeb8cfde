"""Failures, kills and damage, on real processes wherever a process is at stake."""

import json
import os
import resource
import signal
import subprocess

import psutil
import pytest

from bench_core.evaluation import trial
from tests.core.servers import count_cached_trials, restore_sigint, wait_until

SLOW_STUDY = ["--protocol", "all-halves", "--set", "dataset.subjects=6"]  # 20 splits


def list_predictions(result):
    return [outcome.predicted for outcome in result.outcomes]


def test_failing_method_does_not_affect_others(toys):
    causes = {
        "raises": "ZeroDivisionError: on purpose",
        "nan": "NaN or infinite",
        "nan-feature": "mean-pose failed on clip s1_c0_t0",
    }
    command_result = toys.try_run(*causes, "plain", flags=["--protocol", "leave-one-subject-out"])
    assert command_result.status == 1
    rows = {row["method"]: row for row in json.loads(command_result.out)}
    assert rows["plain"]["accuracy"] > 0.5
    for method, cause in causes.items():
        assert (rows[method]["status"], rows[method]["accuracy"]) == ("FAILED", None)
        stored = toys.tracker.get(rows[method]["run_id"])
        assert cause in stored.error
        assert "Traceback" in stored.error


def test_crash_and_timeout_keep_traceback(toys):
    command_result = toys.try_run("crashes", "hangs", "plain", flags=["--jobs", 2, "--timeout", 3])
    assert command_result.status == 1
    crashes, hangs, plain = (
        toys.tracker.get(row["run_id"]) for row in json.loads(command_result.out)
    )
    assert "crashed" in crashes.error
    assert "timeout of 3 s" in hangs.error
    assert "in inject_fault" in crashes.error
    assert "in inject_fault" in hangs.error
    assert plain.error is None


@pytest.mark.slow
def test_crashing_feature_does_not_affect_others(toys):
    command_result = toys.try_run("crashing-feature", "sequential", flags=["--jobs", 1])
    assert [row["status"] for row in json.loads(command_result.out)] == ["FAILED", "FINISHED"]


def test_failed_split_gives_no_partial_mean(toys, monkeypatch):
    run_trial, calls = trial.run_trial, []

    def fail_third_trial(*arguments):
        calls.append(arguments)
        if len(calls) == 3:
            raise RuntimeError("the third trial fails")
        return run_trial(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(trial, "run_trial", fail_third_trial)
        (row,) = json.loads(toys.try_run("plain", flags=SLOW_STUDY).out)
    assert (row["status"], row["accuracy"]) == ("FAILED", None)
    assert toys.pop_work_counts()["fit"] == 2
    toys.run("plain", flags=SLOW_STUDY)
    assert toys.pop_work_counts()["fit"] == 18


@pytest.mark.parametrize(
    "signal_number", [signal.SIGKILL, pytest.param(signal.SIGINT, marks=pytest.mark.slow)], ids=str
)
def test_interrupted_study_resumes(toys, command, workspace, signal_number):
    arguments = [*command, *toys.make_arguments("slow"), *SLOW_STUDY, "--jobs", "1"]
    study = subprocess.Popen(
        arguments,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=restore_sigint,
    )
    wait_until(lambda: len(count_cached_trials(workspace)) >= 12)
    descendants = psutil.Process(study.pid).children(recursive=True)
    (os.killpg if signal_number == signal.SIGINT else os.kill)(study.pid, signal_number)
    assert "Traceback" not in study.communicate(timeout=60)[1]
    wait_until(lambda: not any(p.is_running() and p.status() != "zombie" for p in descendants))
    done, _ = len(count_cached_trials(workspace)), toys.pop_work_counts()
    assert done < 20
    (resumed,) = toys.run("slow", flags=SLOW_STUDY)
    assert toys.pop_work_counts()["fit"] == 20 - done
    assert len(toys.tracker.list_results()) == 1
    assert list_predictions(resumed) == list_predictions(*toys.run("plain", flags=SLOW_STUDY))


@pytest.mark.slow
def test_killed_worker_is_replaced(toys, command, workspace):
    arguments = [*command, *toys.make_arguments("slow"), *SLOW_STUDY, "--jobs", "2"]
    study = subprocess.Popen(arguments, stdout=subprocess.PIPE)
    wait_until(lambda: len(count_cached_trials(workspace)) >= 3)
    children = psutil.Process(study.pid).children()
    next(child for child in children if "LokyProcess" in " ".join(child.cmdline())).kill()
    (row,) = json.loads(study.communicate(timeout=120)[0])
    assert study.returncode == 0
    expected = list_predictions(*toys.run("plain", flags=SLOW_STUDY))
    assert list_predictions(toys.tracker.get(row["run_id"])) == expected


@pytest.mark.slow
@pytest.mark.parametrize("max_bytes", [100, 30_000])
def test_full_disk_loses_nothing(toys, command, max_bytes, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # Python would keep bytecode cut short

    def limit_file_size():  # small enough to stop the cache, or only the store
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_bytes, max_bytes))

    arguments = [*command, *toys.make_arguments("plain"), "--jobs", "1"]
    full = subprocess.run(arguments, capture_output=True, text=True, preexec_fn=limit_file_size)
    assert full.returncode != 0
    assert "Traceback" not in full.stderr, full.stderr
    (result,) = toys.run("plain")
    assert toys.pop_work_counts()["fit"] == 1
    assert [stored.run_id for stored in toys.tracker.list_results()] == [result.run_id]


def test_corrupted_cache_entries_are_recomputed(toys, workspace):
    (expected,) = toys.run("plain")
    with toys.tracker.connection.open_client() as client:
        client.delete_run(expected.run_id)
    for i, file in enumerate(sorted(f for f in workspace.cache.rglob("*") if f.is_file())):
        content = file.read_bytes()
        flipped = content[:-2] + bytes([content[-2] ^ 1]) + content[-1:]
        file.write_bytes([flipped, content[: len(content) // 2], b""][i % 3])
    toys.pop_work_counts()
    (again,) = toys.run("plain")
    assert list_predictions(again) == list_predictions(expected)
    assert toys.pop_work_counts()["describe"] == 36


def test_job_exceeding_memory_is_refused(toys, monkeypatch):
    memory = psutil.virtual_memory()._replace(available=100_000_000)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    command_result = toys.try_run("plain")
    assert command_result.status == 2
    assert (
        "plain cannot run on toy: it needs about 0.4 GB of memory, and 0.1 GB is free"
        in command_result.err
    )
    assert toys.pop_work_counts()["fit"] == 0


def test_cache_prune_keeps_runs_and_other_files(toys, cli, workspace):
    (result,) = toys.run("plain")
    (workspace.cache / "mine.txt").write_text("mine")
    assert "Removed 0 entries" in cli("cache", "prune", "--older-than", 1).out
    assert "36 entries" in cli("cache").out
    cli("cache", "prune")
    assert [file.name for file in workspace.cache.rglob("*") if file.is_file()] == ["mine.txt"]
    assert toys.run("plain")[0].run_id == result.run_id
