"""A round is one split and seed of a plan. This lists its trials and combines their outputs."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bench_core.descriptors.variants import FULL_CLIP, ClipVariant
from bench_core.evaluation.fusion import fit_weights, fuse_scores, get_fused_kind
from bench_core.evaluation.plan import MethodPlan
from bench_core.evaluation.trial_output import TrialOutput
from bench_core.plugins.inputs import merge_inputs
from bench_core.results import ModelCost, SplitInfo, TrialResult


@dataclass(frozen=True, eq=False)
class TrialSpec:
    """One model of a plan. With no conditions it gives held-out scores of the training clips."""

    plan: MethodPlan
    split: SplitInfo
    seed: int
    conditions: Sequence[ClipVariant]

    @cached_property
    def key(self) -> str:
        return self.plan.compute_trial_key(self.split, self.seed, self.conditions)

    @cached_property
    def members(self) -> list[TrialSpec]:
        """For an ensemble, the trials that its members would run alone."""
        is_complete = tuple(self.conditions) == self.plan.conditions
        return [
            TrialSpec(
                member,
                self.split,
                self.seed if self.seed in member.seeds else 0,
                member.conditions if is_complete else self.conditions,
            )
            for member in self.plan.members
        ]

    @cached_property
    def validations(self) -> list[TrialSpec]:
        """The members' validation trials, if they set the weights."""
        is_validated = self.plan.method.weights == "validated"
        return [replace(member, conditions=()) for member in self.members if is_validated]

    def iter_leaves(self) -> Iterator[TrialSpec]:
        """Yield the trials that a worker must run for this one."""
        if not self.members:
            yield self
        for spec in (*self.members, *self.validations):
            yield from spec.iter_leaves()

    def get_output(self, outputs: Mapping[str, TrialOutput]) -> TrialOutput:
        """Return this trial's output, given those of its leaves by key."""
        return _fuse_outputs(self, outputs) if self.members else outputs[self.key]


@dataclass(frozen=True, eq=False)
class Round:
    main: TrialSpec
    #: The trials of the learning curve, by the number of training subjects.
    subsets: Mapping[int, TrialSpec]

    @classmethod
    def from_plan(cls, plan: MethodPlan, split: SplitInfo, seed: int) -> Round:
        main = TrialSpec(plan, split, seed, plan.conditions)
        subsets = {
            count: main
            if subset.train == split.train
            else TrialSpec(plan, subset, seed, [FULL_CLIP])
            for count, subset in plan.list_subsets(split).items()
        }
        return cls(main, subsets)

    @cached_property
    def leaves(self) -> dict[str, TrialSpec]:
        specs = (self.main, *self.subsets.values())
        return {leaf.key: leaf for spec in specs for leaf in spec.iter_leaves()}

    def build_output(self, outputs: Mapping[str, TrialOutput]) -> TrialOutput:
        """Return the main trial's output, with every prediction arranged in its `result`."""
        output = self.main.get_output(outputs)
        predicted: dict[int, list[int]] = {}
        perturbed: dict[str, dict[int, list[int]]] = {}
        for condition, labels in zip(self.main.conditions, output.predictions, strict=True):
            if condition.perturbation:
                by_severity = perturbed.setdefault(condition.perturbation.name, {})
                by_severity[condition.severity] = labels.tolist()
            else:
                predicted[condition.observed] = labels.tolist()
        scores, kind = output.scores[self.main.conditions.index(FULL_CLIP)], output.score_kind
        if output.probabilities is not None:
            scores, kind = output.probabilities, "probability"
        by_subject_count = {
            count: spec.get_output(outputs).predictions[spec.conditions.index(FULL_CLIP)].tolist()
            for count, spec in self.subsets.items()
        }
        update = {
            "split": self.main.split.name,
            "predicted": predicted,
            "perturbed": perturbed,
            "by_subject_count": by_subject_count,
            "scores": scores,
            "score_kind": kind,
        }
        return replace(output, result=output.result.model_copy(update=update))


def _fuse_outputs(spec: TrialSpec, outputs: Mapping[str, TrialOutput]) -> TrialOutput:
    members = [member.get_output(outputs) for member in spec.members]
    validations = [validation.get_output(outputs) for validation in spec.validations]
    kinds = [member.score_kind for member in members]
    weights = spec.plan.method.weights
    chosen = {
        f"{member.plan.method.name}/{key}": value
        for member, output in zip(spec.members, members, strict=True)
        for key, value in output.result.chosen.items()
    }
    scales = _get_scales(spec, members, outputs)
    if weights == "validated":
        held_out = [scale * v.scores[0] for scale, v in zip(scales, validations, strict=True)]
        weights = chosen["weights"] = fit_weights(
            held_out, kinds, spec.plan.clips.labels[spec.split.train]
        )
    fused = []
    for condition in spec.conditions or [FULL_CLIP]:
        scores = [
            scale * output.scores[member.conditions.index(condition) if spec.conditions else 0]
            for member, output, scale in zip(spec.members, members, scales, strict=True)
        ]
        fused.append(fuse_scores(scores, kinds, None if isinstance(weights, str) else weights))
    seconds: Counter[str] = Counter()
    for output in (*members, *validations):
        seconds.update(output.result.seconds)
    result = TrialResult(
        split=spec.split.name,
        seed=spec.seed,
        predicted={},
        chosen=chosen,
        unconverged=[message for output in members for message in output.result.unconverged],
        seconds=dict(seconds),
    )
    return TrialOutput(
        result,
        np.argmax(fused, axis=2),
        np.array(fused),
        get_fused_kind(kinds),
        cost=_add_costs([member.cost for member in members if member.cost]),
        feature_keys=[key for member in members for key in member.feature_keys],
        inputs=merge_inputs(member.inputs for member in members),
    )


def _get_scales(
    spec: TrialSpec, members: Sequence[TrialOutput], outputs: Mapping[str, TrialOutput]
) -> list[float]:
    """A validation trial fits no final model, so it takes the scale of the one that does."""
    if spec.conditions:
        return [member.score_scale for member in members]
    return [
        outputs[key].score_scale if not member.members and key in outputs else 1.0
        for member in spec.members
        for key in [replace(member, conditions=member.plan.conditions).key]
    ]


def _add_costs(costs: Sequence[ModelCost]) -> ModelCost | None:
    totals = {
        name: None if None in (values := [getattr(cost, name) for cost in costs]) else sum(values)
        for name in ModelCost.model_fields.keys() - {"device"}
    }
    devices = [cost.device for cost in costs if cost.device != "cpu"]
    return ModelCost(**totals, device=next(iter(devices), "cpu")) if costs else None
