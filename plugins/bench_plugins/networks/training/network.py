"""A module together with its input transform: construction, prediction and cost."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from bench_plugins.networks.training.clip_store import pack_clips
from bench_plugins.networks.training.config import InputShape, TrainingConfig, TrainingError
from bench_plugins.networks.training.transform import InputTransform

_MAX_PREDICTION_BATCH = 256
#: Parameters × frames × batch size, below which a step's operations are too short to share.
_MIN_MULTITHREADED_SIZE = 10**8


def build_adjacency(shape: InputShape) -> Tensor:
    """Build the skeleton's graph.

    Returns
    -------
    Tensor of shape (3, joints, joints)
        `adjacency[k] @ values` gives each joint its own value (k = 0), its parent's (k = 1) and
        the mean of its children's (k = 2).
    """
    parents = torch.zeros(shape.joint_count, shape.joint_count)
    for parent, child in shape.bones:
        parents[child, parent] = 1
    edges = torch.stack([torch.eye(shape.joint_count), parents, parents.T])
    return edges / edges.sum(dim=2, keepdim=True).clamp(min=1)


def build_module(
    factory: Callable[..., nn.Module], config: TrainingConfig, shape: InputShape, class_count: int
) -> nn.Module:
    """Call `factory` with `config.arguments` and the standard arguments that its signature names.

    Raises
    ------
    TrainingError
        If the arguments do not fit the signature, or the result is not a module.
    """
    name = getattr(factory, "__name__", repr(factory))
    available: dict[str, Any] = {
        "num_classes": class_count,
        "num_joints": shape.joint_count,
        "num_people": shape.person_count,
        "num_frames": config.frames,
        "in_channels": shape.channel_count,
        "adjacency": build_adjacency(shape),
    }
    try:
        signature = inspect.signature(factory)
        arguments = {key: value for key, value in available.items() if key in signature.parameters}
        arguments |= config.arguments
        signature.bind(**arguments)
    except TypeError as error:
        raise TrainingError(
            f"cannot construct {name}: {error}. It receives each of {', '.join(available)} that "
            f"its signature names, and arguments={dict(config.arguments)}"
        ) from None
    module = factory(**arguments)
    if not isinstance(module, nn.Module):
        raise TrainingError(f"module must be a torch.nn.Module class, but {name} is not")
    return module


class Network(nn.Module):
    """Everything that prediction needs: the input `transform` and the user's `module`.

    Parameters
    ----------
    factory : callable
        A module class; see `build_module`.
    config : TrainingConfig
    shape : InputShape
    class_count : int
    """

    def __init__(
        self,
        factory: Callable[..., nn.Module],
        config: TrainingConfig,
        shape: InputShape,
        class_count: int,
    ) -> None:
        super().__init__()
        self.config, self.shape, self.class_count = config, shape, class_count
        self.transform = InputTransform(config, shape)
        self.module = build_module(factory, config, shape, class_count)

    @property
    def device(self) -> torch.device:
        return self.transform.mean.device

    def get_device_name(self) -> str:
        """Get a GPU's model name, or else the device type."""
        is_cuda = self.device.type == "cuda"
        return torch.cuda.get_device_name(self.device) if is_cuda else self.device.type

    def check_output(self) -> None:
        """Run the module once, which also gives lazy layers their shapes.

        Raises
        ------
        TrainingError
            If it does not return a logit for each clip and class.
        """
        x = self._make_input(2)
        with torch.no_grad():
            output = self.module.eval()(x)
        actual = tuple(output.shape) if isinstance(output, Tensor) else type(output).__name__
        if actual != (len(x), self.class_count):
            raise TrainingError(
                f"{type(self.module).__name__} must return logits of shape (N, num_classes) = "
                f"{len(x), self.class_count} for an input of shape (N, C, T, V, M) = "
                f"{tuple(x.shape)}, got {actual}"
            )

    def compute_logits(self, clips: Sequence[np.ndarray], indices: Sequence[int]) -> Tensor:
        """Compute (indices, classes) logits in float32, for clips of shape (frames, values)."""
        batch_size = min(self.config.batch_size, _MAX_PREDICTION_BATCH)
        logits = [torch.empty(0, self.class_count, device=self.device)]
        self.eval()
        with torch.no_grad():
            for start in range(0, len(indices), batch_size):
                batch = [clips[index] for index in indices[start : start + batch_size]]
                logits.append(self.module(self.transform(pack_clips(batch, self.device))))
        return torch.cat(logits)

    def compute_probabilities(self, clips: Sequence[np.ndarray]) -> np.ndarray:
        """Compute (clips, classes) probabilities, for clips of shape (frames, values)."""
        return self.compute_logits(clips, range(len(clips))).softmax(dim=1).cpu().numpy()

    def count_parameters(self) -> int:
        return sum(parameter.numel() for parameter in self.module.parameters())

    def limit_threads(self) -> None:
        """Use one thread for a small network, until the enclosing `use_device` exits."""
        size = self.count_parameters() * self.config.frames * self.config.batch_size
        if size < _MIN_MULTITHREADED_SIZE:
            torch.set_num_threads(1)

    def count_flops(self) -> int | None:
        """Count the operations of one clip's matrix products and convolutions, 2 a multiply-add.

        Returns None for a module with recurrent layers, whose fused kernels PyTorch cannot count.
        """
        if any(isinstance(layer, nn.RNNBase | nn.RNNCellBase) for layer in self.module.modules()):
            return None
        # With gradients enabled, attention layers skip their fused, uncounted inference kernels.
        attention = torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH)
        with torch.enable_grad(), attention, FlopCounterMode(display=False) as counter:
            self.module.eval()(self._make_input(2))
        return counter.get_total_flops() // 2 or None

    def get_weights(self) -> dict[str, np.ndarray]:
        """Copy the state to arrays, which need neither pickle nor a GPU."""
        return {name: value.cpu().numpy().copy() for name, value in self.state_dict().items()}

    def set_weights(self, weights: Mapping[str, np.ndarray]) -> None:
        """Load the output of `get_weights`.

        Raises
        ------
        TrainingError
            If the names or shapes differ from the module's.
        """
        try:
            self.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
        except RuntimeError as error:
            raise TrainingError(
                f"the stored weights do not fit {type(self.module).__name__}, so its code has "
                f"changed since training: {' '.join(str(error).split()):.300}"
            ) from None

    def _make_input(self, clip_count: int) -> Tensor:
        shape = self.shape
        sizes = shape.channel_count, self.config.frames, shape.joint_count, shape.person_count
        return torch.ones(clip_count, *sizes, device=self.device)
