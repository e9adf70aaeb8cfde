"""Reads every file of a dataset, and reports its size, quality and faults."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench_core.config import Registry
from bench_core.config.sources import DatasetSource
from bench_core.data import diagnostics
from bench_core.data.loader import build_dataset_index, has_depth, list_clips, validate_listing
from bench_core.data.preview import save_preview
from bench_core.errors import InputError
from bench_core.reporting.escape import make_file_names
from bench_core.storage.cache import Cache
from bench_core.storage.workspace import Workspace
from bench_core.workflows.pool import start_pool

_MAX_LISTED_ERRORS = 10


@dataclass(frozen=True)
class DataReport:
    title: str
    overview: Sequence[str]
    #: A header row, then the clip counts of each class.
    count_table: Sequence[Sequence[str]]
    #: Lines by heading.
    findings: Mapping[str, Sequence[str]]
    #: None if the picture was not saved.
    picture: Path | None
    #: Why the check fails, if it does. The rest of the report is still valid.
    error: InputError | None


def check_data(
    registry: Registry,
    source: DatasetSource,
    workspace: Workspace,
    picture: Path | None = None,
    quick: bool = False,
    jobs: int | None = None,
) -> DataReport:
    """Decode a dataset and save a picture of it, by default in the workspace.

    `quick` decodes only the depth that the picture shows. An unreadable skeleton raises InputError.
    """
    cache = Cache(workspace.cache)
    with start_pool(registry, jobs) as pool:
        index = build_dataset_index(source, list_clips(source, cache), cache, pool)
        depth_records = [record for record in index.records if has_depth(index.dataset, record)]
        depth = diagnostics.check_depth(index.dataset, [] if quick else depth_records, pool)
    picture = picture or workspace.root / "checks" / f"{make_file_names([source.name])[0]}.png"
    saved_picture, error = None, None
    try:
        if depth.errors:
            details = "\n".join(depth.errors[:_MAX_LISTED_ERRORS])
            raise InputError(f"cannot read the depth of {len(depth.errors):,} clip(s):\n{details}")
        save_preview(index.dataset, depth_records or index.records, picture)
        saved_picture = picture
        validate_listing(source, index.listing)
    except InputError as caught:
        error = caught
    return DataReport(
        title=source.name + (" (synthetic data)" if index.dataset.synthetic else ""),
        overview=list(diagnostics.describe_dataset(index, len(depth_records))),
        count_table=diagnostics.build_count_table(index),
        findings=diagnostics.list_findings(index, depth),
        picture=saved_picture,
        error=error,
    )
