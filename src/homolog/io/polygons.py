"""Turn files' polygons and repeated vertices into indexed triangles, and back."""

from typing import NamedTuple

import numpy as np

_MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, and with its bits well spread


class Polygons(NamedTuple):
    """A file's faces, and how they were cut into triangles."""

    sizes: np.ndarray  # (p,) corners in each polygon
    corners: np.ndarray  # their vertices, end to end
    cut: np.ndarray | None  # the `triangles`, unless all polygons are such

    @property
    def triangles(self) -> np.ndarray:
        """(m, 3) positions in `corners`."""
        return np.arange(len(self.corners)).reshape(-1, 3) if self.cut is None else self.cut

    @property
    def faces(self) -> np.ndarray:
        return self.per_corner(self.corners)

    def per_corner(self, values: np.ndarray) -> np.ndarray:
        """One value for each polygon's corner becomes one for each triangle's."""
        return values.reshape(-1, 3, *values.shape[1:]) if self.cut is None else values[self.cut]

    @property
    def owners(self) -> np.ndarray:
        """(m,) each triangle's polygon."""
        if self.cut is None:
            return np.arange(len(self.sizes))
        return np.searchsorted(self.sizes.cumsum(), self.cut[:, 0], "right")

    def reversed(self) -> "Polygons":
        order = reversed_runs(self.sizes)
        cut = None if self.cut is None else order[self.cut][:, ::-1]
        return Polygons(self.sizes, self.corners[order], cut)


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


def reversed_runs(lengths: np.ndarray) -> np.ndarray:
    """The order that reverses each of some runs that lie end to end."""
    return ragged_range(lengths.cumsum() - 1, lengths, -1)


def triangulate(sizes: np.ndarray, corners: np.ndarray, vertices: np.ndarray) -> Polygons:
    """`corners` lists the polygons' vertices end to end.

    A polygon becomes a fan, which starts at its dent if it has one. With more dents no fan need
    stay inside it, so its ears are clipped.
    """
    if (plain := sizes == 3).all():
        return Polygons(sizes, corners, None)
    starts, others = sizes.cumsum() - sizes, np.flatnonzero(~plain)
    places = ragged_range(starts[others], sizes[others])
    owners, fans = _fans(sizes[others], corners[places], vertices)
    # Each triangle's place is after those of all earlier polygons.
    before = np.cumsum(plain)[others[owners]]
    rows = np.insert(starts[plain][:, None] + np.arange(3), before, places[fans], axis=0)
    return Polygons(sizes, corners, rows)


def strip_triangles(sizes: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """The (m, 3) vertices of strips."""
    return corners[strip_places(sizes, corners)]


def strip_places(sizes: np.ndarray, corners: np.ndarray) -> np.ndarray:
    """Their triangles as positions in `corners`. A repeated vertex joins strips, and makes none."""
    counts = np.maximum(sizes - 2, 0)
    first, odd = ragged_range(sizes.cumsum() - sizes, counts), ragged_range(0 * sizes, counts) % 2
    places = np.column_stack([first + odd, first + 1 - odd, first + 2])
    return places[(corners[places] != corners[places[:, [1, 2, 0]]]).all(axis=1)]


def _fans(
    sizes: np.ndarray, corners: np.ndarray, vertices: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each triangle's polygon, and its positions in `corners`."""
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
    return polygon, starts[polygon, None] + fan % sizes[polygon, None]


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
        sides = np.cross(points, after).T
        normals = np.column_stack([np.bincount(polygon, side, len(sizes)) for side in sides])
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
    sizes, corners, triangles = polygons.sizes, polygons.corners, polygons.triangles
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
    with np.errstate(invalid="ignore"):
        earliest = _first_of_same_hash(rows)
        repeats = np.flatnonzero(earliest != np.arange(len(rows)))
        differ = np.zeros(len(repeats), bool)
        for column in rows.T:
            differ |= column[repeats] != column[earliest[repeats]]
        clashes = repeats[differ]
        earliest[clashes] = clashes[_first_equal(rows[clashes])]
    is_first = earliest == np.arange(len(rows))
    return np.flatnonzero(is_first), (is_first.cumsum() - 1)[earliest]


def _first_of_same_hash(rows: np.ndarray) -> np.ndarray:
    """Sorting one number a row, its hash above its place, is ten times as fast as sorting rows."""
    keys, shift = np.zeros(len(rows), np.uint64), np.uint64(len(rows).bit_length())
    for column in rows.T:
        keys ^= np.add(column, 0.0, dtype=np.float64).view(np.uint64)  # which makes -0 and 0 one
        keys ^= keys >> np.uint64(32)
        keys *= _MIXER
    keys = keys >> shift << shift | np.arange(len(rows), dtype=np.uint64)
    keys.sort()
    order, hashes = (keys & (np.uint64(1) << shift) - np.uint64(1)).view(np.int64), keys >> shift
    return _first_in_runs(order, hashes[1:] != hashes[:-1])


def _first_equal(rows: np.ndarray) -> np.ndarray:
    order = np.lexsort(rows.T)
    return _first_in_runs(order, (rows[order[1:]] != rows[order[:-1]]).any(axis=1))


def _first_in_runs(order: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """For each row the first of its run in `order`. A run ends where `changes` is set."""
    fresh = np.r_[True, changes][: len(order)]
    earliest = np.empty(len(order), np.int64)
    earliest[order] = order[fresh][fresh.cumsum() - 1]
    return earliest
