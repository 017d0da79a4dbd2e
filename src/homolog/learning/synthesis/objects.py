"""Rigid objects: procedural ones, and those of a material folder."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from homolog.geometry.rigid import random_rotation, rotation_about
from homolog.shape import InputError


class Mesh(NamedTuple):
    vertices: np.ndarray
    faces: np.ndarray

    def placed(self, linear: np.ndarray | float = 1.0, shift: np.ndarray | float = 0.0) -> "Mesh":
        """`linear` is a matrix, a factor for each axis, or one factor."""
        vertices = self.vertices @ linear.T if np.ndim(linear) == 2 else self.vertices * linear  # type: ignore[union-attr]
        return Mesh(vertices + shift, self.faces)

    def standing(self, size: np.ndarray | float = 1.0) -> "Mesh":
        """Centred on the y axis and resting on y = 0; `size` is its longest side, or all three."""
        low, extent = self.vertices.min(0), np.ptp(self.vertices, axis=0) + 1e-9
        factor = size / (extent if np.ndim(size) else extent.max())
        return self.placed(factor, -(low + extent * (0.5, 0, 0.5)) * factor)


def joined(meshes: Sequence[Mesh]) -> Mesh:
    starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes)])
    faces = [mesh.faces + start for mesh, start in zip(meshes, starts, strict=False)]
    return Mesh(np.vstack([mesh.vertices for mesh in meshes]), np.vstack(faces))


def heading(angle: float) -> np.ndarray:
    return rotation_about(np.array([0.0, angle, 0.0]))


def sheet(grid: np.ndarray) -> Mesh:
    """The surface through a (rows, columns, 3) grid of points."""
    index = np.arange(grid.size // 3).reshape(grid.shape[:2])
    a, b, c, d = index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]
    return Mesh(grid.reshape(-1, 3), np.stack([a, b, c, a, c, d], -1).reshape(-1, 3))


_CORNERS = np.indices((2, 2, 2)).reshape(3, -1).T
_SIDES = np.array(
    [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]]
)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


def box(low: Sequence[float] | np.ndarray, size: Sequence[float] | np.ndarray) -> Mesh:
    return Mesh(_CORNERS * np.asarray(size, float) + low, _SIDES)


def lathe(radii: Sequence[float] | np.ndarray, heights: Sequence[float] | np.ndarray) -> Mesh:
    """A profile turned about the y axis."""
    angles = np.linspace(0, 2 * np.pi, 17)
    x, z = np.outer(radii, np.cos(angles)), np.outer(radii, np.sin(angles))
    return sheet(np.stack([x, np.outer(heights, np.ones(17)), z], -1))


def cylinder(radius: float, height: float) -> Mesh:
    return lathe([0, radius, radius, 0], [0, 0, height, height])


def waves(points: np.ndarray, rng: np.random.Generator, length: float) -> np.ndarray:
    """A smooth random vector field of about unit size, which changes over `length`."""
    phases = points @ rng.normal(0, 1 / length, (3, 6)) + rng.uniform(0, 2 * np.pi, 6)
    return np.sin(phases.astype(np.float32)) @ rng.normal(0, 0.6, (6, 3))


def blob(rng: np.random.Generator, detail: int = 12) -> Mesh:
    """A lumpy superquadric: a stone, a cushion or a sculpture."""
    up, around = np.meshgrid(np.linspace(0, np.pi, detail), np.linspace(0, 2 * np.pi, 2 * detail))
    ball = np.stack([np.sin(up) * np.cos(around), np.cos(up), np.sin(up) * np.sin(around)], -1)
    power = rng.choice([2, 2, 4, 8])
    grid = ball / (np.abs(ball) ** power).sum(-1, keepdims=True) ** (1 / power)
    for length, most in ((0.7, 0.3), (0.25, 0.12), (0.1, 0.04))[: 1 + detail // 12]:
        grid = grid + waves(ball, rng, length) * rng.uniform(0, most)
    return sheet(grid * rng.uniform(0.35, 1, 3))


def vessel(rng: np.random.Generator) -> Mesh:
    """A bottle, bowl, cup or lamp."""
    knots = rng.integers(2, 7)
    heights = np.linspace(0, 1, 12)
    radii = np.interp(heights, np.linspace(0, 1, knots), rng.uniform(0.15, 1, knots))
    lid = 0 if rng.random() < 0.5 else radii[-1]
    parts = [lathe([0, *radii, lid], np.r_[0, heights, 1] * np.exp(rng.uniform(-0.5, 1.8)))]
    if rng.random() < 0.3:
        parts.append(box((radii[5], 0.3, -0.05), rng.uniform(0.1, 0.7, 3) * (1, 1, 0.3)))
    return joined(parts)


def table(rng: np.random.Generator) -> Mesh:
    """A table or, with a back, a chair, bench or bed."""
    width, height, depth = rng.uniform((0.5, 0.3, 0.5), (1.6, 0.8, 0.9))
    leg, top = rng.uniform(0.03, 0.09), np.exp(rng.uniform(-3.7, -1.4))
    parts = [box((0, height, 0), (width, top, depth))]
    if rng.random() < 0.25:
        parts += [box((x, 0, 0), (leg, height, depth)) for x in (0, width - leg)]
    else:
        spots = [(x, 0, z) for x in (0, width - leg) for z in (0, depth - leg)]
        parts += [box(spot, (leg, height, leg)) for spot in spots]
    if rng.random() < 0.6:
        back = box((0, 0, 0), (width, rng.uniform(0.3, 0.7), top))
        parts.append(back.placed(rotation_about(np.array([-rng.uniform(0, 0.3), 0, 0])), 0.0))
        parts[-1] = parts[-1].placed(shift=np.array([0, height, 0]))
        if rng.random() < 0.5:
            parts += [box((x, height, 0), (top, top + 0.2, depth)) for x in (0, width - top)]
    return joined(parts)


def cabinet(rng: np.random.Generator) -> Mesh:
    """Shelves, some with things on them and some behind doors."""
    width, height, depth = rng.uniform((0.5, 0.6, 0.25), (1.6, 2.0, 0.6))
    parts = [box((0, 0, 0), (width, height, 0.02))]
    parts += [box((x, 0, 0), (0.03, height, depth)) for x in (0, width - 0.03)]
    levels = np.linspace(0, height, rng.integers(3, 7))
    parts += [box((0, y, 0), (width, 0.03, depth)) for y in levels]
    closed = rng.random()
    for y in levels[:-1]:
        if rng.random() < closed:
            parts.append(box((0.02, y + 0.04, depth), (width - 0.04, levels[1] - 0.05, 0.02)))
            continue
        for x in rng.uniform(0, 0.7 * width, rng.integers(4)):
            size = rng.uniform(0.3, 0.95, 3) * (0.3 * width, levels[1], depth)
            parts.append(box((x, y, 0), size))
    return joined(parts)


def machined(rng: np.random.Generator) -> Mesh:
    """Boxes and cylinders along the axes, often with a plane of symmetry."""
    extent = np.exp(rng.uniform(-1.2, 0, 3))
    parts = [box(-extent / 2, extent)]
    for _ in range(rng.integers(1, 9)):
        size = np.exp(rng.uniform(-3.2, -0.3, 3))
        part = box(-size / 2, size) if rng.random() < 0.6 else cylinder(size[0] / 2, size[1])
        turn = random_rotation(rng) if rng.random() < 0.2 else np.eye(3)[rng.permutation(3)]
        parts.append(part.placed(turn, rng.uniform(-0.6, 0.6, 3) * extent))
    if rng.random() < 0.5:
        parts += [part.placed(np.array([-1.0, 1, 1])) for part in parts[1:]]
    return joined(parts)


def plate(rng: np.random.Generator) -> Mesh:
    """A flat, printed or cut part: a polygon around a hole, often symmetric, often with bosses."""
    repeats, corners = rng.choice([1, 1, 1, 2, 3, 4]), rng.integers(3, 8)
    angles = np.linspace(0, 2 * np.pi, repeats * corners + 1)
    outer = np.resize(rng.uniform(0.35, 1, corners), len(angles))
    inner = np.full(len(angles), rng.choice([0, rng.uniform(0.08, 0.3)]))
    radii, thickness = np.array([inner, outer, outer, inner, inner]), np.exp(rng.uniform(-3, -0.7))
    heights = np.outer([0, 0, thickness, thickness, 0], np.ones(len(angles)))
    parts = [sheet(np.stack([radii * np.cos(angles), heights, radii * np.sin(angles)], -1))]
    for corner in rng.integers(len(angles), size=rng.choice([0, 0, 1, 3])):
        spot = 0.7 * outer[corner] * np.array([np.cos(angles[corner]), 0, np.sin(angles[corner])])
        boss = cylinder(rng.uniform(0.04, 0.15), thickness + rng.uniform(0.05, 0.4))
        parts.append(boss.placed(shift=spot))
    return joined(parts)


def turned_part(rng: np.random.Generator) -> Mesh:
    """A stepped shaft, peg or knob."""
    steps = rng.integers(2, 6)
    levels = np.r_[0, np.cumsum(rng.uniform(0.2, 1, steps))]
    radii = rng.uniform(0.25, 1, steps) * np.exp(rng.uniform(-1, 0.5))
    return lathe(np.r_[0, radii.repeat(2), 0], levels.repeat(2))


def designed_part(rng: np.random.Generator) -> Mesh:
    """Its longest side is 1, and it stands on y = 0."""
    return (plate, plate, machined, machined, turned_part)[rng.integers(5)](rng).standing()


def sculpture(rng: np.random.Generator) -> Mesh:
    parts = [blob(rng, 30)]
    for _ in range(rng.integers(6)):
        linear = random_rotation(rng) * rng.uniform(0.1, 0.7, 3)
        parts.append(blob(rng).placed(linear, rng.normal(0, 0.45, 3)))
    return joined(parts)


MAKERS: tuple[Callable[[np.random.Generator], Mesh], ...] = (
    vessel,
    table,
    table,
    cabinet,
    machined,
    machined,
    sculpture,
)


def procedural_object(rng: np.random.Generator) -> Mesh:
    """Its longest side is 1, and it stands on y = 0."""
    return MAKERS[rng.integers(len(MAKERS))](rng).standing()


class Stock:
    """The meshes that scenes are built from. Every tenth is kept out of training."""

    def __init__(self, material: Path | None, held_out: bool = False) -> None:
        self.material, self.held_out = material, held_out
        self.objects = self._stored("objects")  # with category and size in metres

    @cached_property
    def rooms(self) -> list[Mesh]:
        return [row[0] for row in self._stored("rooms")]

    def _stored(self, name: str) -> list[tuple[Mesh, str, float]]:
        if self.material is None:
            return []
        meshes, columns = _read_meshes(self.material / "objects" / f"{name}.npz")
        kinds = columns.get("category", np.full(len(meshes), "prop")).tolist()
        sizes = columns.get("metres", np.full(len(meshes), np.nan)).tolist()
        rows = enumerate(zip(meshes, kinds, sizes, strict=True))
        return [row for number, row in rows if (number % 10 == 9) == self.held_out]

    def pick(self, rng: np.random.Generator, *categories: str) -> tuple[Mesh, float] | None:
        """A stored object and its size in metres (NaN if unknown), if there is one."""
        rows = [row for row in self.objects if not categories or row[1] in categories]
        return rows[rng.integers(len(rows))][::2] if rows else None

    def any_object(self, rng: np.random.Generator, *categories: str) -> Mesh:
        """A stored or a procedural object, stretched at random. Its longest side is 1."""
        stored = self.pick(rng, *categories) if rng.random() < 0.65 else None
        mesh = procedural_object(rng) if stored is None else stored[0]
        return mesh.placed(np.exp(rng.normal(0, 0.18, 3))).standing()


def _read_meshes(file: Path) -> tuple[list[Mesh], dict[str, np.ndarray]]:
    try:
        with np.load(file) as stored:
            columns = dict(stored)
        vertices = np.split(columns["vertices"].astype(float), columns["vertex_offsets"][1:-1])
        faces = np.split(columns["faces"].astype(np.int64), columns["face_offsets"][1:-1])
    except (OSError, KeyError, ValueError) as error:
        raise InputError(f"{file}: not a readable collection of meshes") from error
    return [Mesh(*pair) for pair in zip(vertices, faces, strict=True)], columns
