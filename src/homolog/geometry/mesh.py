"""Mending and refining triangle meshes."""

import numpy as np
import scipy

_GRID_BITS = 21  # three of them fit one integer key
_BULK = 0.97  # the share of the points that is never far from the others
_FEWEST_FOR_A_BULK = 20


def face_vectors(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Each face's normal, with the face's area as its length."""
    a, b, c = vertices.take(faces.T, axis=0)
    return np.cross(b - a, c - a) / 2


def to_corners(faces: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """Per-face `values` shared out equally among the `count` vertices."""
    starts = np.arange(0, faces.size + 1, 3)
    thirds = np.full(faces.size, 1 / 3)
    return scipy.sparse.csc_array((thirds, faces.ravel(), starts), (count, len(faces))) @ values


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scaled to length 1 along the last axis; zero stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30)


def vertex_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    return unit(to_corners(faces, face_vectors(vertices, faces), len(vertices)))


def far_points(points: np.ndarray, gap: float = 2.0) -> np.ndarray:
    """The few that lie `gap` times as far from the median as the rest do, as a zero return may."""
    # A heap of zero returns counts once.
    sample = np.unique(points[:: len(points) // 2000 + 1], axis=0)
    centre = np.median(sample, axis=0)
    bulk = np.quantile(np.abs(sample - centre).max(1), _BULK, method="lower")
    radii = np.maximum.reduce([np.abs(axis - x) for axis, x in zip(points.T, centre, strict=True)])
    outer = np.sort(np.append(radii[radii > bulk], bulk))
    jumps = outer[:-1][(outer[1:] > gap * outer[:-1]) & (len(sample) >= _FEWEST_FOR_A_BULK)]
    return radii > jumps.min(initial=np.inf)


def coincident(vertices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One vertex for each distinct position, and each vertex's place in that list.

    Positions count as one within about a millionth of the extent, to which far points do not add.
    The list is in spatial order.
    """
    far = far_points(vertices)
    if far.any():
        keys = np.empty(len(vertices), np.int64)
        keys[~far] = grid_keys(vertices[~far])
        keys[far] = -1 - np.unique(vertices[far], axis=0, return_inverse=True)[1].ravel()
    else:
        keys = grid_keys(vertices)
    _, first, place = np.unique(keys, return_index=True, return_inverse=True)
    return first, place


def distinct_faces(faces: np.ndarray) -> np.ndarray:
    """The indices of the faces left when repeats, and faces with a repeated corner, are gone."""
    a, b, c = faces.T
    proper = np.flatnonzero((a != b) & (b != c) & (c != a))
    ordered = np.sort(faces[proper], axis=1).astype(np.int64)
    order = np.lexsort((ordered[:, 2], ordered[:, 0] << 32 | ordered[:, 1]))
    keep = np.ones(len(order), bool)
    keep[1:] = np.diff(ordered[order], axis=0).any(1)
    return proper[order[keep]]


def used_part(faces: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The vertices that `faces` use, and the faces renumbered to them."""
    used = np.zeros(count, bool)
    used[faces] = True
    return np.flatnonzero(used), (np.cumsum(used) - 1).astype(faces.dtype)[faces]


def grid_keys(vertices: np.ndarray, step: float = 0.0) -> np.ndarray:
    """One integer for each cube of this size, or of the least size that the integers allow."""
    step = max(step, max(np.ptp(axis) for axis in vertices.T) / (2**_GRID_BITS - 2)) or 1.0
    keys = np.zeros(len(vertices), np.int64)
    for axis in vertices.T:
        keys = keys << _GRID_BITS | np.rint((axis - axis.min()) / step).astype(np.int64)
    return keys


def _edge_keys(faces: np.ndarray) -> np.ndarray:
    """(m, 3): one integer for each side, the same from both of its faces."""
    following = faces[:, [1, 2, 0]]
    return np.minimum(faces, following).astype(np.int64) << 32 | np.maximum(faces, following)


def boundary_vertices(faces: np.ndarray) -> np.ndarray:
    """The ends of the edges that only one face has."""
    keys = np.sort(_edge_keys(faces), axis=None)
    same = np.concatenate([[False], keys[1:] == keys[:-1], [False]])
    single = keys[~same[:-1] & ~same[1:]]
    return np.union1d(single >> 32, single & 2**32 - 1)


def wound_outward(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The faces wound alike within each patch and facing out, and the vertices on open edges."""
    keys = _edge_keys(faces).ravel()
    order = np.argsort(keys).astype(np.int32)
    keys = keys[order]
    same = np.concatenate([[False], keys[1:] == keys[:-1], [False]])
    del keys
    # Only an edge of exactly two faces says how they should be wound.
    twin = np.flatnonzero(same[1:-1] & ~same[:-2] & ~same[2:])
    one, other = order[twin], order[twin + 1]
    corners = faces.ravel()
    clash = corners[one] == corners[other]

    # Node 2f is face f as given and 2f + 1 is it flipped; a component is one consistent choice.
    starts = np.concatenate([one // 3 * 2, one // 3 * 2 + 1])
    ends = np.concatenate([other // 3 * 2 + clash, other // 3 * 2 + ~clash])
    links = scipy.sparse.csr_array(
        (np.ones(len(starts), bool), (starts, ends)), (2 * len(faces),) * 2
    )
    choice = scipy.sparse.csgraph.connected_components(links, directed=False)[1].reshape(-1, 2)
    patch, sign = choice.min(1), np.where(choice[:, 0] <= choice[:, 1], 1.0, -1.0)

    vectors = face_vectors(vertices, faces)
    areas = np.linalg.norm(vectors, axis=1)
    centres = vertices[faces[:, 0]]
    centres -= areas @ centres / areas.sum()
    volume = np.bincount(patch, sign * np.einsum("ij,ij->i", vectors, centres))
    flipped = sign * volume[patch] < 0
    rim = np.unique(corners[order[~same[:-1] & ~same[1:]]])
    return np.where(flipped[:, None], faces[:, ::-1], faces), rim


def split_long_edges(
    values: np.ndarray, faces: np.ndarray, length: float, most: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Halve edges until none is longer than `length`, or there are `most` vertices.

    `values` has the position in its first three columns; any others are interpolated. Returns
    the values, old vertices first, the faces, and the old face that each new one lies in.
    """
    parent, finished = np.arange(len(faces)), []
    while len(values) < most:
        sides = np.sqrt(sum((x[faces] - x[faces[:, [1, 2, 0]]]) ** 2 for x in values[:, :3].T))
        # A face with no side over the length is never cut, so later rounds skip it.
        short = (sides[:, 0] <= length) & (sides[:, 1] <= length) & (sides[:, 2] <= length)
        if short.all():
            break
        finished.append((faces[short], parent[short]))
        faces, parent, sides = faces[~short], parent[~short], sides[~short]
        long = sides > max(length, 0.6 * sides.max())
        keys, place = np.unique(_edge_keys(faces)[long], return_inverse=True)
        middle = np.full(faces.shape, -1, faces.dtype)
        middle[long] = len(values) + place
        values = np.vstack([values, (values[keys >> 32] + values[keys & 0xFFFFFFFF]) / 2])
        faces, parent = _bisect(faces, middle, np.where(long, sides, 0), parent)
    faces, parent = map(np.concatenate, zip(*finished, (faces, parent), strict=True))
    return values, faces, parent


def _bisect(
    faces: np.ndarray, middle: np.ndarray, sides: np.ndarray, parent: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Cut faces at every side's `middle` vertex (-1 for none), the longest side first."""
    while (cut := sides.any(1)).any():
        turned = (sides[cut].argmax(1)[:, None] + np.arange(3)) % 3
        (a, b, c), (new, on_bc, on_ca), (_, bc, ca) = (
            np.take_along_axis(array[cut], turned, 1).T for array in (faces, middle, sides)
        )
        none, zero = np.full_like(new, -1), np.zeros(len(new))
        faces = np.vstack([faces[~cut], np.c_[a, new, c], np.c_[new, b, c]])
        middle = np.vstack([middle[~cut], np.c_[none, none, on_ca], np.c_[none, on_bc, none]])
        sides = np.vstack([sides[~cut], np.c_[zero, zero, ca], np.c_[zero, bc, zero]])
        parent = np.concatenate([parent[~cut], parent[cut], parent[cut]])
    return faces, parent


def vertex_jacobians(before: np.ndarray, after: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(n, 3, 3) linear maps that take small vectors at `before` to those at `after`.

    Each face gives one, with its normal scaled like its edges, and a vertex
    takes their mean by area. A vertex without a face gets the identity.
    """
    (old, areas), (new, _) = _frames(before, faces), _frames(after, faces)
    sound = areas > 1e-12 * np.median(areas)
    weighted = new[sound] @ np.linalg.inv(old[sound]) * areas[sound, None, None]
    sums, totals = np.zeros((len(before), 3, 3)), np.zeros((len(before), 1, 1))
    for corners in faces[sound].T:
        np.add.at(sums, corners, weighted)
        np.add.at(totals, corners, areas[sound, None, None])
    return np.divide(sums, totals, out=np.tile(np.eye(3), (len(before), 1, 1)), where=totals > 0)


def _frames(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two edges and the normal of each face as columns, and twice its area."""
    first, second, third = vertices[faces.T]
    normals = np.cross(second - first, third - first)
    areas = np.linalg.norm(normals, axis=1)
    normals /= np.sqrt(np.maximum(areas, 1e-300))[:, None]
    return np.stack([second - first, third - first, normals], axis=2), areas
