import os
import random
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("torch")

import torch

import bench_plugins.networks
from bench_plugins.networks.modules.dd_net import DDNet
from bench_plugins.networks.training import checkpoint, clip_store
from bench_plugins.networks.training.capture import get_host_state
from bench_plugins.networks.training.config import (
    InputShape,
    TrainingConfig,
    TrainingData,
    TrainingError,
    compute_learning_rate,
)
from bench_plugins.networks.training.device import select_device, use_device
from bench_plugins.networks.training.trainer import Trainer

CLIPS = [np.random.default_rng(index).random((3 + index, 9), np.float32) for index in range(12)]
DATA = TrainingData(CLIPS, np.arange(12) % 3, InputShape(1, 3, 3, [(0, 1)]), np.arange(9))
VALIDATED_DATA = replace(DATA, validation_indices=np.arange(9, 12))
CONFIG = TrainingConfig(
    6, 4, 4, 0.01, {"width": 2}, scaling="standard", min_crop=0.5, schedule="cosine"
)
requires_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=requires_gpu)]


def build_linear(num_classes):
    return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.LazyLinear(num_classes))


def train_module(module=DDNet, config=CONFIG, data=DATA, device="cpu", **arguments):
    with use_device(select_device(device), 1):
        trainer = Trainer(module, config, data, select_device(device), 0, **arguments)
        trainer.train_network()
    return trainer


def assert_same_training(first, second):
    assert first.curves == second.curves
    np.testing.assert_equal(first.network.get_weights(), second.network.get_weights())


def test_sgd_matches_numpy_softmax_regression():
    config = TrainingConfig(6, 5, 100, 0.3, optimizer="sgd", momentum=0.8, weight_decay=0.1)
    trainer = Trainer(build_linear, config, DATA, torch.device("cpu"), 0)
    initial = trainer.network.get_weights()
    weights = np.column_stack([initial["module.1.weight"], initial["module.1.bias"]])
    x = trainer.network.transform(clip_store.pack_clips(CLIPS[:9], trainer.device)).flatten(1)
    x, targets, velocity = np.column_stack([x, np.ones(9)]), np.eye(3)[DATA.labels[:9]], 0
    losses = []
    for _ in range(5):
        probabilities = np.exp(x @ weights.T)
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        losses.append(-(targets * np.log(probabilities)).sum() / 9)
        gradient = (probabilities - targets).T @ x / 9 + 0.1 * weights
        velocity = 0.8 * velocity + gradient
        weights = weights - 0.3 * (gradient + 0.8 * velocity)
    actual = trainer.train_network().get_weights()["module.1.weight"]
    np.testing.assert_allclose(actual, weights[:, :-1], atol=1e-5)
    np.testing.assert_allclose(trainer.curves["train_loss"], losses, rtol=1e-4)


@pytest.mark.parametrize(
    ("options", "progress", "losses", "expected"),
    [
        ({"warmup": 0.2}, 0.05, [], 0.25),
        ({"schedule": "cosine", "warmup": 0.2}, 0.6, [], 0.5),
        ({"schedule": "step", "milestones": [0.5, 0.7, 0.9]}, 0.8, [], 0.01),
        ({"schedule": "plateau"}, 0.5, [3, 4, 4, 4, 4, 2, 2, 2, 2, 2], 1),
        ({"schedule": "plateau"}, 0.5, [3] * 11, 0.25),
        ({"schedule": "plateau"}, 0.5, [3] * 100, 0.005),
    ],
)
def test_learning_rate_schedules(options, progress, losses, expected):
    config = TrainingConfig(6, 1, 2, 1.0, **options)
    assert compute_learning_rate(config, progress, losses) == pytest.approx(expected)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("optimizer", ["adamw", "sgd"])
def test_resumed_training_equals_uninterrupted(tmp_path, monkeypatch, optimizer, device):
    def interrupt_in_third_epoch(name, value, epoch):
        if epoch == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoint, "INTERVAL_SECONDS", 0)
    arguments = DDNet, replace(CONFIG, optimizer=optimizer), VALIDATED_DATA, device
    file = checkpoint.Checkpoint(tmp_path / "fit")
    with pytest.raises(KeyboardInterrupt):
        train_module(*arguments, checkpoint=file, log_metric=interrupt_in_third_epoch)
    points = []
    with use_device(select_device(device), 1):
        resumed = Trainer(
            *arguments[:3], select_device(device), 0, file, lambda *p: points.append(p)
        )
        assert len(list(resumed.iter_steps())) == 2 * resumed.steps_per_epoch
    assert_same_training(resumed, train_module(*arguments))
    assert [epoch for name, _, epoch in points if name == "validation_loss"] == [1, 2, 3, 4]
    assert not list((tmp_path / "fit").iterdir())


