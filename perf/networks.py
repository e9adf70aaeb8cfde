"""The trainer against a plain loop over the same module: `python -m perf.networks [CASE]...`.

The plain loop is how the field's public scripts train: eager, in float32 with PyTorch's default
settings, with a `DataLoader` that augments one clip at a time. This needs only PyTorch and NumPy,
with `plugins` on PYTHONPATH, and uses a CUDA GPU if there is one.

With `--job`, each loop instead trains the first trial of a job from `reports.networks.transfer`,
and writes the scores of all clips, to compare accuracy.
"""

import argparse
import os
import pkgutil
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset

from bench_plugins.networks.modules.ctr_gcn import CTRGCN
from bench_plugins.networks.training.clip_store import pack_clips
from bench_plugins.networks.training.config import (
    InputShape,
    TrainingConfig,
    TrainingData,
    compute_learning_rate,
)
from bench_plugins.networks.training.device import select_device, use_device
from bench_plugins.networks.training.network import Network
from bench_plugins.networks.training.trainer import Trainer
from bench_plugins.networks.training.transform import InputTransform

_SGD = {"epochs": 10_000, "learning_rate": 0.01, "optimizer": "sgd", "compile": True}
#: The config, people, joints and classes of CTR-GCN on each dataset.
CASES = {
    "nw-ucla": (
        TrainingConfig(
            52, batch_size=16, sampling="random", scaling="range", rotation=(60, 60, 0), **_SGD
        ),
        (1, 20, 10),
    ),
    "ntu": (
        TrainingConfig(64, batch_size=64, min_crop=0.5, rotation=(17, 17, 17), **_SGD),
        (2, 25, 60),
    ),
}
_CPU = torch.device("cpu")
_CORE_COUNT = os.cpu_count() or 1


class PerClipDataset(Dataset):
    def __init__(self, config: TrainingConfig, data: TrainingData) -> None:
        self.config, self.data, self.transform = config, data, InputTransform(config, data.shape)

    def __len__(self) -> int:
        return self.config.repeats * len(self.data.labels)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        index %= len(self.data.labels)
        clip = pack_clips([self.data.clips[index]], _CPU)
        return self.transform(clip, torch.default_generator)[0], int(self.data.labels[index])


def iter_plain_steps(network: Network, data: TrainingData) -> Iterator[None]:
    """Train with SGD, yielding after each step."""
    config, module, device = network.config, network.module.train(), network.device
    worker_count = min(8, _CORE_COUNT) if device.type == "cuda" else 0
    loader = DataLoader(
        PerClipDataset(config, data),
        config.batch_size,
        shuffle=True,
        drop_last=True,
        num_workers=worker_count,
        persistent_workers=worker_count > 0,
    )
    optimizer = torch.optim.SGD(
        module.parameters(), 0, config.momentum, weight_decay=config.weight_decay, nesterov=True
    )
    for epoch in range(config.epochs):
        for index, (x, y) in enumerate(loader):
            progress = (epoch + (index + 0.5) / len(loader)) / config.epochs
            optimizer.param_groups[0]["lr"] = compute_learning_rate(config, progress, [])
            loss = nn.functional.cross_entropy(module(x.to(device)), y.to(device))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            loss.item()
            yield


def time_steps(steps: Iterator[None], count: int, device: torch.device) -> float:
    """Return the seconds of `count` steps: by the wall clock on a GPU, else processor time."""
    is_cuda = device.type == "cuda"
    clock = time.perf_counter if is_cuda else time.process_time
    started = clock()
    for _ in islice(steps, count):
        pass
    if is_cuda:
        torch.cuda.synchronize()
    return clock() - started


def measure_case(name: str, device: torch.device, step_count: int) -> None:
    config, (person_count, joint_count, class_count) = CASES[name]
    rng = np.random.default_rng(0)
    lengths = rng.integers(30, 120, 64 * config.batch_size)
    clips = [rng.random((length, person_count * joint_count * 3), np.float32) for length in lengths]
    bones = [(joint // 2, joint) for joint in range(1, joint_count)]
    indices = np.arange(len(clips))
    shape = InputShape(person_count, joint_count, 3, bones)
    data = TrainingData(clips, indices % class_count, shape, indices)

    def measure_loop(loop: str, steps: Iterator[None], plain_rate: float | None = None) -> float:
        start_up = time_steps(steps, 5, device)
        seconds = [time_steps(steps, step_count, device) for _ in range(3)]
        slowest, rate, fastest = sorted(step_count * config.batch_size / s for s in seconds)
        print(
            f"| {name} | {loop} | {rate:.1f} ({slowest:.1f}–{fastest:.1f}) "
            f"| {rate / (plain_rate or rate):.2f} | {start_up:.1f} s |",
            flush=True,
        )
        return rate

    network = Network(CTRGCN, config, shape, class_count).to(device)
    plain_rate = measure_loop("plain", iter_plain_steps(network, data))
    variants = {"trainer": config}
    if device.type == "cuda":
        variants["trainer, not compiled"] = replace(config, compile=False)
    with use_device(device, torch.get_num_threads()):
        for loop, variant in variants.items():
            measure_loop(loop, Trainer(CTRGCN, variant, data, device, 0).iter_steps(), plain_rate)


def train_job(path: Path, loop: str, epochs: int, seed: int, device: torch.device) -> np.ndarray:
    """Return the (clips, classes) probabilities after training with one of the loops."""
    from reports.networks.job_files import iter_trials

    trial, config, data, clips = next(iter_trials(path))
    config = replace(config, epochs=epochs)
    module_class: Callable[..., nn.Module] = pkgutil.resolve_name(trial["module"])
    if loop == "trainer":
        with use_device(device, torch.get_num_threads()):
            network = Trainer(module_class, config, data, device, seed).train_network()
    else:
        torch.manual_seed(seed)
        network = Network(module_class, config, data.shape, data.class_count).to(device)
        for _ in iter_plain_steps(network, data):
            pass
    return network.compute_probabilities(clips)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}")
    parser.add_argument("--steps", type=int, default=64, help="in each of the three timings")
    parser.add_argument("--job", type=Path)
    parser.add_argument("--loop", choices=["plain", "trainer"], default="trainer")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, default=Path("scores.npy"))
    arguments = parser.parse_args()
    device = select_device("auto")
    if arguments.job:
        scores = train_job(arguments.job, arguments.loop, arguments.epochs, arguments.seed, device)
        np.save(arguments.output, scores)
        return
    if unknown := set(arguments.cases) - CASES.keys():
        parser.error(f"CASE must be one of {', '.join(CASES)}, got {', '.join(unknown)}")
    print("| Batch shape | Loop | Clips/s (range) | ÷ plain | First five steps |")
    print("|---|---|--:|--:|--:|")
    for name in arguments.cases or CASES:
        measure_case(name, device, arguments.steps)


if __name__ == "__main__":
    main()
