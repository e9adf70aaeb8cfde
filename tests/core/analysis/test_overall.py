import numpy as np
import pytest
from scipy import stats

from bench_core.analysis.comparison import Comparison
from bench_core.analysis.degradation import compare_degradation
from bench_core.analysis.frames import build_pair_frame, build_run_frame
from bench_core.analysis.precomputed_pairing import pair_precomputed
from bench_core.reporting.overall_sections import build_overall_section, build_rank_section
from tests.core.reporting.synthetic_results import add_test_conditions, make_result


def make_study(accuracies, datasets=("one", "two"), **fields):
    """A run for each dataset and each item of `accuracies`, which is by method."""
    return [
        make_result(method, accuracy, dataset=dataset, seed=ord(method[0]) + index, **fields)
        for index, dataset in enumerate(datasets)
        for method, accuracy in accuracies.items()
    ]


def compare_overall(runs, **options):
    overall = Comparison.from_results(runs, **options).overall
    return build_pair_frame(overall).set_index(["method", "reference"])


def build_section(runs):
    return build_overall_section(Comparison.from_results(runs).overall)


def test_pooled_subjects_settle_what_no_single_dataset_can():
    runs = make_study({"a": 1, "b": 0.5})
    assert set(build_run_frame(Comparison.from_results(runs)).verdict) == {"reference", "unsettled"}
    pair = compare_overall(runs).loc["b", "a"]
    assert (pair.verdict, pair.corrected_p) == ("worse", 2 / 2**10)
    assert (pair.subject_count, pair.dataset_count, pair.wins, pair.losses) == (10, 2, 0, 10)
    assert "points over b is significant" in build_section(runs).finding


def test_overall_p_matches_scipy():
    runs = make_study({"a": 0.8, "b": 0.7})
    frames = [run.to_prediction_frame() for run in runs]
    accuracies = [(f.label == f.predicted).groupby(f.subject).mean() for f in frames]
    gaps = np.concatenate([accuracies[0] - accuracies[1], accuracies[2] - accuracies[3]])
    expected = stats.permutation_test((gaps,), np.mean, permutation_type="samples")
    pair = compare_overall(runs).iloc[0]
    assert (abs(pair.difference), pair.p) == pytest.approx((abs(gaps.mean()), expected.pvalue))


def test_datasets_have_equal_weight_whatever_their_size():
    runs = make_study({"a": 1, "b": 0}, ["small"], subjects=4)
    runs += make_study({"a": 1, "b": 1}, ["large"], subjects=200, takes=1, subject_unit="clip")
    assert compare_overall(runs).difference["b", "a"] == pytest.approx(-0.5)
    assert "100 test clips and 2 test subjects" in build_section(runs).scope


@pytest.mark.parametrize(
    "fields",
    [
        {"datasets": ["one"], "protocol": "each"},
        {"datasets": ["one (all_clips=true)"]},
        {"datasets": ["variant"], "population": "one"},
        {"datasets": ["renamed"], "data_fingerprint": "data of one"},
    ],
    ids=["another protocol", "an option", "a declared population", "the same recordings"],
)
def test_the_same_people_count_once(fields):
    runs = make_study({"a": 1, "b": 0}, ["one"]) + make_study({"a": 1, "b": 0}, **fields)
    pair = compare_overall(runs).loc["b", "a"]
    subject_count = 10 if "protocol" in fields else 5
    assert (pair.subject_count, pair.dataset_count) == (subject_count, 1)
    assert (pair.difference, pair.p) == (-1, 2 / 2**subject_count)


