"""Everything that a set of runs shows: leaderboards, the overall comparison, ranks and failures."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from bench_core.analysis.comparable_runs import (
    find_current_failures,
    find_group_mismatch,
    group_comparable_runs,
)
from bench_core.analysis.conditions import list_conditions
from bench_core.analysis.config_diff import get_base_name
from bench_core.analysis.leaderboard import Leaderboard, Published
from bench_core.analysis.overall import OverallComparison
from bench_core.analysis.ranks import Ranking
from bench_core.errors import InputError, format_unknown_name
from bench_core.results import Result


@dataclass(frozen=True)
class Comparison:
    """The leaderboards of a set of runs, and the runs that are on none."""

    boards: list[Leaderboard]
    failed_runs: list[Result]
    #: The number of local runs that a newer one with the same options replaced.
    replaced_count: int
    baseline: str | None = None
    #: The runs that were not tested under the selected condition.
    untested_runs: Sequence[Result] = ()

    @classmethod
    def from_results(
        cls,
        results: Sequence[Result],
        published: Sequence[Published] = (),
        baseline: str | None = None,
    ) -> Comparison:
        """Group `results` into leaderboards.

        Raises
        ------
        InputError
            If `baseline` has no finished run.
        """
        groups = group_comparable_runs(results)
        boards = [Leaderboard.from_results(group, published, baseline) for group in groups]
        _distinguish_boards(boards)
        _check_baseline(boards, baseline)
        failed_runs = find_current_failures(results)
        local_count = sum(not result.precomputed for result in results)
        current_runs = [*failed_runs, *(run for group in groups for run in group)]
        # A run without depth may be in several groups.
        current_ids = {run.run_id or id(run) for run in current_runs if not run.precomputed}
        replaced_count = local_count - len(current_ids)
        return cls(boards, failed_runs, replaced_count, baseline)

    def select_condition(self, condition: str) -> Comparison:
        """Return the comparison under a test `condition`; see `analysis.conditions`.

        Raises
        ------
        InputError
            If no run, or no run of the baseline, was tested under `condition`.
        """
        results = [result for board in self.boards for result in board.results]
        boards = [each for board in self.boards if (each := board.select_condition(condition))]
        if not boards:
            names = {name for result in results for name in list_conditions(result)}
            raise InputError(
                f"{format_unknown_name('condition', condition, names)} `actionbench run` tests "
                "conditions with --robustness, --learning-curve and --early."
            )
        _check_baseline(boards, self.baseline)
        untested_runs = [run for run in results if condition not in list_conditions(run)]
        return Comparison(
            boards, self.failed_runs, self.replaced_count, self.baseline, untested_runs
        )

    @cached_property
    def overall(self) -> OverallComparison:
        """The comparison over all datasets. It needs a finished run."""
        if not self.boards:
            raise InputError("every selected run failed, so there is nothing to compare overall")
        return OverallComparison(self.boards, self.baseline)

    @cached_property
    def ranking(self) -> Ranking | None:
        """The ranks across datasets, if two methods share two datasets."""
        return Ranking.from_overall(OverallComparison(self.boards)) if self.boards[1:] else None


def _check_baseline(boards: Sequence[Leaderboard], baseline: str | None) -> None:
    references = [board.reference for board in boards]
    if baseline is not None and not any(references):
        labels = {row.label for board in boards for row in board.rows}
        raise InputError(format_unknown_name("baseline", baseline, labels))


def _distinguish_boards(boards: Sequence[Leaderboard]) -> None:
    """Number the boards with equal names, and record how those with equal base names differ."""
    by_name, by_base_name = defaultdict(list), defaultdict(list)
    for board in boards:
        by_name[board.dataset, board.protocol, board.synthetic].append(board)
        by_base_name[get_base_name(board.dataset), get_base_name(board.protocol)].append(board)
    for group in by_name.values():
        for number, board in enumerate(group, 1):
            board.group_number = number if len(group) > 1 else 0
    for group in by_base_name.values():
        for board in group if len(group) > 1 else ():
            other = group[1] if board is group[0] else group[0]
            board.mismatch = other, find_group_mismatch(board.results, other.results)
