"""Results with synthetic predictions, for testing the code that reads results."""

from itertools import combinations

import numpy as np

from bench_core import SKELETON_TREE
from bench_core.results import (
    EARLY_PERCENTAGES,
    FULL_LENGTH,
    ClipInfo,
    ModelCost,
    PerturbationInfo,
    Result,
    SplitInfo,
    TrialResult,
    Weights,
)

#: Names that are markup or formulas in some output format.
SPECIAL_NAMES = [
    "pick up & throw",
    "a+b",
    "<b>x</b>",
    "=1+1",
    "'=1+1",
    "50%_x",
    "[red]a|b\\",
    "$x$",
]


def make_result(
    method="method",
    accuracy=0.8,
    *,
    protocol="halves",
    classes=("wave", "clap", "kick", "bow"),
    subjects=10,
    takes=3,
    seeds=1,
    early=False,
    seed=0,
    **fields,
):
    """`accuracy` is the probability of a correct prediction: one number, or one per subject."""
    generator = np.random.default_rng(seed)
    clip_subjects = np.repeat(np.arange(subjects), len(classes) * takes)
    labels = np.tile(np.repeat(np.arange(len(classes)), takes), subjects)
    test_subject_lists = {
        "halves": [range(1, subjects, 2)],
        "each": [[subject] for subject in range(subjects)],
        "all-halves": combinations(range(subjects), subjects // 2),
    }[protocol]
    splits = [
        SplitInfo(
            name=f"split {index}",
            train=np.flatnonzero(~np.isin(clip_subjects, test_subjects)).tolist(),
            test=np.flatnonzero(np.isin(clip_subjects, test_subjects)).tolist(),
        )
        for index, test_subjects in enumerate(test_subject_lists)
    ]
    probabilities = np.broadcast_to(accuracy, subjects)[clip_subjects]

    def draw_predictions(test, observed):
        is_correct = generator.random(len(test)) < probabilities[test] * (observed / 100) ** 0.5
        offsets = generator.integers(1, min(4, len(classes)), len(test))
        return np.where(is_correct, labels[test], (labels[test] + offsets) % len(classes)).tolist()

    percentages = EARLY_PERCENTAGES if early else [FULL_LENGTH]
    trials = [
        TrialResult(
            split=split.name,
            seed=trial_seed,
            predicted={value: draw_predictions(split.test, value) for value in percentages},
            seconds={"fit": 1.0},
        )
        for split in splits
        for trial_seed in range(seeds)
    ]
    clips = [
        ClipInfo(id=f"clip{index}", label=int(label), subject=str(subject + 1))
        for index, (label, subject) in enumerate(zip(labels, clip_subjects, strict=True))
    ]
    dataset = fields.get("dataset", "gestures")
    defaults = {"dataset": dataset, "data_fingerprint": f"data of {dataset}", "outcomes": trials}
    return Result(
        method=method,
        protocol=protocol,
        classes=list(classes),
        clips=clips,
        splits=splits,
        **defaults | fields,
    )


def add_test_conditions(result, error_rate=0.1, seed=0):
    """Add two perturbations and a learning curve, which corrupt `error_rate` more at each level."""
    generator = np.random.default_rng(seed)

    def add_errors(predictions, level):
        is_corrupted = generator.random(len(predictions)) < level * error_rate
        return ((np.array(predictions) + is_corrupted) % len(result.classes)).tolist()

    for trial in result.outcomes:
        clean = trial.predicted[FULL_LENGTH]
        trial.perturbed = {
            name: {severity: add_errors(clean, severity) for severity in (1, 2, 3)}
            for name in ("jitter", "lost-joints")
        }
        trial.by_subject_count = {1: add_errors(clean, 3), 2: add_errors(clean, 1), 5: clean}
    result.perturbations = {"jitter": PerturbationInfo(unit="m", strengths=[0.01, 0.03, 0.06])}
    return result


def add_model_details(result):
    """Add joint weights, a model cost and each clip's tracking quality."""
    generator = np.random.default_rng(0)
    result.joints = [j for j in SKELETON_TREE if not j.endswith(("neck", "nose", "tip", "thumb"))]
    values = generator.random((len(result.classes), len(result.joints) + 1, 2)) ** 4
    result.weights = Weights(
        parts=[*result.joints, "body"], modalities=["skeleton", "depth"], values=values.tolist()
    )
    result.cost = ModelCost(parameter_count=1_460_000, model_bytes=5_900, latency_seconds=0.0123)
    for clip in result.clips:
        clip.tracking_quality = round(generator.random(), 2)
    return result


def make_special_study():
    """Two datasets with every kind of figure, whose classes and methods have `SPECIAL_NAMES`."""
    results = []
    for names in ({"dataset": "<i>one</i>", "protocol": "each"}, {"dataset": "two"}):
        for index, name in enumerate(SPECIAL_NAMES):
            options = {"classes": SPECIAL_NAMES, "early": index < 2, "seed": index, "takes": 1}
            result = add_model_details(make_result(name, 0.9 - 0.08 * index, **options, **names))
            results.append(add_test_conditions(result) if index < 3 else result)
    return results
