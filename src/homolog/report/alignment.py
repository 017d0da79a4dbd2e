"""What to show of many aligned scans."""

from __future__ import annotations

import colorsys
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from homolog.geometry.rigid import principal_axes
from homolog.report.content import Control, Layer, Listing, Panel, Scale, Section, View
from homolog.report.preview import facing, framing, some_rows
from homolog.report.sections import histogram
from homolog.shape import Landmarks

if TYPE_CHECKING:
    from homolog.registration.align import Alignment

_MOST_POINTS = 200_000
_MOST_GROUPS = 12
_MOST_IN_LEGEND = 4
_LINES = {"implied": "#b9c0cb", "matched": "#1f6aa5", "dropped": "#d7392b"}
_RESIDUALS = ("#1f6aa5", "#6fb7a4", "#f3dc6b", "#ee8a3a", "#b3261e")
_MAIN = "main group"


def alignment_section(scene: Alignment, *, title: str | None = None) -> Section:
    """The scans in their own colours, the graph of their pairs, and each pair's residual."""
    names = [Path(name).name for name in scene.names]
    layers = [_layer(scene, number) for number in range(len(names))]
    frames = {_MAIN: np.flatnonzero(scene.in_frame)}
    for group in np.unique(scene.groups[~scene.in_frame])[:_MOST_GROUPS]:
        frames[f"group {group}"] = np.flatnonzero(scene.groups == group)
    scans, centres = View("Scans", []), np.zeros((len(names), 3))
    for option, members in frames.items():
        points = np.vstack([layers[k].vertices for k in members])
        frame = framing(facing(points), points)
        for k in members:
            name = names[k][:20] if len(members) <= _MOST_IN_LEGEND else ""
            scans.layers.append(layers[k].placed(frame, name=name, option=option))
            centres[k] = scans.layers[-1].vertices.mean(axis=0)
    scans.controls = [Control("show", "Show", "choice", _MAIN, options=tuple(frames))]
    if len(frames) == 1:
        scans.controls = []
        for layer in scans.layers:
            layer.option = ""

    panels: list[Panel] = [scans, _graph(scene, centres)]
    if refined := [pair.rmse for pair in scene.pairs if pair.is_used]:
        scale = Scale(0, float(f"{1.1 * max(refined):.2g}") or 1, _RESIDUALS)
        panels.append(histogram("Share of pairs by residual (RMSE)", np.array(refined), scale))
    facts = {
        "Scans": f"{len(names):,}",
        "Groups": f"{scene.groups.max() + 1:,}",
        "Pairs used": f"{len(refined):,}",
        "Median RMSE": f"{scene.rmse:.3g}" if refined else "none",
        "Voxel": f"{scene.voxel:.3g}",
    }
    apart = [
        f"{name} is in group {group}, which {doubt}"
        for name, group, doubt in zip(names, scene.groups, scene.doubts, strict=True)
        if doubt
    ]
    return Section(
        title or f"{len(names):,} scans",
        scene.verdict,
        scene.reason,
        facts,
        panels,
        _pair_listing(scene, names),
        notes=[*apart, *scene.notes],
    )


def _color(number: int) -> str:
    """Steps of the golden angle keep any few scans' hues apart."""
    channels = colorsys.hsv_to_rgb((0.58 + 0.382 * number) % 1, 0.65, (0.9, 0.7)[number // 5 % 2])
    return "#" + bytes(round(255 * channel) for channel in channels).hex()


def _layer(scene: Alignment, number: int) -> Layer:
    cloud = scene.clouds[number]
    rows = some_rows(len(cloud.points), _MOST_POINTS // len(scene.clouds))
    radius = 0.6 * cloud.frame.unit * min(np.sqrt(len(cloud.points) / len(rows)), 3)
    points, normals = cloud.frame.world(cloud.points[rows]), cloud.normals[rows]
    layer = Layer(points, None, _color(number), normals=normals, radius=radius)
    return layer.placed(scene.transforms[number])


def _graph(scene: Alignment, centres: np.ndarray) -> View:
    """A plan of the scans' centres, with a line for each pair. Scans apart stand in a row."""
    shown, centres = np.flatnonzero(scene.in_frame), centres.copy()
    apart = np.flatnonzero(~scene.in_frame)
    middle, _, axes = principal_axes(centres[shown])
    flat = (centres[shown] - middle) @ axes[:, [2, 1]]
    reach = np.abs(flat).max(axis=0)
    centres[shown] = np.c_[0.7 * flat / reach.clip(reach[0] / 4 + 1e-9), np.zeros(len(shown))]
    centres[apart] = np.linspace((-0.6, -0.85, 0), (0.6, -0.85, 0), len(apart))
    layers = []
    for status, color in _LINES.items():
        ends = np.array([pair[:2] for pair in scene.pairs if pair.status == status], int)
        if len(ends):
            count = int(np.clip(_MOST_POINTS // (4 * len(ends)), 8, 200))
            points = np.linspace(centres[ends[:, 0]], centres[ends[:, 1]], count).reshape(-1, 3)
            layers.append(
                Layer(points, None, color, status, radius=0.002 if status == "implied" else 0.004)
            )
    ball = np.random.default_rng(0).normal(size=(min(300, _MOST_POINTS // (4 * len(centres))), 3))
    ball /= np.linalg.norm(ball, axis=1, keepdims=True)
    size = 0.05 / len(centres) ** 0.1
    for number, centre in enumerate(centres):
        layers.append(
            Layer(centre + size * ball, None, _color(number), normals=ball, radius=size / 5)
        )
    names = [source.stem for source in scene.sources]
    return View("Pairs", layers, marks=Landmarks(names, centres), linked=False)


def _pair_listing(scene: Alignment, names: list[str]) -> Listing:
    """Those that need a look come first."""
    order = ("dropped", "undecided", "matched", "implied")
    pairs = [pair for pair in scene.pairs if pair.status in order]
    rows: list[list[object]] = [
        [
            names[pair.source],
            names[pair.target],
            pair.status,
            *(None if np.isnan(value) else float(f"{value:.3g}") for value in pair[3:]),
        ]
        for pair in sorted(pairs, key=lambda p: (order.index(p.status), -np.nan_to_num(p.rmse)))
    ]
    columns = ["source", "target", "status", "overlap", "rmse", "confidence"]
    return Listing(columns, rows, "Pairs")
