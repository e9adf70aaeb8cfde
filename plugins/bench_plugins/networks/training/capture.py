"""Replays a training step as one CUDA graph, because small batches are bound by kernel launches."""

import random
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from bench_plugins.networks.training.step import TrainingStep

#: Steps before the capture, in which kernels are compiled and the optimiser allocates its state.
WARMUP_STEPS = 3


class CapturedStep:
    """Runs the first steps normally, and the rest as a graph if that computes the same.

    A graph repeats the GPU work of one call and none of its Python. A module that reads values
    from the GPU, draws random numbers on the host or changes its own attributes therefore keeps
    running normally. The current CUDA stream must not be the default one.
    """

    def __init__(self, step: TrainingStep) -> None:
        self._step, self._step_count = step, 0
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, x: Tensor, y: Tensor) -> None:
        """Take a step. Every batch must have the same shape."""
        self._step_count += 1
        if self._graph is not None:
            self._x.copy_(x)
            self._y.copy_(y)
            self._graph.replay()
        elif self._step_count != WARMUP_STEPS:
            self._step(x, y)
        elif self._probe_step(x, y):
            self._capture_graph(x, y)

    def _probe_step(self, x: Tensor, y: Tensor) -> bool:
        """Take a normal step, and return whether a graph could have taken it."""
        before = get_host_state(self._step.module)
        has_synchronized = _detect_synchronization(lambda: self._step(x, y))
        return not has_synchronized and get_host_state(self._step.module) == before

    def _capture_graph(self, x: Tensor, y: Tensor) -> None:
        self._x, self._y, graph = x.clone(), y.clone(), torch.cuda.CUDAGraph()
        stream = torch.cuda.current_stream()
        try:
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                self._step(self._x, self._y)
        except RuntimeError as error:
            error.add_note("The step failed as a CUDA graph; capture=false runs it without one.")
            raise
        self._graph = graph


def get_host_state(module: nn.Module) -> list[Any]:
    """Get the host's random number generators and the scalar attributes of every layer."""
    numpy_state = np.random.get_state()  # noqa: NPY002
    scalars = [
        (name, value)
        for layer in module.modules()
        for name, value in vars(layer).items()
        if isinstance(value, int | float | str)
    ]
    generators = random.getstate(), repr(numpy_state), torch.get_rng_state().tolist()
    return [*generators, scalars]


def _detect_synchronization(function: Callable[[], None]) -> bool:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        previous_mode = torch.cuda.get_sync_debug_mode()
        torch.cuda.set_sync_debug_mode("warn")
        try:
            function()
        finally:
            torch.cuda.set_sync_debug_mode(previous_mode)
    return any("called a synchronizing" in str(warning.message) for warning in caught)
