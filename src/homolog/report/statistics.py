"""What to show of the tests on an atlas."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from homolog.geometry.rigid import as_matrix, fit_rigid
from homolog.report.atlas import BONE, Stand
from homolog.report.content import Control, Listing, Panel, Scale, Scatter, Section, View
from homolog.report.sections import RISING, SIGNED

if TYPE_CHECKING:
    from homolog.matching.atlas import Asymmetry, Atlas, Contrast, Regression
    from homolog.matching.atlas.statistics import Effect

_MOST_MEANS, _MOST_UNEVEN = 4, 2  # that are drawn
_MARKED = 215, 57, 43
_BEHIND = as_matrix(np.diag([-1.0, 1, -1]))


def contrast_section(found: Atlas, test: Contrast) -> Section:
    stand, names = Stand.of(found), [*test.means]
    way = f"from {names[0]} to {names[1]}" if len(names) == 2 else "between the means"
    panels = _maps(stand, test, way)
    for name in names[:_MOST_MEANS]:
        title = f"The mean of {name}, {test.counts[name]:,} specimens"
        panels.append(View(title, [stand.layer(test.means[name].vertices)]))
    if len(names) == 2:
        panels.append(
            _slider(stand, test.means[names[1]].vertices - test.means[names[0]].vertices, way)
        )
    return _section(f"Difference by {test.name}", test, panels)


def regression_section(
    found: Atlas, test: Regression, groups: Mapping[str, str] | None = None
) -> Section:
    stand, values = Stand.of(found), test.values[test.used]
    names = [name for name, used in zip(found.names, test.used, strict=True) if used]
    way = f"as {test.name} goes from {values.min():.3g} to {values.max():.3g}"
    scatter = Scatter(
        "Each specimen's shape along the regression",
        [test.name, "score"],
        np.c_[values, test.scores[test.used]],
        names,
        [(groups or {}).get(name, "") for name in names],
        np.zeros(len(names), bool),
        one_scale=False,
    )
    panels = [*_maps(stand, test, way), scatter, _slider(stand, test.slope * np.ptp(values), way)]
    return _section(f"Regression on {test.name}", test, panels)


def asymmetry_section(found: Atlas, uneven: Asymmetry) -> Section:
    stand = Stand.of(found)
    order = [row for row in np.argsort(-uneven.figures) if np.isfinite(uneven.figures[row])]
    scale = Scale(0, _top(uneven.maps[order[:_MOST_UNEVEN]]), RISING)
    shared = stand.layer(paint=np.nan_to_num(uneven.directional))
    panels: list[Panel] = [View("What the specimens have in common", [shared], scale)]
    for row in order[:_MOST_UNEVEN]:
        vertices = found.specimens[row].unmirrored()
        pose = fit_rigid(vertices, found.mean.vertices, scale=True)
        layer = stand.layer(vertices, np.nan_to_num(uneven.maps[row]), pose)
        panels.append(
            View(f"{uneven.names[row]}: distance from its symmetric form", [layer], scale)
        )
    figures = np.c_[uneven.figures, uneven.relative, uneven.fluctuating]
    rows = [[uneven.names[row], *(float(f"{x:.3g}") for x in figures[row])] for row in order]
    listing = Listing(["specimen", "asymmetry", "over its size", "fluctuating"], rows)
    notes = list(uneven.notes)
    return Section("Asymmetry", uneven.verdict, uneven.reason, {}, panels, [listing], notes=notes)


def _maps(stand: Stand, test: Effect, way: str) -> list[Panel]:
    if test.outward is None:
        values, title = test.difference, f"The distance {way}"
        scale = Scale(0, _top(values), RISING)
    else:
        values, title = test.outward, f"How far the surface moves outward {way}"
        scale = Scale(-_top(values), _top(values), SIGNED)
    paint = np.where(test.significant[:, None], _MARKED, BONE).astype(np.uint8)
    marked = stand.layer(paint=paint)
    return [
        View(title, [stand.layer(paint=values)], scale),
        View(f"Red: significant at {test.alpha:g}, corrected for the whole surface", [marked]),
        View("The same from the other side", [marked.placed(_BEHIND)]),
    ]


def _slider(stand: Stand, change: np.ndarray, way: str) -> View:
    layer = replace(stand.layer(), extras={"change": change[stand.kept] @ stand.frame[:3, :3].T})
    control = Control("change", "Times the change", "slider", 0.0, (-3, 3))
    return View(f"The mean, and its change {way}", [layer], controls=[control], script="modes")


def _section(title: str, test: Effect, panels: list[Panel]) -> Section:
    own, free = test.degrees_of_freedom
    facts = {
        "p": f"{test.p_value:.2g}",
        "R²": f"{test.r_squared:.3f}",
        f"F({own}, {free})": f"{test.f_statistic:.3g}",
        "Effect size Z": f"{test.effect_size:.2f}",
        "Root mean square difference": f"{test.distance:.3g}",
        "Significant area": f"{test.significant_share:.1%}",
        "Permutations": f"{test.permutations:,}",
    }
    return Section(title, test.verdict, test.reason, facts, panels, notes=list(test.notes))


def _top(values: np.ndarray) -> float:
    known = np.abs(values[np.isfinite(values)])
    return float(f"{np.quantile(known, 0.99):.2g}") or 1.0 if len(known) else 1.0
