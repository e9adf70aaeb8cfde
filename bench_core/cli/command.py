"""The class of the commands that select a dataset, a protocol or a method."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand

from bench_core.errors import InputError

#: A user may expect these to accumulate, and would then miss results without noticing.
_SELECTING_OPTIONS = {"--data", "--dataset", "--method", "--protocol"}


class SelectingCommand(TyperCommand):
    """Refuses a repeat of an option that selects one value, where Typer would keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, occurrences = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(occurrences).items():
            if count > 1 and not option.multiple and option.opts[0] in _SELECTING_OPTIONS:
                raise InputError(
                    f"{ctx.command_path} takes {option.opts[0]} once, got it {count} times; "
                    "run the command for each value"
                )
        return super().parse_args(ctx, args)
