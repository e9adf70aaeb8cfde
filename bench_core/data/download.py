"""Downloads for the datasets that have direct links."""

import logging
import zipfile
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pooch
from rich import progress
from rich.console import Console

from bench_core.errors import InputError, redact_credentials

logger = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 60


class DownloadError(Exception):
    """A URL did not return the expected file."""


def get_file_name(url: str) -> str:
    """Return the last component of the URL's path."""
    return Path(unquote(urlsplit(url).path)).name


def download_files(
    downloads: Mapping[str, str | None], directory: Path, mirror: str | None = None
) -> None:
    """Download the URLs that are missing from `directory`, checking each SHA-256 if one is given.

    A file appears only when it is complete. Archives stay packed, because loaders accept them.
    """
    if mirror and urlsplit(mirror).scheme not in ("http", "https"):
        raise InputError(
            f"--mirror must be an http:// or https:// URL, got {redact_credentials(mirror)!r}"
        )
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError.at(
            directory, None, f"cannot create the directory: {error.strerror}"
        ) from None
    pooch.get_logger().setLevel("WARNING")
    for url, checksum in downloads.items():
        name = get_file_name(url)
        if (directory / name).exists():
            logger.info(f"{name} is already downloaded")
            continue
        logger.info(f"downloading {name} …")
        source_url = f"{mirror.rstrip('/')}/{name}" if mirror else url
        try:
            pooch.retrieve(source_url, checksum, name, directory, downloader=_download_file)
        except (OSError, ValueError) as error:  # a `requests` error or a wrong checksum
            credentials = urlsplit(source_url).netloc.rpartition("@")[0]
            cause = str(error).replace(f"{credentials}@", "") if credentials else error
            raise DownloadError(f"could not download {name}: {cause}") from None


def _download_file(url: str, file: str, _: object) -> None:
    with _ProgressBar(get_file_name(url)) as bar:
        pooch.HTTPDownloader(bar, 2**18, timeout=_TIMEOUT_SECONDS)(url, file, None)
    # A site that has moved often answers every URL with an HTML page.
    with Path(file).open("rb") as content:
        is_page = content.read(256).lstrip().lower().startswith((b"<!doctype html", b"<html"))
    if is_page or (url.lower().endswith(".zip") and not zipfile.is_zipfile(file)):
        raise ValueError("the response is an HTML page or an invalid zip file")


class _ProgressBar:
    """A Rich progress bar with the methods that pooch calls."""

    def __init__(self, name: str) -> None:
        console = Console(stderr=True)
        self.total = 0
        self._bar = progress.Progress(
            progress.BarColumn(),
            progress.DownloadColumn(),
            progress.TimeRemainingColumn(),
            console=console,
            transient=True,
            disable=not console.is_terminal,
        )
        self._task = self._bar.add_task(name, total=None)

    def __enter__(self) -> _ProgressBar:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.stop()

    def update(self, count: int) -> None:
        self._bar.update(self._task, advance=count, total=self.total or None)

    def reset(self) -> None:
        self._bar.reset(self._task)

    def close(self) -> None:
        pass
