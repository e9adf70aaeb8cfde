"""Distributes tasks among workers."""

import queue
import threading
import uuid
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from bench_core.execution.failures import FailureCategory, TaskFailure
from bench_core.execution.hardware import HostMemory
from bench_core.execution.workers import Call, Worker, do_nothing
from bench_core.progress import track_progress


@dataclass(frozen=True, eq=False)
class Task[T]:
    function: Callable[..., T]
    #: What the task is for. Cancelling an owner drops its tasks that have not started.
    owner: Any = None
    #: Tasks with one affinity reuse each other's state, so a worker stays with them while it can.
    affinity: Hashable = None
    #: If the pool has GPUs, each runs one such task at a time.
    uses_gpu: bool = False
    #: The task's estimated peak memory. No more tasks run at once than fit.
    memory_bytes: int = 1
    #: Called in this process, from any thread, once the task has been handed to a worker.
    on_start: Callable[[], None] = do_nothing


@dataclass(frozen=True)
class TaskResult[T]:
    task: Task[T]
    _outcome: T | TaskFailure

    @property
    def failure(self) -> TaskFailure | None:
        return self._outcome if isinstance(self._outcome, TaskFailure) else None

    def get_value(self) -> T:
        """Return the task's value, or raise `InputError` or `TaskError` for its failure."""
        if isinstance(self._outcome, TaskFailure):
            raise self._outcome.to_exception()
        return self._outcome


class Pool:
    """Workers, and the resources that limit how many tasks they run at once.

    Parameters
    ----------
    workers : sequence of Worker
    hosts : the memory of each machine that the workers run on
    gpu_count : how many of the workers, from the first, have a GPU to themselves
    core_count : the cores that the running tasks share; 0 gives each task one
    make_context : returns a context manager that wraps every task, in its worker
    """

    def __init__(
        self,
        workers: Sequence[Worker],
        hosts: Sequence[HostMemory],
        gpu_count: int = 0,
        core_count: int = 0,
        make_context: Callable[[], AbstractContextManager[Any]] = nullcontext,
    ) -> None:
        self.workers = workers
        self.hosts = hosts
        self.gpu_count = gpu_count
        self.core_count = core_count
        self.make_context = make_context
        self._cancelled_owners: set[Hashable] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for worker in self.workers:
            worker.close()

    @property
    def max_task_bytes(self) -> int:
        """The memory available to a task that runs alone."""
        return max(host.max_task_bytes for host in self.hosts)

    def count_concurrent_tasks(self, task_bytes: int) -> int:
        """Return how many tasks of `task_bytes` bytes each can run at once; at least 1."""
        count = sum(host.count_concurrent_tasks(task_bytes) for host in self.hosts)
        return max(1, min(count, len(self.workers)))

    def cancel_tasks(self, owner: Hashable) -> None:
        """Drop the tasks of `owner` that the current `run` has not started."""
        self._cancelled_owners.add(owner)

    def run[T](
        self,
        tasks: Sequence[Task[T]],
        description: str,
        make_state: Callable[[], Any] | None = None,
    ) -> Iterator[TaskResult[T]]:
        """Yield each task's result as it finishes.

        With `make_state`, each worker calls it once and passes the value to its tasks' functions.

        Raises
        ------
        CacheWriteError
            If any task finds the disk full.
        """
        task_bytes = max((task.memory_bytes for task in tasks), default=1)
        worker_count = self.count_concurrent_tasks(task_bytes)
        self._cancelled_owners = set()
        make_call = partial(
            Call, make_context=self.make_context, make_state=make_state, state_id=uuid.uuid4().hex
        )
        task_queue = _TaskQueue(tasks, self._cancelled_owners)

        def drive_worker(index: int) -> Iterator[TaskResult[T]]:
            accepts_gpu_tasks = index < self.gpu_count or not self.gpu_count
            for task in task_queue.iter_tasks(accepts_gpu_tasks):
                busy_count = min(worker_count, task_queue.unfinished_count)
                call = make_call(task.function, max(1, self.core_count // busy_count))
                result = TaskResult(task, self.workers[index].execute_call(call, task.on_start))
                if result.failure and result.failure.category is FailureCategory.CACHE_WRITE:
                    raise result.failure.to_exception()
                yield result

        # A single worker needs no thread, so a debugger can stop inside a task.
        drivers = [drive_worker(index) for index in range(worker_count)]
        results = drivers[0] if worker_count == 1 else _merge_in_threads(drivers)
        return track_progress(results, len(tasks), description)


class _TaskQueue:
    def __init__(self, tasks: Sequence[Task[Any]], cancelled_owners: set[Hashable]) -> None:
        groups: dict[Hashable, deque[Task[Any]]] = {}
        for task in tasks:
            groups.setdefault((task.uses_gpu, task.affinity), deque()).append(task)
        # GPU tasks go first, as fewer workers can take them.
        self._groups = sorted(groups.values(), key=lambda group: not group[0].uses_gpu)
        self._unclaimed_groups = list(self._groups)
        self._cancelled_owners = cancelled_owners
        self._lock = threading.Lock()
        self.unfinished_count = len(tasks)

    def iter_tasks(self, accepts_gpu_tasks: bool) -> Iterator[Task[Any]]:
        """Yield one worker's tasks. A task counts as finished when the next is requested."""
        group: deque[Task[Any]] | None = None
        while True:
            with self._lock:
                group = group or self._claim_group(accepts_gpu_tasks)
                if not group:
                    return
                task = group.popleft()
            if task.owner not in self._cancelled_owners:
                yield task
            with self._lock:
                self.unfinished_count -= 1

    def _claim_group(self, accepts_gpu_tasks: bool) -> deque[Task[Any]] | None:
        """Return an unclaimed group, or else the longest of those that others work on."""

        def is_eligible(group: deque[Task[Any]]) -> bool:
            return bool(group) and (accepts_gpu_tasks or not group[0].uses_gpu)

        for index, group in enumerate(self._unclaimed_groups):
            if is_eligible(group):
                return self._unclaimed_groups.pop(index)
        return max(filter(is_eligible, self._groups), key=len, default=None)


def _merge_in_threads[T](iterators: Sequence[Iterator[T]]) -> Iterator[T]:
    items: queue.SimpleQueue[T | Exception | None] = queue.SimpleQueue()

    def forward_items(iterator: Iterator[T]) -> None:
        try:
            for item in iterator:
                items.put(item)
            items.put(None)
        except Exception as error:
            items.put(error)

    for iterator in iterators:
        threading.Thread(target=forward_items, args=(iterator,), daemon=True).start()
    for _ in iterators:
        while (item := items.get()) is not None:
            if isinstance(item, Exception):
                raise item
            yield item
