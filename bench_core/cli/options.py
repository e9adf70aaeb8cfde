"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from bench_core.errors import InputError

Dataset = Annotated[str | None, Option("--dataset", metavar="NAME", help="The dataset.")]
Protocol = Annotated[str | None, Option("--protocol", metavar="NAME", help="The protocol.")]
Data = Annotated[
    Path | None,
    Option(
        "--data",
        metavar="PATH",
        help="The dataset's directory, archive or manifest. [default: $ACTIONBENCH_DATA/DATASET]",
    ),
]
Subset = Annotated[
    str | None,
    Option("--subset", metavar="NAME", help="Accept an incomplete copy, under this name."),
]
Settings = Annotated[
    list[str] | None,
    Option(
        "--set",
        metavar="KEY=VALUE",
        help="Set PLUGIN.OPTION, dataset.OPTION, protocol.OPTION or features. Repeatable.",
    ),
]
Registry = Annotated[
    Path | None,
    Option("--registry", metavar="FILE", help="Your own registry. [default: ./registry.yaml]"),
]
Workspace = Annotated[
    Path | None,
    Option(
        "--workspace",
        metavar="DIRECTORY",
        help="Holds the runs and the cache. [default: $ACTIONBENCH_WORKSPACE, or ~/.actionbench]",
    ),
]
Format = Annotated[
    Literal["table", "json", "csv"], Option("--format", help="How to print the results.")
]
Jobs = Annotated[
    int | None,
    Option(
        "--jobs",
        min=0,
        metavar="N",
        help="Worker processes; 0 works in this process, for debuggers. [default: one per core]",
    ),
]


def parse_settings(settings: list[str] | None) -> dict[str, Any]:
    """Parse `--set` arguments by key. Values are YAML, and a list may go without its brackets."""
    from bench_core.config.yaml_loader import parse_value

    values = {}
    for setting in settings or []:
        key, equals, text = (part.strip() for part in setting.partition("="))
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, got {setting!r}")
        is_bare_list = "," in text and text[0] not in "[{'\""
        values[key] = parse_value(f"[{text}]" if is_bare_list else text)
    return values
