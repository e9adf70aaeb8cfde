"""Whole runs on thousands of clips: beside aeon, beside a tenth of the clips, and on two cores.

Each time is the wall-clock time of `actionbench run` with an empty cache and compiled kernels. It
includes reading the files and logging the run.
"""

import json
import math
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence

from bench_core.config import load_registry
from bench_core.config.resolve import resolve_method
from perf.timing import ACTIONBENCH, Row, Usage, measure_command

CORE_COUNT = 2
#: 56,880 clips, the size of NTU RGB+D, and 5,700.
NTU_SIZE = {"subjects": 79, "classes": 60, "takes": 12, "joints": 25, "depth": "false"}
NTU_TENTH = NTU_SIZE | {"subjects": 95, "takes": 1}
#: 600 clips of 40 frames, about the size of MSR Action3D.
ACTION3D_SIZE = {"subjects": 10, "classes": 20, "takes": 3, "frames": 40}
_WARM_UP_SIZE = {"subjects": 6, "classes": 3, "takes": 2}


def measure_msrc12(methods: Sequence[str]) -> Iterator[Row]:
    """Yield a row for each method, by default for the standard suite's skeleton methods."""
    peer_seconds, peer_note = _run_script("perf.rocket")
    peer_name = f"MultiRocket-Hydra ({peer_note})"
    seconds, note = _run_script("perf.loaded_clips", "best-skeleton")
    yield Row("`best-skeleton` from loaded clips", seconds, peer_name, peer_seconds, note)
    for method in methods or _list_skeleton_methods():
        _compile_kernels(method)
        usage = _run_method(method, "msrc-12")
        note = f"{json.loads(usage.stdout)[0]['accuracy']:.1%}, {usage}"
        yield Row(f"`{method}` on MSRC-12", usage.seconds, peer_name, peer_seconds, note)


def measure_skeleton_scaling(methods: Sequence[str]) -> Iterator[Row]:
    """Yield a row for each method on 56,880 generated clips, beside itself on a tenth."""
    for method in methods or ["best-skeleton", "prjo", "mp-skeleton", "l2-skeleton"]:
        yield _compare_sizes(method, NTU_SIZE, NTU_TENTH)


def measure_depth_scaling(methods: Sequence[str]) -> Iterator[Row]:
    """Yield a row for each method on 6,000 generated clips with depth, beside itself on a tenth."""
    for method in methods or ["mmmp", "prjo-dpmm"]:
        yield _compare_sizes(method, ACTION3D_SIZE | {"takes": 30}, ACTION3D_SIZE)


def measure_core_scaling(methods: Sequence[str]) -> Iterator[Row]:
    """Yield a row for each method on MSRC-12's one split, on two cores beside one."""
    for method in methods or ["best-skeleton", "prjo", "mp-skeleton"]:
        _compile_kernels(method)
        one, two = (_run_method(method, "msrc-12", core_count=count) for count in (1, 2))
        yield Row(f"`{method}` on two cores", two.seconds, "one core", one.seconds)


def _run_script(module: str, *arguments: str) -> tuple[float, str]:
    """Return the seconds that the script reports, and a note of its accuracy and memory."""
    command = sys.executable, "-m", module, *arguments, CORE_COUNT
    usage = measure_command(*command, core_count=CORE_COUNT)
    output = json.loads(usage.stdout)
    return output["seconds"], f"{output['accuracy']:.1%}, {usage.peak_gigabytes:.1f} GB"


def _compare_sizes(method: str, large: Mapping[str, object], small: Mapping[str, object]) -> Row:
    _compile_kernels(method)
    tenth, full = (_run_method(method, "synthetic", size) for size in (small, large))
    job = f"`{method}` on {_count_clips(large):,} generated clips"
    note = f"{full}; on the tenth, {tenth}"
    return Row(job, full.seconds, f"itself on {_count_clips(small):,}", tenth.seconds, note)


def _count_clips(size: Mapping[str, object]) -> int:
    return math.prod(size[option] for option in ("subjects", "classes", "takes"))


def _compile_kernels(method: str) -> None:
    _run_method(method, "synthetic", _WARM_UP_SIZE)


def _run_method(
    method: str, dataset: str, options: Mapping[str, object] = {}, core_count: int = CORE_COUNT
) -> Usage:
    settings = [f"--set=dataset.{name}={value}" for name, value in options.items()]
    with tempfile.TemporaryDirectory() as workspace:
        command = [ACTIONBENCH, "run", f"--dataset={dataset}", f"--method={method}", *settings]
        command += [f"--workspace={workspace}", f"--jobs={core_count}", "--format=json"]
        return measure_command(*command, core_count=core_count)


def _list_skeleton_methods() -> list[str]:
    registry = load_registry()
    names = registry.get_entry("benchmark", "standard").spec.methods
    return [name for name in names if "depth" not in resolve_method(registry, name).needs]
