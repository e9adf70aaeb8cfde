import csv
import gzip
import io
import math

import numpy as np
import openpyxl
import pytest
from numpy.testing import assert_array_equal

from bench_core import InputError, read_table
from bench_core.api import files

CLEAN = "clip,top speed\na,0.5\nb,1.234\n"


@pytest.fixture
def parse_table(tmp_path):
    def write_and_read(content, header=("clip",)):
        (tmp_path / "t.csv").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / "t.csv", header)

    return write_and_read


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").strip(),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " , ").replace("\n", ",\n") + ",,\n \n",
        "Speeds, by clip\n\nsep=,\n" + CLEAN.replace("clip,top speed", " CLIP,Top-Speed "),
        '"top speed","note","clip"\n"0,5","x, ""y""\nz","a"\n"1,234","","b"\n',
    ],
)
def test_separators_line_ends_and_titles_do_not_change_values(parse_table, text):
    table = parse_table(text)
    assert [(row.require_cell("clip"), row.parse_number("top_speed")) for row in table] == [
        ("a", 0.5),
        ("b", 1.234),
    ]
    assert table.parse_numbers(["top_speed"]).tolist() == [[0.5], [1.234]]


def test_random_tables_round_trip_with_their_line_numbers(parse_table):
    random = np.random.default_rng(0)
    for _ in range(40):
        names = ["x" + "".join(random.choice(list("aé,;\"' 字"), 4)) + "x" for _ in range(5)]
        values = random.normal(0, 10.0 ** random.integers(-8, 9), (5, 1))
        text, titles = io.StringIO(), random.integers(4)
        writer = csv.writer(text, delimiter=random.choice(list(",;\t")))
        writer.writerows([["A title"]] * titles + [["clip", "value"]])
        writer.writerows(zip(names, values.ravel().tolist(), strict=True))
        table = parse_table(text.getvalue())
        assert [(row.line, row.require_cell("clip")) for row in table] == list(
            enumerate(names, titles + 2)
        )
        assert_array_equal(table.parse_numbers(["value"]), values)


def test_empty_cells_and_identifiers(parse_table):
    rows = parse_table(
        "clip,x\n007,\n7.0,n/a\n7.5,NaN\n1e3,#N/A\n0,−2\n1.2E+01,1\na\xa0 b,1\n"
    ).rows
    assert [row.parse_identifier("clip") for row in rows] == [
        "7",
        "7",
        "7.5",
        "1e3",
        "0",
        "12",
        "a b",
    ]
    assert [math.isnan(row.parse_number("x")) for row in rows] == [True] * 4 + [False] * 3


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("", "t.csv: the file has no rows"),
        ("clip,x\n", "line 1: there are no rows"),
        ("Title\nclips;x\na;1\n", "line 2: no column is named 'clip'; found clips, x"),
        ("clip,X,x\na,1,2\n", "line 1: two columns"),
        ("clip,x\na,1\nb,1,5\n", "line 3: the row has 3 values for 2 columns"),
        ("clip,x\na,1\nb\n", "line 3: the row is truncated"),
        ("clip,x\na,1\nTotal,1\n", "line 3: remove the summary row"),
        ("clip;x\na;1,234\n", "line 2: '1,234' .* thousands separator"),
        ("clip;x;y\na;1.234;0,5\n", "line 2: '1.234' .* thousands separator"),
        ("clip,x\n\na,inf\n", "line 3: 'inf' .* not a finite number"),
        ("clip,x\na,1_0\n", "line 2: '1_0' .* not a finite number"),
        ('x,clip\n1,"a\n2,b\n3,c\n', "line 2: a quote opens here"),
        (b"clip,x\n\x81\xff,1\n", "t.csv: is not UTF-8, UTF-16 or Windows-1252"),
        (gzip.compress(CLEAN.encode())[:-9], "t.csv: the gzip file is corrupted"),
        (b"PK\x03\x04junk", "t.csv: .* not a readable .xlsx workbook"),
    ],
)
def test_malformed_table_error_names_the_line(parse_table, content, problem):
    with pytest.raises(InputError, match=problem):
        parse_table(content).parse_numbers(["x"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["é", "Zoë", "José Müller", "£5 – ½", "Å", "naïve’s", "20°", "a"])
@pytest.mark.parametrize("row_count", [1, 900])
def test_encoding_does_not_change_text(parse_table, encoding, name, row_count):
    text = "clip,x\r\n" + "b,0.5\r\n" * (row_count - 1) + f"{name},1\r\n"
    assert parse_table(text.encode(encoding)).rows[-1].get_cell("clip") == name


def make_workbook(**rows_by_title):
    workbook, content = openpyxl.Workbook(), io.BytesIO()
    for title, rows in rows_by_title.items():
        sheet = workbook.create_sheet(title)
        for row in rows:
            sheet.append(row)
    workbook.save(content)
    return content.getvalue()


def test_workbook_is_read_from_the_sheet_with_the_header(parse_table):
    rows = [["Title"], [], ["Clip", "x"], ["a,\nb", 1.234], [7, None]]
    table = parse_table(make_workbook(notes=[["About"]], data=rows))
    assert [(row.line, row.get_cell("clip")) for row in table] == [(4, "a, b"), (5, "7")]
    assert_array_equal(table.parse_numbers(["x"]), [[1.234], [np.nan]])
    with pytest.raises(InputError, match="sheets 'one', 'two' each hold a table"):
        parse_table(make_workbook(one=rows, two=rows))


def test_gzip_is_decompressed(parse_table):
    assert len(parse_table(gzip.compress(CLEAN.encode()))) == 2


@pytest.mark.parametrize(
    "encode",
    [
        str.encode,
        lambda text: gzip.compress(text.encode()),
        lambda text: make_workbook(a=[[text]] * 3),
    ],
)
def test_size_limit_applies_to_decompressed_content(parse_table, monkeypatch, encode):
    monkeypatch.setattr(files, "MAX_TEXT_BYTES", 20_000)
    with pytest.raises(InputError, match="exceeds the limit"):
        parse_table(encode(CLEAN * 1000))
