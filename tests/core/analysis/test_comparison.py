import json
from types import SimpleNamespace

import numpy as np
import pytest

from bench_core import InputError
from bench_core.analysis.comparison import Comparison
from bench_core.analysis.config_diff import flatten_config
from bench_core.analysis.frames import build_run_frame
from bench_core.reporting.board_sections import build_board_section
from bench_core.reporting.board_summaries import list_cautions
from bench_core.reporting.sections import build_sections
from bench_core.reporting.tables import to_json
from tests.core.reporting.synthetic_results import add_test_conditions, make_result


def get_labels(*results):
    return [[row.label for row in board.rows] for board in Comparison.from_results(results).boards]


def compare_runs(*results, **options):
    return build_run_frame(Comparison.from_results(results, **options))


def build_only_section(*results):
    (board,) = Comparison.from_results(results).boards
    return build_board_section(board)


def make_config(**options):
    return {"method": {"learners": [{"svm": options}]}}


def change_label(result):
    result.clips[0].label = 1


def change_split(result):
    result.splits[0].train.pop()


def change_clip_id(result):
    result.clips[0].id = "renamed"


def change_skeletons(result):
    result.data_fingerprint = "edited"


def change_depth(result):
    result.depth_fingerprint = "edited"


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (change_label, "another label or subject: clip0"),
        (change_split, "59 training and 60 test clips"),
        (change_clip_id, "renamed"),
        (change_skeletons, "the skeletons differ"),
        (change_depth, "the depth files differ"),
    ],
)
def test_different_data_or_splits_give_separate_boards_with_the_reason(change, reason):
    a, b = (make_result(name, depth_fingerprint="depth") for name in "ab")
    change(b)
    comparison = Comparison.from_results([a, b])
    frame = build_run_frame(comparison)
    assert (list(frame.group), list(frame["rank"])) == ([1, 2], [1, 1])
    assert all(reason in list_cautions(board)[0] for board in comparison.boards)


def test_run_without_depth_joins_the_board_of_each_depth_copy():
    runs = [make_result("a", 1, depth_fingerprint="x"), make_result("b", 1, depth_fingerprint="y")]
    assert get_labels(*runs, make_result("skeleton", 0.5)) == [["a", "skeleton"], ["b", "skeleton"]]


def test_split_order_is_ignored():
    a, b = make_result("a", 1, protocol="each"), make_result("b", 0.5, protocol="each")
    b.splits.reverse()
    assert get_labels(a, b) == [["a", "b"]]


def test_changed_protocol_option_is_named():
    a, b = (make_result(config={"protocol": {"halves": {"seed": seed}}}) for seed in (0, 1))
    b.protocol = "halves (seed=1)"
    change_split(b)
    board = Comparison.from_results([a, b]).boards[1]
    assert "protocol.seed is 1 against 0" in list_cautions(board)[0]


def test_newest_run_replaces_a_more_accurate_older_one():
    runs = [make_result("a", 0, logged_at=2), make_result("a", 1, logged_at=1)]
    assert list(compare_runs(*runs).accuracy) == [0]
    assert Comparison.from_results(runs).replaced_count == 1


def test_runs_of_one_model_merge_their_test_conditions():
    early = make_result(accuracy=1, early=True, config={"early": True}, logged_at=1)
    robust = add_test_conditions(make_result(accuracy=1, config={"robustness": True}, logged_at=2))
    clean = make_result(accuracy=1, config={"early": False}, logged_at=3)
    (board,) = Comparison.from_results([early, robust, clean]).boards
    (result,) = board.results
    assert (result.curve, result.robustness) == (early.curve, robust.robustness)
    assert result.learning_curve == robust.learning_curve
    assert result.perturbations == robust.perturbations


def test_conditions_of_an_older_model_are_not_merged():
    older = add_test_conditions(make_result(accuracy=1, logged_at=1))
    (board,) = Comparison.from_results([older, make_result(accuracy=0.5, logged_at=2)]).boards
    assert board.results[0].robustness == {}


