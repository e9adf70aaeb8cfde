"""Turns the names in a registry into methods."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

from bench_core.config.method import Method, shorten_key
from bench_core.config.registry import Registry
from bench_core.config.schema import MethodSpec
from bench_core.config.search import Range
from bench_core.config.yaml_loader import YamlLocation
from bench_core.errors import InputError, MissingExtraError
from bench_core.plugins.plugin_config import PluginConfig
from bench_core.plugins.validation import validate_content

_KINDS_BY_GROUP = {"features": "feature", "learners": "learner", "augment": "augmentation"}


def resolve_method(registry: Registry, name: str, ancestors: Sequence[str] = ()) -> Method:
    """Return a registered method. `ancestors` are the methods being resolved that refer to it."""
    entry = registry.get_entry("method", name)
    if name in ancestors:
        cycle = " → ".join([*ancestors, name])
        raise entry.location.make_error(f"it extends itself, or is its own member: {cycle}")
    return _build_method(registry, name, entry.spec, entry.location, [*ancestors, name])


def resolve_inline_method(registry: Registry, name: str, content: Mapping[str, Any]) -> Method:
    """Return a method that is written as in YAML, where a step may also be an object."""
    plain_content = dict(content)
    objects: dict[str, PluginConfig] = {}
    for group in _KINDS_BY_GROUP.keys() & content.keys():
        items = content[group] if isinstance(content[group], list | tuple) else [content[group]]
        plain_content[group] = []
        for item in items:
            if not isinstance(item, str | dict):
                step = PluginConfig.from_instance(item() if isinstance(item, type) else item)
                item = f"object {len(objects)}"
                objects[item] = step
            plain_content[group].append(item)
    spec = validate_content(MethodSpec, plain_content)
    return _build_method(registry, name, spec, YamlLocation(), [], objects)


def apply_spec(
    registry: Registry,
    base: Method,
    spec: MethodSpec,
    location: YamlLocation,
    objects: Mapping[str, PluginConfig] | None = None,
) -> Method:
    """Return `base` with the keys that `spec` states overridden."""
    changes = spec.model_dump(include={"folds", "prefixes", "weights"}, exclude_none=True)
    stated_keys = set()
    for group, kind in _KINDS_BY_GROUP.items():
        if getattr(spec, group) is None:
            continue
        existing = {step.name: step for step in getattr(base, group)} | dict(objects or {})
        steps = []
        for index, item in enumerate(getattr(spec, group)):
            ((name, options),) = item.items()
            with location.get_child(group, index, name).annotate_errors():
                if name in existing and not options:
                    steps.append(existing[name])
                elif name in existing:
                    steps.append(existing[name].with_options(options, location.directory))
                else:
                    cls = _find_class(registry, kind, name)
                    steps.append(PluginConfig.from_class(name, cls, options, location.directory))
            stated_keys |= {shorten_key(f"{name}.{option}") for option in options}
        changes[group] = tuple(steps)
    method = replace(base, **changes)
    orphaned_keys = {k for k in base.get_space(base.steps) if not method.has_option_key(k)}
    method = _apply_search(method.without_search(stated_keys | orphaned_keys), spec, location)
    for key, value in spec.set.items():
        method = _set_option(method, key, value, location.get_child("set"))
    with location.annotate_errors():
        method.check_structure()
    return method


def _build_method(
    registry: Registry,
    name: str,
    spec: MethodSpec,
    location: YamlLocation,
    ancestors: Sequence[str],
    objects: Mapping[str, PluginConfig] | None = None,
) -> Method:
    def resolve_reference(other: str, *keys: str | int) -> Method:
        with location.get_child(*keys).annotate_errors():
            registry.get_entry("method", other)
        return resolve_method(registry, other, ancestors)

    base = Method(name)
    if spec.extends is not None:
        base = replace(resolve_reference(spec.extends, "extends"), name=name)
    if spec.ensemble is not None:
        members = []
        for index, item in enumerate(spec.ensemble):
            ((member_name, content),) = item.items()
            if not content:
                members.append(resolve_reference(member_name, "ensemble", index))
                continue
            member_location = location.get_child("ensemble", index, member_name)
            with member_location.annotate_errors():
                member_spec = validate_content(MethodSpec, content)
            members.append(
                _build_method(registry, member_name, member_spec, member_location, ancestors)
            )
        base = replace(base, members=tuple(members))
    return apply_spec(registry, base, spec, location, objects)


def _apply_search(method: Method, spec: MethodSpec, location: YamlLocation) -> Method:
    """Every listed value, and both ends of every range, must be valid for its option."""
    if spec.grid is not None:
        for key, values in spec.grid.items():
            for value in values:
                _set_option(method, key, value, location.get_child("grid"))
        grid = {shorten_key(key): values for key, values in spec.grid.items()}
        method = replace(method.without_search(set(grid)), grid=grid)
    if spec.search is not None:
        for key, choices in spec.search.space.items():
            for value in (choices.low, choices.high) if isinstance(choices, Range) else choices:
                _set_option(method, key, value, location.get_child("search", "space"))
        space = {shorten_key(key): choices for key, choices in spec.search.space.items()}
        search = spec.search.model_copy(update={"space": space})
        method = replace(method.without_search(set(space)), search=search)
    return method


def _set_option(method: Method, key: str, value: Any, location: YamlLocation) -> Method:
    try:
        if "." not in key:
            label = (method.learners or method.steps)[0].label if method.steps else "PLUGIN"
            raise InputError(f"expected PLUGIN.OPTION, such as {label}.{key}")
        return method.with_options({key: value}, location.directory)
    except MissingExtraError:
        raise
    except InputError as error:
        raise location.get_child(key).make_error(str(error)) from None


def _find_class(registry: Registry, kind: str, name: str) -> type:
    if kind != "learner" or "." not in name or name in registry.get_names(kind):
        return registry.plugins.get(kind, name).cls
    module, _, class_name = name.rpartition(".")
    try:
        cls = getattr(import_module(module), class_name)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise InputError(f"cannot import {name}: {error}") from None
    if not (isinstance(cls, type) and hasattr(cls, "fit") and hasattr(cls, "get_params")):
        raise InputError(f"{name} is not a scikit-learn estimator class")
    return cls
