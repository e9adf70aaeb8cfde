"""Records which process writes a RUNNING run, so that a killed command's runs can be discarded."""

import os
import socket
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

import psutil
from pydantic import BaseModel, Field, ValidationError

from bench_core.digest import compute_digest
from bench_core.tracking.connection import Connection

LEASE_TAG = "actionbench.lease"
RENEWAL_INTERVAL_SECONDS = 60
#: How long after its last renewal the lease of a process on another host expires.
LEASE_TIMEOUT_SECONDS = 600

# Until its stdin closes, the watchdog imports nothing and so costs a few milliseconds.
_WATCHDOG_SCRIPT = """
import sys
sys.stdin.read()
from bench_core.tracking.tracker import discard_runs_of_process
discard_runs_of_process(sys.argv[1], int(sys.argv[2]))
"""

_held_tokens: set[str] = set()


def _get_host_id() -> str:
    return compute_digest(socket.gethostname())[:12]


class Lease(BaseModel):
    """A process's claim on one run, stored in the run's `LEASE_TAG` until the run ends."""

    host_id: str = Field(default_factory=_get_host_id)
    pid: int = Field(default_factory=os.getpid)
    token: str = Field(default_factory=lambda: uuid.uuid4().hex)
    renewed_at: float = Field(default_factory=time.time)  # seconds since the epoch

    @classmethod
    def acquire(cls) -> Lease:
        """Return a new lease, held by this process until `release`."""
        lease = cls()
        _held_tokens.add(lease.token)
        return lease

    @classmethod
    def from_tag(cls, value: str | None) -> Lease | None:
        """Parse the value of `LEASE_TAG`; None if it is absent or invalid."""
        try:
            return cls.model_validate_json(value or "")
        except ValidationError:
            return None

    def renew(self) -> str:
        """Extend the lease, and return the new value of `LEASE_TAG`."""
        self.renewed_at = time.time()
        return self.model_dump_json()

    def release(self) -> None:
        _held_tokens.discard(self.token)

    def belongs_to(self, pid: int) -> bool:
        """Return whether process `pid` on this host acquired the lease."""
        return (self.host_id, self.pid) == (_get_host_id(), pid)

    def is_expired(self) -> bool:
        """Return whether the owner has exited, released the lease or stopped renewing it."""
        if self.belongs_to(os.getpid()):
            return self.token not in _held_tokens
        if time.time() - self.renewed_at > LEASE_TIMEOUT_SECONDS:
            return True
        if self.host_id != _get_host_id():
            return False
        try:
            return psutil.Process(self.pid).status() == psutil.STATUS_ZOMBIE
        except psutil.Error as error:
            return isinstance(error, psutil.NoSuchProcess)


@contextmanager
def run_watchdog(connection: Connection) -> Iterator[None]:
    """Run a process that discards this process's runs if it dies inside the block."""
    arguments = [str(connection.workspace.root), str(os.getpid())]
    with subprocess.Popen(
        [sys.executable, "-P", "-c", _WATCHDOG_SCRIPT, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        # In the arguments, `ps` would show the URI's password.
        env=os.environ | {"MLFLOW_TRACKING_URI": connection.server_uri or ""},
        start_new_session=True,  # outlive a signal to the process group
    ) as watchdog:
        try:
            yield
        finally:
            watchdog.kill()
