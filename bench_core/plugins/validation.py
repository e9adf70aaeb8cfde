"""Validates content with a pydantic model, and turns the first problem into a plain message."""

from collections.abc import Sequence
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from bench_core.errors import InputError, format_unknown_name


class KeyedError(InputError):
    """Invalid input under a path of keys, which a `YamlLocation` can turn into a line number."""

    def __init__(self, message: str, *keys: str | int) -> None:
        super().__init__(message)
        self.keys = keys


def validate_content[Model: BaseModel](
    model: type[Model], content: Any, key_kind: str = "key"
) -> Model:
    """Return `content` as a `model`, or raise a `KeyedError`. Messages call a key a `key_kind`."""
    try:
        return model.model_validate(content)
    except ValidationError as error:
        # A misspelt key also appears as a missing one; the misspelling is the cause.
        problem = min(error.errors(), key=lambda entry: entry["type"] != "extra_forbidden")
    keys = problem["loc"]
    if problem["type"] == "extra_forbidden":
        fields = _find_nested_model(model, keys[:-1]).model_fields
        choices = [field.alias or name for name, field in fields.items()]
        raise KeyedError(format_unknown_name(key_kind, str(keys[-1]), choices), *keys)
    name = next((key for key in reversed(keys) if isinstance(key, str)), None)
    subject = f"{key_kind} {keys[0] if key_kind != 'key' else name!r}" if keys else "the content"
    if problem["type"] == "missing":
        raise KeyedError(f"{subject} is required", *keys)
    reason = problem["msg"].removeprefix("Value error, ")
    if problem["type"] in ("model_type", "dict_type"):
        reason = "expected keys with values"
    raise KeyedError(f"{subject} cannot be {problem['input']!r:.80}: {reason}", *keys)


def _find_nested_model(model: type[BaseModel], keys: Sequence[str | int]) -> type[BaseModel]:
    """Return the model that validates the mapping at `keys`, which include entries' names."""
    for key in keys:
        annotations = [model.model_fields[key].annotation] if key in model.model_fields else []
        while annotations:
            annotation = annotations.pop()
            if isinstance(annotation, type) and issubclass(annotation, BaseModel):
                model = annotation
                break
            annotations += get_args(annotation)
    return model