def test_damaged_checkpoint_restarts_training(tmp_path):
    (tmp_path / "checkpoint.pt").write_bytes(b"PK\x03\x04 truncated")
    assert_same_training(train_module(checkpoint=checkpoint.Checkpoint(tmp_path)), train_module())


def test_early_stopping_keeps_the_epoch_with_the_lowest_validation_loss():
    config = TrainingConfig(6, 100, 4, 0.05, early_stopping=3)
    trainer = train_module(build_linear, config, VALIDATED_DATA)
    losses = trainer.curves["validation_loss"]
    assert len(losses) == np.argmin(losses) + 1 + 3
    probabilities = trainer.network.compute_probabilities(CLIPS[9:])
    assert -np.log(probabilities.diagonal()).mean() == pytest.approx(min(losses), rel=1e-4)


def test_validation_clips_do_not_affect_training_steps():
    changed = replace(VALIDATED_DATA, clips=CLIPS[:9] + [5 * clip for clip in CLIPS[9:]])
    assert train_module(data=changed).curves["train_loss"] == train_module().curves["train_loss"]


def test_clips_that_do_not_fit_are_read_again_in_each_epoch(monkeypatch):
    class CountingList(list):
        read_count = 0

        def __getitem__(self, index):
            self.read_count += 1
            return super().__getitem__(index)

    resident_clips, streamed_clips = CountingList(CLIPS), CountingList(CLIPS)
    resident = train_module(data=replace(DATA, clips=resident_clips))
    monkeypatch.setattr(clip_store, "MAX_HOST_BYTES", 100)
    assert_same_training(train_module(data=replace(DATA, clips=streamed_clips)), resident)
    assert resident_clips.read_count == 12
    assert streamed_clips.read_count > 9 * CONFIG.epochs


@pytest.mark.parametrize(("frames", "expected"), [(6, 1), (2000, 3)])
def test_only_a_large_network_uses_several_threads(frames, expected):
    device = select_device("cpu")
    with use_device(device, 3):
        Trainer(build_linear, TrainingConfig(frames, 1, 4, 0.1), DATA, device, 0)
        assert torch.get_num_threads() == expected


def test_divergence_is_an_error():
    with pytest.raises(TrainingError, match=r"diverged: train_loss is \w+ in epoch"):
        train_module(build_linear, TrainingConfig(6, 5, 4, 1e30, optimizer="sgd", weight_decay=1))


@pytest.mark.parametrize(
    ("name", "gpu_count", "expected"),
    [("auto", 1, "cuda:0"), ("auto", 0, "cpu"), ("cpu", 1, "cpu"), ("cuda:1", 2, "cuda:1")],
)
def test_device_selection(monkeypatch, name, gpu_count, expected):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gpu_count > 0)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpu_count)
    assert str(select_device(name)) == expected
    with pytest.raises(TrainingError, match=f"device='cuda:2' .* finds {gpu_count} CUDA"):
        select_device("cuda:2")
    assert select_device("cuda:2", fall_back=True).type == "cpu"


@pytest.mark.parametrize(
    "side_effect",
    [
        lambda _: random.random(),
        lambda _: np.random.rand(),  # noqa: NPY002
        lambda _: torch.rand(1),
        lambda module: setattr(module[0], "step_count", 1),
    ],
)
def test_host_side_effects_that_prevent_capture_are_detected(side_effect):
    module = build_linear(2)
    before = get_host_state(module)
    assert get_host_state(module) == before
    side_effect(module)
    assert get_host_state(module) != before


@requires_gpu
@pytest.mark.parametrize("optimizer", ["adamw", "sgd"])
def test_captured_steps_equal_eager_steps(optimizer):
    config = replace(CONFIG, optimizer=optimizer)
    eager = train_module(config=replace(config, capture=False), device="cuda")
    assert_same_training(train_module(config=config, device="cuda"), eager)


@requires_gpu
def test_module_that_reads_from_the_gpu_runs_python_in_every_step():
    sums = []

    def build_synchronizing(num_classes):
        module = build_linear(num_classes)
        module.register_forward_hook(lambda _, __, logits: sums.append(logits.sum().item()))
        return module

    trainer = train_module(build_synchronizing, replace(CONFIG, arguments={}), device="cuda")
    assert len(sums) == 1 + CONFIG.epochs * trainer.steps_per_epoch


@pytest.mark.slow
def test_cpu_training_needs_only_pytorch_and_numpy_and_leaves_cuda_alone():
    code = f"""
import runpy, sys
sys.modules.update(dict.fromkeys(["bench_core", "pydantic", "sklearn", "scipy", "mlflow"]))
tests = runpy.run_path({__file__!r})
tests["train_module"]()
assert not tests["torch"].cuda.is_initialized()
"""
    plugins_directory = Path(bench_plugins.networks.__file__).parents[2]
    environment = os.environ | {"PYTHONPATH": str(plugins_directory)}
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)
