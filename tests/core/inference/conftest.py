import pytest

from tests.core.inference.helpers import load_clips
from tests.core.toys import Toy


@pytest.fixture
def train_toy(toys, cli):
    """Runs `actionbench train` on the toy dataset, and returns the command's result."""

    def run_train(method, *flags, output="toy.abm"):
        arguments = ["--dataset", "toy", "--method", method, "--output", output, "--jobs", 0]
        return cli("train", *arguments, *flags)

    return run_train


@pytest.fixture
def toy_model(train_toy):
    """The path of a model that uses skeletons and depth."""
    result = train_toy("deep", "--protocol", "odd", "--window", 5)
    assert "deep on 18 synthetic clips, with a window of 5 frames" in result.out, result.err
    return "toy.abm"


@pytest.fixture
def toy_clip():
    return load_clips(Toy())["s2_c1_t0"]