def test_same_name_with_different_options_gives_two_rows():
    runs = [make_result("a", 1 / c, config=make_config(C=c, tol=0.1)) for c in (1, 10)]
    assert get_labels(*runs) == [["a (svm.C=1)", "a (svm.C=10)"]]
    assert build_only_section(*runs).tables["options"].frame.to_numpy().tolist() == [
        ["svm.C", "1", "a (svm.C=1)"],
        ["svm.C", "10", "a (svm.C=10)"],
    ]
    with pytest.raises(InputError, match=r"baseline 'a' is ambiguous.*a \(svm.C=10\)"):
        compare_runs(*runs, baseline="a")


def test_two_imports_with_one_name_give_two_rows():
    runs = [make_result("predictions", 1 - i, imported=True, logged_at=i) for i in (0, 1)]
    ((older, newer),) = get_labels(*runs)
    assert newer == "predictions (imported)"
    assert older.startswith("predictions #")


def test_labels_are_unique():
    runs = [make_result("a"), make_result("a", imported=True), make_result("a (imported)")]
    assert len(set(get_labels(*runs)[0])) == 3


def test_flatten_config_keeps_repeated_steps_and_replaces_searched_defaults():
    method = {
        "features": [{"moments": {"order": 1}}, {"moments": {"order": 2}}],
        "learners": [{"sklearn.svm.SVC": {"C": 1, "tol": 0.1}}],
        "grid": {"SVC.C": [1, 10]},
    }
    assert flatten_config({"dataset": {"toy": {"size": 3}}, "method": method, "seeds": 2}) == {
        "dataset.size": 3,
        "features": "moments, moments",
        "moments.order": 1,
        "moments/2.order": 2,
        "learners": "sklearn.svm.SVC",
        "sklearn.svm.SVC.tol": 0.1,
        "grid.SVC.C": [1, 10],
        "seeds": 2,
    }


def test_failed_run_is_listed_unranked_until_it_is_rerun():
    failed = make_result("b", outcomes=[], error="ValueError: no\ntraceback", logged_at=1)
    comparison = Comparison.from_results([make_result("a"), failed])
    row = json.loads(to_json(build_run_frame(comparison)))[1]
    assert (row["method"], row["rank"], row["accuracy"]) == ("b", None, None)
    assert build_sections(comparison)[-1].tables["failed"].frame.Error[0] == "ValueError: no"
    assert Comparison.from_results([failed, make_result("b", logged_at=2)]).failed_runs == []


@pytest.mark.parametrize(
    ("subjects", "advice"), [(10, "leave-one-subject-out tests all 10"), (4, "at least 6 subjects")]
)
def test_too_few_test_subjects_are_unsettled_with_advice(subjects, advice):
    runs = [make_result("a", 1, subjects=subjects), make_result("b", 0, subjects=subjects)]
    assert compare_runs(*runs).verdict[1] == "unsettled"
    assert advice in " ".join(build_only_section(*runs).cautions)


def test_baseline_is_the_reference_and_must_exist():
    runs = [make_result(name, a, protocol="each") for name, a in [("a", 1), ("b", 0.6), ("c", 0)]]
    assert list(compare_runs(*runs).verdict) == ["reference", "worse", "worse"]
    assert list(compare_runs(*runs, baseline="b").verdict) == ["better", "reference", "worse"]
    with pytest.raises(InputError, match="unknown baseline 'd'"):
        compare_runs(*runs, baseline="d")


def test_board_without_the_baseline_has_no_other_reference():
    runs = [make_result(name, dataset="one") for name in "ab"]
    runs += [make_result(name, dataset="two") for name in "bc"]
    comparison = Comparison.from_results(runs, baseline="a")
    rows = build_run_frame(comparison).query("dataset == 'two'")
    assert rows[["reference", "difference", "verdict"]].isna().all(axis=None)
    assert "The baseline, a, has no run here" in list_cautions(comparison.boards[1])[0]


def test_seeds_report_their_spread_and_the_time_of_one():
    result = make_result(seeds=4)
    row = compare_runs(result).iloc[0]
    assert row.seed_sd == pytest.approx(result.compute_accuracies().std(ddof=1))
    assert (row.seeds, row.seconds) == (4, 1)


