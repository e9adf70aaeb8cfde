"""A disposable store of metadata and arrays, safe to share between processes and machines."""

import json
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench_core.storage.atomic import open_atomic


class CacheWriteError(OSError):
    """The disk is full or read-only. This stops the study and is not a method's failure."""

    @classmethod
    def from_os_error(cls, error: OSError, path: object) -> CacheWriteError:
        return cls(
            f"cannot write to {path}: {error.strerror}. Finished work is kept, and the same "
            "command resumes from it."
        )


@dataclass(frozen=True)
class Cache:
    """One file per entry: a checksummed line of JSON, then the bytes of an optional array.

    Entries are written atomically, and a corrupted one reads as missing.
    """

    directory: Path

    def get_section(self, name: str) -> Cache:
        """Return the cache in the subdirectory `name`."""
        return Cache(self.directory / name)

    def put(self, key: str, metadata: Any, array: np.ndarray | None = None) -> None:
        """Store JSON-serializable `metadata` and `array`, or raise CacheWriteError."""
        header: dict[str, Any] = {"metadata": metadata}
        body = b""
        if array is not None:
            body = array.tobytes()
            header |= {"dtype": array.dtype.str, "shape": array.shape, "crc": zlib.crc32(body)}
        line = json.dumps(header).encode()
        path = self._get_path(key)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with open_atomic(path) as file:
                file.writelines([b"%08x%s\n" % (zlib.crc32(line), line), body])
        except OSError as error:
            raise CacheWriteError.from_os_error(error, self.directory) from error

    def get_metadata(self, key: str) -> Any:
        """Return the entry's metadata without reading its array, or None."""
        header, _ = self._read_entry(key, with_body=False)
        return header.get("metadata")

    def get_array(self, key: str) -> np.ndarray | None:
        """Return the entry's array, read-only, or None."""
        header, body = self._read_entry(key, with_body=True)
        if header.get("crc") != zlib.crc32(body):
            return None
        return np.frombuffer(body, header["dtype"]).reshape(header["shape"])

    def _read_entry(self, key: str, with_body: bool) -> tuple[dict[str, Any], bytes]:
        try:
            with self._get_path(key).open("rb") as file:
                line = file.readline().rstrip(b"\n")
                body = file.read() if with_body else b""
        except FileNotFoundError:
            return {}, b""
        if len(line) <= 8 or line[:8] != b"%08x" % zlib.crc32(line[8:]):
            return {}, b""
        return json.loads(line[8:]), body

    def _get_path(self, key: str) -> Path:
        return self.directory / key[:2] / key[2:]
