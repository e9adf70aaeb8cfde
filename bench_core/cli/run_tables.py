"""The tables that `actionbench run` prints."""

from collections.abc import Mapping, Sequence

from bench_core.reporting.board_summaries import format_pooled_accuracy
from bench_core.reporting.content import build_frame
from bench_core.reporting.escape import escape_terminal
from bench_core.reporting.formats import format_percent
from bench_core.reporting.terminal import print_table
from bench_core.results import Result


def print_results(results: Sequence[Result]) -> None:
    """Print the methods of each dataset and protocol, best first."""
    groups: dict[tuple[str, str], list[Result]] = {}
    for result in results:
        groups.setdefault((result.dataset, result.protocol), []).append(result)
    for index, group in enumerate(groups.values()):
        group.sort(key=lambda result: -(result.accuracy or -1))
        print(("\n" if index else "") + escape_terminal(_format_title(group[0])))
        if group[0].protocol_note:
            print(escape_terminal(group[0].protocol_note))
        print_table(build_frame([_make_row(result) for result in group]))
        if retained := {r.method: r.retained_accuracy for r in group if r.retained_accuracy}:
            print("\nAccuracy retained under each perturbation, % of the clean accuracy")
            _print_curves("perturbation", retained)
        if curves := {r.method: r.learning_curve for r in group if r.learning_curve}:
            print("\nAccuracy %, by the size of the training set")
            _print_curves(f"{group[0].subject_unit}s", curves)


def _format_title(result: Result) -> str:
    title = f"{result.dataset}{' (synthetic data)' if result.synthetic else ''}, {result.protocol}"
    if len(result.splits) > 1:
        title += f", mean of {len(result.splits)} splits"
    if result.subject_unit != "subject":
        title += f" (validated by {result.subject_unit})"
    return title


def _format_cell(value: float | None) -> str:
    return "" if value is None else format_percent(value)


def _make_row(result: Result) -> dict[str, str]:
    device = result.cost.device if result.cost else "cpu"
    notes = [] if device == "cpu" else [f"wall-clock time on {device}"]
    if result.error or not result.converged:
        notes.append("FAILED" if result.error else "not converged")
    return {
        "method": result.method,
        "accuracy %": _format_cell(result.accuracy),
        "pooled %": format_pooled_accuracy(result),
        "validation %": _format_cell(result.validation_accuracy),
        "half observed %": _format_cell(result.curve.get(50)),
        "early mean %": _format_cell(result.early_accuracy),
        "CPU s": f"{result.seconds:.1f}",
        "note": ", ".join(notes),
    }


def _print_curves[K](heading: str, curves: Mapping[str, Mapping[K, float]]) -> None:
    keys = dict.fromkeys(key for curve in curves.values() for key in curve)
    rows = [
        {f"{heading} ": str(key)} | {m: _format_cell(c.get(key)) for m, c in curves.items()}
        for key in keys
    ]
    print_table(build_frame(rows))
