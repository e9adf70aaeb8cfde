"""`ui`: links to the runs in MLflow, and serves the UI unless a tracking server already does."""

import logging
from collections.abc import Callable, Mapping
from pathlib import Path

from bench_core.errors import redact_credentials
from bench_core.storage.workspace import Workspace
from bench_core.tracking import Tracker, experiments, server
from bench_core.tracking.upgrade import upgrade_experiments
from bench_core.tracking.views import format_runs_route

logger = logging.getLogger(__name__)


def browse_runs(
    dataset: str | None,
    protocol: str | None,
    port: int | None,
    registry: Path | None,
    workspace: Workspace,
    show_links: Callable[[str, Mapping[str, str]], None],
) -> None:
    """Call `show_links`, and then serve the UI on `port` until interrupted.

    `show_links` receives the URL of one table with the runs of every matching experiment, and
    further URLs by title. With an HTTP tracking server, they lead there and nothing is served.
    """
    tracker = Tracker(workspace)
    if tracker.server_uri and tracker.server_uri.startswith(("http://", "https://")):
        base_url = redact_credentials(tracker.server_uri).rstrip("/")
        show_links(*_build_links(tracker, base_url, dataset, protocol, use_saved_view=True))
        logger.info('Click "Override saved view" once to keep the columns after a reload.')
        return

    def render_report() -> str:
        from bench_core.config import load_registry
        from bench_core.reporting.html import render_page
        from bench_core.workflows.compare import Selection, load_comparison

        return render_page(load_comparison(Selection(), load_registry(registry), workspace))

    with server.open_listener(port) as listener:
        tracker.discard_abandoned_runs()
        if not tracker.server_uri:
            upgrade_experiments(tracker)
        base_url = f"http://{server.HOST}:{listener.getsockname()[1]}"
        main_url, urls = _build_links(tracker, base_url, dataset, protocol, use_saved_view=False)
        serve = server.create_server(tracker, render_report)
        show_links(main_url, urls | {"Comparison report": f"{base_url}/{server.REPORT_PATH}"})
        logger.info("Press Ctrl-C to stop.")
        serve(listener)


def _build_links(
    tracker: Tracker, base_url: str, dataset: str | None, protocol: str | None, use_saved_view: bool
) -> tuple[str, dict[str, str]]:
    def format_url(*experiment_ids: str) -> str:
        return f"{base_url}/{format_runs_route(experiment_ids, use_saved_view=use_saved_view)}"

    matching = experiments.find_experiments(tracker.catalog, dataset, protocol)
    if not matching:
        logger.info(
            "No runs match."
            if dataset or protocol
            else "There are no runs yet; try `actionbench run quickstart`."
        )
    urls = {each.name: format_url(each.experiment_id) for each in matching}
    return format_url(*(each.experiment_id for each in matching)), dict(sorted(urls.items()))
