"""The page that accounts for the gap between `mmmp` and its published accuracy on MSR Action3D."""

from collections.abc import Callable, Sequence

import numpy as np
from mmmp_test_selection import score_candidates_on_test_subjects
from pages import write_page

from bench_core import natural_order
from bench_core.config import load_registry
from bench_core.reporting.tables import format_markdown_rows
from bench_core.results import FULL_LENGTH, Result

PROTOCOLS = ("cross-subject", "action-subsets")
ABLATION = "mmmp-ablation --registry reports/mmmp-ablation.yaml"
STANDARD_CLIPS = [f"--dataset msr-action3d --protocol {name} --method mmmp" for name in PROTOCOLS]
ALL_HALVES = "action3d-252-splits --method mmmp-no-rows"
#: A test clip is well tracked if its quality reaches this quantile of the training clips'.
WELL_TRACKED_QUANTILE = 0.25


def write_gap_page(run_command: Callable[[str], list[Result]]) -> None:
    """Write mmmp-gap.md. `run_command` takes the arguments of `actionbench run`."""
    ablation = run_command(ABLATION)
    by_protocol = [[result for result in ablation if result.protocol == p] for p in PROTOCOLS]
    defaults = [results[-1] for results in by_protocol]
    published = np.array([_get_published_accuracy(result) for result in defaults])
    standard = [result for command in STANDARD_CLIPS for result in run_command(command)]
    (halves,) = run_command(ALL_HALVES)
    commands = "".join(f"actionbench run {c}\n" for c in [ABLATION, *STANDARD_CLIPS, ALL_HALVES])
    blocks = [
        f"```sh\n{commands}```",
        *_format_causes(published, defaults, [results[0] for results in by_protocol], standard),
        *_format_ablation(by_protocol),
        *_format_subjects(defaults[0]),
        *_format_splits(halves, published[0]),
        *_format_diagnostic(published, defaults),
    ]
    write_page("mmmp-gap", "The gap between mmmp and its published accuracy", "these runs", blocks)


def _get_published_accuracy(result: Result) -> float:
    (accuracy,) = (
        entry.accuracy
        for entry in load_registry().published
        if (entry.dataset, entry.protocol, entry.method)
        == (result.dataset, result.protocol, "mmmp")
    )
    return accuracy


def _get_percentages(results: Sequence[Result]) -> np.ndarray:
    return 100 * np.array([result.accuracy for result in results])


def _format_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return format_markdown_rows([header, *rows], [index > 0 for index in range(len(header))])


def _format_difference(points: float) -> str:
    return f"{points:+.1f}".replace("-", "−")


def _format_gaps(accuracies: np.ndarray, published: np.ndarray) -> list[str]:
    pairs = zip(accuracies, accuracies - published, strict=True)
    return [f"{accuracy:.1f} ({_format_difference(gap)})" for accuracy, gap in pairs]


def _score_well_tracked_clips(result: Result) -> tuple[float, float]:
    """Return the accuracy on well-tracked test clips in percent, and their fraction of all."""
    quality = np.array([clip.tracking_quality for clip in result.clips])
    accuracies, kept = [], []
    for split, (trial, indices, labels) in zip(
        result.splits, result.iter_predictions(), strict=True
    ):
        is_kept = quality[indices] >= np.quantile(quality[split.train], WELL_TRACKED_QUANTILE)
        accuracies.append(np.mean((labels == trial.predicted[FULL_LENGTH])[is_kept]))
        kept.extend(is_kept)
    return 100 * float(np.mean(accuracies)), float(np.mean(kept))


