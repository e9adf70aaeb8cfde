"""Writes the pages of this directory: `python reports/make.py [PAGE]...`.

By default it writes the pages that come from the precomputed results, which needs no data. Any
other page runs its benchmarks on the datasets in $ACTIONBENCH_DATA, and reuses finished runs.
"""

import argparse
import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from mmmp_gap import write_gap_page
from pages import DIRECTORY, embed_figures, format_commands, format_sections, write_page
from precomputed_pages import PAGE_WRITERS
from robustness_questions import write_questions_page

from bench_core.analysis.comparison import Comparison
from bench_core.analysis.precomputed_pairing import pair_precomputed
from bench_core.config import Registry, load_registry
from bench_core.reporting.figure_index import iter_paper_figures
from bench_core.reporting.sections import build_sections
from bench_core.results import Result
from bench_core.storage.workspace import Workspace
from bench_core.tracking import Tracker
from bench_core.workflows.compare import load_precomputed

ACTIONBENCH = Path(sys.executable).with_name("actionbench")
ABLATION_REGISTRY = "--registry reports/registry.yaml"


@dataclass(frozen=True)
class RunPage:
    """A page that compares the runs of some commands."""

    title: str
    #: The arguments of each `actionbench run`.
    commands: list[str]
    baseline: str | None = None
    #: The page includes the figures whose paths contain one of these.
    figure_keywords: tuple[str, ...] = ()


RUN_PAGES = {
    "mmmp-tables": RunPage(
        "The MMMP paper's Tables III, IV and V",
        [
            "mmmp-table-3-skeleton",
            "mmmp-table-4",
            "mmmp-table-5",
            # The figures that the paper quotes from elsewhere are attached to the usual 557 clips.
            "mmmp-table-4 --set dataset.all_clips=false",
            "mmmp-table-5 --set dataset.all_clips=false",
        ],
    ),
    "252-splits": RunPage(
        "L2, MP and MMMP on every half of MSR Action3D's subjects",
        ["action3d-252-splits"],
        baseline="mmmp-no-rows",
    ),
    "prediction-paper": RunPage(
        "The prediction paper's experiments, on skeletons",
        [
            f"prediction-paper-skeleton --dataset {name}"
            for name in ("msr-daily-activity3d", "utkinect")
        ],
        figure_keywords=("confusion", "early"),
    ),
    "prediction-claims": RunPage(
        "The prediction paper's claims",
        [f"prediction-claims {ABLATION_REGISTRY}"],
        baseline="prjo-dpmm",
    ),
    "best": RunPage(
        "best and best-skeleton under the point-cloud papers' protocol",
        ["--dataset msr-action3d --protocol first-five-long --method best --method best-skeleton"],
    ),
}


def run_command(arguments: str) -> list[Result]:
    """Run `actionbench run` with `arguments`, and return the results."""
    command = [str(ACTIONBENCH), "run", *arguments.split(), "--format=json"]
    rows = json.loads(subprocess.check_output(command, cwd=DIRECTORY.parent))
    tracker = Tracker(Workspace.from_path())
    return [tracker.get(row["run_id"]) for row in rows]


def write_run_page(name: str, page: RunPage) -> None:
    results = [result for arguments in page.commands for result in run_command(arguments)]
    comparison = Comparison.from_results(results, load_registry().published, page.baseline)
    figures = {
        path: figure
        for path, figure in iter_paper_figures(comparison)
        if any(keyword in path for keyword in page.figure_keywords)
    }
    sections = format_sections(build_sections(comparison), omitted_tables={"options", "cost"})
    blocks = [format_commands(page.commands), sections, *embed_figures(figures)]
    write_page(name, page.title, "these runs", blocks)


def load_unmarked_results(registry: Registry) -> list[Result]:
    """Return the precomputed results without their mark: no board here also has local runs."""
    results = pair_precomputed([], load_precomputed(registry))
    return [result.model_copy(update={"precomputed": False}) for result in results]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = [*PAGE_WRITERS, *RUN_PAGES, "mmmp-gap", "robustness-questions"]
    parser.add_argument("pages", nargs="*", choices=names)
    registry = load_registry()
    for name in parser.parse_args().pages or PAGE_WRITERS:
        if name in RUN_PAGES:
            write_run_page(name, RUN_PAGES[name])
        elif name == "mmmp-gap":
            write_gap_page(run_command)
        elif name == "robustness-questions":
            write_questions_page(run_command, load_unmarked_results(registry))
        elif results := load_unmarked_results(registry):
            PAGE_WRITERS[name](Comparison.from_results(results, registry.published))
        else:
            parser.error("there are no precomputed results; run `actionbench precompute`")


if __name__ == "__main__":
    main()
