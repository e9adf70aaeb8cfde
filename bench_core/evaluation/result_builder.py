"""Builds the stored result of a plan."""

import importlib.metadata
import platform
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from bench_core.config.method import drop_person_counts
from bench_core.data.file_digests import compute_file_digests
from bench_core.data.loader import DatasetIndex
from bench_core.digest import compute_digest
from bench_core.evaluation.plan import MethodPlan
from bench_core.evaluation.preparation import PreparedJob
from bench_core.evaluation.runner import PlanResult
from bench_core.plugins.inputs import merge_inputs
from bench_core.results import FULL_LENGTH, ClipInfo, PerturbationInfo, Result, Weights

_RECORDED_PACKAGES = ("actionbench", "numpy", "scipy", "scikit-learn", "numba", "mlflow")


def build_base_result(prepared: PreparedJob) -> Result:
    """Return what every result of the job shares: the data and the splits, with no method."""
    job, index = prepared.job, prepared.clips
    return Result(
        dataset=job.source.name,
        protocol=job.protocol_name,
        method="",
        benchmark=job.benchmark,
        synthetic=index.dataset.synthetic,
        config={
            "dataset": {job.source.plugin.name: job.source.plugin.get_config()},
            "protocol": {job.protocol.name: job.protocol.get_config()},
            "subset": job.source.subset,
        }
        | ({"only_classes": list(job.source.only_classes)} if job.source.only_classes else {}),
        classes=list(index.listing.classes),
        clips=[
            ClipInfo(id=record.id, label=label, subject=record.subject, tracking_quality=quality)
            for record, label, quality in zip(
                index.records, index.labels, index.tracking_quality, strict=True
            )
        ],
        splits=list(prepared.splits),
        subject_unit=index.listing.subject_unit,
        population=index.dataset.population or job.source.name.partition(" (")[0],
        protocol_note=job.protocol.build_plugin().note,
        excluded=dict(index.listing.excluded),
        repairs=index.repairs,
        data_fingerprint=index.fingerprint,
        versions=_get_versions(),
        joints=list(index.joints),
    )


def build_result(
    base: Result, index: DatasetIndex, plan: MethodPlan, outcome: PlanResult | None = None
) -> Result:
    """Return the plan's result. Without `outcome` it has its key, but no predictions."""
    method = plan.method
    config = {
        "method": method.get_config(),
        "seeds": len(plan.seeds),
        "early": any(condition.observed < FULL_LENGTH for condition in plan.conditions),
    }
    if plan.perturbations:
        config["robustness"] = {step.name: step.get_config() for step in plan.perturbations}
    if plan.subject_counts:
        config["learning_curve"] = list(plan.subject_counts)
    keys, uses_depth = plan.clips.descriptor_keys, "depth" in method.needs
    libraries = {name: v for step in method.steps for name, v in step.code.versions.items()}
    libraries.pop("sklearn", None)
    fields: dict[str, Any] = {
        "method": method.name,
        "config": base.config | config,
        "code_fingerprint": compute_digest(
            plan.code_fingerprint, keys.skeleton_digests, uses_depth and keys.depth_digests
        ),
        "depth_fingerprint": _compute_depth_fingerprint(index) if uses_depth else None,
        "versions": base.versions | libraries,
        "perturbations": {
            step.name: PerturbationInfo(unit=step.tags.unit, strengths=list(step.tags.strengths))
            for step in plan.perturbations
        },
    }
    if outcome and outcome.failure:
        fields["error"] = str(outcome.failure)
    elif outcome:
        fields |= _get_outcome_fields(outcome, base)
    fields["method_fingerprint"] = compute_digest(
        drop_person_counts(config["method"]), method.code_fingerprint, fields.get("inputs", {})
    )
    return base.model_copy(update=fields)


def _get_outcome_fields(outcome: PlanResult, base: Result) -> dict[str, Any]:
    extraction, first = outcome.extraction, outcome.outputs[0]
    assert extraction is not None
    cost = first.cost
    if cost and cost.latency_seconds is not None:
        describe_seconds = sum(extraction.latencies.get(key, 0) for key in first.feature_keys)
        cost = cost.model_copy(update={"latency_seconds": cost.latency_seconds + describe_seconds})
    return {
        "outcomes": [output.result for output in outcome.outputs],
        "weights": _average_weights([o.weights for o in outcome.outputs if o.weights]),
        "cost": cost,
        "inputs": merge_inputs(output.inputs for output in outcome.outputs),
        "describe_seconds": extraction.seconds,
        "repairs": dict(Counter(base.repairs) + extraction.repairs),
    }


@cache
def _get_versions() -> dict[str, str]:
    packages = {name: importlib.metadata.version(name) for name in _RECORDED_PACKAGES}
    return {"python": platform.python_version()} | packages


def _compute_depth_fingerprint(index: DatasetIndex) -> str:
    files = [file for record in index.records for file in record.depth_files]
    digests = compute_file_digests(files, index.cache.get_section("files"), index.ignore_cache)
    return compute_digest([digests[file] for file in files])


def _average_weights(weights: Sequence[Weights]) -> Weights | None:
    """Return the mean over trials; for each class, over the trials that trained on it."""
    if len({(*item.parts, *item.modalities) for item in weights}) != 1:
        return None
    values = np.array([item.values for item in weights])
    trial_counts = np.maximum(values.any(axis=(2, 3)).sum(axis=0), 1)
    mean = values.sum(axis=0) / trial_counts[:, None, None]
    return weights[0].model_copy(update={"values": mean.round(6).tolist()})
