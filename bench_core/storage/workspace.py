"""The directory that holds a user's runs and cache."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from bench_core.errors import InputError


@dataclass(frozen=True)
class Workspace:
    root: Path
    #: False if the path came from $ACTIONBENCH_WORKSPACE or is the default.
    is_explicit: bool = field(default=True, compare=False)

    @classmethod
    def from_path(cls, path: str | Path | None = None) -> Workspace:
        """Return the workspace at `path`, else at $ACTIONBENCH_WORKSPACE, else ~/.actionbench."""
        location = path or os.environ.get("ACTIONBENCH_WORKSPACE") or "~/.actionbench"
        root = Path(location).expanduser().resolve()
        if root.exists() and not root.is_dir():
            raise InputError(f"workspace must be a directory, but {root} is a file")
        return cls(root, is_explicit=bool(path))

    @property
    def database(self) -> Path:
        return self.root / "mlflow.db"

    @property
    def artifacts(self) -> Path:
        return self.root / "artifacts"

    @property
    def cache(self) -> Path:
        return self.root / "cache"
