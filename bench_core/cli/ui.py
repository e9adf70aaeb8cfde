"""`actionbench ui`"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated

from typer import Option

from bench_core.cli import options


def handle_ui(
    dataset: options.Dataset = None,
    protocol: options.Protocol = None,
    port: Annotated[
        int | None, Option(min=0, max=65535, help="[default: 5000, or a free one]")
    ] = None,
    registry: options.Registry = None,
    workspace: options.Workspace = None,
) -> None:
    """Browse the runs of all datasets, and their comparison report, in MLflow."""
    from bench_core.storage.workspace import Workspace
    from bench_core.workflows.browse import browse_runs

    with suppress(KeyboardInterrupt):
        browse_runs(dataset, protocol, port, registry, Workspace.from_path(workspace), _print_links)


def _print_links(main_url: str, urls_by_title: Mapping[str, str]) -> None:
    from bench_core.reporting.escape import escape_terminal

    titles = [escape_terminal(title) for title in urls_by_title]
    width = max(map(len, titles), default=0)
    rows = zip(titles, urls_by_title.values(), strict=True)
    print(main_url, *(f"  {title:<{width}}  {url}" for title, url in rows), sep="\n", flush=True)
