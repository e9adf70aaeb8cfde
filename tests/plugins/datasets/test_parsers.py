"""Seeded properties of every parser: round trips, and corruption reported by file and line."""

import re
import struct
import tracemalloc
import zipfile
import zlib

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy.io import savemat

from bench_core import InputError
from bench_plugins.datasets.io import depth
from bench_plugins.datasets.io.decimals import parse_decimal_rows
from bench_plugins.datasets.io.matlab import read_frames
from bench_plugins.datasets.io.numpy_files import read_array
from tests.plugins.datasets import formats
from tests.plugins.datasets.loading import load_first_clip

TEXT_FILES = [
    ("msr-action3d", "*.txt"),
    ("msr-daily-activity3d", "*.txt"),
    ("utkinect", "joints_*"),
    ("florence3d", "*.txt"),
    ("ntu-rgbd-60", "*.skeleton"),
]


def _write_text_file(root, name, pattern):
    formats.WRITERS[name](root, formats.SINGLE_KEY, depth=False)
    (file,) = root.rglob(pattern)
    return file, file.read_text().splitlines()


@pytest.mark.parametrize(("name", "pattern"), TEXT_FILES)
def test_any_spacing_and_line_end_gives_the_same_clip(tmp_path, name, pattern):
    file, lines = _write_text_file(tmp_path, name, pattern)
    expected, rng = load_first_clip(name, tmp_path).positions, np.random.default_rng(0)
    for _ in range(10):
        gap, end = rng.choice([" ", "\t", "   "]), rng.choice(["\n", "\r", " \r\n", "\n \n"])
        file.write_bytes(end.join(gap + gap.join(line.split()) for line in lines).encode())
        assert_array_equal(load_first_clip(name, tmp_path).positions, expected)


@pytest.mark.parametrize(("name", "pattern"), TEXT_FILES)
def test_corrupted_line_is_named(tmp_path, name, pattern):
    file, lines = _write_text_file(tmp_path, name, pattern)
    rng = np.random.default_rng(1)
    for _ in range(25):
        index = rng.integers(len(lines))
        fields = lines[index].split()
        corruptions = [[*fields, "1"], [*fields[1:], "1", "1"], ["1,5", *fields[1:]], ["\0" * 9]]
        change = " ".join(corruptions[rng.integers(4)])
        if change.startswith("1,5") and len(fields) == 10:  # an NTU body's id may be anything
            continue
        file.write_text("\n" + "\n".join([*lines[:index], change, *lines[index + 1 :]]))
        with pytest.raises(InputError, match=re.escape(f"{file.name}, line {index + 2}: ")):
            load_first_clip(name, tmp_path)


@pytest.mark.parametrize(("name", "pattern"), TEXT_FILES)
def test_file_truncated_within_a_line_is_refused(tmp_path, name, pattern):
    file, _ = _write_text_file(tmp_path, name, pattern)
    text = file.read_text()
    gaps = [match.start() for match in re.finditer(" ", text)]
    for end in [0, *np.random.default_rng(2).choice(gaps, 25)]:
        file.write_text(text[:end])
        with pytest.raises(InputError, match=re.escape(file.name)):
            load_first_clip(name, tmp_path)


@pytest.mark.parametrize(("name", "pattern"), [TEXT_FILES[i] for i in (0, 1, 2, 4)])
def test_a_file_without_its_last_lines_is_refused(tmp_path, name, pattern):
    file, lines = _write_text_file(tmp_path, name, pattern)
    for removed_count in (1, 2, 5):
        file.write_text("\n".join(lines[:-removed_count]))
        with pytest.raises(
            InputError, match=f"line {len(lines) - removed_count}: the file is truncated"
        ):
            load_first_clip(name, tmp_path)


def _save_npz(path, video):
    np.savez_compressed(path, depth=video, times=np.arange(3))


