"""Extracts zip and tar archives as regular files, within limits on size and nesting."""

import logging
import lzma
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from compression.zstd import ZstdError
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import IO

from bench_core.data.walk import walk_files
from bench_core.errors import InputError

logger = logging.getLogger(__name__)

MAX_MEMBERS = 2_000_000
#: Depth without a background is mostly zeros, so real archives expand a few hundred times.
MAX_RATIO = 500
#: An archive may expand to this many bytes regardless of its own size.
MIN_ALLOWED_BYTES = 2**30
MAX_NESTING = 3

_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".txz", ".tar.zst")
_CORRUPTION_ERRORS = (
    *(zipfile.BadZipFile, tarfile.TarError, EOFError, zlib.error, lzma.LZMAError, ZstdError),
    *(OSError, RuntimeError, UnicodeError),  # bad gzip or bzip2; a password or unknown method
)


def is_archive(path: Path) -> bool:
    """Return whether `path` has the suffix of a supported archive format."""
    return path.name.lower().endswith(_SUFFIXES)


def extract_archive(archive: Path, directory: Path) -> None:
    """Extract `archive` into `directory`. A nested archive becomes a directory of the same name.

    Raises
    ------
    InputError
        If the archive is corrupted, exceeds a limit, or has a member outside `directory`.
    """
    with translate_archive_errors(archive):
        _Extractor(archive, directory).extract_nested(archive, directory)


@contextmanager
def translate_archive_errors(archive: Path) -> Iterator[None]:
    """Convert the exceptions of the archive libraries to an InputError that names `archive`."""
    try:
        yield
    except _CORRUPTION_ERRORS as error:
        cause = getattr(error, "strerror", None) or f"it is truncated or corrupted ({error})"
        raise InputError.at(archive, None, f"cannot unpack: {cause}") from None


class _Extractor:
    """Counts an archive and the archives nested in it against one set of limits."""

    def __init__(self, archive: Path, directory: Path) -> None:
        self._archive = archive
        self._max_bytes = max(MIN_ALLOWED_BYTES, MAX_RATIO * archive.stat().st_size)
        self._free_bytes = shutil.disk_usage(directory).free
        self._member_count = self._byte_count = 0

    def extract_nested(self, archive: Path, directory: Path, level: int = 1) -> None:
        if level > MAX_NESTING:
            raise self._build_error(f"its nesting exceeds the limit of {MAX_NESTING} levels")
        if archive.suffix.lower() == ".zip":
            self._extract_zip(archive, directory)
        else:
            self._extract_tar(archive, directory)
        for nested in list(filter(is_archive, walk_files(directory))):
            renamed = nested.rename(nested.with_name(f".{nested.name}"))
            nested.mkdir()
            self.extract_nested(renamed, nested, level + 1)
            renamed.unlink()

    def _extract_zip(self, archive: Path, directory: Path) -> None:
        with zipfile.ZipFile(archive) as zip_file:
            members = zip_file.filelist
            # zipfile stops at a member's declared size, so these sizes can be trusted.
            self._check_limits(len(members), sum(member.file_size for member in members))
            for member in members:
                if not member.filename.endswith(("/", "\\")):
                    self._write_member(zip_file.open(member), directory, member.filename)

    def _extract_tar(self, archive: Path, directory: Path) -> None:
        with tarfile.open(archive) as tar:
            for member in tar:
                self._check_limits(1, member.size)
                if member.isreg() and (content := tar.extractfile(member)):
                    self._write_member(content, directory, member.name)
                elif member.islnk():
                    original = self._resolve_member(directory, member.linkname)
                    self._check_limits(0, original.stat().st_size)
                    if original != self._resolve_member(directory, member.name):
                        self._write_member(original.open("rb"), directory, member.name)
                elif not member.isdir():
                    logger.info(f"{self._archive}: skipped {member.name!r}: not a regular file")
            # tarfile treats a corrupted header as the end, and never reaches the checksum.
            remainder = tar.fileobj.read(2**24) if tar.fileobj else b""
            if not remainder or remainder.strip(b"\0"):
                raise tarfile.ReadError("the end-of-archive marker is missing")

    def _write_member(self, content: IO[bytes], directory: Path, name: str) -> None:
        with content:
            path = self._resolve_member(directory, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                shutil.copyfileobj(content, file, 2**20)

    def _resolve_member(self, directory: Path, name: str) -> Path:
        member = PureWindowsPath(name)  # splits at both kinds of slash and recognizes drives
        if member.anchor or any(p == ".." or PureWindowsPath(p).drive for p in member.parts):
            raise self._build_error(f"its member {name!r} is outside the output directory")
        return directory.joinpath(*member.parts)

    def _check_limits(self, member_count: int, byte_count: int) -> None:
        self._member_count += member_count
        self._byte_count += byte_count
        if self._member_count > MAX_MEMBERS:
            raise self._build_error(f"it exceeds the limit of {MAX_MEMBERS:,} members")
        if self._byte_count > self._max_bytes:
            limit = f"{MAX_RATIO} times its size or {MIN_ALLOWED_BYTES / 2**30:g} GB"
            raise self._build_error(f"its content exceeds the limit of {limit}, whichever is more")
        if self._byte_count > self._free_bytes:
            free_gigabytes = self._free_bytes / 2**30
            raise self._build_error(f"the workspace's disk has only {free_gigabytes:.1f} GB free")

    def _build_error(self, reason: str) -> InputError:
        return InputError.at(self._archive, None, f"not unpacked, because {reason}")
