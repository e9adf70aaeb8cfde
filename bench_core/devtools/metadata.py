"""Builds the `PluginInfo` of each plugin and registry entry."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bench_core.api.dataset import Dataset
from bench_core.config import Registry
from bench_core.config.method import GROUPS, Method
from bench_core.config.registry import RegistryEntry
from bench_core.config.resolve import resolve_method
from bench_core.devtools.options import build_option_schemas
from bench_core.devtools.plugin_info import PluginInfo
from bench_core.errors import InputError, format_unknown_name
from bench_core.plugins.option_values import to_json_values
from bench_core.plugins.options import resolve_options
from bench_core.plugins.plugin_config import PluginConfig
from bench_core.plugins.tags import PluginTags, require_extra

_KIND_BY_BENCHMARK_KEY = {
    "datasets": "dataset",
    "methods": "method",
    "include": "benchmark",
    "robustness": "perturbation",
}


def list_plugin_info(registry: Registry, kind: str) -> list[PluginInfo]:
    """Return the metadata of everything of one kind, sorted by name."""
    infos = [build_plugin_info(registry, kind, name) for name in registry.get_names(kind)]
    if kind == "protocol":
        infos += _list_dataset_protocols(registry)
    elif kind == "format":
        infos += [_build_format_info(*item) for item in registry.plugins.pose_formats.items()]
    return sorted(infos, key=lambda info: info.name)


def build_plugin_info(registry: Registry, kind: str, name: str) -> PluginInfo:
    """Return the metadata of one name. An exception in the plugin's code becomes its `problem`."""
    entry = registry.entries.get(kind, {}).get(name)
    if entry is None:
        info = PluginInfo(kind, name, registry.plugins.get(kind, name).origin)
    else:
        info = PluginInfo(kind, name, _get_origin(registry, entry), entry.spec.description)
    try:
        if entry is None:
            _fill_plugin(info, registry.plugins.get(kind, name).cls, {})
        elif kind == "method":
            _fill_method(info, registry)
        elif kind == "benchmark":
            _fill_benchmark(info, registry, entry)
        else:
            info.details = entry.spec.model_dump(include={"use", "path"}, exclude_none=True)
            with entry.location.annotate_errors():
                plugin = registry.plugins.get(kind, entry.spec.use)
                _fill_plugin(info, plugin.cls, entry.spec.model_extra)
    except Exception as error:
        prefix = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        info.problem = f"{prefix}{error}"
    return info


def _build_format_info(name: str, cls: Any) -> PluginInfo:
    details = {"suffixes": list(cls.suffixes)}
    return PluginInfo("format", name, inspect.getfile(cls), _get_summary(cls), details=details)


def _get_origin(registry: Registry, entry: RegistryEntry) -> str:
    """Return the package that ships a registry entry, or else the entry's file."""
    file = entry.location.file or Path()
    return registry.plugins.origins.get(file, str(file))


def _get_summary(cls: type) -> str:
    """Return the docstring's first line, unless it is the signature that `dataclass` generates."""
    first_line = inspect.cleandoc(cls.__doc__ or "").partition("\n")[0]
    return "" if first_line.startswith(f"{cls.__name__}(") else first_line


def _fill_plugin(info: PluginInfo, cls: type, preset_options: Mapping[str, Any]) -> None:
    info.summary = info.summary or _get_summary(cls)
    class_tags = PluginTags.from_plugin(cls)
    info.citation = class_tags.citation
    info.needs = _get_extra_modules(class_tags)
    info.options = build_option_schemas(cls)
    for name in preset_options.keys() & info.options.keys():
        info.options[name]["default"] = to_json_values(preset_options[name])
    require_extra(info.name, cls)
    if not (preset_options or all("default" in option for option in info.options.values())):
        return
    plugin = cls(**resolve_options(cls, preset_options, info.name))
    tags = PluginTags.from_plugin(plugin)
    info.needs += tags.needs
    match info.kind:
        case "feature":
            info.details |= {"yields": tags.yields, "modality": tags.modality}
        case "learner":
            info.details["takes"] = tags.takes
        case "perturbation":
            info.details |= {"strengths": to_json_values(tags.strengths), "unit": tags.unit}
        case "dataset":
            info.needs += ["files"] if tags.reads_files else []
            info.details |= _get_dataset_details(plugin, tags)


def _get_extra_modules(tags: PluginTags) -> list[str]:
    return [tags.extra[1]] if tags.extra else []


def _get_dataset_details(dataset: Dataset, tags: PluginTags) -> dict[str, Any]:
    details = {
        "file layout": dataset.file_layout,
        "joints": list(dataset.joint_names),
        "units": dataset.units,
        "default protocol": dataset.default_protocol,
        "protocols": {
            name: {type(protocol).__name__: PluginConfig.from_instance(protocol).get_config()}
            for name, protocol in dataset.protocols().items()
        },
        "complete copy": ", ".join(f"{n:,} {unit}" for unit, n in dataset.published.items()),
        "getting it": dataset.directions,
        "synthetic": tags.synthetic,
    }
    return {name: value for name, value in details.items() if value}


def _fill_method(info: PluginInfo, registry: Registry) -> None:
    method = resolve_method(registry, info.name)
    modules = {module for step in method.steps for module in _get_extra_modules(step.tags)}
    info.needs = sorted(method.needs) + sorted(modules)
    citations = (step.tags.citation for step in method.steps)
    info.citation = "\n".join(dict.fromkeys(filter(None, citations)))
    info.details = _get_method_details(method)


def _get_method_details(method: Method) -> dict[str, Any]:
    """Return the method's configuration without empty keys, and without searched options."""
    config = method.get_config()
    if method.members:
        return config | {"ensemble": [{m.name: _get_method_details(m)} for m in method.members]}
    searched_keys = method.get_space(method.steps)
    for group in GROUPS:
        for step, step_config in zip(getattr(method, group), config[group], strict=True):
            step_config[step.name] = {
                option: value
                for option, value in step_config[step.name].items()
                if f"{step.label}.{option}" not in searched_keys
            }
    if not method.needs_validation:
        del config["folds"]
    return {name: value for name, value in config.items() if value}


def _fill_benchmark(info: PluginInfo, registry: Registry, entry: RegistryEntry) -> None:
    info.details = entry.spec.model_dump(exclude={"description"}, exclude_defaults=True)
    for key, kind in _KIND_BY_BENCHMARK_KEY.items():
        choices = registry.get_names(kind)
        names = getattr(entry.spec, key)
        for index, name in enumerate(names if isinstance(names, list) else ()):
            if name not in choices:
                raise entry.location.get_child(key, index).make_error(
                    format_unknown_name(kind, name, choices)
                )


def _list_dataset_protocols(registry: Registry) -> list[PluginInfo]:
    """Return one record for each name: several datasets define their own `cross-subject`."""
    infos: dict[str, PluginInfo] = {}
    for dataset in list_plugin_info(registry, "dataset"):
        for name, protocol in dataset.details.get("protocols", {}).items():
            info = infos.setdefault(name, PluginInfo("protocol", name, dataset.origin))
            info.details.setdefault("datasets", {})[dataset.name] = protocol
            info.summary = f"Defined by {', '.join(info.details['datasets'])}."
    return list(infos.values())
