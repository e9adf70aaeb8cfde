"""`actionbench precompute`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from bench_core.cli import options
from bench_core.cli.compare import Methods
from bench_core.errors import InputError


def handle_precompute(
    directory: Annotated[Path, Argument(help="The directory of precomputed results to update.")],
    benchmark: Annotated[str, Option(metavar="NAME", help="The benchmark to run.")] = "standard",
    datasets: Annotated[
        list[str] | None, Option("--dataset", metavar="NAME", help="Only this dataset. Repeatable.")
    ] = None,
    methods: Methods = None,
    robustness: Annotated[
        bool, Option("--robustness", help="Also test under every perturbation.")
    ] = False,
    learning_curve: Annotated[
        bool, Option("--learning-curve", help="Also train on fewer subjects.")
    ] = False,
    export_only: Annotated[
        bool, Option("--export-only", help="Run nothing; export the workspace's newest runs.")
    ] = False,
    runs: Annotated[
        list[str] | None,
        Option("--run", metavar="RUN", help="Export only this run id or result.json. Repeatable."),
    ] = None,
    registry: options.Registry = None,
    workspace: options.Workspace = None,
    jobs: options.Jobs = None,
) -> None:
    """Run a benchmark and export its predictions, for `compare --precomputed`.

    After an interruption, the same command continues from the finished work.
    """
    from bench_core.config import load_registry
    from bench_core.config.jobs import Request
    from bench_core.reporting.escape import escape_terminal
    from bench_core.storage.workspace import Workspace
    from bench_core.workflows import precompute
    from bench_core.workflows.run import ExecutionOptions, run_request

    if runs and (datasets or methods or robustness or learning_curve or export_only):
        raise InputError("--run exports the named runs, and cannot be combined with a selection")
    loaded_registry, run_workspace = load_registry(registry), Workspace.from_path(workspace)
    if runs:
        named_runs = [precompute.load_run(reference, run_workspace) for reference in runs]
        precompute.check_same_test_sets(named_runs, directory.expanduser())
        batches = iter([named_runs])
    else:
        request = Request(
            benchmark, methods=methods or (), robustness=robustness, learning_curve=learning_curve
        )
        batches = (
            precompute.find_finished_runs(each, loaded_registry, run_workspace)
            if export_only
            else run_request(each, loaded_registry, run_workspace, ExecutionOptions(jobs))
            for each in precompute.split_request(request, datasets or (), loaded_registry)
        )
    has_failure = False
    for results in batches:
        precompute.export_results(results, directory.expanduser())
        for result in results:
            status = f"{result.accuracy:.1%}" if result.outcomes else "FAILED, not exported"
            print(
                escape_terminal(f"{result.dataset}, {result.protocol}, {result.method}: {status}")
            )
            has_failure |= not result.outcomes
    if has_failure:
        raise typer.Exit(1)
