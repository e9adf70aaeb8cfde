"""aeon's MultiRocket-Hydra on MSRC-12, as a plain script: `python -m perf.rocket CORE_COUNT`.

It prints, as JSON, its test accuracy and its wall-clock time from loaded clips to predictions.
"""

import json
import sys
import time
from collections.abc import Sequence

import numpy as np
from aeon.classification.convolution_based import MultiRocketHydraClassifier

from bench_core import Clip
from bench_plugins.preprocessing.skeleton import normalize_pose
from bench_plugins.preprocessing.timeseries import resample_series
from perf.problems import open_dataset

FRAME_COUNT = 64


def stack_series(clips: Sequence[Clip]) -> np.ndarray:
    """Return (clips, coordinates, frames) normalized poses, resampled to one length."""
    poses = [resample_series(normalize_pose(clip).pose, FRAME_COUNT) for clip in clips]
    return np.ascontiguousarray(np.reshape(poses, (len(clips), FRAME_COUNT, -1)).transpose(0, 2, 1))


def main(core_count: int) -> None:
    dataset, records = open_dataset("msrc-12")
    (split,) = dataset.protocols()[dataset.default_protocol].splits(records)
    train, test = (
        [dataset.load(records[i]) for i in subset] for subset in (split.train, split.test)
    )
    labels = np.array([record.label for record in records])
    classifier = MultiRocketHydraClassifier(n_jobs=core_count, random_state=0)
    sample = stack_series(train[:8])
    classifier.fit(sample, np.arange(8) % 2).predict(sample)  # compile
    start = time.perf_counter()
    classifier.fit(stack_series(train), labels[list(split.train)])
    accuracy = np.mean(classifier.predict(stack_series(test)) == labels[list(split.test)])
    print(json.dumps({"accuracy": accuracy, "seconds": time.perf_counter() - start}))


if __name__ == "__main__":
    main(int(sys.argv[1]))
