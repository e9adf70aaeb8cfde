"""A worker runs one call at a time, and survives whatever the call does."""

import faulthandler
import math
import os
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import cloudpickle
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor, process_executor
from threadpoolctl import threadpool_limits

from bench_core.api.runtime import override_task_context
from bench_core.execution.failures import FailureCategory, TaskFailure
from bench_core.execution.hardware import GPU_VARIABLE

# On a cluster, nothing else stops the workers of a client that was killed.
IDLE_TIMEOUT_SECONDS = 600
# Several threads would change the order of sums, which could change a prediction.
SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(
    [f"{name}_NUM_THREADS" for name in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA")], "1"
) | {"VECLIB_MAXIMUM_THREADS": "1"}
# If a plugin does start OpenMP threads, spinning makes them 50 times slower on a busy machine.
_OPENMP_ENVIRONMENT = {"OMP_WAIT_POLICY": "PASSIVE"}
# glibc would return each large temporary array to the system, and fault its pages in again.
_MALLOC_ENVIRONMENT = {"MALLOC_MMAP_THRESHOLD_": str(2**27), "MALLOC_TRIM_THRESHOLD_": str(2**28)}


def do_nothing() -> None:
    """The default of a callback."""


@dataclass(frozen=True)
class Call:
    """A function, and the conditions under which a worker runs it."""

    function: Callable[..., Any]
    thread_count: int = 1
    make_context: Callable[[], AbstractContextManager[Any]] = nullcontext
    #: If given, `function` takes the worker's state. Calls with one `state_id` share that state.
    make_state: Callable[[], Any] | None = None
    state_id: str = ""


class CallExecutor:
    """Runs calls in the current process, and owns the state that they share."""

    def __init__(self) -> None:
        self._state_id = ""
        self._state: Any = None

    def execute_call(self, call: Call) -> Any:
        """Return the call's value, or a `TaskFailure`."""
        try:
            if call.state_id != self._state_id:
                self._state = call.make_state() if call.make_state else None
                self._state_id = call.state_id
            with call.make_context(), override_task_context(thread_count=call.thread_count):
                return call.function(self._state) if call.make_state else call.function()
        except (Exception, SystemExit) as error:
            return TaskFailure.from_exception(error)


class Worker(Protocol):
    def execute_call(self, call: Call, on_submit: Callable[[], None] = do_nothing) -> Any:
        """Return the call's value, or a `TaskFailure`.

        `on_submit` runs in this thread, while the call runs if that is in another process. It runs
        again if the call is retried.
        """

    def close(self) -> None:
        """Stop immediately, even in the middle of a call."""


class InProcessWorker:
    """Runs calls in this process, where a debugger can reach them but a crash ends the study."""

    def __init__(self) -> None:
        self._executor = CallExecutor()

    def execute_call(self, call: Call, on_submit: Callable[[], None] = do_nothing) -> Any:
        on_submit()
        with threadpool_limits(1):
            return self._executor.execute_call(call)

    def close(self) -> None:
        self._executor = CallExecutor()


class SubprocessWorker:
    """Runs calls in a process of its own, so that a crash or a timeout has exactly one cause.

    Parameters
    ----------
    setup : called once in each new process
    timeout : the limit for one call in seconds, or None
    gpu : the id of the only CUDA device that the process sees, or None to restrict nothing
    """

    def __init__(
        self, setup: Callable[[], None], timeout: float | None, gpu: str | None = None
    ) -> None:
        self._setup = setup
        self._timeout = timeout
        self._environment = SINGLE_THREAD_ENVIRONMENT | _OPENMP_ENVIRONMENT | _MALLOC_ENVIRONMENT
        if gpu is not None:
            self._environment[GPU_VARIABLE] = gpu
        self._executor: ProcessPoolExecutor | None = None
        self._is_closed = False
        # Another thread can call `close` while a process starts, which would then outlive it.
        self._start_lock = threading.Lock()

    def execute_call(self, call: Call, on_submit: Callable[[], None] = do_nothing) -> Any:
        try:
            pickled_call = cloudpickle.dumps(call)
        except Exception as error:
            return TaskFailure.from_exception(error)
        return self.execute_pickled(pickled_call, on_submit)

    def execute_pickled(
        self, pickled_call: bytes, on_submit: Callable[[], None] = do_nothing
    ) -> Any:
        # A process can be killed from outside, so only a second crash is attributed to the call.
        for _ in range(2):
            with tempfile.TemporaryDirectory(prefix="actionbench-") as directory:
                traceback_file = Path(directory, "traceback")
                traceback_file.touch()
                try:
                    arguments = pickled_call, traceback_file, self._timeout
                    with self._start_lock:
                        future = self._ensure_started().submit(_execute_guarded, *arguments)
                    on_submit()
                    return future.result()
                except BrokenProcessPool as error:
                    self._executor = None
                    crash_traceback = traceback_file.read_text(errors="replace") or str(error)
            if crash_traceback.startswith("Timeout"):
                message = f"the task exceeded the timeout of {self._timeout:g} s"
                return TaskFailure(message, crash_traceback, FailureCategory.TIMEOUT)
        message = "the task's process crashed or was killed, twice"
        return TaskFailure(message, crash_traceback, FailureCategory.CRASH)

    def close(self) -> None:
        with self._start_lock:
            self._is_closed = True
            executor, self._executor = self._executor, None
        if executor is None:
            return
        feeder_thread = executor._call_queue._thread
        executor.shutdown(kill_workers=True)
        # This daemon thread releases the last semaphores. loky does not join it, and reports them
        # as leaked if the interpreter exits first.
        if feeder_thread:
            feeder_thread.join(timeout=1)

    def _ensure_started(self) -> ProcessPoolExecutor:
        if self._is_closed:
            raise RuntimeError("the worker is closed")
        if self._executor is None:
            self._executor = ProcessPoolExecutor(
                1,
                timeout=IDLE_TIMEOUT_SECONDS,
                initializer=_initialize_process,
                initargs=(os.getpid(), self._setup),
                env=self._environment,
            )
        return self._executor


# The executor of a `SubprocessWorker`'s process. It is unused in any other process.
_process_executor = CallExecutor()


def _execute_guarded(pickled_call: bytes, traceback_file: Path, timeout: float | None) -> Any:
    with traceback_file.open("w") as stream:
        faulthandler.enable(stream)
        try:
            call = cloudpickle.loads(pickled_call)  # imports do not count against the timeout
            if timeout:
                faulthandler.dump_traceback_later(timeout, file=stream, exit=True)
            return _process_executor.execute_call(call)
        except Exception as error:
            return TaskFailure.from_exception(error)
        finally:
            faulthandler.cancel_dump_traceback_later()
            faulthandler.disable()


def _initialize_process(parent_pid: int, setup: Callable[[], None]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent handles Ctrl-C
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a plugin's prints are not results
    # loky would mistake the worker's state for a memory leak, and restart the process.
    process_executor._MAX_MEMORY_LEAK_SIZE = math.inf
    threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()
    setup()


def _exit_with_parent(parent_pid: int) -> None:
    while os.getppid() == parent_pid:
        time.sleep(0.5)
    os._exit(1)
