"""What to show of a comparison: a report that can go to a customer."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from homolog.geometry.mesh import unit
from homolog.geometry.rigid import as_matrix, rotation_about, rotation_between
from homolog.geometry.scatter import some_rows
from homolog.inputs.checks import checked_length
from homolog.inputs.prepared import prepare
from homolog.registration.compare.result import volume_text
from homolog.registration.compare.states import State
from homolog.report.content import Control, Layer, Marks, Panel, Scale, Section, View, inspection_of
from homolog.report.inspection_tables import (
    facts_of,
    feature_listings,
    feature_marks,
    is_survey,
    region_listing,
    region_marks,
)
from homolog.report.preview import even_rows, facing, framing, preview, thinned
from homolog.report.render import are_behind, render_layers
from homolog.report.sections import SIGNED, histogram, notes_of, title_of
from homolog.shape import Shape

if TYPE_CHECKING:
    from homolog.registration.compare import Comparison
    from homolog.shape import ShapeLike

_BANDED = ("#1f3a93", "#5cc6ea", "#6fc276", "#f7dc4a", "#c0281f")
_UNSEEN, _SEEN, _LEFT_OUT = "#f0a030", "#6fa8d8", "#b9a58c"
_MISSING, _EXTRA = "#8e2fa8", "#6b3e1e"
_DECAL_POINTS = 60_000
_CONTEXT_POINTS = 25_000
_QUANTILES = 5001
_MOST_VIEWS = 8  # that are added to show every region
_FACING = 0.3  # the cosine from which a region can be read
_LEAN = 0.8  # towards the usual view: from straight before a wall, the ground is a line
_PROBE_PIXELS = 240
_SLANT = 0.7  # the tangent of the angle between the line of sight and the top
# About the top. From where the scanner stood, nothing looks unseen.
_OTHER_SIDE = as_matrix(rotation_about(np.radians(140) * unit(np.array([0, _SLANT, 1]))))
_DECAL_SPACINGS = 2.0  # closes the gaps that a slanted view leaves between rows


def comparison_section(
    found: Comparison,
    scan: ShapeLike,
    reference: ShapeLike,
    *,
    title: str | None = None,
    color_range: float | None = None,
) -> Section:
    """The deviation and the coverage on the reference, the histogram, the regions and features.

    The colours run from minus to plus `color_range`, and by default out to the worst region.
    """
    top = None if color_range is None else checked_length(color_range, "color_range")
    own, theirs = prepare(scan, "scan").shape, prepare(reference, "reference").shape
    body = preview(replace(theirs, vertices=theirs.vertices * found.scales), "#c9cdd4")[1]
    frame = framing(_viewpoint(found, body), body.vertices)
    panels: list[Panel] = [_points_view(found, body, frame)]
    listings = [region_listing(found)] if found.regions else []
    if found.verdict != "failed":
        panels[:0] = _measured_panels(found, body.placed(frame), frame, top)
        listings += feature_listings(found)
        if found.features:
            panels.append(View("Features", [body.placed(frame)], marks=feature_marks(found, frame)))
    return Section(
        title or title_of(own, theirs),
        found.verdict,
        found.reason,
        facts_of(found),
        panels,
        listings,
        found.transform,
        "Transform, from the scan to the reference",
        notes=[*found.notes, *notes_of(own, theirs)],
        inspection=inspection_of(found.passed, found.tolerance is not None),
    )


def _viewpoint(found: Comparison, body: Layer) -> np.ndarray:
    """From the side that was scanned, and slanted enough to show the walls."""
    directions = found.measurement.directions[found.measurement.on_part]
    directions = directions[some_rows(len(directions), 1000)]
    if not len(directions) or np.linalg.norm(directions.mean(axis=0)) < 0.3:
        return facing(body.vertices)
    alike = directions @ directions.T > 0.9
    top = unit(directions[alike[alike.sum(axis=1).argmax()]].mean(axis=0))
    # Where no walls were seen, from the south or else from below.
    side = directions.mean(axis=0) - 0.03 * np.eye(3)[1 if abs(top[1]) < 0.7 else 2]
    side = unit(side - (side @ top) * top)
    toward, up = unit(top + _SLANT * side), unit(_SLANT * top - side)
    return np.array([np.cross(up, toward), up, toward])


def _measured_panels(
    found: Comparison, body: Layer, frame: np.ndarray, top: float | None
) -> list[Panel]:
    (values, weights), in_unit = found.counted, f", in {found.unit}" if found.unit else ""
    what, whole = ("change", "earlier survey") if is_survey(found) else ("deviation", "reference")
    scale = _scale(found, values, top)
    decal = _decal(found).placed(frame)
    limits = [
        Control("low", "Range from", "number", scale.low),
        Control("high", "to", "number", scale.high),
    ]
    title = f"Share of {'points' if weights is None else 'the area'} by {what}"
    bars = histogram(title, values, scale, 60, weights)
    bars.quantiles = found.quantiles(np.linspace(0, 1, _QUANTILES))
    heading = f"{what.capitalize()}{in_unit}"
    if found.earthworks:
        cut, fill = (volume_text(each, found.unit) for each in found.earthworks[:2])
        heading += f": cut {cut}, fill {fill}"
    faults = [layer.placed(frame) for layer in _unshared(found)]
    if body.faces is None:  # a cloud is too rough to take a decal
        painted = [replace(decal, decal=False, radius=0.6 * decal.radius)]
        looks = {State.SHARED: (_SEEN, "seen"), State.UNSEEN: (_UNSEEN, "not seen")}
        looks[State.MISSING] = _MISSING, "missing"
        samples = found.reference_samples * found.scales
        seen = [layer.placed(frame) for layer in _clouds(samples, found.reference_states, looks)]
    else:
        painted = [body, decal]
        seen = [
            replace(body, paint=_UNSEEN, name="not seen"),
            replace(decal, paint=_SEEN, name="seen"),
            *(layer for layer in faults if layer.name == "missing"),
        ]
        seen = [layer.placed(_OTHER_SIDE) for layer in seen]
    marks = region_marks(found, frame)
    first, *others = (
        View(
            heading if number == 0 else f"{what.capitalize()}{in_unit}, seen from region {row + 1}",
            painted + faults,
            scale,
            marks,
            linked=turn is None,
            script="range",
            quantity=what,
            turn=turn,
        )
        for number, (row, turn) in enumerate(_turns(marks, body))
    )
    first.controls = limits
    return [
        first,
        bars,
        *others,
        View(f"Coverage: {found.coverage:.0%} of the {whole}", seen, linked=body.faces is None),
    ]


def _turns(regions: Marks, body: Layer) -> Iterator[tuple[int, np.ndarray | None]]:
    """Rotations that between them show every region, the worst first, each with its region.

    None is the view as it stands, which comes first if it shows the worst.
    """
    directions = np.reshape(regions.directions, (-1, 3))

    def shown(turn: np.ndarray) -> np.ndarray:
        heights = render_layers([body.placed(as_matrix(turn))], None, _PROBE_PIXELS)[1]
        return (directions @ turn[2] > _FACING) & ~are_behind(regions.points @ turn.T, heights)

    left = np.ones(len(directions), bool)
    if not left.any() or (seen := shown(np.eye(3)))[0]:
        yield 0, None
        left = ~seen if left.any() else left
    for _ in range(_MOST_VIEWS):
        if not left.any():
            return
        row = int(left.argmax())
        lean = _LEAN * np.eye(3)[2] * (body.faces is None)
        turn = rotation_between(unit(directions[row] + lean), np.eye(3)[2])
        yield row, turn
        left &= ~shown(turn)
        left[row] = False


def _scale(found: Comparison, values: np.ndarray, top: float | None) -> Scale:
    """Wide enough for the worst region, unless that would shrink a tolerance to a line."""
    half = np.quantile(np.abs(values), 0.995) or 1.0
    depths = [abs(region.depth) for region in found.regions if region.kind == "deviation"]
    band = found.tolerance
    if band is None and found.level_of_detection is not None:
        level = float(f"{np.median(found.level_of_detection[found.on_part]):.2g}")
        band = (-level, level)
    if band is None:
        top = top or float(f"{half:.2g}")
        return Scale(-top, top, SIGNED)
    widest = max(map(abs, band))
    most = 12 * widest if found.tolerance else np.inf
    top = top or float(f"{np.clip(max([half, *depths]), 2 * widest, most):.2g}")
    return Scale(-top, top, _BANDED, band)


def _decal(found: Comparison) -> Layer:
    """The points' feet. More are kept of those out of tolerance, so that small faults show."""
    measured = found.measurement
    feet, values = measured.feet(measured.on_part), measured.deviation[measured.on_part]
    low, high = found.tolerance or (-np.inf, np.inf)
    faulty = np.flatnonzero((values < low) | (values > high))
    rows, spacing = even_rows(feet, measured.spacing, _DECAL_POINTS)
    rows = np.union1d(rows, faulty[some_rows(len(faulty), _DECAL_POINTS // 12)])
    directions = measured.directions[measured.on_part]
    radius = max(_DECAL_SPACINGS * measured.spacing, 1.5 * spacing)
    return Layer(feet[rows], None, values[rows], "", directions[rows], radius, decal=True)


def _unshared(found: Comparison) -> Iterator[Layer]:
    """Missing material on the reference, and extra material where it stands."""
    measured = found.measurement
    for state, color in ((State.MISSING, _MISSING), (State.EXTRA, _EXTRA)):
        if len(rows := np.flatnonzero(measured.states == state)):
            is_decal = state == State.MISSING and found.level_of_detection is None
            places = measured.feet(rows) if state == State.MISSING else measured.points[rows]
            kept, spacing = even_rows(places, measured.spacing, _DECAL_POINTS // 6)
            radius = max(measured.spacing, spacing) * (_DECAL_SPACINGS if is_decal else 1)
            normals = measured.directions[rows[kept]]
            yield Layer(places[kept], None, color, state.name.lower(), normals, radius, is_decal)


def _clouds(
    points: np.ndarray, states: np.ndarray, looks: dict[State, tuple[str, str]]
) -> list[Layer]:
    """The points of each state that occurs, with its colour and name."""
    whole = preview(Shape(points))[1]
    assert whole.normals is not None
    return [
        Layer(points[rows], None, color, name, whole.normals[rows], whole.radius)
        for state, (color, name) in looks.items()
        if (rows := states == state).any()
    ]


def _points_view(found: Comparison, body: Layer, frame: np.ndarray) -> View:
    measured = found.measurement
    rows = even_rows(measured.points, measured.spacing, _CONTEXT_POINTS)[0]
    looks = {State.SHARED: (_SEEN, "compared" if is_survey(found) else "on the part")}
    looks |= {State.EXTRA: (_EXTRA, "extra"), State.MISSING: (_MISSING, "seen through a gap")}
    states = measured.states[rows]
    states[~np.isin(states, list(looks))] = State.IGNORED
    layers = _clouds(
        measured.points[rows], states, looks | {State.IGNORED: (_LEFT_OUT, "left out")}
    )
    if found.verdict == "failed":
        layers.append(replace(thinned(body, _CONTEXT_POINTS), name="reference"))
    frame = framing(
        frame[:3, :3] / np.linalg.norm(frame[0, :3]), *(layer.vertices for layer in layers)
    )
    return View(
        "The later survey" if is_survey(found) else "The scan",
        [layer.placed(frame) for layer in layers],
        linked=False,
    )
