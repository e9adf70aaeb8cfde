"""A plugin's options as JSON Schema, for editors and for `actionbench show`."""

from enum import Enum
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from bench_core.plugins.option_values import to_json_values
from bench_core.plugins.options import build_options_model

type Schema = dict[str, Any]


class _LenientSchemaGenerator(GenerateJsonSchema):
    """Allows any value for an option whose type has no JSON Schema, such as a function."""

    def handle_invalid_for_json_schema(self, schema: Any, error_info: str) -> Schema:
        return {}

    def encode_default(self, dft: Any) -> Any:
        return to_json_values(dft.value if isinstance(dft, Enum) else dft)

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def build_option_schemas(cls: type) -> dict[str, Schema]:
    """Return a self-contained schema for each option. An option without "default" is required."""
    schema = build_options_model(cls).model_json_schema(schema_generator=_LenientSchemaGenerator)
    definitions = schema.get("$defs", {})
    return {
        name: _inline_references(option, definitions)
        for name, option in schema["properties"].items()
    }


def _inline_references(value: Any, definitions: Schema) -> Any:
    if isinstance(value, list):
        return [_inline_references(item, definitions) for item in value]
    if not isinstance(value, dict):
        return value
    if isinstance(value.get("$ref"), str):
        siblings, definitions = dict(value), dict(definitions)
        # Popping the definition terminates the expansion of a recursive type.
        value = definitions.pop(siblings.pop("$ref").rpartition("/")[2], {}) | siblings
    return {key: _inline_references(item, definitions) for key, item in value.items()}
