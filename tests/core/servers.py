"""Real servers on loopback, for the length of a test."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, timeout_seconds=120):
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def restore_sigint():
    """A `preexec_fn`. A shell's background jobs ignore Ctrl-C, and their children inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def kill_process_tree(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@contextmanager
def run_module(*arguments, port=None, **options):
    """`python -m ...` in a process group of its own, once it listens on `port`."""
    command = [sys.executable, "-m", *map(str, arguments)]
    process = subprocess.Popen(command, start_new_session=True, **options)
    try:
        wait_until(lambda: port is None or is_listening(port))
        yield process
    finally:
        kill_process_tree(process)


def count_cached_trials(workspace):
    return [file for file in workspace.cache.glob("outcomes/*/*") if file.suffix != ".partial"]
