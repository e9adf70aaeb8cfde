"""Memory limits, GPUs and cores."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from joblib.externals.loky import ProcessPoolExecutor, process_executor

from bench_core import InputError, get_thread_count
from bench_core.config import load_registry
from bench_core.execution import hardware
from bench_core.execution.dask_backend import DaskWorkerInfo, assign_gpus, group_by_host
from bench_core.execution.failures import TaskError
from bench_core.execution.hardware import HostMemory
from bench_core.execution.pool import Pool, Task
from bench_core.execution.workers import Call, InProcessWorker, SubprocessWorker
from bench_core.workflows.pool import start_pool
from tests.core.servers import wait_until

GB = 10**9


class RecordingWorker:
    def __init__(self):
        self.calls = []

    def execute_call(self, call, on_submit):
        self.calls.append(call)
        return call.function()

    def close(self):
        pass


def test_dask_workers_share_their_machine_and_keep_their_limits():
    (limited,) = group_by_host([DaskWorkerInfo("a", 19 * GB, 1 * GB)] * 3)
    assert (limited.max_task_bytes, limited.count_concurrent_tasks(GB // 2)) == (1 * GB, 6)
    (unlimited,) = group_by_host([DaskWorkerInfo("a", 19 * GB, None)] * 3)
    assert unlimited.count_concurrent_tasks(10 * GB) == 1


@pytest.mark.parametrize(
    ("membership", "directory", "limit_file", "usage_key"),
    [
        ("0::/job/step", "job", "memory.max", "anon"),
        ("5:cpu:/\n4:memory:/job/step", "memory/job", "memory.limit_in_bytes", "total_rss"),
    ],
)
def test_free_memory_respects_parent_cgroup(
    tmp_path, monkeypatch, membership, directory, limit_file, usage_key
):
    (tmp_path / directory / "step").mkdir(parents=True)
    (tmp_path / directory / "step" / limit_file).write_text("max\n")
    (tmp_path / directory / limit_file).write_text("5000\n")
    (tmp_path / directory / "memory.stat").write_text(f"{usage_key} 1000\nfile 3000\n")
    (tmp_path / "cgroup").write_text(membership)
    monkeypatch.setattr(hardware, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(hardware, "CGROUP_MEMBERSHIP", tmp_path / "cgroup")
    assert hardware.measure_free_memory() == 4000


def test_dask_threads_take_turns_over_their_machines_gpus():
    infos = {name: DaskWorkerInfo(name[0], GB, None, 1, ["0", "1"]) for name in ("a1", "a2", "b1")}
    assert assign_gpus(infos) == {"a1": ["0"], "a2": ["1"], "b1": ["0"]}


def test_gpu_tasks_run_only_on_workers_with_their_own_gpu():
    workers = [RecordingWorker() for _ in range(3)]
    tasks = [Task(lambda: time.sleep(0.01), uses_gpu=True) for _ in range(6)]
    list(Pool(workers, [HostMemory(GB)], gpu_count=2).run(tasks, ""))
    assert [bool(worker.calls) for worker in workers] == [True, True, False]


@pytest.mark.slow
def test_each_local_worker_sees_one_gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    call = Call(lambda: os.environ["CUDA_VISIBLE_DEVICES"])
    with start_pool(load_registry(), jobs=2) as pool:
        assert [worker.execute_call(call) for worker in pool.workers] == ["3", "5"]


def test_running_tasks_share_idle_cores():
    pool = Pool([InProcessWorker()] * 4, [HostMemory(GB)], core_count=4)
    assert [result.get_value() for result in pool.run([Task(get_thread_count)], "")] == [4]
    workers, barrier = [RecordingWorker() for _ in range(4)], threading.Barrier(2, timeout=30)
    list(Pool(workers, [HostMemory(GB)], core_count=4).run([Task(barrier.wait) for _ in "ab"], ""))
    assert [call.thread_count for worker in workers for call in worker.calls] == [2, 2]


@pytest.mark.parametrize(("raised", "expected"), [(InputError, InputError), (KeyError, TaskError)])
def test_get_value_raises_by_failure_category(raised, expected):
    def raise_error():
        raise raised("the cause")

    (result,) = Pool([InProcessWorker()], [HostMemory(GB)]).run([Task(raise_error)], "")
    with pytest.raises(expected, match="the cause"):
        result.get_value()


def test_state_lasts_for_one_run():
    def count_calls(state):
        state.append(None)
        return len(state)

    pool = Pool([InProcessWorker()], [HostMemory(GB)])
    for _ in range(2):
        results = pool.run([Task(count_calls), Task(count_calls)], "", make_state=list)
        assert [result.get_value() for result in results] == [1, 2]


def test_loky_still_has_the_leak_limit_that_workers_disable():
    assert "_MAX_MEMORY_LEAK_SIZE" in process_executor._process_worker.__code__.co_names


def test_closed_worker_leaves_no_thread_that_holds_semaphores():
    threads_before = set(threading.enumerate())
    worker = SubprocessWorker(setup=dict, timeout=None)
    assert worker.execute_call(Call(os.getpid)) != os.getpid()
    worker.close()
    assert set(threading.enumerate()) <= threads_before


def test_close_stops_a_process_that_is_starting(monkeypatch):
    is_starting = threading.Event()

    def start_slowly(*arguments, **options):
        is_starting.set()
        time.sleep(0.2)
        return ProcessPoolExecutor(*arguments, **options)

    monkeypatch.setattr("bench_core.execution.workers.ProcessPoolExecutor", start_slowly)
    worker = SubprocessWorker(setup=dict, timeout=None)
    with ThreadPoolExecutor() as threads:
        future = threads.submit(worker.execute_call, Call(partial(time.sleep, 5)))
        is_starting.wait()
        worker.close()
        with pytest.raises(RuntimeError, match="shutdown"):
            future.result()


def test_subprocess_runs_the_task_during_on_start(tmp_path):
    marker = tmp_path / "started"
    task = Task(marker.touch, on_start=lambda: wait_until(marker.exists, 30))
    with Pool([SubprocessWorker(setup=dict, timeout=None)], [HostMemory(GB)]) as pool:
        assert [result.failure for result in pool.run([task], "")] == [None]
