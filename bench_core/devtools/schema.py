"""The JSON Schema of `registry.yaml`, with the installed plugins, for completion in editors."""

from collections.abc import Mapping, Sequence
from typing import Any

from bench_core.config import Registry
from bench_core.config.schema import RegistrySpec
from bench_core.devtools.metadata import list_plugin_info
from bench_core.devtools.options import Schema
from bench_core.devtools.plugin_info import KINDS, PluginInfo

_NULL = {"type": "null"}
_KIND_BY_STEP_KEY = {"features": "feature", "learners": "learner", "augment": "augmentation"}
_KIND_BY_BENCHMARK_KEY = {
    "datasets": "dataset",
    "protocols": "protocol",
    "methods": "method",
    "include": "benchmark",
}


def build_registry_schema(registry: Registry) -> Schema:
    """Return a schema that suggests names and validates the options of the installed plugins.

    Names are not enforced, because the file being edited may define more of them.
    """
    infos = {kind: list_plugin_info(registry, kind) for kind in KINDS}
    schema = RegistrySpec.model_json_schema()
    definitions = schema["$defs"]
    method = definitions["MethodSpec"]["properties"]
    benchmark = definitions["BenchmarkSpec"]["properties"]
    for key, kind in _KIND_BY_STEP_KEY.items():
        definitions[kind] = _build_step_schema(infos[kind])
        _replace_schema(method[key], _allow_item_or_array({"$ref": f"#/$defs/{kind}"}))
    _replace_schema(method["extends"], _build_name_schema(infos["method"]))
    member = {"$ref": "#/$defs/MethodSpec"}
    inline_member = _build_single_key_schema(additionalProperties={"anyOf": [member, _NULL]})
    members = {"anyOf": [_build_name_schema(infos["method"]), inline_member]}
    _replace_schema(method["ensemble"], {"type": ["array", "null"], "items": members})
    perturbations = {"type": "array", "items": _build_name_schema(infos["perturbation"])}
    _replace_schema(benchmark["robustness"], {"anyOf": [{"type": "boolean"}, perturbations]})
    for key, kind in _KIND_BY_BENCHMARK_KEY.items():
        _replace_schema(benchmark[key], _allow_item_or_array(_build_name_schema(infos[kind])))
    definitions |= _build_setting_definitions(infos)
    for setting in (method["set"], benchmark["set"]):
        _replace_schema(setting, {"$ref": "#/$defs/settings"})
    for setting in (method["grid"], benchmark["vary"]):
        _replace_schema(setting, {"$ref": "#/$defs/choices"})
    space = definitions["Search"]["properties"]["space"]
    space["properties"] = {
        key: {"anyOf": [{"$ref": "#/$defs/Range"}, choices]}
        for key, choices in definitions["choices"]["properties"].items()
    }
    for name, kind in {"DatasetSpec": "dataset", "PresetSpec": "protocol"}.items():
        plugins = [info for info in infos[kind] if info.name in registry.plugins.by_kind[kind]]
        _add_preset_options(definitions[name], plugins)
    for section in schema["properties"].values():  # null if all its entries are commented out
        _replace_schema(section, {"anyOf": [dict(section), _NULL]})
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}


def _replace_schema(schema: Schema, replacement: Schema) -> None:
    """Replace the constraints of `schema` in place, and keep its description."""
    description = {"description": schema["description"]} if "description" in schema else {}
    schema.clear()
    schema |= description | replacement


def _allow_item_or_array(item: Schema) -> Schema:
    return {"anyOf": [{"type": "array", "items": item}, item]}


def _build_name_schema(choices: Sequence[PluginInfo]) -> Schema:
    suggestions = [{"const": info.name, "description": info.summary} for info in choices]
    return {"anyOf": [*suggestions, {"type": "string"}]}


def _build_step_schema(plugins: Sequence[PluginInfo]) -> Schema:
    """Return the schema of a step: a plugin's name, or a mapping from one name to its options."""
    options: dict[str, Any] = {
        plugin.name: {
            "description": plugin.summary,
            "type": ["object", "null"],
            "properties": plugin.options,
            "additionalProperties": False,
        }
        for plugin in plugins
    }
    return {"anyOf": [_build_name_schema(plugins), _build_single_key_schema(properties=options)]}


def _build_single_key_schema(**keywords: Any) -> Schema:
    return {"type": "object", "minProperties": 1, "maxProperties": 1, **keywords}


def _build_setting_definitions(infos: Mapping[str, Sequence[PluginInfo]]) -> dict[str, Schema]:
    """Return the schemas of mappings from PLUGIN.OPTION to a value, and to a list of values."""
    settings = {
        f"{plugin.name}.{name}": option
        for kind in _KIND_BY_STEP_KEY.values()
        for plugin in infos[kind]
        for name, option in plugin.options.items()
    }
    arrays = {
        key: {"type": "array", "minItems": 1, "items": option} for key, option in settings.items()
    }
    return {
        "settings": {"type": "object", "properties": settings},
        "choices": {
            "type": "object",
            "properties": arrays,
            "additionalProperties": {"type": "array"},
        },
    }


def _add_preset_options(preset: Schema, plugins: Sequence[PluginInfo]) -> None:
    """Restrict the extra keys of `preset` to the options of the plugin that `use` names."""
    _replace_schema(preset["properties"]["use"], _build_name_schema(plugins))
    preset_keys = dict.fromkeys(preset["properties"], True)
    preset["allOf"] = [
        {
            "if": {"properties": {"use": {"const": plugin.name}}, "required": ["use"]},
            "then": {"properties": plugin.options | preset_keys, "additionalProperties": False},
        }
        for plugin in plugins
    ]
