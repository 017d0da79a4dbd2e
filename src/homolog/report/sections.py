"""What to show of a pose, a map and a folder."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from homolog.geometry.mesh import split_long_edges
from homolog.geometry.rigid import (
    as_matrix,
    closest_rotation,
    degrees_between,
    fit_rigid,
    moved,
    scale_of,
)
from homolog.geometry.sampling import face_areas
from homolog.geometry.scatter import some_rows
from homolog.inputs.prepared import prepare
from homolog.io.validate import validate
from homolog.registration.compare.distances import distances_to
from homolog.report.content import Control, Histogram, Layer, Listing, Panel, Scale, Section, View
from homolog.report.preview import (
    MOST_VERTICES,
    bulk,
    facing,
    framing,
    preview,
    thinned,
)
from homolog.shape import Landmarks, Shape

if TYPE_CHECKING:
    from homolog.matching import Correspondence
    from homolog.registration import Registration

_SOURCE, _TARGET = "#f0a030", "#3f8fd2"
RISING = ("#35419b", "#2a9ab5", "#7cc86a", "#f5d336", "#d7392b")
SIGNED = ("#27479e", "#62b1dc", "#bfe0b4", "#f3b04e", "#c0281f")
CONFIDENCE = Scale(0, 1, ("#b3261e", "#ee8a3a", "#f3dc6b", "#6fb7a4", "#1f6aa5"))
_HISTOGRAM_SAMPLE = 50_000
_RIVAL_VERTICES = 8000


def registration_section(
    pose: Registration, source: Any, target: Any, *, title: str | None = None
) -> Section:
    """Before and after, and the deviation as a heat map and a histogram."""
    moving, fixed = prepare(source, "source").shape, prepare(target, "target").shape
    before, reference = preview(moving, _SOURCE, "source")[1], preview(fixed, _TARGET, "target")[1]
    after = before.placed(pose.transform)
    sample = moving.vertices[some_rows(len(moving.vertices), _HISTOGRAM_SAMPLE)]
    measured = np.vstack([after.vertices, moved(sample, pose.transform)])
    distances = distances_to(fixed.vertices, fixed.faces, measured)
    shown, gaps = np.split(distances, [len(after.vertices)])
    scale = _deviation_scale(gaps, pose, signed=fixed.faces is not None)
    rotation = facing(reference.vertices)
    frame = framing(rotation, after.vertices, reference.vertices)
    facts = {
        "Overlap": f"{pose.overlap:.0%}",
        "Of the target": f"{pose.target_overlap:.0%}",
        "RMSE": f"{pose.rmse:.3g}",
        "Median deviation": f"{np.median(np.abs(gaps)):.3g}",
        "95% within": f"{np.quantile(np.abs(gaps), 0.95):.3g}",
        "Rotation": f"{degrees_between(pose.transform, np.eye(4)):.1f}°",
    }
    if abs(scale_of(pose.transform) - 1) > 1e-6:
        facts["Scale"] = f"{scale_of(pose.transform):.6g}"
    panels: list[Panel] = [
        _before_view(before, reference, rotation),
        _after_view(before, reference, pose, frame),
        View("Deviation from the target", [after.placed(frame, paint=shown, name="")], scale),
        histogram("Share of points by deviation", gaps, scale),
    ]
    return Section(
        title or title_of(moving, fixed),
        pose.verdict,
        pose.reason,
        facts | sizes_of(moving, fixed),
        panels,
        listing=_rival_listing(pose, before) if pose.rivals else None,
        matrix=pose.transform,
        notes=notes_of(moving, fixed),
    )


def _after_view(source: Layer, target: Layer, pose: Registration, frame: np.ndarray) -> View:
    """The best pose, with a choice of its rivals."""
    if not pose.rivals:
        return View("After", [source.placed(frame @ pose.transform), target.placed(frame)])
    names = ("best", *(f"rival {number}" for number in range(1, len(pose.rivals) + 1)))
    layers = [source.placed(frame @ pose.transform, option=names[0])]
    light = thinned(source, _RIVAL_VERTICES)
    layers += [
        light.placed(frame @ each, option=name)
        for each, name in zip(pose.rivals, names[1:], strict=True)
    ]
    choice = Control("show", "Pose", "choice", names[0], options=names)
    return View("After", [*layers, target.placed(frame)], controls=[choice])


def _rival_listing(pose: Registration, source: Layer) -> Listing:
    best = moved(source.vertices, pose.transform)
    rows: list[list[object]] = [["best", round(pose.confidence, 3), 0, 0]]
    for number, rival in enumerate(pose.rivals, 1):
        score = pose.rival_scores[number - 1] if pose.rival_scores else np.nan
        apart = np.linalg.norm(moved(source.vertices, rival) - best, axis=1).mean()
        turn = round(degrees_between(pose.transform, rival), 1)
        rows.append([f"rival {number}", round(score, 3), turn, float(f"{apart:.3g}")])
    columns = ["pose", "chance", "degrees from the best", "mean distance from the best"]
    return Listing(columns, rows, "Rivals, by the numbers that --rival takes")


def _deviation_scale(gaps: np.ndarray, pose: Registration, signed: bool) -> Scale:
    """Set by the part that overlaps; what the target never saw would drown the rest."""
    overlapping = np.quantile(np.abs(gaps), 0.9 * np.clip(pose.overlap, 0.1, 1))
    top = float(f"{max(2.5 * overlapping, np.abs(gaps).max() / 1000) or 1:.2g}")
    return Scale(-top, top, SIGNED) if signed else Scale(0, top, RISING)


def _before_view(source: Layer, target: Layer, rotation: np.ndarray) -> View:
    ours, theirs = bulk(source.vertices), bulk(target.vertices)
    reach = sum(np.linalg.norm(np.ptp(part, axis=0)) for part in (ours, theirs)) / 2
    apart = theirs.mean(axis=0) - ours.mean(axis=0)
    distance, title = np.linalg.norm(apart), "Before"
    if distance > 2 * reach:
        source = source.placed(as_matrix(np.eye(3), apart * (1 - reach / distance)))
        title += " (drawn closer together)"
    frame = framing(rotation, source.vertices, target.vertices)
    return View(title, [source.placed(frame), target.placed(frame)], linked=False)


def histogram(
    title: str, values: np.ndarray, scale: Scale, bins: int = 40, weights: np.ndarray | None = None
) -> Histogram:
    beyond = np.average((values < scale.low) | (values > scale.high), weights=weights)
    counts, _ = np.histogram(values, bins, (scale.low, scale.high), weights=weights)
    title += f" ({100 * beyond:.3g}% beyond)" if beyond else ""
    return Histogram(
        title, 100 * counts / (len(values) if weights is None else weights.sum()), scale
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
    finite = [way.indices >= 0 for way in ways]
    frames = aligned_frames(shapes[0].vertices, fit.points[finite[0]], shapes[1].vertices)
    made_up = np.zeros_like(fit.source.vertices)
    made_up[finite[0]] = position_colors(moved(shapes[0].vertices, frames[0]))
    colors = made_up[finite[0]], np.nan_to_num(fit.transfer(made_up), nan=160)[finite[1]]
    confidences = [way.confidence[rows] for way, rows in zip(ways, finite, strict=True)]
    upper, lower = [], []
    for side, role in enumerate(("Source", "Target")):
        kept, plain = preview(shapes[side])
        layer = replace(plain, paint=colors[side][kept].astype(np.uint8))
        if painted is not None:
            layer = _as_painted(validate(painted, "painted")[0] if side else shapes[0], kept, plain)
        marks = None
        if landmarks:
            marks = Landmarks(landmarks[side].names, moved(landmarks[side].points, frames[side]))
        heading = "Target, in the source's colours" if side else role
        upper.append(View(heading, [layer.placed(frames[side])], marks=marks))
        sureness = plain.placed(frames[side], paint=confidences[side][kept])
        lower.append(View(f"Confidence on the {role.lower()}", [sureness], CONFIDENCE))
    facts = {
        "Mean confidence": f"{confidences[0].mean():.2f}",
        "Confidence above 0.5": f"{np.mean(confidences[0] > 0.5):.0%}",
    }
    return Section(
        title or title_of(*shapes),
        fit.verdict,
        fit.reason,
        facts | sizes_of(*shapes),
        [*upper, *lower],
        listing=_landmark_listing(landmarks[1]) if landmarks else None,
        notes=notes_of(*shapes),
    )


def aligned_frames(
    source: np.ndarray, mapped: np.ndarray, target: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Show both shapes from the same side, however they lie in their files."""
    rows = some_rows(len(source), 5000)
    back = closest_rotation(fit_rigid(mapped[rows], source[rows])[:3, :3])
    rotation = facing(source)
    return framing(rotation, source), framing(rotation @ back, target)


