"""The closest point on a mesh, or on the surface that a cloud samples."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

from homolog.geometry.compiled import helper, kernel
from homolog.geometry.neighbours import box_gap, build_tree

_FAN = 7  # on a cloud, a point and its neighbours span the triangles that stand for the surface
_BLOCK = 1 << 18


class Projection(NamedTuple):
    points: np.ndarray  # (n, 3)
    faces: np.ndarray  # (n,) the face that each point lies in; -1 on a cloud
    corners: np.ndarray  # (n, 3) that face's vertices, or three close points of a cloud
    weights: np.ndarray  # (n, 3) of the corners, summing to 1
    distances: np.ndarray  # (n,) from the queries


class Regions(NamedTuple):
    """Keeps each query to its own part of the surface, where parts touch or lie back to back."""

    allowed: np.ndarray  # (a, b) bool: whether queries of group a may land by vertices of group b
    queries: np.ndarray  # (n,) each query's group
    vertices: np.ndarray  # each vertex's group
    reach: np.ndarray  # (n,) a query with nothing allowed this close takes the closest of all


class Hierarchy(NamedTuple):
    """Boxes around the faces, laid out like the nodes of a `Tree`."""

    vertices: np.ndarray
    corners: np.ndarray  # (m, 3) the faces, reordered so that each node's are a slice
    links: np.ndarray
    boxes: np.ndarray
    order: np.ndarray  # (m,) the given index of each reordered face


class Surface:
    def __init__(self, vertices: np.ndarray, faces: np.ndarray | None = None) -> None:
        self.vertices = np.ascontiguousarray(vertices, np.float64)
        self.faces = faces if faces is not None and len(faces) else None
        # A cloud is searched as triangles that have shrunk to points.
        corners = np.arange(len(vertices))[:, None].repeat(3, 1) if self.faces is None else faces
        assert corners is not None
        centres = self.vertices.take(corners[:, 0], axis=0)
        for column in (1, 2):
            centres += self.vertices.take(corners[:, column], axis=0)
        tree = build_tree(centres)
        self._order = tree.order.astype(np.int32)
        self._corners = np.ascontiguousarray(corners.take(self._order, axis=0), np.int32)
        self._links = tree.links
        self._boxes = np.empty((len(self._links), 6))
        _enclose(self.vertices, self._corners, self._links, self._boxes)

    @property
    def hierarchy(self) -> Hierarchy:
        return Hierarchy(self.vertices, self._corners, self._links, self._boxes, self._order)

    def project(self, points: np.ndarray, regions: Regions | None = None) -> Projection:
        points = np.ascontiguousarray(points, np.float64).reshape(-1, 3)
        rows, weights = self._closest(points, regions)
        corners = self._corners[rows]
        faces = self._order[rows]
        if self.faces is None:
            faces[:] = -1
            for start in range(0, len(points), _BLOCK):
                block = slice(start, start + _BLOCK)
                count = min(_FAN, len(self.vertices))
                fans = self._cloud.query(self.vertices[corners[block, 0]], range(1, count + 1))[1]
                _best_of_fans(self.vertices, points[block], fans, corners[block], weights[block])
        found = blend(self.vertices, corners, weights)
        return Projection(found, faces, corners, weights, np.linalg.norm(found - points, axis=1))

    def _closest(
        self, points: np.ndarray, regions: Regions | None
    ) -> tuple[np.ndarray, np.ndarray]:
        none = np.zeros(0, np.int32)
        limits = regions or Regions(np.zeros((0, 0), bool), none, none, np.zeros(0))
        rows, weights = np.empty(len(points), np.int32), np.empty((len(points), 3))
        _search(
            self.vertices,
            self._corners,
            self._links,
            self._boxes,
            points,
            np.ascontiguousarray(limits.allowed),
            np.ascontiguousarray(limits.queries, np.int32),
            np.ascontiguousarray(limits.vertices, np.int32),
            np.ascontiguousarray(limits.reach, np.float64),
            np.empty(256, np.int32),
            rows,
            weights,
        )
        lost = np.flatnonzero(rows < 0)
        if regions is not None and len(lost):
            rows[lost], weights[lost] = self._closest(points[lost], None)
        return rows, weights

    @cached_property
    def _cloud(self) -> scipy.spatial.cKDTree:
        return scipy.spatial.cKDTree(self.vertices, balanced_tree=False)


def finite_surface(
    vertices: np.ndarray, faces: np.ndarray | None
) -> tuple[Surface, np.ndarray, np.ndarray]:
    """Without what is not finite; and the given index of its vertices and of its faces."""
    finite, rows = np.isfinite(vertices).all(1), np.zeros(0, int)
    if faces is not None:
        rows = np.flatnonzero(finite[faces].all(1))
        faces = (np.cumsum(finite) - 1)[faces[rows]]
    return Surface(vertices[finite], faces), np.flatnonzero(finite), rows


def blend(values: np.ndarray, corners: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Per-vertex `values`, of any trailing shape, mixed by each row's corners and weights."""
    shares = weights.reshape(*weights.shape, *[1] * (values.ndim - 1))
    mixed = values.take(corners[:, 0], axis=0) * shares[:, 0]
    for column in range(1, corners.shape[1]):
        mixed += values.take(corners[:, column], axis=0) * shares[:, column]
    return mixed


