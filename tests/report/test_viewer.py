"""What any page can do, tried on plain shapes and judged by what is drawn."""

import base64
import shutil
import subprocess

import numpy as np
import pytest
from pebbles import sphere
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.support.select import Select

from homolog.report.content import (
    Control,
    Layer,
    Listing,
    Marks,
    PageLink,
    Scale,
    Scatter,
    Section,
    View,
)
from homolog.report.sections import histogram

pytestmark = pytest.mark.slow

ODD = "</script><img src=x onerror=alert(1)> $x$ & 鼻"
RED, GREEN, BLUE = "#ff0000", "#00ff00", "#0000ff"
BANDED = (BLUE, "#00ffff", GREEN, "#ffff00", RED)
WAYS, FACES = sphere(600)


def balls():
    """Three balls, and a mark on the far side of the first."""
    places = {ODD: (RED, -0.6, 0), "green": (GREEN, 0.6, 0), "blue": (BLUE, 0, 0.6)}
    layers = [Layer(0.3 * WAYS + (x, y, 0), FACES, c, name) for name, (c, x, y) in places.items()]
    marks = Marks(["far"], np.array([[-0.6, 0, -0.3]]), ["depth 2"])
    listing = Listing(["name", "size"], [["green", 10], [ODD, 2], ["far", None], ["blue", 1e-5]])
    return Section(ODD, "good", ODD, {}, [View("Balls", layers, marks=marks)], [listing])


def test_things_are_named_as_text_and_linked_to_their_rows(page):
    page.open(balls())
    assert not page.all("img") and page.all("h1")[0].text == ODD
    assert page.reading(0, page.where(0, RED).mean(axis=0)) == ODD
    assert page.reading(0, (5, 400)) == ""
    page.point(0, page.where(0, GREEN).mean(axis=0)).click().perform()
    assert [row.text for row in page.all("tr[aria-current=true]")] == ["green 10"]
    assert len(page.where(0, GREEN)) > 5000 > 200 > len(page.where(0, RED))

    page.saying("tr", "far").click()
    assert page.reading(0, page.ring(0)) == "far, depth 2"
    assert page.where(0, RED)[:, 0].mean() > page.where(0, GREEN)[:, 0].mean()  # from behind
    ActionChains(page.driver, 1).move_to_element(page.all("h1")[0]).perform()
    assert page.all(".reading")[0].text == ""

    for order in (["blue", ODD, "green", "far"], ["green", ODD, "blue", "far"]):
        page.all("th button")[1].click()
        assert [cell.text for cell in page.all("td:first-child")] == order
    page.all(".save")[0].click()
    page.until((page.driver.downloads / "Balls.png").exists)


def test_choosing_a_part_in_the_legend_turns_it_into_view(page):
    part, colors = (WAYS[:, 2] < -0.8).astype(int), {"front": GREEN, "back": RED}
    paint = np.array([[0, 255, 0], [255, 0, 0]])[part]
    ball = Layer(0.8 * WAYS, FACES, paint, parts=list(colors), extras={"part": part})
    page.open(Section("ball", "good", "", {}, [View("Ball", [ball], groups=colors)]))
    assert not len(page.where(0, RED))
    page.saying(".legend button", "back").click()
    assert page.reading(0, page.where(0, RED).mean(axis=0)) == "back"


def test_a_layer_can_be_hidden_or_shown_alone(page):
    def drawn():
        return np.count_nonzero(page.picture(0).min(axis=2) < 230)

    page.open(balls())
    whole = drawn()
    page.all("[data-layer]")[0].click()
    page.until(lambda: drawn() == pytest.approx(2 / 3 * whole, rel=0.1))
    page.saying(".legend button", "blue").click()
    page.all("[name=alone]")[0].click()
    page.until(lambda: drawn() == pytest.approx(whole / 3, rel=0.15))
    assert len(page.where(0, BLUE)) > 5000


def test_keys_turn_and_the_wheel_zooms_to_the_pointer(page):
    page.open(balls())
    canvas, start, size = (
        page.all("canvas")[0],
        page.where(0, GREEN).mean(0),
        len(page.where(0, GREEN)),
    )
    canvas.send_keys(*[Keys.ARROW_RIGHT] * 12)
    page.until(lambda: page.where(0, GREEN)[:, 0].mean() < page.where(0, RED)[:, 0].mean())
    assert canvas.value_of_css_property("outline-style") == "solid"
    canvas.send_keys("0")
    offset = np.round(start - np.array([canvas.rect["width"], canvas.rect["height"]]) / 2)
    origin = ScrollOrigin.from_element(canvas, *map(int, offset))
    ActionChains(page.driver, 1).scroll_from_origin(origin, 0, -300).perform()
    page.until(lambda: len(page.where(0, GREEN)) > 2 * size)
    assert page.where(0, GREEN).mean(axis=0) == pytest.approx(start, abs=4)


