"""Resolves the arguments of `plugin check` to plugins and registry entries, and checks them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from bench_core.api.hooks import PROJECT
from bench_core.config import Registry
from bench_core.config.resolve import resolve_method
from bench_core.config.sources import find_source
from bench_core.devtools.checks.results import CheckResult
from bench_core.devtools.checks.runner import find_references, run_checks
from bench_core.devtools.metadata import build_plugin_info
from bench_core.devtools.plugin_info import KINDS, PluginInfo
from bench_core.errors import InputError
from bench_core.plugins.plugin_config import PluginConfig

_NETWORK_KIND = "network"


def select_targets(registry: Registry, names: Sequence[str]) -> list[PluginInfo]:
    """Select by plugin name, distribution name, .py file, or a network's "file.py:Name".

    Without `names`, select everything that is not built in, or else the built-in plugins.
    """
    files = {name: Path(name).resolve() for name in names if name.endswith(".py")}
    for name, file in files.items():
        if not file.is_file():
            raise InputError(f"plugin file {name} does not exist")
        registry.plugins.add_file(file)
    candidates = [
        build_plugin_info(registry, kind, name)
        for kind in KINDS
        for name in registry.get_names(kind)
    ]
    candidates += [
        PluginInfo("plugin", "", origin, problem=error)
        for origin, error in registry.plugins.load_errors.items()
    ]
    if not names:
        third_party = [info for info in candidates if _parse_distribution(info.origin) != PROJECT]
        return third_party or candidates
    targets = []
    for name in names:
        if ":" in name and name not in files:
            targets.append(PluginInfo(_NETWORK_KIND, name, name))
            continue
        origins = {str(files.get(name)), *map(_parse_distribution, (name, f"{PROJECT}-{name}"))}
        matches = [
            info
            for info in candidates
            if info.name == name or {info.origin, _parse_distribution(info.origin)} & origins
        ]
        if not matches:
            choices = {info.name for info in candidates} - {""}
            raise registry.plugins.make_unknown_name_error("plugin", name, choices)
        targets += [info for info in matches if info not in targets]
    return targets


def check_target(
    registry: Registry, target: PluginInfo, data_path: Path | None = None
) -> list[CheckResult]:
    """Run the checks for one target. `data_path` is the location of a dataset's files."""
    plugins = registry.plugins.by_kind.get(target.kind, {})
    plugin = plugins.get(target.details.get("use", target.name))
    if target.missing_extra:
        return [CheckResult("all", "skipped", target.problem)]
    if target.problem:
        return [CheckResult("loads", "failed", target.problem)]
    if target.kind == _NETWORK_KIND:
        return run_checks(configure_network(registry, target.name))
    if target.kind == "method":
        return [CheckResult("loads", "passed"), *_check_networks(registry, target.name)]
    if plugin is None:
        return [CheckResult("loads", "passed")]
    if required := [name for name, option in target.options.items() if "default" not in option]:
        return [CheckResult("all", "skipped", f"option {required[0]!r} has no default")]
    entry = registry.entries.get(target.kind, {}).get(target.name)
    preset_options = entry.spec.model_extra if entry else {}
    try:
        config = PluginConfig.from_class(plugin.name, plugin.cls, preset_options)
    except InputError as error:
        return [CheckResult("loads", "failed", str(error))]
    return run_checks(config, _find_data_path(registry, target, data_path))


def configure_network(registry: Registry, reference: str) -> PluginConfig:
    """Return the first learner with an option that names code, with it set to `reference`."""
    reasons = []
    for plugin in registry.plugins.by_kind["learner"].values():
        try:
            config = PluginConfig.from_class(plugin.name, plugin.cls, {})
        except InputError as error:
            reasons.append(str(error))
            continue
        for option in find_references(config):
            return config.with_options({option: reference})
    raise InputError("\n".join([f"no available learner can train {reference}", *reasons]))


def _check_networks(registry: Registry, method_name: str) -> Iterator[CheckResult]:
    """Check each network that a method, or a member of an ensemble, adds to a built-in learner."""
    steps = resolve_method(registry, method_name).steps
    for step in {step.compute_key(): step for step in steps}.values():
        for reference in find_references(step).values():
            if reference.module.partition(".")[0] != step.cls.__module__.partition(".")[0]:
                for result in run_checks(step):
                    yield replace(result, check=f"{reference} {result.check}")


def _find_data_path(registry: Registry, target: PluginInfo, data_path: Path | None) -> Path | None:
    if "files" not in target.needs:
        return None
    try:
        return find_source(registry, target.name, data_path).path
    except InputError:
        return None


def _parse_distribution(origin: str) -> str:
    """Return the distribution in "distribution (module)", normalized for comparison."""
    return origin.partition(" (")[0].lower().replace("_", "-")
