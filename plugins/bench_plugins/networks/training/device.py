"""Device selection, and PyTorch's process-wide state. Training on the CPU never touches CUDA."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

from bench_plugins.networks.training.config import TrainingError


def select_device(name: str, fall_back: bool = False) -> torch.device:
    """Resolve "auto", "cpu", "mps", "cuda" or "cuda:N". "auto" is a CUDA GPU if there is one.

    Raises
    ------
    TrainingError
        If the device is missing, unless `fall_back` allows the CPU in its place.
    """
    device = torch.device("cuda" if name == "auto" else name)
    if device.type == "cpu" or (device.type == "mps" and torch.backends.mps.is_available()):
        return device
    gpu_count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if device.type == "cuda" and (device.index or 0) < gpu_count:
        return torch.device("cuda", device.index or 0)
    if name == "auto" or fall_back:
        return torch.device("cpu")
    raise TrainingError(f"device={name!r} is not available: PyTorch finds {gpu_count} CUDA GPUs")


def seed_generators(device: torch.device, seed: int) -> None:
    """Seed the default generators of the CPU and of `device`, and of no other device."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.init()
        torch.cuda.default_generators[device.index].manual_seed(seed)
    elif device.type == "mps":
        torch.mps.manual_seed(seed)


@contextmanager
def use_device(device: torch.device, thread_count: int) -> Iterator[None]:
    """Set the thread count and, for a GPU, a new current stream and deterministic convolutions.

    These and the default generators are restored on exit.
    """
    with ExitStack() as stack:
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(thread_count)
        stack.callback(torch.set_rng_state, torch.get_rng_state())
        if device.type == "cuda":
            stack.enter_context(torch.cuda.device(device))
            stack.callback(torch.cuda.set_rng_state, torch.cuda.get_rng_state(device), device)
            stack.enter_context(torch.cuda.stream(torch.cuda.Stream()))
            stack.callback(torch.cuda.synchronize)
            stack.enter_context(
                torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
            )
        yield
