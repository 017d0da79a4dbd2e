"""A report as one PNG picture: each section's verdict, and its panels in rows."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from homolog.geometry.rigid import as_matrix, moved
from homolog.io.atomic import atomic_write
from homolog.report.content import (
    INSPECTION_COLORS,
    VERDICT_COLORS,
    Bars,
    Histogram,
    Marks,
    Panel,
    Scale,
    Scatter,
    Section,
    View,
    color_of,
)
from homolog.report.drawing import DENSITY, INK, LINE, MUTED, Canvas, length_of, wrapped
from homolog.report.render import are_behind, render_layers

_WIDTH, _HEIGHT, _HEADER = 480, 530, 70  # of a panel; of a section's heading
_TOP, _BOTTOM = 46, 466  # of a panel's plot, between its title and its key
_LEFT, _RIGHT = 72, 456  # of a chart's grid
_MOST_ACROSS = 4


def write_figure(path: Path, sections: Sequence[Section]) -> None:
    across = min(max(3, *(len(section.panels) for section in sections)), _MOST_ACROSS)
    pieces, top = [], 0
    for section in sections:
        pieces.append((_heading(section, across * _WIDTH), 0, top))
        for number, panel in enumerate(section.panels):
            row, column = divmod(number, across)
            pieces.append((_panel(panel, section), column * _WIDTH, top + _HEADER + row * _HEIGHT))
        top += _HEADER + _HEIGHT * -(-len(section.panels) // across)
    picture = Image.new("RGB", (across * _WIDTH, top), "white")
    for canvas, left, upper in pieces:
        picture.paste(canvas.image.reduce(DENSITY), (left, upper))
    with atomic_write(path) as stream:
        picture.save(stream, "PNG", compress_level=3)


def _heading(section: Section, width: int) -> Canvas:
    canvas, colors = Canvas(width, _HEADER), VERDICT_COLORS | INSPECTION_COLORS
    measurement = f" (measurement: {section.verdict})" if section.inspection else ""
    lines = wrapped(f"{section.status}{measurement}: {section.reason}", width - 30, 16, 2)
    for number, line in enumerate(lines):
        canvas.text((14, 16 + 20 * number), line, size=16, color=colors[section.status])
    canvas.text((14, 18 + 20 * len(lines)), section.title[:300], color=MUTED)
    return canvas


def _panel(panel: Panel, section: Section) -> Canvas:
    canvas, legend = Canvas(_WIDTH, _HEIGHT), panel.legend
    if isinstance(panel, View):
        layers = section.first_layers(panel)
        absent = {layer.name for layer in panel.layers} - {layer.name for layer in layers}
        legend = {name: color for name, color in legend.items() if name not in absent}
        side, turn = _BOTTOM - _TOP, as_matrix(np.eye(3) if panel.turn is None else panel.turn)
        layers = [layer.placed(turn) for layer in layers]
        pixels, heights = render_layers(layers, panel.scale, side * DENSITY)
        canvas.paste(pixels, (_WIDTH - side) / 2, _TOP)
        if marks := panel.marks:
            middle = _WIDTH / 2, _TOP + side / 2
            points = moved(marks.points, turn)
            places = middle + points[:, :2] * (side / 2, -side / 2)
            _marks(canvas, marks, places, marks.inside | ~are_behind(points, heights))
        if panel.scale and any(np.ndim(layer.paint) == 1 for layer in layers):
            _color_bar(canvas, panel.scale)
    elif isinstance(panel, Scatter):
        _scatter(canvas, panel)
    elif isinstance(panel, Histogram | Bars):
        _columns(canvas, panel)
    title = "; ".join(filter(None, (panel.title, panel.remark)))
    for number, line in enumerate(wrapped(title, _WIDTH - 20, 14, 2)):
        canvas.text((_WIDTH / 2, 14 + 18 * number), line, "mm", 14)
    _legend(canvas, legend, _BOTTOM + (10 if isinstance(panel, View) and not panel.scale else 42))
    return canvas


def _legend(canvas: Canvas, entries: dict[str, str], top: float) -> None:
    x, y = 20.0, top
    for number, (name, color) in enumerate(entries.items()):
        length = length_of(name[:60], 11) + 30
        last = y + 28 > _HEIGHT
        if x + length > _WIDTH - 80 * (last and number < len(entries) - 1):
            if last:
                canvas.text((x, y), f"and {len(entries) - number:,} more", size=11)
                return
            x, y = 20, y + 14
        canvas.box((x, y - 5), (x + 10, y + 5), color)
        canvas.text((x + 15, y), name[:60], size=11)
        x += length


def _marks(
    canvas: Canvas, marks: Marks, places: np.ndarray, seen: np.ndarray | bool = True
) -> None:
    for link in marks.links:
        canvas.line(places[link.ends[0]], places[link.ends[1]], link.color or INK, 1.5)
    rows = np.flatnonzero(marks.placed & seen).tolist()
    hollow = marks.hollow or [False] * len(places)
    for row in rows:
        color = marks.colors[row] if marks.colors else "white"
        canvas.dot(places[row], *(("white", color) if hollow[row] else (color, "black")))
    names = [marks.names[row][:40] * (marks.labelled or hollow[row]) for row in rows]
    canvas.labels(places[rows], names, _TOP, _BOTTOM)


def _color_bar(canvas: Canvas, scale: Scale) -> None:
    left, right, top = 96, _WIDTH - 96, _BOTTOM + 4
    colors = scale(np.linspace(scale.low, scale.high, (right - left) * DENSITY))
    canvas.paste(np.repeat(colors[None], 10 * DENSITY, axis=0), left, top)
    _ticks(canvas, scale, left, right, top + 21)
    if scale.band:  # a limit that the range does not pass stands beside the bar
        first, last = scale.band
        ends = (
            (scale.low >= first, 40, f"< {first:.3g}"),
            (scale.high <= last, 440, f"> {last:.3g}"),
        )
        for (stands, x, text), color in zip(ends, scale.colors[::4], strict=True):
            if stands:
                canvas.box((x - 14, top), (x + 14, top + 10), color)
                canvas.text((x, top + 21), text, "mm", 12)


def _ticks(canvas: Canvas, scale: Scale, left: float, right: float, y: float) -> None:
    """The band's limits come first; a tick that would collide with an earlier one is left out."""
    low, high, taken = scale.low, scale.high, list[float]()
    for value in (*(scale.band or ()), low, high, (low + high) / 2):
        x = float(np.interp(value, (low, high), (left, right)))
        if low <= value <= high and all(abs(x - other) > 48 for other in taken):
            taken.append(x)
            canvas.text((x, y), f"{value:.3g}", "mm", 12)


