"""What to show of a pose."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from homolog.geometry.rigid import (
    as_matrix,
    degrees_between,
    moved,
    scale_of,
)
from homolog.inputs.prepared import prepare
from homolog.registration.deviation import deviation
from homolog.report.content import (
    Control,
    Layer,
    Listing,
    Panel,
    Scale,
    Section,
    View,
)
from homolog.report.preview import (
    bulk,
    facing,
    framing,
    preview,
    thinned,
)
from homolog.report.sections import (
    RISING,
    SIGNED,
    SOURCE_COLOR,
    TARGET_COLOR,
    histogram,
    notes_of,
    rounded,
    sizes_of,
    title_of,
)

if TYPE_CHECKING:
    from homolog.registration import Registration

_RIVAL_VERTICES = 8000


def registration_section(
    pose: Registration, source: Any, target: Any, *, title: str | None = None
) -> Section:
    """Before and after, and the deviation as a heat map and a histogram."""
    moving, ready = prepare(source, "source").shape, prepare(target, "target")
    fixed = ready.shape
    before = preview(moving, SOURCE_COLOR, "source")[1]
    reference = preview(fixed, TARGET_COLOR, "target")[1]
    posed = _posed(before, pose)
    gaps = [deviation(layer.vertices, ready) for layer in posed]
    scale = _deviation_scale(gaps[0], pose, signed=fixed.faces is not None)
    rotation = facing(reference.vertices)
    frame = framing(rotation, posed[0].vertices, reference.vertices)
    posed = [layer.placed(frame) for layer in posed]
    options = tuple(layer.option for layer in posed)
    choice = [Control("show", "Pose", "choice", options[0], options=options)] if pose.rivals else []
    facts = {
        "Overlap": f"{pose.overlap:.0%}",
        "Of the target": f"{pose.target_overlap:.0%}",
        "RMSE": f"{pose.rmse:.3g}",
        "Median deviation": f"{np.median(np.abs(gaps[0])):.3g}",
        "95% within": f"{np.quantile(np.abs(gaps[0]), 0.95):.3g}",
        "Rotation": f"{degrees_between(pose.transform, np.eye(4)):.1f}°",
    }
    if abs(scale_of(pose.transform) - 1) > 1e-6:
        facts["Scale"] = f"{scale_of(pose.transform):.6g}"
    heat = [replace(layer, paint=each, name="") for layer, each in zip(posed, gaps, strict=True)]
    chosen, best = (", at the chosen pose", ", at the best pose") if pose.rivals else ("", "")
    panels: list[Panel] = [
        _before_view(before, reference, rotation),
        View("After", [*posed, reference.placed(frame)], controls=choice),
        View(f"Deviation from the target{chosen}", heat, scale, quantity="deviation"),
        histogram(f"Share of points by deviation{best}", gaps[0], scale),
    ]
    return Section(
        title or title_of(moving, fixed),
        pose.verdict,
        pose.reason,
        facts | sizes_of(moving, fixed),
        panels,
        [_rival_listing(pose, before)] if pose.rivals else [],
        pose.transform,
        f"Transform, from source to target{best}",
        [*pose.notes, *notes_of(moving, fixed)],
    )


def _posed(source: Layer, pose: Registration) -> list[Layer]:
    """The source at the best pose, and at each rival."""
    best = source.placed(pose.transform, option="best" if pose.rivals else "")
    light = thinned(source, _RIVAL_VERTICES) if pose.rivals else source
    return [best, *(light.placed(r, option=f"rival {n}") for n, r in enumerate(pose.rivals, 1))]


def _rival_listing(pose: Registration, source: Layer) -> Listing:
    best = moved(source.vertices, pose.transform)
    rows: list[list[object]] = [["best", round(pose.confidence, 3), 0, 0]]
    for number, rival in enumerate(pose.rivals, 1):
        score = pose.rival_scores[number - 1] if pose.rival_scores else np.nan
        apart = np.linalg.norm(moved(source.vertices, rival) - best, axis=1).mean()
        turn = round(degrees_between(pose.transform, rival), 1)
        rows.append([f"rival {number}", round(score, 3), turn, rounded(apart)])
    columns = ["pose", "chance", "degrees from the best", "mean distance from the best"]
    return Listing(columns, rows, "Rivals, by the numbers that --rival takes")


def _deviation_scale(gaps: np.ndarray, pose: Registration, signed: bool) -> Scale:
    """Set by the part that overlaps; what the target never saw would drown the rest."""
    overlapping = np.quantile(np.abs(gaps), 0.9 * np.clip(pose.overlap, 0.1, 1))
    top = float(f"{max(2.5 * overlapping, np.abs(gaps).max() / 1000) or 1:.2g}")
    return Scale(-top, top, SIGNED) if signed else Scale(0, top, RISING)


def _before_view(source: Layer, target: Layer, rotation: np.ndarray) -> View:
    ours, theirs = bulk(source.vertices), bulk(target.vertices)
    span = sum(np.linalg.norm(np.ptp(part, axis=0)) for part in (ours, theirs)) / 2
    apart = theirs.mean(axis=0) - ours.mean(axis=0)
    distance, title = np.linalg.norm(apart), "Before"
    if distance > 2 * span:
        source = source.placed(as_matrix(np.eye(3), apart * (1 - span / distance)))
        title += " (drawn closer together)"
    frame = framing(rotation, source.vertices, target.vertices)
    return View(title, [source.placed(frame), target.placed(frame)], linked=False)
