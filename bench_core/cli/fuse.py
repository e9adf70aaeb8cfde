"""`actionbench fuse`"""

from typing import Annotated

from typer import Argument, Option

from bench_core.cli import options
from bench_core.cli.import_ import print_logged_run
from bench_core.errors import InputError


def handle_fuse(
    runs: Annotated[list[str], Argument(help="Two or more method names or run ids.")],
    dataset: options.Dataset = None,
    protocol: options.Protocol = None,
    weights: Annotated[
        str | None, Option(metavar="W1,W2,…", help="One for each run. [default: equal]")
    ] = None,
    method: Annotated[
        str | None, Option(metavar="NAME", help="The new run's name. [default: the runs' names]")
    ] = None,
    workspace: options.Workspace = None,
) -> None:
    """Average the class scores of finished or imported runs, and log that as a new run."""
    from bench_core.storage.workspace import Workspace
    from bench_core.workflows.fuse import fuse_runs

    try:
        numbers = None if weights is None else list(map(float, weights.split(",")))
    except ValueError:
        raise InputError(f"--weights takes numbers and commas, got {weights!r}") from None
    for result in fuse_runs(
        runs, Workspace.from_path(workspace), dataset, protocol, numbers, method
    ):
        print_logged_run(result)
