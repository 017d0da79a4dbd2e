"""What the target does not place goes with the outer surface around it, and stays under that."""

from typing import NamedTuple

import numpy as np

from homolog.geometry.arap import Deformation, Springs, solve_positions
from homolog.geometry.mesh import unit, vertex_normals
from homolog.geometry.rigid import fit_rigid, moved
from homolog.geometry.surface import Surface, blend
from homolog.geometry.warps import SpaceWarp
from homolog.matching.wrap.levels import Level
from homolog.matching.wrap.settings import SETTINGS

_PUSHES = 4
_TORN = 0.45  # by this share, leaders that have parted are off a similarity


class Skin(NamedTuple):
    """A level at its fitted `positions`."""

    level: Level
    positions: np.ndarray
    leads: np.ndarray  # which nodes the others follow

    def carried(self, points: np.ndarray) -> tuple[Deformation, np.ndarray]:
        parts = self.level.points, self.positions, self.level.areas
        return SpaceWarp(*(each[self.leads] for each in parts))(points)


class Cover:
    """The outer surface as a lid on some points."""

    def __init__(self, skin: Skin, points: np.ndarray) -> None:
        level = skin.level
        assert level.faces is not None
        faces = level.faces[~level.inside[level.faces].any(1)]
        faces = faces if len(faces) else level.faces
        self.surface = Surface(skin.positions, faces)
        self.normals = vertex_normals(skin.positions, faces)
        depths = _depths(Surface(level.points, faces), level.normals, points)[0]
        self.least = np.where(depths > 0, SETTINGS.least_depth * depths, -np.inf)

    def pushes(self, places: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The steps that take these of its points, from their `places`, back under it."""
        depths, normals = _depths(self.surface, self.normals, places)
        return -normals * np.nan_to_num(self.least[rows] - depths).clip(0)[:, None]


def _depths(
    surface: Surface, normals: np.ndarray, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Of each point under the surface, or NaN if it lies beside it; and the normal there."""
    found = surface.project(points)
    normals = unit(blend(normals, found.corners, found.weights))
    depths = np.vecdot(found.points - points, normals)
    return np.where(np.abs(depths) >= 0.8 * found.distances, depths, np.nan), normals


def with_followers(skin: Skin, linear: np.ndarray) -> np.ndarray:
    """The positions, with those of the nodes that do not lead made anew."""
    level, positions, rows = (
        skin.level,
        skin.positions.astype(np.float32),
        np.flatnonzero(~skin.leads),
    )
    if not len(rows):
        return skin.positions
    goals, residuals = skin.carried(level.points[rows])
    # Between lips that have parted no motion suits both, and a lining keeps to its own.
    belief = 1 / (1 + (residuals / _TORN) ** 4)
    weights, linear = np.full(len(level), 1e4), linear.copy()
    weights[rows] = SETTINGS.following * belief
    linear[rows[belief > 0.5]] = goals.linear[belief > 0.5]
    positions[rows] += belief[:, None] * (goals.positions - positions[rows])
    steps, under = np.zeros_like(positions), rows[level.hidden[rows]]
    cover = Cover(skin, level.points[under]) if len(under) and level.faces is not None else None
    for _ in range(_PUSHES):
        springs = Springs.towards(steps, weights)
        bend = Deformation(positions, linear)
        positions = solve_positions(level.points, level.links, bend, springs, SETTINGS.iterations)
        steps[under] = cover.pushes(positions[under]) if cover else 0
        if not steps.any():
            break
        weights[steps.any(1)] = SETTINGS.landmark_weight
    return np.where(skin.leads[:, None], skin.positions, positions + steps)


def loose_pieces(skin: Skin, points: np.ndarray, inner: np.ndarray) -> np.ndarray:
    """Where loose `points` go. `inner` numbers the pieces that keep their form, as an eye does."""
    places, rigid = skin.carried(points)[0].positions, np.flatnonzero(inner >= 0)
    if not len(rigid):
        return places
    cover = Cover(skin, points[rigid])
    for piece in np.unique(inner[rigid]):
        members = np.flatnonzero(inner[rigid] == piece)
        rows = rigid[members]
        places[rows] = moved(points[rows], fit_rigid(points[rows], places[rows], scale=True))
        for _ in range(_PUSHES):
            steps = cover.pushes(places[rows], members)
            if not steps.any():
                break
            places[rows] += steps[np.vecdot(steps, steps).argmax()]
    return places
