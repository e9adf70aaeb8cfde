"""`actionbench data`."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from bench_core.cli import options
from bench_core.cli.command import SelectingCommand
from bench_core.errors import InputError, format_list

command = typer.Typer(help="Download a dataset, or check a copy of one.", no_args_is_help=True)

Name = Annotated[str | None, Argument(metavar="[DATASET]", help="The same as --dataset.")]


@command.command("check", cls=SelectingCommand)
def check_dataset(
    name: Name = None,
    dataset: options.Dataset = None,
    data: options.Data = None,
    subset: options.Subset = None,
    settings: options.Settings = None,
    picture: Annotated[
        Path | None,
        Option(metavar="FILE", help="Skeletons over their depth. [default: in the workspace]"),
    ] = None,
    quick: Annotated[bool, Option("--quick", help="Read only the picture's depth.")] = False,
    registry: options.Registry = None,
    workspace: options.Workspace = None,
    jobs: options.Jobs = None,
) -> None:
    """Read every file of a dataset, count its clips and report its faults."""
    import pandas as pd

    from bench_core.config import load_registry
    from bench_core.reporting.escape import escape_terminal
    from bench_core.reporting.terminal import print_table
    from bench_core.storage.workspace import Workspace
    from bench_core.workflows.check_data import check_data
    from bench_core.workflows.load_dataset import resolve_source

    loaded_registry = load_registry(registry)
    name = _require_one_name(name, dataset, loaded_registry.get_names("dataset"))
    source = resolve_source(loaded_registry, name, data, subset, options.parse_settings(settings))
    report = check_data(
        loaded_registry, source, Workspace.from_path(workspace), picture, quick, jobs
    )
    print(escape_terminal(report.title), *report.overview, "", sep="\n")
    header, *rows = report.count_table
    print_table(pd.DataFrame(rows, columns=header))
    for heading, lines in report.findings.items():
        print(f"\n{heading}:")
        for line in lines or ["none"]:
            print(f"  {escape_terminal(line)}")
    if report.picture:
        print(f"\nPicture: {report.picture}")
    if report.error:
        raise report.error


@command.command("fetch", cls=SelectingCommand)
def fetch_dataset(
    name: Name = None,
    dataset: options.Dataset = None,
    data: Annotated[
        Path | None,
        Option(metavar="DIRECTORY", help="The destination. [default: $ACTIONBENCH_DATA/DATASET]"),
    ] = None,
    only: Annotated[
        list[str] | None, Option(metavar="FILE", help="Download only this file. Repeatable.")
    ] = None,
    mirror: Annotated[
        str | None, Option(metavar="URL", help="A directory on another server with the same files.")
    ] = None,
    registry: options.Registry = None,
) -> None:
    """Download a dataset that has direct links, or print directions for one that has none."""
    from bench_core.config import load_registry
    from bench_core.data.download import DownloadError
    from bench_core.workflows.fetch_data import fetch_data, find_destination

    loaded_registry = load_registry(registry)
    name = _require_one_name(name, dataset, loaded_registry.get_names("dataset"))
    source = find_destination(loaded_registry, name, data)
    plugin = source.plugin.build_plugin()
    if not (plugin.downloads and source.path):
        print(f"{name} has no direct link." if source.path else f"{name} needs no files.")
        if plugin.directions:
            print(plugin.directions, f"Put the files in {source.path}, then run:", sep="\n")
            print(_format_check_command(name, source.path))
        return
    try:
        fetch_data(plugin, source.path, only or (), mirror)
    except DownloadError as error:
        print(f"error: {error}\nTo download it manually: {plugin.directions}", file=sys.stderr)
        raise typer.Exit(1) from None
    print(f"Saved in {source.path}. Please cite: {plugin.citation}", "Next:", sep="\n")
    print(_format_check_command(name, source.path))


def _require_one_name(argument: str | None, option: str | None, choices: list[str]) -> str:
    names = {argument, option} - {None}
    if len(names) != 1:
        raise InputError(f"name one dataset: {format_list(sorted(choices), 40)}")
    return str(names.pop())


def _format_check_command(name: str, directory: Path | None) -> str:
    return "  " + shlex.join(["actionbench", "data", "check", name, "--data", str(directory)])
