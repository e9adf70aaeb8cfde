"""Real clips and feature matrices, built with the plugins and without the harness."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from bench_core import Clip, Dataset, Feature, Layout, Record
from bench_core.config import load_registry
from bench_core.config.resolve import resolve_method
from bench_core.descriptors.encoder import fit_encoder


@dataclass(frozen=True)
class Problem:
    X: np.ndarray
    y: np.ndarray
    layout: Layout
    groups: np.ndarray


@cache
def open_dataset(name: str = "msr-action3d") -> tuple[Dataset, Sequence[Record]]:
    dataset = load_registry().plugins.get("dataset", name).cls()
    return dataset, dataset.list(Path(os.environ["ACTIONBENCH_DATA"], name)).records


def sample_clips(count: int) -> list[Clip]:
    dataset, records = open_dataset()
    return [dataset.load(record) for record in records[:: len(records) // count]]


def build_features(method: str) -> list[Feature]:
    return [step.build_plugin() for step in resolve_method(load_registry(), method).features]


def describe_dataset(
    features: Sequence[Feature], name: str = "msr-action3d"
) -> list[list[np.ndarray]]:
    """Return every clip's descriptor, for each feature."""
    dataset, records = open_dataset(name)
    by_clip = [
        [feature.describe(clip) for feature in features] for clip in map(dataset.load, records)
    ]
    return [list(column) for column in zip(*by_clip, strict=True)]


@cache
def build_training_problem(name: str = "msr-action3d", method: str = "mmmp") -> Problem:
    """Return the method's features on the training clips of the dataset's default protocol."""
    (dataset, records), features = open_dataset(name), build_features(method)
    (split,) = dataset.protocols()[dataset.default_protocol].splits(records)
    joints = dataset.load(records[0]).joints
    blocks = [
        fit_encoder(feature, [descriptors[i] for i in split.train], seed=0)[1]
        for feature, descriptors in zip(features, describe_dataset(features, name), strict=True)
    ]
    layouts = [f.layout(joints, block.shape[1]) for f, block in zip(features, blocks, strict=True)]
    return Problem(
        np.hstack(blocks),
        np.unique([records[i].label for i in split.train], return_inverse=True)[1],
        Layout.concatenate(layouts),
        np.array([int(records[i].subject) for i in split.train]),
    )
