"""What to show of a wrap."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from homolog.geometry.graphs import vertex_strain
from homolog.geometry.rigid import moved
from homolog.io.validate import validate
from homolog.report.content import Control, Layer, Listing, Marks, Panel, Scale, Section, View, rgb
from homolog.report.preview import framing, preview
from homolog.report.sections import (
    RISING,
    SOURCE_COLOR,
    TARGET_COLOR,
    aligned_frames,
    notes_of,
    position_colors,
    rounded,
    sizes_of,
    title_of,
)

if TYPE_CHECKING:
    from homolog.matching.wrap import Wrapping

_SUPPORT = {"on the target": "#6fa8d8", "the target has nothing here": "#e0702a"}
_LEAST_STRAIN = 0.1  # at the top of its scale


def wrap_section(skin: Wrapping) -> Section:
    """The template before and after in the same colours, and maps of gap, strain and support."""
    template, target = (validate(shape, "the wrap")[0] for shape in (skin.template, skin.target))
    finite = np.isfinite(skin.vertices).all(1)
    vertices, gaps, supported = skin.vertices[finite], skin.gap[finite], skin.supported[finite]
    frames = aligned_frames(template.vertices, vertices, target.vertices)
    frame = framing(frames[1][:3, :3] / np.linalg.norm(frames[1][0, :3]), vertices)
    colors = position_colors(moved(template.vertices, frames[0])).astype(np.uint8)
    rows, before = preview(template)
    kept, after = preview(replace(template, vertices=vertices), SOURCE_COLOR, "wrapped")
    scan = preview(target, TARGET_COLOR, "target")[1].placed(frame)
    after = after.placed(frame)
    measured = gaps[supported] if supported.any() else gaps
    # On a clean mesh nearly every gap is 0, and a scale to their quantile would show rounding.
    top = max(2 * np.quantile(measured, 0.95), 0.004 / np.linalg.norm(frame[0, :3]))
    strain = vertex_strain(template.vertices, vertices, template.faces)
    maps = {
        "gap": (np.where(supported, gaps, np.nan), top),
        "strain": (strain, max(np.quantile(strain, 0.99), _LEAST_STRAIN)),
    }
    titles = "Gap to the target", "Strain: by what share the edges are stretched or shrunk"
    layers = [
        replace(each, option=option) for each in (scan, after) for option in (each.name, "both")
    ]
    show = Control("show", "Show", "choice", "target", options=("target", "wrapped", "both"))
    after = replace(after, name="")
    panels: list[Panel] = [
        View("Template", [before.placed(frames[0], paint=colors[rows])]),
        View("Wrapped, in the template's colours", [replace(after, paint=colors[kept])]),
        View("Target", layers, controls=[show]),
        _support_view(after, supported[kept]),
    ]
    places: list[list[object]] = []
    for title, (name, (values, high)) in zip(titles, maps.items(), strict=True):
        worst = int(np.nan_to_num(values).argmax())
        reading = [f"{values[worst]:.3g}"]
        marks = Marks([f"largest {name}"], moved(vertices[[worst]], frame), reading)
        scale, heat = Scale(0, rounded(high, 2), RISING), [replace(after, paint=values[kept])]
        panels.append(View(title, heat, scale, marks, quantity=name, blank="unsupported"))
        numbers = rounded(values[worst]), int(np.flatnonzero(finite)[worst])
        places.append([marks.names[0], *numbers, *(rounded(each, 7) for each in vertices[worst])])
    facts = {
        "Supported": f"{supported.mean():.0%} of the vertices",
        "Target covered": f"{skin.covered:.0%}",
        "Mean gap": f"{measured.mean():.3g}",
        "Strain": f"{skin.strain:.2f}",
    }
    counts = dict(zip(("Template", "Target"), sizes_of(template, target).values(), strict=True))
    return Section(
        title_of(template, target),
        skin.verdict,
        skin.reason,
        facts | counts,
        panels,
        [Listing(["place", "value", "vertex", "x", "y", "z"], places, "Places to check")],
        notes=[*skin.notes, *notes_of(template, target)],
    )


def _support_view(layer: Layer, supported: np.ndarray) -> View:
    part = (~supported).astype(int)
    paint = np.array([rgb(color) for color in _SUPPORT.values()])[part]
    layer = replace(layer, paint=paint, parts=list(_SUPPORT), extras={"part": part})
    return View("Support", [layer], groups=_SUPPORT)
