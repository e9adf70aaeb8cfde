"""The loop over epochs: batches, schedule, validation, curves and checkpoints."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bench_plugins.networks.training.capture import CapturedStep
from bench_plugins.networks.training.checkpoint import Checkpoint
from bench_plugins.networks.training.clip_store import ClipStore
from bench_plugins.networks.training.config import (
    TrainingConfig,
    TrainingData,
    TrainingError,
    compute_learning_rate,
)
from bench_plugins.networks.training.device import seed_generators
from bench_plugins.networks.training.network import Network
from bench_plugins.networks.training.step import TrainingStep

#: Batches are augmented in chunks of about this many values, which spreads the cost of a call.
_CHUNK_VALUES = 2**22


class Trainer:
    """Trains `network` as `iter_steps` is consumed, inside `use_device`.

    Parameters
    ----------
    factory : callable
        A module class; see `build_module`.
    config : TrainingConfig
    data : TrainingData
    device : torch.device
    seed : int
        Sets the initial weights. Each epoch's order, augmentation and dropout depend only on the
        seed and the epoch, so a resumed training ends as an uninterrupted one would.
    checkpoint : Checkpoint, optional
    log_metric : callable, optional
        Called with a curve's name, its value and the epoch, which starts at 1.

    Attributes
    ----------
    curves : dict of str to list of float
        Each epoch's `train_loss`, `train_accuracy` and `learning_rate`, and with validation clips
        its `validation_loss` and `validation_accuracy`.
    """

    def __init__(
        self,
        factory: Callable[..., nn.Module],
        config: TrainingConfig,
        data: TrainingData,
        device: torch.device,
        seed: int,
        checkpoint: Checkpoint | None = None,
        log_metric: Callable[[str, float, int], None] = lambda *_: None,
    ) -> None:
        self.config, self.data, self.device, self.seed = config, data, device, seed
        self.curves: dict[str, list[float]] = {"train_loss": []}
        self._checkpoint, self._log_metric = checkpoint, log_metric
        self._best_weights: dict[str, Tensor] = {}

        seed_generators(device, self._derive_seed(0))
        self.network = Network(factory, config, data.shape, data.class_count).to(device)
        self.network.check_output()
        self.network.limit_threads()

        self._store = ClipStore(data.clips, device)
        self._labels = torch.tensor(data.labels, dtype=torch.long, device=device)
        self._train_indices = torch.tensor(data.train_indices, dtype=torch.long, device=device)
        clip_count = len(data.train_indices)
        self.batch_size = min(config.batch_size, clip_count)
        self.steps_per_epoch = math.ceil(config.repeats * clip_count / self.batch_size)
        batch_values = self.batch_size * config.frames * self.network.transform.mean.numel()
        self._chunk_size = self.batch_size * max(1, _CHUNK_VALUES // batch_values)
        if config.scaling == "standard":
            chunks = self._train_indices.split(self._chunk_size)
            self.network.transform.fit_scaling(map(self._store.get_clips, chunks))

    @property
    def epoch_count(self) -> int:
        """The number of finished epochs."""
        return len(self.curves["train_loss"])

    @property
    def best_epoch(self) -> int:
        """The finished epoch with the lowest validation loss, or else the last; from 1."""
        losses = self.curves.get("validation_loss")
        return int(np.argmin(losses)) + 1 if losses else self.epoch_count

    def train_network(self) -> Network:
        """Run all steps."""
        for _ in self.iter_steps():
            pass
        return self.network

    def iter_steps(self) -> Iterator[None]:
        """Train, yielding after each step is queued on the device.

        Raises
        ------
        TrainingError
            If a loss is not finite.
        """
        step = TrainingStep(self.network.module, self.config, self.device)
        is_captured = self.device.type == "cuda" and self.config.capture
        run_step = CapturedStep(step) if is_captured else step
        if self._checkpoint and (state := self._checkpoint.read_state()):
            self._restore_state(state, step.optimizer)
        while not self._is_finished():
            self.network.train()
            step.totals.zero_()
            for index, (x, y) in enumerate(self._iter_batches()):
                epochs_done = self.epoch_count + (index + 0.5) / self.steps_per_epoch
                learning_rate = compute_learning_rate(
                    self.config, epochs_done / self.config.epochs, self.curves["train_loss"]
                )
                step.set_learning_rate(learning_rate)
                run_step(x, y)
                yield
            loss, accuracy = (step.totals / self.steps_per_epoch).tolist()
            self._end_epoch(train_loss=loss, train_accuracy=accuracy, learning_rate=learning_rate)
            if self._checkpoint and self._checkpoint.is_due:
                self._checkpoint.write_state(self._get_state(step.optimizer))
        step.optimizer.zero_grad()
        if self._best_weights:
            self.network.load_state_dict(self._best_weights)
        if self._checkpoint:
            self._checkpoint.delete_files()

    def _derive_seed(self, *keys: int) -> int:
        return int(np.random.SeedSequence(self.seed, spawn_key=keys).generate_state(1)[0])

    def _is_finished(self) -> bool:
        stale_epochs = self.epoch_count - self.best_epoch
        max_stale_epochs = self.config.early_stopping or math.inf
        return self.epoch_count >= self.config.epochs or stale_epochs >= max_stale_epochs

    def _iter_batches(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield one epoch's batches. The last is filled from a further pass, so all are equal."""
        seed_generators(self.device, self._derive_seed(1, self.epoch_count))
        generator = torch.Generator(self.device).manual_seed(self._derive_seed(2, self.epoch_count))
        row_count, clip_count = self.steps_per_epoch * self.batch_size, len(self._train_indices)
        shape = math.ceil(row_count / clip_count), clip_count
        order = torch.rand(shape, generator=generator, device=self.device).argsort(dim=1)
        for indices in self._train_indices[order.flatten()[:row_count]].split(self._chunk_size):
            x = self.network.transform(self._store.get_clips(indices), generator)
            y = self._labels[indices]
            yield from zip(x.split(self.batch_size), y.split(self.batch_size), strict=True)

    def _end_epoch(self, **metrics: float) -> None:
        epoch, indices = self.epoch_count + 1, self.data.validation_indices.tolist()
        if indices:
            logits, y = self.network.compute_logits(self.data.clips, indices), self._labels[indices]
            metrics["validation_loss"] = nn.functional.cross_entropy(logits, y).item()
            metrics["validation_accuracy"] = (logits.argmax(dim=1) == y).float().mean().item()
        for name, value in metrics.items():
            if not math.isfinite(value):
                raise TrainingError(
                    f"training diverged: {name} is {value} in epoch {epoch}, with "
                    f"a learning rate of {self.config.learning_rate}"
                )
            self.curves.setdefault(name, []).append(value)
            self._log_metric(name, value, epoch)
        if indices and self.best_epoch == epoch:
            weights = self.network.state_dict()
            self._best_weights = {name: value.clone() for name, value in weights.items()}

    def _get_state(self, optimizer: torch.optim.Optimizer) -> dict[str, Any]:
        return {
            "weights": self.network.state_dict(),
            "best_weights": self._best_weights,
            "optimizer": optimizer.state_dict()["state"],
            "curves": self.curves,
        }

    def _restore_state(self, state: dict[str, Any], optimizer: torch.optim.Optimizer) -> None:
        self.network.load_state_dict(state["weights"])
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state["optimizer"]})
        self._best_weights, self.curves = state["best_weights"], state["curves"]
        for name, values in self.curves.items():
            for epoch, value in enumerate(values, start=1):
                self._log_metric(name, value, epoch)
