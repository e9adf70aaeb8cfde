"""`actionbench list`."""

from typing import Annotated, Literal

from typer import Argument, Option

from bench_core.cli import options

MetadataFormat = Annotated[
    Literal["table", "json"], Option("--format", help="json includes every field.")
]


def handle_list(
    kind: Annotated[
        str | None,
        Argument(
            help="List one kind, with its options: datasets, formats, protocols, features, "
            "augmentations, perturbations, learners, methods or benchmarks."
        ),
    ] = None,
    output_format: MetadataFormat = "table",
    registry_file: options.Registry = None,
) -> None:
    """List the datasets, methods, benchmarks and plugins."""
    from bench_core.cli import formatters
    from bench_core.devtools.metadata_cache import load_plugin_index
    from bench_core.devtools.plugin_info import KINDS, parse_kind

    kinds = [parse_kind(kind)] if kind else KINDS
    index = load_plugin_index(registry_file)
    infos = [info for info in index.infos if info.kind in kinds]
    if output_format == "json":
        formatters.print_json(infos, index.load_errors)
    else:
        formatters.print_list(infos, index.load_errors, with_options=bool(kind))
