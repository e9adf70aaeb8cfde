"""Escapes names for each output format. Different names never escape to the same text."""

import re
from collections.abc import Iterable
from itertools import chain, count

# Control characters are commands to a terminal and illegal in SVG, so they become symbols.
_CONTROL_SYMBOLS = {code: 0x2400 + code for code in range(32)} | {
    code: f"␛{code:x}" for code in range(127, 160)
}
_LATEX_REPLACEMENTS = {
    **{char: f"\\{char}" for char in "&%$#_{}"},
    # Directly after a row's \\, a bracket or a star would be read as part of that command.
    **{char: f"{{{char}}}" for char in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "'": r"\textquotesingle{}",
    "′": "$'$",
    "−": "$-$",
    "±": r"$\pm$",
    "×": r"$\times$",
    "†": r"\dag{}",
}


def escape_terminal(name: str) -> str:
    """Replace control characters with visible symbols."""
    return name.translate(_CONTROL_SYMBOLS)


def escape_spreadsheet(name: str) -> str:
    """Prefix an apostrophe if `name` could start a formula, or starts with an apostrophe."""
    return f"'{name}" if re.match(r"[-=+@'\s＝＋－＠]", name) else name


def escape_markdown(name: str) -> str:
    """Prefix a backslash to each character that Markdown would read as markup."""
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", escape_terminal(name))


def escape_latex(name: str) -> str:
    """Replace each character that LaTeX would read as markup, or print as another."""
    escaped = escape_terminal(name).translate(str.maketrans(_LATEX_REPLACEMENTS))
    return re.sub(r"([- ])(?=\1)", r"\1{}", escaped)  # TeX would merge doubled dashes and spaces


def make_file_names(names: Iterable[str]) -> list[str]:
    """Return a unique slug for each name, valid in file names, URLs and LaTeX."""
    slugs: dict[str, None] = {}
    for name in names:
        stem = re.sub(r"[^a-z0-9]+", "-", name.lower())[:80].strip("-") or "unnamed"
        candidates = chain([stem], (f"{stem}-{number}" for number in count(2)))
        slugs[next(candidate for candidate in candidates if candidate not in slugs)] = None
    return list(slugs)
