"""Runs the checks for one plugin and collects a result for each."""

import traceback
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from bench_core.api.dataset import Dataset
from bench_core.api.feature import Augmentation, Feature
from bench_core.api.perturbation import Perturbation
from bench_core.api.protocol import Protocol
from bench_core.devtools.checks.data import DatasetChecks, ProtocolChecks
from bench_core.devtools.checks.features import FeatureChecks
from bench_core.devtools.checks.learners import LearnerChecks, NetworkChecks
from bench_core.devtools.checks.results import (
    CheckResult,
    CheckSkippedError,
    ContractViolationError,
)
from bench_core.devtools.checks.transforms import AugmentationChecks, PerturbationChecks
from bench_core.errors import InputError
from bench_core.plugins.plugin_config import PluginConfig
from bench_core.plugins.references import ResolvedReference
from bench_core.storage.cache import Cache

_SUITE_BY_BASE_CLASS: dict[type, Callable[[PluginConfig], object]] = {
    Feature: FeatureChecks,
    Augmentation: AugmentationChecks,
    Perturbation: PerturbationChecks,
    Protocol: ProtocolChecks,
}


def run_checks(config: PluginConfig, data_path: Path | None = None) -> list[CheckResult]:
    """Run the checks for the plugin's kind. `data_path` is the location of a dataset's files."""
    with TemporaryDirectory() as cache_directory, threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # expected on so few samples
        try:
            suite = _build_suite(config, data_path, Cache(Path(cache_directory)))
        except CheckSkippedError as error:
            return [CheckResult("all", "skipped", str(error))]
        return list(_run_suite(suite, config))


def find_references(config: PluginConfig) -> dict[str, ResolvedReference]:
    """Return the options that name code, such as a network's "model.py:Net"."""
    return {k: v for k, v in config.options.items() if isinstance(v, ResolvedReference)}


def _build_suite(config: PluginConfig, data_path: Path | None, cache: Cache) -> object:
    if issubclass(config.cls, Dataset):
        return DatasetChecks(config, data_path, cache)
    for base_class, suite_class in _SUITE_BY_BASE_CLASS.items():
        if issubclass(config.cls, base_class):
            return suite_class(config)
    return NetworkChecks(config) if find_references(config) else LearnerChecks(config)


def _run_suite(suite: object, config: PluginConfig) -> Iterator[CheckResult]:
    """Run each `check_*` method. Stop if the first does not pass: the others depend on it."""
    attributes = dict.fromkeys(name for cls in type(suite).__mro__ for name in vars(cls))
    names = [name for name in attributes if name.startswith("check_")]
    names.sort(key=lambda name: not name.startswith("check_shapes"))
    for name in names:
        title = name.removeprefix("check_").replace("_", " ")
        try:
            getattr(suite, name)()
        except CheckSkippedError as error:
            result = CheckResult(title, "skipped", str(error))
        except (Exception, SystemExit) as error:
            result = CheckResult(title, "failed", _format_error(error, config))
        else:
            result = CheckResult(title, "passed")
        yield result
        if name == names[0] and result.status != "passed":
            return


def _format_error(error: BaseException, config: PluginConfig) -> str:
    """Return the error's notes and message, and its innermost frame in the plugin's package."""
    is_expected = isinstance(error, ContractViolationError | InputError)
    message = str(error) if is_expected else f"{type(error).__name__}: {error}"
    modules = [reference.module for reference in find_references(config).values()]
    packages = {module.partition(".")[0] for module in modules or [config.cls.__module__]}
    locations = [
        f" ({frame.f_code.co_filename}, line {line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] in packages
    ]
    return ", ".join([*getattr(error, "__notes__", ()), message]) + "".join(locations[-1:])
