"""Creates the worker pool that a command's options describe."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import joblib

from bench_core.config import Registry
from bench_core.errors import InputError
from bench_core.execution.dask_backend import DaskPool
from bench_core.execution.hardware import HostMemory, list_gpus, measure_free_memory
from bench_core.execution.pool import Pool
from bench_core.execution.workers import InProcessWorker, SubprocessWorker
from bench_core.plugins.file_modules import import_files
from bench_core.tracking.isolation import isolate_user_session


def start_pool(
    registry: Registry,
    jobs: int | None = None,
    timeout: float | None = None,
    scheduler: str | None = None,
    shared_paths: Sequence[Path] = (),
) -> Pool:
    """Return local workers, which start on their first task, or those of a Dask cluster.

    Parameters
    ----------
    registry : its plugin files are imported in each worker
    jobs : the number of workers; 0 runs tasks in this process, and None uses every core
    timeout : the limit for one task, in seconds
    scheduler : a Dask scheduler's address
    shared_paths : what a cluster's workers must see at the same paths
    """
    if jobs is not None and jobs < 0:
        raise InputError(f"jobs must be >= 0, got {jobs}")
    if timeout is not None and timeout <= 0:
        raise InputError(f"timeout must be > 0 seconds, got {timeout}")
    hosts = [HostMemory(measure_free_memory())]
    if jobs == 0:
        if timeout or scheduler:
            raise InputError("--timeout and --scheduler need workers, and --jobs 0 has none")
        return Pool([InProcessWorker()], hosts, make_context=isolate_user_session)
    files = registry.plugins.files
    make_worker = partial(SubprocessWorker, partial(import_files, files), timeout)
    if scheduler:
        paths = [*shared_paths, *files]
        return DaskPool(scheduler, jobs, make_worker, paths, isolate_user_session)
    worker_count, gpus = jobs or joblib.cpu_count(), list_gpus()
    # A lone worker keeps every GPU visible, so that an option can name one.
    is_pinned = worker_count > 1 and len(gpus) > 1
    workers = [make_worker(gpus[i % len(gpus)] if is_pinned else None) for i in range(worker_count)]
    core_count = min(worker_count, joblib.cpu_count())
    return Pool(workers, hosts, len(gpus), core_count, isolate_user_session)
