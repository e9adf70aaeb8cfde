import numpy as np
import pytest

pytest.importorskip("torch")

import torch

from bench_plugins.networks.modules.ctr_gcn import CTRGCN, RefinedGraphLayer
from bench_plugins.networks.modules.dd_net import DDNet
from bench_plugins.networks.modules.small_st_gcn import SmallSTGCN
from bench_plugins.networks.modules.st_gcn_pp import LearnedGraphLayer, STGCNPlusPlus
from bench_plugins.networks.training.config import InputShape, TrainingConfig
from bench_plugins.networks.training.network import Network, build_adjacency


def make_shape(person_count, joint_count, channel_count=3):
    bones = [(joint // 2, joint) for joint in range(1, joint_count)]
    return InputShape(person_count, joint_count, channel_count, bones)


def build_network(module, frames, shape, class_count, **arguments):
    return Network(module, TrainingConfig(frames, 1, 2, 0.1, arguments), shape, class_count)


@pytest.mark.parametrize(
    ("module", "frames", "shape", "class_count", "published"),
    [
        (CTRGCN, 64, make_shape(2, 25), 120, 1.46e6),
        (STGCNPlusPlus, 100, make_shape(2, 25), 60, 1.39e6),
        (DDNet, 32, make_shape(1, 22), 14, 1.82e6),
    ],
)
def test_parameter_count_matches_published(module, frames, shape, class_count, published):
    network = build_network(module, frames, shape, class_count)
    assert network.count_parameters() == pytest.approx(published, rel=0.02)


@pytest.mark.parametrize(
    ("module", "arguments"),
    [
        (CTRGCN, {"width": 4}),
        (STGCNPlusPlus, {"width": 7}),
        (DDNet, {"width": 2}),
        (SmallSTGCN, {"widths": [4]}),
    ],
)
def test_modules_accept_odd_frame_counts_and_two_planar_people(module, arguments):
    network = build_network(module, 5, make_shape(2, 4, 2), 3, **arguments)
    network.module(torch.randn(2, 2, 5, 4, 2)).square().sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())


def test_adjacency_subsets_are_self_parent_and_children():
    adjacency = build_adjacency(InputShape(1, 4, 3, [(1, 2), (1, 3), (2, 0)]))
    aggregated = adjacency @ torch.tensor([1.0, 10, 100, 1000])
    assert aggregated.tolist() == [[1, 10, 100, 1000], [100, 0, 10, 10], [0, 550, 1, 0]]


def apply_pointwise(convolution, x):
    weight, bias = convolution.weight.detach().numpy()[:, :, 0, 0], convolution.bias.detach()
    return np.tensordot(weight, x, axes=1) + bias.numpy()[:, None, None]


@pytest.mark.parametrize("layer_class", [RefinedGraphLayer, LearnedGraphLayer])
def test_graph_layer_matches_loops_over_joint_pairs(layer_class):
    torch.manual_seed(0)
    layer = layer_class(4, 4, torch.rand(3, 5, 5)).double().requires_grad_(False)
    layer.normalize = torch.nn.Identity()
    for parameter in layer.parameters():
        parameter.normal_()
    x = torch.randn(4, 6, 5).double().numpy()

    values, expected = apply_pointwise(layer.project, x).reshape(3, 4, 6, 5), x.copy()
    for subset, target, source in np.ndindex(3, 5, 5):
        weight = np.full(4, layer.adjacency[subset, target, source].item())
        if layer_class is RefinedGraphLayer:
            first, second = apply_pointwise(layer.relate, x).mean(axis=1).reshape(2, 3, 8, 5)
            relation = np.tanh(first[subset, :, target] - second[subset, :, source])
            lifted = layer.lift_weight[subset].numpy() @ relation
            lifted += layer.lift_bias[subset].numpy().ravel()
            weight += layer.refinement_scale.item() * lifted
        expected[:, :, target] += weight[:, None] * values[subset, :, :, source]
    np.testing.assert_allclose(layer(torch.tensor(x[None]))[0], expected.clip(min=0), atol=1e-9)


def test_flop_count_is_twice_the_multiply_adds_of_one_clip():
    def build_linear(num_classes):
        return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3 * 8 * 5, num_classes))

    assert build_network(build_linear, 8, make_shape(1, 5), 7).count_flops() == 2 * 120 * 7


def test_flop_count_includes_attention():
    def build_transformer():
        layer = torch.nn.TransformerEncoderLayer(8, 2, dim_feedforward=16, batch_first=True)
        return torch.nn.Sequential(torch.nn.Flatten(2), layer)  # 3 tokens of width 8

    projections, attention, feedforward = 4 * 3 * 8 * 8, 2 * 3 * 3 * 8, 2 * 3 * 8 * 16
    network = build_network(build_transformer, 2, make_shape(1, 4), 2)
    assert network.count_flops() == 2 * (projections + attention + feedforward)
