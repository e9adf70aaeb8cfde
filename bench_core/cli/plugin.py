"""`actionbench plugin new`, `check` and `schema`."""

import json
import shlex
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from bench_core.cli import options

command = typer.Typer(help="Create a plugin package, and check plugins.", no_args_is_help=True)


@command.command("new")
def create_package(
    name: Annotated[str, Argument(help="The method's name, such as my-method.")],
    output: Annotated[
        Path | None, Option(metavar="DIRECTORY", help="The package's directory. [default: NAME]")
    ] = None,
) -> None:
    """Write an installable package with a feature, a learner, a method and their tests."""
    from bench_core.cli.formatters import print_text
    from bench_core.config import load_registry
    from bench_core.devtools.scaffold import normalize_method_name, write_package

    method_name, directory = normalize_method_name(name), (output or Path(name)).absolute()
    write_package(load_registry(), method_name, directory)
    print_text(f"Wrote {directory}. Next:")
    print_text(f"pip install -e {shlex.quote(str(directory))}", indent=2)
    print_text(f"actionbench run {method_name}", indent=2)


@command.command("check")
def check_plugins(
    names: Annotated[
        list[str] | None,
        Argument(
            help="Plugins, methods, packages, .py files, or networks such as model.py:Net. "
            "[default: all but the built-in]"
        ),
    ] = None,
    data: options.Data = None,
    registry_file: options.Registry = None,
) -> None:
    """Run plugins on synthetic clips, and report violations of the plugin contract."""
    from bench_core.cli.formatters import print_check_results
    from bench_core.config import load_registry
    from bench_core.devtools.checks.targets import check_target, select_targets

    registry, has_failure = load_registry(registry_file), False
    for target in select_targets(registry, names or ()):
        results = check_target(registry, target, data)
        print_check_results(target, results)
        has_failure |= any(result.status == "failed" for result in results)
    raise typer.Exit(int(has_failure))


@command.command("schema")
def print_schema(registry_file: options.Registry = None) -> None:
    """Print the JSON Schema of registry.yaml, with the installed plugins, for your editor."""
    from bench_core.config import load_registry
    from bench_core.devtools.schema import build_registry_schema

    print(json.dumps(build_registry_schema(load_registry(registry_file)), indent=2))
