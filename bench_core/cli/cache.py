"""`actionbench cache`."""

from typing import Annotated, Literal

from typer import Argument, Option

from bench_core.cli import options


def handle_cache(
    action: Annotated[Literal["show", "prune"], Argument()] = "show",
    older_than: Annotated[
        float, Option(min=0, metavar="DAYS", help="Prune only entries older than this.")
    ] = 0,
    workspace: options.Workspace = None,
) -> None:
    """Show or prune the cache. Logged runs are never touched."""
    from bench_core.storage.maintenance import measure_usage, prune_cache
    from bench_core.storage.workspace import Workspace

    resolved_workspace = Workspace.from_path(workspace)
    if action == "prune":
        removed, in_use = prune_cache(resolved_workspace, older_than)
        print(f"Removed {removed.entry_count:,} entries, {removed.byte_count / 1e6:,.1f} MB.")
        if in_use.entry_count:
            print(
                f"Kept {in_use.entry_count:,} entries, {in_use.byte_count / 1e6:,.1f} MB, "
                "that a running or interrupted study needs."
            )
        return
    print(resolved_workspace.cache)
    for section, usage in measure_usage(resolved_workspace).items():
        print(f"  {section:<12}{usage.entry_count:>10,} entries{usage.byte_count / 1e6:>12,.1f} MB")
