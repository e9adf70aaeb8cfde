"""A method's search settings: the selection metric, and ranges that Optuna samples."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

MAX_TRIALS = 1_000
# A discrete space repeats points, and may have fewer than were requested.
_MAX_DRAWS_PER_CANDIDATE = 5

type SelectionMetric = Literal["accuracy", "mean_class_accuracy", "macro_f1", "log_loss"]


class Range(BaseModel):
    """Numbers from `low` to `high`, both included; integers if both are integers."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)

    low: int | float
    high: int | float
    log: bool = False
    """Sample uniformly in the logarithm."""
    step: Annotated[int | float, Field(gt=0)] | None = None

    @model_validator(mode="after")
    def _check_bounds(self) -> Self:
        if self.low >= self.high:
            raise ValueError(f"low must be below high, got {self.low} and {self.high}")
        if self.log and (self.low <= 0 or self.step):
            raise ValueError(f"log needs low > 0 and no step, got {self.low} and {self.step}")
        return self

    @property
    def is_integer(self) -> bool:
        return all(isinstance(value, int) for value in (self.low, self.high, self.step or 1))


type Space = Mapping[str, Range | Sequence[Any]]


class Search(BaseModel):
    """How options are chosen by validation."""

    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)

    space: dict[str, Range | Annotated[list[Any], Field(min_length=1)]] = {}
    """A range or a list for each PLUGIN.OPTION. Optuna samples these, and the grid's lists."""
    trials: Annotated[int, Field(ge=1, le=MAX_TRIALS)] = 20
    """How many candidates are sampled for each classifier of the method."""
    metric: SelectionMetric = "accuracy"
    """What the chosen candidate is best at."""


def sample_candidates(
    space: Space, count: int, seed: int, evaluate: Callable[[dict[str, Any]], float] | None = None
) -> list[dict[str, Any]]:
    """Return up to `count` distinct points of `space`.

    With `evaluate`, which is called once on each point and returns a score to maximise, Optuna's
    TPE sampler adapts to the scores. Without it, the points are random.
    """
    import optuna

    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    try:
        sampler = (
            optuna.samplers.TPESampler(seed=seed, n_startup_trials=min(10, max(count // 3, 1)))
            if evaluate
            else optuna.samplers.RandomSampler(seed)
        )
        study = optuna.create_study(direction="maximize", sampler=sampler)
        candidates: list[dict[str, Any]] = []
        scores: dict[str, float] = {}
        for _ in range(_MAX_DRAWS_PER_CANDIDATE * count):
            if len(candidates) == count:
                break
            trial = study.ask()
            values = {key: _suggest_value(trial, key, space[key]) for key in sorted(space)}
            if (point := repr(trial.params)) not in scores:
                candidates.append(values)
                scores[point] = evaluate(values) if evaluate else 0.0
            study.tell(trial, scores[point])
        return candidates
    finally:
        optuna.logging.set_verbosity(verbosity)


def _suggest_value(trial: Any, key: str, choices: Range | Sequence[Any]) -> Any:
    if not isinstance(choices, Range):  # by index, as Optuna's categories must be scalars
        return choices[trial.suggest_categorical(key, list(range(len(choices))))]
    if choices.is_integer:
        step = choices.step or 1
        return trial.suggest_int(key, choices.low, choices.high, step=step, log=choices.log)
    return trial.suggest_float(key, choices.low, choices.high, step=choices.step, log=choices.log)
