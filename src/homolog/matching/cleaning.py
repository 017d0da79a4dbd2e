"""A shape mended for matching: one connected surface of bounded size, whatever its file's state."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from homolog.geometry import mesh
from homolog.geometry.graphs import connected, mesh_graph, nearest_graph
from homolog.geometry.normals import outliers
from homolog.geometry.sampling import face_areas, sample_faces
from homolog.geometry.welding import WeldedSurface, cube_for, pieces_of, weld
from homolog.inputs.prepared import Prepared
from homolog.matching.settings import SETTINGS, Settings

CLOUD_NEIGHBOURS = 7


class CleanSurface(NamedTuple):
    points: np.ndarray  # (n, 3) in the shape's frame
    graph: sparse.csr_array  # connected
    rows: np.ndarray  # the point that stands for each of the shape's vertices, or -1
    loose_pieces: int  # that were left out
    faces: np.ndarray | None = None  # wound outward
    boundary: np.ndarray | None = None  # the points on open edges


def welded_surface(given: Prepared) -> WeldedSurface:
    """What `match` and `wrap` both start from. A prepared shape keeps it."""
    return given.cached("welded", lambda: weld(given.shape.vertices, given.shape.faces))


def clean_surface(given: Prepared, seed: int = 0, settings: Settings = SETTINGS) -> CleanSurface:
    """The same for any vertex order, winding or splitting of vertices along seams."""
    rng, welded = np.random.default_rng(seed), welded_surface(given)
    if not welded.area or given.shape.faces is None:
        return _clean_cloud(welded.points, welded.rows, rng, settings)
    if welded.faces is not None and len(welded.points) > settings.cluster_above:
        welded = welded.clustered(cube_for(welded.area, settings.working_vertices))
    if welded.faces is None:
        soup = given.shape.faces[(welded.rows[given.shape.faces] >= 0).all(1)]
        samples = sample_faces(given.shape.vertices, soup, settings.working_vertices, rng)
        return _clean_cloud(samples, np.full_like(welded.rows, -1), rng, settings)
    size = welded.area**0.5
    points, faces = welded.points, welded.faces
    piece = pieces_of(faces, len(points))[faces[:, 0]]
    debris = _debris(piece, np.bincount(piece, face_areas(points, faces)), settings)
    used, faces = mesh.used_part(faces[~debris], len(points))
    rows = _renumbered(welded.rows, used, len(points))
    limits = settings.longest_edge * size, settings.working_vertices
    points, faces, _ = mesh.split_long_edges(points[used], faces, *limits)
    faces, boundary = mesh.wound_outward(points, faces)
    graph = connected(points, mesh_graph(points, faces), 0.01 * size)
    return CleanSurface(points, graph, rows, len(np.unique(piece[debris])), faces, boundary)


def _clean_cloud(
    points: np.ndarray, rows: np.ndarray, rng: np.random.Generator, settings: Settings
) -> CleanSurface:
    used = np.arange(len(points))
    if len(used) > settings.working_vertices:
        used = np.sort(rng.choice(used, settings.working_vertices, replace=False))
    if len(used) > settings.coarse_nodes:  # fewer show no surface to stray from
        used = used[~outliers(points[used])]
    # A random sample clumps, and needs more neighbours to hold together.
    graph = nearest_graph(points[used], CLOUD_NEIGHBOURS + (len(used) >= 3000))
    piece = connected_components(graph, directed=False)[1]
    debris = _debris(piece, np.bincount(piece), settings)
    kept = np.flatnonzero(~debris)
    rows, points = _renumbered(rows, used[kept], len(points)), points[used[kept]]
    graph = connected(points, graph[kept][:, kept])
    return CleanSurface(points, graph, rows, len(np.unique(piece[debris])))


def _debris(piece: np.ndarray, sizes: np.ndarray, settings: Settings) -> np.ndarray:
    """Which members are in the smallest pieces: eyes, teeth, buttons, specks beside a scan."""
    order = np.argsort(sizes, kind="stable")
    small = np.empty(len(sizes), bool)
    small[order] = np.cumsum(sizes[order]) < settings.debris * sizes.sum()
    return small[piece]


def _renumbered(rows: np.ndarray, used: np.ndarray, count: int) -> np.ndarray:
    numbers = np.full(count + 1, -1, np.int32)  # the last is for rows that are -1 already
    numbers[used] = np.arange(len(used))
    return numbers[rows]
