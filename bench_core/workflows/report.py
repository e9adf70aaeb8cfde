"""`report`: writes a comparison as an HTML page, and its figures as files."""

from collections.abc import Sequence
from pathlib import Path

from bench_core.config import load_registry
from bench_core.errors import InputError, format_unknown_name
from bench_core.reporting.figure_index import iter_paper_figures
from bench_core.reporting.figures.canvas import GENERATOR
from bench_core.reporting.html import SIGNATURE, render_page
from bench_core.storage.atomic import open_atomic
from bench_core.storage.workspace import Workspace
from bench_core.workflows.compare import Selection, load_comparison

FIGURE_FORMATS = ("svg", "pdf")


def report(
    dataset: str | None = None,
    protocol: str | None = None,
    methods: str | Sequence[str] = (),
    *,
    output: str | Path = "report.html",
    figures: str | Path | None = None,
    figure_format: str = "pdf",
    animations: bool = False,
    data: str | Path | None = None,
    overwrite: bool = False,
    baseline: str | None = None,
    precomputed: bool = False,
    condition: str | None = None,
    registry: str | Path | None = None,
    workspace: str | Path | None = None,
) -> Path:
    """Write the comparison as one HTML page that works offline.

    Parameters
    ----------
    dataset, protocol, methods, baseline, precomputed, condition, registry, workspace
        As for `compare`.
    output : str or Path
        The page. Its name must end in ".html" or ".htm".
    figures : str or Path, optional
        A directory in which each figure is also written as a file.
    figure_format : {"pdf", "svg"}
    animations : bool
        Add animations of misclassified clips. They are excerpts of the local data.
    data : str or Path, optional
        The dataset's directory, for `animations`. By default, $ACTIONBENCH_DATA/NAME.
    overwrite : bool
        Also replace files that `report` did not write.

    Returns
    -------
    Path
        The page.

    Raises
    ------
    InputError
        If no run matches, or a file cannot be written or may not be replaced.
    """
    output_path = Path(output).expanduser()
    if output_path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"output must end in .html, got {output_path}")
    if figure_format not in FIGURE_FORMATS:
        raise InputError(format_unknown_name("figure format", figure_format, FIGURE_FORMATS))
    if data is not None and not animations:
        raise InputError("--data is only read for --animations")
    loaded_registry, run_workspace = load_registry(registry), Workspace.from_path(workspace)
    selection = Selection(dataset, protocol, methods, baseline, precomputed, condition)
    comparison = load_comparison(selection, loaded_registry, run_workspace)
    canvases = {}
    if figures is not None:
        directory = Path(figures).expanduser()
        named_figures = iter_paper_figures(comparison)
        canvases = {directory / f"{name}.{figure_format}": each for name, each in named_figures}
    if not overwrite:
        _check_replaceable(output_path, SIGNATURE)
        for path in canvases:
            _check_replaceable(path, GENERATOR.encode())
    excerpts = None
    if animations:
        from bench_core.workflows.excerpts import load_excerpts

        data_path = None if data is None else Path(data)
        excerpts = load_excerpts(comparison.boards, loaded_registry, run_workspace, data_path)
    _write_file(output_path, render_page(comparison, excerpts).encode())
    for path, canvas in canvases.items():
        _write_file(path, canvas.to_pdf() if figure_format == "pdf" else canvas.to_svg().encode())
    return output_path


def _check_replaceable(path: Path, signature: bytes) -> None:
    """Refuse a file that has content but not `signature`."""
    if path.is_file() and path.stat().st_size and signature not in path.read_bytes():
        problem = "exists, and is not from `actionbench report`; add --overwrite to replace it"
        raise InputError.at(path, None, problem)


def _write_file(path: Path, content: bytes) -> None:
    """Replace `path`, or the file that it links to, only once the content is complete."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with open_atomic(path.resolve()) as file:
            file.write(content)
    except OSError as error:
        raise InputError.at(path, None, f"cannot be written: {error.strerror}") from None
