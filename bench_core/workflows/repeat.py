"""Repeats a run from nothing but its record in MLflow, and the data."""

import json
import logging
from collections.abc import Sequence

from bench_core.api.dataset import Record
from bench_core.api.protocol import Protocol, Split
from bench_core.config import Registry
from bench_core.config.jobs import Job, Request
from bench_core.config.resolve import resolve_inline_method
from bench_core.data.loader import DatasetIndex
from bench_core.errors import InputError, format_list
from bench_core.plugins.option_values import PLACEHOLDER_PREFIX
from bench_core.plugins.plugin_config import PluginConfig
from bench_core.results import Result
from bench_core.workflows.run_source import restore_source

logger = logging.getLogger(__name__)


def rebuild_job(registry: Registry, original: Result, request: Request) -> Job:
    """Return the job that made a run, from its own configuration and not from today's registry."""
    if original.imported:
        raise InputError("an imported run was trained elsewhere, so it cannot be repeated here")
    if request != Request(data=request.data):
        raise InputError("a repeat takes everything from the run; only --data may be added")
    config = original.config
    if PLACEHOLDER_PREFIX in json.dumps(config["method"]):
        raise InputError(
            f"an option of {original.method} was an object in memory, which the run does not hold; "
            "call run again with force=True"
        )
    source = restore_source(registry, original, request.data)
    code = source.plugin.code
    ((protocol_name, protocol_options),) = config["protocol"].items()
    replay = _make_replay_protocol(original)
    return Job(
        source,
        original.protocol,
        PluginConfig(protocol_name, replay, protocol_options, code, code),
        [resolve_inline_method(registry, original.method, config["method"])],
        config["early"],
        config["seeds"],
        [
            PluginConfig.from_class(name, registry.plugins.get("perturbation", name).cls, options)
            for name, options in config.get("robustness", {}).items()
        ],
        "learning_curve" in config,
        original.benchmark,
    )


def check_same_data(original: Result, index: DatasetIndex) -> None:
    if index.fingerprint != original.data_fingerprint:
        raise InputError("the clips, labels or skeletons here are not those that the run used")


def check_repeat(original: Result, result: Result) -> bool:
    """Log whether the predictions agree, and return whether the original run stands for both."""
    if result.error:
        return False

    def list_predictions(run: Result) -> list[object]:
        return [(t.predicted, t.perturbed, t.by_subject_count) for t in run.outcomes]

    if list_predictions(result) == list_predictions(original):
        logger.info("The predictions are the same as those of run %s.", original.run_id)
        return (result.key, result.inputs) == (original.key, original.inputs)
    changes = [
        name
        for old, new in ((original.versions, result.versions), (original.inputs, result.inputs))
        for name in old
        if new.get(name) != old[name]
    ]
    if result.code_fingerprint != original.code_fingerprint:
        changes.append("the code")
    if result.depth_fingerprint != original.depth_fingerprint:
        changes.append("the depth files")
    logger.warning(
        "The predictions differ from those of run %s. Changed since: %s.",
        original.run_id,
        format_list(changes, 10) or "nothing that is recorded",
    )
    return False


def _make_replay_protocol(original: Result) -> type[Protocol]:
    """Return a protocol that gives the run's own splits, whatever made them."""
    ids = [clip.id for clip in original.clips]

    class Replay(Protocol):
        note = original.protocol_note
        # If the run dropped no duplicate, it either had none or kept them on purpose.
        keeps_duplicates = not any(split.dropped for split in original.splits)

        def __init__(self, **_: object) -> None:
            pass

        def splits(self, records: Sequence[Record]) -> list[Split]:
            indices = {record.id: index for index, record in enumerate(records)}
            if missing := [name for name in ids if name not in indices]:
                raise InputError(
                    f"clips that the run used are missing here: {format_list(missing)}"
                )
            return [
                Split(
                    split.name,
                    [indices[ids[index]] for index in split.train],
                    [indices[name] for name in (*(ids[i] for i in split.test), *split.dropped)],
                )
                for split in original.splits
            ]

    return Replay
