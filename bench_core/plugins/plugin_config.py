"""A plugin class with a validated value for every option."""

import inspect
import uuid
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bench_core.digest import compute_digest
from bench_core.errors import InputError
from bench_core.plugins.fingerprint import CodeFingerprint, compute_code_fingerprint
from bench_core.plugins.inputs import track_inputs
from bench_core.plugins.option_values import has_opaque_value, to_json_values
from bench_core.plugins.options import read_instance_options, resolve_options
from bench_core.plugins.references import resolve_references
from bench_core.plugins.tags import PluginTags, require_extra


@dataclass(frozen=True, eq=False)
class PluginConfig:
    """One step of a method, or a dataset or protocol. Create it with a `from_` method."""

    name: str
    cls: type
    options: dict[str, Any]
    class_code: CodeFingerprint
    #: Covers the class, and any code that its options name.
    code: CodeFingerprint

    @classmethod
    def from_class(
        cls, name: str, plugin: type, options: Mapping[str, Any], directory: Path | None = None
    ) -> PluginConfig:
        """Validate `options` for the class `plugin`. See `with_options` for `directory`."""
        return cls.from_unconfigured_class(name, plugin).with_options(options, directory)

    @classmethod
    def from_unconfigured_class(cls, name: str, plugin: type) -> PluginConfig:
        """Fingerprint the class `plugin`. The result has no options until `with_options`."""
        require_extra(name, plugin)
        if inspect.isabstract(plugin):
            missing = ", ".join(sorted(plugin.__abstractmethods__))  # type: ignore[attr-defined]
            raise InputError(f"{name} must define {missing}")
        code = compute_code_fingerprint(plugin)
        return cls(name, plugin, {}, code, code)

    @classmethod
    def from_instance(cls, instance: Any, name: str | None = None) -> PluginConfig:
        """Take an object's class and options. As in scikit-learn, the object is not used."""
        name = name or type(instance).__name__
        code = compute_code_fingerprint(type(instance))
        options = read_instance_options(instance, name)
        return cls(name, type(instance), {}, code, code)._replace_options(options, None)

    @property
    def label(self) -> str:
        """The name, or the class at the end of an import path."""
        return self.name.rpartition(".")[2]

    @property
    def tags(self) -> PluginTags:
        """The capabilities of the plugin under these options."""
        if "_tags" not in vars(self):
            vars(self)["_tags"] = PluginTags.from_plugin(self.build_plugin())
        return vars(self)["_tags"]

    def __getstate__(self) -> dict[str, Any]:
        """The tags can hold a bound method, which would pickle the whole plugin object."""
        return {name: value for name, value in vars(self).items() if name != "_tags"}

    def with_options(
        self, changes: Mapping[str, Any], directory: Path | None = None
    ) -> PluginConfig:
        """Return a copy with `changes` validated. Code references are relative to `directory`."""
        options = resolve_options(self.cls, {**self.options, **changes}, self.label)
        config = self._replace_options(options, directory, changes.keys())
        try:
            # scikit-learn's classes declare their bounds here, and not in annotations.
            plugin = config.build_plugin()
            if hasattr(plugin, "_parameter_constraints"):
                plugin._validate_params()
        except (TypeError, ValueError) as error:
            raise InputError(f"{self.label}: {error}") from None
        return config

    def build_plugin(self) -> Any:
        """Return a new plugin object."""
        with track_inputs():
            return self.cls(**self.options)

    def get_config(self) -> dict[str, Any]:
        """Return the options as JSON values."""
        return to_json_values(self.options)

    def compute_key(self, ignored_options: Collection[str] = ()) -> str:
        """Return a digest of the code and the options."""
        options = {k: v for k, v in self.options.items() if k not in ignored_options}
        return compute_digest(self.code.fingerprint, to_json_values(options))

    def _replace_options(
        self, options: dict[str, Any], directory: Path | None, changed: Collection[str] = ()
    ) -> PluginConfig:
        # Validation turns a resolved reference into plain text, so unchanged ones are put back.
        previous = {name: value for name, value in self.options.items() if name not in changed}
        references = resolve_references(self.cls, options | previous, directory)
        code = self.class_code.combine_with([code for _, code in references.values()])
        ignored = {*PluginTags.from_plugin(self.cls).data_options, *references}
        if has_opaque_value([value for name, value in options.items() if name not in ignored]):
            code = replace(code, fingerprint=uuid.uuid4().hex)  # its behaviour could be anything
        values = {name: value for name, (value, _) in references.items()}
        return replace(self, options=options | values, code=code)
