"""Depth videos: their file formats and their unit."""

import re
import struct
import warnings
from collections.abc import Callable, Sequence
from copy import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from bench_core import MAX_FRAMES, Clip, InputError, natural_order
from bench_plugins.datasets.file_index import FileIndex

MAX_VIDEO_PIXELS = 2**31  # 4 GB decoded: 15 minutes of Kinect v1, 5 of Kinect v2
_IMAGE_SUFFIXES = (".png", ".tif", ".tiff", ".pgm")
_MSR_HEADER = struct.Struct("<3i")


def read_msr_video(path: Path) -> np.ndarray:
    """Read the (frames, rows, columns) uint16 values of an MSR `.bin`, ignoring player ids."""
    try:
        with path.open("rb") as file:
            header = file.read(_MSR_HEADER.size)
        body_size = path.stat().st_size - _MSR_HEADER.size
    except OSError as error:
        raise InputError.at(path, None, str(error.strerror)) from None
    if body_size < 0:
        raise InputError.at(path, None, "the file is truncated inside its header")
    frame_count, width, height = _MSR_HEADER.unpack(header)
    pixel_count = frame_count * height * width
    # A row is `width` int32 values, followed in some datasets by as many one-byte player ids.
    # Either every row has ids or none does, so the file size identifies the variant.
    if min(frame_count, height, width) <= 0 or body_size not in (4 * pixel_count, 5 * pixel_count):
        claim = f"the header claims {frame_count:,} frames of {width}×{height}"
        raise InputError.at(path, None, f"{claim}, but {body_size:,} bytes follow it")
    check_video_size(path, (frame_count, height, width))
    row_size = body_size // (frame_count * height)
    raw = np.memmap(path, np.uint8, "r", _MSR_HEADER.size, (frame_count, height, row_size))
    values = np.asarray(raw[..., : 4 * width]).view("<i4")
    if values.view("<u4").max() > 65535:
        problem = "depth values are outside 0 to 65535: the file is truncated or corrupted"
        raise InputError.at(path, None, problem)
    return values.astype(np.uint16)


def read_image(path: Path) -> np.ndarray:
    """Read the (rows, columns) values of a 16-bit image."""
    from PIL import Image

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", Image.DecompressionBombWarning)
            with Image.open(path, formats=["PNG", "TIFF", "PPM"]) as image:
                mode, values = image.mode, np.asarray(image)
    except Exception as error:  # Pillow raises many exception types for corrupted files
        problem = f"the image is truncated or corrupted ({error})"
        raise InputError.at(path, None, problem) from None
    if not mode.startswith("I"):
        problem = f"depth needs a 16-bit greyscale image, got mode {mode}"
        raise InputError.at(path, None, problem)
    return values


def read_opencv_image(path: Path) -> np.ndarray:
    """Read the (rows, columns) values of an image in OpenCV's XML storage."""
    try:
        root = ElementTree.parse(path).getroot()
    except (OSError, LookupError, ValueError, ElementTree.ParseError) as error:
        line = getattr(error, "position", (None,))[0]
        problem = f"the XML is truncated or corrupted ({error})"
        raise InputError.at(path, line, problem) from None
    width, height, data = (root.findtext(f"*/{tag}", "") for tag in ("width", "height", "data"))
    try:
        shape = int(height), int(width)
        values = np.loadtxt([data.replace("\n", " ").strip() or "none"], np.int32, comments=None)
        return values.reshape(shape)
    except ValueError:
        problem = "expected <width>, <height>, and <data> with width × height integers"
        raise InputError.at(path, None, problem) from None


def read_image_directory(directory: Path) -> np.ndarray:
    """Read a directory's images, ordered by frame number, as (frames, rows, columns) values."""
    files = FileIndex(directory).files
    images = {file.name: file for file in files if file.suffix.lower() in _IMAGE_SUFFIXES}
    if not images:
        problem = f"it holds no depth images ({', '.join(_IMAGE_SUFFIXES)})"
        raise InputError.at(directory, None, problem)
    names = natural_order(images)
    numbers = [int(digits[-1]) for name in names if (digits := re.findall("[0-9]{1,18}", name))]
    steps = np.diff(numbers)
    # Names may be timestamps, so a gap is an error only if the frames are otherwise consecutive.
    if len(numbers) == len(names) and (steps != 1).any() and np.mean(steps == 1) >= 0.5:
        gap_index = int(np.argmax(steps != 1))
        problem = f"{names[gap_index]} is followed by {names[gap_index + 1]}, not by the next frame"
        raise InputError.at(directory, None, problem)
    return read_sequence([images[name] for name in names], read_image)


