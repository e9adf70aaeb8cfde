"""The depth features' kernels beside vectorised NumPy, on the same boxes and codebooks."""

from collections.abc import Callable

import numpy as np

from bench_core import Clip
from bench_plugins.features import LOP, LocalHON4D
from bench_plugins.features.llc import PooledLLC
from bench_plugins.features.llc_codes import RIDGE
from bench_plugins.features.lop import count_slice_occupancy
from bench_plugins.features.normals import FACING_VERTICES, compute_normal_histograms
from bench_plugins.preprocessing.boxes import make_joint_boxes
from perf.timing import Row, measure_call
from tests.plugins.features import oracles


def measure_kernels(clips: list[Clip], quick: bool) -> list[Row]:
    """Return one row per kernel. Reading depth and compiling are not timed."""
    sample = clips[:: max(1, len(clips) // (4 if quick else 16))]
    note = f"{len(sample)} clips, {sum(clip.frames for clip in sample)} frames"
    lop, hon4d = LOP(), LocalHON4D()

    def build_boxes(feature: LOP | LocalHON4D) -> list[tuple]:
        shape = feature.grid, feature.cell, feature.reach
        return [
            (clip.depth, make_joint_boxes(clip, np.arange(clip.frames), *shape)) for clip in sample
        ]

    cubes, patches = build_boxes(lop), build_boxes(hon4d)
    histograms = [hon4d.describe(clip) for clip in sample]
    encoder = PooledLLC(random_state=0).fit(histograms)
    codebooks = encoder.codebooks_ + np.random.default_rng(0).random(encoder.codebooks_.shape, "f")
    encoder.codebooks_ = codebooks  # noise, because duplicate codewords would tie

    def bind_occupancy(kernel: Callable) -> Callable:
        return lambda: [kernel(*cube, lop.slices) for cube in cubes]

    def bind_votes(kernel: Callable) -> Callable:
        return lambda: [kernel(*patch, FACING_VERTICES, stride=hon4d.stride) for patch in patches]

    return [
        _compare_with_numpy(
            "LOP occupancy",
            bind_occupancy(count_slice_occupancy),
            bind_occupancy(oracles.count_slice_occupancy),
            note,
        ),
        _compare_with_numpy(
            "HON4D votes",
            bind_votes(compute_normal_histograms),
            bind_votes(oracles.compute_normal_histograms),
            note,
        ),
        _compare_with_numpy(
            "LLC coding and pooling",
            lambda: encoder.transform(histograms),
            lambda: oracles.pool_llc_codes(
                histograms, codebooks, encoder.neighbours, RIDGE, encoder.levels
            ),
            f"{len(sample)} clips of {hon4d.frames} frames",
        ),
    ]


def _compare_with_numpy(job: str, function: Callable, peer: Callable, note: str) -> Row:
    (result, seconds), (peer_result, peer_seconds) = (
        measure_call(function, 3),
        measure_call(peer, 3),
    )
    matching_fraction = np.isclose(
        np.concatenate(result), np.concatenate(peer_result), atol=0.01
    ).mean()
    if matching_fraction < 0.999:
        raise AssertionError(f"{job}: only {matching_fraction:.2%} of the values match NumPy's")
    return Row(job, seconds, "vectorised NumPy", peer_seconds, note)
