"""The hooks of the `networks` entry point."""

from bench_core import hookimpl
from bench_plugins.networks.feature import JointPositions
from bench_plugins.networks.learner import TorchClassifier


@hookimpl
def register_features() -> dict[str, type]:
    return {"joint-positions": JointPositions}


@hookimpl
def register_learners() -> dict[str, type]:
    return {"torch": TorchClassifier}


@hookimpl
def register_saved_classes() -> dict[str, type]:
    """The identifiers are constants of the model format, not import paths."""
    return {"networks:TorchClassifier": TorchClassifier}
