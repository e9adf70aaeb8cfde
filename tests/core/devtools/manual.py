"""Reads the code blocks of a page of the manual."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[3] / "docs"


def read_code_blocks(page, heading):
    """Return the (language, code) of each code block in a section."""
    text = (DOCS / page).read_text("utf-8")
    section = text.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    blocks = re.findall(r"^```(\w+)\n(.*?)^```$", section, re.DOTALL | re.MULTILINE)
    assert blocks
    return blocks
