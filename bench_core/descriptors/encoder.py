"""The fitted part of features: from descriptors to a learner's input."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bench_core.api.feature import Feature
from bench_core.descriptors.reader import LazyDescriptors

#: A float32 (rows, columns) matrix, or a (frames, values) array for each row.
type Rows = Any


def find_unset_seeds(estimator: Any) -> list[str]:
    """Return the `random_state` parameters, nested ones included, that are None."""
    if hasattr(estimator, "get_params"):
        parameters = estimator.get_params()
    else:
        parameters = {"random_state": getattr(estimator, "random_state", 0)}
    return [k for k, value in parameters.items() if k.endswith("random_state") and value is None]


def set_random_state(estimator: Any, seed: int) -> Any:
    """Set those parameters to `seed`, and return the estimator."""
    if names := find_unset_seeds(estimator):
        if hasattr(estimator, "set_params"):
            estimator.set_params(**dict.fromkeys(names, seed))
        else:
            estimator.random_state = seed
    return estimator


def fit_encoder(feature: Feature, descriptors: Sequence[np.ndarray], seed: int) -> tuple[Any, Rows]:
    """Return the encoder fitted to training descriptors, or None, and those descriptors encoded."""
    encoder = set_random_state(feature.encoder(), seed)
    if encoder is None:
        return None, encode_descriptors(feature, None, descriptors)
    return encoder, _validate_rows(feature, encoder.fit_transform(_stack_vectors(descriptors)))


def encode_descriptors(feature: Feature, encoder: Any, descriptors: Sequence[np.ndarray]) -> Rows:
    batch = _stack_vectors(descriptors)
    return _validate_rows(feature, batch if encoder is None else encoder.transform(batch))


def concatenate_blocks(blocks: Sequence[Rows]) -> Rows:
    """Join the features' columns. It copies, so a learner that writes to X corrupts no block."""
    if isinstance(blocks[0], np.ndarray):
        return np.hstack(blocks)
    return [np.hstack(frames) for frames in zip(*blocks, strict=True)]


def concatenate_rows(batches: Sequence[Rows]) -> Rows:
    """Join batches of rows end to end."""
    if isinstance(batches[0], np.ndarray):
        return np.vstack(batches)
    return [row for batch in batches for row in batch]


def take_rows(rows: Rows, indices: np.ndarray) -> Rows:
    if isinstance(rows, LazyDescriptors):
        return rows.select_rows(indices)
    return rows[indices] if isinstance(rows, np.ndarray) else [rows[index] for index in indices]


def _stack_vectors(descriptors: Sequence[np.ndarray]) -> Any:
    """Return 1D descriptors as one matrix, and others unchanged."""
    first = descriptors[0]
    if first.ndim != 1:
        return descriptors
    matrix = np.empty((len(descriptors), len(first)), dtype=first.dtype)
    for row, descriptor in zip(matrix, descriptors, strict=True):
        if descriptor.shape != first.shape:
            raise ValueError(f"descriptors differ in shape: {first.shape} and {descriptor.shape}")
        row[:] = descriptor
    return matrix


def _validate_rows(feature: Feature, encoded: Any) -> Rows:
    name, is_vector = type(feature).__name__, feature.yields == "vector"
    if np.ndim(encoded[0]) != (1 if is_vector else 2):
        shape = np.shape(encoded[0])
        raise ValueError(f"{name} should yield a {feature.yields} a clip, but gives shape {shape}")
    arrays = [np.asarray(item, dtype=np.float32) for item in ([encoded] if is_vector else encoded)]
    # The extremes are finite only if every value is, and finding them allocates nothing.
    if not all(np.isfinite([array.min(initial=0), array.max(initial=0)]).all() for array in arrays):
        raise ValueError(f"the encoder of {name} returned NaN or infinity")
    return arrays[0] if is_vector else arrays
