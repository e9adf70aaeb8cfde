import csv
import io
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench_core.analysis.comparison import Comparison
from bench_core.reporting import documents, escape, paper_table, terminal
from bench_core.reporting.artifacts import build_run_artifacts
from bench_core.reporting.board_sections import build_board_section, build_error_table
from bench_core.reporting.content import Section, Table
from bench_core.reporting.figure_index import MAX_DRAWN_METHODS, iter_paper_figures
from bench_core.reporting.html import render_page
from bench_core.reporting.sections import build_sections
from bench_core.reporting.tables import to_csv, to_latex, to_markdown
from bench_core.results import ModelCost
from tests.core.reporting.synthetic_results import SPECIAL_NAMES, make_result, make_special_study


def get_svg_texts(svg):
    return [node.text for node in ElementTree.fromstring(svg).iterfind("{*}text")]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.text("=+-@'\" ,;\t\r\na1", min_size=1, max_size=4), min_size=2, unique=True))
def test_csv_has_no_formula_and_names_are_recoverable(names):
    text = to_csv(pd.DataFrame({names[0]: names[1:], "number": -1.5}))
    rows = list(csv.reader(io.StringIO(text, newline="")))
    assert not any(row[0].lstrip().startswith(("=", "+", "-", "@")) for row in rows)
    assert [row[0].removeprefix("'") for row in rows] == names
    assert rows[1][1] == "-1.5"


