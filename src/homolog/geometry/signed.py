"""Signed distances from a mesh."""

from typing import NamedTuple

import numpy as np

from homolog.geometry.compiled import helper, kernel
from homolog.geometry.facets import welded, wound_inward
from homolog.geometry.mesh import face_vectors, unit
from homolog.geometry.neighbours import box_gap
from homolog.geometry.rays import winding_numbers
from homolog.geometry.solids import Skin, outer_skin, shells_of
from homolog.geometry.surface import Surface, on_triangle

_BLOCK = 1 << 18
_CRACK = 1e-6  # of the mesh's size: faces this close together meet, as after rounding to float32
_TIE = 1e-3  # of a distance: a crack this wide at its foot is bridged too
_ROUNDING = 1e-9  # of the mesh's size


class Offsets(NamedTuple):
    """A point lies at its foot on the surface, plus its height times its direction."""

    heights: np.ndarray  # (n,) positive outside
    directions: np.ndarray  # (n, 3) outward: the face's normal, except beyond an edge
    faces: np.ndarray  # (n,) that the feet lie in


class SignedSurface(Surface):
    """A mesh whose closed shells face outward, however they were wound.

    Faces between solids that touch or overlap are no part of it: `faces` may be pieces of the
    given ones, but every face number that it returns is the caller's.
    """

    def __init__(self, vertices: np.ndarray, faces: np.ndarray) -> None:
        vectors, skin = face_vectors(vertices, faces), None
        self._at_rim = np.zeros(len(faces), bool)
        if shells_of(faces, len(vertices)).single:  # the usual case needs no welding
            volume = np.einsum("ij,ij->", vectors, vertices[faces[:, 0]] - vertices[faces[0, 0]])
            inward = np.full(len(faces), volume < 0)
        elif skin := _skin_of(vertices, faces):
            inward = skin.inward
        else:
            inward, self._at_rim = wound_inward(vertices, faces)
        super().__init__(*(skin[:2] if skin else (vertices, faces)))
        self._solids = skin and skin.whole
        if skin:
            self._order = skin.origins[self._order].astype(np.int32)
        self.inward_share = float(inward[self._order].mean())
        self.normals = unit(vectors) * np.where(inward, -1, 1)[:, None]
        self._size = float(np.ptp(self._boxes[0].reshape(2, 3), axis=0).max())

    def offsets(self, points: np.ndarray) -> Offsets:
        count = len(points)
        found = Offsets(np.empty(count), np.empty((count, 3)), np.empty(count, np.int32))
        for start in range(0, count, _BLOCK):
            block = slice(start, start + _BLOCK)
            for whole, part in zip(found, self._offsets(points[block]), strict=True):
                whole[block] = part
        return found

    @property
    def is_closed(self) -> bool:
        return not self._at_rim.any()

    def beyond_rim(self, found: Offsets) -> np.ndarray:
        """Which points lie past an open edge, where there is nothing to measure them against."""
        slanted = np.vecdot(found.directions, self.normals[found.faces]) < 0.7
        return slanted & self._at_rim[found.faces]

    def field(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Heights and directions for ICP, in which nothing pulls from beyond a rim."""
        found = self.offsets(points)
        return np.where(self.beyond_rim(found), np.inf, found.heights), found.directions

    def _offsets(self, points: np.ndarray) -> Offsets:
        feet, faces, _, weights, distances = self.project(points)
        away, directions = points - feet, self.normals[faces]
        heights = np.einsum("ij,ij->i", away, directions)
        # Beyond a sharp edge, one of its two faces looks the wrong way.
        beyond = np.flatnonzero((weights.min(axis=1) < 1e-9) & (distances > _ROUNDING * self._size))
        # Around a blade, a wider search than the mesh's cracks call for takes in its other side.
        blended, counts = self._blended(feet[beyond], np.full(len(beyond), _ROUNDING * self._size))
        cracked = (counts < 2) | self._at_rim[faces[beyond]]
        reaches = _CRACK * self._size + _TIE * distances[beyond[cracked]]
        blended[cracked] = self._blended(feet[beyond[cracked]], reaches)[0]
        sides = np.where(np.einsum("ij,ij->i", away[beyond], blended) < 0, -1.0, 1.0)
        if self._solids:  # the cut edges of a skin are ragged
            sides = np.where(winding_numbers(self._solids, points[beyond]), -1.0, 1.0)
        heights[beyond] = sides * distances[beyond]
        directions[beyond] = away[beyond] / heights[beyond, None]
        return Offsets(heights, directions, faces)

    def _blended(self, feet: np.ndarray, reaches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sums = np.zeros((len(feet), 4))
        mesh = self.vertices, self._corners, self._links, self._boxes, self._order, self.normals
        _pseudonormals(*mesh, feet, reaches, np.empty(256, np.int32), sums)
        return sums[:, :3], sums[:, 3]


def _skin_of(vertices: np.ndarray, faces: np.ndarray) -> Skin | None:
    shells = shells_of(welded(vertices, faces), len(vertices))
    return outer_skin(vertices, faces) if shells.closed and not shells.single else None


@kernel
def _pseudonormals(
    vertices: np.ndarray,
    corners: np.ndarray,
    links: np.ndarray,
    boxes: np.ndarray,
    order: np.ndarray,
    normals: np.ndarray,
    feet: np.ndarray,
    reaches: np.ndarray,
    stack: np.ndarray,
    sums: np.ndarray,
) -> None:
    """The normals of the faces at each foot, weighted by angle (Bærentzen and Aanæs, 2005).

    The faces are found by place, so they need not share vertices, and may meet in a T. The last
    column of `sums` counts them.
    """
    for query in range(len(feet)):
        foot, limit = feet[query], reaches[query] ** 2
        stack[0], depth = 0, 1
        while depth:
            depth -= 1
            node = np.int64(stack[depth])
            if box_gap(boxes, node, foot[0], foot[1], foot[2]) > limit:
                continue
            if links[node, 2] != node + 1:
                stack[depth], stack[depth + 1] = node + 1, links[node + 1, 2]
                depth += 2
                continue
            for row in range(links[node, 0], links[node, 1]):
                if _square_gap(vertices, corners[row], foot) <= limit:
                    angle = _angle_at(vertices, corners[row], foot, limit)
                    sums[query, 3] += 1
                    for axis in range(3):
                        sums[query, axis] += angle * normals[order[row], axis]


@helper
def _square_gap(vertices: np.ndarray, face: np.ndarray, point: np.ndarray) -> float:
    """From the closest point itself: `on_triangle`'s own square loses digits on a sliver."""
    a, b, c = np.int64(face[0]), np.int64(face[1]), np.int64(face[2])
    _, u, v = on_triangle(vertices, a, b, c, point)
    square = 0.0
    for axis in range(3):
        origin = vertices[a, axis]
        along = u * (vertices[b, axis] - origin) + v * (vertices[c, axis] - origin)
        square += (point[axis] - origin - along) ** 2
    return square


@helper
def _angle_at(vertices: np.ndarray, face: np.ndarray, foot: np.ndarray, limit: float) -> float:
    """The angle that a face fills around a point of its border."""
    angle = np.pi
    for corner in range(3):
        a, b, c = face[corner], face[(corner + 1) % 3], face[(corner + 2) % 3]
        gap = bb = bc = cc = 0.0
        for axis in range(3):
            origin = vertices[a, axis]
            to_b, to_c = vertices[b, axis] - origin, vertices[c, axis] - origin
            gap += (foot[axis] - origin) ** 2
            bb, bc, cc = bb + to_b * to_b, bc + to_b * to_c, cc + to_c * to_c
        if gap <= limit:  # each corner that is here turns the border, as two do on a needle
            angle -= np.pi - np.arccos(min(max(bc / np.sqrt(bb * cc + 1e-300), -1.0), 1.0))
    return max(angle, 1e-6)
