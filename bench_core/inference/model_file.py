"""The saved-model format: an uncompressed zip of `model.json` and the bytes of each array.

Users keep these files. A change here needs a new `FORMAT`, a migration and a sample in
tests/stored.
"""

import io
import json
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from bench_core.errors import InputError
from bench_core.evaluation.pipeline import FittedEnsemble, FittedPipeline
from bench_core.inference.calibration import Calibration
from bench_core.inference.card import ModelCard, get_member_configs, iter_steps
from bench_core.inference.probe import (
    ProbeInput,
    build_probe_clip,
    compute_probe_outputs,
    verify_probe_outputs,
)
from bench_core.inference.serialization import deserialize_state, serialize_state
from bench_core.plugins.discovery import Plugins
from bench_core.plugins.options import resolve_options
from bench_core.plugins.tags import require_extra

FORMAT = 2
_INDEX_NAME = "model.json"


@dataclass(frozen=True)
class SavedModel:
    """The content of a model file. `card.config` has the same nesting as `fitted`."""

    card: ModelCard
    fitted: FittedPipeline | FittedEnsemble
    calibration: Calibration | None


def encode_model(model: SavedModel, probe: ProbeInput, identifiers: Mapping[type, str]) -> bytes:
    """Return the content of the model's file. See `serialize_state` for `identifiers`."""
    probe_clip = build_probe_clip(probe, model.card)
    blobs: list[bytes] = []

    def encode_node(node: FittedPipeline | FittedEnsemble) -> dict[str, Any]:
        if isinstance(node, FittedEnsemble):
            return {
                "members": list(map(encode_node, node.members)),
                "weights": list(map(float, node.weights)),
                "scales": list(map(float, node.scales)),
            }
        return {
            "state": serialize_state([list(node.encoders), list(node.stages)], blobs, identifiers),
            "probe": serialize_state(compute_probe_outputs(node, probe_clip), blobs, {}),
        }

    index = {
        "format": FORMAT,
        "card": model.card.model_dump(),
        "model": encode_node(model.fitted),
        "calibration": model.calibration and model.calibration.model_dump(),
        "probe": serialize_state(probe, blobs, {}),
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in [(_INDEX_NAME, json.dumps(index).encode()), *enumerate(blobs)]:
            archive.writestr(zipfile.ZipInfo(str(name)), content)
    return buffer.getvalue()


def read_model(file: Path, plugins: Plugins) -> SavedModel:
    """Read and verify a model file. Raise `InputError`, naming the file, if that fails."""
    try:
        with file.open("rb") as stream:
            return decode_model(stream, plugins)
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    except InputError as error:
        raise InputError.at(file, None, str(error)) from None


def decode_model(stream: BinaryIO, plugins: Plugins) -> SavedModel:
    """Invert `encode_model`, and verify that the plugins reproduce the probe's outputs."""
    try:
        index, blobs = _read_archive(stream)
        if index["format"] > FORMAT:
            raise InputError(f"it has format {index['format']}; upgrade actionbench to read it")
        if index["format"] == 1:
            index = _migrate_format_1(index)
        return _decode_index(index, blobs, plugins)
    except InputError:
        raise
    except Exception as error:  # corruption can surface anywhere in the zip, JSON or arrays
        problem = f"it is damaged, or is not an actionbench model ({type(error).__name__})"
        raise InputError(problem) from error


def _read_archive(stream: BinaryIO) -> tuple[dict[str, Any], list[bytes]]:
    file_size = stream.seek(0, io.SEEK_END)
    with zipfile.ZipFile(stream) as archive:
        entries = archive.infolist()
        if sum(entry.file_size for entry in entries) > file_size:
            raise zipfile.BadZipFile("a model file is not compressed")
        blobs = [archive.read(str(index)) for index in range(len(entries) - 1)]
        return json.loads(archive.read(_INDEX_NAME)), blobs


def _migrate_format_1(index: Mapping[str, Any]) -> dict[str, Any]:
    """Format 1 has one pipeline and no probe, and implies the conventions that are set here."""
    conventions: dict[str, Any] = {
        "detected_options": {},
        "bones": None,
        "person_count": 1,
        "actor_rule": "tracking",
        "frame_format": "clip",
    }
    return {
        "format": 2,
        "card": index["card"] | conventions,
        "model": {"state": index["state"]},
        "calibration": None,
        "probe": None,
    }


def _decode_index(index: Mapping[str, Any], blobs: Sequence[bytes], plugins: Plugins) -> SavedModel:
    card = ModelCard(**index["card"])
    probe = deserialize_state(index["probe"], blobs, plugins)
    probe_clip = probe and build_probe_clip(probe, card)

    def decode_node(node: Mapping[str, Any], config: Any) -> FittedPipeline | FittedEnsemble:
        if "members" in node:
            members = map(decode_node, node["members"], get_member_configs(config), strict=True)
            return FittedEnsemble(list(members), node["weights"], node["scales"])
        pipeline = _decode_pipeline(node["state"], config, len(card.classes), blobs, plugins)
        if probe_clip:
            expected = deserialize_state(node["probe"], blobs, plugins)
            verify_probe_outputs(pipeline, probe_clip, expected, config)
        return pipeline

    calibration = index["calibration"] and Calibration(**index["calibration"])
    return SavedModel(card, decode_node(index["model"], card.config), calibration)


def _decode_pipeline(
    state: Any, config: Any, class_count: int, blobs: Sequence[bytes], plugins: Plugins
) -> FittedPipeline:
    encoder_states, stage_states = state
    features = []
    for name, options in iter_steps(config, "features"):
        cls = plugins.get("feature", name).cls
        require_extra(name, cls)
        # PluginConfig would trust any code reference among the options.
        features.append(cls(**resolve_options(cls, options, name)))
    encoders = [
        deserialize_state(encoder_state, blobs, plugins, [type(feature)])
        for feature, encoder_state in zip(features, encoder_states, strict=True)
    ]
    registered = plugins.by_kind["learner"]
    learners = [
        registered[name] for name, _ in iter_steps(config, "learners") if name in registered
    ]
    for learner in learners:
        require_extra(learner.name, learner.cls)
    stages = deserialize_state(stage_states, blobs, plugins, [learner.cls for learner in learners])
    return FittedPipeline(features, encoders, stages, np.arange(class_count))
