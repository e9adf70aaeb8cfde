"""Reads and writes precomputed results: test predictions that ship inside a package.

A directory holds `DATASET/PROTOCOL/test-set.json` with the classes and split names, `clips.csv`
with each clip's label, subject and role in each split, and `methods/METHOD.json` for each method.
A method's predictions are stored as its errors, "ROW:CLASS" for each misclassified test clip, where
ROW counts the clips of `clips.csv` from 0 and CLASS the classes.
"""

import csv
import io
import json
import re
from collections.abc import Callable, Sequence
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

from bench_core.digest import compute_digest
from bench_core.errors import InputError
from bench_core.results import ClipInfo, Result, SplitInfo, TrialResult
from bench_core.storage.atomic import open_atomic

FORMAT = 1
_TEST_SET_FILE, _CLIP_FILE, _METHOD_DIRECTORY = "test-set.json", "clips.csv", "methods"
_CLIP_COLUMNS = ("clip", "label", "subject", "tracking_quality")
# Only these fields are stored, so a new field of `Result` cannot leak a recording or a path.
_TEST_SET_FIELDS = {
    *("dataset", "protocol", "synthetic", "classes"),
    *("subject_unit", "population", "protocol_note"),
}
_METHOD_FIELDS = {
    *("method", "imported", "config", "versions", "describe_seconds", "cost", "perturbations"),
    *("data_fingerprint", "depth_fingerprint", "method_fingerprint"),
}
_TRIAL_FIELDS = {"split", "seed", "chosen", "validation_accuracy", "unconverged", "seconds"}


def read_precomputed(directory: Path) -> list[Result]:
    """Return every result under `directory`, with `precomputed` set.

    Raises
    ------
    InputError
        If a file is corrupted, is of a later format, or was written for other clips.
    """
    results = []
    for test_set_path in sorted(directory.glob(f"*/*/{_TEST_SET_FILE}")):
        path = test_set_path
        try:
            test_set = _read_test_set(test_set_path.parent)
            digest = _digest_test_set(test_set)
            for path in sorted((test_set_path.parent / _METHOD_DIRECTORY).glob("*.json")):
                results.append(_read_method(path, test_set, digest))
        except (ValueError, LookupError, TypeError) as error:
            problem = f"is not a valid precomputed result: {error}"
            raise InputError.at(path, None, problem) from None
    return results


def write_precomputed(result: Result, directory: Path) -> list[Path]:
    """Store the finished `result` under `directory`, replacing that of the same method.

    If the clips or splits have changed, the other methods' files no longer apply. They are
    deleted, and their paths are returned.
    """
    root = directory / _to_file_name(result.dataset) / _to_file_name(result.protocol)
    digest = _digest_test_set(result)
    outdated_paths = [
        path
        for path in sorted((root / _METHOD_DIRECTORY).glob("*.json"))
        if json.loads(path.read_bytes()).get("test_set") != digest
    ]
    for path in outdated_paths:
        path.unlink()
    test_set = {"format": FORMAT, "splits": [split.name for split in result.splits]}
    _write_json(root / _TEST_SET_FILE, test_set | result.model_dump(include=_TEST_SET_FIELDS))
    _write_text(root / _CLIP_FILE, _format_clips(result))
    content = {"test_set": digest, "accuracy": round(result.accuracy or 0, 4)}
    content |= _round_floats(result.model_dump(include=_METHOD_FIELDS - {"config"}))
    content["config"] = _remove_directories(result.config)
    content["trials"] = [
        _encode_trial(trial, indices.tolist(), labels.tolist())
        for trial, indices, labels in result.iter_predictions()
    ]
    path = root / _METHOD_DIRECTORY / f"{_to_file_name(result.method)}.json"
    _write_json(path, content)
    return [each for each in outdated_paths if each != path]


def _read_test_set(root: Path) -> Result:
    content = json.loads((root / _TEST_SET_FILE).read_bytes())
    if content["format"] != FORMAT:
        raise ValueError(f"format must be {FORMAT}, got {content['format']!r}")
    with (root / _CLIP_FILE).open(encoding="utf-8", newline="") as file:
        _, *rows = csv.reader(file)
    label_by_name = {name: label for label, name in enumerate(content["classes"])}
    clips = [
        ClipInfo(
            id=clip_id,
            label=label_by_name[label],
            subject=subject,
            tracking_quality=float(quality) if quality else None,
        )
        for clip_id, label, subject, quality, *_ in rows
    ]
    splits = [
        SplitInfo(
            name=name,
            train=[index for index, row in enumerate(rows) if row[column] == "train"],
            test=[index for index, row in enumerate(rows) if row[column] == "test"],
        )
        for column, name in enumerate(content["splits"], len(_CLIP_COLUMNS))
    ]
    fields = {name: content[name] for name in _TEST_SET_FIELDS}
    return Result(**fields, method="", clips=clips, splits=splits, data_fingerprint="")


