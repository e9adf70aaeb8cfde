"""Everything that has a name: plugins, and the entries of every registry file."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench_core.config.schema import PublishedResult, RegistrySpec
from bench_core.config.yaml_loader import YamlLocation, read_yaml
from bench_core.errors import InputError
from bench_core.plugins.discovery import Plugins
from bench_core.plugins.references import trust_references
from bench_core.plugins.tags import PluginTags
from bench_core.plugins.validation import validate_content

logger = logging.getLogger(__name__)

SECTIONS = ("dataset", "protocol", "method", "benchmark")


@dataclass(frozen=True)
class RegistryEntry:
    spec: Any
    location: YamlLocation


class Registry:
    def __init__(self) -> None:
        self.plugins = Plugins()
        self.entries: dict[str, dict[str, RegistryEntry]] = {kind: {} for kind in SECTIONS}
        self.published: list[PublishedResult] = []
        self._added_contents: list[Any] = []

    def add_file(self, file: Path) -> None:
        """Add the entries of a registry file, and import the plugin files that it lists."""
        content, location = read_yaml(file)
        if content in self._added_contents:  # in a checkout, ./registry.yaml is the built-in one
            return
        self._added_contents.append(content)
        with location.annotate_errors():
            spec = validate_content(RegistrySpec, content or {})
        trust_references(content, file.parent.absolute())
        for index, name in enumerate(spec.plugins):
            if not (plugin_file := file.parent / name).is_file():
                problem = f"there is no file {plugin_file}"
                raise location.get_child("plugins", index).make_error(problem)
            self.plugins.add_file(plugin_file.resolve())
        for kind in SECTIONS:
            for name, entry_spec in getattr(spec, f"{kind}s").items():
                entry = RegistryEntry(entry_spec, location.get_child(f"{kind}s", name))
                self._add_entry(kind, name, entry)
        self.published += spec.published

    def get_names(self, kind: str) -> list[str]:
        return [*self.plugins.by_kind.get(kind, {}), *self.entries.get(kind, {})]

    def get_default_dataset(self) -> str:
        """Return the name of the first synthetic dataset."""
        for plugin in self.plugins.by_kind["dataset"].values():
            if PluginTags.from_plugin(plugin.cls).synthetic:
                return plugin.name
        raise InputError("no synthetic dataset is installed; give --dataset")

    def get_entry(self, kind: str, name: str) -> RegistryEntry:
        if name not in self.entries[kind]:
            raise self.plugins.make_unknown_name_error(kind, name, self.get_names(kind))
        return self.entries[kind][name]

    def _add_entry(self, kind: str, name: str, entry: RegistryEntry) -> None:
        # A name that could be redefined would mean different things in different tables.
        if name in self.get_names(kind):
            existing = self.entries[kind].get(name)
            origin = existing.location.file if existing else self.plugins.by_kind[kind][name].origin
            problem = f"{origin} already has a {kind} {name!r}; choose another name"
            raise entry.location.make_error(problem)
        self.entries[kind][name] = entry


def load_registry(file: str | Path | None = None) -> Registry:
    """Return the installed plugins and their registries, plus `file` or else ./registry.yaml."""
    registry = Registry()
    installed_files = list(registry.plugins.registries)
    for installed_file in installed_files:
        try:
            registry.add_file(installed_file)
        except InputError as error:
            registry.plugins.load_errors[str(installed_file)] = str(error)
    installed_count = len(registry.plugins.registries)
    user_file = Path(file or "registry.yaml")
    if file or user_file.is_file():
        registry.add_file(user_file)
    for registered_file in registry.plugins.registries[installed_count:]:
        registry.add_file(registered_file)
    for origin, message in registry.plugins.load_errors.items():
        logger.warning("%s did not load: %s", origin, message)
    return registry
