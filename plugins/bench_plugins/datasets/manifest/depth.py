"""The depth video that a manifest row names."""

from pathlib import Path

import numpy as np

from bench_core import InputError
from bench_plugins.datasets.io.depth import read_image_directory
from bench_plugins.datasets.io.msr_formats import read_depth
from bench_plugins.datasets.io.numpy_files import read_array
from bench_plugins.datasets.manifest.convention import Convention


def read_depth_video(path: Path, first_frame: int, frame_count: int | None) -> np.ndarray:
    """Return (frames, rows, columns) values in the file's own unit, from `first_frame` on."""
    if path.is_dir():
        video = read_image_directory(path)
    elif path.suffix.lower() in (".bin", ".mat"):
        video = read_depth(path)
    else:
        video = read_array(path, "depth")
    if video.ndim != 3 or not video.size:
        raise InputError.at(path, None, f"shape {video.shape} is not (frames, rows, columns)")
    if first_frame >= len(video):
        problem = f"it has {len(video)} frames, and the clip starts at frame {first_frame}"
        raise InputError.at(path, None, problem)
    return video[first_frame:][:frame_count]


def check_camera(video: np.ndarray, convention: Convention) -> None:
    """Raise `InputError` unless the joints' pixels are those of `video`."""
    rows, columns = video.shape[-2:]
    needs_focal = convention.dimensions == 3 and convention.space == "world"
    needs_image = needs_focal or convention.space == "fractions"
    if (needs_focal and not convention.focal) or (
        needs_image and convention.image != (columns, rows)
    ):
        raise InputError(
            f"to locate the joints in frames of {columns}×{rows}, declare their camera: "
            f"--set dataset.image=[{columns},{rows}]"
            + (" --set dataset.focal=PIXELS" if needs_focal else "")
        )