def _read_method(path: Path, test_set: Result, digest: str) -> Result:
    content = json.loads(path.read_bytes())
    if content["test_set"] != digest:
        raise ValueError(f"it was written for other clips or splits than those of {_CLIP_FILE}")
    labels_by_split = {
        split.name: {index: test_set.clips[index].label for index in split.test}
        for split in test_set.splits
    }
    trials = [_decode_trial(trial, labels_by_split[trial["split"]]) for trial in content["trials"]]
    fields = dict(test_set) | {name: content[name] for name in _METHOD_FIELDS}
    return Result.model_validate(fields | {"outcomes": trials, "precomputed": True})


def _encode_trial(
    trial: TrialResult, clip_indices: Sequence[int], labels: Sequence[int]
) -> dict[str, Any]:
    def encode_errors(predictions_by_level: dict[int, list[int]]) -> dict[int, str]:
        return {
            level: " ".join(
                f"{index}:{prediction}"
                for index, label, prediction in sorted(
                    zip(clip_indices, labels, predictions, strict=True)
                )
                if prediction != label
            )
            for level, predictions in predictions_by_level.items()
        }

    content = trial.model_dump(include=_TRIAL_FIELDS - {"chosen"}, exclude_defaults=True)
    errors = {
        "chosen": _remove_directories(trial.chosen),
        "errors": encode_errors(trial.predicted),
        "errors_by_subject_count": encode_errors(trial.by_subject_count),
        "perturbed_errors": {name: encode_errors(each) for name, each in trial.perturbed.items()},
    }
    return _round_floats(content) | {key: value for key, value in errors.items() if value}


def _decode_trial(content: dict[str, Any], labels: dict[int, int]) -> TrialResult:
    def decode_errors(errors_by_level: dict[str, str]) -> dict[int, list[int]]:
        predictions_by_level = {}
        for level, text in errors_by_level.items():
            errors = {int(row): int(label) for row, label in re.findall(r"(\d+):(\d+)", text)}
            predictions_by_level[int(level)] = [errors.get(*item) for item in labels.items()]
        return predictions_by_level

    perturbed = content.get("perturbed_errors", {})
    return TrialResult(
        **{name: content[name] for name in _TRIAL_FIELDS & content.keys()},
        predicted=decode_errors(content["errors"]),
        by_subject_count=decode_errors(content.get("errors_by_subject_count", {})),
        perturbed={name: decode_errors(errors) for name, errors in perturbed.items()},
    )


def _format_clips(result: Result) -> str:
    roles = [
        dict.fromkeys(split.train, "train") | dict.fromkeys(split.test, "test")
        for split in result.splits
    ]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow([*_CLIP_COLUMNS, *(split.name for split in result.splits)])
    for index, clip in enumerate(result.clips):
        quality = "" if clip.tracking_quality is None else f"{clip.tracking_quality:.2f}"
        cells = [clip.id, result.classes[clip.label], clip.subject, quality]
        writer.writerow([*cells, *(role.get(index, "") for role in roles)])
    return text.getvalue()


def _digest_test_set(result: Result) -> str:
    clips = [(clip.id, clip.label, clip.subject) for clip in result.clips]
    splits = [(split.name, sorted(split.train), sorted(split.test)) for split in result.splits]
    return compute_digest(result.classes, clips, splits)


def _map_leaves(value: Any, convert: Callable[[Any], Any]) -> Any:
    if isinstance(value, dict):
        return {convert(key): _map_leaves(item, convert) for key, item in value.items()}
    if isinstance(value, list):
        return [_map_leaves(item, convert) for item in value]
    return convert(value)


def _round_floats(value: Any) -> Any:
    return _map_leaves(value, lambda x: float(f"{x:.4g}") if isinstance(x, float) else x)


def _remove_directories(value: Any) -> Any:
    """Reduce each absolute path in the JSON `value` to its file name."""

    def remove_directory(leaf: Any) -> Any:
        is_path = isinstance(leaf, str) and PurePath(leaf).is_absolute()
        return PurePath(leaf).name if is_path else leaf

    return _map_leaves(value, remove_directory)


def _to_file_name(name: str) -> str:
    return re.sub(r"^\.", "%2E", quote(name, safe=""))


def _write_json(path: Path, content: dict[str, Any]) -> None:
    _write_text(path, json.dumps(content, indent=1, ensure_ascii=False) + "\n")


def _write_text(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with open_atomic(path) as file:
        file.write(text.encode())
