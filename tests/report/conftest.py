"""Pages are opened in headless Chromium, with no network, where it is installed."""

import base64
import io
import os
import shutil

import numpy as np
import pytest
from PIL import Image
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

from homolog.report import write_report

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
DRIVER = shutil.which("chromedriver")
FLAGS = "headless disable-gpu disable-quic disable-background-networking window-size=1000,1300"


@pytest.fixture(scope="session")
def driver(tmp_path_factory):
    if not (CHROMIUM and DRIVER):
        pytest.skip("needs Chromium and chromedriver")
    folder, options = tmp_path_factory.mktemp("browser"), webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in (*FLAGS.split(), *["no-sandbox"] * as_root, f"user-data-dir={folder / 'profile'}"):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    options.add_argument("--disable-features=BackForwardCache")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    options.add_experimental_option("prefs", {"download.default_directory": str(folder)})
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as opened:
        opened.downloads = folder
        yield opened


class Page:
    """A reader's hands and eyes."""

    def __init__(self, driver, folder):
        self.driver, self.folder = driver, folder

    def open(self, *sections):
        self.driver.get(write_report(self.folder / "a.html", *sections).as_uri())

    def all(self, query):
        return self.driver.find_elements("css selector", query)

    def saying(self, query, text):
        return next(element for element in self.all(query) if element.text.startswith(text))

    def picture(self, number):
        """What that canvas shows, on white, with a pixel for each of the page's."""
        canvas = self.all("canvas")[number]
        address = self.driver.execute_script("return arguments[0].toDataURL()", canvas)
        drawn = Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2])))
        flat = Image.alpha_composite(Image.new("RGBA", drawn.size, "white"), drawn.convert("RGBA"))
        size = round(canvas.rect["width"]), round(canvas.rect["height"])
        return np.asarray(flat.convert("RGB").resize(size, Image.Resampling.NEAREST), int)

    def where(self, number, color):
        """(k, 2) the places, across and down, that have this hue, however they are lit."""
        pixels, wanted = self.picture(number), np.frombuffer(bytes.fromhex(color[1:]), np.uint8)
        hues = pixels / pixels.max(axis=2, keepdims=True).clip(1)
        return np.argwhere(np.abs(hues - wanted / wanted.max()).max(axis=2) < 0.06)[:, ::-1]

    def ring(self, number):
        """The middle of the ring that marks what is chosen."""
        return self.where(number, "#e5007e").mean(axis=0)

    def point(self, number, place):
        canvas = self.all("canvas")[number]
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", canvas)
        offset = np.round(place - np.array([canvas.rect["width"], canvas.rect["height"]]) / 2)
        return webdriver.ActionChains(self.driver, 1).move_to_element_with_offset(canvas, *offset)

    def reading(self, number, place):
        self.point(number, place).perform()
        return self.all(".reading")[number].text

    def until(self, condition):
        WebDriverWait(self.driver, 30, 0.05).until(lambda _: condition())

    def changed(self, number, before):
        self.until(lambda: np.mean(np.abs(self.picture(number) - before) > 60) > 0.003)

    def touch(self, number, *frames):
        """Each frame has the places of the fingers that are down."""
        self.point(number, np.zeros(2) + 50)
        script = "const { left, top } = arguments[0].getBoundingClientRect(); return [left, top]"
        corner = self.driver.execute_script(script, self.all("canvas")[number])
        kinds = "touchStart", *["touchMove"] * (len(frames) - 1), "touchEnd"
        for kind, places in zip(kinds, (*frames, ()), strict=True):
            points = [{"x": corner[0] + x, "y": corner[1] + y} for x, y in places]
            event = {"type": kind, "touchPoints": [p | {"id": n} for n, p in enumerate(points)]}
            self.driver.execute_cdp_cmd("Input.dispatchTouchEvent", event)


@pytest.fixture
def page(driver, tmp_path):
    yield Page(driver, tmp_path)
    assert driver.get_log("browser") == []
