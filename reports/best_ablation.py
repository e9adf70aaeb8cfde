"""Prints the ablation table of docs/best.md: `python reports/best_ablation.py`.

It reads only the training clips of each dataset's first default split, from $ACTIONBENCH_DATA.
Held-out scores come in closed form, so a variant costs one matrix inverse. Prefix rows and the
checks of side and duration are left out.
"""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from bench_core import Clip, Feature, make_subject_folds
from bench_plugins.datasets import register_datasets
from bench_plugins.learners.kernels import compute_pairwise
from bench_plugins.moments import (
    BoneMoments,
    JointHeadings,
    JointTurns,
    KernelRidge,
    LimbMoments,
    Mirror,
    SkeletonMoments,
)
from bench_plugins.moments.invariances import predict_held_out
from bench_plugins.moments.skeleton_moments import BLOCK_VARIANCES

#: Each dataset, and the stride at which its training clips are sampled.
STRIDES = {
    "msr-action3d": 1,
    "msr-daily-activity3d": 1,
    "utkinect": 1,
    "utd-mhad": 1,
    "nw-ucla": 1,
    "sbu-interaction": 1,
    "penn-action": 2,
    "msrc-12": 4,
}
FOLD_COUNT = 5


def load_training_clips(name: str) -> tuple[list[Clip], np.ndarray, np.ndarray]:
    """Return clips, class indices, and the groups to hold out: cameras or else subjects."""
    dataset = register_datasets()[name]()
    records = dataset.list(Path(os.environ["ACTIONBENCH_DATA"], name)).records
    split = dataset.protocols()[dataset.default_protocol].splits(records)[0]
    records = [records[index] for index in split.train[:: STRIDES[name]]]
    labels = np.unique([record.label for record in records], return_inverse=True)[1]
    groups = np.array([record.groups.get("camera", record.subject) for record in records])
    return [dataset.load(record) for record in records], labels, groups


def encode_clips(feature: Feature, clips: Sequence[Clip]) -> np.ndarray:
    return feature.encoder().fit_transform([feature.describe(clip) for clip in clips])


def compute_distances(rows: np.ndarray) -> np.ndarray:
    return compute_pairwise("rbf", rows, rows)


def iter_variant_scores(
    clips: list[Clip], labels: np.ndarray, groups: np.ndarray
) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each variant's name and its (clips, classes) held-out scores."""
    count, class_count = len(clips), labels.max() + 1

    def predict(distances: np.ndarray, sharpness: float = 0.5) -> np.ndarray:
        copies = len(distances) // count
        targets = np.eye(class_count)[np.tile(labels, copies)] - 1 / class_count
        folds = make_subject_folds(np.tile(groups, copies), FOLD_COUNT)
        kernel = np.exp(-sharpness * distances / distances.mean()) + 1
        return predict_held_out(kernel, targets, folds, KernelRidge.penalty)[:count]

    person_count = 2 if np.mean([clip.has_partner for clip in clips]) > 0.5 else 1
    clips = [*clips, *map(Mirror().apply, clips)]
    feature = SkeletonMoments(person_count=person_count)
    *blocks, _ = np.hsplit(encode_clips(feature, clips), np.cumsum(feature.encoder().widths))
    by_block = dict(zip(BLOCK_VARIANCES, map(compute_distances, blocks), strict=False))
    distances = sum(by_block.values(), np.zeros(1))
    scores = predict(distances)
    yield "`best-skeleton`", scores
    for name in BLOCK_VARIANCES:
        yield (
            f"without `{name}`",
            predict(distances - by_block[name]) if name in by_block else scores,
        )
    yield "without `mirror`", predict(distances[:count, :count])
    actor_rows = encode_clips(SkeletonMoments(), clips)[:, :-1] if person_count == 2 else None
    yield (
        "the actor alone",
        scores if actor_rows is None else predict(compute_distances(actor_rows)),
    )
    body_distances = sum(
        compute_distances(encode_clips(feature_class(person_count=person_count), clips))
        for feature_class in (LimbMoments, BoneMoments, JointHeadings, JointTurns)
    )
    body_scores = predict(np.asarray(body_distances), KernelRidge.sharpness)
    yield "`body-moments`", body_scores
    yield "`best-ensemble`", scores + body_scores


def measure_errors(scores: np.ndarray, labels: np.ndarray) -> tuple[float, float]:
    """Return the error in percent, and the same with a logistic step a tenth of a margin wide."""
    is_label = np.arange(scores.shape[1]) == labels[:, None]
    margins = scores[is_label] - np.where(is_label, -np.inf, scores).max(axis=1)
    smoothed = 1 / (1 + np.exp(margins / (0.1 * np.abs(margins).mean())))
    return 100 * (margins <= 0).mean(), 100 * smoothed.mean()


def main() -> None:
    errors: dict[str, list[tuple[float, float]]] = {}
    for name in STRIDES:
        clips, labels, groups = load_training_clips(name)
        for variant, scores in iter_variant_scores(clips, labels, groups):
            errors.setdefault(variant, []).append(measure_errors(scores, labels))
    print("| Variant |", " | ".join(STRIDES), "| Mean | Smoothed |")
    print("|---|" + "--:|" * (len(STRIDES) + 2))
    for variant, values in errors.items():
        cells = [f"{error:.1f}" for error, _ in values]
        cells += [f"{mean:.2f}" for mean in np.mean(values, axis=0)]
        print(f"| {variant} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
