"""Generates clips, and reads a path through the `manifest` dataset."""

from copy import replace
from itertools import product

from bench_plugins.datasets.manifest.dataset import Manifest
from tests.plugins.datasets.formats import generate_clip
from tests.plugins.datasets.own_data.writers import Sample


def read_dataset(path, **options):
    """Return the listing of labelled clips, and the clips."""
    dataset = Manifest(**options)
    listing = dataset.list(path)
    return listing, [dataset.load(record) for record in listing.records]


def load_clips(path, **options):
    """Return the clips, which need no labels."""
    dataset = Manifest(**options)
    return [dataset.load(record) for record in dataset.list_unlabelled(path).records]


def generate_samples(random, class_count=2, subject_count=1, max_frames=6):
    """Return synthetic clips at random places, of random lengths, in the order of their names."""
    samples = []
    for action, subject in product(range(1, class_count + 1), range(1, subject_count + 1)):
        clip = generate_clip(action, subject).cut(
            random.integers(max_frames // 2 + 1, max_frames + 1)
        )
        moved = replace(clip, positions=clip.positions + random.uniform(-0.2, 0.2, 3))
        samples.append(Sample(f"a{action}_s{subject}_e1", f"class{action}", str(subject), moved))
    return samples