def test_pair_is_compared_on_its_shared_datasets_and_gaps_are_shown():
    runs = make_study({"a": 0.9, "b": 0.6}, ["one", "two", "three"])
    runs += make_study({"c": 1}, ["one"]) + make_study({"d": 0}, ["two"])
    frame = compare_overall(runs)
    assert len(frame) == 6
    assert frame.dataset_count[[("b", "a"), ("c", "a"), ("d", "c")]].tolist() == [3, 1, 0]
    assert frame.difference["c", "a"] == pytest.approx(1 - runs[0].accuracy)
    assert frame.loc[("d", "c"), ["difference", "verdict"]].isna().all()
    section = build_section(runs)
    assert section.finding.startswith("a is first overall")
    assert section.finding.endswith("share with it: c.")
    assert list(section.tables["overall"].frame["#"]) == ["1", "2", "(1)", "(3)"]
    assert section.tables["datasets"].frame.iloc[2].tolist() == ["c", "100.0", "–", "–"]


def test_easier_datasets_do_not_raise_a_rank():
    runs = make_study({"a": 1, "b": 0.7}) + make_study({"a": 0}, ["hard"])
    assert [row.label for row in Comparison.from_results(runs).overall.rows] == ["a", "b"]


def test_different_seed_counts_are_one_method():
    runs = make_study({"a": 1}, ["one"], seeds=3, config={"seeds": 3})
    runs += make_study({"a": 1, "b": 0.5}, config={"seeds": 1})
    comparison = Comparison.from_results(runs)
    assert [run.seed_count for run in comparison.overall.rows[0].runs.values()] == [3, 1]
    assert compare_overall(runs).dataset_count.to_dict() == {("b", "a"): 2}
    assert len(comparison.ranking.boards) == 2


@pytest.mark.parametrize(
    "make_fields",
    [
        lambda version: {"method_fingerprint": f"code {version}"},
        lambda version: {"config": {"method": {"learners": [{"svm": {"C": version}}]}}},
    ],
    ids=["code", "options of released runs"],
)
def test_two_versions_of_a_method_are_not_merged(make_fields):
    runs = make_study({"b": 0.5})
    for version, dataset in enumerate(["one", "two"], 1):
        runs += make_study({"a": 1}, [dataset], logged_at=version, **make_fields(version))
    comparison = Comparison.from_results(runs)
    assert sorted(len(row.runs) for row in comparison.overall.rows) == [1, 1, 2]
    assert comparison.ranking is None
    assert "separate methods" in build_section(runs).cautions[-1]


def test_newest_imports_join_across_datasets():
    runs = make_study({"net": 0.9}, imported=True, logged_at=2) + make_study({"b": 0.5})
    runs += make_study({"net": 0.1}, ["one"], imported=True, logged_at=1)
    newest, _, older = Comparison.from_results(runs).overall.rows
    assert (newest.label, len(newest.runs), len(older.runs)) == ("net (imported)", 2, 1)


def test_synthetic_and_tuning_runs_are_omitted_by_name():
    tuning_runs = make_study({"a": 0, "b": 1}, ["one"])
    for run in tuning_runs:
        run.protocol = "validation"
    runs = make_study({"a": 1, "b": 0}) + make_study({"a": 0, "b": 1}, ["toy"], synthetic=True)
    assert compare_overall(runs + tuning_runs).difference.to_dict() == {("b", "a"): -1}
    cautions = " ".join(build_section(runs + tuning_runs).cautions)
    assert "toy, halves" in cautions
    assert "one, validation" in cautions
    assert compare_overall(tuning_runs).difference.to_dict() == {("a", "b"): -1}


def test_baseline_limits_the_family_to_its_pairs():
    frame = compare_overall(make_study({"a": 1, "b": 0.5, "c": 0}), baseline="b")
    assert frame.verdict.to_dict() == {("a", "b"): "better", ("c", "b"): "worse"}


def test_baseline_with_only_synthetic_runs_is_compared_there():
    runs = make_study({"a": 1, "b": 0}) + make_study({"a": 0, "c": 1}, ["toy"], synthetic=True)
    overall = Comparison.from_results(runs, baseline="c").overall
    assert build_pair_frame(overall).difference.tolist() == [-1]
    assert "no run there: one, halves; two, halves." in build_overall_section(overall).cautions[-1]


