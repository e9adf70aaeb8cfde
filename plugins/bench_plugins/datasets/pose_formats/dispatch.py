"""Chooses the format that parses a file, and names a file that none does."""

from collections.abc import Sequence
from pathlib import Path

from bench_core import InputError, PoseFormat, open_binary
from bench_plugins.datasets.file_index import FileIndex
from bench_plugins.datasets.pose_formats.annotations import AnnotationPickle
from bench_plugins.datasets.pose_formats.arrays import NumpyArrays
from bench_plugins.datasets.pose_formats.bvh import Bvh
from bench_plugins.datasets.pose_formats.json_poses import JsonPoses
from bench_plugins.datasets.pose_formats.ntu import NtuSkeleton
from bench_plugins.datasets.pose_formats.tables import PoseTable
from bench_plugins.datasets.pose_formats.uea import UeaSeries

_TABLE = PoseTable()
BUILTIN_FORMATS = (
    *(NumpyArrays(), _TABLE, JsonPoses(), NtuSkeleton()),
    *(Bvh(), UeaSeries(), AnnotationPickle()),
)
_EXPORT = "export the joints as CSV or .npy"
_ESTIMATE = "run a pose estimator, such as MediaPipe or OpenPose, on it first"
#: What a suffix denotes and what to do about it, for files that hold poses but are not read.
UNSUPPORTED_POSE_FILES = {
    **dict.fromkeys((".h5", ".hdf5", ".slp", ".nwb"), f"an HDF5 file; {_EXPORT}"),
    **dict.fromkeys((".xls", ".xlsb", ".ods"), "a workbook; save it as .xlsx or CSV"),
    **dict.fromkeys((".pt", ".pth"), f"a PyTorch file; {_EXPORT}"),
    **dict.fromkeys((".fbx", ".glb"), "a 3D scene; export its animation as BVH"),
    **dict.fromkeys((".asf", ".amc"), "an Acclaim motion file; convert it to BVH"),
    ".mat": f"a MATLAB file; {_EXPORT}",
    ".c3d": f"a C3D marker file; {_EXPORT}",
    ".parquet": f"a Parquet table; {_EXPORT}",
    ".arff": "a Weka table; use the dataset's .ts files",
    ".xml": f"an XML file; {_EXPORT}",
}
_UNSUPPORTED_FILES = UNSUPPORTED_POSE_FILES | {
    **dict.fromkeys((".mp4", ".avi", ".mov", ".mkv", ".webm"), f"a video; {_ESTIMATE}"),
    **dict.fromkeys((".jpg", ".jpeg", ".png"), f"an image; {_ESTIMATE}"),
}


def find_format(path: Path, plugin_formats: Sequence[PoseFormat]) -> PoseFormat | None:
    """Return the first format that accepts `path`, a plugin's before a built-in one."""
    return next((f for f in (*plugin_formats, *BUILTIN_FORMATS) if f.accepts_file(path)), None)


def require_format(path: Path, plugin_formats: Sequence[PoseFormat]) -> PoseFormat:
    """Return the format of a file that the user named. Text with another suffix is a table."""
    if pose_format := find_format(path, plugin_formats):
        return pose_format
    if path.suffix.lower() in _UNSUPPORTED_FILES or _is_binary(path):
        raise _make_unsupported_error(path)
    return _TABLE


def make_no_poses_error(index: FileIndex, example: str) -> InputError:
    """Return the error for a directory without a supported file."""
    for kinds in (UNSUPPORTED_POSE_FILES, _UNSUPPORTED_FILES):
        if files := [file for file in index.files if file.suffix.lower() in kinds]:
            return _make_unsupported_error(files[0])
    return index.build_not_found_error(example)


def _make_unsupported_error(path: Path) -> InputError:
    kind = _UNSUPPORTED_FILES.get(path.suffix.lower()) or _identify_content(path)
    return InputError.at(path, None, f"is not in a supported pose format: it is {kind}")


def _identify_content(path: Path) -> str:
    import puremagic

    try:
        name = puremagic.magic_string(_read_start(path))[0].name
    except puremagic.PureError, ValueError, IndexError:
        name = "unknown"
    return f"of type {name!r}; {_EXPORT}, or add a pose-format plugin"


def _is_binary(path: Path) -> bool:
    start = _read_start(path)
    return b"\0" in start and not start.startswith((b"\xff\xfe", b"\xfe\xff"))  # UTF-16 is text


def _read_start(path: Path) -> bytes:
    try:
        with open_binary(path) as file:
            return file.read(512)
    except Exception as error:  # gzip raises several types
        raise InputError.at(path, None, f"cannot be read: {error}") from None