def position_colors(points: np.ndarray) -> np.ndarray:
    """A wheel of hues about the middle, with rings in which a local slip shows."""
    x, y, z = (points - np.median(bulk(points), axis=0)).T[..., None]
    radius = np.sqrt(x**2 + y**2 + z**2)
    hues = np.cos(np.arctan2(y, x) + 1.5 * z + np.radians([0, 120, 240]))
    rings = 0.93 + 0.07 * np.tanh(4 * np.sin(24 * radius))
    return (165 + 90 * hues * np.tanh(6 * np.hypot(x, y))) * rings


def _as_painted(shape: Shape, kept: np.ndarray, layer: Layer) -> Layer:
    from homolog.matching.transfer.paint import Paint, is_textured

    if not is_textured(shape):
        return layer if shape.colors is None else replace(layer, paint=shape.colors[kept])
    points, faces = layer.vertices, layer.faces
    if faces is not None:  # views have colours only at vertices, so a texture needs many
        length = np.sqrt(4 * face_areas(points, faces).sum() / MOST_VERTICES)
        points, faces, _ = split_long_edges(points, faces, length, MOST_VERTICES)
    return replace(layer, vertices=points, faces=faces, paint=Paint(shape).colors(points)[:, :3])


def _landmark_listing(marks: Landmarks) -> Listing:
    confidence = np.full(len(marks), np.nan) if marks.confidence is None else marks.confidence
    numbers = np.column_stack([marks.points, confidence.round(2)]).tolist()
    rows = [[name, *row] for name, row in zip(marks.names, numbers, strict=True)]
    return Listing(["landmark", "x", "y", "z", "confidence"], rows)


def _name(shape: Shape, role: str) -> str:
    return Path(shape.files[0]).name if shape.files else role


def title_of(source: Shape, target: Shape) -> str:
    return f"{_name(source, 'source')} → {_name(target, 'target')}"


def sizes_of(source: Shape, target: Shape) -> dict[str, str]:
    return {
        role: f"{len(shape.vertices):,} {'points' if shape.faces is None else 'vertices'}"
        for role, shape in (("Source", source), ("Target", target))
    }


def notes_of(source: Shape, target: Shape) -> list[str]:
    pairs = ((source, "source"), (target, "target"))
    return [f"{_name(shape, role)}: {note}" for shape, role in pairs for note in shape.notes]
