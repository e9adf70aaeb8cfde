"""Trains one method, saves it, and optionally adds it to MLflow's model registry."""

import io
import logging
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bench_core.api.dataset import Dataset
from bench_core.api.protocol import Protocol
from bench_core.config import load_registry
from bench_core.config.jobs import Request, make_jobs
from bench_core.config.method import PERSON_COUNT_OPTION
from bench_core.errors import InputError, redact_credentials
from bench_core.evaluation.preparation import PreparedJob, prepare_jobs
from bench_core.evaluation.result_builder import build_base_result, build_result
from bench_core.evaluation.training import TrainedMethod, train_method
from bench_core.execution.failures import TaskError
from bench_core.execution.pool import Pool
from bench_core.inference.calibration import Calibration
from bench_core.inference.card import MAX_WINDOW, ModelCard, iter_steps
from bench_core.inference.model_file import SavedModel, decode_model, encode_model
from bench_core.inference.predictor import TrainedModel, converts_frames
from bench_core.inference.probe import ProbeInput, make_probe_input
from bench_core.inference.serialization import get_import_path
from bench_core.plugins.discovery import Plugins
from bench_core.storage.atomic import open_atomic
from bench_core.storage.cache import Cache
from bench_core.storage.workspace import Workspace
from bench_core.tracking import Tracker
from bench_core.tracking.model_registry import register_model, validate_model_name
from bench_core.workflows.pool import start_pool

logger = logging.getLogger(__name__)

_WINDOW_PERCENTILE = 90


class TrainingError(RuntimeError):
    """The method raised an exception or crashed."""


def train(
    method: str | Mapping[str, Any],
    output: str | Path,
    *,
    dataset: str | Dataset | None = None,
    protocol: str | Protocol | None = None,
    data: str | Path | None = None,
    subset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    window: int | None = None,
    overwrite: bool = False,
    calibrate: bool = True,
    register: str | None = None,
    registry: str | Path | None = None,
    workspace: str | Path | None = None,
    jobs: int | None = None,
) -> TrainedModel:
    """Train a method and save the model.

    Parameters
    ----------
    method : str or mapping
        A method's name, or its definition. Its features must be registered plugins.
    output : str or Path
        The file to write. An existing file is replaced only by a model that loads.
    protocol : str or Protocol, optional
        Train on this protocol's training set. By default, every clip trains.
    window : int, optional
        The number of frames that a stream classifies, from 1 to 1,000. By default, the 90th
        percentile of the training clips' lengths.
    overwrite : bool
        Whether `output` may exist.
    calibrate : bool
        Whether to fit probabilities to the scores of held-out subjects. For a method without a
        grid, this costs one more fit for each fold.
    register : str, optional
        Also log the model to MLflow, as a new version of the registered model of this name.
    dataset, data, subset, settings, registry, workspace, jobs
        As for `run`.

    Returns
    -------
    TrainedModel
        The model, as loaded from the saved bytes.

    Raises
    ------
    InputError
        If an argument or the data is invalid, or the fitted state cannot be saved.
    TrainingError
        If the method fails.
    """
    file = Path(output)
    _validate_arguments(file, overwrite, window, register)
    loaded_registry = load_registry(registry)
    plugins, workspace_paths = loaded_registry.plugins, Workspace.from_path(workspace)
    data_path = None if data is None else Path(data)
    request = Request(None, dataset, protocol, [method], data_path, subset, settings or {})
    (job,) = make_jobs(loaded_registry, request)
    for name, _ in iter_steps(job.methods[0].get_config(), "features"):
        plugins.get("feature", name)  # a saved model finds its features by name
    with start_pool(loaded_registry, jobs) as pool:
        cache, hold_out = Cache(workspace_paths.cache), protocol is not None
        (prepared,) = prepare_jobs(loaded_registry, [job], cache, pool, hold_out)
        if len(prepared.splits) > 1:
            raise InputError(
                f"protocol must have one split, but {job.protocol_name} has {len(prepared.splits)}"
            )
        try:
            content = _train_and_encode(prepared, pool, plugins, window, calibrate)
            model = TrainedModel(decode_model(io.BytesIO(content), plugins), loaded_registry)
        except TaskError as error:
            raise TrainingError(str(error)) from None
        except InputError as error:
            raise InputError(f"{job.methods[0].name} cannot be saved: {error}") from None
    with open_atomic(file) as stream:
        stream.write(content)
    if register is not None:
        model.registered_uri = _register_model(model, content, register, Tracker(workspace_paths))
    return model


