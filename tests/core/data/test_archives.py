import io
import tarfile
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from bench_core import InputError
from bench_core.data import extraction
from bench_core.data.archives import unpack_archives

FILES = {"a.txt": b"one", "sub/b.txt": np.random.default_rng(0).bytes(3000)}


def write_archive(path, files):
    path.parent.mkdir(exist_ok=True)
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return path
    with tarfile.open(path, "w:" + path.suffix.removeprefix(".").removeprefix("tar")) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return path


def read_tree(directory):
    files = [file for file in directory.rglob("*") if file.is_file()]
    return {file.relative_to(directory).as_posix(): file.read_bytes() for file in files}


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.mark.parametrize(
    "name", ["d.zip", "D.ZIP", "d.tar", "d.tar.gz", "d.tar.bz2", "d.tar.xz", "d.tar.zst"]
)
def test_archive_unpacks_to_its_top_level_directory(tmp_path, cache, name):
    wrapped = {f"Data/{file}": data for file, data in FILES.items()} | {"__MACOSX/._Data": b""}
    assert read_tree(unpack_archives(write_archive(tmp_path / name, wrapped), cache)) == FILES


def test_other_paths_are_returned_unchanged(tmp_path, cache):
    (tmp_path / "manifest.csv").touch()
    (tmp_path / "._x.zip").touch()
    for path in (tmp_path, tmp_path / "manifest.csv", tmp_path / "absent.zip"):
        assert unpack_archives(path, cache) == path
    assert not cache.exists()


def test_directory_of_archives_is_mirrored_and_not_modified(tmp_path, cache):
    inner = write_archive(tmp_path / "inner.tar.gz", FILES).read_bytes()
    directory = write_archive(tmp_path / "data" / "Skeleton.zip", {"part\\1.tar.gz": inner}).parent
    (directory / "labels.txt").write_bytes(b"walk")
    before = read_tree(directory)
    unpacked = read_tree(unpack_archives(directory, cache))
    assert unpacked.pop("labels.txt") == b"walk"
    assert unpacked == {f"Skeleton.zip/part/1.tar.gz/{name}": data for name, data in FILES.items()}
    assert read_tree(directory) == before
    (directory / "later.txt").touch()
    assert "later.txt" in read_tree(unpack_archives(directory, cache))


def test_zip_next_to_its_content_is_not_unpacked_again(tmp_path, cache):
    archive = write_archive(tmp_path / "data" / "d.zip", FILES)
    with zipfile.ZipFile(archive) as zip_file:
        zip_file.extractall(archive.with_suffix(""))
    assert unpack_archives(archive.parent, cache) == archive.parent


def test_archive_is_unpacked_again_only_if_changed_or_corrupted(tmp_path, cache, capsys):
    archive = write_archive(tmp_path / "d.zip", FILES)
    with ThreadPoolExecutor(4) as threads:
        (directory,) = set(threads.map(unpack_archives, [archive] * 4, [cache] * 4))
    assert capsys.readouterr().err.count("unpacking") == 1
    (directory / "a.txt").write_bytes(b"o")
    assert read_tree(unpack_archives(archive, cache)) == FILES
    assert read_tree(unpack_archives(write_archive(archive, {"a.txt": b"two"}), cache)) == {
        "a.txt": b"two"
    }


@pytest.mark.parametrize("kind", ["zip", "tar"])
@pytest.mark.parametrize("name", ["../out", "a/../../out", "..\\out", "C:/out", "{tmp}/out"])
def test_path_traversal_is_refused(tmp_path, cache, kind, name):
    with pytest.raises(InputError, match="outside the output directory"):
        unpack_archives(
            write_archive(tmp_path / f"d.{kind}", {"fine": b"", name.format(tmp=tmp_path): b"x"}),
            cache,
        )
    assert not [*tmp_path.rglob("out"), *cache.rglob("fine")]


def test_tar_links_cannot_escape_the_output_directory(tmp_path, cache):
    def unpack_with_link(kind, target):
        archive = write_archive(tmp_path / "d.tar", FILES)
        with tarfile.open(archive, "a") as tar:
            member = tarfile.TarInfo("link")
            member.type, member.linkname = kind, target
            tar.addfile(member)
        return read_tree(unpack_archives(archive, cache))

    (tmp_path / "private").write_text("mine")
    assert unpack_with_link(tarfile.LNKTYPE, "a.txt") == FILES | {"link": b"one"}
    assert unpack_with_link(tarfile.SYMTYPE, str(tmp_path / "private")) == FILES
    with pytest.raises(InputError, match="outside the output directory"):
        unpack_with_link(tarfile.LNKTYPE, str(tmp_path / "private"))


@pytest.mark.parametrize("name", ["d.zip", "d.tar.xz"])
@pytest.mark.parametrize(("limit", "value"), [("MIN_ALLOWED_BYTES", 1000), ("MAX_MEMBERS", 1)])
def test_size_and_member_limits_are_enforced(tmp_path, cache, monkeypatch, name, limit, value):
    monkeypatch.setattr(extraction, limit, value)
    with pytest.raises(InputError, match=r"not unpacked, because it.* exceeds the limit"):
        unpack_archives(write_archive(tmp_path / name, {"a": b"", "zeros": bytes(2**21)}), cache)
    assert not list(cache.rglob("zeros"))


def test_archives_nested_too_deeply_are_refused(tmp_path, cache):
    archive = write_archive(tmp_path / "d.zip", FILES)
    for _ in range(extraction.MAX_NESTING):
        write_archive(archive, {"d.zip": archive.read_bytes()})
    with pytest.raises(InputError, match="nesting exceeds the limit"):
        unpack_archives(archive, cache)


@pytest.mark.parametrize("name", ["d.zip", "d.tar", "d.tar.gz", "d.tar.xz", "d.tar.zst"])
def test_truncated_archive_is_refused(tmp_path, cache, name):
    archive = write_archive(tmp_path / name, FILES)
    archive_bytes = archive.read_bytes()
    for end in [0, 1024, *np.random.default_rng(0).integers(3000, size=12)]:
        archive.write_bytes(archive_bytes[:end])
        with pytest.raises(InputError, match=f"{name}: cannot unpack"):
            unpack_archives(archive, cache)


def test_corrupted_zstandard_member_raises_input_error(tmp_path, cache):
    archive = tmp_path / "d.zip"
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_ZSTANDARD) as zip_file:
        zip_file.writestr("a.txt", b"one")
    frame_start = bytes.fromhex("28b52ffd")
    archive.write_bytes(archive.read_bytes().replace(frame_start, bytes(4)))
    with pytest.raises(InputError, match=r"d\.zip: cannot unpack"):
        unpack_archives(archive, cache)


def test_rar_file_is_refused_with_directions(tmp_path, cache):
    (tmp_path / "Depth.rar").touch()
    with pytest.raises(InputError, match="unpack it first"):
        unpack_archives(tmp_path / "Depth.rar", cache)


def test_ignore_cache_restores_content_of_the_same_size(tmp_path, cache):
    directory = write_archive(tmp_path / "data" / "d.zip", FILES).parent
    (unpack_archives(directory, cache) / "d.zip" / "a.txt").write_bytes(b"two")
    assert read_tree(unpack_archives(directory, cache, ignore_cache=True) / "d.zip") == FILES
