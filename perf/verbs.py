"""Times each verb and its Python counterpart on generated data: `python -m perf.verbs`.

The larger inputs have ten times the clips, or ten times the frames, to show how cost grows.
"""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path
from typing import Any

import pandas as pd

import bench_core
from bench_core.reporting.tables import to_markdown
from bench_core.storage.workspace import Workspace
from bench_core.tracking import Tracker
from bench_plugins.datasets.synthetic.dataset import Synthetic
from perf.timing import ACTIONBENCH, measure_command

SIZES = {
    "96 clips of 24 frames": {"takes": 1, "frames": 24},
    "10× the clips": {"takes": 10, "frames": 24},
    "10× the frames": {"takes": 1, "frames": 240},
}
METHODS = ["l2", "mp"]


def iter_commands(
    size: dict[str, int],
) -> Iterator[tuple[str, list[str], Callable[[], Any] | None]]:
    """Yield (name, command, Python call). Each has its own workspace, so both start cold."""
    settings = {f"dataset.{option}": value for option, value in size.items()}
    size_options = [f"--set={key}={value}" for key, value in settings.items()]
    cli, api = ["--workspace=cli"], {"workspace": "api"}
    data = ["--dataset=synthetic", *size_options, *cli]

    def run() -> None:
        bench_core.run(methods=METHODS, settings=settings, **api)

    def predict() -> None:
        model, dataset = bench_core.load_model("api.abm"), Synthetic(**size)
        list(model.predict_many(map(dataset.load, dataset.list(Path()).records)))

    run_command = ["run", *data, *(f"--method={name}" for name in METHODS)]
    yield "run", run_command, run
    yield "run, again", run_command, run
    yield "compare", ["compare", *cli], lambda: bench_core.compare(**api)
    yield (
        "report",
        ["report", "--output=cli.html", *cli],
        lambda: bench_core.report(output="api.html", **api),
    )
    predictions = Tracker(Workspace.from_path("cli")).list_results()[0].to_prediction_frame()
    predictions[["clip", "predicted"]].to_csv("external.csv", index=False)
    yield "import", ["import", "external.csv", "--method=external", *data], None
    yield (
        "train",
        ["train", "--method=mp", "--output=cli.abm", *data],
        lambda: bench_core.train("mp", "api.abm", settings=settings, **api),
    )
    yield "predict", ["predict", "cli.abm", *cli], predict
    yield "data check", ["data", "check", *data], None
    yield "cache", ["cache", *cli], None
    if size == next(iter(SIZES.values())):  # these read no data
        for arguments in ("list", "show mmmp", "plugin new mine", "plugin check lop"):
            yield arguments, arguments.split(), None


def main() -> None:
    table: dict[str, dict[str, str]] = {}
    for name, size in SIZES.items():
        with tempfile.TemporaryDirectory() as directory, chdir(directory):
            for verb, command, call in iter_commands(size):
                usage = measure_command(ACTIONBENCH, *command)
                cell = f"{usage.seconds:.1f} s"
                if usage.seconds > 1:  # memory is sampled too rarely for a shorter command
                    cell += f", {usage.peak_gigabytes:.1f} GB"
                if call:
                    start = time.perf_counter()
                    call()
                    cell += f" ({time.perf_counter() - start:.1f} s)"
                table.setdefault(verb, {"verb": verb})[name] = cell
    print(to_markdown(pd.DataFrame(table.values()).fillna("")))


if __name__ == "__main__":
    main()
