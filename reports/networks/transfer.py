"""Moves the trainings of networks to a GPU machine, and their scores into precomputed results.

    python -m reports.networks.transfer export JOB_DIRECTORY --method ctr-gcn-4s
    python -m reports.networks.train SCORE_DIRECTORY JOB_DIRECTORY/*.json  # on the GPU machine
    python -m reports.networks.transfer import SCORE_DIRECTORY --method ctr-gcn-4s

A trial is named after its config, seed and data, so scores of an outdated export are not imported.
No job holds a test label.
"""

import argparse
import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

import bench_plugins
from bench_core.config import load_registry
from bench_core.config.jobs import Request, make_jobs
from bench_core.descriptors.encoder import set_random_state
from bench_core.descriptors.extractor import DescriptorExtractor, DescriptorRequest
from bench_core.descriptors.variants import FULL_CLIP
from bench_core.digest import compute_digest
from bench_core.evaluation.plan import MethodPlan
from bench_core.evaluation.preparation import PreparedJob, prepare_jobs
from bench_core.evaluation.result_builder import build_base_result, build_result
from bench_core.evaluation.rounds import Round, TrialSpec
from bench_core.evaluation.runner import PlanResult
from bench_core.evaluation.trial_output import TrialOutput
from bench_core.evaluation.worker_state import WorkerState
from bench_core.results import ModelCost, TrialResult
from bench_core.storage.cache import Cache
from bench_core.storage.workspace import Workspace
from bench_core.workflows.pool import start_pool
from bench_core.workflows.precompute import export_results
from reports.networks.job_files import name_clips, write_clips

PRECOMPUTED_DIRECTORY = Path(bench_plugins.__file__).with_name("precomputed")


def load_clips(plan: MethodPlan, extractor: DescriptorExtractor) -> list[np.ndarray]:
    """Return the descriptor of every clip, from the method's one feature."""
    (feature,) = plan.method.features
    keys = plan.clips.descriptor_keys.get_keys(feature, FULL_CLIP)
    request = DescriptorRequest(feature, FULL_CLIP, frozenset(range(len(keys))))
    if failures := extractor.extract_missing([request], False):
        raise SystemExit(f"{feature.name} failed: {next(iter(failures.values()))}")
    return list(WorkerState(extractor.cache).get_descriptors(keys))


def describe_trial(spec: TrialSpec, clips: list[np.ndarray], clips_name: str) -> dict[str, Any]:
    """Return, as JSON values, what the method's learner would give the trainer."""
    method, table, train = spec.plan.method, spec.plan.clips, list(spec.split.train)
    (step,) = method.learners
    learner = set_random_state(step.build_plugin(), spec.seed)
    labels = np.unique(table.labels[train], return_inverse=True)[1]
    X = [clips[index] for index in train]
    config, data = learner.plan_training(X, labels, table.joints, table.bones, None, None)
    if method.augment or method.needs_validation or len(data.validation_indices):
        raise SystemExit(f"{method.name} must have no augment, grid or early_stopping")
    module_class = learner.load_module_class()
    trial = {
        "module": f"{module_class.__module__}:{module_class.__qualname__}",
        "config": asdict(config),
        "shape": asdict(data.shape),
        "trainer_seed": learner.derive_seed(),
        "train": train,
        "labels": labels.tolist(),
    }
    return {"name": f"{method.name}.{compute_digest(trial, clips_name)[:16]}"} | trial


def read_output(path: Path, spec: TrialSpec) -> TrialOutput:
    """Read what `reports.networks.train` wrote for a trial."""
    table, file = spec.plan.clips, np.load(path)
    scores = np.zeros((1, len(spec.split.test), len(table.classes)), np.float32)
    scores[0][:, np.unique(table.labels[spec.split.train])] = file["scores"][spec.split.test]
    summary = json.loads(file["summary"].item())
    result = TrialResult(split=spec.split.name, seed=spec.seed, predicted={}, **summary["trial"])
    cost = ModelCost(**summary["cost"])
    return TrialOutput(result, scores.argmax(axis=2), scores, "probability", cost=cost)


def iter_leaf_trials(
    plan: MethodPlan, extractor: DescriptorExtractor
) -> Iterator[tuple[MethodPlan, list[np.ndarray], dict[TrialSpec, dict[str, Any]]]]:
    """Yield the method, or each member of an ensemble, with its clips and its trials."""
    for leaf in plan.leaves:
        clips = load_clips(leaf, extractor)
        clips_name = name_clips(clips)
        specs = [Round.from_plan(leaf, *item).main for item in leaf.iter_rounds()]
        yield leaf, clips, {spec: describe_trial(spec, clips, clips_name) for spec in specs}


def export_plan(
    job: PreparedJob, plan: MethodPlan, extractor: DescriptorExtractor, directory: Path
) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for leaf, clips, trials in iter_leaf_trials(plan, extractor):
        content = {"clips": write_clips(directory, clips), "trials": list(trials.values())}
        path = directory / f"{leaf.method.name}.{job.job.source.name}.json"
        path.write_text(json.dumps(content))


def import_plan(
    job: PreparedJob, plan: MethodPlan, extractor: DescriptorExtractor, directory: Path
) -> None:
    title = f"{job.job.source.name}, {job.job.protocol_name}, {plan.method.name}"
    outputs = {}
    for _, _, trials in iter_leaf_trials(plan, extractor):
        for spec, trial in trials.items():
            if not (path := directory / f"{trial['name']}.npz").exists():
                print(f"{title}: skipped, as there is no {path}")
                return
            outputs[spec.key] = read_output(path, spec)
    rounds = [Round.from_plan(plan, *item).build_output(outputs) for item in plan.iter_rounds()]
    outcome = PlanResult(plan, rounds, extractor.compute_cost(plan.requests))
    result = build_result(build_base_result(job), job.clips, plan, outcome)
    export_results([result], PRECOMPUTED_DIRECTORY)
    print(f"{title}: {result.accuracy:.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("command", choices=["export", "import"])
    parser.add_argument("directory", type=Path)
    parser.add_argument("--method", action="append", required=True)
    parser.add_argument("--dataset", help="by default, all of the standard suite")
    parser.add_argument("--protocol")
    arguments = parser.parse_args()
    registry, cache = load_registry(None), Cache(Workspace.from_path().cache)
    request = Request("standard", arguments.dataset, arguments.protocol, arguments.method)
    transfer_plan = export_plan if arguments.command == "export" else import_plan
    with start_pool(registry, jobs=0) as pool:
        for job in prepare_jobs(registry, make_jobs(registry, request), cache, pool):
            extractor = DescriptorExtractor(job.clips, job.clip_table.descriptor_keys, pool, False)
            for plan in job.make_plans():
                transfer_plan(job, plan, extractor, arguments.directory)


if __name__ == "__main__":
    main()
