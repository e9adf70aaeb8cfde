"""A method on MSRC-12's clips in memory: `python -m perf.loaded_clips METHOD CORE_COUNT`.

It prints, as JSON, the test accuracy and the wall-clock time of `bench_core.run`, which includes
starting the workers, filling an empty cache and logging the run.
"""

import json
import sys
import tempfile
import time

import numpy as np

import bench_core
from perf.problems import open_dataset


def main(method: str, core_count: int) -> None:
    dataset, records = open_dataset("msrc-12")
    clips = [dataset.load(record) for record in records]
    arrays = bench_core.Arrays(
        [np.where(clip.tracked[..., None], clip.positions, np.nan) for clip in clips],
        [record.label for record in records],
        [record.subject for record in records],
        clips[0].joints,
    )
    protocol = dataset.protocols()[dataset.default_protocol]
    with tempfile.TemporaryDirectory() as workspace:
        options = {"methods": method, "jobs": core_count, "workspace": workspace}
        bench_core.run(dataset="synthetic", **options)  # compile, and create the MLflow store
        start = time.perf_counter()
        (accuracy,) = bench_core.run(dataset=arrays, protocol=protocol, **options).accuracy
        print(json.dumps({"accuracy": accuracy, "seconds": time.perf_counter() - start}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
