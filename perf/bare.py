"""The study as a plain script, with no cache, checks, workers or logging: `perf.bare SPLITS`."""

import sys

import numpy as np
from threadpoolctl import threadpool_limits

import bench_core
from bench_core.config import load_registry
from bench_core.config.method import get_key_option
from bench_core.config.resolve import resolve_method
from bench_core.descriptors.encoder import encode_descriptors, fit_encoder
from perf.problems import build_features, describe_dataset, open_dataset

STUDY_METHODS = ("l2", "mp", "mmmp-no-rows")


def main(split_count: int) -> None:
    dataset, records = open_dataset()
    features, registry = build_features(STUDY_METHODS[0]), load_registry()
    methods = [resolve_method(registry, name) for name in STUDY_METHODS]
    by_feature, joints = describe_dataset(features), dataset.load(records[0]).joints
    labels = np.array([record.label for record in records])
    subjects = np.array([int(record.subject) for record in records])
    for split in bench_core.RandomHalves(split_count).splits(records):
        train, test, layouts = [], [], []
        for feature, descriptors in zip(features, by_feature, strict=True):
            encoder, rows = fit_encoder(feature, [descriptors[i] for i in split.train], seed=0)
            train.append(rows)
            test.append(encode_descriptors(feature, encoder, [descriptors[i] for i in split.test]))
            layouts.append(feature.layout(joints, rows.shape[1]))
        X, X_test, layout = (
            np.hstack(train),
            np.hstack(test),
            bench_core.Layout.concatenate(layouts),
        )
        y = np.unique(labels[split.train], return_inverse=True)[1]
        for method in methods:
            learner = method.learners[0].build_plugin()
            folds = bench_core.make_subject_folds(subjects[split.train], method.folds)
            grid = [
                {get_key_option(key): value for key, value in candidate.items()}
                for candidate in method.iter_candidates(method.learners)
            ]
            scores = learner.validate(X, y, folds, grid, layout=layout)
            best = grid[(scores.argmax(axis=2) == y).mean(axis=1).argmax()]
            learner.set_params(**best).fit(X, y, layout=layout).predict(X_test)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(int(sys.argv[1]))
