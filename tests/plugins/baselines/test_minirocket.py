import json

import numpy as np
import pytest

from bench_core import Clip
from bench_core.inference.serialization import deserialize_state, serialize_state
from bench_plugins.baselines.minirocket import MiniRocket, MiniRocketTransformer
from tests.plugins.clips import generate_clip

pytest.importorskip("aeon")
SMALL_RUN = ["--set", "dataset.subjects=4", "--set", "dataset.classes=3", "--jobs", "0"]


def test_deserialized_encoder_matches_aeon():
    from aeon.transformations.collection import convolution_based

    train, test = np.random.default_rng(0).normal(size=(2, 5, 6, 20)).astype(np.float32)
    expected = (
        convolution_based.MiniRocket(n_kernels=500, random_state=3).fit(train).transform(test)
    )
    blobs = []
    state = vars(MiniRocketTransformer(500, random_state=3).fit(list(train)))
    serialized = json.loads(json.dumps(serialize_state(state, blobs, {})))
    restored = MiniRocketTransformer()
    vars(restored).update(deserialize_state(serialized, blobs, None))
    np.testing.assert_array_equal(restored.transform(list(test)), expected)


def test_method_learns_without_depth(cli):
    no_depth = ["--set", "dataset.depth=false"]
    result = cli("run", "--method", "minirocket", *SMALL_RUN, *no_depth, "--format", "json")
    assert json.loads(result.out)[0]["accuracy"] > 0.7


def test_two_people_are_described_in_either_order():
    first, second = generate_clip(count=2, depth=False)
    people = np.stack([first.pose()[:6], second.pose()[:6] + np.float32([1, 0, 0.5])])
    feature = MiniRocket(kernels=84, frames=9, person_count=2)
    pair, swapped, distant = (
        feature.describe(Clip(positions, first.joints, actor=0))
        for positions in (people, people[::-1], people + np.reshape([0, 1], (2, 1, 1, 1)))
    )
    np.testing.assert_allclose(pair, swapped, atol=1e-6)
    assert np.abs(pair - distant).max() > 0.5
    encoded = feature.encoder().fit_transform([pair, distant])
    assert encoded.shape == (2, len(feature.layout(first.joints, 84)))
