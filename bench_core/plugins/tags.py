"""Reads a plugin's capabilities from its documented attributes. No other module probes them."""

import importlib.util
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

from bench_core.errors import MissingExtraError


@dataclass(frozen=True)
class PluginTags:
    """A plugin's capabilities. Each field is read from the attribute of the same name."""

    citation: str = ""
    #: The requirement to install, and the module that it provides.
    extra: tuple[str, str] | None = None
    # Features and perturbations
    needs: tuple[str, ...] = ()
    yields: Literal["vector", "sequence"] = "vector"
    modality: str = "skeleton"
    encoder_options: tuple[str, ...] = ()
    changes_skeleton: bool = True
    strengths: Sequence[float] = ()
    unit: str = ""
    # Augmentations
    progress: float = 1.0
    # Learners
    takes: Literal["vector", "sequence"] = "vector"
    value_count: int | None = None
    lazy: bool = False
    predicts_argmax: bool = False
    gpu_count: int = 0
    memory: Callable[[int, int, int], int] | None = None
    # Datasets
    reads_files: bool = True
    synthetic: bool = False
    #: Options that hold data which the records already cover, so they stay out of cache keys.
    data_options: tuple[str, ...] = ()

    @classmethod
    def from_plugin(cls, plugin: Any) -> PluginTags:
        """Read the tags of a plugin object, or of a class, whose properties count as unset."""
        values = {field.name: getattr(plugin, field.name, None) for field in fields(cls)}
        tags: dict[str, Any] = {
            k: v for k, v in values.items() if v is not None and not isinstance(v, property)
        }
        # scikit-learn's pipelines have an unrelated option `memory`.
        if not callable(tags.get("memory")):
            tags.pop("memory", None)
        return cls(**tags)


def require_extra(name: str, plugin: type) -> None:
    """Raise `MissingExtraError` if the library that the class `plugin` needs is not installed."""
    if extra := PluginTags.from_plugin(plugin).extra:
        requirement, module = extra
        if importlib.util.find_spec(module) is None:
            raise MissingExtraError.from_requirement(name, module, requirement)
