"""The closest face of a mesh by one look-up, for trying thousands of poses."""

import numpy as np
import scipy

from homolog.geometry.compiled import kernel
from homolog.geometry.mesh import face_vectors, unit
from homolog.geometry.surface import on_triangle

_CELLS = 200_000
_PADDING = 0.08  # of the mesh's diagonal, on each side
_MARGIN = 0.1  # of a cell: a point this close to the surface finds its closest face exactly
_FAR_FACES = 3  # tried for a point whose own cell has none


class FaceGrid:
    """Each cell lists the faces that pass through it. An empty one borrows the closest list.

    Distances are exact close to the surface, and up to about a cell too large elsewhere.
    """

    def __init__(self, vertices: np.ndarray, faces: np.ndarray) -> None:
        self._vertices = np.ascontiguousarray(vertices, np.float64)
        self._faces = np.ascontiguousarray(faces, np.int64)
        self.normals = unit(face_vectors(vertices, faces))
        self._levels = np.vecdot(self.normals, self._vertices[faces[:, 0]])
        low, high = vertices[faces.ravel()].min(axis=0), vertices[faces.ravel()].max(axis=0)
        padding = _PADDING * np.linalg.norm(high - low)
        extent = high - low + 2 * padding
        self._cell = float(np.cbrt(extent.prod() / _CELLS))
        self._origin, self._counts = low - padding, np.ceil(extent / self._cell).astype(np.int64)
        cells, members, gaps = self._crossings()
        self._members = members[np.argsort(cells + gaps / 2)]  # the most central face first
        sizes = np.bincount(cells, minlength=self._counts.prod())
        self._starts = np.concatenate([[0], np.cumsum(sizes)]).astype(np.int32)
        closest = scipy.ndimage.distance_transform_edt(
            sizes.reshape(self._counts) == 0, None, False, True
        )
        self._lender = np.ravel_multi_index(tuple(closest), tuple(self._counts)).ravel()

    def _crossings(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Pairs of a cell and a face, with the face's distance from the cell's middle, in cells."""
        in_cells = (self._vertices - self._origin) / self._cell
        room = 8 * len(self._faces) + 4 * _CELLS
        while True:
            cells, members, gaps = (
                np.empty(room, np.int32),
                np.empty(room, np.int32),
                np.empty(room),
            )
            scratch = np.empty((64, 6), np.int64), np.empty(3)
            count = _cross(in_cells, self._faces, self._counts, *scratch, cells, members, gaps)
            if count <= room:
                return cells[:count], members[:count], gaps[:count]
            room = count

    def __call__(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each point's distance from the surface, and the direction in which that grows."""
        return self.closest(points)[:2]

    def closest(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The same, and each point's face."""
        count = len(points)
        found = np.empty(count), np.empty((count, 3)), np.empty(count, np.int32)
        mesh = self._vertices, self._faces, self.normals, self._levels
        grid = self._origin, self._cell, self._counts, self._lender, self._starts, self._members
        _look_up(*mesh, *grid, np.ascontiguousarray(points), *found)
        return found


@kernel
def _cross(
    vertices: np.ndarray,
    faces: np.ndarray,
    counts: np.ndarray,
    blocks: np.ndarray,
    middle: np.ndarray,
    cells: np.ndarray,
    members: np.ndarray,
    gaps: np.ndarray,
) -> int:
    """Halve each face's box down to single cells, so that a long thin face costs its length."""
    count = 0
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        for axis in range(3):
            x, y, z = vertices[a, axis], vertices[b, axis], vertices[c, axis]
            blocks[0, axis] = max(int(min(x, y, z) - _MARGIN), 0)
            blocks[0, axis + 3] = min(int(max(x, y, z) + _MARGIN) + 1, counts[axis])
        depth = 1
        while depth:
            depth -= 1
            widest, width, diagonal = 0, 0, 0.0
            for axis in range(3):
                side = blocks[depth, axis + 3] - blocks[depth, axis]
                middle[axis] = blocks[depth, axis] + side / 2
                diagonal += side * side
                if side > width:
                    widest, width = axis, side
            gap = np.sqrt(max(on_triangle(vertices, a, b, c, middle)[0], 0.0))
            if gap > np.sqrt(diagonal) / 2 + _MARGIN:
                continue
            if width > 1:
                for column in range(6):
                    blocks[depth + 1, column] = blocks[depth, column]
                cut = blocks[depth, widest] + width // 2
                blocks[depth, widest + 3], blocks[depth + 1, widest] = cut, cut
                depth += 2
                continue
            if count < len(cells):
                row = blocks[depth, 0] * counts[1] + blocks[depth, 1]
                cells[count], members[count] = row * counts[2] + blocks[depth, 2], face
                gaps[count] = gap
            count += 1
    return count


@kernel
def _look_up(
    vertices: np.ndarray,
    faces: np.ndarray,
    normals: np.ndarray,
    levels: np.ndarray,
    origin: np.ndarray,
    size: float,
    counts: np.ndarray,
    lender: np.ndarray,
    starts: np.ndarray,
    members: np.ndarray,
    points: np.ndarray,
    distances: np.ndarray,
    directions: np.ndarray,
    closest: np.ndarray,
) -> None:
    for query in range(len(points)):
        point, cell = points[query], 0
        for axis in range(3):
            place = min(max((point[axis] - origin[axis]) / size, 0.0), counts[axis] - 1.0)
            cell = cell * counts[axis] + int(place)
        first, last = starts[lender[cell]], starts[lender[cell] + 1]
        if lender[cell] != cell:
            last = min(last, first + _FAR_FACES)
        best, face, u, v = np.inf, members[first], 0.0, 0.0
        for row in range(first, last):
            other = members[row]
            height = point[0] * normals[other, 0] + point[1] * normals[other, 1]
            height += point[2] * normals[other, 2] - levels[other]
            if height * height >= 0.999 * best:  # as for all that are level with one already hit
                continue
            found = on_triangle(vertices, faces[other, 0], faces[other, 1], faces[other, 2], point)
            if found[0] < best:
                best, face, u, v = found[0], other, found[1], found[2]
        square = 0.0
        for axis in range(3):
            a, b = vertices[faces[face, 0], axis], vertices[faces[face, 1], axis]
            away = point[axis] - a - u * (b - a) - v * (vertices[faces[face, 2], axis] - a)
            directions[query, axis] = away
            square += away * away
        closest[query] = face
        distances[query] = distance = np.sqrt(square)
        for axis in range(3):
            on_it = distance < 1e-9 * size
            directions[query, axis] = (
                normals[face, axis] if on_it else directions[query, axis] / distance
            )
