"""Resolves the name of a dataset to its plugin and path, and that of a protocol to its plugin."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench_core.api.dataset import Dataset
from bench_core.api.pose_format import PoseFormat
from bench_core.api.protocol import Protocol
from bench_core.config.registry import Registry
from bench_core.digest import compute_digest
from bench_core.errors import InputError
from bench_core.plugins.option_values import to_json_values
from bench_core.plugins.plugin_config import PluginConfig

#: An option of every dataset, which the harness applies to the listing.
ONLY_CLASSES_OPTION = "only_classes"
_MAX_VALUE_LENGTH = 120


class MissingDatasetError(InputError):
    """Neither an option nor the environment says where a dataset's files are."""


@dataclass(frozen=True)
class DatasetSource:
    """A dataset and its location. Its name shows any option that the request changed."""

    name: str
    plugin: PluginConfig
    path: Path | None
    subset: str | None = None
    #: If not empty, the clips of every other class are left out.
    only_classes: Sequence[str] = ()
    pose_formats: Sequence[PoseFormat] = ()


def find_source(
    registry: Registry,
    dataset: str | Dataset,
    data: Path | None = None,
    subset: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> DatasetSource:
    """Return the dataset with `options` set. Its path is `data`, its entry's, or the default."""
    options = dict(options or {})
    classes = options.pop(ONLY_CLASSES_OPTION, ())
    if isinstance(dataset, str):
        name, base = dataset, _resolve_preset(registry, "dataset", dataset)
    else:
        base = PluginConfig.from_instance(dataset)
        name = getattr(dataset, "name", base.name)
    plugin, changes = _apply_options(base, options)
    entry = registry.entries["dataset"].get(name)
    if not plugin.tags.reads_files:
        if data:
            raise InputError(f"the dataset {name} reads no files; name yours with --dataset")
    elif data is None and entry and entry.spec.path and entry.location.directory:
        data = entry.location.directory / Path(entry.spec.path).expanduser()
    elif data is None and os.environ.get("ACTIONBENCH_DATA"):
        data = Path(os.environ["ACTIONBENCH_DATA"], name)
    elif data is None:
        raise MissingDatasetError(
            f"where is {name}? Give --data PATH, or set ACTIONBENCH_DATA to a directory that holds "
            f"{name}/. `actionbench data fetch` helps to get a dataset."
        )
    if classes not in ((), []):
        changes[ONLY_CLASSES_OPTION] = classes
    classes = tuple(map(str, classes if isinstance(classes, list | tuple) else [classes]))
    path = data and data.expanduser()
    formats = [_build_pose_format(*item) for item in registry.plugins.pose_formats.items()]
    return DatasetSource(qualify_name(name, changes), plugin, path, subset, classes, formats)


def _build_pose_format(name: str, cls: type) -> PoseFormat:
    if not (isinstance(cls, type) and issubclass(cls, PoseFormat)):
        raise InputError(f"the pose format {name!r} must be a PoseFormat class, got {cls!r}")
    config = PluginConfig.from_class(name, cls, {})
    pose_format = config.build_plugin()
    pose_format.code_fingerprint = config.compute_key()
    return pose_format


def find_protocol(
    registry: Registry,
    source: DatasetSource,
    protocol: str | Protocol | None = None,
    options: Mapping[str, Any] | None = None,
) -> tuple[str, PluginConfig]:
    """Return the protocol's name in results, and its plugin. None is the dataset's default."""
    options = options or {}
    dataset: Dataset = source.plugin.build_plugin()
    own_protocols = dataset.protocols()
    protocol = protocol or dataset.default_protocol
    instance_options = {}
    if not isinstance(protocol, str):
        base = PluginConfig.from_instance(protocol)
        protocol, instance_options = base.name, base.options
    elif protocol in own_protocols:
        base = PluginConfig.from_instance(own_protocols[protocol], protocol)
    elif protocol in registry.get_names("protocol"):
        base = _resolve_preset(registry, "protocol", protocol)
    else:
        choices = [*own_protocols, *registry.get_names("protocol")]
        raise registry.plugins.make_unknown_name_error("protocol", protocol, choices)
    plugin, changes = _apply_options(base, options)
    name = qualify_name(protocol, instance_options | changes)
    return f"{name}@{source.subset}" if source.subset else name, plugin


def qualify_name(name: str, changes: Mapping[str, Any]) -> str:
    """Return "name (key=value, ...)", or the plain name if there are no changes."""

    def format_value(value: Any) -> str:
        text = json.dumps(to_json_values(value), separators=(",", ":")).replace('"', "")
        is_short = len(text) <= _MAX_VALUE_LENGTH
        return text if is_short else f"{text[:40]}…{compute_digest(text)[:8]}"

    settings = ", ".join(f"{key}={format_value(changes[key])}" for key in sorted(changes))
    return f"{name} ({settings})" if changes else name


def _apply_options(
    base: PluginConfig, options: Mapping[str, Any]
) -> tuple[PluginConfig, dict[str, Any]]:
    """Return `base` with `options` set, and those of them that change it."""
    plugin = base.with_options(options)

    def is_change(name: str) -> bool:
        try:
            other = base.with_options({key: value for key, value in options.items() if key != name})
        except InputError:  # the option is required
            return True
        return other.compute_key() != plugin.compute_key()

    return plugin, {name: value for name, value in options.items() if is_change(name)}


def _resolve_preset(registry: Registry, kind: str, name: str) -> PluginConfig:
    if name in registry.plugins.by_kind[kind]:
        return PluginConfig.from_unconfigured_class(name, registry.plugins.get(kind, name).cls)
    entry = registry.get_entry(kind, name)
    with entry.location.annotate_errors():
        plugin = registry.plugins.get(kind, entry.spec.use)
        return PluginConfig.from_class(
            plugin.name, plugin.cls, entry.spec.model_extra, entry.location.directory
        )
