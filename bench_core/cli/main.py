"""The `actionbench` command."""

import atexit
import gc
import sys

import typer

from bench_core.cli import (
    cache,
    compare,
    data,
    fuse,
    import_,
    list_,
    plugin,
    precompute,
    predict,
    report,
    run,
    show,
    train,
    ui,
)
from bench_core.cli.command import SelectingCommand
from bench_core.errors import InputError

app = typer.Typer(
    help="Compare action-recognition methods on depth and skeleton video.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,  # Rich alone would double the time that --help takes
    pretty_exceptions_enable=False,
)
app.command("run", cls=SelectingCommand)(run.handle_run)
app.command("compare", cls=SelectingCommand)(compare.handle_compare)
app.command("report", cls=SelectingCommand)(report.handle_report)
app.command("ui", cls=SelectingCommand)(ui.handle_ui)
app.command("list")(list_.handle_list)
app.command("show")(show.handle_show)
app.command("import", cls=SelectingCommand)(import_.handle_import)
app.command("fuse", cls=SelectingCommand)(fuse.handle_fuse)
app.command("precompute", cls=SelectingCommand)(precompute.handle_precompute)
app.command("train", cls=SelectingCommand)(train.handle_train)
app.command("predict", cls=SelectingCommand)(predict.handle_predict)
app.add_typer(data.command, name="data")
app.add_typer(plugin.command, name="plugin")
app.command("cache")(cache.handle_cache)


def main(arguments: list[str] | None = None) -> None:
    """Run a command, by default that of `sys.argv`, and raise `SystemExit` with its status."""
    if arguments is None:
        # Imports create a million objects, none of them garbage: collect rarely, and not at exit.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    # A pipe may default to a code page that cannot encode the tables' symbols or a user's names.
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        app(arguments, prog_name="actionbench")
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:  # a full disk, or a read-only directory
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
