"""A method with every name resolved and every option validated."""

import math
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, Literal

from bench_core.config.search import Search, Space, sample_candidates
from bench_core.digest import compute_digest
from bench_core.errors import InputError, format_unknown_name
from bench_core.plugins.option_values import has_opaque_value, to_json_values
from bench_core.plugins.plugin_config import PluginConfig

GROUPS = ("features", "learners", "augment")
#: The option that the harness sets from the dataset, if it is left at None.
PERSON_COUNT_OPTION = "person_count"
#: Each sampled value of a feature's options needs its own descriptors, so there are few.
MAX_FEATURE_SAMPLES = 16

type EnsembleWeights = Literal["equal", "validated"] | Sequence[float]


@dataclass(frozen=True)
class FeatureCandidate:
    """The method's features under one choice of their searched options."""

    values: dict[str, Any]
    features: tuple[PluginConfig, ...]


@dataclass(frozen=True, eq=False)
class Method:
    """Features and learners, or else an ensemble of other methods. Option keys are LABEL.OPTION."""

    name: str
    features: tuple[PluginConfig, ...] = ()
    learners: tuple[PluginConfig, ...] = ()
    augment: tuple[PluginConfig, ...] = ()
    grid: dict[str, list[Any]] = field(default_factory=dict)
    search: Search = field(default_factory=Search)
    folds: int = 5
    prefixes: bool = False
    members: tuple[Method, ...] = ()
    weights: EnsembleWeights = "equal"

    @property
    def steps(self) -> tuple[PluginConfig, ...]:
        """Every plugin, those of the members included."""
        member_steps = tuple(step for member in self.members for step in member.steps)
        return self.features + self.learners + self.augment + member_steps

    @property
    def needs(self) -> set[str]:
        own_needs = {need for step in self.features for need in step.tags.needs}
        return own_needs.union(*(member.needs for member in self.members))

    @property
    def stages(self) -> list[tuple[PluginConfig, ...]]:
        """The learners in groups: each classifier with the transformers just before it."""
        ends = [i + 1 for i, step in enumerate(self.learners) if hasattr(step.cls, "predict")]
        return [self.learners[start:end] for start, end in zip([0, *ends], ends, strict=False)]

    @property
    def needs_validation(self) -> bool:
        """Whether training needs folds, to choose values or to feed a later learner."""
        if self.members:
            return self.weights == "validated" or any(m.needs_validation for m in self.members)
        return bool(self.grid or self.search.space) or len(self.stages) > 1

    @cached_property
    def feature_candidates(self) -> list[FeatureCandidate]:
        """Every choice of the features' options that the search tries, in order of preference."""
        points = list(self.iter_candidates(self.features))
        if self.is_sampled(self.features):
            trials = self.search.trials
            count = math.isqrt(trials) + 1 if self.is_sampled(self.learners) else trials
            count = min(count, trials, MAX_FEATURE_SAMPLES)
            points = sample_candidates(self.get_space(self.features), count, seed=0)
        return [FeatureCandidate(values, self.with_options(values).features) for values in points]

    @cached_property
    def feature_variants(self) -> list[PluginConfig]:
        """The distinct features among `feature_candidates`."""
        steps = (step for candidate in self.feature_candidates for step in candidate.features)
        return list({step.compute_key(): step for step in steps}.values())

    @cached_property
    def code_fingerprint(self) -> str:
        """Covers the code of every plugin, and of whatever a searched value names."""
        choices = self.get_space(self.steps).items()
        searched = [
            step.code.fingerprint
            for key, values in choices
            if isinstance(values, Sequence) and not has_opaque_value(values)
            for value in values
            if isinstance(value, str) and ":" in value
            for step in self.with_options({key: value}).steps
        ]
        is_opaque = has_opaque_value([v for _, v in choices if isinstance(v, Sequence)])
        return compute_digest(
            [step.code.fingerprint for step in self.features + self.learners + self.augment],
            [member.code_fingerprint for member in self.members],
            searched,
            is_opaque and uuid.uuid4().hex,
        )

    def has_option_key(self, key: str) -> bool:
        """Return whether the key's label is that of one of this method's plugins."""
        return any(get_key_label(key) == step.label for step in self.steps)

    def with_options(self, values: Mapping[str, Any], directory: Path | None = None) -> Method:
        """Return this method with options fixed by key, and removed from the search."""
        method = self
        for key, value in values.items():
            if not self.has_option_key(key):
                labels = {step.label for step in self.steps}
                raise InputError(format_unknown_name("plugin", get_key_label(key), labels))
            groups: dict[str, Any] = {
                group: tuple(
                    step.with_options({get_key_option(key): value}, directory)
                    if self._owns_key(step, key)
                    else step
                    for step in getattr(method, group)
                )
                for group in GROUPS
            }
            members = tuple(
                member.with_options({key: value}, directory)
                if member.has_option_key(key)
                else member
                for member in method.members
            )
            method = replace(method, members=members, **groups).without_search({shorten_key(key)})
        return method

    def without_search(self, keys: set[str]) -> Method:
        """Return this method with `keys` removed from the grid and the search space."""
        space = {key: values for key, values in self.search.space.items() if key not in keys}
        grid = {key: values for key, values in self.grid.items() if key not in keys}
        return replace(self, grid=grid, search=self.search.model_copy(update={"space": space}))

    def with_person_count(self, count: int) -> Method:
        """Return this method with every `person_count` option that is None set to `count`."""
        changes: dict[str, Any] = {
            group: tuple(
                step.with_options({PERSON_COUNT_OPTION: count})
                if step.options.get(PERSON_COUNT_OPTION, count) is None
                else step
                for step in getattr(self, group)
            )
            for group in GROUPS
        }
        members = tuple(member.with_person_count(count) for member in self.members)
        return replace(self, members=members, **changes)

    def get_space(self, steps: Sequence[PluginConfig]) -> Space:
        """Return the grid's lists and the search's ranges for the options of `steps`."""
        return {
            key: choices
            for key, choices in sorted({**self.grid, **self.search.space}.items())
            if any(self._owns_key(step, key) for step in steps)
        }

    def is_sampled(self, steps: Sequence[PluginConfig]) -> bool:
        """Return whether Optuna samples the options of `steps`, as opposed to a full grid."""
        return not self.get_space(steps).keys().isdisjoint(self.search.space)

    def iter_candidates(self, steps: Sequence[PluginConfig]) -> Iterator[dict[str, Any]]:
        """Yield the grid's combinations for `steps`, in order of preference."""
        keys = [key for key in self.get_space(steps) if key in self.grid]
        for values in product(*(self.grid[key] for key in keys)):
            yield dict(zip(keys, values, strict=True))

    def check_structure(self) -> None:
        """Raise `InputError` if the method's parts do not fit together."""
        if self.members:
            self._check_ensemble()
            return
        if self.weights != "equal":
            raise InputError("weights needs an ensemble")
        if not self.features or not self.learners:
            raise InputError("a method needs at least one feature and one learner")
        if not hasattr(self.learners[-1].cls, "predict"):
            raise InputError(f"the last learner, {self.learners[-1].label}, is not a classifier")
        learner = self.learners[0]
        for step in self.features:
            if step.tags.yields != learner.tags.takes:
                raise InputError(
                    f"{step.label} yields a {step.tags.yields}, "
                    f"but {learner.label} takes a {learner.tags.takes}"
                )
        if self.get_space(self.augment):
            raise InputError("an augmentation's options cannot be in the grid; use `vary`")

    def get_config(self) -> dict[str, Any]:
        """Return the method as JSON in the form of `registry.yaml`, with every option's value."""
        if self.members:
            members = [{member.name: member.get_config()} for member in self.members]
            return {"ensemble": members, "weights": to_json_values(self.weights)}
        groups = {g: [{step.name: step.get_config()} for step in getattr(self, g)] for g in GROUPS}
        grid = to_json_values(dict(sorted(self.grid.items())))
        config = groups | {"grid": grid, "folds": self.folds, "prefixes": self.prefixes}
        if self.search != Search():
            config["search"] = to_json_values(self.search.model_dump())
        return config

    def _check_ensemble(self) -> None:
        if self.features or self.learners or self.augment or self.get_space(self.steps):
            raise InputError("an ensemble has no features, learners or search; its members do")
        if len(self.members) < 2:
            raise InputError(f"an ensemble needs at least 2 members, got {len(self.members)}")
        if not isinstance(self.weights, str) and (
            len(self.weights) != len(self.members) or not any(self.weights)
        ):
            raise InputError(
                f"weights must be {len(self.members)} numbers, not all 0, got {self.weights}"
            )

    def _owns_key(self, step: PluginConfig, key: str) -> bool:
        """A feature and a learner may share a label; the key belongs to the one with the option."""
        label, option = get_key_label(key), get_key_option(key)
        return step.label == label and (
            option in step.options
            or all(option not in other.options for other in self.steps if other.label == label)
        )


def get_key_label(key: str) -> str:
    """Return "SVC" for "sklearn.svm.SVC.C"."""
    return key.rpartition(".")[0].rpartition(".")[2]


def get_key_option(key: str) -> str:
    """Return "C" for "sklearn.svm.SVC.C"."""
    return key.rpartition(".")[2]


def shorten_key(key: str) -> str:
    """Return "SVC.C" for "sklearn.svm.SVC.C"."""
    return f"{get_key_label(key)}.{get_key_option(key)}"


def drop_person_counts(config: Any) -> Any:
    """Return `config` without `person_count`, which follows from the dataset, at any depth."""
    if isinstance(config, dict):
        return {k: drop_person_counts(v) for k, v in config.items() if k != PERSON_COUNT_OPTION}
    return list(map(drop_person_counts, config)) if isinstance(config, list) else config
