"""Where the target has less room than the template needs, faces fold or cross. This undoes it."""

from collections.abc import Callable

import numpy as np
from scipy.sparse.csgraph import connected_components

from homolog.geometry.arap import Deformation, Springs, fit_similarities, solve_positions
from homolog.geometry.facets import hinges
from homolog.geometry.graphs import graph_of, smoothed, sum_by
from homolog.geometry.mesh import face_vectors, unit, used_part
from homolog.geometry.rays import crossings
from homolog.matching.wrap.levels import Level
from homolog.matching.wrap.settings import SETTINGS

_CLEARANCE, _LONGEST_PUSH = 0.1, 0.6  # of an edge that is taken back through a face
_THICKEST = 0.12  # of a part whose walls are taken to be its own two
_ISLAND = 0.03  # of the area

Excuse = Callable[[np.ndarray], np.ndarray]  # whether the target crosses itself near each point


class Flaws:
    """Finds the faces that a deformation has folded, crushed or driven through others."""

    def __init__(self, level: Level, excuse: Excuse) -> None:
        assert level.faces is not None
        self.level, self.faces, self.excuse = level, level.faces, excuse
        joints = hinges(level.points, level.faces)
        # A flat edge may bend to a right angle, and one that was bent a little further.
        self.hinges = joints.faces[:, joints.cosines > 0]
        self.least = -np.sqrt(1 - joints.cosines[joints.cosines > 0].clip(0, 1) ** 2) / 2
        self.areas = np.linalg.norm(face_vectors(level.points, level.faces), axis=1)

    def folded(self, positions: np.ndarray) -> np.ndarray:
        """Flags for the corners of folded and crushed faces."""
        vectors, flags = face_vectors(positions, self.faces), np.zeros(len(positions), bool)
        spoilt = np.linalg.norm(vectors, axis=1) < SETTINGS.least_area * self.areas
        spoilt[self.hinges[:, np.vecdot(*unit(vectors)[self.hinges]) < self.least]] = True
        flags[self.faces[spoilt]] = True
        return flags

    def crossed(self, positions: np.ndarray, watched: np.ndarray) -> np.ndarray:
        """(k, 5) an edge and the face that it newly goes through, among the `watched` vertices."""
        used, faces = used_part(self.faces[watched[self.faces].any(1)], len(positions))
        edges, met = crossings(positions[used], faces)
        crossed = used[np.c_[edges, faces[met]]]
        if len(crossed):
            crossed = crossed[~self.level.crossed[crossed].any(1)]
        return crossed[~self.excuse(positions[crossed[:, 0]])] if len(crossed) else crossed


def unfolded(
    level: Level, bend: Deformation, movable: np.ndarray, excuse: Excuse
) -> tuple[np.ndarray, np.ndarray]:
    """The positions with their flaws undone, and the vertices at which some remain."""
    positions, hold = bend.positions.copy(), np.full(len(level), np.inf)
    if level.faces is None:
        return positions, np.zeros(len(level), bool)
    flaws = Flaws(level, excuse)
    crossed = flaws.crossed(positions, np.ones(len(level), bool))
    for _round in range(SETTINGS.unfolding_rounds):
        spoilt = flaws.folded(positions)
        spoilt[crossed] = True
        spoilt |= _beyond(level, crossed[:, :2])
        # What has resisted gets more room.
        loose = movable & (spoilt | (level.links @ (spoilt & (hold < 1)) > 0))
        if not loose.any():
            break
        hold[loose] = np.minimum(hold[loose], 6) / 3
        nodes = np.flatnonzero(loose | (level.links @ loose > 0))
        positions[nodes] = _eased(level, nodes, positions, bend.linear, np.where(loose, hold, 1e4))
        for _ in range(SETTINGS.parting_rounds):
            shifted = (positions != bend.positions).any(1)
            shifted[crossed] = True
            crossed = flaws.crossed(positions, level.links @ shifted > 0)
            if not len(crossed):
                break
            positions += movable[:, None] * _parting(level, positions, crossed)
    spoilt = flaws.folded(positions)
    spoilt[crossed] = True
    return positions, spoilt


def _beyond(level: Level, edges: np.ndarray) -> np.ndarray:
    """The small islands that these edges cut off: all that has gone through."""
    if not len(edges):
        return np.zeros(len(level), bool)
    uncut = level.links.astype(bool) > graph_of(level.points, *edges.T).astype(bool)
    piece = connected_components(uncut, directed=False)[1]
    return (np.bincount(piece, level.areas) < _ISLAND)[piece]


def _parting(level: Level, positions: np.ndarray, crossed: np.ndarray) -> np.ndarray:
    """Steps that take each edge and its face back towards the sides on which they began."""
    edges, faces = crossed[:, :2], crossed[:, 2:]
    apart = level.points[edges].mean(1) - level.points[faces].mean(1)
    # Two walls of a thin part lie behind each other; anything else was in front.
    behind = np.vecdot(apart, face_vectors(level.points, faces)) < 0
    behind &= np.vecdot(apart, apart) < _THICKEST**2
    normals = unit(face_vectors(positions, faces)) * np.where(behind, -1, 1)[:, None]
    heights = np.vecdot(positions[edges] - positions[faces[:, :1]], normals[:, None]).min(1)
    lengths = np.linalg.norm(np.diff(positions[edges], axis=1)[:, 0], axis=1)
    pushes = (
        normals * np.minimum(_CLEARANCE * lengths - heights, _LONGEST_PUSH * lengths)[:, None] / 2
    )
    votes = np.concatenate(
        [np.c_[sign * pushes, np.ones(len(pushes))] for sign in (1, 1, -1, -1, -1)]
    )
    sums = smoothed(level.links, sum_by(crossed.T.ravel(), votes, len(level)))
    return sums[:, :3] / (sums[:, 3:] + 0.5)


def _eased(
    level: Level, nodes: np.ndarray, positions: np.ndarray, linear: np.ndarray, hold: np.ndarray
) -> np.ndarray:
    rest, links = level.points[nodes], level.links[nodes][:, nodes]
    bend = Deformation(positions[nodes].astype(np.float32), linear[nodes])
    smoothing = 10 * level.square_lengths[nodes]
    bend = Deformation(bend.positions, fit_similarities(rest, links, bend, smoothing, 1.0, 0.2))
    springs = Springs.towards(np.zeros_like(rest), hold[nodes])
    return solve_positions(rest, links, bend, springs, SETTINGS.iterations)
