"""The variants of a clip that are described, and the cache keys of their descriptors."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bench_core.api.clip import Clip
from bench_core.api.feature import Feature
from bench_core.digest import compute_digest
from bench_core.plugins.fingerprint import compute_code_fingerprint
from bench_core.plugins.plugin_config import PluginConfig
from bench_core.results import FULL_LENGTH


@dataclass(frozen=True)
class ClipVariant:
    """A clip augmented or perturbed, and then cut to a percentage of its frames."""

    observed: int = FULL_LENGTH
    augmentation: PluginConfig | None = None
    perturbation: PluginConfig | None = None
    severity: int = 0

    @property
    def progress(self) -> float:
        """The fraction of the action that the variant shows."""
        fraction = self.augmentation.tags.progress if self.augmentation else 1
        return fraction * self.observed / FULL_LENGTH

    def count_frames(self, total: int) -> int:
        """Return how many of `total` frames are observed, rounded up."""
        return -(-total * self.observed // FULL_LENGTH)

    def compute_key(self) -> str:
        return compute_digest(
            self.observed,
            self.augmentation and self.augmentation.compute_key(),
            self.perturbation and (self.perturbation.name, self.perturbation.compute_key()),
            self.severity,
        )


#: The whole clip, neither augmented nor perturbed.
FULL_CLIP = ClipVariant()


@dataclass(frozen=True, eq=False)
class DescriptorKeys:
    """Derives cache keys from the clips' content. Paths, ids, labels and order play no part."""

    skeleton_digests: Sequence[str]
    #: Empty if no method reads depth.
    depth_digests: Sequence[str] = ()
    _keys_by_prefix: dict[str, list[str]] = field(default_factory=dict, repr=False)
    _clip_code: str = field(default_factory=lambda: compute_code_fingerprint(Clip).fingerprint)

    def get_keys(self, feature: PluginConfig, variant: ClipVariant) -> list[str]:
        """Return the key of each clip's descriptor."""
        feature_key = feature.compute_key(ignored_options=feature.tags.encoder_options)
        prefix = compute_digest(feature_key, variant.compute_key(), self._clip_code)
        if prefix not in self._keys_by_prefix:
            uses_depth = "depth" in feature.tags.needs
            self._keys_by_prefix[prefix] = [
                compute_digest(prefix, digest, uses_depth and self.depth_digests[index])
                for index, digest in enumerate(self.skeleton_digests)
            ]
        return self._keys_by_prefix[prefix]


def restrict_clip(feature: Feature, clip: Clip) -> Clip:
    """Hide the depth from a feature that does not declare it, as it is not in its cache keys."""
    return clip if "depth" in feature.needs else clip.without_depth()


def validate_descriptor(descriptor: Any) -> np.ndarray:
    """Return the descriptor as an array, or raise `ValueError` unless it is finite and numeric."""
    array = np.asarray(descriptor)
    if array.dtype.kind not in "biuf" or array.ndim == 0 or array.size == 0:
        raise ValueError(f"a descriptor must be an array of numbers, got {descriptor!r:.80}")
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise ValueError("the descriptor holds NaN or infinity")
    return array
