"""The tables and figures that are stored with every run."""

import json

import pandas as pd

from bench_core.analysis.metrics import PredictionCounts
from bench_core.reporting.escape import make_file_names
from bench_core.reporting.figures import curves, heatmaps, search
from bench_core.reporting.figures.canvas import Canvas
from bench_core.reporting.score_file import SCORE_FILE, encode_scores
from bench_core.reporting.tables import to_csv
from bench_core.results import Result

_PREDICTION_COLUMNS = ["clip", "label", "predicted", "subject", "split", "seed", "observed"]


def build_run_artifacts(result: Result) -> dict[str, str | bytes]:
    """Return each artifact's content by file name. A failed run has none."""
    if not result.outcomes:
        return {}
    tables = _build_accuracy_tables(result) | _build_optional_tables(result)
    artifacts: dict[str, str | bytes] = {
        **{name: to_csv(table) for name, table in tables.items() if not table.empty},
        **{
            name: figure.add_synthetic_label(result.synthetic).to_svg()
            for name, figure in _draw_figures(result).items()
        },
    }
    if scores := encode_scores(result):
        artifacts[SCORE_FILE] = scores
    return artifacts


def _draw_figures(result: Result) -> dict[str, Canvas]:
    figures = {"confusion.svg": heatmaps.draw_confusion_matrix(result)}
    if any(trial.search for trial in result.outcomes):
        figures["search.svg"] = search.draw_search(result)
    if curve := result.curve:
        figures["early.svg"] = curves.draw_early_curves({result.method: curve})
    if curve := result.learning_curve:
        figures["learning_curve.svg"] = curves.draw_learning_curves(
            {result.method: curve}, result.subject_unit
        )
    robustness = result.robustness
    for name, stem in zip(robustness, make_file_names(robustness), strict=True):
        figures[f"robustness-{stem}.svg"] = curves.draw_severity_curves(
            {result.method: robustness[name]}, name, result.perturbations.get(name)
        )
    return figures


def _build_accuracy_tables(result: Result) -> dict[str, pd.DataFrame]:
    counts = PredictionCounts.from_result(result)
    # MLflow previews only the first 500 rows, so full-length clips come first.
    predictions = result.to_prediction_frame().sort_values(
        "observed", ascending=False, kind="stable"
    )
    confusion = pd.DataFrame(result.compute_confusion_matrix(), columns=result.classes)
    confusion.insert(0, "true class", result.classes, allow_duplicates=True)
    by_split = {
        "split": [trial.split for trial in result.outcomes],
        "seed": [trial.seed for trial in result.outcomes],
        "accuracy": result.compute_accuracies(),
    }
    return {
        "predictions.csv": predictions[_PREDICTION_COLUMNS],
        "confusion.csv": confusion,
        "per_class.csv": pd.DataFrame({"class": result.classes, "accuracy": counts.by_class}),
        "per_subject.csv": pd.DataFrame(
            {"subject": counts.subjects, "accuracy": counts.by_subject}
        ),
        "per_split.csv": pd.DataFrame(by_split),
    }


def _build_optional_tables(result: Result) -> dict[str, pd.DataFrame]:
    """Return the tables that are empty unless the run used their feature."""
    curve_rows = [
        (trial.split, trial.seed, name, step, value)
        for trial in result.outcomes
        for name, curve in trial.curves.items()
        for step, value in curve
    ]
    robustness_rows = [
        (name, severity, accuracy)
        for name, curve in result.robustness.items()
        for severity, accuracy in curve.items()
    ]
    return {
        "search.csv": _build_search_table(result),
        "curves.csv": pd.DataFrame(curve_rows, columns=["split", "seed", "name", "step", "value"]),
        "early.csv": pd.DataFrame(result.curve.items(), columns=["observed", "accuracy"]),
        "robustness.csv": pd.DataFrame(
            robustness_rows, columns=["perturbation", "severity", "accuracy"]
        ),
        "learning_curve.csv": pd.DataFrame(
            result.learning_curve.items(), columns=["subject_count", "accuracy"]
        ),
    }


def _build_search_table(result: Result) -> pd.DataFrame:
    """Return a row for each trial and candidate, with a column for each searched option."""
    rows = [
        {
            "split": trial.split,
            "seed": trial.seed,
            "stage": candidate.stage,
            "validation_score": candidate.score,
            "chosen": candidate.values.items() <= trial.chosen.items(),
            **{
                key: value if isinstance(value, str | int | float) else json.dumps(value)
                for key, value in candidate.values.items()
            },
        }
        for trial in result.outcomes
        for candidate in trial.search
    ]
    return pd.DataFrame(rows)
