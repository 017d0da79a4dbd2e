"""What to show of an atlas."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from homolog.geometry.rigid import degrees_between, fit_rigid, moved
from homolog.report.content import (
    Bars,
    Control,
    Layer,
    Listing,
    Marks,
    Panel,
    Scale,
    Scatter,
    Section,
    View,
)
from homolog.report.preview import facing, framing, preview
from homolog.report.sections import RISING, rounded

if TYPE_CHECKING:
    from homolog.matching.atlas import Atlas

_SLIDERS, _AXES = 6, 10
_CHECKED = 4  # specimens that are drawn
BONE, _FILLED = (214, 205, 186), (215, 57, 43)
_ALIKE = 40.0  # degrees; specimens that mostly lie within this of one of them share a frame
_MOST_POSES = 50  # that are compared
_FRONTS = {  # right, up and towards the reader
    "LPS": np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]]),
    "RAS": np.array([[-1.0, 0, 0], [0, 0, 1], [0, 1, 0]]),
}


class Stand(NamedTuple):
    """The mean as every view shows it."""

    frame: np.ndarray
    kept: np.ndarray  # the vertices that are drawn
    plain: Layer  # in the mean's own frame

    @staticmethod
    def of(found: Atlas) -> Stand:
        return Stand(framing(upright(found), 1.05 * found.mean.vertices), *preview(found.mean))

    def layer(
        self,
        vertices: np.ndarray | None = None,
        paint: np.ndarray | None = None,
        pose: np.ndarray | None = None,
    ) -> Layer:
        """Other `vertices` of its topology, after a `pose`, with a value or colour for each."""
        layer = self.plain
        if vertices is not None:
            own = vertices[self.kept]
            layer = replace(layer, vertices=own if pose is None else moved(own, pose))
        bone = np.tile(np.array(BONE, np.uint8), (len(self.kept), 1))
        return layer.placed(self.frame, paint=bone if paint is None else paint[self.kept])


def upright(found: Atlas) -> np.ndarray:
    """The rotation that shows the mean as most specimens stand in their files, if they agree.

    Without a declared space, whichever of y and z they are longer in is taken for up.
    """
    mean, step = found.mean.vertices, len(found.mean.vertices) // 1000 + 1
    fitted = [each for each in found.specimens if each.readable and each.verdict != "failed"]
    fitted = ([each for each in fitted if not each.mirrored] or fitted)[:_MOST_POSES]
    poses = [fit_rigid(mean[::step], each.unmirrored()[::step])[:3, :3] for each in fitted]
    apart = [np.median([degrees_between(one, other) for other in poses]) for one in poses]
    if not poses or min(apart) > _ALIKE / (2 if len(poses) == 2 else 1):
        return facing(mean)
    pose, space = poses[np.argmin(apart)], fitted[np.argmin(apart)].space
    _, depth, height = np.ptp(mean @ pose.T, axis=0)
    return (_FRONTS[space or "LPS"] if space or height > depth else np.eye(3)) @ pose


def atlas_section(found: Atlas, groups: Mapping[str, str] | None = None) -> Section:
    """`groups` gives specimens, by name, a colour in the scatter."""
    mean, groups = found.mean.vertices, groups or {}
    stand = Stand.of(found)
    frame, kept, layer = stand.frame, stand.kept, stand.layer()
    shares = 100 * found.variances / (found.variances.sum() or 1)
    names = [f"PC{n + 1}" for n in range(min(len(shares), _AXES))]
    panels: list[Panel] = []
    if names:
        variation = found.local_variation[kept]
        scale = Scale(0, float(f"{np.quantile(variation, 0.99):.2g}"), RISING)
        panels += [
            _scatter(
                found,
                [f"{name} ({share:.0f}%)" for name, share in zip(names, shares, strict=False)],
                groups,
            ),
            _modes(found, layer, kept, frame),
            Bars("Share of the variance", names, shares[: len(names)]),
            View(
                "Local variation: root mean square distance from the mean",
                [replace(layer, paint=variation)],
                scale,
                quantity="variation",
            ),
        ]
    panels.append(
        View(
            "The mean and its landmarks",
            [layer],
            marks=_marks(found, found.mean_landmarks.points, frame),
        )
    )
    doubted = [row for row in found.ranking if found.specimens[row].readable]
    count = max(1, sum(found.verdicts[row] != "good" for row in doubted))
    panels += [_to_check(found, row, stand) for row in doubted[: min(count, _CHECKED)]]
    facts = {
        "Specimens": f"{len(found.specimens):,}",
        "In the model": f"{sum(each.in_model for each in found.specimens):,}",
        "Mirrored": f"{found.mirrored.sum():,}",
        "Vertices": f"{len(mean):,}",
        "Landmarks": f"{len(found.mean_landmarks):,}",
        "Size": "kept" if found.size is None else "removed",
    }
    listings, notes = [_listing(found, groups), _landmark_listing(found)], list(found.notes)
    return Section("Atlas", found.verdict, found.reason, facts, panels, listings, notes=notes)


def _scatter(found: Atlas, axes: list[str], groups: Mapping[str, str]) -> Scatter:
    shown = [each for each in found.specimens if each.readable and each.verdict != "failed"]
    values = np.zeros((len(shown), max(len(axes), 2)))
    for row, each in enumerate(shown):
        values[row, : len(axes)] = each.scores[: len(axes)]
    return Scatter(
        "Scores; a ring is not in the model",
        axes if axes[1:] else [*axes, ""],
        values,
        [each.name for each in shown],
        [groups.get(each.name, "") for each in shown],
        np.array([not each.in_model for each in shown], bool),
    )


def _modes(found: Atlas, layer: Layer, kept: np.ndarray, frame: np.ndarray) -> View:
    steps = found.components[:_SLIDERS, kept] * np.sqrt(found.variances[:_SLIDERS])[:, None, None]
    extras = {f"PC{n + 1}": step @ frame[:3, :3].T for n, step in enumerate(steps)}
    return View(
        "The mean along each component, from -3 to 3 standard deviations",
        [replace(layer, extras=extras)],
        controls=[Control(name, name, "slider", 0.0, (-3, 3)) for name in extras],
        script="modes",
    )


def _marks(found: Atlas, points: np.ndarray, frame: np.ndarray) -> Marks:
    return Marks(found.mean_landmarks.names, moved(points, frame))


def _landmark_listing(found: Atlas) -> Listing:
    marks = found.mean_landmarks
    numbers = np.c_[marks.points, found.mean_spread]
    rows = [
        [name, *(rounded(x, 4) for x in row)]
        for name, row in zip(marks.names, numbers, strict=True)
    ]
    return Listing(["landmark", "x", "y", "z", "spread"], rows, "Landmarks on the mean")


def _to_check(found: Atlas, row: int, stand: Stand) -> View:
    """Turned like the mean, with what the specimen lacks in red."""
    specimen = found.specimens[row]
    vertices = specimen.unmirrored()
    pose = fit_rigid(vertices, found.mean.vertices, scale=True)
    paint = np.where(specimen.supported[:, None], BONE, _FILLED).astype(np.uint8)
    marks = _marks(found, specimen.unmirrored(specimen.landmarks), stand.frame @ pose)
    kind = "The least usual" if specimen.verdict == "good" else "To check"
    title = f"{kind}: {specimen.name}; red is filled in"
    return View(title, [stand.layer(vertices, paint, pose)], marks=marks)


def _listing(found: Atlas, groups: Mapping[str, str]) -> Listing:
    columns = ["specimen", "verdict", "mirrored", "supported", "strain", "size", "reason"]
    rows: list[list[object]] = []
    for each in (found.specimens[row] for row in found.ranking):
        figures = [float(f"{value:.3g}") for value in (each.supported.mean(), each.strain)]
        size = float(f"{each.size:.5g}")
        rows.append([each.name, each.verdict, "yes" * each.mirrored, *figures, size, each.reason])
        if groups:
            rows[-1].insert(1, groups.get(each.name, ""))
    if groups:
        columns.insert(1, "group")
    return Listing(columns, rows, "Specimens, with those to check by eye first")
