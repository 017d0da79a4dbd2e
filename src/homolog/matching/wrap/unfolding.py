"""Where the target has less room than the template needs, faces fold. This lets them go again."""

import numpy as np

from homolog.geometry.arap import Deformation, Springs, fit_similarities, solve_positions
from homolog.geometry.facets import hinges
from homolog.geometry.mesh import face_vectors, unit
from homolog.matching.wrap.levels import Level
from homolog.matching.wrap.settings import SETTINGS


def unfolded(level: Level, bend: Deformation, movable: np.ndarray) -> np.ndarray:
    """The positions, with the corners of folded and crushed faces eased towards their own form."""
    positions, faces = bend.positions.copy(), level.faces
    if faces is None:
        return positions
    joints = hinges(level.points, faces)
    # A flat edge may bend to a right angle, and one that was bent a little further.
    pairs, least = joints.faces, -np.sqrt(1 - joints.cosines.clip(0, 1) ** 2) / 2
    pairs, least = pairs[:, joints.cosines > 0], least[joints.cosines > 0]
    areas = np.linalg.norm(face_vectors(level.points, faces), axis=1)
    vectors, hold = face_vectors(positions, faces), np.full(len(level), np.inf)
    for _ in range(SETTINGS.unfolding_rounds):
        normals = unit(vectors)
        spoilt = np.linalg.norm(vectors, axis=1) < SETTINGS.least_area * areas
        spoilt[pairs[:, np.einsum("ij,ij->i", *normals[pairs]) < least]] = True
        loose = np.zeros(len(level), bool)
        loose[faces[spoilt]] = True
        loose |= level.links @ (loose & (hold < 1)) > 0  # what has resisted gets more room
        loose &= movable
        if not loose.any():
            break
        hold[loose] = np.minimum(hold[loose], 6) / 3
        nodes = np.flatnonzero(loose | (level.links @ loose > 0))
        positions[nodes] = _eased(level, nodes, positions, bend.linear, np.where(loose, hold, 1e4))
        changed = np.isin(faces, nodes).any(1)
        vectors[changed] = face_vectors(positions, faces[changed])
    return positions


def _eased(
    level: Level, nodes: np.ndarray, positions: np.ndarray, linear: np.ndarray, hold: np.ndarray
) -> np.ndarray:
    rest, links = level.points[nodes], level.links[nodes][:, nodes]
    bend = Deformation(positions[nodes].astype(np.float32), linear[nodes])
    smoothing = 10 * level.square_lengths[nodes]
    bend = Deformation(bend.positions, fit_similarities(rest, links, bend, smoothing, 1.0, 0.2))
    springs = Springs.towards(np.zeros_like(rest), hold[nodes])
    return solve_positions(rest, links, bend, springs, SETTINGS.iterations)