def test_fingers_turn_and_pinch_but_scrolling_tilts_nothing(page):
    page.open(balls())
    before, size = page.picture(0), len(page.where(0, BLUE))
    page.touch(0, *([(300 + k, 300 - 25 * k)] for k in range(6)))
    page.touch(0, *([(470 - 8 * k, 90), (490 + 8 * k, 90)] for k in range(2)))
    page.until(lambda: len(page.where(0, BLUE)) > 2 * size)
    page.touch(0, *([(462 + 8 * k, 90), (498 - 8 * k, 90)] for k in range(2)))
    page.until(lambda: np.mean(np.abs(page.picture(0) - before) > 60) < 0.002)
    page.touch(0, *([(300 + 25 * k, 300)] for k in range(6)))
    page.changed(0, before)


def test_a_range_within_the_tolerance_never_paints_a_fault_green(page):
    values, scale = np.where(WAYS[:, 2] > 0.9, 0.4, 0.01), Scale(-0.5, 0.5, BANDED, (-0.15, 0.15))
    limits = [Control("low", "From", "number", -0.5), Control("high", "to", "number", 0.5)]
    view = View("", [Layer(WAYS, FACES, values)], scale, controls=limits, script="range")
    bars = histogram("", values, scale)
    bars.quantiles = np.sort(values)
    page.open(Section("", "good", "", {}, [view, bars]))
    for field, text in zip(page.all("[type=number]"), ("-0.1", "0.1"), strict=True):
        field.send_keys(Keys.CONTROL, "a", Keys.NULL, text)
    page.until(lambda: np.count_nonzero(page.where(0, RED)[:, 1] < 400) > 10_000)
    assert (page.where(0, RED)[:, 1] > 400).any() and (page.where(0, BLUE)[:, 1] > 400).any()
    assert (
        page.all(".remark")[1].text
        == f"{100 * np.mean(values > 0.1):.3g}% lie outside the range that is shown"
    )
    assert page.reading(0, (230, 200)) == "0.4"


def test_after_going_back_the_controls_say_what_is_drawn(page):
    values = np.random.default_rng(0).normal(size=(9, 3))
    groups = [f"a group with the long name {k}" for k in range(9)]
    scatter = Scatter(
        "", ["PC1", "PC2", "PC3"], values, list("abcdefghi"), groups, np.zeros(9, bool)
    )
    link = Listing(["file"], [[PageLink("next", page.folder / "sub folder" / "#b.html")]])
    (page.folder / "sub folder").mkdir()
    (page.folder / "sub folder" / "#b.html").write_text("<title>next</title>")
    page.open(Section("", "good", "", {}, [scatter, balls().panels[0]], [link]))
    assert [entry.text for entry in page.all(".legend button")[:9]] == groups
    first = page.picture(0)
    Select(page.all("select")[0]).select_by_index(2)
    page.changed(0, first)
    page.all("a")[0].click()
    assert page.driver.title == "next"
    page.driver.back()
    is_first = np.array_equal(page.picture(0), first)
    assert Select(page.all("select")[0]).first_selected_option.text == (
        "PC1" if is_first else "PC3"
    )


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs Poppler")
def test_a_dark_page_prints_light_and_a_wide_table_fits_on_a4(page):
    section, bars = balls(), histogram("", np.zeros(1), Scale(1, 2, (RED, BLUE)))
    section.panels.append(bars)
    columns = [f"column_{n}" for n in range(14)]
    section.listings = [Listing(columns, [["long_name_" * 6, *[123456.789] * 12, "end"]])]
    dark = {"features": [{"name": "prefers-color-scheme", "value": "dark"}]}
    page.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", dark)
    try:
        page.open(section)
        assert np.count_nonzero(page.picture(1).max(axis=2) < 55) == 0
        page.driver.execute_script("dispatchEvent(new Event('beforeprint'))")
        assert np.count_nonzero(page.picture(1).max(axis=2) < 55) > 20
        page.reading(0, page.where(0, BLUE).mean(axis=0))
        paper = {"paperWidth": 8.27, "paperHeight": 11.69}
        pdf = base64.b64decode(page.driver.execute_cdp_cmd("Page.printToPDF", paper)["data"])
    finally:
        page.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": []})
    words = subprocess.check_output(["pdftotext", "-", "-"], input=pdf).decode().split()
    assert "end" in words and words.count("blue") == 1