def _grid(canvas: Canvas, low: float, high: float, across: bool, suffix: str = "") -> None:
    rough = (high - low) / 5
    steps = 10 ** np.floor(np.log10(rough)) * np.array([1, 2, 5, 10])
    step = steps[steps >= 0.999 * rough][0]
    for value in step * np.arange(np.ceil(low / step), np.floor(high / step) + 1) + 0.0:
        at = float(np.interp(value, (low, high), (_LEFT, _RIGHT) if across else (_BOTTOM, _TOP)))
        ends = ((at, _TOP), (at, _BOTTOM)) if across else ((_LEFT, at), (_RIGHT, at))
        canvas.line(ends[0], ends[1], LINE if value else MUTED)
        place, anchor = ((at, _BOTTOM + 11), "mm") if across else ((_LEFT - 6, at), "rm")
        canvas.text(place, f"{value:g}{suffix}", anchor, 12)


def _columns(canvas: Canvas, panel: Histogram | Bars) -> None:
    high = 1.1 * panel.shares.max() or 1
    _grid(canvas, 0, high, False, "%")
    width = (_RIGHT - _LEFT) / len(panel.shares)
    middles = _LEFT + width * (np.arange(len(panel.shares)) + 0.5)
    tops = np.interp(panel.shares, (0, high), (_BOTTOM, _TOP))
    colors: list[str | tuple[int, ...]] = [color_of(0)] * len(tops)
    if isinstance(panel, Histogram):
        span = panel.scale.low, panel.scale.high
        colors = list(map(tuple, panel.scale(np.interp(middles, (_LEFT, _RIGHT), span)).tolist()))
        _ticks(canvas, panel.scale, _LEFT, _RIGHT, _BOTTOM + 11)
        for x in np.interp(panel.scale.band or [], span, (_LEFT, _RIGHT), np.nan, np.nan):
            if np.isfinite(x):
                canvas.line((x, _TOP), (x, _BOTTOM), INK, 0.5)
    else:
        for x, label in zip(middles, panel.labels, strict=True):
            canvas.text((x, _BOTTOM + 11), label, "mm", 11)
    for x, top, color in zip(middles, tops, colors, strict=True):
        canvas.box((x - 0.42 * width, top), (x + 0.42 * width, _BOTTOM), color)


def _scatter(canvas: Canvas, scatter: Scatter) -> None:
    values, sides = scatter.values[:, :2], np.array([_RIGHT - _LEFT, _BOTTOM - _TOP])
    units = 1.2 * np.ptp(values, axis=0) / sides
    units = np.full(2, units.max()) if scatter.one_scale else units
    units[units == 0] = 1
    lows = (values.min(axis=0) + values.max(axis=0) - units * sides) / 2
    for axis in range(2):
        _grid(canvas, lows[axis], lows[axis] + units[axis] * sides[axis], not axis)
    canvas.text(((_LEFT + _RIGHT) / 2, _BOTTOM + 27), scatter.axes[0], "mm")
    canvas.upright_text((12, (_TOP + _BOTTOM) / 2), scatter.axes[1])
    _marks(canvas, scatter.marks, (_LEFT, _BOTTOM) + (values - lows) / units * (1, -1))
