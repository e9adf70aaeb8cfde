"""Unpacks archives once into the cache, so that loaders see them as directories."""

import logging
import os
import shutil
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from bench_core.data.extraction import extract_archive, is_archive, translate_archive_errors
from bench_core.data.walk import is_visible, walk_files
from bench_core.digest import compute_digest
from bench_core.errors import InputError
from bench_core.storage.leases import lock_entry

logger = logging.getLogger(__name__)


def unpack_archives(path: Path, cache_directory: Path, ignore_cache: bool = False) -> Path:
    """Return a directory with the content of an archive, or of a directory that has archives.

    Any other path is returned unchanged. Nothing is written outside `cache_directory`, and pruning
    spares the result until this process exits. `ignore_cache` extracts each archive again.
    """
    store = _UnpackedStore(cache_directory.resolve() / "unpacked", ignore_cache)
    if path.is_dir():
        return store.mirror_directory(path)
    if path.is_file() and path.suffix.lower() in (".rar", ".7z"):
        problem = "only zip and tar archives are supported; unpack it first"
        raise InputError.at(path, None, problem)
    if not (path.is_file() and is_archive(path)):
        return path
    directory = store.unpack_archive(path)
    children = [child for child in directory.iterdir() if is_visible(child.name)]
    return children[0] if len(children) == 1 and children[0].is_dir() else directory


@dataclass(frozen=True)
class _UnpackedStore:
    root: Path
    ignore_cache: bool

    def unpack_archive(self, archive: Path) -> Path:
        stat = archive.stat()
        key = compute_digest(
            str(archive.resolve()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
        )

        def extract_into(directory: Path) -> None:
            logger.info(f"unpacking {archive} …")
            extract_archive(archive, directory)

        # The archive's name is part of the path, so that errors about its files identify it.
        return self._build_entry(key, extract_into, archive.name)

    def mirror_directory(self, directory: Path) -> Path:
        """Return a tree of links to the files of `directory`, with each archive unpacked."""
        files = list(walk_files(directory, exclude=self.root.parent, skip_unreadable=True))
        archives = [file for file in files if is_archive(file) and file.is_file()]
        contents = {a: self.unpack_archive(a) for a in archives if not _is_already_unpacked(a)}
        if not contents:
            return directory

        def link_into(mirror: Path) -> None:
            for file in files:
                target = mirror / file.relative_to(directory)
                target.parent.mkdir(parents=True, exist_ok=True)
                if file in contents:
                    shutil.copytree(contents[file], target, copy_function=_link_or_copy)
                elif not is_archive(file):
                    target.symlink_to(file.absolute())

        paths = [str(file.absolute()) for file in files]
        key = compute_digest(paths, list(map(str, contents.values())))
        return self._build_entry(key, link_into, "files")

    def _build_entry(self, key: str, populate: Callable[[Path], None], name: str) -> Path:
        """Return the entry's directory, rebuilt unless it matches its recorded file sizes."""
        entry = self.root / key
        directory, stamp = entry / name, entry / ".stamp"
        try:
            self.root.mkdir(parents=True, exist_ok=True)
            with lock_entry(entry):
                is_valid = stamp.is_file() and stamp.read_bytes() == _compute_stamp(directory)
                if self.ignore_cache or not is_valid:
                    _replace_directory(directory, populate)
                    stamp.write_bytes(_compute_stamp(directory))
        except OSError as error:
            raise InputError(f"cannot unpack into {self.root}: {error}") from None
        return directory


def _replace_directory(directory: Path, populate: Callable[[Path], None]) -> None:
    """Build the new content separately, because another process may be reading the old."""
    staging = directory.with_name(".staging")
    shutil.rmtree(staging, ignore_errors=True)
    try:
        (staging / "new").mkdir(parents=True)
        populate(staging / "new")
        if directory.exists():
            directory.rename(staging / "old")
        (staging / "new").rename(directory)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _compute_stamp(directory: Path) -> bytes:
    sizes = [file.lstat().st_size for file in walk_files(directory, skip_unreadable=True)]
    return f"{len(sizes)} files, {sum(sizes)} bytes".encode()


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:  # a file system without hard links
        shutil.copyfile(source, target)


def _is_already_unpacked(archive: Path) -> bool:
    """Return whether a zip file's members are already next to it. Listing a tar is too slow."""
    if archive.suffix.lower() != ".zip":
        return False
    with translate_archive_errors(archive), zipfile.ZipFile(archive) as zip_file:
        members = [PureWindowsPath(m.filename).parts for m in zip_file.filelist if not m.is_dir()]
    members = [parts for parts in members if all(map(is_visible, parts))]
    roots = archive.parent, archive.with_suffix("")
    return any(all(Path(root, *parts).is_file() for parts in members) for root in roots)
