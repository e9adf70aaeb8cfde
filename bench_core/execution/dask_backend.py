"""A pool on a Dask cluster. Each Dask thread drives the same subprocess as a local worker does."""

import logging
import multiprocessing
import socket
import threading
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle

from bench_core.errors import InputError, MissingExtraError, format_list, redact_credentials
from bench_core.execution.failures import TaskFailure
from bench_core.execution.hardware import HostMemory, list_gpus, measure_free_memory
from bench_core.execution.pool import Pool
from bench_core.execution.workers import Call, SubprocessWorker, do_nothing

logger = logging.getLogger(__name__)

CONNECT_TIMEOUT_SECONDS = 15

type WorkerFactory = Callable[[str | None], SubprocessWorker]

# In a Dask worker's process: the subprocess of each (study id, thread id).
_subprocess_workers: dict[tuple[str, int], SubprocessWorker] = {}


@dataclass(frozen=True)
class DaskWorkerInfo:
    host: str
    free_bytes: int
    memory_limit: int | None
    thread_count: int = 1
    gpus: Sequence[str] = ()
    missing_paths: Sequence[Path] = ()


class DaskPool(Pool):
    """Runs tasks on the workers of a Dask scheduler.

    Parameters
    ----------
    address : the scheduler's address
    worker_count : how many tasks may run at once; by default, the cluster's current threads
    make_worker : makes a subprocess worker, given its GPU
    shared_paths : paths that every worker must see
    make_context : as for `Pool`
    """

    def __init__(
        self,
        address: str,
        worker_count: int | None,
        make_worker: WorkerFactory,
        shared_paths: Sequence[Path],
        make_context: Callable[[], AbstractContextManager[Any]],
    ) -> None:
        self._client = _connect_client(address)
        self._study_id = uuid.uuid4().hex
        try:
            infos = _inspect_cluster(self._client, shared_paths)
        except BaseException:
            self._client.close()
            raise
        execute = partial(_execute_on_worker, self._study_id, make_worker, assign_gpus(infos))
        worker_count = worker_count or sum(info.thread_count for info in infos.values())
        proxies = [_DaskWorkerProxy(self._client, execute)] * worker_count
        super().__init__(proxies, group_by_host(infos.values()), make_context=make_context)

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):  # the cluster may have stopped first
            self._client.run(_close_workers, self._study_id, on_error="ignore")
        self._client.close()


def group_by_host(infos: Iterable[DaskWorkerInfo]) -> list[HostMemory]:
    """Return each machine's memory once, with the limits of the Dask workers on it."""
    infos_by_host: dict[str, list[DaskWorkerInfo]] = {}
    for info in infos:
        infos_by_host.setdefault(info.host, []).append(info)
    return [
        HostMemory(
            max(info.free_bytes for info in host_infos),
            [min(info.free_bytes, info.memory_limit or info.free_bytes) for info in host_infos],
        )
        for host_infos in infos_by_host.values()
    ]


def assign_gpus(infos: Mapping[str, DaskWorkerInfo]) -> dict[str, list[str]]:
    """Return the GPU of each thread by worker address, round-robin over each machine's threads."""
    thread_counts: dict[str, int] = {}
    gpus = {}
    for address, info in sorted(infos.items()):
        start = thread_counts.get(info.host, 0)
        thread_counts[info.host] = start + info.thread_count
        indices = range(start, thread_counts[info.host]) if info.gpus else ()
        gpus[address] = [info.gpus[index % len(info.gpus)] for index in indices]
    return gpus


class _DaskWorkerProxy:
    """Dask itself moves a call to another worker if its worker dies."""

    def __init__(self, client: Any, execute_remotely: Callable[[bytes], Any]) -> None:
        self._client = client
        self._execute_remotely = execute_remotely

    def execute_call(self, call: Call, on_submit: Callable[[], None] = do_nothing) -> Any:
        try:
            # As bytes, so that neither the scheduler nor the Dask worker imports any plugin.
            pickled_call = cloudpickle.dumps(call)
            future = self._client.submit(self._execute_remotely, pickled_call, pure=False)
        except Exception as error:
            return TaskFailure.from_exception(error)
        on_submit()  # its errors are the caller's, not the task's
        try:
            return future.result()
        except Exception as error:
            return TaskFailure.from_exception(error)

    def close(self) -> None:
        pass


def _connect_client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise MissingExtraError.from_requirement(
            "--scheduler", "distributed", "actionbench[dask]"
        ) from None
    try:
        return Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(redact_credentials(f"no Dask scheduler at {address}: {error}")) from None


def _inspect_cluster(client: Any, shared_paths: Sequence[Path]) -> dict[str, DaskWorkerInfo]:
    if not client.nthreads():
        logger.info("Waiting for a Dask worker …")
        client.wait_for_workers(1)
    infos = client.run(_inspect_worker, shared_paths)
    if missing := sorted({str(path) for info in infos.values() for path in info.missing_paths}):
        raise InputError(f"the Dask workers must see these paths: {format_list(missing)}")
    return infos


def _inspect_worker(shared_paths: Sequence[Path], dask_worker: Any) -> DaskWorkerInfo:
    return DaskWorkerInfo(
        socket.gethostname(),
        measure_free_memory(),
        dask_worker.memory_manager.memory_limit,
        dask_worker.state.nthreads,
        list_gpus(),
        [path for path in shared_paths if not path.exists()],
    )


def _execute_on_worker(
    study_id: str, make_worker: WorkerFactory, gpus: Mapping[str, list[str]], pickled_call: bytes
) -> Any:
    from distributed import get_worker

    multiprocessing.current_process().daemon = False  # a daemon cannot start a process
    key = study_id, threading.get_ident()
    if key not in _subprocess_workers:
        own_gpus = gpus.get(get_worker().address)
        index = sum(other_id == study_id for other_id, _ in list(_subprocess_workers))
        _subprocess_workers[key] = make_worker(
            own_gpus[index % len(own_gpus)] if own_gpus else None
        )
    return _subprocess_workers[key].execute_pickled(pickled_call)


def _close_workers(study_id: str) -> None:
    for key in [key for key in _subprocess_workers if key[0] == study_id]:
        _subprocess_workers.pop(key).close()
