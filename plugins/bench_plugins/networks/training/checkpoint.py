"""The state of an unfinished training on disk."""

import time
from pathlib import Path
from typing import Any

import torch

#: The minimum time between two writes, so that short trainings write nothing.
INTERVAL_SECONDS = 30.0


class Checkpoint:
    """One file in a directory that belongs to a single training. It holds tensors and numbers."""

    def __init__(self, directory: Path) -> None:
        self._path = directory / "checkpoint.pt"
        self._partial_path = directory / "checkpoint.partial"
        self._written_at = time.monotonic()

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._written_at >= INTERVAL_SECONDS

    def read_state(self) -> dict[str, Any] | None:
        """Read the last state, or return None if there is none or the file is damaged."""
        try:
            return torch.load(self._path, map_location="cpu", weights_only=True)
        except Exception:  # PyTorch raises many types for a damaged file
            return None

    def write_state(self, state: dict[str, Any]) -> None:
        """Replace the file atomically."""
        self._path.parent.mkdir(parents=True, exist_ok=True)
        torch.save(state, self._partial_path)
        self._partial_path.replace(self._path)
        self._written_at = time.monotonic()

    def delete_files(self) -> None:
        self._path.unlink(missing_ok=True)
        self._partial_path.unlink(missing_ok=True)
