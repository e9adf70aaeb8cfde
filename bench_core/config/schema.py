"""The schema of `registry.yaml`."""

import math
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    model_validator,
)

from bench_core.config.search import Search

MAX_COMBINATIONS = 1_000
MAX_SEEDS = 1_000


def _ensure_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _normalize_step(value: Any) -> Any:
    if isinstance(value, str):
        return {value: {}}
    if not isinstance(value, dict) or len(value) != 1:
        raise ValueError("expected a name, or one name with its options, as in `name: {option: 1}`")
    return {name: options or {} for name, options in value.items()}


def _check_combination_count(choices: dict[str, list[Any]]) -> dict[str, list[Any]]:
    size = math.prod(map(len, choices.values()))
    if size > MAX_COMBINATIONS:
        raise ValueError(f"that is {size:,} combinations; the limit is {MAX_COMBINATIONS:,}")
    return choices


StepSpec = Annotated[
    dict[str, dict[str, Any]],
    BeforeValidator(_normalize_step, json_schema_input_type=str | dict[str, dict[str, Any] | None]),
]
Steps = Annotated[
    list[StepSpec], BeforeValidator(_ensure_list, json_schema_input_type=list[StepSpec] | str)
]
Names = Annotated[list[str], BeforeValidator(_ensure_list, json_schema_input_type=list[str] | str)]
Choices = Annotated[
    dict[str, Annotated[list[Any], Field(min_length=1)]], AfterValidator(_check_combination_count)
]


class Spec(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_blank_keys(cls, content: Any) -> Any:
        """A key with nothing after it counts as absent. A preset's options may be null."""
        if not isinstance(content, dict):
            return content
        return {k: v for k, v in content.items() if v is not None or k not in cls.model_fields}


class MethodSpec(Spec):
    """Features, learners and a search grid."""

    description: str = ""
    extends: str | None = None
    """A method to start from. A step named again keeps the options that it had there."""
    features: Steps | None = None
    """Their vectors, or the frames of their sequences, are concatenated."""
    learners: Steps | None = None
    """Learner plugins, or scikit-learn classes by import path. Each feeds the next."""
    grid: Choices | None = None
    """Values of PLUGIN.OPTION to choose from by validation. A tie goes to the first listed."""
    set: dict[str, Any] = {}
    """Values of PLUGIN.OPTION to fix, which takes them out of the grid."""
    folds: Annotated[int, Field(ge=2)] | None = None
    """How many folds the training subjects are divided into for validation; 5 by default."""
    prefixes: bool | None = None
    """Train on the first 10%, 20% … 100% of each clip."""
    augment: Steps | None = None
    """Each adds one variant of every training clip."""
    search: Search | None = None
    """The selection metric, and ranges to sample with a trial budget."""
    ensemble: Steps | None = None
    """Methods whose scores are fused, in place of features and learners."""
    weights: Literal["equal", "validated"] | list[Annotated[float, Field(ge=0)]] | None = None
    """The members' weights; equal by default."""


class PresetSpec(Spec):
    """A plugin with some options filled in, under a name of its own. Other keys are options."""

    model_config = ConfigDict(extra="allow")

    use: str
    """The plugin's name."""
    description: str = ""


class DatasetSpec(PresetSpec):
    """A dataset plugin with some options filled in. Other keys are options."""

    path: str | None = None
    """The path of the data, relative to this file."""


class BenchmarkSpec(Spec):
    """Datasets × protocols × methods."""

    description: str = ""
    datasets: Names = []
    protocols: Names = []
    """By default, each dataset's own."""
    methods: Names = []
    set: dict[str, Any] = {}
    """As `--set` on the command line."""
    vary: Choices = {}
    """Like `set`, but each value becomes a run of its own."""
    early: bool = False
    """Also test on the first 10%, 20% … of each clip."""
    seeds: Annotated[int, Field(ge=1, le=MAX_SEEDS)] = 1
    robustness: bool | list[str] = False
    """Also test under every perturbation, or under those listed."""
    learning_curve: bool = False
    """Also train on nested subsets of the training subjects."""
    suite: bool = False
    """Skip the datasets that are not present, and end with the overall comparison."""
    include: Names = []
    """Other benchmarks to run as well."""


class PublishedResult(Spec):
    """A figure from the literature, shown beside the runs and kept out of the statistics."""

    dataset: str
    protocol: str
    method: str | None = None
    """The name of the method in a registry, if it has one."""
    name: str
    accuracy: Annotated[float, Field(ge=0, le=100)]
    """In percent, as printed."""
    source: str
    note: str = ""


class RegistrySpec(Spec):
    """An actionbench registry."""

    plugins: Names = []
    """Python files with plugins, relative to this file."""
    datasets: dict[str, DatasetSpec] = {}
    protocols: dict[str, PresetSpec] = {}
    methods: dict[str, MethodSpec] = {}
    benchmarks: dict[str, BenchmarkSpec] = {}
    published: list[PublishedResult] = []
