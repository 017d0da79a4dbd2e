"""A mesh through oriented points: where their smoothed signed distance is 0.

The distance is known only at the nodes of a grid beside the points, so memory follows the surface.
Each cell that it crosses gets a vertex, and each edge that it crosses a quad (Gibson, 1998).
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from homolog.geometry.compiled import kernel
from homolog.geometry.facets import components
from homolog.geometry.graphs import sum_by
from homolog.geometry.mesh import used_part
from homolog.geometry.neighbours import Tree, build_tree, within

MOST_CELLS = 1 << 20  # along an axis: three of their numbers share one int64
_STEPS = np.array([1 << 42, 1 << 21, 1])
_CORNERS = np.indices((2, 2, 2)).reshape(3, -1).T
_MOST_ROUNDS = 20  # of mending cells; a mended one may spoil its neighbour
# In cells:
_RADIUS, _SIGMA = 3.2, 0.9  # of the weights
_OVERHANG = 1.15  # how far a vertex may lie beside its points' mean; about 0.7 at their rim
_SMALL_HOLE = 28  # edges; a hole with more is a place that no scan saw
_SPECK = 40  # faces; a piece with fewer is noise


class WeightedPoints(NamedTuple):
    points: np.ndarray
    normals: np.ndarray  # outward
    weights: np.ndarray
    values: np.ndarray  # (n, k) to carry over to the vertices, such as colours


def surface_through(samples: WeightedPoints, cell: float) -> tuple[np.ndarray, ...]:
    """Vertices, outward faces, and the vertices' values. Points lie a `cell` apart or less."""
    origin = samples.points.min(axis=0) - 4 * cell
    tree = build_tree((samples.points - origin) / cell)
    normals, weights, values = (np.ascontiguousarray(a[tree.order], float) for a in samples[1:])
    nodes = np.unique(tree.points.astype(np.int64) @ _STEPS)
    for step in _STEPS:
        nodes = np.unique(nodes + step * np.arange(-1, 3)[:, None])
    distances = _smoothed(tree, normals, weights, values[:, :0].copy(), _places(nodes))[:, 0]
    known = np.isfinite(distances)
    vertices, quads = _nets(nodes[known], _well_composed(nodes[known], distances[known]))
    found = _smoothed(tree, normals, weights, values, vertices)
    quads = quads[(found[:, 1] < _OVERHANG)[quads].all(axis=1)]
    columns = np.c_[vertices, found[:, 2:]]
    columns, faces = _patched(columns, _without_specks(_triangles(vertices, quads), len(vertices)))
    used, faces = used_part(faces, len(columns))
    return columns[used, :3] * cell + origin, faces, columns[used, 3:]


