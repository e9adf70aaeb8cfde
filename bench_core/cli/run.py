"""`actionbench run`."""

from typing import Annotated

import typer
from typer import Argument, Option

from bench_core.cli import options


def handle_run(
    benchmark: Annotated[str | None, Argument(help="A benchmark, such as standard.")] = None,
    dataset: options.Dataset = None,
    protocol: options.Protocol = None,
    methods: Annotated[
        list[str] | None, Option("--method", metavar="NAME", help="A method. Repeatable.")
    ] = None,
    data: options.Data = None,
    subset: options.Subset = None,
    settings: options.Settings = None,
    early: Annotated[
        bool, Option("--early", help="Also test on the first 10%, 20% ... of each clip.")
    ] = False,
    seeds: Annotated[
        int | None, Option(metavar="N", help="Train a stochastic method with N seeds.")
    ] = None,
    robustness: Annotated[
        bool, Option("--robustness", help="Also test under every perturbation.")
    ] = False,
    perturbations: Annotated[
        list[str] | None,
        Option("--perturbation", metavar="NAME", help="Test under only this one. Repeatable."),
    ] = None,
    learning_curve: Annotated[
        bool, Option("--learning-curve", help="Also train on subsets of the training subjects.")
    ] = False,
    repeat: Annotated[
        str | None, Option(metavar="RUN_ID", help="Recompute a logged run, and compare.")
    ] = None,
    force: Annotated[
        bool, Option("--force", help="Recompute from the raw files, and log new runs.")
    ] = False,
    registry: options.Registry = None,
    workspace: options.Workspace = None,
    jobs: options.Jobs = None,
    timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="Fail a method if one split takes longer.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Use this Dask scheduler's workers.")
    ] = None,
    output_format: options.Format = "table",
) -> None:
    """Run methods head to head, and log them to MLflow."""
    from bench_core.cli.compare import print_overall
    from bench_core.cli.run_tables import print_results
    from bench_core.config import load_registry
    from bench_core.config.jobs import Request
    from bench_core.reporting.tables import to_csv
    from bench_core.storage.workspace import Workspace
    from bench_core.workflows.run import ExecutionOptions, run_request, to_summary_frame

    request = Request(
        benchmark=benchmark,
        dataset=dataset,
        protocol=protocol,
        methods=methods or (),
        data=data,
        subset=subset,
        settings=options.parse_settings(settings),
        early=early,
        seeds=seeds,
        robustness=perturbations or robustness,
        learning_curve=learning_curve,
    )
    resolved = load_registry(registry), Workspace.from_path(workspace)
    execution = ExecutionOptions(jobs, timeout, scheduler, force)
    results = run_request(request, *resolved, execution, repeat)
    if output_format == "json":
        print(to_summary_frame(results).to_json(orient="records", indent=2, double_precision=15))
    elif output_format == "csv":
        nested_columns = ["curve", "robustness", "retained_accuracy", "learning_curve"]
        print(
            to_csv(to_summary_frame(results).drop(columns=nested_columns, errors="ignore")), end=""
        )
    else:
        print_results(results)
        if benchmark and resolved[0].get_entry("benchmark", benchmark).spec.suite:
            print_overall(results, resolved[0])
    if any(result.error or result.run_id is None for result in results):
        raise typer.Exit(1)
