"""Flattens run configurations, and finds the options that differ between runs."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

_STEP_GROUPS = ("features", "learners", "augment")
#: These add test conditions to a run, and do not change its model.
_TEST_CONDITION_KEYS = ("early", "robustness", "learning_curve")


def flatten_config(config: Mapping[str, Any]) -> dict[str, Any]:
    """Flatten a run's nested configuration into dotted keys.

    Parameters
    ----------
    config : mapping
        `Result.config`.

    Returns
    -------
    dict
        JSON values under these keys:

        - `dataset.OPTION` and `protocol.OPTION`;
        - `features`, `learners` and `augment`: the step names joined by ", ", or None;
        - `STEP.OPTION`, and `STEP/2.OPTION` for the second step with the same name;
        - `grid.KEY` for a searched option, whose unused default is omitted;
        - every other key of the configuration and of its method, unchanged.
    """
    remaining = dict(config)
    method = dict(remaining.pop("method", {}))
    grid = method.pop("grid", {})
    flat: dict[str, Any] = {}
    for role in ("dataset", "protocol"):
        for options in remaining.pop(role, {}).values():
            flat |= {f"{role}.{option}": value for option, value in options.items()}
    occurrences: Counter[str] = Counter()
    for group in _STEP_GROUPS:
        if group not in method:
            continue
        steps = [item for step in method.pop(group) for item in step.items()]
        flat[group] = ", ".join(name for name, _ in steps) or None
        for name, options in steps:
            occurrences[name] += 1
            prefix = name if occurrences[name] == 1 else f"{name}/{occurrences[name]}"
            flat |= {
                f"{prefix}.{option}": value
                for option, value in options.items()
                if f"{name.rpartition('.')[2]}.{option}" not in grid
            }
    return flat | {f"grid.{key}": values for key, values in grid.items()} | method | remaining


def get_option_texts(config: Mapping[str, Any]) -> dict[str, str]:
    """Return the options that determine clean whole-clip predictions, as text, by `--set` key."""
    texts = {}
    for key, value in flatten_config(config).items():
        text = value if isinstance(value, str) else json.dumps(value)
        if key.startswith("grid."):
            text = f"best of {text}"
        if key not in _TEST_CONDITION_KEYS:
            texts[".".join(key.split(".")[-2:])] = text
    return texts


def get_base_name(name: str) -> str:
    """Return `name` without the options or the subset that a run appended to it."""
    return re.split(r" \(|@", name)[0]


def find_differing_keys(option_sets: Sequence[Mapping[str, str]]) -> list[str]:
    """Return the keys that have several values among the `option_sets` that contain them."""
    values_by_key = defaultdict(set)
    for options in option_sets:
        for key, value in options.items():
            values_by_key[key].add(value)
    return [key for key, values in values_by_key.items() if len(values) > 1]
