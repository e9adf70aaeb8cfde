"""Measures each job beside its peer and prints the table: `python -m perf [--quick] [PART]...`.

It needs the `dev` and `perf` extras, MSR Action3D and UTD-MHAD in $ACTIONBENCH_DATA, and an idle
machine. The part `msrc-12` also needs that dataset, and the `aeon` and `torch` extras.
"""

import argparse
from collections.abc import Callable, Iterable

from threadpoolctl import threadpool_limits

from perf import features, harness, prediction, scale, solvers
from perf.problems import build_training_problem, sample_clips
from perf.timing import Row

PARTS: dict[str, Callable[[argparse.Namespace], Iterable[Row]]] = {
    "solvers": lambda options: solvers.measure_solvers(build_training_problem(), options.quick),
    "prediction": lambda options: prediction.measure_prediction(
        sample_clips(16), build_training_problem(), options.quick
    ),
    "features": lambda options: features.measure_kernels(sample_clips(16), options.quick),
    "descriptors": lambda _: harness.measure_descriptors(),
    "study": lambda options: harness.measure_study(options.quick),
    "stream": lambda options: harness.measure_stream(options.quick),
    "start": lambda _: harness.measure_startup(),
    "msrc-12": lambda options: scale.measure_msrc12(options.method),
    "skeleton-scaling": lambda options: scale.measure_skeleton_scaling(options.method),
    "depth-scaling": lambda options: scale.measure_depth_scaling(options.method),
    "cores": lambda options: scale.measure_core_scaling(options.method),
}
#: These take minutes for each method, so they run only when named.
LARGE_PARTS = ("msrc-12", "skeleton-scaling", "depth-scaling", "cores")


def _format_duration(seconds: float) -> str:
    return f"{1e3 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def _format_row(row: Row) -> str:
    duration, peer_duration = map(_format_duration, (row.seconds, row.peer_seconds))
    ratio = f"{row.peer_seconds / row.seconds:.3g}"
    return f"| {' | '.join([row.job, duration, row.peer, peer_duration, ratio, row.note])} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=list(PARTS))
    parser.add_argument("--quick", action="store_true", help="smaller inputs and shorter timeouts")
    parser.add_argument(
        "--method", action="append", default=[], help=f"only this one, in {', '.join(LARGE_PARTS)}"
    )
    options = parser.parse_args()
    print("| Job | Ours | Peer | Its time | Peer ÷ ours | Note |\n|---|--:|---|--:|--:|---|")
    with threadpool_limits(1):
        for part in options.parts or [part for part in PARTS if part not in LARGE_PARTS]:
            for row in PARTS[part](options):
                print(_format_row(row), flush=True)


main()
