"""Fitted estimators as JSON and raw arrays. Deserializing sets attributes and calls no __init__."""

import dataclasses
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from bench_core.api.layout import Layout
from bench_core.errors import InputError
from bench_core.plugins.discovery import Plugins
from bench_core.plugins.fingerprint import FILE_MODULE_PREFIX

_PLAIN_DTYPE_KINDS = "biufcU"
_CORE_CLASSES: dict[str, type] = {"bench_core:Layout": Layout}
_CORE_IDENTIFIERS = {cls: identifier for identifier, cls in _CORE_CLASSES.items()}

#: For each JSON tag: the type, its conversion to simpler data, and the inverse. A random generator
#: loses its state, which only fitting uses.
_CONVERTERS: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "tuple": (tuple, list, tuple),
    "dict": (dict, lambda mapping: list(map(list, mapping.items())), dict),
    "set": (set, lambda items: sorted(items, key=repr), set),
    "slice": (slice, lambda s: [s.start, s.stop, s.step], lambda bounds: slice(*bounds)),
    "path": (type(Path()), str, Path),
    "random_state": (np.random.RandomState, lambda _: 0, np.random.RandomState),
    "generator": (np.random.Generator, lambda _: 0, np.random.default_rng),
}
_TAG_BY_TYPE = {cls: tag for tag, (cls, _, _) in _CONVERTERS.items()}


def serialize_state(value: Any, blobs: list[bytes], identifiers: Mapping[type, str]) -> Any:
    """Return `value` as JSON, and append the bytes of each of its arrays to `blobs`.

    `identifiers` gives the stored name of a class, and allows it even if it is neither a
    scikit-learn estimator nor a dataclass.
    """
    cls = type(value)
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in _PLAIN_DTYPE_KINDS:
        # The memory order determines the order of sums, and so their last digits.
        order = "F" if value.ndim > 1 and value.flags.f_contiguous else "C"
        blobs.append(value.tobytes(order))  # type: ignore[arg-type]
        return {"array": [len(blobs) - 1, value.dtype.str, value.shape, order]}
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if cls is list:
        return [serialize_state(item, blobs, identifiers) for item in value]
    if tag := _TAG_BY_TYPE.get(cls):
        return {tag: serialize_state(_CONVERTERS[tag][1](value), blobs, identifiers)}
    if cls is np.ndarray and value.dtype.kind == "O":
        return {"objects": [value.shape, serialize_state(list(value.flat), blobs, identifiers)]}
    identifier = identifiers.get(cls) or _CORE_IDENTIFIERS.get(cls)
    if (identifier or _is_data_class(cls)) and hasattr(value, "__dict__"):
        attributes = {k: serialize_state(v, blobs, identifiers) for k, v in vars(value).items()}
        return {"object": [*(identifier or get_import_path(cls)).split(":", 1), attributes]}
    from bench_core.inference.trees import encode_tree_object  # imports sklearn.ensemble

    if (fields := encode_tree_object(value)) is not None:
        return {"tree": serialize_state(fields, blobs, identifiers)}
    raise InputError(
        f"its fitted state contains a {cls.__module__}.{cls.__qualname__}, which only a pickle "
        "could store; use arrays, numbers, strings, containers, estimators and dataclasses, "
        "or list a class of such attributes in register_saved_classes"
    )


def deserialize_state(
    state: Any, blobs: Sequence[bytes], plugins: Plugins, owners: Sequence[type] = ()
) -> Any:
    """Invert `serialize_state`, for classes of scikit-learn and of the loaded plugins only.

    `owners` are the plugin classes that produced the state. A class whose module has been moved
    or renamed is looked up in their modules, and nowhere else.
    """
    if isinstance(state, list):
        return [deserialize_state(item, blobs, plugins, owners) for item in state]
    if not isinstance(state, dict):
        return state
    ((tag, content),) = state.items()
    if tag == "array":
        index, dtype, shape, order = content
        return np.frombuffer(blobs[index], dtype).reshape(shape, order=order).copy(order="K")[()]
    if tag == "object":
        module, name, attributes = content
        instance: Any = object.__new__(_find_trusted_class(module, name, plugins, owners))
        for key, value in attributes.items():
            vars(instance)[key] = deserialize_state(value, blobs, plugins, owners)
        if "sklearn.tree" in sys.modules:  # otherwise, `instance` cannot be a tree model
            from bench_core.inference.trees import validate_tree_estimator

            validate_tree_estimator(instance)
        return instance
    value = deserialize_state(content, blobs, plugins, owners)
    if tag == "objects":
        shape, items = value
        return np.fromiter(items, dtype=object).reshape(shape)
    if tag == "tree":
        from bench_core.inference.trees import decode_tree_object

        return decode_tree_object(value)
    return _CONVERTERS[tag][2](value)


def get_import_path(cls: type) -> str:
    """Return the identifier of a class that has none from `register_saved_classes`."""
    return f"{cls.__module__}:{cls.__qualname__}"


def _is_data_class(cls: Any) -> bool:
    return isinstance(cls, type) and (
        issubclass(cls, BaseEstimator) or dataclasses.is_dataclass(cls)
    )


def _find_trusted_class(module: str, name: str, plugins: Plugins, owners: Sequence[type]) -> type:
    if registered := (_CORE_CLASSES | plugins.saved_classes).get(f"{module}:{name}"):
        return registered
    if module.partition(".")[0] == "sklearn":
        modules = [import_module(module)]
    elif module in sys.modules and _is_plugin_module(module, plugins):
        modules = [sys.modules[module]]
    else:  # a plugin file's module is named after its path, which may have changed
        modules = [sys.modules[owner.__module__] for owner in owners]
    attributes = [getattr(candidate, name, None) for candidate in modules]
    classes = {cls for cls in attributes if _is_data_class(cls) or cls in owners}
    if len(classes) > 1:
        raise InputError(f"it needs a class {name}, and several of its plugins define one")
    if not classes:
        raise InputError(
            f"it needs the class {name} of {module}, which no loaded plugin provides; "
            "install that plugin, or pass the registry that lists it"
        )
    return classes.pop()  # type: ignore[return-value]


def _is_plugin_module(module: str, plugins: Plugins) -> bool:
    """Return whether `module` is in a plugin's package, or is a helper beside a plugin file."""
    package = module.partition(".")[0]
    classes = (plugin.cls for kind in plugins.by_kind.values() for plugin in kind.values())
    if any(cls.__module__.partition(".")[0] == package for cls in classes):
        return True
    if module.startswith(FILE_MODULE_PREFIX):  # a file that this registry does not list
        return False
    file = Path(getattr(sys.modules.get(package), "__file__", None) or "")
    directory = file.parent.parent if file.name == "__init__.py" else file.parent
    return any(directory == plugin_file.parent for plugin_file in plugins.files)
