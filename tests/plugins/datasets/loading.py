"""Reads a directory through a registered dataset."""

from bench_plugins.datasets import register_datasets


def list_dataset(name, root, **options):
    return register_datasets()[name](**options).list(root)


def load_first_clip(name, root, **options):
    dataset = register_datasets()[name](**options)
    return dataset.load(dataset.list(root).records[0])
