"""`actionbench predict`."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from bench_core.cli import options
from bench_core.errors import InputError

if TYPE_CHECKING:
    from bench_core.api.clip import Clip
    from bench_core.inference.predictor import TrainedModel


def handle_predict(
    model_file: Annotated[Path, Argument(metavar="MODEL", help="A file from `actionbench train`.")],
    dataset: Annotated[
        str | None,
        Option(metavar="NAME", help="The clips' format. [default: that of the training data]"),
    ] = None,
    data: options.Data = None,
    clip_ids: Annotated[
        list[str] | None, Option("--clip", metavar="ID", help="Only this clip. Repeatable.")
    ] = None,
    stream: Annotated[
        bool,
        Option(
            "--stream",
            help="Print a line of JSON after each frame. With no --dataset, --data or --clip, "
            "frames are read from standard input.",
        ),
    ] = False,
    settings: options.Settings = None,
    registry_file: options.Registry = None,
    workspace: options.Workspace = None,
    output_format: options.Format = "table",
) -> None:
    """Classify clips, or a stream of frames, with a saved model."""
    from bench_core.inference.inputs import predict_json_lines, read_clips
    from bench_core.inference.predictor import load_model
    from bench_core.inference.stream import replay_clip
    from bench_core.storage.cache import Cache
    from bench_core.storage.workspace import Workspace

    model = load_model(model_file, registry_file, settings=options.parse_settings(settings))
    if stream and not (dataset or data or clip_ids):
        for frame, prediction in enumerate(predict_json_lines(model, sys.stdin), 1):
            print(json.dumps({"frame": frame} | asdict(prediction)), flush=True)
        return
    cache = Cache(Workspace.from_path(workspace).cache)
    clips = read_clips(model, dataset, data, clip_ids or (), cache)
    if not stream:
        _print_rows(_predict_rows(model, clips), output_format)
        return
    for clip_id, clip in clips:
        with _prefix_errors(clip_id):
            for frame, prediction in enumerate(replay_clip(model, clip), 1):
                print(
                    json.dumps({"clip": clip_id, "frame": frame} | asdict(prediction)), flush=True
                )


def _predict_rows(
    model: "TrainedModel", clips: "Iterator[tuple[str, Clip]]"
) -> list[dict[str, Any]]:
    clip_ids = []

    def iter_descriptors() -> Iterator[Any]:
        for clip_id, clip in clips:
            clip_ids.append(clip_id)
            with _prefix_errors(clip_id):
                yield model.describe_clip(clip)

    predictions = list(model.predict_descriptors(iter_descriptors()))
    return [
        {"clip": clip_id} | asdict(prediction)
        for clip_id, prediction in zip(clip_ids, predictions, strict=True)
    ]


@contextmanager
def _prefix_errors(clip_id: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"clip {clip_id}: {error}") from None


def _print_rows(rows: list[dict[str, Any]], output_format: Literal["table", "json", "csv"]) -> None:
    import pandas as pd

    from bench_core.reporting.tables import to_csv
    from bench_core.reporting.terminal import print_table

    table = pd.DataFrame(rows)[["clip", "label"]]
    if output_format == "json":
        print(json.dumps(rows, indent=2))
    elif output_format == "csv":
        for key, prefix in {"scores": "score: ", "probabilities": "probability: "}.items():
            table = table.join(pd.DataFrame(row[key] or {} for row in rows).add_prefix(prefix))
        print(to_csv(table), end="")
    else:
        if rows[0]["probabilities"]:
            table["probability"] = [f"{row['probabilities'][row['label']]:.2f}" for row in rows]
        print_table(table)
