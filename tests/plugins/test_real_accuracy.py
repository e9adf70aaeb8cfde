"""Guards against a broken loader or feature. The minima are below the measured accuracies."""

import os
from pathlib import Path

import pytest

import bench_core

pytestmark = pytest.mark.real_data


@pytest.mark.parametrize(
    ("dataset", "min_accuracies"),
    [
        ("msr-action3d", {"mmmp": 0.88, "best": 0.94, "prjo": 0.83}),
        ("msr-daily-activity3d", {"mp-skeleton": 0.65, "best-skeleton": 0.75}),
        ("utkinect", {"mp-skeleton": 0.88, "best-skeleton": 0.94}),
        ("utd-mhad", {"mp-skeleton": 0.88, "best-skeleton": 0.94}),
        ("sbu-interaction", {"best-skeleton": 0.95}),
    ],
)
def test_accuracy_on_the_default_protocol(workspace, dataset, min_accuracies):
    if not Path(os.environ["ACTIONBENCH_DATA"], dataset).is_dir():
        pytest.skip(f"needs {dataset}")
    results = bench_core.run(dataset=dataset, methods=list(min_accuracies), jobs=1)
    assert results.converged.all()
    assert [
        row.method for row in results.itertuples() if row.accuracy < min_accuracies[row.method]
    ] == []