#: For each suffix, how to write (frames, rows, columns) and how to read it.
BINARY_FORMATS = {
    "plain.bin": (lambda p, v: p.write_bytes(formats.encode_msr_video(v)), depth.read_msr_video),
    "ids.bin": (
        lambda p, v: p.write_bytes(formats.encode_msr_video(v, True)),
        depth.read_msr_video,
    ),
    "packed.mat": (lambda p, v: formats.save_mat(p, "d", v), lambda p: read_frames(p, "d")),
    "second.mat": (
        lambda p, v: savemat(p, {"first": np.arange(105.0), "d": v.transpose(1, 2, 0)}),
        lambda p: read_frames(p, "d"),
    ),
    "array.npy": (np.save, lambda p: read_array(p, "depth")),
    "arrays.npz": (_save_npz, lambda p: read_array(p, "depth")),
    "image.png": (
        lambda p, v: Image.fromarray(np.vstack(v)).save(p),
        depth.read_image,
    ),
    "image.xml": (
        lambda p, v: p.write_text(formats.format_opencv_image("image", np.vstack(v))),
        depth.read_opencv_image,
    ),
}


@pytest.mark.parametrize("name", BINARY_FORMATS)
def test_arrays_round_trip_and_truncation_is_never_misread(tmp_path, name):
    (write, read), file, rng = BINARY_FORMATS[name], tmp_path / name, np.random.default_rng(3)
    for _ in range(12):
        video = rng.integers(256, 65536, rng.integers((1, 2, 4), 12), dtype=np.uint16)
        write(file, video)
        assert_array_equal(read(file).reshape(video.shape), video)
        content = file.read_bytes()
        for end in rng.integers(len(content), size=4):
            file.write_bytes(content[:end])
            try:  # succeeds only if just padding was removed
                assert_array_equal(read(file).reshape(video.shape), video)
            except InputError as error:
                assert name in str(error)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", [name for name in BINARY_FORMATS if name != "second.mat"])
def test_random_corruption_raises_only_input_error(tmp_path, name):
    (write, read), file, rng = BINARY_FORMATS[name], tmp_path / name, np.random.default_rng(4)
    write(file, rng.integers(256, 9000, (2, 3, 4), dtype=np.uint16))
    content, refusal_count = np.frombuffer(file.read_bytes(), np.uint8), 0
    for _ in range(60):
        corrupted = content.copy()
        corrupted[rng.integers(len(content), size=2)] = rng.integers(256, size=2)
        file.write_bytes(corrupted.tobytes())
        try:
            read(file)
        except InputError:
            refusal_count += 1
    assert refusal_count > 10


def _iter_oversized_readers(directory):
    video = np.ones((7, 5, 3), np.uint16)
    (directory / "v.bin").write_bytes(struct.pack("<3i", 2**30, 320, 240) + bytes(100))
    yield lambda: depth.read_msr_video(directory / "v.bin")
    savemat(directory / "v.mat", {"d": video})
    shapes = struct.pack("<3i", 7, 5, 3), struct.pack("<3i", 240, 320, 10**5)
    (directory / "v.mat").write_bytes((directory / "v.mat").read_bytes().replace(*shapes))
    yield lambda: read_frames(directory / "v.mat", "d")
    with (directory / "v.npy").open("wb") as file:
        header = {"descr": "<u2", "fortran_order": False, "shape": (10**4, 240, 320)}
        np.lib.format.write_array_header_1_0(file, header)
    yield lambda: read_array(directory / "v.npy", "depth")
    with zipfile.ZipFile(directory / "v.npz", "w") as archive:
        archive.write(directory / "v.npy", "depth.npy")
    yield lambda: read_array(directory / "v.npz", "depth")
    (directory / "a01_s01_e01_skeleton.txt").write_text("900000000 20\n0\n")
    yield lambda: load_first_clip("msr-daily-activity3d", directory)
    (directory / "S001C001P001R001A001.skeleton").write_text("900000000\n0\n")
    yield lambda: load_first_clip("ntu-rgbd-60", directory)


