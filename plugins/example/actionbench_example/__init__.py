"""Registers each class under a name, which must be unique among the installed plugins."""

from pathlib import Path

from bench_core import hookimpl

from .data import ArrayDirectory, LastSubjects
from .feature import JointPaths
from .learner import Centroids


@hookimpl
def register_features() -> dict[str, type]:
    return {"example-paths": JointPaths}


@hookimpl
def register_learners() -> dict[str, type]:
    return {"example-centroids": Centroids}


@hookimpl
def register_registry() -> Path:
    return Path(__file__).with_name("registry.yaml")


@hookimpl
def register_datasets() -> dict[str, type]:
    return {"example-arrays": ArrayDirectory}


@hookimpl
def register_protocols() -> dict[str, type]:
    return {"example-last-subjects": LastSubjects}


@hookimpl
def register_saved_classes() -> dict[str, type]:
    """Optional: saved models store these identifiers, so the classes can be moved or renamed."""
    return {"example:Centroids": Centroids}