def _format_causes(
    published: np.ndarray,
    defaults: Sequence[Result],
    paper_settings: Sequence[Result],
    standard: Sequence[Result],
) -> list[str]:
    well_tracked, fractions = np.transpose([_score_well_tracked_clips(r) for r in defaults])
    accuracies = {
        f"`mmmp` on all {len(defaults[0].clips)} readable clips": _get_percentages(defaults),
        "With the paper's settings, `mmmp-paper`": _get_percentages(paper_settings),
        f"On the usual {len(standard[0].clips)} clips": _get_percentages(standard),
        "On well-tracked test clips": well_tracked,
    }
    rows = [[name, *_format_gaps(values, published)] for name, values in accuracies.items()]
    return [
        "## One cause at a time",
        "Accuracy in percent, with its difference from the published figure. Each later row "
        "changes one thing in the `mmmp` row, so the changes do not add up.",
        _format_table(["", *PROTOCOLS], [["Published", *map("{:.1f}".format, published)], *rows]),
        f"A test clip is well tracked if its tracking quality reaches the "
        f"{WELL_TRACKED_QUANTILE:.0%} quantile of the training clips'. That keeps "
        f"{fractions[0]:.0%} of the `{PROTOCOLS[0]}` test clips. The paper excludes none, and "
        "the clips that remain may also show easier actions.",
    ]


def _format_ablation(by_protocol: Sequence[Sequence[Result]]) -> list[str]:
    header = ["Method", *(f"{p}: {kind}" for p in PROTOCOLS for kind in ("validation", "test"))]
    rows = [
        [
            f"`{results[0].method}`",
            *(f"{100 * a:.1f}" for r in results for a in (r.validation_accuracy, r.accuracy)),
        ]
        for results in zip(*by_protocol, strict=True)
    ]
    return [
        "## From the paper's settings to ours",
        "Each row adds [one change](mmmp-ablation.yaml) to the row above, and the last is `mmmp`. "
        "Validation uses only the training subjects, and it chose the defaults.",
        _format_table(header, rows),
    ]


def _format_subjects(result: Result) -> list[str]:
    ((trial, indices, labels),) = result.iter_predictions()
    clips = [result.clips[index] for index in indices]
    is_error = labels != trial.predicted[FULL_LENGTH]
    quality = np.array([clip.tracking_quality for clip in clips])
    rows = []
    for subject in natural_order([clip.subject for clip in clips]):
        mask = np.array([clip.subject == subject for clip in clips])
        counts = mask.sum(), is_error[mask].sum()
        rows.append([subject, *map(str, counts), f"{100 * quality[mask].mean():.1f}"])
    return [
        "## Errors by test subject",
        f"`mmmp` on `{result.protocol}`.",
        _format_table(["Subject", "Clips", "Errors", "Mean tracking quality, %"], rows),
    ]


def _format_splits(halves: Result, published: float) -> list[str]:
    accuracies = 100 * halves.compute_accuracies()
    quantiles = np.quantile(accuracies, [0, 0.25, 0.5, 0.75, 1])
    return [
        "## The choice of training subjects",
        f"`{halves.method}`, the form that the paper runs over many splits, on all "
        f"{len(accuracies)} choices of five training subjects, on the usual "
        f"{len(halves.clips)} clips. {np.sum(accuracies >= published)} of them reach the published "
        f"{published:.1f}.",
        _format_table(
            ["Mean", "Minimum", "First quartile", "Median", "Third quartile", "Maximum"],
            [[f"{value:.1f}" for value in (accuracies.mean(), *quantiles)]],
        ),
    ]


def _format_diagnostic(published: np.ndarray, defaults: Sequence[Result]) -> list[str]:
    accuracies = 100 * score_candidates_on_test_subjects(defaults)
    statistics = {"Highest": np.max, "Median": np.median, "Lowest": np.min}
    rows = [
        [name, *_format_gaps(f(accuracies, axis=1), published)] for name, f in statistics.items()
    ]
    return [
        "## Diagnostic: settings chosen on the test subjects",
        f"**These figures are not results.** {accuracies.shape[1]} candidates were each scored on "
        "the test subjects: the paper's or our value for each of the four feature settings above, "
        "two weights of HON4D and three penalties. The highest shows how much such a choice would "
        "inflate the figure. None is logged as a run, and none set a default.",
        _format_table(["Candidate", *PROTOCOLS], rows),
    ]
