"""A plugin's options are its constructor's arguments; everything else derives from those."""

import dataclasses
import inspect
import typing
from annotationlib import Format
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    WrapValidator,
    create_model,
)

from bench_core.errors import InputError
from bench_core.plugins.validation import validate_content

_MODEL_CONFIG = ConfigDict(arbitrary_types_allowed=True, validate_default=True, allow_inf_nan=False)
_BOOLEAN_WORDS = {"yes": True, "on": True, "true": True, "no": False, "off": False, "false": False}


@cache
def build_options_model(cls: type) -> type[BaseModel]:
    """Return a model with a field for each option. Fields have aliases, so any name is allowed."""
    hints = get_option_hints(cls)
    fields: dict[str, Any] = {
        f"option_{name}": (
            Annotated[_make_field_type(hints.get(name, Any), default), Field(alias=name)],
            default,
        )
        for name, default in _get_defaults(cls).items()
    }
    config = _MODEL_CONFIG | ConfigDict(extra="allow" if _find_var_keyword(cls) else "forbid")
    return create_model(cls.__name__, __config__=config, **fields)


def resolve_options(cls: type, options: Mapping[str, Any], plugin_name: str) -> dict[str, Any]:
    """Return every option of the class, validated, with defaults for those not in `options`."""
    model = build_options_model(cls)
    values = validate_content(model, dict(options), f"{plugin_name} option")
    declared = {str(f.alias): getattr(values, name) for name, f in model.model_fields.items()}
    return declared | (values.model_extra or {})


def read_instance_options(instance: Any, plugin_name: str) -> dict[str, Any]:
    """Return the options that would construct an equal object, those in `**kwargs` included."""
    cls = type(instance)
    options = {}
    for name in _get_defaults(cls):
        if not hasattr(instance, name):
            raise InputError(f"{plugin_name} must keep its argument {name!r} as an attribute")
        options[name] = getattr(instance, name)
    if not (var_keyword := _find_var_keyword(cls)):
        return options
    stored = getattr(instance, var_keyword, None)
    options |= stored if isinstance(stored, Mapping) else {}
    options |= instance.get_params(deep=False) if hasattr(instance, "get_params") else {}
    # What remains was stored as attributes, by this constructor or by one that it calls.
    rebuilt = vars(cls(**options))
    return options | {
        name: value
        for name, value in vars(instance).items()
        if name not in options
        and not (name.startswith("_") or name.endswith("_"))
        and (name not in rebuilt or repr(rebuilt[name]) != repr(value))
    }


def get_parameters(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """Return its parameters, even if an annotation names a type that only a checker imports."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF).parameters


@cache
def get_option_hints(cls: type) -> dict[str, Any]:
    """Return the constructor's annotations. One that cannot be resolved is a `ForwardRef`."""
    annotated = cls if dataclasses.is_dataclass(cls) else inspect.getattr_static(cls, "__init__")
    return typing.get_type_hints(annotated, include_extras=True, format=Format.FORWARDREF)


def _find_var_keyword(cls: type) -> str | None:
    parameters = get_parameters(cls).items()
    return next((name for name, p in parameters if p.kind is p.VAR_KEYWORD), None)


def _get_defaults(cls: type) -> dict[str, Any]:
    """Return each option's default, or `...` if it is required."""
    factories = {
        field.name: field.default_factory
        for field in (dataclasses.fields(cls) if dataclasses.is_dataclass(cls) else ())
        if field.default_factory is not dataclasses.MISSING
    }
    defaults = {
        name: factories[name]() if name in factories else parameter.default
        for name, parameter in get_parameters(cls).items()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }
    if _find_var_keyword(cls) and hasattr(cls, "get_params"):
        with suppress(TypeError):  # it has required arguments
            defaults = cls().get_params(deep=False) | defaults  # those of its base classes
    return {k: ... if v is inspect.Parameter.empty else v for k, v in defaults.items()}


def _make_field_type(hint: Any, default: Any) -> Any:
    """Return a type that validates one option, so that a faulty hint affects no other."""
    try:
        adapter: TypeAdapter[Any] = TypeAdapter(tuple[hint], config=_MODEL_CONFIG)
        is_usable = hint is not Any and adapter.pydantic_complete
    except Exception:  # pydantic raises many types, as for a protocol that is not runtime-checkable
        is_usable = False
    if not is_usable:
        return Annotated[Any, BeforeValidator(_parse_boolean)] if type(default) is bool else Any
    with suppress(ValidationError):
        adapter.validate_python((default,))
        return hint

    def accept_default(value: Any, validate: Callable[[Any], Any]) -> Any:
        return value if value is default else validate(value)  # as in `depth: int = None`

    return hint if default is ... else Annotated[hint, WrapValidator(accept_default)]


def _parse_boolean(value: Any) -> Any:
    """YAML 1.2 reads `no` as text, which an untyped flag would take as true."""
    return _BOOLEAN_WORDS.get(value.lower(), value) if isinstance(value, str) else value
