import re

import pytest

from bench_core.reporting.artifacts import build_run_artifacts
from bench_core.results import SearchCandidate
from bench_core.storage.workspace import Workspace
from bench_core.tracking import Tracker
from tests.core.reporting.synthetic_results import SPECIAL_NAMES, make_result

pytestmark = [pytest.mark.browser, pytest.mark.slow]
expect = pytest.importorskip("playwright.sync_api").expect

METHOD = "<b>x</b>"


@pytest.fixture(scope="module")
def links(tmp_path_factory, start_ui):
    """The link to all runs, and then each experiment's."""
    workspace = Workspace(tmp_path_factory.mktemp("ui"))
    for dataset, protocol in (("first", "halves"), ("second/set", "each")):
        result = make_result(
            METHOD, 1, classes=SPECIAL_NAMES, early=True, dataset=dataset, protocol=protocol
        )
        for trial in result.outcomes:
            trial.chosen = {"ridge.alpha": 10}
            trial.search = [
                SearchCandidate(stage=0, values={"ridge.alpha": alpha}, score=score)
                for alpha, score in ((1, 0.625), (10, 0.875))
            ]
        Tracker(workspace).log_result(result, build_run_artifacts(result))
    with start_ui(workspace) as (process, link):
        yield [link, *(process.stdout.readline().split()[-1] for _ in range(2))]


@pytest.fixture
def page(browser):
    expect.set_options(timeout=60_000)
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    page.set_default_timeout(60_000)
    # MLflow's own page must not reach beyond its server during a test.
    page.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), lambda route: route.abort())
    yield page
    page.close()


def expect_columns(page, *cells):
    for name in ("Dataset", "protocol", "accuracy"):
        expect(page.get_by_role("columnheader", name=name).first).to_be_in_viewport()
    for text in cells:
        expect(page.get_by_role("gridcell", name=text).first).to_be_in_viewport()


def test_table_of_all_datasets_keeps_its_columns_after_back_and_reload(page, links):
    cells = (METHOD, "first (", "second/set (", "halves", "each")
    page.goto(links[0])
    expect_columns(page, *cells)
    page.get_by_role("link", name=METHOD, exact=True).first.click()
    expect(page.get_by_role("tab", name="Artifacts")).to_be_visible()
    page.go_back()
    expect_columns(page, *cells)
    page.reload()
    expect_columns(page, *cells)
    page.get_by_role("link", name="Comparison report").click()
    expect(page.get_by_role("link", name="second/set")).to_be_visible()


def test_every_experiment_opens_on_its_runs_under_its_whole_name(page, links):
    page.goto(links[1])
    expect_columns(page, "halves")
    page.goto(links[2].partition("#")[0] + "#/experiments")  # without the link's query
    page.get_by_role("link", name="second∕set | each").click()
    expect_columns(page, "each")
    expect(page.get_by_role("link", name="second∕set | each", exact=True).last).to_be_visible()


def test_artifacts_preview_full_length_predictions_and_the_search(page, links):
    page.goto(links[1])
    page.get_by_role("link", name=METHOD, exact=True).click()
    page.get_by_role("tab", name="Artifacts").click()
    page.get_by_text("predictions.csv", exact=True).first.click()
    first_row = page.get_by_role("row").filter(has_text="clip24").first
    expect(first_row).to_have_text(re.compile(f"^clip24({re.escape(SPECIAL_NAMES[0])}){{2}}.*100$"))
    for name in ("confusion.svg", "early.svg", "search.svg"):
        page.get_by_text("search.csv", exact=True).first.click()
        expect(page.get_by_text("0.875", exact=True)).to_be_visible()
        page.get_by_text(name, exact=True).first.click()
        image = page.locator("img[src^='blob:']").first
        expect(image).to_be_visible()
        expect(image).not_to_have_js_property("naturalWidth", 0)
