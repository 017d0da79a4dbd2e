"""The panels of a page as the JSON that its viewer draws."""

import base64
import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from homolog.geometry.facets import split_at_creases
from homolog.report.content import (
    BLANK,
    OUTSIDE,
    WITHIN,
    Bars,
    Histogram,
    Layer,
    Marks,
    Panel,
    Scale,
    Scatter,
    View,
)
from homolog.report.preview import simplified

_PAGE_VERTICES = 300_000  # at up to 33 bytes each, they keep a page under 15 MB
_MOST_MARKS, _MOST_LINKS = 2000, 10_000
_MOST_CHARACTERS = 120  # of a name
_UNIT = 10_000  # of coordinates, stored in 16 bits; only stray points lie beyond them


class Keys(dict[str, int]):
    """A number for each name in a section, by which a thing and its row find each other."""

    def __missing__(self, name: str) -> int:
        return self.setdefault(name, len(self) + 1)

    def of(self, name: str) -> int | None:
        return self[name] if name else None


class PageData:
    def __init__(self, panels: Sequence[Panel]) -> None:
        self._limits = _vertex_limits(panels)
        self._arrays: dict[str, int] = {}  # in base64; one that views share is stored once
        self._plots: list[dict[str, Any]] = []

    def add(self, panel: Panel, keys: Keys) -> None:
        if isinstance(panel, View):
            plot = self._view(panel, keys)
        elif isinstance(panel, Histogram):
            plot = {"kind": "histogram", "shares": panel.shares, "scale": asdict(panel.scale)}
            if panel.quantiles is not None:
                plot["quantiles"] = self._array(panel.quantiles, "<f4")
        elif isinstance(panel, Bars):
            plot = {"kind": "bars", "labels": panel.labels, "shares": panel.shares}
        else:
            assert isinstance(panel, Scatter)
            plot = _scatter(panel, keys)
        self._plots.append({"title": panel.title, **plot})

    def to_dict(self) -> dict[str, Any]:
        shared = {"unit": _UNIT, "blank": BLANK, "within": WITHIN, "outside": OUTSIDE}
        return {"plots": self._plots, "arrays": list(self._arrays), **shared}

    def _array(self, values: np.ndarray, dtype: str) -> int:
        text = base64.b64encode(values.astype(dtype).tobytes()).decode()
        return self._arrays.setdefault(text, len(self._arrays))

    def _view(self, view: View, keys: Keys) -> dict[str, Any]:
        plot = {name: getattr(view, name) for name in ("linked", "script", "side", "blank", "turn")}
        plot |= {"kind": "view", "quantity": view.quantity}
        plot["layers"] = [self._layer(layer, view.scale, keys) for layer in view.layers]
        if view.scale:
            plot["scale"] = asdict(view.scale)
        if view.marks:
            plot["marks"] = _marks(view.marks, keys)
        return plot

    def _layer(self, layer: Layer, scale: Scale | None, keys: Keys) -> dict[str, Any]:
        most = min(int(self._limits[id(layer)] / _burden(layer)), 2**16)
        kept, faces = simplified(layer.vertices, layer.faces, most)
        if faces is not None:
            rows, split = split_at_creases(layer.vertices[kept], faces)
            if len(rows) <= most:  # only a crumpled mesh has more, and it has no crisp edges
                kept, faces = kept[rows], split
        points = (_UNIT * layer.vertices[kept]).round().clip(-32767, 32767)
        entry = {
            "name": _name(layer.name),
            "option": layer.option,
            "decal": layer.decal,
            "parts": [{"name": _name(name), "key": keys[name]} for name in layer.parts],
            "extras": {name: self._array(each[kept], "<f4") for name, each in layer.extras.items()},
            "vertices": self._array(points, "<i2"),
            "colors": self._array(layer.colors(scale)[kept], "u1"),
        }
        if layer.name:
            entry["key"] = keys[layer.name]
        if not isinstance(layer.paint, str) and layer.paint.ndim == 1:
            entry["values"] = self._array(layer.paint[kept], "<f4")
        if faces is not None:
            return entry | {"faces": self._array(faces, "<u2")}
        up = np.tile([0, 0, 1], (len(kept), 1))
        normals = self._array(127 * (up if layer.normals is None else layer.normals[kept]), "i1")
        radius = layer.radius * math.sqrt(len(layer.vertices) / len(kept))
        return entry | {"normals": normals, "radius": min(radius, 0.1 if layer.decal else 0.015)}


def _vertex_limits(panels: Sequence[Panel]) -> dict[int, int]:
    """For each layer, by its identity: one that several views show is stored once."""
    views = [panel for panel in panels if isinstance(panel, View)]
    sizes = {id(layer): _weight(layer) for view in views for layer in view.layers}
    spare = (_PAGE_VERTICES - sum(sizes.values())) // max(len(sizes), 1)
    return {
        k: size + spare if spare >= 0 else _PAGE_VERTICES // len(sizes) for k, size in sizes.items()
    }


def _weight(layer: Layer) -> int:
    """Its size on the page, in plain vertices."""
    count = max(len(layer.vertices), 0 if layer.faces is None else (len(layer.faces) + 1) // 2)
    return math.ceil(count * _burden(layer))


def _burden(layer: Layer) -> float:
    """An extra number takes 4 bytes, beside a plain vertex's 25."""
    return 1 + sum(values[:1].size for values in layer.extras.values()) * 4 / 25


def _scatter(scatter: Scatter, keys: Keys) -> dict[str, Any]:
    axes = [_name(axis) for axis in scatter.axes]
    marks = _marks(scatter.marks, keys, None)
    return {"kind": "scatter", "axes": axes, "oneScale": scatter.one_scale, "marks": marks}


def _marks(marks: Marks, keys: Keys, decimals: int | None = 4) -> dict[str, Any]:
    shown = np.flatnonzero(marks.placed)[:_MOST_MARKS].tolist()
    points = []
    for row in shown:
        place = marks.points[row] if decimals is None else marks.points[row].round(decimals)
        point = {"name": _name(marks.names[row]), "key": keys.of(marks.names[row]), "point": place}
        columns = {"reading": marks.readings, "color": marks.colors, "hollow": marks.hollow}
        point |= {name: column[row] for name, column in columns.items() if len(column)}
        if len(marks.directions):
            point["direction"] = np.round(marks.directions[row], 3)
        if len(marks.groups):
            point |= {"group": keys.of(marks.groups[row]), "groupName": _name(marks.groups[row])}
        points.append(point)
    places = {row: place for place, row in enumerate(shown)}
    links = [
        {"ends": [places[end] for end in link.ends], "color": link.color, "reading": link.reading}
        | {"name": _name(link.name), "key": keys.of(link.name), "group": keys.of(link.group)}
        for link in marks.links[:_MOST_LINKS]
        if places.keys() >= set(link.ends)
    ]
    return {"points": points, "links": links, "inside": marks.inside, "labelled": marks.labelled}


def _name(text: str) -> str:
    return text if len(text) <= _MOST_CHARACTERS else text[:_MOST_CHARACTERS] + "…"
