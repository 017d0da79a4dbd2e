"""What to show of the copies of a model in a scan."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from homolog.geometry.mesh import unit
from homolog.geometry.rigid import moved
from homolog.geometry.scatter import diameter
from homolog.report.content import Layer, Listing, Marks, Panel, Section, View, color_of
from homolog.report.preview import facing, framing, preview, thinned
from homolog.report.sections import notes_of, rounded, sizes_of, title_of
from homolog.shape import Shape

if TYPE_CHECKING:
    from homolog.registration.locate import Location

_AROUND = 0.8  # diameters of the model: so much of the scan shows around the copies
_MOST_VERTICES, _FEWEST = 150_000, 500  # of all the copies' models together, and of one
_REST = "the rest of the scan"


def locate_section(found: Location, *, title: str | None = None) -> Section:
    """The scan's points by their copy, the model in each pose, and a row for each copy."""
    model, scan = found.model.shape, found.scan.shape
    names = [f"copy {number}" for number in range(1, len(found.instances) + 1)]
    middle = (model.vertices.min(axis=0) + model.vertices.max(axis=0)) / 2
    places = np.reshape([moved(middle, each.transform) for each in found.instances], (-1, 3))
    labels = found.labels if found.scan.kept is None else found.labels[found.scan.kept]
    rows = _around(scan.vertices, places, diameter(model.vertices) * found.unit_factor)
    kept, cloud = preview(Shape(scan.vertices[rows]))
    frame = framing(_rotation(found, cloud.vertices), cloud.vertices)
    cloud, labels = cloud.placed(frame), labels[rows[kept]]

    rest = _part(cloud, labels == 0, "#b0b6c0", _REST)
    points = [_part(cloud, labels == k + 1, color_of(k), name) for k, name in enumerate(names)]
    readings = [f"{each.verdict}, probability {each.probability:.2f}" for each in found.instances]
    colors = [color_of(k) for k in range(len(names))]
    hollow = [each.verdict != "good" for each in found.instances]
    marks = Marks(names, moved(places, frame), readings, colors=colors, hollow=hollow, inside=True)
    drawn = [layer for layer in (rest, *points) if len(layer.vertices)]
    panels: list[Panel] = [View("The scan, by copy", drawn, marks=marks if names else None)]
    if names:
        one = thinned(preview(model)[1], max(_MOST_VERTICES // len(names), _FEWEST))
        posed = [
            one.placed(frame @ each.transform, paint=color, name=name)
            for each, color, name in zip(found.instances, colors, names, strict=True)
        ]
        panels.append(View("The model, in each pose", [rest][: len(rest.vertices)] + posed))
    facts = {"Copies": f"{len(names):,}", "Good": f"{hollow.count(False):,}"}
    return Section(
        title or title_of(model, scan),
        found.verdict,
        found.reason,
        facts | sizes_of(model, scan),
        panels,
        [_listing(found, names, places)] if names else [],
        notes=[*notes_of(model, scan), *found.notes],
    )


def _around(points: np.ndarray, places: np.ndarray, size: float) -> np.ndarray:
    """Rows. In a whole room the copies would be specks."""
    if not len(places):
        return np.arange(len(points))
    middle = (places.min(axis=0) + places.max(axis=0)) / 2
    radius = np.linalg.norm(places - middle, axis=1).max() + _AROUND * size
    return np.flatnonzero(np.linalg.norm(points - middle, axis=1) < radius)


def _rotation(found: Location, points: np.ndarray) -> np.ndarray:
    """As the sensor saw it. A camera's y points down."""
    if found.viewpoint is None:
        return facing(points)
    toward = unit(found.viewpoint - points.mean(axis=0))
    right = unit(np.cross((0, -1, 0) if abs(toward[1]) < 0.7 else (0, 0, 1), toward))
    return np.array([right, np.cross(toward, right), toward])


def _part(cloud: Layer, chosen: np.ndarray, color: str, name: str) -> Layer:
    assert cloud.normals is not None
    return Layer(cloud.vertices[chosen], None, color, name, cloud.normals[chosen], cloud.radius)


def _listing(found: Location, names: list[str], places: np.ndarray) -> Listing:
    decimals = 3 - int(np.log10(diameter(found.model.shape.vertices) * found.unit_factor) // 1)
    rows: list[list[object]] = [
        [
            *(name, each.verdict, round(each.probability, 3), round(each.visible, 2)),
            *(len(each.indices), rounded(each.rmse), *place.round(decimals).tolist()),
        ]
        for name, each, place in zip(names, found.instances, places, strict=True)
    ]
    columns = ["copy", "verdict", "probability", "visible", "points", "rmse", "x", "y", "z"]
    return Listing(columns, rows, "Copies", "The place is that of the middle of the model's box.")
