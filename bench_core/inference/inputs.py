"""The inputs of `actionbench predict`: a dataset's clips, or frames as JSON Lines."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bench_core.api.clip import Clip
from bench_core.config.sources import DatasetSource, find_source
from bench_core.data.loader import list_clips
from bench_core.errors import InputError, format_unknown_name
from bench_core.inference.predictor import Prediction, TrainedModel
from bench_core.storage.cache import Cache

_FRAME_KEYS = ("positions", "pixels", "depth", "focal", "reset")


def read_clips(
    model: TrainedModel,
    dataset: str | None,
    data_path: Path | None,
    clip_ids: Sequence[str],
    cache: Cache,
) -> Iterator[tuple[str, Clip]]:
    """Yield (id, clip) for `clip_ids`, or for all clips. The dataset may be incomplete.

    `dataset` names the format, which by default is that of the training data.
    """
    source = _find_source(model, dataset, data_path)
    records = {record.id: record for record in list_clips(source, cache, labelled=False).records}
    for clip_id in clip_ids:
        if clip_id not in records:
            raise InputError(format_unknown_name("clip", clip_id, records))
    loader = source.plugin.build_plugin()
    return ((clip_id, loader.load(records[clip_id])) for clip_id in clip_ids or records)


def predict_json_lines(model: TrainedModel, lines: Iterable[str]) -> Iterator[Prediction]:
    """Push each line to a stream, and yield the predictions.

    A line is an object with the arguments of `Stream.push`, in which `depth` may name a .npy file
    and `"reset": true` resets the stream first; or else it is the value of `positions`.
    """
    stream = model.stream()
    accepts_objects = model.build_frame_dataset() is not None
    for line_number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            arguments = _parse_frame(line, accepts_objects)
            if arguments.pop("reset", False):
                stream.reset()
            prediction = stream.push(arguments.pop("positions", None), **arguments)
        except (ValueError, TypeError, OSError, EOFError, RecursionError) as error:
            raise InputError.at("standard input", line_number, str(error)) from None
        yield prediction


def _parse_frame(line: str, accepts_objects: bool) -> dict[str, Any]:
    frame = json.loads(line)
    if not isinstance(frame, dict) or (accepts_objects and frame.keys().isdisjoint(_FRAME_KEYS)):
        return {"positions": frame}
    for key in frame.keys() - set(_FRAME_KEYS):
        raise InputError(format_unknown_name("key", key, _FRAME_KEYS))
    if isinstance(frame.get("depth"), str):
        frame["depth"] = np.load(frame["depth"], mmap_mode="r", allow_pickle=False)
    return frame


def _find_source(model: TrainedModel, dataset: str | None, data_path: Path | None) -> DatasetSource:
    """Read the training format with the options that the model stores, under any name for it."""
    registry = model.registry
    ((train_dataset, train_options),) = model.card.dataset.items()
    if dataset is None and train_dataset not in registry.get_names("dataset"):
        raise InputError(f"no plugin reads the training data ({train_dataset}); pass --dataset")
    if dataset is None or dataset == train_dataset:
        source = find_source(
            registry, train_dataset, data_path, options=model.get_dataset_options()
        )
        return replace(source, name=train_dataset)
    source = find_source(registry, dataset, data_path, options=model.dataset_options)
    # A preset with the training options gets what was detected in training, too.
    options = source.plugin.get_config()
    if source.plugin.name == train_dataset and train_options.items() <= options.items():
        source = replace(source, plugin=source.plugin.with_options(model.get_dataset_options()))
    return replace(source, name=dataset)
