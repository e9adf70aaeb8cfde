import numpy as np
import pytest

from bench_core.analysis.comparison import Comparison
from bench_core.reporting.animations import SkeletonExcerpt
from bench_core.reporting.html import render_page
from tests.core.reporting.synthetic_results import SPECIAL_NAMES, make_special_study

pytestmark = pytest.mark.browser

#: The text of each visible cell or figure that extends beyond its card or its own box.
FIND_CLIPPED = """() => [...document.querySelectorAll(".card :is(td:not(.plot), th, svg)")]
    .filter((node) => node.checkVisibility())
    .filter((node) => {
        const limit = node.closest(".card").getBoundingClientRect().right;
        const isOverfull = node.scrollWidth > node.clientWidth + 1;
        return isOverfull || node.getBoundingClientRect().right > limit;
    })
    .map((node) => node.textContent)"""


@pytest.fixture(scope="module")
def page_path(tmp_path_factory):
    comparison = Comparison.from_results(make_special_study())
    board = comparison.boards[0]
    positions = np.random.default_rng(0).random((1, 12, 2, 2))
    excerpt = SkeletonExcerpt(positions, ["head", "neck"], [(1, 0)])
    excerpts = {board: {clip.id: excerpt for clip in board.newest_result.clips}}
    path = tmp_path_factory.mktemp("page") / "report.html"
    path.write_text(render_page(comparison, excerpts), encoding="utf-8")
    return path


@pytest.fixture
def tab(browser, page_path):
    """The page, which must load with no console message and no other request."""
    tab, messages, requests = browser.new_page(), [], []
    tab.on("console", lambda message: messages.append(message.text))
    tab.on("pageerror", messages.append)
    tab.on("request", lambda request: requests.append(request.url.partition("#")[0]))
    tab.goto(page_path.as_uri())
    yield tab
    tab.close()
    assert (messages, set(requests)) == ([], {page_path.as_uri()})


def open_view(tab, name):
    tab.locator("nav a", has_text=name).click()


def test_page_opens_on_the_verdict_and_tabs_have_history(tab):
    from playwright.sync_api import expect

    heading = tab.locator("h2:visible").first
    expect(tab.locator(".finding:visible").first).to_contain_text("first overall")
    expect(tab.locator(".finding:visible").first).to_be_in_viewport()
    open_view(tab, "<i>one</i>")
    open_view(tab, "two")
    assert tab.url.endswith("#two-halves")
    tab.reload()
    expect(heading).to_have_text("two, halves")
    expect(tab.locator("nav")).to_be_in_viewport()
    for title in ("<i>one</i>, each", "Overall"):
        tab.go_back()
        expect(heading).to_have_text(title)


def test_tabs_work_in_a_sandboxed_frame(browser, page_path):
    with browser.new_page() as tab:
        tab.set_content('<iframe sandbox="allow-scripts" width="900" height="600"></iframe>')
        content = page_path.read_text(encoding="utf-8")
        tab.locator("iframe").evaluate("(frame, content) => (frame.srcdoc = content)", content)
        frame = tab.frame_locator("iframe")
        open_view(frame, "two")
        assert frame.locator("h2:visible").first.inner_text() == "two, halves"


def test_sorting_keeps_the_plot_in_step(tab):
    open_view(tab, "<i>one</i>")
    assert set(SPECIAL_NAMES) <= set(tab.locator("svg:visible text").all_text_contents())
    assert sorted(tab.locator("table:visible").first.locator(".name").all_inner_texts()) == sorted(
        SPECIAL_NAMES
    )
    table = tab.locator("table:visible").nth(1)
    for is_descending in (True, False):
        table.get_by_role("button", name="Difference").click()
        cells = table.locator("[data-label=Difference]").all_inner_texts()
        values = [float(cell.split()[0].replace("−", "-")) for cell in cells]
        positions = [marker.bounding_box()["x"] for marker in table.locator(".plot b").all()]
        assert values == sorted(values, reverse=is_descending)
        assert positions == sorted(positions, reverse=is_descending)


def test_picker_shows_the_methods_figures_and_animations(tab):
    from playwright.sync_api import expect

    open_view(tab, "<i>one</i>")
    picker = tab.locator("select:visible")
    picker.select_option(index=3)
    name = picker.locator("option:checked").text_content()
    matrix = tab.locator("[aria-label^='Confusion matrix']:visible")
    assert matrix.get_attribute("aria-label") == f"Confusion matrix of {name}"
    assert tab.locator("[aria-label^='Joint weights']:visible").count() == len(SPECIAL_NAMES)
    figure = tab.locator(".animation:visible path").first
    expect(figure).not_to_have_attribute("d", figure.get_attribute("d"))


@pytest.mark.parametrize("width", [390, 768])
def test_nothing_is_cut_off_on_a_narrow_screen(tab, width):
    tab.set_viewport_size({"width": width, "height": 740})
    for name in ("Overall", "<i>one</i>", "two"):
        open_view(tab, name)
        assert tab.evaluate("document.documentElement.scrollWidth") == width
        assert tab.evaluate(FIND_CLIPPED) == []


def test_figures_follow_dark_mode(tab):
    tab.emulate_media(color_scheme="dark")
    fill = tab.locator("svg:visible rect").first.evaluate("r => getComputedStyle(r).fill")
    card = tab.locator(".card:visible").first.evaluate("c => getComputedStyle(c).backgroundColor")
    assert fill == card != "rgb(255, 255, 255)"
