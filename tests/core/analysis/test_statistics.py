from itertools import combinations, permutations, product

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit
from sklearn import metrics

from bench_core.analysis.intervals import ALPHA, estimate_proportion
from bench_core.analysis.leaderboard import Leaderboard
from bench_core.analysis.metrics import PredictionCounts
from bench_core.analysis.paired_tests import PairedDesign, SubjectScores, compare_pairs
from bench_core.analysis.ranks import run_friedman_test
from tests.core.reporting.synthetic_results import make_result


def make_scores(correct_counts, clip_counts, population="people"):
    """`correct_counts` has shape (methods, seeds, subjects)."""
    seed_accuracies = correct_counts.sum(axis=2) / clip_counts.sum()
    method_count, seed_count = seed_accuracies.shape
    variances = seed_accuracies.var(axis=1) / max(seed_count - 1, 1)
    return SubjectScores(
        population,
        [str(index) for index in range(len(clip_counts))],
        clip_counts / clip_counts.sum(),
        correct_counts.mean(axis=1) / clip_counts.sum(),
        variances,
        np.full(method_count, seed_count),
    )


def simulate_dataset(generator, skills, subjects, clips=(35, 60), seeds=1, seed_sd=0, name="a"):
    """Subjects differ, each method suits some of them better, and a seed may affect them all."""
    clip_counts = generator.integers(clips[0], clips[1] + 1, subjects)
    logits = (
        np.reshape(skills, (-1, 1, 1))
        + generator.normal(0, 0.7, subjects)
        + generator.normal(0, 0.4, (len(skills), 1, subjects))
        + generator.normal(0, seed_sd, (len(skills), seeds, 1))
    )
    return make_scores(generator.binomial(clip_counts, expit(logits)), clip_counts, name)


def simulate_suite(generator, skills, datasets, **options):
    """`datasets` holds (subject count, range of clips per subject, offset of the skills)."""
    return [
        simulate_dataset(generator, np.add(skills, offset), count, clips, name=str(i), **options)
        for i, (count, clips, offset) in enumerate(datasets)
    ]


def compare_all_pairs(test_sets):
    pairs = np.array(list(combinations(range(len(test_sets[0].scores)), 2)))
    return compare_pairs(PairedDesign(test_sets), pairs)


def measure_winner_rate(study_count, skills, datasets, **options):
    """Return the fraction of studies with a significant difference between equal skills."""
    generator = np.random.default_rng(0)
    is_null = [a == b for a, b in combinations(skills, 2)]
    p = [
        [
            each.corrected_p
            for each in compare_all_pairs(simulate_suite(generator, skills, datasets, **options))
        ]
        for _ in range(study_count)
    ]
    return (np.array(p)[:, is_null] <= ALPHA).any(axis=1).mean()


def get_sampling_error(study_count):
    """Three standard errors of a rate near 5% or 95%."""
    return 3 * np.sqrt(ALPHA * (1 - ALPHA) / study_count)


def compute_true_accuracy(skill):
    return stats.norm(skill, np.hypot(0.7, 0.4)).expect(expit)


TEN_SUBJECTS = [(10, (35, 60), 0)]
SMALL_SUITE = [(5, (35, 60), 0), (3, (5, 90), -1), (2, (100, 120), 1)]
#: As unequal as the standard suite: few subjects, many, pairs with few clips, and single clips.
LARGE_SUITE = [*SMALL_SUITE, (15, (190, 240), 1), (21, (8, 20), 0), (300, (1, 1), 0.5)]
slow = pytest.mark.slow


@pytest.mark.parametrize(
    ("study_count", "skills", "datasets", "options"),
    [
        pytest.param(400, [1.5] * 4, SMALL_SUITE, {}, id="unequal datasets"),
        pytest.param(400, [1.5] * 2, TEN_SUBJECTS, {"seeds": 5, "seed_sd": 0.5}, id="seeds"),
        pytest.param(1000, [1.5] * 5, TEN_SUBJECTS, {}, id="one dataset", marks=slow),
        pytest.param(600, [1.5] * 6, LARGE_SUITE, {}, id="clips as units", marks=slow),
        pytest.param(600, [3, 1, 1, 1, 0, 0], LARGE_SUITE, {}, id="some differ", marks=slow),
        pytest.param(
            600, [1.5] * 4, LARGE_SUITE, {"seeds": 3, "seed_sd": 0.5}, id="suite seeds", marks=slow
        ),
    ],
)
def test_family_wise_error_does_not_exceed_alpha(study_count, skills, datasets, options):
    rate = measure_winner_rate(study_count, skills, datasets, **options)
    assert rate <= ALPHA + get_sampling_error(study_count)


