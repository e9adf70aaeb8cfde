"""Lists the files of a directory tree, without the hidden files that operating systems add."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from bench_core.errors import InputError


def walk_files(
    root: Path,
    leaf_pattern: str | None = None,
    *,
    exclude: Path | None = None,
    skip_unreadable: bool = False,
) -> Iterator[Path]:
    """Yield the non-hidden files under `root` in a fixed order, following symbolic links.

    Parameters
    ----------
    root : Path
    leaf_pattern : str, optional
        A directory whose name matches this regular expression, in any letter case, is yielded
        like a file and not entered. Use it for directories of video frames.
    exclude : Path, optional
        A resolved directory to skip.
    skip_unreadable : bool
        Skip a directory that cannot be listed, instead of raising InputError.
    """

    def handle_error(error: OSError) -> None:
        if not skip_unreadable:
            raise InputError.at(error.filename, None, str(error.strerror))

    visited = {exclude}
    for parent, children, names in os.walk(root, onerror=handle_error, followlinks=True):
        directory = Path(parent)
        if (resolved := directory.resolve()) in visited:
            children.clear()
            continue
        visited.add(resolved)
        leaves = {c for c in children if leaf_pattern and re.fullmatch(leaf_pattern, c, re.I)}
        children[:] = sorted(filter(is_visible, set(children) - leaves))
        yield from (directory / name for name in sorted(filter(is_visible, [*names, *leaves])))


def is_visible(name: str) -> bool:
    """Return False for dotfiles and for the metadata directory in macOS archives."""
    return not name.startswith(".") and name != "__MACOSX"
