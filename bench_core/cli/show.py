"""`actionbench show`."""

from typing import Annotated

from typer import Argument

from bench_core.cli import options
from bench_core.cli.list_ import MetadataFormat
from bench_core.errors import InputError


def handle_show(
    arguments: Annotated[
        list[str],
        Argument(metavar="[KIND] NAME", help="A name from `list`, as in `mp` or `learner mp`."),
    ],
    output_format: MetadataFormat = "table",
    registry_file: options.Registry = None,
) -> None:
    """Show a plugin's options, a method's steps or a dataset's protocols."""
    from bench_core.cli import formatters
    from bench_core.devtools.metadata_cache import load_plugin_index
    from bench_core.devtools.plugin_info import parse_kind

    if len(arguments) > 2:
        raise InputError(f"expected [KIND] NAME, got {len(arguments)} arguments")
    kind = parse_kind(arguments[0]) if len(arguments) == 2 else None
    infos = load_plugin_index(registry_file).find_by_name(arguments[-1], kind)
    if output_format == "json":
        formatters.print_json(infos)
    else:
        for info in infos:
            formatters.print_plugin_info(info)
