"""What the learners on the shared trainer have in common. PyTorch is imported on first use."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self
from weakref import WeakKeyDictionary

import numpy as np
from pydantic import Field
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state

from bench_core import InputError, get_thread_count, log_metric
from bench_plugins.networks.training.config import (
    InputShape,
    TrainingConfig,
    TrainingData,
    TrainingError,
)

if TYPE_CHECKING:
    from bench_plugins.networks.training.network import Network

Epochs = Annotated[int, Field(ge=1, le=10_000, description="The number of epochs.")]
BatchSize = Annotated[int, Field(ge=2, description="Clips in each step, at most.")]
LearningRate = Annotated[float, Field(gt=0, description="The peak learning rate.")]
Device = Annotated[
    str,
    Field(
        pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$",
        description="cpu, cuda, cuda:N or mps. auto is a CUDA GPU if there is one.",
    ),
]
RandomState = Annotated[int | None, Field(description="By default, the run's seed.")]

#: The network of each fitted learner. It is kept out of the learner, whose state is plain data.
_NETWORKS: WeakKeyDictionary[NetworkClassifier, Network] = WeakKeyDictionary()


class NetworkClassifier(ClassifierMixin, BaseEstimator, ABC):
    """Trains a module on (frames, values) arrays, and keeps its weights as NumPy arrays."""

    device: str
    random_state: int | None

    takes = "sequence"
    lazy = True
    predicts_argmax = True
    extra = ("actionbench[torch]", "torch")

    @property
    def gpu_count(self) -> int:
        """1 if the pool is to assign a GPU; `cuda:N` chooses its own."""
        return int(self.device in ("auto", "cuda"))

    @abstractmethod
    def load_module_class(self) -> Callable[..., Any]:
        """Import the module's class."""

    @abstractmethod
    def plan_training(
        self,
        X: Sequence[np.ndarray],
        y: np.ndarray,
        joints: Sequence[str] | None,
        bones: Sequence[Sequence[int]] | None,
        groups: np.ndarray | None,
        augmentations: Sequence[str] | None,
    ) -> tuple[TrainingConfig, TrainingData]:
        """Return all that the trainer needs, for class indices `y`, without importing PyTorch."""

    def fit(
        self,
        X: Sequence[np.ndarray],
        y: np.ndarray,
        joints: Sequence[str] | None = None,
        bones: Sequence[Sequence[int]] | None = None,
        groups: np.ndarray | None = None,
        augmentations: Sequence[str] | None = None,
        checkpoint_directory: Path | None = None,
    ) -> Self:
        """Train on a (frames, values) array for each clip; `bench_core.Learner` has the rest."""
        from bench_plugins.networks.training.checkpoint import Checkpoint
        from bench_plugins.networks.training.trainer import Trainer

        self.classes_, labels = np.unique(y, return_inverse=True)
        config, data = self.plan_training(X, labels, joints, bones, groups, augmentations)
        checkpoint = Checkpoint(checkpoint_directory) if checkpoint_directory else None
        with self._use_device(fall_back=False) as device:
            module_class = self.load_module_class()
            seed = self.derive_seed()
            trainer = Trainer(module_class, config, data, device, seed, checkpoint, log_metric)
            network = trainer.train_network()
            self.weights_ = network.get_weights()
            self.parameter_count_ = network.count_parameters()
            self.flop_count_ = network.count_flops()
            self.device_ = network.get_device_name()
        self.config_, self.shape_ = asdict(config), asdict(data.shape)
        self.loss_curve_, self.best_epoch_ = trainer.curves["train_loss"], trainer.best_epoch
        _NETWORKS[self] = network
        return self

    def derive_seed(self) -> int:
        """Return the trainer's seed, which is random if `random_state` is None."""
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def predict_proba(self, X: Sequence[np.ndarray]) -> np.ndarray:
        """Return (clips, classes) probabilities, on the CPU if the training device is missing."""
        with self._use_device(fall_back=True) as device:
            if self not in _NETWORKS:
                _NETWORKS[self] = self._restore_network().to(device)
            _NETWORKS[self].limit_threads()
            return _NETWORKS[self].compute_probabilities(X)

    def predict(self, X: Sequence[np.ndarray]) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def _restore_network(self) -> Network:
        from bench_plugins.networks.training.network import Network

        config, shape = TrainingConfig(**self.config_), InputShape(**self.shape_)
        network = Network(self.load_module_class(), config, shape, len(self.classes_))
        network.set_weights(self.weights_)
        return network

    @contextmanager
    def _use_device(self, fall_back: bool) -> Iterator[Any]:
        from bench_plugins.networks.training.device import select_device, use_device

        try:
            device = select_device(self.device, fall_back)
            with use_device(device, get_thread_count()):
                yield device
        except TrainingError as error:
            raise InputError(str(error)) from None
