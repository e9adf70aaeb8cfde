"""Every built-in plugin passes the checks of `actionbench plugin check`."""

import pytest

from bench_core.config import load_registry
from bench_core.devtools.checks.runner import run_checks
from bench_core.devtools.metadata import list_plugin_info
from bench_core.devtools.plugin_info import KINDS
from bench_core.errors import MissingExtraError
from bench_core.plugins.discovery import Plugins
from bench_core.plugins.plugin_config import PluginConfig

BUILT_IN = {
    f"{plugin.kind} {plugin.name}": plugin
    for plugins in Plugins().by_kind.values()
    for plugin in plugins.values()
    if plugin.origin.partition(" ")[0] == "actionbench"
    and not getattr(plugin.cls, "reads_files", False)  # these have tests with files of their own
}
SLOW_PLUGINS = ("perturbation camera-angle", "perturbation depth-noise")
OPTIONS = {
    "protocol groups": {"group": "camera", "train": [1]},
    "protocol subjects": {"train": [1, 2]},
    "learner st-gcn": {"epochs": 2, "widths": [8]},
    "learner torch": {"epochs": 2, "arguments": {"width": 8}},
}


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=pytest.mark.slow if n in SLOW_PLUGINS else ()) for n in BUILT_IN]
)
def test_built_in_plugin_passes_checks(name):
    plugin = BUILT_IN[name]
    try:
        config = PluginConfig.from_class(plugin.name, plugin.cls, OPTIONS.get(name, {}))
    except MissingExtraError as error:
        pytest.skip(str(error))
    results = run_checks(config)
    assert [str(result) for result in results if result.status != "passed"] == []


def test_built_in_plugins_load_resolve_and_have_summaries(workspace):
    registry = load_registry()
    assert registry.plugins.load_errors == {}
    infos = [info for kind in KINDS for info in list_plugin_info(registry, kind)]
    assert [info.problem for info in infos if info.problem and not info.missing_extra] == []
    assert [info.name for info in infos if not info.summary] == []
