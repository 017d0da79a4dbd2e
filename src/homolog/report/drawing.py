"""Text, lines and labels on a picture. Pillow draws a report in a tenth of Matplotlib's time."""

import math
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from homolog.report.pictures import printable

INK, MUTED, LINE = "#1d2430", "#566173", "#e0e4ea"
DENSITY = 2  # pixels drawn to one that is saved, which smooths the edges
Place = Sequence[float] | np.ndarray


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's DejaVu has the letters of most alphabets, which Pillow's own font lacks."""
    package = find_spec("matplotlib")
    assert package and package.origin
    file = Path(package.origin).parent / "mpl-data" / "fonts" / "ttf" / "DejaVuSans.ttf"
    return ImageFont.truetype(str(file), size * DENSITY, layout_engine=ImageFont.Layout.BASIC)


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())


class Canvas:
    """Lengths are in the saved picture's pixels, from the top left."""

    def __init__(self, width: int, height: int) -> None:
        self.width, self.height = width, height
        self.image = Image.new("RGB", (width * DENSITY, height * DENSITY), "white")
        self._pen = ImageDraw.Draw(self.image)

    def paste(self, pixels: np.ndarray, left: float, top: float) -> None:
        self.image.paste(Image.fromarray(pixels), (round(left * DENSITY), round(top * DENSITY)))

    def text(
        self, place: Place, text: str, anchor: str = "lm", size: int = 13, color: str = INK
    ) -> None:
        at = place[0] * DENSITY, place[1] * DENSITY
        halo = {"stroke_width": DENSITY, "stroke_fill": "white"}
        self._pen.text(at, _one_line(text), color, _font(size), anchor, **halo)  # type: ignore[arg-type]

    def upright_text(self, place: Place, text: str) -> None:
        """Read from below, and centred on `place`."""
        strip = Canvas(math.ceil(length_of(text)) + 4, 18)
        strip.text((2, 9), text)
        corner = place[0] - strip.height / 2, place[1] - strip.width / 2
        self.paste(np.rot90(np.asarray(strip.image)), *corner)

    def line(self, start: Place, end: Place, color: str, width: float = 1) -> None:
        ends = [value * DENSITY for value in (*start, *end)]
        self._pen.line(ends, color, round(width * DENSITY))

    def box(self, corner: Place, opposite: Place, color: str | tuple[int, ...]) -> None:
        (left, top), (right, bottom) = np.sort([corner, opposite], axis=0) * DENSITY
        self._pen.rectangle((left, top, right, bottom), color)

    def dot(self, place: Place, fill: str, outline: str, radius: float = 4) -> None:
        corners = [(value + side * radius) * DENSITY for side in (-1, 1) for value in place]
        self._pen.ellipse(corners, fill, outline, DENSITY)

    def labels(self, places: np.ndarray, names: Sequence[str], top: float, bottom: float) -> None:
        """Each name at the nearest free spot, as drawLabels in viewer/marks.js puts it."""
        taken, texts = np.c_[places - 4, places + 4], []
        for place, name in zip(places, names, strict=True):
            size = np.array([length_of(name, 11) + 2, 14])
            for distance, way in _spots() if name else ():
                low = place + distance * way + (way - 1) * size / 2
                high = low + size
                inside = (low > (0, top)).all() and (high < (self.width, bottom)).all()
                if inside and not ((taken[:, :2] < high) & (taken[:, 2:] > low)).all(axis=1).any():
                    taken = np.vstack([taken, [*low, *high]])
                    texts.append(((low + high) / 2, name))
                    if distance > 9:
                        self.line(place, place + distance * way, MUTED, 0.5)
                    break
        for middle, name in texts:
            self.text(middle, name, "mm", 11)


def _spots() -> Iterator[tuple[int, np.ndarray]]:
    for distance in range(9, 130, 12):
        for turn in range(12):
            angle = np.pi / 6 * math.ceil(turn / 2) * (-1) ** turn
            yield distance, np.array([np.cos(angle), np.sin(angle)])


def length_of(text: str, size: int = 13) -> float:
    return _font(size).getlength(_one_line(text)) / DENSITY


def wrapped(text: str, width: float, size: int, most: int) -> list[str]:
    """At most `most` lines."""
    lines = [""]
    for word in printable(text[:1000]).split():
        if lines[-1] and length_of(f"{lines[-1]} {word}", size) > width:
            lines.append("")
        lines[-1] = f"{lines[-1]} {word}".strip()
    return [*lines[: most - 1], lines[most - 1] + "…"] if lines[most:] else lines