def test_better_method_is_usually_detected():
    generator = np.random.default_rng(0)
    studies = (simulate_suite(generator, [2, 1], TEN_SUBJECTS) for _ in range(100))
    assert np.mean([compare_all_pairs(study)[0].verdict == "better" for study in studies]) > 0.8


@pytest.mark.parametrize(
    ("datasets", "skill"),
    [
        pytest.param([(5, (35, 60), 0)], 1, id="five subjects"),
        pytest.param(TEN_SUBJECTS, 2.5, id="ten subjects", marks=slow),
        pytest.param(LARGE_SUITE, 1.5, id="suite", marks=slow),
    ],
)
def test_difference_interval_has_nominal_coverage(datasets, skill):
    generator, study_count = np.random.default_rng(0), 1000
    truth = np.mean(
        [
            compute_true_accuracy(skill + offset) - compute_true_accuracy(skill + offset - 0.6)
            for *_, offset in datasets
        ]
    )
    studies = (
        simulate_suite(generator, [skill, skill - 0.6], datasets) for _ in range(study_count)
    )
    estimates = [compare_all_pairs(study)[0].estimate for study in studies]
    coverage = np.mean([each.low <= truth <= each.high for each in estimates])
    # Differences near the ceiling are skewed, so the coverage can be as low as the manual's 94%.
    assert 0.94 - get_sampling_error(study_count) <= coverage <= 0.985


@pytest.mark.parametrize(("subject_count", "skill"), [(5, 1), (5, 2.5), (10, 1), (10, 2.5)])
def test_accuracy_interval_has_nominal_coverage(subject_count, skill):
    generator, truth, is_covered = np.random.default_rng(0), compute_true_accuracy(skill), []
    for _ in range(1000):
        dataset = simulate_dataset(generator, [skill], subject_count)
        (scores,) = dataset.scores
        jackknife = (scores.sum() - scores) / (1 - dataset.weights)
        estimate = estimate_proportion(scores.sum(), jackknife, np.zeros(1), 47 * subject_count)
        is_covered.append(estimate.low <= truth <= estimate.high)
    assert 0.95 - get_sampling_error(1000) <= np.mean(is_covered) <= 0.985


def test_paired_test_matches_scipy():
    a, b = make_result("a", 0.9, protocol="each"), make_result("b", 0.8, protocol="each", seed=1)
    (difference,) = Leaderboard.from_results([a, b]).differences.values()
    pair = b.compute_accuracies(), a.compute_accuracies()
    exact = stats.permutation_test(pair, lambda x, y: np.mean(x - y), permutation_type="samples")
    assert difference.p == difference.corrected_p == pytest.approx(exact.pvalue)
    interval = stats.ttest_rel(*pair).confidence_interval()
    assert (difference.estimate.low, difference.estimate.high) == pytest.approx(interval)
    assert (difference.wins, difference.losses) == (sum(pair[0] > pair[1]), sum(pair[0] < pair[1]))


@pytest.mark.parametrize("max_chunk_elements", [1, 10**6])
def test_correction_matches_step_down_by_enumeration(monkeypatch, max_chunk_elements):
    monkeypatch.setattr("bench_core.analysis.paired_tests._MAX_CHUNK_ELEMENTS", max_chunk_elements)
    counts = np.random.default_rng(1).uniform(20, 40, (4, 8)) + np.array([[18], [9], [4], [0]])
    differences = compare_all_pairs([make_scores(counts[:, None], np.full(8, 60))])
    gaps = np.array([a - b for a, b in combinations(counts, 2)])
    flipped = np.array(list(product([1, -1], repeat=8)))[:, None] * gaps
    t = np.abs(stats.ttest_1samp(flipped, 0, axis=2).statistic)
    expected, remaining, previous = {}, list(np.argsort(-t[0])), 0
    while remaining:
        previous = max(previous, np.mean(t[:, remaining].max(axis=1) >= t[0, remaining[0]]))
        expected[remaining.pop(0)] = previous
    assert [each.corrected_p for each in differences] == [expected[i] for i in range(6)]


def test_stratified_interval_matches_welch():
    generator = np.random.default_rng(2)
    counts = [generator.uniform(20, 40, (2, 1, size)) for size in (4, 9)]
    test_sets = [make_scores(c, np.full(c.shape[2], 50), str(c.shape)) for c in counts]
    (difference,) = compare_all_pairs(test_sets)
    first, second = ((c[0, 0] - c[1, 0]) / 50 for c in counts)
    interval = stats.ttest_ind(first / 2, -second / 2, equal_var=False).confidence_interval()
    assert (difference.estimate.low, difference.estimate.high) == pytest.approx(interval)


