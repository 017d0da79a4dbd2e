"""Turn files' polygons and repeated vertices into indexed triangles, and back."""

from typing import NamedTuple

import numpy as np


class Polygons(NamedTuple):
    """A file's faces, and how they were cut into triangles."""

    sizes: np.ndarray  # (p,) corners in each polygon
    corners: np.ndarray  # their vertices, end to end
    triangles: np.ndarray  # (m, 3) positions in `corners`

    @property
    def faces(self) -> np.ndarray:
        return self.corners[self.triangles]

    @property
    def owners(self) -> np.ndarray:
        """(m,) each triangle's polygon."""
        return np.searchsorted(self.sizes.cumsum(), self.triangles[:, 0], "right")


class Faces(NamedTuple):
    """Polygons as they go into a file."""

    sizes: np.ndarray
    corners: np.ndarray
    uv: np.ndarray | None  # (len(corners), 2)
    origins: np.ndarray  # (p,) the polygon of the document that each is, or is a triangle of
    places: np.ndarray  # each corner's position among the document's corners


def ragged_range(starts: np.ndarray, lengths: np.ndarray, step: int = 1) -> np.ndarray:
    """Runs of `lengths[i]` numbers from `starts[i]`, end to end."""
    within = np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)
    return np.repeat(starts, lengths) + within * step


def triangulate(sizes: np.ndarray, corners: np.ndarray, vertices: np.ndarray) -> Polygons:
    """`corners` lists the polygons' vertices end to end.

    A polygon becomes a fan, which starts at its dent if it has one. With more dents no fan need
    stay inside it, so its ears are clipped.
    """
    if (sizes == 3).all():
        return Polygons(sizes, corners, np.arange(len(corners)).reshape(-1, 3))
    starts, counts = sizes.cumsum() - sizes, np.maximum(sizes - 2, 0)
    polygon = np.repeat(np.arange(len(sizes)), counts)
    second = ragged_range(np.ones_like(sizes), counts)
    fan = np.column_stack([np.zeros_like(second), second, second + 1])
    if len(fan) and corners.min() >= 0 and corners.max() < len(vertices):
        points = vertices[corners]
        dents, dent_counts, normals = _dents(sizes, starts, points)
        fan += dents[polygon, None]
        firsts = counts.cumsum() - counts
        for number in np.flatnonzero((dent_counts > 1) & (sizes > 4)):
            ears = _clipped_ears(points[starts[number] :][: sizes[number]], normals[number])
            if 0 < len(ears) <= counts[number]:  # fewer where corners lie on a line
                rows = slice(firsts[number], firsts[number] + counts[number])
                fan[rows] = np.pad(ears, ((0, counts[number] - len(ears)), (0, 0)))
        polygon, fan = polygon[fan.any(axis=1)], fan[fan.any(axis=1)]
    return Polygons(sizes, corners, starts[polygon, None] + fan % sizes[polygon, None])


def _dents(
    sizes: np.ndarray, starts: np.ndarray, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each polygon's corner that turns most against the rest or 0, how many do, and its normal."""
    polygon = np.repeat(np.arange(len(sizes)), sizes)
    first, size = starts[polygon], sizes[polygon]
    place = np.arange(len(points)) - first
    with np.errstate(all="ignore"):  # non-finite vertices are dropped later
        points = points - points[first]
        before, after = points[first + (place - 1) % size], points[first + (place + 1) % size]
        normals = np.zeros((len(sizes), 3))
        np.add.at(normals, polygon, np.cross(points, after))
        turn = (np.cross(points - before, after - points) * normals[polygon]).sum(axis=1)
        # A repeated corner may hide a dent, and so may the turn back along a slit to a hole.
        unsure = (turn == 0) & (((points - before) * (after - points)).sum(axis=1) <= 0)
    dented = np.flatnonzero((turn < 0) & (size > 3))
    dented = dented[np.argsort(-turn[dented])]
    dents = np.zeros_like(sizes)
    dents[polygon[dented]] = place[dented]
    counts = np.bincount(polygon, (turn < 0) + 2 * unsure, len(sizes))
    return dents, counts, normals


def _clipped_ears(points: np.ndarray, normal: np.ndarray) -> np.ndarray:
    """One polygon's triangles, wound as it is."""
    from mapbox_earcut import triangulate_float64

    if not np.abs(points).max() < 1e100:
        return np.empty((0, 3), np.int64)
    axis = np.abs(normal).argmax()
    flat = np.ascontiguousarray((points - points[0])[:, [(axis + 1) % 3, (axis + 2) % 3]])
    ears = triangulate_float64(flat, np.array([len(flat)], np.uint32)).reshape(-1, 3)
    # A simple polygon's triangles are wound like it if their corners come in its order.
    return np.sort(ears.astype(np.int64), axis=1)


def faces_to_write(
    polygons: Polygons | None, faces: np.ndarray | None, uv: np.ndarray | None
) -> Faces:
    """`polygons` in place of their triangles `faces`, but for those that a UV seam now crosses."""
    if polygons is None:
        corners = np.empty(0, np.int64) if faces is None else faces.ravel()
        count, corner_uv = len(corners) // 3, None if uv is None else uv.reshape(-1, 2)
        return Faces(np.full(count, 3), corners, corner_uv, np.arange(count), np.arange(3 * count))
    sizes, corners, triangles = polygons
    if uv is None:
        return Faces(sizes, corners, None, np.arange(len(sizes)), np.arange(len(corners)))
    corner_uv, owners = np.zeros((len(corners), 2)), polygons.owners
    corner_uv[triangles] = uv
    torn = np.zeros(len(sizes), bool)
    torn[owners[(np.abs(corner_uv[triangles] - uv) > 1e-9).any(axis=(1, 2))]] = True
    loose = torn[owners]
    origins = np.r_[np.flatnonzero(~torn), owners[loose]]
    order = np.argsort(origins, kind="stable")
    starts = np.r_[(sizes.cumsum() - sizes)[~torn], len(corners) + 3 * np.arange(loose.sum())]
    sizes = np.r_[sizes[~torn], np.full(loose.sum(), 3)][order]
    rows = ragged_range(starts[order], sizes)
    places = np.r_[np.arange(len(corners)), triangles[loose].ravel()][rows]
    corner_uv = np.vstack([corner_uv, uv[loose].reshape(-1, 2)])[rows]
    return Faces(sizes, corners[places], corner_uv, origins[order], places)


def distinct_rows(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each distinct row first occurs, in order, and each row's number among those."""
    order = np.lexsort(rows.T)
    ranked = rows[order]
    fresh = np.ones(len(rows), bool)
    with np.errstate(invalid="ignore"):
        fresh[1:] = (ranked[1:] != ranked[:-1]).any(axis=1)
    earliest = np.empty(len(rows), np.int64)
    earliest[order] = order[fresh][fresh.cumsum() - 1]
    is_first = earliest == np.arange(len(rows))
    return np.flatnonzero(is_first), (is_first.cumsum() - 1)[earliest]
