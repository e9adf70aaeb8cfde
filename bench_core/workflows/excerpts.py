"""Loads the poses of misclassified clips from local data, for `report --animations`."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bench_core.analysis.config_diff import get_base_name
from bench_core.analysis.leaderboard import Leaderboard
from bench_core.analysis.misclassifications import select_example_clips
from bench_core.api.skeleton import get_bone_indices
from bench_core.config import Registry
from bench_core.data.loader import list_clips
from bench_core.errors import InputError, format_list
from bench_core.reporting.animations import SkeletonExcerpt
from bench_core.reporting.figure_index import select_drawn_rows
from bench_core.storage.cache import Cache
from bench_core.storage.workspace import Workspace
from bench_core.workflows.run_source import restore_source

logger = logging.getLogger(__name__)


def load_excerpts(
    boards: Sequence[Leaderboard], registry: Registry, workspace: Workspace, data: Path | None
) -> dict[Leaderboard, dict[str, SkeletonExcerpt]]:
    """Return the example errors of each board's methods, by clip id.

    If a board's data cannot be read, that is logged, and it gets only the excerpts that runs of
    release 0.1 stored.

    Raises
    ------
    InputError
        If `data` is given for more than one dataset.
    """
    datasets = dict.fromkeys(get_base_name(board.dataset) for board in boards)
    if data and len(datasets) > 1:
        raise InputError(f"--data is one dataset's path; add --dataset ({format_list(datasets)})")
    excerpts = {}
    for board in boards:
        try:
            excerpts[board] = _read_local_excerpts(board, registry, Cache(workspace.cache), data)
        except InputError as error:
            logger.warning(f"cannot read {board.dataset} for the animations: {error}")
            excerpts[board] = _get_stored_excerpts(board)
    return excerpts


def _read_local_excerpts(
    board: Leaderboard, registry: Registry, cache: Cache, data: Path | None
) -> dict[str, SkeletonExcerpt]:
    result = board.newest_result
    if "dataset" not in result.config:
        raise InputError("the run does not record its dataset's options")
    source = restore_source(registry, result, data)
    records = {record.id: record for record in list_clips(source, cache).records}
    dataset = source.plugin.build_plugin()
    errors = (each for row in select_drawn_rows(board) for each in select_example_clips(row.result))
    excerpts = {}
    for clip_id, label in {error.clip.id: error.clip.label for error in errors}.items():
        if clip_id not in records or records[clip_id].label != result.classes[label]:
            raise InputError(f"this copy has no clip {clip_id} of class {result.classes[label]}")
        clip = dataset.load(records[clip_id])
        poses = [clip.pose(person=person) for person in range(2 if clip.has_partner else 1)]
        excerpts[clip_id] = SkeletonExcerpt(np.stack(poses)[..., :2], clip.joints, clip.bones)
    return excerpts


def _get_stored_excerpts(board: Leaderboard) -> dict[str, SkeletonExcerpt]:
    return {
        clip_id: SkeletonExcerpt(np.array([frames]), run.joints, get_bone_indices(run.joints))
        for run in board.results
        for clip_id, frames in run.sketches.items()
        if frames
    }
