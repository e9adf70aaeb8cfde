"""What a trial returns, and its form in the cache."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bench_core.plugins.inputs import InputSnapshot, are_inputs_current
from bench_core.results import ModelCost, ScoreKind, TrialResult, Weights
from bench_core.storage.cache import Cache


@dataclass(frozen=True)
class TrialOutput:
    """A trial's predictions and scores under each of its test conditions, in their order.

    A trial that only validates has one condition: the held-out training clips.
    """

    result: TrialResult  # without predictions, which the plan arranges by condition
    predictions: np.ndarray  # (conditions, clips)
    scores: np.ndarray  # (conditions, clips, classes) float32
    score_kind: ScoreKind
    score_scale: float = 1.0
    #: For the full-length clips, if the learner has probabilities besides its margins.
    probabilities: np.ndarray | None = None
    weights: Weights | None = None
    cost: ModelCost | None = None
    #: `compute_key` of each chosen feature.
    feature_keys: list[str] = field(default_factory=list)
    inputs: InputSnapshot = field(default_factory=dict)


def write_output(cache: Cache, key: str, output: TrialOutput) -> None:
    metadata: dict[str, Any] = {
        "result": output.result.model_dump(),
        "predictions": output.predictions.tolist(),
        "score_kind": output.score_kind,
        "score_scale": output.score_scale,
        "weights": output.weights and output.weights.model_dump(),
        "cost": output.cost and output.cost.model_dump(),
        "feature_keys": output.feature_keys,
        "inputs": output.inputs,
    }
    extra = [] if output.probabilities is None else [output.probabilities]
    cache.put(key, metadata, np.stack([*output.scores, *extra]))


def read_output(cache: Cache, key: str) -> TrialOutput | None:
    """Return the cached output, unless it is missing, corrupted or made from inputs now changed."""
    metadata = cache.get_metadata(key)
    if not metadata or not are_inputs_current(metadata["inputs"]):
        return None
    if (arrays := cache.get_array(key)) is None:
        return None
    condition_count = len(metadata["predictions"])
    return TrialOutput(
        **metadata
        | {
            "result": TrialResult(**metadata["result"]),
            "predictions": np.array(metadata["predictions"], dtype=int),
            "scores": arrays[:condition_count],
            "probabilities": arrays[-1] if len(arrays) > condition_count else None,
            "weights": metadata["weights"] and Weights(**metadata["weights"]),
            "cost": metadata["cost"] and ModelCost(**metadata["cost"]),
        }
    )
