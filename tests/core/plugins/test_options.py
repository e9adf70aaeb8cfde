from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Protocol

import numpy as np
import pytest
from pydantic import Field
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.preprocessing import StandardScaler

import bench_core
from bench_core import CodeReference, InputError, load_reference
from bench_core.plugins.plugin_config import PluginConfig
from bench_core.plugins.references import check_stored_references
from bench_core.tracking import Tracker
from tests.core.toys import MeanPose, Toy

if TYPE_CHECKING:
    from decimal import Decimal


@dataclass
class Weighted(MeanPose):
    weights: np.ndarray | None = None

    def describe(self, clip):
        return super().describe(clip) * self.weights[len(self.weights) // 2]


class CheckerOnly:
    def __init__(
        self,
        centre: bool = True,
        size: Annotated[int, Field(gt=0)] = 1,
        other: Decimal | None = None,
    ):
        pass


@dataclass
class QuotedCheckerOnly:
    centre: "bool" = True
    size: "Annotated[int, Field(gt=0)]" = 1
    other: "Decimal | None" = None


class Callback(Protocol):
    def __call__(self): ...


class BoosterBase(ClassifierMixin, BaseEstimator):
    def __init__(self, depth: int = None, callback: Callback | None = None, **kwargs):  # noqa: RUF013
        self.depth, self.callback, self.kwargs = depth, callback, kwargs

    def get_params(self, deep=True):
        return {"depth": self.depth, "callback": self.callback} | self.kwargs


class Booster(BoosterBase):
    def __init__(self, *, objective: Callback | str = "log", **kwargs):
        self.objective = objective
        super().__init__(**kwargs)


class PlainKeywords:
    def __init__(self, **options):
        vars(self).update(options)


class RandomGuesser:
    def __init__(self, random_state=None):
        self.random = np.random.default_rng(random_state)
        self.random_state = random_state

    def fit(self, X, y):
        return self

    def predict(self, X):
        return self.random.integers(3, size=len(X))


@dataclass
class Referrer:
    module: CodeReference | type = ""


@pytest.mark.parametrize("size", [2_000, 20_000])
def test_array_options_are_keyed_by_content(workspace, size):
    ones, zero_inside = np.ones(size), np.ones(size)
    zero_inside[size // 2] = 0
    base = {"features": [Weighted(weights=ones)], "learners": ["sklearn.svm.SVC"]}
    methods = [base | {"name": "a"}, base | {"name": "b", "set": {"Weighted.weights": zero_inside}}]
    first, second = bench_core.run(dataset=Toy(), methods=methods, jobs=0).accuracy
    assert first > 0.5
    assert second == pytest.approx(1 / 3)


def test_opaque_options_never_share_key():
    config = PluginConfig.from_instance(Booster())
    first, second = (config.with_options({"callback": lambda: 0}) for _ in range(2))
    assert first.compute_key() != second.compute_key()


@pytest.mark.parametrize("cls", [CheckerOnly, QuotedCheckerOnly])
def test_checker_only_annotation_keeps_other_options_validated(cls):
    assert PluginConfig.from_class("p", cls, {"centre": "no"}).options["centre"] is False
    with pytest.raises(InputError, match="'size' cannot be 0"):
        PluginConfig.from_class("p", cls, {"size": 0})


def test_untyped_flag_reads_no_as_false():
    assert (
        PluginConfig.from_class("s", StandardScaler, {"with_std": "no"}).options["with_std"]
        is False
    )


def test_keyword_options_are_kept():
    from_object = PluginConfig.from_instance(Booster(depth=3, max_bin=7)).with_options({})
    from_yaml = PluginConfig.from_class("b", Booster, {"depth": 3, "max_bin": 7})
    for config in (from_object, from_yaml):
        assert config.build_plugin().get_params() == {"depth": 3, "callback": None, "max_bin": 7}
    assert from_yaml.compute_key() != from_yaml.with_options({"max_bin": 8}).compute_key()
    assert PluginConfig.from_instance(PlainKeywords(depth=3)).build_plugin().depth == 3


def test_plain_class_receives_each_seed(workspace):
    method = {"name": "guesser", "features": [MeanPose()], "learners": [RandomGuesser]}
    (run_id,) = bench_core.run(dataset=Toy(), methods=[method], seeds=3, jobs=0).run_id
    predictions = [trial.predicted[100] for trial in Tracker(workspace).get(run_id).outcomes]
    assert predictions == [np.random.default_rng(s).integers(3, size=18).tolist() for s in range(3)]


def test_code_reference_is_relative_to_directory_and_keyed_by_source(tmp_path):
    configs = []
    for value in (1, 2):
        (directory := tmp_path / str(value)).mkdir()
        (directory / "net.py").write_text(f"class Net:\n    value = {value}\n")
        configs.append(PluginConfig.from_class("r", Referrer, {"module": "net.py:Net"}, directory))
    loaded = [load_reference(config.with_options({}).build_plugin().module) for config in configs]
    assert [cls.value for cls in loaded] == [1, 2]
    assert configs[0].compute_key() != configs[1].compute_key()
    with pytest.raises(InputError, match="defines no 'Other'"):
        PluginConfig.from_class("r", Referrer, {"module": "net.py:Other"}, tmp_path / "1")


def test_reference_that_no_registry_names_is_not_loaded():
    with pytest.raises(InputError, match="no loaded registry names"):
        load_reference("json:JSONDecoder")
    with pytest.raises(InputError, match="no loaded registry names"):
        check_stored_references(Referrer, {"module": "json:JSONDecoder"})
