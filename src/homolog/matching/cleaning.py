"""A shape mended for matching: one connected surface of bounded size, whatever its file's state."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from homolog.geometry import mesh
from homolog.geometry.graphs import connected, mesh_graph, nearest_graph, sum_by
from homolog.geometry.normals import strays
from homolog.geometry.sampling import face_areas, sample_faces
from homolog.matching.settings import SETTINGS, Settings
from homolog.shape import Shape

CLOUD_NEIGHBOURS = 7

_FACES_IN_A_PIECE = 8  # with fewer on average, the triangles say nothing of what joins what


class CleanSurface(NamedTuple):
    points: np.ndarray  # (n, 3) in the shape's frame
    graph: sparse.csr_array  # connected
    rows: np.ndarray  # the point that stands for each of the shape's vertices, or -1
    loose_pieces: int  # that were left out
    faces: np.ndarray | None = None  # wound outward
    boundary: np.ndarray | None = None  # the points on open edges


def clean_surface(shape: Shape, seed: int = 0, settings: Settings = SETTINGS) -> CleanSurface:
    """The same for any vertex order, winding or splitting of vertices along seams."""
    rng = np.random.default_rng(seed)
    first, rows = mesh.coincident(shape.vertices)
    points, rows = shape.vertices[first], rows.astype(np.int32)
    faces = None if shape.faces is None else rows[shape.faces]
    area = 0.0 if faces is None else float(face_areas(points, faces).sum())
    if faces is None or not area > 1e-12 * max(map(np.ptp, points.T)) ** 2:
        return _clean_cloud(points, rows, rng, settings)
    size = area**0.5
    if len(points) > settings.cluster_above:
        # A surface passes through about 1.5 cubes for each of their faces' area.
        cube = (1.5 * area / settings.working_vertices) ** 0.5
        cluster = mesh.vertex_clusters(points, faces, cube)
        points = sum_by(cluster, points) / np.bincount(cluster)[:, None]
        faces, rows = cluster[faces], cluster[rows]
    faces = faces[mesh.distinct_faces(faces)]
    sides = faces[:, :2].ravel(), faces[:, 1:].ravel()
    links = sparse.coo_array((np.ones(2 * len(faces), bool), sides), (len(points),) * 2)
    piece = connected_components(links, directed=False)[1][faces[:, 0]]
    if not len(faces) or np.median(np.bincount(piece)[piece]) < min(_FACES_IN_A_PIECE, len(faces)):
        assert shape.faces is not None
        samples = sample_faces(shape.vertices, shape.faces, settings.working_vertices, rng)
        return _clean_cloud(samples, np.full_like(rows, -1), rng, settings)
    debris = _debris(piece, np.bincount(piece, face_areas(points, faces)), settings)
    used, faces = mesh.used_part(faces[~debris], len(points))
    rows = _renumbered(rows, used, len(points))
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
        used = used[~strays(points[used])]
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
