"""What the jobs' sections share: colours, histograms, frames and titles."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from homolog.geometry.rigid import (
    closest_rotation,
    fit_rigid,
)
from homolog.geometry.scatter import some_rows
from homolog.report.content import (
    OUTSIDE,
    Histogram,
    Scale,
)
from homolog.report.preview import (
    facing,
    framing,
)
from homolog.shape import Shape

SOURCE_COLOR, TARGET_COLOR = "#f0a030", "#3f8fd2"
RISING = ("#35419b", "#2a9ab5", "#7cc86a", "#f5d336", "#d7392b")
SIGNED = ("#27479e", "#62b1dc", "#bfe0b4", "#f3b04e", "#c0281f")
CONFIDENCE = Scale(0, 1, ("#b3261e", "#ee8a3a", "#f3dc6b", "#6fb7a4", "#1f6aa5"))


def histogram(
    title: str, values: np.ndarray, scale: Scale, bins: int = 40, weights: np.ndarray | None = None
) -> Histogram:
    outside = np.average((values < scale.low) | (values > scale.high), weights=weights)
    counts, _ = np.histogram(values, bins, (scale.low, scale.high), weights=weights)
    total = len(values) if weights is None else weights.sum()
    remark = OUTSIDE.format(f"{100 * outside:.3g}") if outside else ""
    return Histogram(title, 100 * counts / total, scale, remark=remark)


def rounded(value: float, digits: int = 3) -> float:
    return float(f"{value:.{digits}g}")


def aligned_frames(
    source: np.ndarray, mapped: np.ndarray, target: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Show both shapes from the same side, however they lie in their files."""
    rows = some_rows(len(source), 5000)
    back = closest_rotation(fit_rigid(mapped[rows], source[rows])[:3, :3])
    rotation = facing(source)
    return framing(rotation, source), framing(rotation @ back, target)


def position_colors(points: np.ndarray) -> np.ndarray:
    """For points in a view's frame: a wheel of hues, with rings in which a local slip shows."""
    x, y, z = (points).T[..., None]
    radius = np.sqrt(x**2 + y**2 + z**2)
    hues = np.cos(np.arctan2(y, x) + 1.5 * z + np.radians([0, 120, 240]))
    rings = 0.93 + 0.07 * np.tanh(4 * np.sin(24 * radius))
    return (165 + 90 * hues * np.tanh(6 * np.hypot(x, y))) * rings


def _name(shape: Shape, role: str) -> str:
    return Path(shape.files[0]).name if shape.files else role


def title_of(source: Shape, target: Shape) -> str:
    return f"{_name(source, 'source')} → {_name(target, 'target')}"


def sizes_of(source: Shape, target: Shape) -> dict[str, str]:
    return {
        role: f"{len(shape.vertices):,} {'points' if shape.faces is None else 'vertices'}"
        for role, shape in (("Source", source), ("Target", target))
    }


def notes_of(source: Shape, target: Shape) -> list[str]:
    pairs = ((source, "source"), (target, "target"))
    return [f"{_name(shape, role)}: {note}" for shape, role in pairs for note in shape.notes]
