"""What to show of a map."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial import KDTree

from homolog.geometry.mesh import split_long_edges
from homolog.geometry.rigid import (
    moved,
)
from homolog.geometry.sampling import face_areas
from homolog.io.validate import validate
from homolog.report.content import (
    BLANK,
    Layer,
    Listing,
    Marks,
    Section,
    View,
    rgb,
)
from homolog.report.preview import (
    MOST_VERTICES,
    preview,
)
from homolog.report.sections import (
    CONFIDENCE,
    aligned_frames,
    notes_of,
    position_colors,
    rounded,
    sizes_of,
    title_of,
)
from homolog.shape import Landmarks, Shape

if TYPE_CHECKING:
    from homolog.matching import Correspondence

_ROLES = "source", "target"
_NOT_SHARED = "no counterpart"
_NEIGHBOURS = (
    12  # over which confidence is averaged, so that the least sure place is no lone vertex
)


def match_section(
    fit: Correspondence,
    *,
    title: str | None = None,
    painted: Shape | None = None,
    landmarks: Sequence[Landmarks] = (),
) -> Section:
    """Both shapes in transferred colours, and the confidence on each.

    `painted` is a target with the source's texture or colours, to show in place of made-up ones.
    `landmarks` are the source's and the transferred ones, each in its shape's coordinates.
    """
    shapes = [validate(shape, "the map")[0] for shape in (fit.source, fit.target)]
    ways = fit, fit.inverse()
    rows = [np.flatnonzero(way.indices >= 0) for way in ways]
    frames = aligned_frames(shapes[0].vertices, fit.points[rows[0]], shapes[1].vertices)
    sure = np.concatenate([way.confidence[way.shared] for way in ways])
    # Most maps are sure nearly everywhere, which a scale from 0 would paint in one colour.
    scale = replace(CONFIDENCE, low=min(np.floor(10 * np.quantile(np.r_[sure, 1], 0.02)) / 10, 0.9))
    upper, lower, places = [], [], []
    for side, (role, way) in enumerate(zip(_ROLES, ways, strict=True)):
        kept, plain = preview(shapes[side])
        shown, frame = rows[side][kept], frames[side]
        shared = way.shared[shown]
        partners = np.where(shared[:, None], moved(way.points[shown], frames[1 - side]), np.nan)
        plain.extras = {"partner": partners}
        on_source = moved(way.points[shown] if side else plain.vertices, frames[0])
        colors = np.where(shared[:, None], position_colors(on_source), rgb(BLANK))
        layer = replace(plain, paint=colors.astype(np.uint8))
        if painted is not None:
            layer = _as_painted(validate(painted, "painted")[0] if side else shapes[0], kept, plain)
        marks = _landmark_marks(landmarks[side], frame) if landmarks else None
        heading = "Target, in the source's colours" if side else "Source"
        grey = {} if shared.all() or painted else {_NOT_SHARED: BLANK}
        upper.append(View(heading, [layer.placed(frame)], marks=marks, side=side, groups=grey))
        confidence = np.where(shared, way.confidence[shown], np.nan)
        places.append(_places_to_check(plain.vertices, confidence, role))
        lower.append(
            View(
                f"Confidence on the {role}",
                [plain.placed(frame, paint=confidence)],
                scale,
                replace(places[-1], points=moved(places[-1].points, frame)),
                quantity="confidence",
                blank=_NOT_SHARED,
                side=side,
            )
        )
    facts = {"Mean confidence": f"{fit.confidence[rows[0]].mean():.2f}"}
    for role, share in zip(_ROLES, (fit.overlap, fit.target_overlap), strict=True):
        facts |= {} if share is None else {f"Shared, of the {role}": f"{share:.0%}"}
    listings = [_landmark_listing(landmarks[1])] if landmarks else []
    return Section(
        title or title_of(*shapes),
        fit.verdict,
        fit.reason,
        facts | sizes_of(*shapes),
        [*upper, *lower],
        [*listings, _place_listing(places)],
        notes=[*fit.notes, *notes_of(*shapes)],
    )


def _places_to_check(points: np.ndarray, confidence: np.ndarray, role: str) -> Marks:
    """The least sure place, and the one farthest from all that is shared."""
    names, rows, readings, groups = [], [], [], []
    shared, lone = np.flatnonzero(~np.isnan(confidence)), np.flatnonzero(np.isnan(confidence))
    if len(shared):
        tree, worst = (
            KDTree(points[shared]),
            np.argsort(confidence[shared])[: 1 + len(shared) // 20],
        )
        around = tree.query(tree.data[worst], range(1, min(_NEIGHBOURS, tree.n) + 1))[1]
        row = shared[worst[confidence[shared][around].mean(axis=1).argmin()]]
        names, rows, groups = [f"least sure on the {role}"], [row], [""]
        readings = [f"confidence {confidence[row]:.2f}"]
    if len(lone):
        names.append(f"only on the {role}")
        rows.append(lone[tree.query(points[lone])[0].argmax() if len(shared) else 0])
        readings.append(f"{len(lone) / len(points):.1%} of its vertices have no counterpart")
        groups.append(_NOT_SHARED)
    return Marks(names, points[rows], readings, groups=groups)


def _place_listing(places: list[Marks]) -> Listing:
    rows: list[list[object]] = [
        [name, reading, *(rounded(value, 7) for value in point)]
        for marks in places
        for name, reading, point in zip(marks.names, marks.readings, marks.points, strict=True)
    ]
    remark = "Click either shape to mark the same point on the other."
    return Listing(["place", "what", "x", "y", "z"], rows, "Places to check", remark)


def _as_painted(shape: Shape, kept: np.ndarray, layer: Layer) -> Layer:
    from homolog.matching.transfer.paint import Paint, is_textured

    if not is_textured(shape):
        return layer if shape.colors is None else replace(layer, paint=shape.colors[kept])
    points, faces, partners = layer.vertices, layer.faces, layer.extras["partner"]
    if faces is not None:  # views have colours only at vertices, so a texture needs many
        length = np.sqrt(4 * face_areas(points, faces).sum() / MOST_VERTICES)
        both, faces, _ = split_long_edges(np.c_[points, partners], faces, length, MOST_VERTICES)
        points, partners = both[:, :3], both[:, 3:]
    colors = Paint(shape).colors(points)[:, :3]
    return replace(layer, vertices=points, faces=faces, paint=colors, extras={"partner": partners})


def _landmark_marks(marks: Landmarks, frame: np.ndarray) -> Marks:
    readings = [] if marks.confidence is None else [f"confidence {c:.2f}" for c in marks.confidence]
    return Marks(marks.names, moved(marks.points, frame), readings)


def _landmark_listing(marks: Landmarks) -> Listing:
    confidence = np.full(len(marks), np.nan) if marks.confidence is None else marks.confidence
    numbers = np.column_stack([marks.points, confidence.round(2)]).tolist()
    rows = [[name, *row] for name, row in zip(marks.names, numbers, strict=True)]
    return Listing(["landmark", "x", "y", "z", "confidence"], rows, "Landmarks on the target")