def read_sequence(files: Sequence[Path], read_frame: Callable[[Path], np.ndarray]) -> np.ndarray:
    """Read one file per frame into (frames, rows, columns) uint16 values."""
    first = read_frame(files[0])
    check_video_size(files[0].parent, (len(files), *first.shape))
    video = np.empty((len(files), *first.shape), np.uint16)
    for index, file in enumerate(files):
        image = read_frame(file) if index else first
        if image.shape != first.shape:
            problem = f"its size is {image.shape}, but that of {files[0].name} is {first.shape}"
            raise InputError.at(file, None, problem)
        video[index] = image  # keeps the low 16 bits, which repairs values saved as signed
    return video


def check_video_size(path: Path, shape: Sequence[int]) -> None:
    """Raise InputError if a video of `shape` (frames, rows, columns) exceeds a clip's limits."""
    frame_count, height, width = shape
    if frame_count > MAX_FRAMES or frame_count * height * width > MAX_VIDEO_PIXELS:
        limit = f"{MAX_FRAMES:,} frames and {MAX_VIDEO_PIXELS:,} pixels"
        problem = f"{frame_count:,} frames of {width}×{height} exceed a clip's limit of {limit}"
        raise InputError.at(path, None, problem)


def check_image_size(source: Path, video: np.ndarray, expected: tuple[int, int]) -> None:
    """Raise InputError unless the frames have the (width, height) that joint pixels refer to."""
    _, height, width = video.shape
    if (width, height) != expected:
        problem = f"depth frames must be {expected[0]}×{expected[1]}, got {width}×{height}"
        raise InputError.at(source, None, problem)


def convert_to_millimetres(values: np.ndarray, unit: float) -> np.ndarray:
    """Convert `values` of `unit` mm to C-ordered uint16 millimetres, with 0 if out of range."""
    if values.dtype == np.uint16 and unit == 1:
        return np.ascontiguousarray(values)
    if values.dtype == np.uint16 and unit == 1 / 8:  # the low three bits are Kinect player ids
        return np.right_shift(values, 3, order="C")
    if values.dtype == np.uint16 and unit % 1 == 0 and int(values.max()) * unit <= 65535:
        video = np.array(values, order="C")
        video *= int(unit)
        return video
    video = np.empty(values.shape, np.uint16)
    for frame, frame_values in zip(video, values, strict=True):
        scaled = np.rint(frame_values * np.float64(unit))
        frame[:] = np.where((scaled > 0) & (scaled <= 65535), scaled, 0)
    return video


def convert_with_unit_check(
    values: np.ndarray, unit: float, skeleton: Clip, source: object
) -> np.ndarray:
    """Convert (frames, rows, columns) `values` of `unit` mm to millimetres.

    Raises
    ------
    InputError
        If the depth at the joints of `skeleton` contradicts their z. The message names `source`.
    """
    if skeleton.pixels is not None and not skeleton.planar:
        frame_count = min(skeleton.frames, len(values))
        indices = np.rint(skeleton.pixels[:, :frame_count, :, ::-1])
        in_image = ((indices >= 0) & (indices < values.shape[1:])).all(axis=3)
        person, frame, joint = np.nonzero(in_image & skeleton.tracked[:, :frame_count])
        row, column = indices[person, frame, joint].astype(int).T
        readings = values[frame, row, column].astype(float)
        joint_depths = 1000 * skeleton.positions[person, frame, joint, 2]
        implied_units = joint_depths[readings > 0] / readings[readings > 0]
        # Some joints are occluded or mistracked, but with a wrong unit almost none would agree.
        if implied_units.size and np.mean(np.abs(implied_units / unit - 1) < 0.25) < 0.1:
            problem = (
                f"depth was read as {unit:g} mm a unit, but the joints' z suggests about "
                f"{np.median(implied_units):.3g}. Give the unit with --set dataset.depth_unit=…"
            )
            raise InputError.at(source, None, problem)
    return convert_to_millimetres(values, unit)


def attach_depth(skeleton: Clip, read_depth: Callable[[], np.ndarray]) -> Clip:
    """Return a copy of `skeleton` that calls `read_depth` on first use of its depth."""
    return replace(skeleton, depth=read_depth, repairs=skeleton.repairs)
