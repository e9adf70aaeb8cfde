"""Trains exported jobs: `python -m reports.networks.train OUTPUT_DIRECTORY JOB.json...`.

It needs only PyTorch and NumPy, with `plugins` on PYTHONPATH. Small batches leave most of a large
GPU idle, so several trainings run at once, each on its own CUDA stream. A trial whose scores are
already in the output directory is skipped.
"""

import argparse
import json
import pkgutil
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

from bench_plugins.networks.training.config import TrainingConfig, TrainingData
from bench_plugins.networks.training.device import select_device, use_device
from bench_plugins.networks.training.trainer import Trainer
from reports.networks.job_files import iter_trials


def iter_trial_steps(
    trial: dict[str, Any],
    config: TrainingConfig,
    data: TrainingData,
    clips: list[np.ndarray],
    device: torch.device,
    output_directory: Path,
) -> Iterator[bool]:
    """Yield True after each training step, then write the scores of the clips not trained on."""
    started = time.perf_counter()
    module_class = pkgutil.resolve_name(trial["module"])
    trainer = Trainer(module_class, config, data, device, trial["trainer_seed"])
    yield from (True for _ in trainer.iter_steps())
    network, fit_seconds = trainer.network, time.perf_counter() - started
    cost = {
        "parameter_count": network.count_parameters(),
        "flop_count": network.count_flops(),
        "model_bytes": sum(array.nbytes for array in network.get_weights().values()),
        "device": network.get_device_name(),
    }
    result = {"seconds": {"fit": fit_seconds}, "loss_curve": trainer.curves["train_loss"]}
    other_indices = np.setdiff1d(range(len(clips)), trial["train"])
    scores = np.full((len(clips), data.class_count), np.nan, np.float32)
    scores[other_indices] = network.compute_probabilities([clips[i] for i in other_indices])
    summary = json.dumps({"trial": result, "cost": cost})
    np.savez(output_directory / f"{trial['name']}.npz", scores=scores, summary=summary)
    loss = trainer.curves["train_loss"][-1]
    print(f"{trial['name']}: {fit_seconds:.0f} s, training loss {loss:.3f}", flush=True)


def run_concurrently(trainings: Iterator[Iterator[bool]], stream_count: int) -> None:
    """Queue the next step of each training whose stream has finished the previous one."""
    active = {torch.cuda.Stream(): training for training in islice(trainings, stream_count)}
    while active:
        for stream, training in list(active.items()):
            if not stream.query():
                continue
            with torch.cuda.stream(stream):
                is_unfinished = next(training, False)
            if not is_unfinished:
                del active[stream]
                active.update((stream, successor) for successor in islice(trainings, 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("jobs", type=Path, nargs="+")
    parser.add_argument("--streams", type=int, default=8, help="trainings at once on a GPU")
    arguments = parser.parse_args()
    directory, device = arguments.output_directory, select_device("auto")
    directory.mkdir(parents=True, exist_ok=True)
    trainings = (
        iter_trial_steps(trial, *inputs, device, directory)
        for path in arguments.jobs
        for trial, *inputs in iter_trials(path)
        if not (directory / f"{trial['name']}.npz").exists()
    )
    with use_device(device, thread_count=1):
        if device.type == "cuda":
            run_concurrently(trainings, arguments.streams)
        else:
            for training in trainings:
                all(training)


if __name__ == "__main__":
    main()