def _validate_arguments(
    file: Path, overwrite: bool, window: int | None, register: str | None
) -> None:
    if file.is_dir() or not file.absolute().parent.is_dir():
        raise InputError(f"output must be a file in an existing directory, got {file}")
    if file.exists() and not overwrite:
        raise InputError(f"{file} exists; pass --overwrite to replace it")
    if window is not None and not 1 <= window <= MAX_WINDOW:
        raise InputError(f"window must be from 1 to {MAX_WINDOW:,} frames, got {window}")
    if register is not None:
        validate_model_name(register)


def _train_and_encode(
    prepared: PreparedJob, pool: Pool, plugins: Plugins, window: int | None, calibrate: bool
) -> bytes:
    index, train_indices, (method,) = prepared.clips, prepared.splits[0].train, prepared.job.methods
    card = _build_card(prepared, window)
    # With two people, the probe needs a clip in which both act.
    clips = (index.dataset.load(index.records[i]) for i in train_indices)
    template = next(clips)
    if card.person_count > 1 and not template.has_partner:
        template = next((clip for clip in clips if clip.has_partner), template)
    probe = make_probe_input(template, with_depth="depth" in method.needs)
    identifiers = {step.cls: get_import_path(step.cls) for step in method.steps}
    identifiers |= {cls: identifier for identifier, cls in plugins.saved_classes.items()}

    def fit_and_encode(calibrate: bool) -> bytes:
        finalize = partial(_encode_trained_method, card, probe, identifiers, calibrate)
        return train_method(prepared, pool, finalize, force_validation=calibrate)

    if not calibrate:
        return fit_and_encode(calibrate=False)
    try:
        if len({index.records[i].subject for i in train_indices}) > 1:
            return fit_and_encode(calibrate=True)
        reason = "there is only one training subject"
    except TaskError as error:  # a fold may have too few classes or clips for the learner
        if method.needs_validation:
            raise
        reason = f"fitting without some subjects failed with {str(error).splitlines()[0]}"
    content = fit_and_encode(calibrate=False)
    logger.warning("the model gives no probabilities, because %s", reason)
    return content


def _build_card(prepared: PreparedJob, window: int | None) -> ModelCard:
    """Return the card as far as it is determined before training."""
    index, train_indices, (plan,) = prepared.clips, prepared.splits[0].train, prepared.make_plans()
    planned = build_result(build_base_result(prepared), index, plan)
    lengths = [index.summaries[i].frames for i in train_indices]
    default_window = int(np.percentile(lengths, _WINDOW_PERCENTILE, method="higher"))
    person_counts = [step.options.get(PERSON_COUNT_OPTION) for step in plan.method.steps]
    return ModelCard(
        method=planned.method,
        config={},
        dataset=planned.config["dataset"],
        detected_options=dict(index.listing.detected_options),
        synthetic=planned.synthetic,
        classes=planned.classes,
        joints=planned.joints,
        bones=[(index.joints[parent], index.joints[child]) for parent, child in index.bones],
        planar=index.summaries[0].planar,
        person_count=max(count or 1 for count in person_counts),
        actor_rule="plausibility",
        frame_format="dataset" if converts_frames(index.source.plugin.cls) else "clip",
        window=window or min(default_window, MAX_WINDOW),
        training_clips=len(train_indices),
        validation_accuracy=None,
        versions=planned.versions,
    )


def _encode_trained_method(
    card: ModelCard,
    probe: ProbeInput,
    identifiers: Mapping[type, str],
    calibrate: bool,
    trained: TrainedMethod,
) -> bytes:
    """Runs in the worker, so that the fitted objects need not cross a process boundary."""
    for message in trained.unconverged:
        logger.warning(message)
    classes, calibration = trained.model.classes, None
    if calibrate and (held_out := trained.held_out):
        calibration = Calibration.from_held_out_scores(
            held_out.scores[:, classes],
            np.searchsorted(classes, held_out.labels),
            log_scores=held_out.kind == "probability",
        )
    fields = {
        "config": trained.method.get_config(),
        "classes": [card.classes[index] for index in classes],
        "validation_accuracy": trained.validation_accuracy,
    }
    model = SavedModel(card.model_copy(update=fields), trained.model, calibration)
    return encode_model(model, probe, identifiers)


def _register_model(model: TrainedModel, content: bytes, name: str, tracker: Tracker) -> str:
    from bench_core.inference.pyfunc import PyfuncModel  # imports pandas

    card, package = model.card, PyfuncModel(model).build_package(content)
    (dataset,) = card.dataset
    params = {"dataset": dataset} | card.model_dump(include={"method", "training_clips", "window"})
    accuracy = card.validation_accuracy
    metrics = {} if accuracy is None else {"validation_accuracy": accuracy}
    model_uri = register_model(tracker, name, package, params, metrics)
    logger.info("The model registry is at MLFLOW_TRACKING_URI=%s", redact_credentials(tracker.uri))
    return model_uri
