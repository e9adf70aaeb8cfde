"""`actionbench import`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from bench_core.cli import options
from bench_core.errors import InputError

if TYPE_CHECKING:
    from bench_core.results import Result


def handle_import(
    dataset: Annotated[str, Option(metavar="NAME", help="The dataset that was tested.")],
    file: Annotated[
        Path | None, Argument(help="A table with the columns clip, and predicted or one per class.")
    ] = None,
    protocol: options.Protocol = None,
    method: Annotated[
        str | None, Option(metavar="NAME", help="The run's name. [default: the file's]")
    ] = None,
    first_class: Annotated[
        int | None,
        Option(min=0, max=1, help="If the file numbers the classes, the number of the first."),
    ] = None,
    class_order: Annotated[
        Literal["dataset", "sorted"] | None,
        Option(help="The order of class numbers; LabelEncoder's is sorted. [default: inferred]"),
    ] = None,
    template: Annotated[
        bool, Option("--template", help="Print the protocol's clips as a file to fill in.")
    ] = False,
    data: options.Data = None,
    subset: options.Subset = None,
    settings: options.Settings = None,
    registry: options.Registry = None,
    workspace: options.Workspace = None,
) -> None:
    """Log the predictions or class scores of a model trained elsewhere as a run."""
    from bench_core.config import load_registry
    from bench_core.reporting.tables import to_csv
    from bench_core.storage.workspace import Workspace
    from bench_core.workflows import import_predictions as workflow

    if template == (file is not None):
        raise InputError("give either a file of predictions, or --template to get one to fill in")
    run_workspace, overrides = Workspace.from_path(workspace), options.parse_settings(settings)
    base = workflow.load_base_result(
        load_registry(registry), run_workspace, dataset, protocol, data, subset, overrides
    )
    if file is None:
        print(to_csv(workflow.build_template(base)), end="")
    else:
        print_logged_run(
            workflow.import_predictions(file, base, run_workspace, method, first_class, class_order)
        )


def print_logged_run(result: "Result") -> None:
    """Print the accuracy and the id of a run that `import` or `fuse` has logged."""
    from bench_core.reporting.escape import escape_terminal

    name = f"{result.method} (imported)" if result.imported else result.method
    suffix = " (synthetic data)" if result.synthetic else ""
    summary = f"{name} scores {result.accuracy:.1%} on {result.dataset}, {result.protocol}{suffix}"
    print(escape_terminal(summary), f"run {result.run_id}", sep="\n")
