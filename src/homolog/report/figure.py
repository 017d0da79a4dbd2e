"""A report as one PNG picture: a row of panels for each section."""

import textwrap
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure, SubFigure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from homolog.io.atomic import atomic_write
from homolog.report.content import VERDICT_COLORS, Histogram, Section, View
from homolog.report.labels import add_labels, arrange
from homolog.report.pictures import printable
from homolog.report.render import render

_PANEL_INCHES = 4.0
_DOTS_PER_INCH = 120
_MOST_NAMES = 25


def write_figure(path: Path, sections: Sequence[Section]) -> None:
    across = max(3, *(len(section.panels) for section in sections))
    size = _PANEL_INCHES * across, (_PANEL_INCHES + 1) * len(sections)
    figure = Figure(size, _DOTS_PER_INCH, layout=ConstrainedLayoutEngine(h_pad=0.1))
    rows = figure.subfigures(len(sections), squeeze=False)[:, 0]
    for row, section in zip(rows, sections, strict=True):
        _draw_section(row, section, 44 * across)
    with warnings.catch_warnings(), atomic_write(path) as stream:
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure.draw_without_rendering()
        figure.set_layout_engine("none")  # the names are placed for this very layout
        for axes in figure.axes:
            arrange(axes)
        figure.savefig(stream, format="png")


def _shortened(text: str, width: int) -> str:
    return textwrap.shorten(printable(text), width, placeholder="…")


def _draw_section(row: SubFigure, section: Section, width: int) -> None:
    lines = f"{section.verdict}: {section.reason}", section.title
    row.suptitle(
        "\n".join(_shortened(line, width) for line in lines),
        x=0.01,
        ha="left",
        color=VERDICT_COLORS.get(section.verdict, VERDICT_COLORS["failed"]),
        parse_math=False,
    )
    if not section.panels:
        return
    slots = row.subplots(1, len(section.panels), squeeze=False)[0]
    for axes, panel in zip(slots, section.panels, strict=True):
        axes.set_title(textwrap.fill(panel.title, 44), fontsize=11, parse_math=False)
        if isinstance(panel, View):
            draw_view(axes, panel)
        elif isinstance(panel, Histogram):
            _draw_histogram(axes, panel)
        else:
            panel.draw(axes)


def draw_view(axes: Axes, view: View) -> None:
    axes.imshow(render(view, round(2 * _PANEL_INCHES * _DOTS_PER_INCH)), extent=(-1, 1, -1, 1))
    axes.set(xlim=(-1, 1), ylim=(-1.1, 1))
    axes.set_axis_off()
    named = [layer for layer in view.first_layers() if layer.name]
    for layer in named:
        axes.plot([], [], "o", color=layer.paint, label=layer.name)
    if named:
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0.05), ncols=len(named), frameon=False)
    if view.scale:
        low, high, band = view.scale.low, view.scale.high, view.scale.band
        colors = ListedColormap(view.scale(np.linspace(low, high, 512)) / 255)
        key = ScalarMappable(Normalize(low, high), colors)
        bar = axes.inset_axes((0.1, 0, 0.8, 0.03))
        ticks = [
            low,
            *(band if band and np.ptp(band) > (high - low) / 8 else [(low + high) / 2]),
            high,
        ]
        axes.figure.colorbar(key, bar, orientation="horizontal", ticks=ticks, format="%.3g")
    if view.marks:
        across, up, _ = view.marks.points.T
        axes.scatter(across, up, s=14, c="white", edgecolors="black")
        named = view.marks.placed & [bool(name) for name in view.marks.names]
        rows = np.flatnonzero(named & (len(view.marks) <= _MOST_NAMES))
        names = [_shortened(view.marks.names[row], 30) for row in rows]
        add_labels(axes, view.marks.points[rows, :2], names, 8)


def _draw_histogram(axes: Axes, histogram: Histogram) -> None:
    scale = histogram.scale
    edges = np.linspace(scale.low, scale.high, len(histogram.shares) + 1)
    centres = (edges[1:] + edges[:-1]) / 2
    axes.bar(centres, histogram.shares, 0.92 * np.diff(edges), color=scale(centres) / 255)
    for limit in scale.band or ():
        axes.axvline(limit, color="black", linestyle="--", linewidth=0.8)
    axes.yaxis.set_major_formatter("{x:g}%")
    axes.locator_params(nbins=5)
    axes.spines[["top", "right"]].set_visible(False)
