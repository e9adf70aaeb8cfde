"""Writes the Markdown files and figures of this directory."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from bench_core.reporting.content import Section
from bench_core.reporting.documents import format_markdown
from bench_core.reporting.figures.canvas import Canvas

DIRECTORY = Path(__file__).resolve().parent


def write_page(name: str, title: str, source: str, blocks: Sequence[str]) -> None:
    """Write NAME.md, with a line that states its command and its `source`."""
    origin = (
        f"Written by `python reports/make.py {name}` from {source}. "
        "[The index](README.md) interprets the results."
    )
    text = "\n\n".join(block.rstrip() for block in [f"# {title}", origin, *blocks])
    (DIRECTORY / f"{name}.md").write_text(f"{text}\n", encoding="utf-8")


def format_sections(sections: Sequence[Section], omitted_tables: Collection[str] = ()) -> str:
    """Return `sections` as Markdown, without the tables named in `omitted_tables`."""
    return format_markdown(
        [
            replace(each, tables={k: v for k, v in each.tables.items() if k not in omitted_tables})
            for each in sections
        ]
    )


def keep_tables(section: Section, names: Collection[str]) -> Section:
    """Return `section` with only the tables in `names`."""
    return replace(section, tables={k: v for k, v in section.tables.items() if k in names})


def format_commands(commands: Sequence[str]) -> str:
    """Return a code block with `actionbench run` and each of the argument strings."""
    lines = "".join(f"actionbench run {arguments}\n" for arguments in commands)
    return f"```sh\n{lines}```"


def embed_figures(figures: Mapping[str, Canvas]) -> list[str]:
    """Write each figure as figures/PATH.svg, and return the Markdown that shows it."""
    for name, figure in figures.items():
        path = DIRECTORY / "figures" / f"{name}.svg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(figure.to_svg(), encoding="utf-8")
    return [f"`{name}`\n\n![{name}](figures/{name}.svg)" for name in figures]
