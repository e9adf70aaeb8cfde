"""Reading a user's file as bytes or text, within a size limit and through gzip."""

import gzip
import unicodedata
import zlib
from io import BufferedIOBase
from pathlib import Path

from bench_core.errors import InputError

MAX_TEXT_BYTES = 256 * 2**20
_GZIP_SIGNATURE = b"\x1f\x8b"
_CHUNK_BYTES = 2**20


def open_binary(path: Path) -> BufferedIOBase:
    """Open a file for reading bytes. A gzip file is decompressed as it is read."""
    with path.open("rb") as file:
        is_compressed = file.read(len(_GZIP_SIGNATURE)) == _GZIP_SIGNATURE
    return gzip.open(path) if is_compressed else path.open("rb")


def read_bytes(path: Path, max_bytes: int | None = None) -> bytes:
    """Read a file's content, decompressed if it is gzip.

    Parameters
    ----------
    path : Path
    max_bytes : int, optional
        The limit on the decompressed size. By default, the limit for text: 256 MB.

    Raises
    ------
    InputError
        If the file is unreadable or larger than `max_bytes`.
    """
    max_bytes = max_bytes or MAX_TEXT_BYTES
    chunks = []
    try:
        is_too_large = path.stat().st_size > max_bytes
        with open_binary(path) as file:
            while not is_too_large and (chunk := file.read(_CHUNK_BYTES)):
                chunks.append(chunk)
                is_too_large = file.tell() > max_bytes
    except (OSError, EOFError, zlib.error) as error:
        problem = getattr(error, "strerror", None) or f"the gzip file is corrupted ({error})"
        raise InputError.at(path, None, problem) from None
    if is_too_large:
        raise InputError.at(path, None, f"exceeds the limit of {max_bytes // 2**20:,} MB")
    return b"".join(chunks)


def decode_text(content: bytes, path: Path) -> str:
    """Decode UTF-8, UTF-16 or Windows-1252 `content` to NFC text with "\\n" line ends.

    Raises
    ------
    InputError
        If `content` is in none of these encodings. The message names `path`.
    """
    from charset_normalizer import from_bytes

    match = from_bytes(
        content,
        cp_isolation=["ascii", "utf_8", "utf_16", "cp1252"],
        threshold=10,  # a table is not prose, so no share of punctuation disqualifies it
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise InputError.at(path, None, "is not UTF-8, UTF-16 or Windows-1252 text")
    return unicodedata.normalize("NFC", str(match)).replace("\r\n", "\n").replace("\r", "\n")
