"""What to show of a comparison: a report that can go to a customer."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from homolog.geometry.mesh import unit
from homolog.geometry.rigid import as_matrix, moved, rotation_about
from homolog.geometry.scatter import some_rows
from homolog.inputs.checks import checked_length
from homolog.inputs.prepared import prepare
from homolog.registration.compare.result import band_text, length_text, volume_text
from homolog.registration.compare.states import State
from homolog.report.content import Control, Layer, Listing, Panel, Scale, Section, View
from homolog.report.preview import even_rows, facing, framing, preview, thinned
from homolog.report.sections import SIGNED, histogram, notes_of, title_of
from homolog.shape import Landmarks, Shape

if TYPE_CHECKING:
    from homolog.registration.compare import Comparison
    from homolog.shape import ShapeLike

_BANDED = ("#1f3a93", "#5cc6ea", "#6fc276", "#f7dc4a", "#c0281f")
_UNSEEN, _SEEN, _LEFT_OUT = "#f0a030", "#6fa8d8", "#b9a58c"
_MISSING, _EXTRA = "#8e2fa8", "#d6249f"
_DECAL_POINTS = 60_000
_CONTEXT_POINTS = 25_000
_QUANTILES = 5001
_MARKED = 30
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
    if found.verdict != "failed":
        panels[:0] = _measured_panels(found, body.placed(frame), frame, top)
    return Section(
        title or title_of(own, theirs),
        found.verdict if found.passed is None else "pass" if found.passed else "fail",
        found.reason,
        _facts(found),
        panels,
        listing=_region_listing(found) if found.regions else None,
        matrix=found.transform,
        notes=[*found.notes, *notes_of(own, theirs)],
        more_listings=list(_feature_listings(found)) if found.verdict != "failed" else [],
    )


def _is_survey(found: Comparison) -> bool:
    return found.level_of_detection is not None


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
    what, whole = ("change", "earlier survey") if _is_survey(found) else ("deviation", "reference")
    scale = _scale(found, values, top)
    decal = _decal(found).placed(frame)
    marks = None
    if worst := found.regions[:_MARKED]:
        places = moved(np.array([region.position for region in worst]) * found.scales, frame)
        marks = Landmarks([str(number) for number in range(1, len(worst) + 1)], places)
    limits = [
        Control("low", "Range from", "number", scale.low),
        Control("high", "to", "number", scale.high),
    ]
    title = f"Share of {'points' if weights is None else 'the area'} by {what}"
    bars = histogram(title, values, scale, 60, weights)
    bars.quantiles = found.quantiles(np.linspace(0, 1, _QUANTILES))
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
    return [
        View(
            f"{what.capitalize()}{in_unit}",
            painted + faults,
            scale,
            marks,
            controls=limits,
            script="range",
        ),
        bars,
        View(f"Coverage: {found.coverage:.0%} of the {whole}", seen, linked=body.faces is None),
    ]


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
    return Scale(-max(top, widest), max(top, widest), _BANDED, band)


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
            is_decal = state == State.MISSING and not _is_survey(found)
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
    looks = {State.SHARED: (_SEEN, "compared" if _is_survey(found) else "on the part")}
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
        "The later survey" if _is_survey(found) else "The scan",
        [layer.placed(frame) for layer in layers],
        linked=False,
    )


def _facts(found: Comparison) -> dict[str, str]:
    facts = {"Unit": found.unit or "as in the files"}
    if found.tolerance:
        facts["Tolerance"] = band_text(found.tolerance, found.unit)
    if found.verdict == "failed":
        return facts
    if found.earthworks:
        facts["Cut"] = volume_text(found.earthworks.cut, found.unit)
        facts["Fill"] = volume_text(found.earthworks.fill, found.unit)
        facts["Net volume"] = volume_text(found.earthworks.net, found.unit, signed=True)
    if found.tolerance:
        facts["Points within" if found.counted[1] is None else "Area within"] = (
            f"{found.within_tolerance:.2%}"
        )
    names = {"mean": "Mean", "rms": "RMS", "min": "Lowest", "p5": "5% below", "p50": "Median"}
    names |= {"p95": "5% above", "max": "Highest"}
    facts |= {name: found.figure(key) for key, name in names.items()}
    facts["Noise"] = length_text(found.noise, None)
    if found.level_of_detection is not None:
        facts["Level of detection"] = length_text(
            np.median(found.level_of_detection[found.on_part]), None
        )
    on = int(found.on_part.sum())
    return facts | {
        "Coverage": f"{found.coverage:.0%}",
        (
            "Points compared" if _is_survey(found) else "Points on the part"
        ): f"{on:,} of {len(found.on_part):,}",
        "Alignment": found.alignment,
    }


def _region_listing(found: Comparison) -> Listing:
    units = [f" ({found.unit}{power})" if found.unit else "" for power in ("", "²", "³")]
    depth = "change" if _is_survey(found) else "depth"
    columns = [
        "region",
        "kind",
        f"{depth}{units[0]}",
        f"area{units[1]}",
        f"volume{units[2]}",
        "x",
        "y",
        "z",
    ]
    rows: list[list[object]] = [
        [
            number,
            ("fill" if each.depth > 0 else "cut")
            if _is_survey(found) and each.kind == "deviation"
            else each.kind,
            *(float(f"{v:.3g}") for v in (each.depth, each.area, each.volume)),
            *found.rounded(each.position),
        ]
        for number, each in enumerate(found.regions, 1)
    ]
    return Listing(columns, rows, "Ground that changed" if _is_survey(found) else "Faults")


def _feature_listings(found: Comparison) -> Iterator[Listing]:
    """One table of the bores and bosses, and one of the planes."""
    in_unit = f" ({found.unit})" if found.unit else ""
    tables = {
        "Bores and bosses": ("nominal", "measured", "uncertainty", "offset"),
        "Planes": ("offset", "flatness"),
    }
    for title, names in tables.items():
        rows: list[list[object]] = [
            [
                each.kind,
                *found.rounded(each.position),
                "yes" if each.seen else "no",
                *(_rounded(getattr(each, name), found.length_digits) for name in names),
            ]
            for each in found.features
            if (each.kind == "plane") == (title == "Planes")
        ]
        if rows:
            yield Listing(
                ["kind", "x", "y", "z", "seen", *(n + in_unit for n in names)], rows, title
            )


def _rounded(value: float | None, digits: int) -> float | None:
    return value and round(value, digits) + 0.0
