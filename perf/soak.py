"""Kills a study at random moments, and checks that nothing is lost or duplicated.

`python -m perf.soak` needs no data. It exits with 1 if the check fails.
"""

import os
import random
import signal
import sqlite3
import subprocess
import tempfile
from contextlib import closing, suppress

import psutil

from bench_core.storage.workspace import Workspace
from bench_core.tracking import Tracker
from perf.timing import ACTIONBENCH, measure_command
from tests.core.servers import restore_sigint

KILL_COUNT = 20
STUDY = [ACTIONBENCH, "run", "--dataset=synthetic", "--protocol=random-halves", "--jobs=2"]
METHODS = ["l2-skeleton", "mp-skeleton", "cov3dj"]
NO_OUTPUT = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def build_command(workspace: str, seed: int) -> list[str]:
    methods = [f"--method={name}" for name in METHODS]
    return [*STUDY, *methods, f"--set=dataset.seed={seed}", f"--workspace={workspace}"]


def interrupt_study(study: psutil.Popen, target: str) -> None:
    if target == "a worker":
        workers = [
            child for child in study.children() if "LokyProcess" in " ".join(child.cmdline())
        ]
        (workers or [study])[0].kill()
    elif target == "the parent":
        study.kill()
    else:
        os.killpg(study.pid, signal.SIGINT if target == "Ctrl-C" else signal.SIGKILL)


def main() -> None:
    rng, seed, kill_count = random.Random(0), 0, 0
    with (
        tempfile.TemporaryDirectory() as interrupted_workspace,
        tempfile.TemporaryDirectory() as reference_workspace,
    ):
        duration = measure_command(*build_command(reference_workspace, seed)).seconds
        while kill_count < KILL_COUNT:
            study = psutil.Popen(
                build_command(interrupted_workspace, seed),
                start_new_session=True,
                preexec_fn=restore_sigint,
                **NO_OUTPUT,
            )
            with suppress(psutil.TimeoutExpired):
                assert study.wait(rng.uniform(0.05, 0.6) * duration) == 0
                seed += 1  # it finished first, so go on to another study
                continue
            target = rng.choice(["a worker", "the parent", "Ctrl-C", "everything"])
            with suppress(psutil.NoSuchProcess, ProcessLookupError):
                interrupt_study(study, target)
                kill_count += 1
            status = study.wait()
            print(f"kill {kill_count}: {target}, in study {seed}; exit status {status}", flush=True)
            seed += status == 0
        for study_seed in range(seed + 1):
            measure_command(*build_command(interrupted_workspace, study_seed))
            measure_command(*build_command(reference_workspace, study_seed))
        logged, expected = (
            read_predictions(interrupted_workspace),
            read_predictions(reference_workspace),
        )
        assert len(logged) == (seed + 1) * len(METHODS), "a run is missing or duplicated"
        assert logged == expected, "the predictions differ"
        with closing(sqlite3.connect(Workspace.from_path(interrupted_workspace).database)) as store:
            running = store.execute("SELECT count(*) FROM runs WHERE status = 'RUNNING'").fetchone()
        assert running == (0,), "a run is still RUNNING"
    print(f"{KILL_COUNT} kills in {seed + 1} studies: each run logged once, unchanged")


def read_predictions(workspace: str) -> list[tuple]:
    results = Tracker(Workspace.from_path(workspace)).list_results()
    entries = [
        (r.dataset, r.method, [outcome.predicted for outcome in r.outcomes]) for r in results
    ]
    return sorted(entries, key=lambda triple: triple[:2])


if __name__ == "__main__":
    main()
