"""Notebooks, mocks and documentation tools read the public signatures at run time."""

import inspect

import pytest

import bench_core
from bench_core import Dataset, run
from bench_core.inference.predictor import TrainedModel
from bench_core.results import Result


@pytest.mark.parametrize(
    "function", [run, Dataset.protocols, Result.to_prediction_frame, TrainedModel.stream]
)
def test_signature_with_checker_only_return_type(function):
    assert inspect.signature(function).return_annotation is not inspect.Signature.empty


def test_lazy_exports_are_listed_and_importable():
    assert {"run", "compare", "report", "train", "load_model", "Clip"} <= set(dir(bench_core))
    assert all(getattr(bench_core, name) for name in bench_core.__all__)
