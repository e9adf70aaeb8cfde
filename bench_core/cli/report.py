"""`actionbench report`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from bench_core.cli import options
from bench_core.cli.compare import Baseline, Condition, Methods, Precomputed


def handle_report(
    dataset: options.Dataset = None,
    protocol: options.Protocol = None,
    methods: Methods = None,
    baseline: Baseline = None,
    precomputed: Precomputed = False,
    condition: Condition = None,
    output: Annotated[Path, Option(metavar="FILE", help="The page.")] = Path("report.html"),
    figures: Annotated[
        Path | None, Option(metavar="DIRECTORY", help="Also write each figure here, for a paper.")
    ] = None,
    figure_format: Annotated[
        Literal["pdf", "svg"], Option(help="The format of the figure files.")
    ] = "pdf",
    animations: Annotated[
        bool, Option(help="Animate misclassified clips. The page then holds excerpts of the data.")
    ] = False,
    data: options.Data = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Also replace files that this command did not write.")
    ] = False,
    registry: options.Registry = None,
    workspace: options.Workspace = None,
) -> None:
    """Write the comparison as one HTML page that works offline."""
    from bench_core.workflows.report import report

    path = report(
        dataset,
        protocol,
        methods or (),
        output=output,
        figures=figures,
        figure_format=figure_format,
        animations=animations,
        data=data,
        overwrite=overwrite,
        baseline=baseline,
        precomputed=precomputed,
        condition=condition,
        registry=registry,
        workspace=workspace,
    )
    print(path.resolve())
