"""Writes sections as Markdown or LaTeX."""

from collections.abc import Sequence

from bench_core.reporting.content import Section
from bench_core.reporting.escape import escape_markdown, make_file_names
from bench_core.reporting.tables import LATEX_HEADER, format_latex_float, to_latex, to_markdown


def format_markdown(sections: Sequence[Section]) -> str:
    """Return each section's heading, sentences and tables."""
    blocks = []
    for section in sections:
        blocks.append(f"## {escape_markdown(section.title)}")
        blocks += [escape_markdown(line) for line in (section.scope, section.finding) if line]
        blocks += [f"> {escape_markdown(caution)}" for caution in section.cautions]
        for table in section.tables.values():
            heading = f"**{escape_markdown(table.title)}.** {escape_markdown(table.caption)}"
            blocks += [heading, to_markdown(table.frame).rstrip()]
    return "\n\n".join(blocks) + "\n"


def format_latex(sections: Sequence[Section]) -> str:
    """Return a labelled float for each numeric table. A section's first one has its cautions."""
    blocks = [LATEX_HEADER]
    slugs = make_file_names(section.title for section in sections)
    for slug, section in zip(slugs, sections, strict=True):
        cautions = section.cautions
        for name, table in section.tables.items():
            # Running text would shrink a table until it is unreadable.
            if name == "options":
                continue
            frame = table.frame.drop(columns=["Note", "Error"], errors="ignore")
            caption = " ".join([f"{table.title}: {section.title}.", table.caption, *cautions])
            cautions = []
            label, tabular = f"tab:{slug}:{name}", to_latex(frame)
            blocks.append(format_latex_float("table", "footnotesize", caption, label, tabular))
    return "\n\n".join(blocks) + "\n"
