"""Excel workbooks, converted to text for the table reader."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from bench_core.api import files
from bench_core.errors import InputError

_ZIP_SIGNATURE = b"PK\x03\x04"
_MAX_SHEET_ROWS = 2**20  # Excel's own limit


def is_workbook(content: bytes) -> bool:
    """Return whether `content` is a zip archive, as an .xlsx file is."""
    return content.startswith(_ZIP_SIGNATURE)


def convert_sheets(content: bytes, path: Path) -> dict[str, str]:
    """Return each worksheet as tab-separated text, by title. Line n is the sheet's row n.

    A formula gives the value that was saved with it; nothing is evaluated.
    """
    from openpyxl import load_workbook

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            _check_size(sum(member.file_size for member in archive.infolist()), path)
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not used
            workbook = load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            for sheet in workbook.worksheets:
                sheet.reset_dimensions()  # other programs write a wrong size
            return {sheet.title: _format_rows(sheet.values, path) for sheet in workbook.worksheets}
    except InputError:
        raise
    except Exception as error:  # zipfile, the XML parser and openpyxl raise many types
        problem = f"is a zip archive, but not a readable .xlsx workbook ({error})"
        raise InputError.at(path, None, problem) from None


def _format_rows(rows: Iterable[Sequence[object]], path: Path) -> str:
    text = io.StringIO()
    writer = csv.writer(text, delimiter="\t", lineterminator="\n")
    width = 0
    for index, cells in enumerate(rows):
        if index >= _MAX_SHEET_ROWS:
            raise ValueError(f"a sheet exceeds the limit of {_MAX_SHEET_ROWS:,} rows")
        values = ["" if cell is None else " ".join(str(cell).split()) for cell in cells]
        width = max(width, len(values))  # a row omits its trailing empty cells
        writer.writerow(values + [""] * (width - len(values)))
        _check_size(text.tell(), path)
    return text.getvalue()


def _check_size(byte_count: int, path: Path) -> None:
    if byte_count > files.MAX_TEXT_BYTES:
        problem = f"exceeds the limit of {files.MAX_TEXT_BYTES // 2**20} MB when decompressed"
        raise InputError.at(path, None, problem)