def test_pooled_accuracy_is_shown_only_if_it_differs():
    result = make_result(accuracy=[1, 0], protocol="each", subjects=2, takes=14)
    assert "Pooled" not in build_only_section(result).tables["leaderboard"].frame
    for split, trial, size in zip(result.splits, result.outcomes, (55, 5), strict=True):
        split.test, trial.predicted[100] = split.test[:size], trial.predicted[100][:size]
    row = compare_runs(result).iloc[0]
    assert (row.accuracy, row.pooled_accuracy) == pytest.approx((0.5, 55 / 60))
    assert build_only_section(result).tables["leaderboard"].frame.Pooled[0] == "91.7"


def test_class_without_training_clips_is_named():
    result = make_result()
    (split,) = result.splits
    split.train = [index for index in split.train if result.clips[index].label != 2]
    assert any(text.endswith("errors: kick.") for text in build_only_section(result).cautions)


def test_section_states_the_unit_and_the_protocol_note():
    section = build_only_section(make_result(subject_unit="pair", protocol_note="Keeps copies."))
    assert "5 test pairs" in section.scope
    assert section.cautions[0] == "Keeps copies."
    assert section.cautions[1] == "The unit of the statistics is the pair."


def test_tie_is_reported_as_a_tie():
    runs = [make_result(name, accuracy) for name, accuracy in [("a", 1), ("b", 1), ("c", 0)]]
    assert list(compare_runs(*runs)["rank"]) == [1, 1, 3]
    assert build_only_section(*runs).finding.startswith("a and b tie for the highest accuracy")


def test_published_figures_change_no_statistic():
    figure = {"dataset": "gestures", "name": "A", "source": "A paper", "note": "", "method": "a"}
    published = [
        SimpleNamespace(**figure, protocol="halves", accuracy=99.5),
        SimpleNamespace(**figure, protocol="another", accuracy=100),
    ]
    runs = [make_result("a", 0.5), make_result("b", 0.9)]
    frame, plain_frame = compare_runs(*runs, published=published), compare_runs(*runs)
    assert frame.set_index("method").published.dropna().to_dict() == {"a": 0.995}
    columns = [column for column in frame if not column.startswith("published")]
    assert frame[columns].equals(plain_frame[columns])


def test_condition_selects_its_predictions():
    result = add_test_conditions(make_result(early=True, seeds=2))
    comparison, robustness = Comparison.from_results([result]), result.robustness
    expected_accuracies = {
        "jitter:3": robustness["jitter"][3],
        "jitter": np.mean([robustness["jitter"][severity] for severity in (1, 2, 3)]),
        "robustness:1": np.mean([curve[1] for curve in robustness.values()]),
        "robustness": result.retained_accuracy["overall"] * result.accuracy,
        "learning-curve:2": result.learning_curve[2],
        "early": result.early_accuracy,
    }
    for condition, expected in expected_accuracies.items():
        row = build_run_frame(comparison.select_condition(condition)).iloc[0]
        assert (row.accuracy, row.seeds, row.seconds) == pytest.approx((expected, 2, 1))
    with pytest.raises(InputError, match="Did you mean 'jitter'"):
        comparison.select_condition("jiter")


def test_condition_uses_shared_levels_and_lists_untested_runs():
    robust, fragile = (
        add_test_conditions(make_result(name, 1, protocol="each"), error_rate)
        for name, error_rate in [("robust", 0), ("fragile", 0.25)]
    )
    for trial in robust.outcomes:
        trial.perturbed["holes"] = {1: [0] * len(trial.predicted[100])}
    runs = [robust, fragile, make_result("untested", protocol="each")]
    comparison = Comparison.from_results(runs).select_condition("robustness")
    frame = build_run_frame(comparison)
    assert list(zip(frame.method, frame.verdict, strict=True)) == [
        ("robust", "reference"),
        ("fragile", "worse"),
    ]
    assert frame.accuracy[0] == pytest.approx(1)
    assert "untested on gestures" in build_sections(comparison)[-1].cautions[0]
    tables = build_only_section(*runs).tables
    assert list(tables["robustness-differences"].frame.Verdict) == ["worse"]
    assert list(tables["learning-curve-differences"].frame.Verdict) == ["worse"]
