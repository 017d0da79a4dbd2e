"""Pages are opened in headless Chromium, with no network, where it is installed."""

import base64
import io
import shutil
from dataclasses import replace
from pathlib import Path

import machined_parts as made
import numpy as np
import pytest
from known_maps import exact_map, placed, remeshed, textured
from PIL import Image
from selenium import webdriver
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

import homolog
from homolog.cli.summary import Record, Summary
from homolog.geometry.sampling import face_areas
from homolog.report import comparison_section, match_section, registration_section, write_report
from homolog.report.content import Layer, Listing, Section, View
from homolog.report.preview import MOST_VERTICES, simplified

ODD = "</script><img src=x onerror=alert(1)> $x$ & 鼻"
CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
DRIVER = shutil.which("chromedriver")


@pytest.fixture
def browser(tmp_path):
    if not (CHROMIUM and DRIVER):
        pytest.skip("needs Chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    for flag in ("headless", "no-sandbox", "disable-gpu", "window-size=1000,700"):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    options.add_argument(f"--user-data-dir={tmp_path / 'profile'}")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    options.add_experimental_option("prefs", {"download.default_directory": str(tmp_path)})
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as driver:
        yield driver


@pytest.fixture(scope="module")
def sections():
    source = replace(textured(), files=(Path("scan.obj"),))
    target = remeshed(source)
    pose = homolog.register(source, (placed(source.vertices), source.faces), method="classical")
    fit = exact_map(source, target, "ambiguous")
    marks = homolog.Landmarks([ODD, "b"], source.vertices[:2])
    records = [
        Record(name, {"verdict": "good", "reason": "It fits."}, {"overlap": overlap})
        for name, overlap in (("a.ply", 0.5), (ODD, 1e-5), ("c.ply", 0.25))
    ]
    records.append(Record("d.ply", {"verdict": "broken", "reason": ODD}))
    return [
        registration_section(pose, source.vertices, target, title=ODD),
        match_section(fit, landmarks=(marks, homolog.transfer_landmarks(fit, marks))),
        Summary("in", Path("summary.csv"), records, 0).section(),
    ]


def picture_of(canvas):
    address = canvas.parent.execute_script("return arguments[0].toDataURL()", canvas)
    return Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2])))


def colourful_share(image):
    return np.mean(np.ptp(np.asarray(image.convert("RGB")).astype(int), axis=2) > 40)


@pytest.mark.slow
def test_a_page_draws_turns_sorts_and_keeps_names_as_text(sections, browser, tmp_path):
    def find(query):
        return browser.find_elements("css selector", query)

    pose, fit, folder = sections
    browser.get(
        write_report(tmp_path / "a.html", pose, replace(fit, listing=None), folder).as_uri()
    )
    assert [e.text for e in find("header p, h1")[:4]] == [
        pose.verdict,
        pose.reason,
        ODD,
        "ambiguous",
    ]
    assert not find("img")
    canvases = find("canvas")
    pictures = [picture_of(canvas) for canvas in canvases]
    assert len(pictures) == 9
    for shown in pictures:
        assert colourful_share(shown.crop((0, 0, shown.width, shown.height - 80))) > 0.002

    webdriver.ActionChains(browser, 1).drag_and_drop_by_offset(canvases[1], 60, 20).perform()
    WebDriverWait(browser, 30).until(lambda _: picture_of(canvases[2]) != pictures[2])
    assert picture_of(canvases[0]) == pictures[0]
    find("figcaption button")[1].click()
    WebDriverWait(browser, 30).until(lambda _: (tmp_path / "After.png").exists())

    for order in ([ODD, "c.ply", "a.ply", "d.ply"], ["a.ply", "c.ply", ODD, "d.ply"]):
        find("th button")[3].click()
        assert [cell.text for cell in find("td:first-child")] == order
    assert browser.get_log("browser") == []


@pytest.mark.slow
def test_an_inspection_s_range_can_be_set_and_a_rival_shown(browser, tmp_path):
    rng = np.random.default_rng(0)
    part = made.hub(rng, 24)
    scan = made.dented(made.scanned(part, rng, count=3000), rng, 0.6, 12)[0].points
    model = made.mesh_of(part)
    found = homolog.compare(scan, model, tolerance=0.15, aligned=True, unit=ODD[:20])
    turn = np.diag([1.0, -1, -1, 1])
    pose = homolog.Registration(
        np.eye(4),
        1,
        0,
        np.eye(6),
        (turn,),
        np.empty((0, 6)),
        0.5,
        1,
        verdict="ambiguous",
        reason="",
    )
    both = comparison_section(found, scan, model), registration_section(pose, scan, model)
    browser.get(write_report(tmp_path / "a.html", *both).as_uri())
    assert browser.find_element("css selector", ".verdict").text == "fail"
    canvases = browser.find_elements("css selector", "canvas")
    before = [picture_of(canvas) for canvas in canvases]
    _, green, blue = np.asarray(before[0].convert("RGB"), int)[:-100].T
    assert np.mean(green > blue + 30) > 20 * np.mean(blue > green + 30) > 0.01
    browser.find_element("name", "low").send_keys(Keys.CONTROL, "a", Keys.NULL, "-5")
    Select(browser.find_element("name", "show")).select_by_value("rival 1")
    for number in (0, 1, 5):
        WebDriverWait(browser, 30).until(lambda _, n=number: picture_of(canvases[n]) != before[n])
    assert browser.get_log("browser") == []


@pytest.mark.slow
def test_a_picture_shows_every_panel(sections, tmp_path):
    with Image.open(write_report(tmp_path / "a.png", *sections[:2])) as picture:
        width, height = picture.width / 4, picture.height / 2
        for row, column in np.ndindex(2, 4):
            corners = (
                column * width,
                (row + 0.2) * height,
                (column + 1) * width,
                (row + 0.85) * height,
            )
            assert colourful_share(picture.crop(corners)) > 0.004


def sheet(side):
    points = np.mgrid[:side, :side, :1].reshape(3, -1).T / side
    corner = np.arange(side * (side - 1)).reshape(-1, side)[:, :-1].ravel()
    squares = corner[:, None] + np.array([0, side, side + 1, 0, side + 1, 1])
    return points, squares.reshape(-1, 3)


def test_a_large_mesh_is_drawn_whole_with_few_vertices():
    points, faces = sheet(300)
    kept, few = simplified(points, faces)
    assert MOST_VERTICES / 2 < len(kept) <= MOST_VERTICES
    assert face_areas(points[kept], few).sum() == pytest.approx(1, abs=0.03)


@pytest.mark.slow
def test_a_page_stays_under_15_mb(tmp_path):
    points, faces = sheet(200)
    rng = np.random.default_rng(0)
    # No two layers share an array.
    layers = [Layer(points + n / 99, rng.permutation(faces), rng.random(200**2)) for n in range(12)]
    section = Section("many", "good", "", panels=[View("", [layer]) for layer in layers])
    section.listing = Listing(["file"], [["<" * 10_000]] * 100_000)
    assert write_report(tmp_path / "a.html", section).stat().st_size < 15e6