def test_oversized_header_is_refused_before_allocating(tmp_path):
    for read in _iter_oversized_readers(tmp_path):
        tracemalloc.start()
        try:
            with pytest.raises(InputError, match="header claims"):
                read()
            assert tracemalloc.get_traced_memory()[1] < 2**22
        finally:
            tracemalloc.stop()


def test_a_pickled_array_is_refused(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{"a": 1}]), allow_pickle=True)
    with pytest.raises(InputError, match="pickled Python objects"):
        read_array(tmp_path / "a.npy", "depth")


def test_mat_errors_name_the_variables_and_the_shape(tmp_path):
    savemat(tmp_path / "a.mat", {"skel": np.ones((3, 20, 4))})
    with pytest.raises(InputError, match=r"no variable 'SW', only \['skel'\]"):
        read_frames(tmp_path / "a.mat", "SW")
    with pytest.raises(InputError, match=r"\(3, 20, 4\), not 20 × 3 × frames"):
        read_frames(tmp_path / "a.mat", "skel", (20, 3))


def test_images_are_ordered_by_number_and_a_missing_frame_is_refused(tmp_path):
    video = np.arange(12, dtype=np.uint16)[:, None, None] + np.full((2, 3), 900, np.uint16)
    formats.save_images(tmp_path, video, "f{}.PNG")
    assert_array_equal(depth.read_image_directory(tmp_path), video)
    (tmp_path / "f5.PNG").unlink()
    with pytest.raises(InputError, match=r"f4\.PNG is followed by f6\.PNG"):
        depth.read_image_directory(tmp_path)
    Image.new("RGB", (3, 2)).save(tmp_path / "f5.PNG")
    with pytest.raises(InputError, match=r"f5\.PNG: depth needs a 16-bit greyscale"):
        depth.read_image_directory(tmp_path)


def test_depth_in_any_unit_becomes_millimetres_or_no_reading():
    metres = np.array([[[1.2346, np.nan, np.inf, -1, 70]]], np.float32)
    assert depth.convert_to_millimetres(metres, 1000).ravel().tolist() == [1235, 0, 0, 0, 0]
    assert_allclose(
        depth.convert_to_millimetres(np.array([[[400, 20000]]], np.uint16), 5), [[[2000, 0]]]
    )


def test_compiled_decimal_parser_equals_python_float():
    rng = np.random.default_rng(5)
    numbers = rng.uniform(-1, 1, 3000) * 10.0 ** rng.integers(-3, 7, 3000)
    fields = [f"{number:.{rng.integers(10)}f}" for number in numbers] + ["-.5", "7.", "9" * 15]
    text = "".join(f" {a},{b}\t {c}\r\n\n" for a, b, c in np.reshape(fields, (-1, 3)))
    assert parse_decimal_rows(text.strip().encode(), 3).ravel().tolist() == list(map(float, fields))


@pytest.mark.parametrize(
    "text", ["", "1", "1 2 3\n4", "1 -", "1 .", "1-2", "1.2.3", "1 2e3", "1 nan", "1 " + "9" * 16]
)
def test_compiled_decimal_parser_declines_other_input(text):
    assert parse_decimal_rows(text.encode(), 2) is None


def test_corrupted_compressed_mat_variable_is_refused_by_its_checksum(tmp_path):
    file = tmp_path / "a.mat"
    savemat(file, {"d": np.ones((2, 2))})
    content = bytearray(file.read_bytes())
    checksum = zlib.compress(content[128:])[-4:]
    content[177] = 0xAF  # an invalid data type, which SciPy would look up out of bounds
    stream = zlib.compress(content[128:])[:-4] + checksum
    file.write_bytes(content[:128] + struct.pack("<2I", 15, len(stream)) + stream)
    with pytest.raises(InputError, match="incorrect data check"):
        read_frames(file, "d")
