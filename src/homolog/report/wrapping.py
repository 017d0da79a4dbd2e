"""What to show of a wrap."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from homolog.geometry.rigid import moved
from homolog.io.validate import validate
from homolog.report.content import Control, Panel, Scale, Section, View
from homolog.report.preview import framing, preview
from homolog.report.sections import (
    RISING,
    aligned_frames,
    notes_of,
    position_colors,
    sizes_of,
    title_of,
)

if TYPE_CHECKING:
    from homolog.matching.wrap import Wrapping

_UNSUPPORTED = 150, 150, 158
_WRAPPED, _TARGET = "#f0a030", "#3f8fd2"


def wrap_section(skin: Wrapping) -> Section:
    """The template before and after in the same colours, the wrap on the target, and the gaps."""
    template, target = (validate(shape, "the wrap")[0] for shape in (skin.template, skin.target))
    finite = np.isfinite(skin.vertices).all(1)
    vertices, gaps, supported = skin.vertices[finite], skin.gap[finite], skin.supported[finite]
    frames = aligned_frames(template.vertices, vertices, target.vertices)
    frame = framing(frames[1][:3, :3] / np.linalg.norm(frames[1][0, :3]), vertices)
    colors = position_colors(moved(template.vertices, frames[0])).astype(np.uint8)
    rows, before = preview(template)
    kept, after = preview(replace(template, vertices=vertices), _WRAPPED, "wrapped")
    scan = preview(target, _TARGET, "target")[1].placed(frame)
    after = after.placed(frame)
    measured = gaps[supported] if supported.any() else gaps
    # On a clean mesh nearly every gap is 0, and a scale to their quantile would show rounding.
    top = max(2 * np.quantile(measured, 0.95), 0.004 / np.linalg.norm(frame[0, :3]))
    scale = Scale(0, float(f"{top:.2g}"), RISING)
    heat = np.where(supported[kept, None], scale(gaps[kept]), _UNSUPPORTED).astype(np.uint8)
    layers = [
        replace(each, option=option) for each in (scan, after) for option in (each.name, "both")
    ]
    show = Control("show", "Show", "choice", "target", options=("target", "wrapped", "both"))
    panels: list[Panel] = [
        View("Template", [before.placed(frames[0], paint=colors[rows])]),
        View("Wrapped, in the template's colours", [replace(after, paint=colors[kept], name="")]),
        View("Target", layers, controls=[show]),
        View(
            "Gap; grey where the target has nothing", [replace(after, paint=heat, name="")], scale
        ),
    ]
    facts = {
        "Supported": f"{supported.mean():.0%} of the vertices",
        "Target covered": f"{skin.covered:.0%}",
        "Mean gap": f"{measured.mean():.3g}",
        "Strain": f"{skin.strain:.2f}",
    }
    counts = dict(zip(("Template", "Target"), sizes_of(template, target).values(), strict=True))
    shown = title_of(template, target), skin.verdict, skin.reason
    return Section(*shown, facts | counts, panels, notes=notes_of(template, target))