def test_retesting_the_same_subjects_adds_no_evidence():
    def make_deterministic_result(protocol, method, failing_subjects):
        result = make_result(method, protocol=protocol)
        labels = [(clip.label + (clip.subject in failing_subjects)) % 4 for clip in result.clips]
        for split, trial in zip(result.splits, result.outcomes, strict=True):
            trial.predicted[100] = [labels[index] for index in split.test]
        return result

    def compare_methods(protocol):
        runs = [make_deterministic_result(protocol, *run) for run in [("a", []), ("b", ["1", "2"])]]
        (difference,) = Leaderboard.from_results(runs).differences.values()
        return difference.p, difference.estimate.low, difference.estimate.high

    assert compare_methods("all-halves") == pytest.approx(compare_methods("each"))


def test_random_flips_match_the_sign_test_and_are_never_zero():
    def compute_p(win_count):
        wins = np.arange(1200) < win_count
        scores = make_scores(np.array([[wins], [~wins]], dtype=float), np.ones(1200))
        return compare_all_pairs([scores])[0].corrected_p

    assert compute_p(630) == pytest.approx(stats.binomtest(630, 1200).pvalue, abs=0.01)
    assert 0 < compute_p(1200) < 0.001


def test_metrics_match_scikit_learn_with_and_without_each_subject():
    result = make_result(accuracy=0.6)
    result.splits[0].test = result.splits[0].test[5:]  # so that the classes are unbalanced
    result.outcomes[0].predicted[100] = result.outcomes[0].predicted[100][5:]
    frame, counts = result.to_prediction_frame(), PredictionCounts.from_result(result)
    subsets = [frame, *(frame[frame.subject != subject] for subject in counts.subjects)]
    oracles = {
        "accuracy": metrics.accuracy_score,
        "class_accuracy": metrics.balanced_accuracy_score,
        "macro_f1": lambda *columns: metrics.f1_score(*columns, average="macro"),
    }
    for name, oracle in oracles.items():
        values = [counts.compute_metric(name), *counts.compute_jackknife(name)]
        assert values == pytest.approx([oracle(each.label, each.predicted) for each in subsets])


@pytest.mark.parametrize("accuracy", [0.0, 1.0])
def test_extreme_accuracy_has_an_interval(accuracy):
    estimate = (
        Leaderboard.from_results([make_result(accuracy=accuracy)]).rows[0].metrics["accuracy"]
    )
    assert 0 <= estimate.low <= estimate.value <= estimate.high <= 1
    assert estimate.high - estimate.low > 0.05


def test_friedman_p_is_exact_where_chi_squared_is_too_small():
    accuracies = np.array([[3, 2, 1], [3, 2, 1], [3, 1, 2], [3, 1, 2]]) / 4
    assert stats.friedmanchisquare(*accuracies.T).pvalue < ALPHA
    tables = np.array(list(product(permutations([1, 2, 3]), repeat=4)))
    expected_p = np.mean((tables.sum(axis=1) ** 2).sum(axis=1) >= 4**2 + 10**2 + 10**2)
    mean_ranks, p, critical_difference = run_friedman_test(accuracies)
    assert list(mean_ranks) == [1, 2.5, 2.5]
    assert p == pytest.approx(expected_p) == pytest.approx(0.069, abs=0.001)
    assert critical_difference == np.inf


def test_critical_difference_approaches_nemenyi_for_many_datasets():
    _, p, critical_difference = run_friedman_test(np.tile([0.9, 0.8, 0.7, 0.6], (14, 1)))
    assert 0 < p < 0.001
    assert critical_difference == pytest.approx(1.25, abs=0.1)  # Demšar's example


def test_friedman_test_of_two_methods_is_the_sign_test():
    assert run_friedman_test(np.tile([0.9, 0.8], (4, 1)))[1] == pytest.approx(2 / 16)
    assert run_friedman_test(np.ones((3, 3)))[1] == 1


@pytest.mark.parametrize("tied_count", range(9, 15))
def test_sampled_p_is_not_below_the_exact_minimum(tied_count):
    subject_count = tied_count + 5
    correct_counts = np.full((2, 1, subject_count), 5)
    correct_counts[0, 0, tied_count:] += 1
    (difference,) = compare_all_pairs([make_scores(correct_counts, np.full(subject_count, 10))])
    assert (difference.wins, difference.losses) == (5, 0)
    assert 1 / 16 <= difference.p == difference.corrected_p < 0.07
