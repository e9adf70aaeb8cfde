"""The checks of `actionbench plugin check`, for use in a plugin's test suite."""

import warnings
from pathlib import Path
from typing import Any

from bench_core.config import load_registry
from bench_core.devtools.checks.runner import run_checks
from bench_core.devtools.checks.targets import configure_network
from bench_core.plugins.plugin_config import PluginConfig

__all__ = ["check_plugin"]


def check_plugin(plugin: Any, *, data: str | Path | None = None) -> None:
    """Run the contract checks on a plugin. A skipped check emits a `UserWarning`.

    Parameters
    ----------
    plugin : type, object or str
        A dataset, protocol, feature, augmentation, perturbation or learner. A class is checked
        with its default options, and an instance with its own. A string names a PyTorch
        module, as in "model.py:Net".
    data : str or Path, optional
        The location of a dataset's files.

    Raises
    ------
    AssertionError
        If a check fails, or if all checks are skipped. The message lists them.
    """
    __tracebackhide__ = True  # pytest then reports the caller's line
    if isinstance(plugin, str):
        config = configure_network(load_registry(), plugin)
    else:
        unvalidated = PluginConfig.from_instance(plugin() if isinstance(plugin, type) else plugin)
        config = PluginConfig.from_class(unvalidated.name, unvalidated.cls, unvalidated.options)
    results = run_checks(config, None if data is None else Path(data))
    failed = [result for result in results if result.status == "failed"]
    skipped = [result for result in results if result.status == "skipped"]
    if failed or skipped == results:
        heading = f"{config.name} {'violates the contract' if failed else 'could not be checked'}"
        raise AssertionError("\n- ".join([heading, *map(str, failed or skipped)]))
    for result in skipped:
        warnings.warn(f"{config.name} was not checked for {result}", stacklevel=2)
