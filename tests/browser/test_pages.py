import functools
import html
import re
import sys
from pathlib import Path
from urllib.parse import unquote, urldefrag

import pytest
from playwright.sync_api import expect

FAINT_TEXT = (Path(__file__).parent / "contrast.js").read_text()
BAD_PICTURES = "[...document.images].filter(i => !i.alt.trim() || !i.naturalWidth).map(i => i.src)"
CLIPPED_TABLES = """[...document.querySelectorAll(".pst-scrollable-table-container")]
    .filter(box => box.scrollWidth > box.clientWidth + 1).map(box => box.innerText.slice(0, 60))"""


@functools.cache
def anchors(path):
    return {html.unescape(anchor) for anchor in re.findall(r'\bid="([^"]+)"', path.read_text())}


def test_a_page_is_whole_and_readable(page, problems, site, site_folder, name):
    for scheme, width in (("light", 1280), ("dark", 390)):
        page.emulate_media(color_scheme=scheme)
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(site + name)
        expect(page.locator("html")).to_have_attribute("data-theme", scheme)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate(FAINT_TEXT) == []
        assert width == 390 or page.evaluate(CLIPPED_TABLES) == []
    assert page.evaluate(BAD_PICTURES) == []
    assert problems == []

    for link in set(page.evaluate("[...document.links].map(link => link.href)")):
        if link.startswith(site):
            address, anchor = urldefrag(link)
            target = site_folder / unquote(address.removeprefix(site).partition("?")[0])
            assert target.is_file(), link
            assert not anchor or unquote(anchor) in anchors(target), link

    text = page.locator("main").text_content()
    for folder in (site_folder.parents[1], Path(sys.prefix).parent, Path.home(), "/tmp"):
        assert f"{folder}/" not in text
    for output in page.locator(".cell:not(.tag_shows-warning) .cell_output").all_text_contents():
        assert not re.search(r"\w+Warning:", output)


def test_search_finds_a_callback(page, site):
    page.goto(site + "search.html?q=inferShape")
    expect(page.locator("#search-results")).to_contain_text("A custom operator library", timeout=20_000)


@pytest.mark.parametrize(
    ("address", "start", "copied"),
    [
        (
            "tutorials/custom_operator_library.html",
            "$ make",
            "make libgemm_lib.so\nopsmith inspect libgemm_lib.so",
        ),
        (
            "docs/reference/python_api.html",
            ">>> mx.nd.array(np.arange(3))",
            "mx.nd.array(np.arange(3)).dtype",
        ),
    ],
)
def test_a_copy_button_leaves_out_prompts_and_output(page, site, address, start, copied):
    page.goto(site + address)
    block = page.locator("div.highlight", has_text=start).first
    block.hover()
    block.locator("button.copybtn").click()
    assert page.evaluate("navigator.clipboard.readText()").strip() == copied


def test_a_cpp_cell_is_highlighted_as_cpp(page, site):
    page.goto(site + "tutorials/first_operator.html")
    cell = page.locator(".cell_input", has_text="%%opsmith").first
    keyword = cell.locator("span.k", has_text="auto").first  # not a keyword in Python
    colour = "element => getComputedStyle(element).color"
    assert keyword.evaluate(colour) != cell.locator("pre").evaluate(colour)


def test_a_listing_leads_to_its_place_in_the_file(page, site):
    page.goto(site + "tutorials/custom_operator_library.html")
    page.locator("#which-shapes-infershape .origin a").click()
    expect(page.locator(":target")).to_contain_text("MXReturnValue inferShape(")
    expect(page.locator(":target")).to_be_in_viewport()


def test_a_formula_is_typeset(page, site):
    page.goto(site + "tutorials/first_operator.html")
    above, below = (part.bounding_box() for part in page.locator("mfrac").first.locator("> *").all())
    assert above["y"] + above["height"] <= below["y"]


def test_a_plot_keeps_its_white_paper_in_the_dark(page, site):
    page.emulate_media(color_scheme="dark")
    page.goto(site + "tutorials/make_it_fast.html")
    expect(page.locator(".cell_output img").first).to_have_css("background-color", "rgb(255, 255, 255)")
