"""Finds plugins: installed packages through their entry points, and single Python files."""

import importlib
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

import pluggy

from bench_core.api import hooks
from bench_core.api.dataset import Dataset
from bench_core.api.feature import Augmentation, Feature
from bench_core.api.perturbation import Perturbation
from bench_core.api.protocol import Protocol
from bench_core.errors import InputError, format_unknown_name
from bench_core.plugins import file_modules
from bench_core.plugins.inputs import track_inputs

#: Each kind of plugin, with the class that it must derive from. Learners only need `fit`.
KINDS: dict[str, type] = {
    "dataset": Dataset,
    "protocol": Protocol,
    "feature": Feature,
    "augmentation": Augmentation,
    "perturbation": Perturbation,
    "learner": object,
}


@dataclass(frozen=True)
class Plugin:
    kind: str
    name: str
    cls: type
    origin: str


@dataclass
class _Registrations:
    """What the hooks of one module returned."""

    plugins: list[Plugin] = field(default_factory=list)
    registries: list[Path] = field(default_factory=list)
    precomputed_directories: list[Path] = field(default_factory=list)
    saved_classes: dict[str, type] = field(default_factory=dict)
    pose_formats: dict[str, type] = field(default_factory=dict)


class Plugins:
    """Plugin classes by kind and name. A module that fails to load is skipped, with its error."""

    def __init__(self) -> None:
        self.by_kind: dict[str, dict[str, Plugin]] = {kind: {} for kind in KINDS}
        self.registries: list[Path] = []
        self.origins: dict[Path, str] = {}  # of the registries
        self.saved_classes: dict[str, type] = {}
        self.pose_formats: dict[str, type] = {}
        self.precomputed_directories: list[Path] = []
        self.files: list[Path] = []
        self.load_errors: dict[str, str] = {}  # by origin
        self._manager = pluggy.PluginManager(hooks.PROJECT)
        self._manager.add_hookspecs(hooks)
        protocols = "bench_core.plugins.protocols"
        self._add_module("actionbench", partial(importlib.import_module, protocols))
        for point in sorted(entry_points(group=hooks.PROJECT), key=lambda point: point.value):
            distribution = point.dist.name if point.dist else "?"
            self._add_module(f"{distribution} ({point.value})", point.load)

    def add_file(self, file: Path) -> None:
        """Import a plugin file, unless it has been added already."""
        load_module = partial(file_modules.import_file, file)
        if file not in self.files and self._add_module(str(file), load_module):
            self.files.append(file)

    def get(self, kind: str, name: str) -> Plugin:
        if name not in self.by_kind[kind]:
            raise self.make_unknown_name_error(kind, name, self.by_kind[kind])
        return self.by_kind[kind][name]

    def make_unknown_name_error(self, kind: str, name: str, choices: Iterable[str]) -> InputError:
        """Return the error, with the load errors that may be the reason for the missing name."""
        causes = [f"{origin} did not load: {error}" for origin, error in self.load_errors.items()]
        return InputError("\n".join([format_unknown_name(kind, name, choices), *causes]))

    def _add_module(self, origin: str, load_module: Callable[[], ModuleType]) -> bool:
        try:
            with track_inputs():
                module = load_module()
            registrations = self._call_hooks(origin, module)
        except (Exception, SystemExit) as error:
            self.load_errors[origin] = _format_load_error(error)
            return False
        for plugin in registrations.plugins:
            existing = self.by_kind[plugin.kind].setdefault(plugin.name, plugin)
            if existing.cls is not plugin.cls:
                raise InputError(
                    f"two {plugin.kind}s are named {plugin.name!r}: "
                    f"one from {existing.origin}, and one from {origin}"
                )
        self.registries += registrations.registries
        self.origins |= dict.fromkeys(registrations.registries, origin)
        self.precomputed_directories += registrations.precomputed_directories
        self.saved_classes = registrations.saved_classes | self.saved_classes
        self.pose_formats |= registrations.pose_formats
        return True

    def _call_hooks(self, origin: str, module: ModuleType) -> _Registrations:
        """Call the module's hooks while it alone is registered, so that errors are its own."""
        hook_names = [n for n in vars(hooks).keys() & vars(module) if n.startswith("register_")]
        hook = self._manager.hook
        self._manager.register(module)
        try:
            self._manager.check_pending()
            registrations = _Registrations(
                [
                    Plugin(kind, name, cls, origin)
                    for kind in KINDS
                    for classes in getattr(hook, f"register_{kind}s")()
                    for name, cls in classes.items()
                ],
                list(map(Path, hook.register_registry())),
                list(map(Path, hook.register_precomputed_results())),
                {k: v for classes in hook.register_saved_classes() for k, v in classes.items()},
                {k: v for classes in hook.register_pose_formats() for k, v in classes.items()},
            )
        finally:
            self._manager.unregister(module)
        for name in hook_names:
            if not self._manager.parse_hookimpl_opts(module, name):
                raise TypeError(f"put @hookimpl above {name}")
        if registrations == _Registrations():
            raise TypeError("it registers nothing; add a hook such as register_features")
        for plugin in registrations.plugins:
            if not (isinstance(plugin.cls, type) and issubclass(plugin.cls, KINDS[plugin.kind])):
                raise TypeError(f"{plugin.name!r} is {plugin.cls!r}, not a {plugin.kind} class")
        return registrations


def _format_load_error(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    frame = next(frame for frame in reversed(frames) if not frame.filename.startswith("<"))
    is_harness = frame.filename in (__file__, file_modules.__file__)
    location = "" if is_harness else f" ({frame.filename}, line {frame.lineno})"
    return f"{type(error).__name__}: {error}{location}"
