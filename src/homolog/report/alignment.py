"""What to show of many aligned scans."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

import numpy as np

from homolog.geometry.rigid import principal_axes
from homolog.report.content import (
    Control,
    Layer,
    Link,
    Listing,
    Marks,
    Panel,
    Scale,
    Section,
    View,
    color_of,
)
from homolog.report.preview import facing, framing, some_rows
from homolog.report.sections import histogram, rounded

if TYPE_CHECKING:
    from homolog.registration.align import Alignment, ScanPair

_MOST_POINTS = 200_000
_MOST_GROUPS = 12
# In the order in which they need a look.
_STATUSES = {
    "dropped": "alone, the two would be joined in a pose that the other pairs contradict",
    "undecided": "they have a likely pose, which was not enough to join their groups",
    "matched": "they were registered, and the result agrees",
    "implied": "they overlap where the other pairs put them, and were refined there",
}
_LINES = {"implied": "#9aa3b2", "undecided": "#e69f00", "matched": "#1f6aa5", "dropped": "#d7392b"}
_RESIDUALS = ("#1f6aa5", "#6fb7a4", "#f3dc6b", "#ee8a3a", "#b3261e")
_MAIN = "main group"


def alignment_section(scene: Alignment, *, title: str | None = None) -> Section:
    """The scans in their own colours, the graph of their pairs, and each pair's residual."""
    names = _distinct(scene.names)
    layers = [_layer(scene, number, name) for number, name in enumerate(names)]
    frames = {_MAIN: np.flatnonzero(scene.in_frame)}
    for group in np.unique(scene.groups[~scene.in_frame])[:_MOST_GROUPS]:
        frames[f"group {group}"] = np.flatnonzero(scene.groups == group)
    scans, centres = View("Scans", []), np.zeros((len(names), 3))
    for option, members in frames.items():
        points = np.vstack([layers[k].vertices for k in members])
        frame = framing(facing(points), points)
        for k in members:
            scans.layers.append(layers[k].placed(frame, option=option * (len(frames) > 1)))
            centres[k] = scans.layers[-1].vertices.mean(axis=0)
    if len(frames) > 1:
        scans.controls = [Control("show", "Show", "choice", _MAIN, options=tuple(frames))]

    doubts = _doubts(scene)
    panels: list[Panel] = [scans, _graph(scene, names, centres, doubts)]
    if refined := [pair.rmse for pair in scene.pairs if pair.is_used]:
        scale = Scale(0, rounded(1.1 * max(refined), 2) or 1, _RESIDUALS)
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
        [_scan_listing(scene, names, doubts), _pair_listing(scene, names)],
        notes=[*apart, *scene.notes],
    )


def _distinct(names: list[str]) -> list[str]:
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name} ({k})" for k, name in enumerate(names)]


def _layer(scene: Alignment, number: int, name: str) -> Layer:
    cloud = scene.clouds[number]
    rows = some_rows(len(cloud.points), _MOST_POINTS // len(scene.clouds))
    radius = 0.6 * cloud.frame.unit * min(np.sqrt(len(cloud.points) / len(rows)), 3)
    points, normals = cloud.frame.world(cloud.points[rows]), cloud.normals[rows]
    return Layer(points, None, color_of(number), name, normals, radius).placed(
        scene.transforms[number]
    )


def _doubts(scene: Alignment) -> np.ndarray:
    """For each scan, the chance that none of the matched pairs that hold it is right."""
    doubts = np.ones(len(scene.names))
    for pair in scene.pairs:
        if pair.status == "matched":
            doubts[[pair.source, pair.target]] *= 1 - np.nan_to_num(pair.confidence)
    return doubts


def _graph(scene: Alignment, names: list[str], centres: np.ndarray, doubts: np.ndarray) -> View:
    """A plan of the scans' centres, with a line for each pair. Scans apart stand in a row."""
    shown, centres = np.flatnonzero(scene.in_frame), centres.copy()
    apart = np.flatnonzero(~scene.in_frame)
    middle, _, axes = principal_axes(centres[shown])
    flat = (centres[shown] - middle) @ axes[:, [2, 1]]
    span = np.abs(flat).max(axis=0)
    centres[shown] = np.c_[0.7 * flat / span.clip(span[0] / 4 + 1e-9), np.zeros(len(shown))]
    centres[apart] = np.linspace((-0.6, -0.85, 0), (0.6, -0.85, 0), len(apart))
    links = [
        Link(pair[:2], color, _pair_name(pair, names), _pair_reading(pair), status)
        for status, color in _LINES.items()
        for pair in scene.pairs
        if pair.status == status
    ]
    readings, colors = [f"doubt {d:.2f}" for d in doubts], list(map(color_of, range(len(names))))
    marks = Marks(names, centres, readings, colors=colors, links=links, inside=True)
    groups = {link.group: link.color for link in links}
    return View("Pairs", [], marks=marks, linked=False, groups=groups)


def _pair_name(pair: ScanPair, names: list[str]) -> str:
    return f"{names[pair.source]} and {names[pair.target]}"


def _pair_reading(pair: ScanPair) -> str:
    return f"{pair.status}, overlap {pair.overlap:.0%}"


def _scan_listing(scene: Alignment, names: list[str], doubts: np.ndarray) -> Listing:
    used: list[list[ScanPair]] = [[] for _ in names]
    for pair in scene.pairs:
        for end in pair[:2] if pair.is_used else ():
            used[end].append(pair)
    rows: list[list[object]] = [
        [
            names[k],
            int(scene.groups[k]),
            round(doubts[k], 3),
            len(used[k]),
            max((rounded(pair.overlap) for pair in used[k]), default=None),
            max((rounded(pair.rmse) for pair in used[k]), default=None),
        ]
        for k in np.argsort(-doubts, kind="stable")
    ]
    columns = ["scan", "group", "doubt", "pairs", "best overlap", "worst rmse"]
    remark = (
        "Doubt is the chance that none of the scan's matched pairs is right, each judged alone."
    )
    return Listing(columns, rows, "Scans", remark)


def _pair_listing(scene: Alignment, names: list[str]) -> Listing:
    order = list(_STATUSES)
    pairs = [pair for pair in scene.pairs if pair.status in order]
    rows: list[list[object]] = [
        [_pair_name(pair, names), pair.status, *map(rounded, pair[3:])]
        for pair in sorted(pairs, key=lambda p: (order.index(p.status), -np.nan_to_num(p.rmse)))
    ]
    present = {pair.status for pair in pairs}
    remark = " ".join(f"{s.capitalize()}: {text}." for s, text in _STATUSES.items() if s in present)
    return Listing(["pair", "status", "overlap", "rmse", "confidence"], rows, "Pairs", remark)
