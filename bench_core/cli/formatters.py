"""Prints plugin metadata and check results. Names and descriptions are never parsed as markup."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import yaml

from bench_core.devtools.plugin_info import PluginInfo
from bench_core.reporting.escape import escape_terminal
from bench_core.reporting.terminal_table import print_rows

if TYPE_CHECKING:
    from bench_core.devtools.checks.results import CheckResult

_OPERATORS = {"exclusiveMinimum": ">", "minimum": ">=", "exclusiveMaximum": "<", "maximum": "<="}
_TYPE_NAMES = {"string": "text", "boolean": "true | false", "object": "mapping"}


def print_text(text: str, indent: int = 0) -> None:
    """Print each line of `text` after `indent` spaces, with control characters escaped."""
    for line in text.split("\n"):
        print(" " * indent + escape_terminal(line), flush=True)


def print_json(infos: Sequence[PluginInfo], load_errors: Mapping[str, str] | None = None) -> None:
    """Print a JSON array. Each load error is an element with the kind "broken"."""
    broken = [
        PluginInfo("broken", origin, origin, problem=error)
        for origin, error in (load_errors or {}).items()
    ]
    print(json.dumps([asdict(info) for info in [*infos, *broken]], indent=2))


def print_list(
    infos: Sequence[PluginInfo], load_errors: Mapping[str, str], with_options: bool
) -> None:
    """Print a table for each kind, and then every error."""
    for kind in dict.fromkeys(info.kind for info in infos):
        _print_rows([_format_row(info, with_options) for info in infos if info.kind == kind])
        print()
    for info in infos:
        if info.problem:
            print_text(f"{info.kind} {info.name} cannot run: {info.problem}")
    for origin, error in load_errors.items():
        print_text(f"{origin} did not load: {error}")


def print_plugin_info(info: PluginInfo) -> None:
    print_text(f"{info.kind} {info.name}" + (f": {info.summary}" if info.summary else ""))
    fields = {
        "cannot run": info.problem,
        "origin": info.origin,
        "needs": ", ".join(info.needs),
        "citation": info.citation,
    }
    for name, value in (fields | info.details).items():
        if value:
            print_text("\n".join(_format_field(name, value)), indent=2)
    if info.options:
        print()
        _print_rows([_format_option_row(name, schema) for name, schema in info.options.items()])
    print()


def print_check_results(target: PluginInfo, results: "Sequence[CheckResult]") -> None:
    counts = Counter(result.status for result in results)
    summary = ", ".join(f"{count} {status}" for status, count in counts.items())
    print_text(f"{target.kind} {target.name or target.origin}: {summary}")
    for result in results:
        if result.reason:
            print_text(f"{result.status.upper()} {result}", indent=2)


def _print_rows(rows: Sequence[Mapping[str, str]]) -> None:
    """Print a table without its empty columns."""
    header = [column for column in rows[0] if any(row[column] for row in rows)]
    print_rows(header, [[row[column] for column in header] for row in rows])


def _format_row(info: PluginInfo, with_options: bool) -> dict[str, str]:
    distribution = re.fullmatch(r"([\w.-]+) \([\w.:]+\)", info.origin)
    options = [f"{name}={_format_default(schema)}" for name, schema in info.options.items()]
    return {
        info.kind: info.name,
        "summary": ("(cannot run) " if info.problem else "") + " ".join(info.summary.split()),
        "needs": ", ".join(info.needs),
        "origin": distribution[1] if distribution else info.origin,
        "options": " ".join(options) if with_options else "",
    }


def _format_option_row(name: str, schema: Mapping[str, Any]) -> dict[str, str]:
    return {
        "option": name,
        "default": _format_default(schema),
        "allowed": _format_allowed_values(schema),
        "meaning": schema.get("description", ""),
    }


def _format_default(schema: Mapping[str, Any]) -> str:
    return _format_yaml(schema["default"]) if "default" in schema else "(required)"


def _format_allowed_values(schema: Mapping[str, Any]) -> str:
    """Summarize a JSON Schema, as in "number > 0"."""
    bounds = ",".join(
        f" {sign} {schema[key]:g}" for key, sign in _OPERATORS.items() if key in schema
    )
    if "anyOf" in schema:
        return " | ".join(filter(None, map(_format_allowed_values, schema["anyOf"]))) + bounds
    if "enum" in schema or "const" in schema:
        return " | ".join(map(str, schema.get("enum") or [schema["const"]]))
    json_type = str(schema.get("type", ""))
    if json_type == "array":
        items = _format_allowed_values(schema.get("items", {}))
        return f"list of {items}" if items else "list"
    return _TYPE_NAMES.get(json_type, json_type) + bounds


def _format_field(name: str, value: Any) -> Iterator[str]:
    """Yield one line for a scalar, or a heading and an indented line for each item."""
    if isinstance(value, dict):
        lines = [f"{key}: {_format_yaml(item)}" for key, item in value.items()]
    elif isinstance(value, list) and isinstance(value[0], dict):
        lines = [f"- {_format_yaml(item)[1:-1]}" for item in value]
    else:
        lines = value.split("\n") if isinstance(value, str) else [_format_yaml(value)]
        if len(lines) == 1:
            yield f"{name}: {lines[0]}"
            return
    yield f"{name}:"
    yield from (f"  {line}" for line in lines)


def _format_yaml(value: Any) -> str:
    """Return `value` as one line of YAML."""
    style: dict[str, Any] = {"default_flow_style": True, "width": math.inf, "sort_keys": False}
    return yaml.safe_dump([value], allow_unicode=True, **style).strip()[1:-1]
