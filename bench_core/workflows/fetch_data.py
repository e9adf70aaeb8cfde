"""Downloads a dataset that has direct links."""

from collections.abc import Sequence
from pathlib import Path

from bench_core.api.dataset import Dataset
from bench_core.config import Registry
from bench_core.config.sources import DatasetSource, find_source
from bench_core.data.download import download_files, get_file_name
from bench_core.errors import InputError, format_unknown_name


def find_destination(registry: Registry, name: str, data: Path | None) -> DatasetSource:
    """Return the source where a run would look, or one in ./NAME if no location is configured."""
    try:
        return find_source(registry, name, data)
    except InputError:
        if data:
            raise
        return find_source(registry, name, Path(name))


def fetch_data(
    dataset: Dataset, directory: Path, file_names: Sequence[str] = (), mirror: str | None = None
) -> None:
    """Download `file_names`, by default all the dataset's files, from `mirror` if one is given.

    Raises
    ------
    InputError
        If a file name is not one of the dataset's.
    DownloadError
        If a download fails.
    """
    urls_by_name = {get_file_name(url): url for url in dataset.downloads}
    if unknown_names := set(file_names) - urls_by_name.keys():
        raise InputError(format_unknown_name("file", min(unknown_names), urls_by_name))
    urls = [urls_by_name[name] for name in file_names or urls_by_name]
    download_files({url: dataset.downloads[url] for url in urls}, directory, mirror)