@kernel
def _enclose(
    vertices: np.ndarray, corners: np.ndarray, links: np.ndarray, boxes: np.ndarray
) -> None:
    for node in range(len(links) - 1, -1, -1):
        for axis in range(3):
            low, high = np.inf, -np.inf
            if links[node, 2] == node + 1:
                for row in range(links[node, 0], links[node, 1]):
                    for corner in range(3):
                        value = vertices[corners[row, corner], axis]
                        low, high = min(low, value), max(high, value)
            else:
                right = links[node + 1, 2]
                low = min(boxes[node + 1, axis], boxes[right, axis])
                high = max(boxes[node + 1, axis + 3], boxes[right, axis + 3])
            boxes[node, axis], boxes[node, axis + 3] = low, high


@helper
def on_triangle(
    vertices: np.ndarray, a: int, b: int, c: int, point: np.ndarray
) -> tuple[float, float, float]:
    """The squared distance to a triangle, null ones too, and the weights of b and c there."""
    bb = bc = cc = pb = pc = pp = 0.0
    for axis in range(3):
        origin = vertices[a, axis]
        to_b, to_c, to_p = (
            vertices[b, axis] - origin,
            vertices[c, axis] - origin,
            point[axis] - origin,
        )
        bb, bc, cc = bb + to_b * to_b, bc + to_b * to_c, cc + to_c * to_c
        pb, pc, pp = pb + to_p * to_b, pc + to_p * to_c, pp + to_p * to_p
    area = bb * cc - bc * bc
    u, v = cc * pb - bc * pc, bb * pc - bc * pb
    if area > 1e-12 * bb * cc and u >= 0 and v >= 0 and u + v <= area:
        return pp - (u * pb + v * pc) / area, u / area, v / area
    u = min(max(pb / (bb + 1e-300), 0.0), 1.0)
    best = (pp - u * (2 * pb - u * bb), u, 0.0)
    v = min(max(pc / (cc + 1e-300), 0.0), 1.0)
    square = pp - v * (2 * pc - v * cc)
    if square < best[0]:
        best = (square, 0.0, v)
    along, length = pc - pb - bc + bb, bb - 2 * bc + cc
    v = min(max(along / (abs(length) + 1e-300), 0.0), 1.0)
    square = pp - 2 * pb + bb - v * (2 * along - v * length)
    return (square, 1 - v, v) if square < best[0] else best


@helper
def _triangle_box_gap(vertices: np.ndarray, a: int, b: int, c: int, point: np.ndarray) -> float:
    square = 0.0
    for axis in range(3):
        p, q, r = vertices[a, axis], vertices[b, axis], vertices[c, axis]
        gap = max(min(p, q, r) - point[axis], point[axis] - max(p, q, r), 0.0)
        square += gap * gap
    return square


@kernel
def _search(
    vertices: np.ndarray,
    corners: np.ndarray,
    links: np.ndarray,
    boxes: np.ndarray,
    points: np.ndarray,
    allowed: np.ndarray,
    query_groups: np.ndarray,
    groups: np.ndarray,
    reach: np.ndarray,
    stack: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
) -> None:
    limited = len(reach) > 0
    for query in range(len(points)):
        point, best = points[query], reach[query] ** 2 if limited else np.inf
        x, y, z = point[0], point[1], point[2]
        rows[query], stack[0], depth = -1, 0, 1
        while depth:
            depth -= 1
            node = np.int64(stack[depth])
            if box_gap(boxes, node, x, y, z) >= best:
                continue
            if links[node, 2] != node + 1:
                near, far = node + 1, np.int64(links[node + 1, 2])
                if box_gap(boxes, far, x, y, z) < box_gap(boxes, near, x, y, z):
                    near, far = far, near
                stack[depth], stack[depth + 1] = far, near
                depth += 2
                continue
            for row in range(links[node, 0], links[node, 1]):
                a, b = np.int64(corners[row, 0]), np.int64(corners[row, 1])
                c = np.int64(corners[row, 2])
                if limited:
                    mine = allowed[query_groups[query]]
                    if not (mine[groups[a]] or mine[groups[b]] or mine[groups[c]]):
                        continue
                if _triangle_box_gap(vertices, a, b, c, point) >= best:
                    continue
                square, u, v = on_triangle(vertices, a, b, c, point)
                if square < best:
                    best, rows[query] = square, row
                    weights[query, 0], weights[query, 1] = max(1 - u - v, 0.0), u
                    weights[query, 2] = v


@kernel
def _best_of_fans(
    vertices: np.ndarray,
    points: np.ndarray,
    fans: np.ndarray,
    corners: np.ndarray,
    weights: np.ndarray,
) -> None:
    for query in range(len(points)):
        a, best = np.int64(corners[query, 0]), np.inf
        # From the nearest neighbours outwards; a wider triangle must be clearly closer.
        for second in range(1, fans.shape[1]):
            for first in range(second):
                b, c = fans[query, first], fans[query, second]
                square, u, v = on_triangle(vertices, a, b, c, points[query])
                if square < 0.8 * best:
                    best, corners[query, 1], corners[query, 2] = max(square, 0.0), b, c
                    weights[query, 0], weights[query, 1] = max(1 - u - v, 0.0), u
                    weights[query, 2] = v
