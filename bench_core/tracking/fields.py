"""The params, tags and dataset input of a result's MLflow run."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

from bench_core.analysis.config_diff import flatten_config
from bench_core.api.protocol import natural_order
from bench_core.digest import compute_digest
from bench_core.results import Result

#: Holds `Result.key`. Only runs with this tag are results.
KEY_TAG = "actionbench.key"
_MAX_NAME_LENGTH = 200
_MAX_VALUE_LENGTH = 5_000


def sanitize_name(name: str, max_length: int = _MAX_NAME_LENGTH) -> str:
    """Return a valid segment of an MLflow key. A digest keeps altered names distinct."""
    valid = re.sub(r"[^\w .-]|\.(?=\.)|^\.|[ .]$", "_", name)[:max_length]
    return name if valid == name else f"{valid}-{compute_digest(name)[:8]}"


def format_fields(values: Mapping[str, Any]) -> dict[str, str]:
    """Return params or tags with valid keys and text values, without those that are None."""
    return {
        _sanitize_key(key): _format_value(value)
        for key, value in values.items()
        if value is not None
    }


def build_params(result: Result) -> dict[str, str]:
    """Return the run's options. Those that the search chose are present once it has trials."""
    dropped_ids = {clip_id for split in result.splits for clip_id in split.dropped}
    params = {
        "dataset": result.dataset,
        "protocol": result.protocol,
        "method": result.method,
        "splits": len(result.splits),
        "clips": len(result.clips),
        "clips_left_out": len(result.excluded.keys() | dropped_ids),
        **flatten_config(result.config),
        **{f"chosen.{key}": value for key, value in _get_most_common_choice(result).items()},
    }
    if len(result.splits) == 1:
        (split,) = result.splits
        for subset, indices in (("train", split.train), ("test", split.test)):
            subjects = natural_order(result.clips[index].subject for index in indices)
            params[f"{subset}_subjects"] = ", ".join(subjects)
    return format_fields(params)


def build_tags(result: Result) -> dict[str, str]:
    """Return the run's provenance and status."""
    return format_fields(
        {
            KEY_TAG: result.key,
            "benchmark": result.benchmark,
            "data_fingerprint": result.data_fingerprint,
            "depth_fingerprint": result.depth_fingerprint,
            "synthetic": result.synthetic,
            "imported": result.imported,
            "converged": result.converged if result.outcomes else None,
            "device": result.cost and result.cost.device,
            "error": result.error and result.error.partition("\n")[0],
            **{f"version.{name}": version for name, version in result.versions.items()},
        }
    )


def build_dataset_input(result: Result) -> dict[str, str]:
    """Return the keyword arguments of `mlflow.entities.Dataset`. They hold no data and no path."""
    profile = {
        "num_rows": len(result.clips),
        "class_count": len(result.classes),
        "subject_count": len({clip.subject for clip in result.clips}),
    }
    return {
        "name": result.dataset[:_MAX_NAME_LENGTH],
        "digest": result.data_fingerprint[:8],
        "source_type": "code",
        "source": json.dumps({"tags": {"actionbench.dataset": result.dataset}}),
        "profile": json.dumps(profile),
    }


def _get_most_common_choice(result: Result) -> dict[str, Any]:
    choices = Counter(json.dumps(trial.chosen, sort_keys=True) for trial in result.outcomes)
    return json.loads(choices.most_common(1)[0][0]) if choices else {}


def _sanitize_key(key: str) -> str:
    """Like `sanitize_name`, but keep the "/" in the `STEP/2.OPTION` key of a repeated step."""
    is_repeated_step = re.fullmatch(r"[\w-]+(\.[\w-]+)*/\d+\.\w+", key)
    return key if is_repeated_step and len(key) <= _MAX_NAME_LENGTH else sanitize_name(key)


def _format_value(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text[:_MAX_VALUE_LENGTH]
