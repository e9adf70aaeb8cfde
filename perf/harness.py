"""What the harness costs over the bare work, and what its cache and workers save."""

import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import scipy.io

import bench_core
from bench_core.storage.workspace import Workspace
from bench_core.tracking import Tracker
from perf.bare import STUDY_METHODS
from perf.problems import build_features, describe_dataset, open_dataset, sample_clips
from perf.timing import ACTIONBENCH, Row, measure_command, measure_cpu_seconds

_MLFLOW_SEARCH_SCRIPT = """
import sys, mlflow
client = mlflow.MlflowClient(sys.argv[1])
client.search_runs([experiment.experiment_id for experiment in client.search_experiments()])
"""


def measure_descriptors() -> list[Row]:
    features = build_features("mmmp")
    for feature in features:
        feature.describe(sample_clips(1)[0])  # compile
    files = [record.depth_files[0] for record in open_dataset()[1]]
    read_seconds = measure_cpu_seconds(lambda: [scipy.io.loadmat(file) and None for file in files])
    job = "Skeleton, LOP and HON4D descriptors of Action3D, reading included"
    return [
        Row(
            job,
            measure_cpu_seconds(describe_dataset, features),
            "scipy.io.loadmat alone",
            read_seconds,
        )
    ]


def measure_study(quick: bool) -> list[Row]:
    split_count = 3 if quick else 24
    command = [ACTIONBENCH, "run", "--dataset", "msr-action3d", "--protocol", "random-halves"]
    command += [
        "--set",
        f"protocol.count={split_count}",
        *(f"--method={name}" for name in STUDY_METHODS),
    ]
    script = [sys.executable, "-m", "perf.bare"]
    measure_command(*script, 1)  # compile
    bare = measure_command(*script, split_count, core_count=1).seconds
    with tempfile.TemporaryDirectory() as one, tempfile.TemporaryDirectory() as two:
        first = measure_command(*command, "--workspace", one, "--jobs", 1, core_count=1)
        repeat = measure_command(*command, "--workspace", one, "--jobs", 1, core_count=1)
        parallel = measure_command(*command, "--workspace", two, "--jobs", 2, core_count=2)
    note = f"{len(STUDY_METHODS)} methods on {split_count} splits, cold cache, new MLflow store"
    return [
        Row("A study through the command", first.seconds, "a script of the same fits", bare, note),
        Row("The same command again", repeat.seconds, "its first run", first.seconds),
        Row("`--jobs 2`", parallel.seconds, "one job on one core", first.seconds),
    ]


def measure_startup() -> Iterator[Row]:
    """Yield the commands that do no fitting, each beside the imports that it cannot avoid."""

    def measure_fastest(*command: str) -> float:
        return min(measure_command(*command).seconds for _ in range(5))

    numpy_seconds = measure_fastest(sys.executable, "-c", "import numpy")
    for arguments in ("--help", "list", "show mmmp"):
        seconds = measure_fastest(ACTIONBENCH, *arguments.split())
        yield Row(
            f"`actionbench {arguments}`", seconds, '`python -c "import numpy"`', numpy_seconds
        )
    with tempfile.TemporaryDirectory() as directory:
        workspace = f"--workspace={directory}"
        run = ["run", "--dataset=synthetic", "--method=l2-skeleton", "--method=cov3dj", workspace]
        measure_command(ACTIONBENCH, *run)
        uri = Tracker(Workspace.from_path(directory)).uri
        search_seconds = measure_fastest(sys.executable, "-c", _MLFLOW_SEARCH_SCRIPT, uri)
        for job, command in [("`compare`", ["compare", workspace]), ("A logged `run`", run)]:
            seconds = measure_fastest(ACTIONBENCH, *command)
            yield Row(job, seconds, "a script that searches the store", search_seconds)


def measure_stream(quick: bool) -> list[Row]:
    frames = 500 if quick else 11_000
    with tempfile.TemporaryDirectory() as directory:
        options = {"dataset": "msr-action3d", "protocol": "cross-subject", "workspace": directory}
        stream = bench_core.train("prjo-dpmm", Path(directory, "model"), **options).stream()
    recorded = [
        (clip.positions[:, t], clip.pixels[:, t], clip.depth[t])
        for clip in sample_clips(20)
        for t in range(clip.frames)
    ]
    seconds = []
    for t in range(frames):
        start = time.perf_counter()
        stream.push(*recorded[t % len(recorded)])
        seconds.append(time.perf_counter() - start)
    overall_p99, final_p99 = np.percentile(seconds, 99), np.percentile(seconds[-frames // 11 :], 99)
    note = f"{frames:,} frames, window {stream.window}; {1e3 * final_p99:.1f} ms at the end"
    job = "`prjo-dpmm` on a stream, 99th percentile of a frame"
    return [Row(job, overall_p99, "a frame at 30 fps", 1 / 30, note)]
