"""`plugin check` on PyTorch modules."""

import pytest

from bench_core.testing import check_plugin

pytest.importorskip("torch")
pytestmark = pytest.mark.slow

NETWORKS = """
from torch import nn

class Net(nn.Module):
    def __init__(self, num_classes, num_joints, in_channels):
        super().__init__()
        self.linear = nn.Linear(num_joints * in_channels, num_classes)

    def forward(self, x):
        return self.linear(x.mean(dim=(2, 4)).flatten(1))

class FixedSkeleton(Net):
    def __init__(self, num_classes):
        super().__init__(num_classes, 25, 3)

class Raising(Net):
    def forward(self, x):
        return x.no_such_method()

class BatchDependent(Net):
    def forward(self, x):
        return super().forward(x - x.mean(dim=0))
"""
REGISTRY = """
methods:
  leaky: {extends: torch, set: {torch.module: "model.py:BatchDependent"}}
  fused: {ensemble: [leaky, l2-skeleton]}
"""


@pytest.fixture(autouse=True)
def _network_file(write_file):
    write_file("model.py", NETWORKS)


@pytest.mark.filterwarnings("error:.*was not checked")
def test_valid_module_passes():
    check_plugin("model.py:Net")


def test_module_for_one_skeleton_is_checked_on_that_skeleton(cli):
    result = cli("plugin", "check", "model.py:FixedSkeleton")
    assert result.status == 0
    assert "SKIPPED other skeletons: it fails on one person with 20 joints in 3D" in result.out


def test_exception_is_reported_with_line_of_module(cli):
    result = cli("plugin", "check", "model.py:Raising")
    assert result.status == 1
    assert "no_such_method" in result.out
    assert "model.py, line 17" in result.out
    assert cli("plugin", "check", "model.py:Missing").status == 2


@pytest.mark.parametrize("method", ["leaky", "fused"])
def test_module_of_method_or_member_is_checked(cli, write_file, method):
    write_file("registry.yaml", REGISTRY)
    result = cli("plugin", "check", method)
    assert result.status == 1
    assert "FAILED model.py:BatchDependent clips independent" in result.out
