"""How the faces of a mesh hang together: flat facets, creases, shells, and which side is out."""

from typing import NamedTuple

import numpy as np
import scipy

from homolog.geometry.mesh import boundary_vertices, coincident, face_vectors, unit, wound_outward

_FLAT = np.cos(np.radians(0.2))  # allows for corners that were rounded to float32
_SHARP = np.cos(np.radians(32))  # a cylinder of twelve sides is still round
_FACET_RATIO = 8.0  # a facet this much larger than its neighbour is no strip of the same curve
_WINDING_PROBES = 5


class Hinges(NamedTuple):
    """The edges that two faces share. Side 3f + k runs from corner k of face f to the next."""

    sides: np.ndarray  # (2, k)
    cosines: np.ndarray  # (k,) of the angle between the two faces' normals

    @property
    def faces(self) -> np.ndarray:
        return self.sides // 3


def welded(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """The same faces, with one vertex standing for all that lie in one place."""
    first, place = coincident(vertices)
    return first[place][faces]


def hinges(vertices: np.ndarray, faces: np.ndarray) -> Hinges:
    following = faces[:, [1, 2, 0]]
    keys = (
        np.minimum(faces, following).astype(np.int64) << 32 | np.maximum(faces, following)
    ).ravel()
    order = np.argsort(keys, kind="stable")
    twins = np.flatnonzero(np.diff(keys[order]) == 0)
    sides = np.array([order[twins], order[twins + 1]])
    normals = _normals(vertices, faces)[0]
    return Hinges(sides, np.einsum("ij,ij->i", *normals[sides // 3]))


def _normals(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    vectors = face_vectors(vertices, faces)
    return unit(vectors), np.linalg.norm(vectors, axis=1)


def components(pairs: np.ndarray, count: int) -> np.ndarray:
    """A label for each of `count` things, the same for those that (2, k) `pairs` connect."""
    links = scipy.sparse.coo_array((np.ones(pairs.shape[1], bool), tuple(pairs)), (count, count))
    return scipy.sparse.csgraph.connected_components(links, directed=False)[1]


def flat_facets(joints: Hinges, count: int) -> np.ndarray:
    """A label for each of `count` faces, the same across edges that do not bend."""
    return components(joints.faces[:, joints.cosines > _FLAT], count)


def creases(joints: Hinges, areas: np.ndarray) -> np.ndarray:
    """Which hinges a designer meant as edges: sharp ones, and those around large flat facets."""
    facets = flat_facets(joints, len(areas))
    sizes = np.bincount(facets, areas)[facets[joints.faces]]
    several = np.bincount(facets)[facets[joints.faces]].max(axis=0, initial=0) > 1
    unequal = sizes.max(axis=0, initial=0) > _FACET_RATIO * sizes.min(axis=0, initial=np.inf)
    return (joints.cosines < _SHARP) | (several & unequal)


def smooth_patches(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """A label for each face, the same within one plane, bore or other surface between creases."""
    joints = hinges(vertices, welded(vertices, faces))
    smooth = ~creases(joints, _normals(vertices, faces)[1])
    return components(joints.faces[:, smooth], len(faces))


def split_at_creases(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give each side of a crease its own vertices: the old row of each, and the faces over them."""
    joints = hinges(vertices, faces)
    starts = joints.sides[:, ~creases(joints, _normals(vertices, faces)[1])]
    ends = starts - starts % 3 + (starts + 1) % 3
    pairs = np.hstack([[starts[0], ends[1]], [ends[0], starts[1]]])
    corners = faces.ravel()
    fans = components(pairs[:, corners[pairs[0]] == corners[pairs[1]]], faces.size)
    rows = np.empty(fans.max() + 1, np.int64)
    rows[fans] = corners
    return rows, fans.reshape(-1, 3)


def wound_inward(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which faces of closed shells look into the material, and which touch an open edge."""
    joined = welded(vertices, faces)
    proper = np.flatnonzero((joined != joined[:, [1, 2, 0]]).all(axis=1))
    inward, at_rim = np.zeros((2, len(faces)), bool)
    joined = joined[proper]
    if not face_vectors(vertices, joined).any():
        return inward, at_rim
    shells = components(hinges(vertices, joined).faces, len(joined))
    at_rim[proper] = np.isin(joined, boundary_vertices(joined)).any(axis=1)
    closed = np.bincount(shells, at_rim[proper]) == 0
    if not closed.any():
        inward[:] = _encloses_backwards(vertices, joined)
        return inward, at_rim
    turned = wound_outward(vertices, joined)[0][:, 0] != joined[:, 0]
    # The wall of a cavity rightly faces the cavity's middle, so it follows the shell around it.
    mostly = np.bincount(shells, turned) > np.bincount(shells) / 2
    outermost = _outermost(vertices[joined[:, 0]], shells, closed)
    cavity = mostly != mostly[outermost]
    inward[proper] = closed[shells] & (turned != cavity[shells])
    return inward, at_rim


def _outermost(points: np.ndarray, shells: np.ndarray, closed: np.ndarray) -> np.ndarray:
    """For each shell, the largest closed one whose box holds it: as a rule, itself."""
    low, high = np.full((len(closed), 3), np.inf), np.full((len(closed), 3), -np.inf)
    np.minimum.at(low, shells, points)
    np.maximum.at(high, shells, points)
    outermost = np.arange(len(closed))
    for shell in np.argsort((high - low).sum(axis=1) * closed)[-100:]:
        if closed[shell]:
            outermost[((low > low[shell]) & (high < high[shell])).all(axis=1)] = shell
    return outermost


def _encloses_backwards(vertices: np.ndarray, faces: np.ndarray) -> bool:
    """For a mesh with cracks: whether its winding number just in front of its faces is -1."""
    vectors = face_vectors(vertices, faces)
    areas = np.linalg.norm(vectors, axis=1)
    corners = vertices[faces]
    middle = areas @ corners[:, 0] / areas.sum()
    if np.einsum("ij,ij->", vectors, corners[:, 0] - middle) >= 0:
        return False
    shares = (np.arange(_WINDING_PROBES) + 0.5) / _WINDING_PROBES
    for face in np.searchsorted(np.cumsum(areas), shares * areas.sum()):
        rays = corners - corners[face].mean(axis=0) - 1e-4 * vectors[face] / np.sqrt(areas[face])
        a, b, c = unit(rays).transpose(1, 0, 2)
        # Van Oosterom and Strackee's solid angle of a triangle.
        halves = np.arctan2(
            (a * np.cross(b, c)).sum(axis=1), 1 + (a * b + b * c + c * a).sum(axis=1)
        )
        if abs(halves.sum() / (2 * np.pi) + 1) > 0.01:
            return False
    return True
