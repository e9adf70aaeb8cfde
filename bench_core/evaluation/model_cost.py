"""Measures the size of a fitted model."""

from typing import Any

import numpy as np

from bench_core.evaluation.fitting import get_device
from bench_core.evaluation.pipeline import FittedPipeline
from bench_core.results import ModelCost


def measure_model(pipeline: FittedPipeline, latency_seconds: float) -> ModelCost:
    """Return the learners' counts where all of them have one, and the bytes of every array."""

    def count_parameters(stage: Any) -> int | None:
        coefficients = getattr(stage, "coef_", None)
        return getattr(
            stage, "parameter_count_", np.size(coefficients) if coefficients is not None else None
        )

    def add_counts(counts: list[int | None]) -> int | None:
        return None if None in counts else sum(int(count or 0) for count in counts)

    return ModelCost(
        parameter_count=add_counts([count_parameters(stage) for stage in pipeline.stages]),
        flop_count=add_counts([getattr(stage, "flop_count_", None) for stage in pipeline.stages]),
        model_bytes=_count_array_bytes([*pipeline.encoders, *pipeline.stages]),
        latency_seconds=latency_seconds,
        device=get_device(pipeline.stages),
    )


def _count_array_bytes(root: Any) -> int:
    total, pending = 0, [root]
    visited: dict[int, Any] = {}  # holds each object, so that its id is not reused
    while pending:
        value = pending.pop()
        if id(value) in visited or isinstance(value, str | int | float | None) or callable(value):
            continue
        visited[id(value)] = value
        if isinstance(value, np.ndarray):
            total += value.nbytes
            pending += value.flat if value.dtype == object else ()
        elif isinstance(value, dict):
            pending += value.values()
        elif isinstance(value, list | tuple):
            pending += value
        elif type(value).__module__.startswith("sklearn."):  # its trees have no __dict__
            pending.append(value.__getstate__())
        elif type(value).__name__ != "module":
            pending.append(getattr(value, "__dict__", None))
    return total
