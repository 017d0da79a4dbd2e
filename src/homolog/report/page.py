"""A report as one HTML file. Every text from a user is escaped, and nothing is fetched."""

import base64
import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from homolog import __version__
from homolog.geometry.facets import split_at_creases
from homolog.io.atomic import write_text
from homolog.report.content import (
    VERDICT_COLORS,
    Control,
    Histogram,
    Layer,
    Listing,
    Panel,
    Scale,
    Section,
    View,
)
from homolog.report.preview import simplified

# At up to 33 bytes a vertex, these keep a page under 15 MB.
_PAGE_VERTICES = 300_000
_PAGE_TABLE_BYTES = 3_000_000
_MOST_MARKS = 500
_MOST_NOTES = 20
_MOST_CHARACTERS = 500
_UNIT = 10_000  # of coordinates, stored in 16 bits; only stray points lie beyond them
_SCRIPTS = ("charts.js", "view.js", "page.js")


def write_page(path: Path, sections: Sequence[Section]) -> None:
    panels = [panel for section in sections for panel in section.panels]
    sizes = [_weight(layer) for p in panels if isinstance(p, View) for layer in p.layers]
    spare = (_PAGE_VERTICES - sum(sizes)) // max(len(sizes), 1)
    limits = iter([size + spare if spare >= 0 else _PAGE_VERTICES // len(sizes) for size in sizes])
    arrays = _Arrays()
    plots = [_plot(panel, arrays, limits) for panel in panels]
    data = json.dumps(
        {"plots": plots, "unit": _UNIT, "arrays": list(arrays.numbers)}, allow_nan=False
    )
    assets = files(__package__)
    own = sorted({f"{p.script}.js" for p in panels if isinstance(p, View) and p.script})
    own += ["plots.js"] * any("kind" in plot for plot in plots)
    page = Template(assets.joinpath("page.html").read_text("utf-8")).substitute(
        title=_text(f"{sections[0].verdict}: {sections[0].title}"),
        style=assets.joinpath("page.css").read_text("utf-8"),
        sections="\n".join(_section(s, _PAGE_TABLE_BYTES // len(sections)) for s in sections),
        version=__version__,
        data=data.replace("<", "\\u003c"),
        script="\n".join(assets.joinpath(name).read_text("utf-8") for name in (*_SCRIPTS, *own)),
    )
    write_text(path, page)


def _text(value: object) -> str:
    text = str(value)
    return escape(text if len(text) <= _MOST_CHARACTERS else text[:_MOST_CHARACTERS] + "…")


def _section(section: Section, table_bytes: int) -> str:
    color = VERDICT_COLORS.get(section.verdict, VERDICT_COLORS["failed"])
    facts = (f"<div><dt>{_text(k)}</dt><dd>{_text(v)}</dd></div>" for k, v in section.facts.items())
    parts = [
        f'<header style="--verdict: {color}"><p class="verdict">{_text(section.verdict)}</p>',
        f'<div><p class="reason">{_text(section.reason)}</p>',
        f"<h1>{_text(section.title)}</h1></div></header>",
        f"<dl>{''.join(facts)}</dl>",
        *(f'<p class="note">{_text(note)}</p>' for note in section.notes[:_MOST_NOTES]),
        f'<div class="panels">{"".join(map(_panel, section.panels))}</div>',
    ]
    listings = [each for each in (section.listing, *section.more_listings) if each]
    parts += [_table(each, table_bytes // len(listings)) for each in listings]
    if section.matrix is not None:
        rows = (" ".join(f"{value!r:>24}" for value in row) for row in section.matrix.tolist())
        parts.append("<h2>Transform, from source to target</h2><pre>" + "\n".join(rows) + "</pre>")
    return "<section>\n" + "\n".join(parts) + "\n</section>"


def _panel(panel: Panel) -> str:
    title = _text(panel.title)
    caption = f"<figcaption>{title}<output></output><button>Save PNG</button></figcaption>"
    if isinstance(panel, View) and panel.controls:
        caption += f'<div class="controls">{"".join(map(_control, panel.controls))}</div>'
    return f'<figure>{caption}<canvas role="img" aria-label="{title}"></canvas></figure>'


def _control(control: Control) -> str:
    name, (low, high) = f'name="{_text(control.name)}"', control.limits
    if control.kind == "choice":
        options = (
            f'<option value="{_text(option)}"{" selected" * (option == control.value)}>'
            f"{_text(option)}</option>"
            for option in control.options
        )
        field = f"<select {name}>{''.join(options)}</select>"
    elif control.kind == "toggle":
        field = f'<input {name} type="checkbox"{" checked" * bool(control.value)}>'
    else:
        kind = f'"range" min="{low:g}" max="{high:g}"' if control.kind == "slider" else '"number"'
        field = f'<input {name} type={kind} step="any" value="{_text(control.value)}">'
    return f"<label>{_text(control.label)} {field}</label>"


def _table(listing: Listing, most_bytes: int) -> str:
    names = (name.replace("_", " ") for name in listing.columns)
    head = "".join(f"<th><button>{_text(name)}</button></th>" for name in names)
    rows: list[str] = []
    for row in listing.rows:
        cells = "<tr>" + "".join(map(_cell, listing.columns, row)) + "</tr>"
        most_bytes -= len(cells.encode(errors="backslashreplace"))
        if most_bytes < 0:
            break
        rows.append(cells)
    table = f"<table><thead><tr>{head}</tr></thead><tbody>{''.join(rows)}</tbody></table>"
    if len(rows) < len(listing.rows):
        table += f'<p class="note">The first {len(rows):,} of {len(listing.rows):,} rows.</p>'
    heading = f"<h2>{_text(listing.title)}</h2>" if listing.title else ""
    return f'{heading}<div class="listing">{table}</div>'


def _cell(column: str, value: object) -> str:
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return "<td></td>"
    if isinstance(value, int | float):
        return f'<td class="number">{value:.9g}</td>'
    if column in ("verdict", "result"):
        color = VERDICT_COLORS.get(str(value), VERDICT_COLORS["failed"])
        return f'<td style="color: {color}"><b>{_text(value)}</b></td>'
    return f"<td>{_text(value)}</td>"


class _Arrays:
    """The page's arrays in base64. One that several views share is stored once."""

    def __init__(self) -> None:
        self.numbers: dict[str, int] = {}

    def add(self, values: np.ndarray, dtype: str) -> int:
        text = base64.b64encode(values.astype(dtype).tobytes()).decode()
        return self.numbers.setdefault(text, len(self.numbers))


def _weight(layer: Layer) -> int:
    """Its size on the page, in plain vertices."""
    count = max(len(layer.vertices), 0 if layer.faces is None else (len(layer.faces) + 1) // 2)
    return math.ceil(count * _burden(layer))


def _burden(layer: Layer) -> float:
    """An extra number takes 4 bytes, beside a plain vertex's 25."""
    return 1 + sum(values[:1].size for values in layer.extras.values()) * 4 / 25


def _plot(panel: Panel, arrays: _Arrays, limits: Iterator[int]) -> dict[str, Any]:
    if isinstance(panel, View):
        return _view(panel, arrays, limits)
    return _histogram(panel, arrays) if isinstance(panel, Histogram) else panel.data()


def _view(view: View, arrays: _Arrays, limits: Iterator[int]) -> dict[str, Any]:
    layers = [_layer(layer, view.scale, arrays, next(limits)) for layer in view.layers]
    plot: dict[str, Any] = {"title": view.title, "linked": view.linked, "layers": layers}
    plot["script"] = view.script
    if view.scale:
        plot["scale"] = asdict(view.scale)
    if view.marks:
        shown = np.flatnonzero(view.marks.placed)[:_MOST_MARKS]
        names = [view.marks.names[number][:40] for number in shown]
        plot["marks"] = {
            "names": names,
            "points": view.marks.points[shown].ravel().round(4).tolist(),
        }
    return plot


def _layer(layer: Layer, scale: Scale | None, arrays: _Arrays, most: int) -> dict[str, Any]:
    most = min(int(most / _burden(layer)), 2**16)
    kept, faces = simplified(layer.vertices, layer.faces, most)
    if faces is not None:
        rows, split = split_at_creases(layer.vertices[kept], faces)
        if len(rows) <= most:  # only a crumpled mesh has more, and it has no edges to keep crisp
            kept, faces = kept[rows], split
    entry = {
        "name": layer.name,
        "option": layer.option,
        "decal": layer.decal,
        "extras": {name: arrays.add(values[kept], "<f4") for name, values in layer.extras.items()},
        "vertices": arrays.add((_UNIT * layer.vertices[kept]).round().clip(-32767, 32767), "<i2"),
        "colors": arrays.add(layer.colors(scale)[kept], "u1"),
    }
    if not isinstance(layer.paint, str) and layer.paint.ndim == 1:
        entry["values"] = arrays.add(layer.paint[kept], "<f4")
    if faces is not None:
        return entry | {"faces": arrays.add(faces, "<u2")}
    normals = np.tile([0, 0, 1], (len(kept), 1)) if layer.normals is None else layer.normals[kept]
    radius = layer.radius * math.sqrt(len(layer.vertices) / len(kept))
    radius = min(radius, 0.1 if layer.decal else 0.015)
    return entry | {"normals": arrays.add(127 * normals, "i1"), "radius": radius}


def _histogram(histogram: Histogram, arrays: _Arrays) -> dict[str, Any]:
    shares, quantiles = histogram.shares.tolist(), histogram.quantiles
    plot = {"title": histogram.title, "shares": shares, "scale": asdict(histogram.scale)}
    return plot if quantiles is None else plot | {"quantiles": arrays.add(quantiles, "<f4")}
