"""Expands a request into datasets × protocols × methods, and refuses an invalid one."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any

from bench_core.api.dataset import Dataset
from bench_core.api.protocol import Protocol
from bench_core.config.method import Method, get_key_label, get_key_option, shorten_key
from bench_core.config.registry import Registry
from bench_core.config.resolve import apply_spec, resolve_inline_method, resolve_method
from bench_core.config.schema import MAX_SEEDS, BenchmarkSpec, MethodSpec
from bench_core.config.sources import (
    DatasetSource,
    MissingDatasetError,
    find_protocol,
    find_source,
    qualify_name,
)
from bench_core.config.yaml_loader import YamlLocation
from bench_core.errors import InputError, MissingExtraError, format_list, format_unknown_name
from bench_core.plugins.plugin_config import PluginConfig
from bench_core.plugins.validation import validate_content

logger = logging.getLogger(__name__)

_METHOD_KEYS = ("features", "learners", "augment", "folds", "prefixes", "search", "weights")
_SEVERITY_COUNT = 3


@dataclass(frozen=True)
class Request:
    """What the user asked for. Any field that is set narrows or overrides the benchmark."""

    benchmark: str | None = None
    dataset: str | Dataset | None = None
    protocol: str | Protocol | None = None
    methods: Sequence[str | Mapping[str, Any]] = ()
    data: Path | None = None
    subset: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    early: bool = False
    seeds: int | None = None
    #: True for every registered perturbation, or the names of some.
    robustness: bool | Sequence[str] = False
    learning_curve: bool = False


@dataclass(frozen=True)
class Job:
    """Methods that run head to head on the same splits."""

    source: DatasetSource
    protocol_name: str
    protocol: PluginConfig
    methods: Sequence[Method] = ()
    early: bool = False
    seeds: int = 1
    perturbations: Sequence[PluginConfig] = ()
    learning_curve: bool = False
    benchmark: str | None = None
    #: Whether a method that cannot apply to the dataset is skipped, as opposed to refused.
    skips_inapplicable: bool = False
    #: The protocol's options if the request named no protocol, which lets the listing choose it.
    default_protocol_options: Mapping[str, Any] | None = None


def make_jobs(registry: Registry, request: Request) -> list[Job]:
    """Return a job for each dataset and protocol of the request."""
    if request.seeds is not None and not 1 <= request.seeds <= MAX_SEEDS:
        raise InputError(f"seeds must be from 1 to {MAX_SEEDS:,}, got {request.seeds}")
    benchmarks = list(_iter_benchmarks(registry, request.benchmark, ()))
    if isinstance(request.dataset, str):
        benchmarks = [b for b in benchmarks if request.dataset in b[0].datasets] or benchmarks
    datasets = {name for spec, _ in benchmarks for name in spec.datasets}
    if request.data and not request.dataset and len(datasets) > 1:
        raise InputError("--data points at one dataset; add --dataset, or set ACTIONBENCH_DATA")
    return [job for item in benchmarks for job in _expand_benchmark(registry, request, *item)]


def make_job(
    registry: Registry,
    source: DatasetSource,
    protocol: str | Protocol | None,
    settings: Mapping[str, Any],
) -> Job:
    """Return a job with no methods. Of `settings`, only the keys protocol.OPTION are read."""
    options = get_prefixed_options("protocol", settings)
    name, plugin = find_protocol(registry, source, protocol, options)
    return Job(source, name, plugin, default_protocol_options=None if protocol else options)


def get_prefixed_options(prefix: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """Return the values of the keys PREFIX.OPTION, by option."""
    return {get_key_option(k): value for k, value in settings.items() if get_key_label(k) == prefix}


def _iter_benchmarks(
    registry: Registry, name: str | None, ancestors: Sequence[str]
) -> Iterator[tuple[BenchmarkSpec, YamlLocation]]:
    if name is None:
        yield BenchmarkSpec(), YamlLocation()
        return
    entry = registry.get_entry("benchmark", name)
    if name in ancestors:
        raise entry.location.make_error("it includes itself")
    for included in entry.spec.include:
        yield from _iter_benchmarks(registry, included, [*ancestors, name])
    if entry.spec.methods or not entry.spec.include:
        yield entry.spec, entry.location


def _expand_benchmark(
    registry: Registry, request: Request, spec: BenchmarkSpec, location: YamlLocation
) -> Iterator[Job]:
    for kind in ("dataset", "method"):
        for index, name in enumerate(getattr(spec, f"{kind}s")):
            if name not in (names := registry.get_names(kind)):
                error = registry.plugins.make_unknown_name_error(kind, name, names)
                raise location.get_child(f"{kind}s", index).make_error(str(error))
    methods = _resolve_methods(registry, request, spec)
    datasets = _select_datasets(registry, request, spec)
    protocols: Sequence[str | Protocol | None] = (
        [request.protocol] if request.protocol else spec.protocols or [None]
    )
    shared_fields: dict[str, Any] = {
        "early": request.early or spec.early,
        "seeds": request.seeds or spec.seeds,
        "perturbations": _resolve_perturbations(registry, request.robustness or spec.robustness),
        "learning_curve": request.learning_curve or spec.learning_curve,
        "benchmark": request.benchmark,
        "skips_inapplicable": not request.methods or (spec.suite and not request.dataset),
    }
    jobs: dict[tuple[str, str], Job] = {}
    for settings in _iter_settings(spec, request.settings):
        variants = _apply_settings(registry, methods, settings)
        for dataset, protocol in product(datasets, protocols):
            options = get_prefixed_options("dataset", settings)
            source = find_source(registry, dataset, request.data, request.subset, options)
            job = replace(make_job(registry, source, protocol, settings), **shared_fields)
            key = source.name, job.protocol_name
            distinct = {m.name: m for m in [*jobs.get(key, job).methods, *variants]}
            jobs[key] = replace(job, methods=list(distinct.values()))
    yield from jobs.values()


def _select_datasets(
    registry: Registry, request: Request, spec: BenchmarkSpec
) -> Sequence[str | Dataset]:
    if request.dataset:
        return [request.dataset]
    if not spec.suite:
        return spec.datasets or [registry.get_default_dataset()]

    def is_present(name: str) -> bool:
        try:
            path = find_source(registry, name, request.data).path
        except MissingDatasetError:
            return False
        return path is None or path.exists()

    missing = [name for name in spec.datasets if not is_present(name)]
    if len(missing) == len(spec.datasets):
        raise InputError(
            f"{request.benchmark} found none of its datasets. Set ACTIONBENCH_DATA to a directory "
            f"with a subdirectory for any of: {format_list(missing, 20)}."
        )
    if missing:
        logger.warning("skipping what is not in ACTIONBENCH_DATA: %s", format_list(missing, 20))
    return [name for name in spec.datasets if name not in missing]


def _resolve_methods(registry: Registry, request: Request, spec: BenchmarkSpec) -> list[Method]:
    if request.methods:
        return [_resolve_requested_method(registry, method) for method in request.methods]
    if not spec.methods:
        raise InputError(
            f"name a benchmark ({format_list(registry.get_names('benchmark'))}) "
            f"or give --method ({format_list(registry.get_names('method'), 10)})"
        )
    methods = []
    for name in spec.methods:
        try:
            methods.append(resolve_method(registry, name))
        except MissingExtraError as error:
            logger.warning("skipping %s: %s", name, error)
    return methods


def _resolve_requested_method(registry: Registry, method: str | Mapping[str, Any]) -> Method:
    if isinstance(method, str):
        return resolve_method(registry, method)
    if not isinstance(method, Mapping) or "name" not in method:
        raise InputError(
            "a method must be a name, or a dict with `name`, `features` and `learners`, "
            f"got {method!r:.80}"
        )
    content = dict(method)
    name = content.pop("name")
    if name in registry.get_names("method"):
        raise InputError(f"there is already a method {name!r}; choose another name")
    return resolve_inline_method(registry, name, content)


def _resolve_perturbations(registry: Registry, names: bool | Sequence[str]) -> list[PluginConfig]:
    if isinstance(names, bool):
        names = registry.get_names("perturbation") if names else []
    plugins = [
        PluginConfig.from_class(name, registry.plugins.get("perturbation", name).cls, {})
        for name in sorted(set(names))
    ]
    for plugin in plugins:
        if len(strengths := plugin.tags.strengths) != _SEVERITY_COUNT:
            raise InputError(f"{plugin.name} must have 3 strengths, got {strengths}")
    return plugins


def _iter_settings(spec: BenchmarkSpec, overrides: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    varied = {key: values for key, values in spec.vary.items() if key not in overrides}
    for values in product(*varied.values()):
        yield {**spec.set, **dict(zip(varied, values, strict=True)), **overrides}


def _apply_settings(
    registry: Registry, methods: list[Method], settings: Mapping[str, Any]
) -> list[Method]:
    """Return the methods under the settings. One that changed loses its standard name."""
    keys = [key for key in settings if get_key_label(key) not in ("dataset", "protocol")]
    method_settings = {key: settings[key] for key in keys if key in _METHOD_KEYS}
    option_settings = {key: settings[key] for key in keys if key not in _METHOD_KEYS}
    spec = validate_content(MethodSpec, method_settings)
    bases = [apply_spec(registry, method, spec, YamlLocation()) for method in methods]
    for key in option_settings:
        if bases and not any(base.has_option_key(key) for base in bases):
            steps = [step for base in bases for step in base.steps]
            choices = {f"{step.label}.{option}" for step in steps for option in step.options}
            raise InputError(format_unknown_name("setting", key, [*_METHOD_KEYS, *choices]))
    variants = []
    for base in bases:
        options = {shorten_key(k): v for k, v in option_settings.items() if base.has_option_key(k)}
        variant = apply_spec(registry, base, MethodSpec(set=options), YamlLocation())
        variants.append(replace(variant, name=qualify_name(base.name, method_settings | options)))
    return variants
