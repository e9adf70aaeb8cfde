"""What a worker keeps between the trials of one job: descriptors and fitted encoders."""

import random
import time
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bench_core.api.feature import Feature
from bench_core.descriptors.encoder import Rows, encode_descriptors, fit_encoder
from bench_core.descriptors.reader import MAX_CACHED_BYTES, DescriptorReader, LazyDescriptors
from bench_core.digest import compute_digest
from bench_core.plugins.plugin_config import PluginConfig
from bench_core.storage.cache import Cache

#: A method whose training descriptors exceed this shares nothing, so its memory is freed early.
MAX_SHARED_BYTES = 300_000_000
#: How many bytes of encoded, perturbed test clips the methods on one split share.
MAX_PERTURBED_BYTES = 1_000_000_000


@dataclass
class EncodedFeature:
    """A feature fitted to one training set, which the methods on that split share."""

    feature: Feature
    encoder: Any
    train_rows: Rows
    seconds: float
    is_shared: bool
    #: Encoded test rows and their processor time, by the digest of their keys.
    test_rows: dict[str, tuple[Rows, float]] = field(default_factory=dict)
    #: Encoded rows by the digest of their perturbation and their clips.
    perturbed_rows: dict[str, Rows] = field(default_factory=dict)


class WorkerState:
    def __init__(self, cache: Cache) -> None:
        self._caching_reader = DescriptorReader(cache, MAX_CACHED_BYTES)
        self._plain_reader = DescriptorReader(cache, 0)
        self._split_key: Hashable = None
        self._encoded_features: dict[str, EncodedFeature] = {}
        self._perturbed_bytes = 0

    def select_split(self, split_key: Hashable) -> None:
        """Free the encodings of the previous split, if this is another."""
        if split_key != self._split_key:
            self._split_key, self._encoded_features, self._perturbed_bytes = split_key, {}, 0

    def get_descriptors(self, keys: Sequence[str], retain: bool = True) -> LazyDescriptors:
        return LazyDescriptors(self._caching_reader if retain else self._plain_reader, keys)

    def fit_feature(
        self, step: PluginConfig, keys: Sequence[str], seed: int, is_shared: bool
    ) -> EncodedFeature:
        """Return the feature fitted to the descriptors `keys`, reusing an earlier trial's."""
        name = compute_digest(step.compute_key(), keys)
        if name in self._encoded_features:
            return self._encoded_features[name]
        feature, started = step.build_plugin(), time.process_time()
        seed_global_generators(seed)
        encoder, rows = fit_encoder(feature, self.get_descriptors(keys, is_shared), seed)
        encoded = EncodedFeature(feature, encoder, rows, time.process_time() - started, is_shared)
        if is_shared:
            self._encoded_features[name] = encoded
        return encoded

    def encode_test_rows(self, encoded: EncodedFeature, keys: Sequence[str]) -> tuple[Rows, float]:
        """Return the encoded descriptors `keys`, and the processor time that encoding them took."""
        name = compute_digest(keys)
        if name in encoded.test_rows:
            return encoded.test_rows[name]
        started = time.process_time()
        descriptors = self.get_descriptors(keys, encoded.is_shared)
        rows = encode_descriptors(encoded.feature, encoded.encoder, descriptors)
        result = rows, time.process_time() - started
        if encoded.is_shared:
            encoded.test_rows[name] = result
        return result

    def share_perturbed_rows(self, encoded: EncodedFeature, name: str, rows: Rows) -> None:
        """Keep the rows for the other methods on this split, if the budget allows."""
        byte_count = sum(row.nbytes for row in rows)
        if encoded.is_shared and self._perturbed_bytes + byte_count <= MAX_PERTURBED_BYTES:
            encoded.perturbed_rows[name] = rows
            self._perturbed_bytes += byte_count


def seed_global_generators(seed: int) -> None:
    """Make a plugin that uses the global random generators repeatable."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
