"""The hooks through which a plugin module registers its classes, each under a name."""

from collections.abc import Mapping
from pathlib import Path

import pluggy

PROJECT = "actionbench"
hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


@hookspec
def register_datasets() -> Mapping[str, type] | None:
    """Return `Dataset` classes by name."""


@hookspec
def register_pose_formats() -> Mapping[str, type] | None:
    """Return `PoseFormat` classes by name; the `manifest` dataset tries them before its own."""


@hookspec
def register_protocols() -> Mapping[str, type] | None:
    """Return `Protocol` classes by name; they apply to any dataset."""


@hookspec
def register_features() -> Mapping[str, type] | None:
    """Return `Feature` classes by name."""


@hookspec
def register_augmentations() -> Mapping[str, type] | None:
    """Return `Augmentation` classes by name."""


@hookspec
def register_perturbations() -> Mapping[str, type] | None:
    """Return `Perturbation` classes by name."""


@hookspec
def register_learners() -> Mapping[str, type] | None:
    """Return scikit-learn classifier classes by name."""


@hookspec
def register_registry() -> Path | None:
    """Return the path of a `registry.yaml` with methods and benchmarks."""


@hookspec
def register_precomputed_results() -> Path | None:
    """Return a directory of results, for `compare --precomputed`."""


@hookspec
def register_saved_classes() -> Mapping[str, type] | None:
    """Return the classes that saved models may contain, by a stable "namespace:Name" identifier.

    A model file stores the identifier, so the class can be moved or renamed afterwards. A class
    without an identifier is stored as "module:qualified name".
    """