def test_degradation_is_paired_on_the_change_from_clean_accuracy():
    runs = [
        add_test_conditions(run, error_rate=0.2 if run.method == "fragile" else 0)
        for run in make_study({"fragile": 1, "steady": 0.3})
    ]
    boards = Comparison.from_results(runs).boards
    (degradation,) = compare_degradation(boards, [("jitter:3", "steady", "fragile")]).values()
    changes = [run.robustness["jitter"][3] - run.accuracy for run in runs[::2]]
    assert degradation.method_change == pytest.approx(0)
    assert degradation.reference_change == pytest.approx(np.mean(changes))
    assert degradation.difference.estimate.value == pytest.approx(-np.mean(changes))
    assert (degradation.difference.verdict, degradation.difference.subject_count) == ("better", 10)


def test_overall_tie_is_reported_as_a_tie():
    section = build_section(make_study({"a": 1, "b": 1, "c": 0}))
    assert section.finding.startswith("a and b tie for first overall, with a mean accuracy of 100")
    assert list(section.tables["overall"].frame["#"]) == ["1", "1", "3"]


def test_ranks_use_one_board_per_population_and_name_what_they_omit():
    runs = make_study({"a": 0.3, "b": 1}) + make_study({"a": 0.3, "b": 1}, ["one"], protocol="each")
    comparison = Comparison.from_results(runs + make_study({"c": 1}, ["two", "three"]))
    ranking = comparison.ranking
    assert [(b.dataset, b.protocol) for b in ranking.boards] == [("one", "each"), ("two", "halves")]
    assert ([row.label for row in ranking.rows], list(ranking.mean_ranks)) == (["b", "a"], [1, 2])
    assert ranking.find_cliques() == [(0, 1)]
    omitted_boards, omitted_methods = build_rank_section(ranking).cautions
    assert omitted_boards.endswith("one, halves; three, halves.")
    assert omitted_methods.endswith(": c.")


def pair_with_field(local_runs):
    field = make_study({"built-in": 0.5}, precomputed=True, method_fingerprint="shipped")
    return Comparison.from_results(pair_precomputed(local_runs, field))


@pytest.mark.parametrize("fingerprint", ["data of one", "another copy"])
def test_precomputed_results_pair_and_report_different_content(fingerprint):
    comparison = pair_with_field(make_study({"mine": 1}, ["one"], data_fingerprint=fingerprint))
    board = comparison.boards[0]
    assert [(row.label, row.result.precomputed) for row in board.rows] == [
        ("mine", False),
        ("built-in", True),
    ]
    cautions = " ".join(build_overall_section(comparison.overall).cautions)
    assert ("content of their data differs" in cautions) == (fingerprint == "another copy")


def test_precomputed_results_do_not_pair_with_other_splits():
    (run,) = make_study({"mine": 1}, ["one"])
    run.splits[0].train.pop()
    comparison = pair_with_field([run])
    assert build_pair_frame(comparison.overall).dataset_count.tolist() == [0]
    assert "the splits differ" in build_overall_section(comparison.overall).cautions[0]


@pytest.mark.parametrize(("accuracy", "fingerprint"), [(0.5, "edited comment"), (0.6, "shipped")])
def test_local_run_of_the_precomputed_model_replaces_it(accuracy, fingerprint):
    runs = make_study({"built-in": accuracy}, ["one"], method_fingerprint=fingerprint)
    (row,) = pair_with_field(runs).overall.rows
    assert [run.result.precomputed for run in row.runs.values()] == [False, True]


def test_edited_built_in_method_is_not_merged_with_the_precomputed_one():
    comparison = pair_with_field(make_study({"built-in": 1}, ["one"], method_fingerprint="edited"))
    rows = {row.label: len(row.runs) for row in comparison.overall.rows}
    assert rows == {"built-in (precomputed)": 2, "built-in": 1}
