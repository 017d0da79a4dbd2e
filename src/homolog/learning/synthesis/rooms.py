"""Furnished, cluttered rooms in metres, and hand-held scans of them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from homolog.geometry.rigid import random_rotation
from homolog.geometry.voxels import voxel_means
from homolog.learning.synthesis.objects import (
    Mesh,
    Stock,
    blob,
    box,
    cabinet,
    heading,
    joined,
    machined,
    sheet,
    table,
    vessel,
    waves,
)
from homolog.learning.synthesis.scanner import Camera, Sensor, depth_scan

_CATALOGUE = 6  # pieces of furniture that all rooms of a building draw on
_FROM_CATALOGUE = 0.6


def room(stock: Stock, rng: np.random.Generator) -> Mesh:
    """The first 8 vertices are the corners of its walls."""
    if stock.rooms and rng.random() < 0.1:
        return stock.rooms[rng.integers(len(stock.rooms))]
    return _furnished(stock, rng, partial(_furniture, stock, rng))


def building(stock: Stock, rng: np.random.Generator, count: int) -> list[Mesh]:
    """Rooms that share most of their furniture, as in a hotel, and nothing else."""
    catalogue = [_furniture(stock, rng) for _ in range(_CATALOGUE)]

    def furniture() -> Mesh:
        listed = rng.random() < _FROM_CATALOGUE
        return catalogue[rng.integers(_CATALOGUE)] if listed else _furniture(stock, rng)

    return [_furnished(stock, rng, furniture) for _ in range(count)]


def _furnished(stock: Stock, rng: np.random.Generator, furniture: Callable[[], Mesh]) -> Mesh:
    size = rng.uniform((3, 2.4, 3), (6, 3.2, 6))
    parts = [box(-size * (0.5, 0, 0.5), size)]
    clutter = rng.uniform(0.5, 7)
    for side in range(4):
        length, distance = size[[0, 2]] if side % 2 == 0 else size[[2, 0]]
        wall = joined(_along_wall(stock, rng, furniture, length, size[1], clutter))
        wall = wall.placed(shift=np.array([-length / 2, 0, -distance / 2]))
        parts.append(wall.placed(heading(side * np.pi / 2)))
    piece = furniture()
    for _ in range(rng.integers(2, 9)):
        piece = piece if rng.random() < 0.3 else furniture()  # chairs come in sets
        angle = rng.uniform(0, 7) if rng.random() < 0.6 else rng.integers(4) * np.pi / 2
        spot = rng.uniform(-0.33, 0.33, 3) * size * (1, 0, 1)
        parts.append(_cluttered(piece, stock, rng, clutter).placed(heading(angle), spot))
    return joined(parts)


def room_scans(
    mesh: Mesh, rng: np.random.Generator, count: int, sensor: Sensor | None = None
) -> list[np.ndarray]:
    """Scans of one part of a room, each fused from a few frames and a little warped."""
    low, high = mesh.vertices[:8].min(0), mesh.vertices[:8].max(0)
    focus = rng.uniform(low, high)
    axis = rng.choice([0, 2])
    focus[axis] = low[axis] + 0.4 if rng.random() < 0.5 else high[axis] - 0.4
    focus[1] = low[1] + rng.uniform(0.2, 1.2)
    noise, farthest, cell = rng.uniform(0.05, 0.45), rng.uniform(3, 5), rng.uniform(0.015, 0.028)
    scans, sensor = [], replace(sensor or Sensor(), ripples=noise)
    for _ in range(4 * count):
        spots = rng.uniform(low + 0.3, high - 0.3, (8, 3))
        spots[:, 1] = low[1] + rng.uniform(1.1, 1.8)
        spot = spots[np.abs(np.linalg.norm(spots - focus, axis=1) - rng.uniform(1.8, 3.2)).argmin()]
        aim, sweep = focus + rng.normal(0, (0.6, 0.25, 0.6)), rng.normal(0, 0.2, (2, 3))
        frames = []
        for step in range(rng.choice([1, 2, 2, 3])):
            position = spot + step * sweep[0] * 0.6
            camera = Camera(position, aim + step * sweep[1] - position)
            frames.append(depth_scan(mesh, camera, rng, sensor, farthest))
        points = np.vstack(frames)
        points = points[np.linalg.norm(points - spot, axis=1) > 0.6]
        if len(points) < 4000:
            continue
        turn = random_rotation(rng)
        points = voxel_means(points @ turn, cell) @ turn.T
        if len(points) * cell**2 > 2.6:
            scans.append(points + waves(points, rng, 0.8) * rng.uniform(0, 0.012))
        if len(scans) == count:
            break
    return scans


def _furniture(stock: Stock, rng: np.random.Generator) -> Mesh:
    stored = stock.pick(rng, "furniture") if rng.random() < 0.6 else None
    if stored is not None:
        mesh, metres = stored
        metres = metres if metres > 0.45 else rng.uniform(0.6, 1.6)
        return mesh.placed(metres * np.exp(rng.normal(0, 0.12, 3)))
    mesh = (table, table, cabinet, cabinet, machined, blob)[kind := rng.integers(6)](rng)
    return mesh.standing(np.ptp(mesh.vertices, axis=0).max() if kind < 4 else rng.uniform(0.5, 1.5))


def _trinket(stock: Stock, rng: np.random.Generator) -> Mesh:
    stored = stock.pick(rng) if rng.random() < 0.4 else None
    if stored is not None:
        mesh = stored[0]
    elif rng.random() < 0.4:
        mesh = box((0, 0, 0), rng.uniform(0.15, 1, 3))
    else:
        mesh = (blob, vessel, machined)[rng.integers(3)](rng)
    return mesh.standing(rng.uniform(0.12, 0.55)).placed(heading(rng.uniform(0, 7)))


def _cluttered(piece: Mesh, stock: Stock, rng: np.random.Generator, clutter: float) -> Mesh:
    low, high = piece.vertices.min(0), piece.vertices.max(0)
    area = (high - low)[0] * (high - low)[2]
    count = min(rng.poisson(clutter * (0.2 + area)), 8) if high[1] < 1.3 else 0
    spots = rng.uniform(low * 0.8, high * 0.8, (count, 3))
    spots[:, 1] = high[1]
    return joined([piece, *(_trinket(stock, rng).placed(shift=spot) for spot in spots)])


def _along_wall(
    stock: Stock,
    rng: np.random.Generator,
    furniture: Callable[[], Mesh],
    length: float,
    height: float,
    clutter: float,
) -> list[Mesh]:
    """What stands against, or hangs on, the wall z = 0."""
    parts = [box((0, 0, 0), (length, rng.uniform(0.05, 0.15), 0.015))]
    x, gap = 0.0, rng.uniform(0.02, 0.6)
    while (x := x + rng.exponential(gap)) < length - 0.3:
        piece = furniture() if rng.random() < 0.85 else _trinket(stock, rng)
        piece = piece.placed(heading(rng.choice([0, 0, 2, 1, rng.uniform(0, 4)]) * np.pi / 2))
        piece = _cluttered(piece, stock, rng, clutter)
        low = piece.vertices.min(0)
        parts.append(piece.placed(shift=np.array([x - low[0], 0, rng.exponential(0.05) - low[2]])))
        x += np.ptp(piece.vertices[:, 0])
    for _ in range(rng.integers(1, 6)):
        spot, kind = rng.uniform((0, 0.9, 0), (length - 0.5, 1.7, 0)), rng.random()
        if kind < 0.4:  # a picture, a screen or a cupboard
            parts.append(box(spot, (*rng.uniform(0.3, 1.3, 2), np.exp(rng.uniform(-3.8, -0.9)))))
        elif kind < 0.55:  # a pillar or a door
            size = (rng.uniform(0.1, 1), rng.choice([2, height]), np.exp(rng.uniform(-3.5, -0.5)))
            parts.append(box(spot * (1, 0, 0), size))
        elif kind < 0.7:
            shelf = box((-0.5, 0, -0.15), (1, 0.03, 0.3))
            parts.append(
                _cluttered(shelf, stock, rng, 2 * clutter).placed(
                    shift=spot + np.array([0, 0, 0.15])
                )
            )
        elif kind < 0.8:  # a curtain
            x_, y = np.meshgrid(np.linspace(0, rng.uniform(0.5, 2), 40), (0.2, 1.3, height))
            grid = np.stack([x_ + spot[0], y, np.full_like(y, 0.12)], -1)
            grid[..., 2] += 0.035 * waves(grid * (1, 0.03, 1), rng, 0.05)[..., 0]
            parts.append(sheet(grid))
        else:
            parts.append(stock.any_object(rng).placed(rng.uniform(0.3, 0.9), spot))
    return parts