def test_latex_and_markdown_escape_names():
    frame = pd.DataFrame({"Name": ["50%_x & <b>", "[a--b]|\\"], "Score": ["−1.0", "12.5"]})
    assert to_latex(frame).splitlines() == [
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"Name & Score \\",
        r"\midrule",
        r"50\%\_x \& \textless{}b\textgreater{} & $-$1.0 \\",
        r"{[}a-{}-b{]}\textbar{}\textbackslash{} & 12.5 \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]
    assert to_markdown(frame).splitlines() == [
        r"| Name            | Score |",
        r"| --------------- | ----: |",
        r"| 50%\_x \& \<b\> |  −1.0 |",
        r"| \[a--b\]\|\\    |  12.5 |",
    ]


def test_every_format_names_every_method(capsys):
    sections = build_sections(Comparison.from_results(make_special_study()))
    terminal.print_sections(sections)
    printed = capsys.readouterr().out
    markdown, latex = documents.format_markdown(sections), documents.format_latex(sections)
    for name in SPECIAL_NAMES:
        assert name in printed
        assert escape.escape_markdown(name) in markdown
        assert f"\n{escape.escape_latex(name)} &" in latex


def test_wide_latex_table_fits_the_line(tmp_path):
    frame = pd.DataFrame({f"perturbation_{index}": ["−1.0 ± 5%"] for index in range(13)})
    latex = documents.format_latex([Section("Wide", tables={"wide": Table("All", "", frame)})])
    assert latex.index(r"\resizebox") < latex.index(r"\begin{tabular}")
    if shutil.which("pdflatex"):
        preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
        (tmp_path / "paper.tex").write_text(f"{preamble}\n{latex}\\end{{document}}", "utf-8")
        log = subprocess.check_output(["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path)
        assert b"Overfull" not in log


def test_paper_table_has_bold_best_seed_spread_marks_gaps_and_a_label():
    seeded = make_result("a_1", 0.5, dataset="one", seeds=3)
    runs = [seeded, make_result("a_1", 0, dataset="two"), make_result("c", 1, dataset="two")]
    runs += [make_result("b", 1, dataset=name) for name in ("one", "two")]
    overall = Comparison.from_results(runs).overall
    accuracy, sd = 100 * seeded.accuracy, 100 * seeded.compute_accuracies().std(ddof=1)
    mean = accuracy / 2
    lines = paper_table.format_markdown_table(overall).splitlines()
    assert [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[4:]] == [
        ["b", "**100.0**", "**100.0**", "**100.0**", ""],
        [r"a\_1", f"{accuracy:.1f} ± {sd:.1f}", "0.0", f"{mean:.1f}", rf"−{100 - mean:.1f}\*"],
        ["c", "–", "**100.0**", "–", "+0.0"],
    ]
    latex = paper_table.format_latex_table(overall)
    assert latex.count(r"\begin{tabular}") == latex.count(r"\label{tab:overall}") == 1
    assert r"b & \textbf{100.0} & \textbf{100.0} & \textbf{100.0} &  \\" in latex
    assert rf"$\pm${sd:.1f}" in latex
    assert latex.count("{") == latex.count("}")


def test_cost_table_has_units_and_gpu_time_names_the_device():
    cost = ModelCost(
        parameter_count=1_462_000,
        flop_count=1_970_000_000,
        model_bytes=999_999,
        latency_seconds=0.0123,
        device="NVIDIA H100",
    )
    (board,) = Comparison.from_results([make_result(accuracy=1, cost=cost)]).boards
    tables = build_board_section(board).tables
    expected_cells = ["method", "100.0", "1.46 M", "1.97 G", "1 MB", "12.3", "NVIDIA H100"]
    assert tables["cost"].frame.iloc[0].tolist() == expected_cells
    assert tables["leaderboard"].frame["CPU s"][0] == "1.0 (wall clock on NVIDIA H100)"


def test_error_table_lists_tracking_quality_of_misclassified_clips():
    result = make_result(accuracy=[1, 0, 1, 1], subjects=4, takes=1)
    quality = {clip.id: 0.3 if clip.subject == "2" else 0.9 for clip in result.clips}
    table = build_error_table(result, quality)
    assert list(table.frame.Clip) == ["clip4", "clip5", "clip6", "clip7"]
    assert set(table.frame["Tracking quality"]) == {"0.30"}
    assert "0.30 for the misclassified clips and 0.90 for the others" in table.caption


def test_control_characters_reach_neither_the_terminal_nor_a_figure(capsys):
    result = make_result("a\x1b[2J", classes=["one\ntwo", "nul\x00"])
    terminal.print_sections(build_sections(Comparison.from_results([result])))
    assert "\x1b" not in capsys.readouterr().out
    assert "nul␀" in get_svg_texts(build_run_artifacts(result)["confusion.svg"])


def test_run_artifacts_match_the_result():
    result = make_result(classes=SPECIAL_NAMES, protocol="each", early=True)
    files = build_run_artifacts(result)
    tables = {n: pd.read_csv(io.StringIO(f)) for n, f in files.items() if n.endswith(".csv")}
    rows = tables["predictions.csv"].query("observed == 100")
    is_correct = rows.label == rows.predicted
    assert is_correct.mean() == pytest.approx(result.accuracy)
    for column, name in [("label", "class"), ("subject", "subject"), ("split", "split")]:
        accuracies = tables[f"per_{name}.csv"].set_index(name).accuracy.to_dict()
        assert accuracies == pytest.approx(is_correct.groupby(rows[column]).mean().to_dict())
    counts = tables["confusion.csv"].set_index("true class")
    assert counts.loc["'=1+1", "'=1+1"] == is_correct[rows.label == "'=1+1"].sum()
    assert set(SPECIAL_NAMES) <= set(get_svg_texts(files["confusion.svg"]))
    assert "method" in get_svg_texts(files["early.svg"])
    assert build_run_artifacts(make_result(outcomes=[], error="no")) == {}


def test_paper_figures_have_unique_safe_paths_and_the_synthetic_label():
    runs = [run.model_copy(update={"synthetic": True}) for run in make_special_study()]
    figures = list(iter_paper_figures(Comparison.from_results(runs)))
    names = [name for name, _ in figures]
    assert len(set(names)) == len(names)
    assert all(re.fullmatch(r"([a-z0-9-]+/)?[a-z0-9-]+", name) for name in names)
    assert {name.rpartition("/")[2].partition("-")[0] for name in names} == {
        *("ranks", "pairs", "forest", "classes", "subjects", "differences", "time"),
        *("early", "robustness", "learning", "confusion", "paired", "weights"),
    }
    assert all("Synthetic data" in get_svg_texts(figure.to_svg()) for _, figure in figures)


def test_pdf_embeds_its_font_and_parses_no_mathematics():
    comparison = Comparison.from_results([make_result(r"$\nonsense$"), make_result("b")])
    pdf = dict(iter_paper_figures(comparison))["gestures-halves/time"].to_pdf()
    assert pdf.startswith(b"%PDF")
    assert b"/FontFile2" in pdf


@pytest.mark.parametrize(
    "runs",
    [
        [make_result(outcomes=[], error="no")],
        [make_result(accuracy=1)],
        [make_result("a", 0), make_result("b", 0)],
        [make_result("a", subjects=2), make_result("b", subjects=2, seeds=2)],
        [make_result("a", imported=True), make_result("b", imported=True)],
        [make_result("a", dataset="one"), make_result("b", dataset="two")],
        [make_result(name, dataset=dataset, subjects=2) for name in "ab" for dataset in "xy"],
    ],
    ids=[
        *("only a failure", "one perfect run", "no correct prediction", "one test subject"),
        *("only imports", "no shared dataset", "one test subject per dataset"),
    ],
)
def test_unusual_studies_print_no_nan(runs):
    comparison = Comparison.from_results(runs)
    for text in (render_page(comparison), documents.format_markdown(build_sections(comparison))):
        assert runs[0].method in text
        assert not re.search(r"\b(nan|None|inf)\b", text)


def test_page_lists_every_run_and_draws_only_the_best():
    names = [f"method-{index}" for index in range(MAX_DRAWN_METHODS + 5)]
    page = render_page(Comparison.from_results([make_result(name, takes=1) for name in names]))
    assert all(f'class="name">{name}<' in page for name in names)
    assert page.count("<option") == MAX_DRAWN_METHODS
