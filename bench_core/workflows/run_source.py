"""Restores a stored run's dataset from the run's own configuration."""

from dataclasses import replace
from pathlib import Path

from bench_core.analysis.config_diff import get_base_name
from bench_core.config import Registry
from bench_core.config.sources import DatasetSource, find_source
from bench_core.plugins.plugin_config import PluginConfig
from bench_core.results import Result


def restore_source(registry: Registry, result: Result, data: Path | None) -> DatasetSource:
    """Return the dataset of `result` with its recorded options, at `data` or its default path."""
    ((plugin_name, options),) = result.config["dataset"].items()
    name = get_base_name(result.dataset)
    source = find_source(
        registry, name if name in registry.get_names("dataset") else plugin_name, data
    )
    plugin_class = registry.plugins.get("dataset", plugin_name).cls
    plugin = PluginConfig.from_class(plugin_name, plugin_class, options)
    return replace(
        source,
        name=result.dataset,
        plugin=plugin,
        subset=result.config["subset"],
        only_classes=result.config.get("only_classes", ()),
    )
