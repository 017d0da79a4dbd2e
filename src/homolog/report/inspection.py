"""What to show of a comparison: a report that can go to a customer."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from homolog.geometry.mesh import unit
from homolog.geometry.rigid import moved
from homolog.geometry.scatter import some_rows
from homolog.landmarks import Landmarks
from homolog.prepared import prepare
from homolog.report.content import Control, Histogram, Layer, Listing, Scale, Section, View
from homolog.report.preview import facing, framing, preview, thinned
from homolog.report.sections import SIGNED, histogram, notes_of, title_of
from homolog.shape import Shape

if TYPE_CHECKING:
    from homolog.comparison import Comparison
    from homolog.typing import ShapeLike

_BANDED = ("#1f3a93", "#5cc6ea", "#6fc276", "#f7dc4a", "#c0281f")
_UNSEEN, _SEEN, _PART, _LEFT_OUT = "#f0a030", "#6fa8d8", "#6fa8d8", "#b9a58c"
_DECAL_POINTS = 60_000
_CONTEXT_POINTS = 25_000
_QUANTILES = 5001
_MARKED = 30
_DECAL_SPACINGS = 1.6  # closes the gaps that a slanted view leaves between rows


def comparison_section(
    found: Comparison, scan: ShapeLike, reference: ShapeLike, *, title: str | None = None
) -> Section:
    """The deviation and the coverage on the reference, the histogram, and the regions."""
    own, theirs = prepare(scan, "scan").shape, prepare(reference, "reference").shape
    body = preview(theirs, "#c9cdd4")[1]
    frame = framing(_viewpoint(found, body), body.vertices)
    panels: list[View | Histogram] = [_points_view(found, body, frame)]
    if found.verdict != "failed":
        panels[:0] = _measured_panels(found, body.placed(frame), frame)
    decided = found.passed is False or (found.passed and found.verdict == "good")
    return Section(
        title or title_of(own, theirs),
        ("pass" if found.passed else "fail") if decided else found.verdict,
        found.reason,
        _facts(found),
        panels,
        listing=_region_listing(found) if found.regions else None,
        matrix=found.transform,
        notes=[*found.notes, *notes_of(own, theirs)],
    )


def _viewpoint(found: Comparison, body: Layer) -> np.ndarray:
    """From the side that was scanned, and slanted enough to show the walls."""
    directions = found.measurement.directions[found.measurement.on_part]
    directions = directions[some_rows(len(directions), 1000)]
    if not len(directions) or np.linalg.norm(directions.mean(axis=0)) < 0.3:
        return facing(body.vertices)
    alike = directions @ directions.T > 0.9
    top = unit(directions[alike[alike.sum(axis=1).argmax()]].mean(axis=0))
    side = directions.mean(axis=0) + 1e-3 * np.eye(3)[np.abs(top).argmin()]
    side = unit(side - (side @ top) * top)
    toward, up = unit(top + 0.7 * side), unit(0.7 * top - side)
    return np.array([np.cross(up, toward), up, toward])


def _measured_panels(found: Comparison, body: Layer, frame: np.ndarray) -> list[View | Histogram]:
    values, in_unit = found.deviation[found.on_part], f", in {found.unit}" if found.unit else ""
    scale = _scale(found, values)
    decal = _decal(found).placed(frame)
    marks = None
    if worst := found.regions[:_MARKED]:
        places = moved(np.array([region.position for region in worst]), frame)
        marks = Landmarks([str(number) for number in range(1, len(worst) + 1)], places)
    limits = [
        Control("low", "Range from", "number", scale.low),
        Control("high", "to", "number", scale.high),
    ]
    bars = histogram("Share of points by deviation", values, scale, bins=60)
    bars.quantiles = np.quantile(values, np.linspace(0, 1, _QUANTILES))
    seen = [replace(body, paint=_UNSEEN, name="not seen"), replace(decal, paint=_SEEN, name="seen")]
    if body.faces is None:  # a cloud is too rough to take a decal; the scan stands for itself
        painted = [replace(decal, decal=False, radius=decal.radius / 2)]
    else:
        painted = [body, decal]
    return [
        View(f"Deviation{in_unit}", painted, scale, marks, controls=limits, script="range"),
        bars,
        View(f"Coverage: {found.coverage:.0%} of the reference", seen),
    ]


def _scale(found: Comparison, values: np.ndarray) -> Scale:
    """Wide enough for the worst region, unless that would shrink the band to a line."""
    half = np.quantile(np.abs(values), 0.995) or 1.0
    depths = [abs(region.depth) for region in found.regions]
    band = found.tolerance
    if band is None and found.level_of_detection is not None:
        level = float(f"{np.median(found.level_of_detection[found.on_part]):.2g}")
        band = (-level, level)
    if band is None:
        return Scale(-float(f"{half:.2g}"), float(f"{half:.2g}"), SIGNED)
    widest = max(map(abs, band))
    top = float(f"{np.clip(max([half, *depths]), 2 * widest, 12 * widest):.2g}")
    return Scale(-top, top, _BANDED, band)


def _decal(found: Comparison) -> Layer:
    """The points' feet. Of a large scan, more of those out of tolerance are kept."""
    measured = found.measurement
    values, directions = measured.deviation[measured.on_part], measured.directions[measured.on_part]
    rows, thinning = np.arange(len(values)), max(len(values) / _DECAL_POINTS, 1)
    if thinning > 1:
        low, high = found.tolerance or (-np.inf, np.inf)
        faulty = np.flatnonzero((values < low) | (values > high))
        faulty = faulty[some_rows(len(faulty), _DECAL_POINTS // 12)]
        rows = np.union1d(some_rows(len(values), _DECAL_POINTS), faulty)
    radius = _DECAL_SPACINGS * measured.spacing * np.sqrt(thinning)
    return Layer(measured.feet[rows], None, values[rows], "", directions[rows], radius, decal=True)


def _points_view(found: Comparison, body: Layer, frame: np.ndarray) -> View:
    measured = found.measurement
    rows = some_rows(len(measured.points), _CONTEXT_POINTS)
    on, layers = measured.on_part[rows], []
    for chosen, color, name in ((on, _PART, "on the part"), (~on, _LEFT_OUT, "left out")):
        if chosen.any():
            layers.append(preview(Shape(measured.points[rows[chosen]]), color, name)[1])
    if found.verdict == "failed":
        layers.append(replace(thinned(body, _CONTEXT_POINTS), name="reference"))
    frame = framing(
        frame[:3, :3] / np.linalg.norm(frame[0, :3]), *(layer.vertices for layer in layers)
    )
    return View("The scan", [layer.placed(frame) for layer in layers], linked=False)


def _facts(found: Comparison) -> dict[str, str]:
    from homolog.comparison.result import band_text, length_text

    facts = {"Unit": found.unit or "as in the files"}
    if found.tolerance:
        facts["Tolerance"] = band_text(found.tolerance, found.unit)
    if found.verdict == "failed":
        return facts
    if found.tolerance:
        facts["Points within"] = f"{found.within_tolerance:.2%}"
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
        "Points on the part": f"{on:,} of {len(found.on_part):,}",
        "Alignment": found.alignment,
    }


def _region_listing(found: Comparison) -> Listing:
    units = [f" ({found.unit}{power})" if found.unit else "" for power in ("", "²", "³")]
    columns = ["region", f"depth{units[0]}", f"area{units[1]}", f"volume{units[2]}", "x", "y", "z"]
    rows: list[list[object]] = [
        [
            number,
            *(float(f"{v:.3g}") for v in (each.depth, each.area, each.volume)),
            *found.rounded(each.position),
        ]
        for number, each in enumerate(found.regions, 1)
    ]
    return Listing(
        columns, rows, "Regions out of tolerance" if found.tolerance else "Regions that changed"
    )