def _places(keys: np.ndarray) -> np.ndarray:
    return (keys[:, None] // _STEPS % (1 << 21)).astype(float)


def _smoothed(
    tree: Tree, normals: np.ndarray, weights: np.ndarray, values: np.ndarray, places: np.ndarray
) -> np.ndarray:
    """For each place: its signed distance, how far it lies beside the points, and the values."""
    results = np.zeros((len(places), 2 + values.shape[1]))
    _smooth(tree, normals, weights, values, places, np.empty(len(normals) + 1, np.int64), results)
    return results


def _rows_of(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """In the sorted `keys`, or -1."""
    rows = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    return np.where(keys[rows] == wanted, rows, -1)


@cache
def _pinching() -> np.ndarray:
    """(256, 8) by a cell's inside corners: the outside ones whose filling would end a pinch."""
    table = np.zeros((256, 8), bool)
    for case in range(256):
        inside = (case >> np.arange(8) & 1).astype(bool).reshape(2, 2, 2)
        marked = table[case].reshape(2, 2, 2)
        for side in ((slice(None),) * axis + (end,) for axis in range(3) for end in (0, 1)):
            (a, b), (c, d) = inside[side]
            marked[side] |= ~inside[side] & (a == d != b == c)
        if inside.sum() in (2, 6) and (inside == inside[::-1, ::-1, ::-1]).all():
            marked |= ~inside
    return table


def _well_composed(nodes: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """Nodes that meet only across a diagonal would pinch the mesh. The least change joins them."""
    cells = np.stack(
        [_rows_of(nodes, nodes + step).astype(np.int32) for step in _CORNERS @ _STEPS], 1
    )
    cells = cells[(cells >= 0).all(axis=1)]
    for _ in range(_MOST_ROUNDS):
        cases = np.packbits((distances < 0)[cells], axis=1, bitorder="little")[:, 0]
        if not (pinched := np.any(_pinching(), 1).take(cases)).any():
            break
        costs = np.where(_pinching()[cases[pinched]], distances[cells[pinched]], np.inf)
        distances[cells[pinched, costs.argmin(axis=1)]] = -0.01
    return distances


def _nets(nodes: np.ndarray, distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    crossings, rings = [], []
    for axis, step in enumerate(_STEPS):
        ends = _rows_of(nodes, nodes + step)
        starts = np.flatnonzero((ends >= 0) & ((distances < 0) != (distances[ends] < 0)))
        here, there = distances[starts], distances[ends[starts]]
        crossings.append(_places(nodes[starts]) + np.outer(here / (here - there), np.eye(3)[axis]))
        u, v = _STEPS[(axis + 1) % 3], _STEPS[(axis + 2) % 3]
        around = nodes[starts, None] - (u + v, v, 0, u)  # the edge's four cells, anticlockwise
        rings.append(np.where(here[:, None] < 0, around, around[:, ::-1]))
    quads = np.unique(np.concatenate(rings), return_inverse=True)[1].reshape(-1, 4)
    sums = sum_by(
        quads.ravel(), np.concatenate(crossings).repeat(4, axis=0), quads.max(initial=-1) + 1
    )
    return sums / np.bincount(quads.ravel())[:, None], quads


def _triangles(vertices: np.ndarray, quads: np.ndarray) -> np.ndarray:
    """Cut along the shorter diagonal."""
    first, second = (
        np.square(vertices[quads[:, k]] - vertices[quads[:, k + 2]]).sum(1) for k in (0, 1)
    )
    quads = np.where((first <= second)[:, None], quads, np.roll(quads, 1, axis=1))
    return quads[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)


def _without_specks(faces: np.ndarray, count: int) -> np.ndarray:
    pieces = components(np.c_[faces[:, :2].T, faces[:, 1:].T], count)[faces[:, 0]]
    return faces[np.bincount(pieces)[pieces] >= _SPECK]


def _patched(columns: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Close each small hole with a fan about the mean of its rim."""
    count, starts, ends = len(columns), faces.ravel(), faces[:, [1, 2, 0]].ravel()
    on_rim = _rows_of(np.sort(starts * count + ends), ends * count + starts) < 0
    starts, ends = starts[on_rim], ends[on_rim]
    holes = components(np.array([starts, ends]), count)[starts]
    # The rim of a small island is short too, but most of the island's vertices lie near it.
    pieces = components(np.c_[faces[:, :2].T, faces[:, 1:].T], count)
    lengths = np.bincount(holes)[holes]
    small = (lengths <= _SMALL_HOLE) & (np.bincount(pieces)[pieces[starts]] > lengths**2 / 4)
    if not small.any():
        return columns, faces
    starts, ends, holes = (
        starts[small],
        ends[small],
        np.unique(holes[small], return_inverse=True)[1],
    )
    middles = sum_by(holes, columns[starts]) / np.bincount(holes)[:, None]
    return np.r_[columns, middles], np.r_[faces, np.c_[ends, starts, count + holes]]


@kernel
def _smooth(
    tree: Tree,
    normals: np.ndarray,
    weights: np.ndarray,
    values: np.ndarray,
    places: np.ndarray,
    found: np.ndarray,
    results: np.ndarray,
) -> None:
    """The points' own planes swell a curved surface, and their mean plane shrinks it as much."""
    for number in range(len(places)):
        x, y, z = places[number, 0], places[number, 1], places[number, 2]
        total, height, mx, my, mz, nx, ny, nz = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
        for place in range(within(tree, x, y, z, _RADIUS, found)):
            row = found[place]
            dx, dy, dz = x - tree.points[row, 0], y - tree.points[row, 1], z - tree.points[row, 2]
            weight = weights[row] * np.exp((dx * dx + dy * dy + dz * dz) / (-2 * _SIGMA**2))
            a, b, c = weight * normals[row, 0], weight * normals[row, 1], weight * normals[row, 2]
            total, height = total + weight, height + a * dx + b * dy + c * dz
            mx, my, mz = mx + weight * dx, my + weight * dy, mz + weight * dz
            nx, ny, nz = nx + a, ny + b, nz + c
            for column in range(values.shape[1]):
                results[number, 2 + column] += weight * values[row, column]
        if total == 0:
            results[number, 0] = results[number, 1] = np.inf
            continue
        length = np.sqrt(nx * nx + ny * ny + nz * nz) + 1e-300
        above = (mx * nx + my * ny + mz * nz) / (length * total)
        trust = 0.5 * (length / total) ** 4  # the two sides of a thin wall have no mean plane
        results[number, 0] = trust * above + (1 - trust) * height / total
        results[number, 1] = np.sqrt(max((mx * mx + my * my + mz * mz) / total**2 - above**2, 0.0))
        for column in range(values.shape[1]):
            results[number, 2 + column] /= total
