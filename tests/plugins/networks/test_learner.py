import numpy as np
import pytest

from bench_core import InputError
from bench_plugins.networks.learner import TorchClassifier

pytest.importorskip("torch")

import torch

CLIPS = list(np.random.default_rng(0).random((8, 5, 12), np.float32))
LABELS = np.array(list("abababab"))
JOINTS = ["root", "middle", "tip"]


class Linear(torch.nn.Sequential):
    def __init__(self, num_classes):
        super().__init__(torch.nn.Flatten(), torch.nn.LazyLinear(num_classes))


def fit_learner(module=Linear, joints=JOINTS, groups=None, **options):
    options = {"epochs": 2, "frames": 4, "device": "cpu", "random_state": 0} | options
    return TorchClassifier(module, **options).fit(CLIPS, LABELS, joints, [(0, 1)], groups)


def test_constructor_receives_the_arguments_that_it_names():
    received = {}

    class Recorder(Linear):
        def __init__(
            self, num_classes, num_joints, num_people, num_frames, in_channels, adjacency, depth=1
        ):
            received.update(locals())
            super().__init__(num_classes)

        def forward(self, x):
            received["input"] = tuple(x.shape[1:])
            return super().forward(x)

    fit_learner(Recorder, frames=7, arguments={"depth": 5})
    expected = {"num_classes": 2, "num_joints": 3, "num_people": 2, "num_frames": 7}
    expected |= {"in_channels": 2, "depth": 5, "input": (2, 7, 3, 2)}
    assert {name: received[name] for name in expected} == expected
    assert received["adjacency"][1].tolist() == [[0, 0, 0], [1, 0, 0], [0, 0, 0]]


def test_seed_sets_the_weights_and_global_state_is_restored():
    state, thread_count = torch.get_rng_state(), torch.get_num_threads()
    first, repeated, other = (fit_learner(random_state=seed) for seed in (0, 0, 1))
    assert first.loss_curve_ == repeated.loss_curve_ != other.loss_curve_
    assert set(first.predict(CLIPS)) <= {"a", "b"}
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.get_num_threads() == thread_count


def test_fitted_state_alone_reproduces_predictions_without_the_training_device():
    fitted, restored = fit_learner(), TorchClassifier()
    vars(restored).update(vars(fitted) | {"device": "cuda:99"})
    np.testing.assert_array_equal(restored.predict_proba(CLIPS), fitted.predict_proba(CLIPS))
    assert (fitted.parameter_count_, fitted.flop_count_, fitted.device_) == (98, 192, "cpu")


def test_weights_of_an_edited_module_are_refused():
    class Edited(torch.nn.Linear):
        def __init__(self):
            super().__init__(2, 2)

    restored = TorchClassifier()
    vars(restored).update(vars(fit_learner()) | {"module": Edited})
    with pytest.raises(InputError, match="stored weights do not fit Edited"):
        restored.predict(CLIPS)


def test_early_stopping_holds_out_whole_subjects_without_their_augmented_rows():
    groups, augmentations = np.repeat([0, 1, 0, 2], 2), ["", "mirror"] * 4
    learner = TorchClassifier(early_stopping=3)
    _, data = learner.plan_training(CLIPS, np.arange(8) % 2, JOINTS, [], groups, augmentations)
    assert data.train_indices.tolist() == [0, 1, 2, 3, 4, 5]
    assert data.validation_indices.tolist() == [6]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"module": torch.nn.Flatten}, r"\(N, num_classes\) = \(2, 2\) .* got \(2, 48\)"),
        ({"module": torch.nn.Linear}, "cannot construct Linear: .*'in_features'"),
        ({"arguments": {"widht": 3}}, "cannot construct Linear: .*'widht'"),
        ({"module": object}, "must be a torch.nn.Module class"),
        ({"joints": list("abcde")}, "× 5 joints × .* got 12"),
        ({"early_stopping": 2, "groups": np.zeros(8)}, "at least 2 training subjects"),
        ({"device": "cuda:99"}, "device='cuda:99' is not available"),
    ],
)
def test_invalid_input_is_explained(options, message):
    with pytest.raises(InputError, match=message):
        fit_learner(**options)
