"""Make shapes of any size, unit and place small and central enough to draw."""

from dataclasses import replace

import numpy as np

from homolog.geometry.mesh import distinct_faces, used_part
from homolog.geometry.neighbours import build_tree, nearest_few
from homolog.geometry.normals import planes_through
from homolog.geometry.rigid import as_matrix, moved, rotation_about
from homolog.geometry.sampling import face_areas
from homolog.geometry.scatter import some_rows
from homolog.geometry.voxels import cell_keys, group, group_means
from homolog.geometry.welding import central_members, vertex_clusters
from homolog.report.content import Layer
from homolog.shape import Shape

MOST_VERTICES = 40_000  # of one layer
_SAMPLE = 20_000
_TILT = rotation_about(np.radians([12.0, 0, 0])) @ rotation_about(np.radians([0, -20.0, 0]))


def simplified(
    vertices: np.ndarray, faces: np.ndarray | None, most: int = MOST_VERTICES
) -> tuple[np.ndarray, np.ndarray | None]:
    """At most `most` of the vertices, and up to twice as many faces over them."""
    if faces is None or (len(vertices) <= most and len(faces) <= 2 * most):
        return some_rows(len(vertices), most), faces
    sample = faces[some_rows(len(faces), _SAMPLE)]
    cell = np.sqrt(face_areas(vertices, sample).mean() * len(faces) / most)
    for _ in range(8 if cell > 0 else 0):
        cluster = vertex_clusters(vertices, None, cell)
        kept = central_members(vertices, cluster, group_means(vertices, cluster)[0])
        merged = cluster[faces]
        merged = merged[(merged != merged[:, [1, 2, 0]]).all(axis=1)]
        if not len(merged):
            break
        used, merged = used_part(merged[np.sort(distinct_faces(merged))], len(kept))
        excess = max(len(used) / most, len(merged) / (2 * most))
        if excess <= 1:
            return kept[used], merged
        cell *= 1.04 * np.sqrt(excess)
    return some_rows(len(vertices), most), None


def preview(shape: Shape, color: str = "#b0b6c0", name: str = "") -> tuple[np.ndarray, Layer]:
    """Which vertices to draw, and their layer in the shape's own frame."""
    kept, faces = simplified(shape.vertices, shape.faces)
    layer = Layer(shape.vertices[kept], faces, color, name)
    if faces is None:  # without normals to light it by, a cloud is a flat silhouette
        tree = build_tree(layer.vertices)
        rows, distances = nearest_few(tree, tree.points, min(10, len(kept)))
        layer.normals = planes_through(tree.points, rows)[1][np.argsort(tree.order)]
        layer.radius = 0.45 * float(np.median(distances[:, -1]))
    return kept, layer


def even_rows(points: np.ndarray, spacing: float, most: int) -> tuple[np.ndarray, float]:
    """At most `most` rows, and their spacing. A random choice would leave holes in sparse parts."""
    rows = np.arange(len(points))
    while len(rows) > most:
        spacing *= max(np.sqrt(len(rows) / most), 1.1)
        rows = group(cell_keys(points, spacing))[1]
    return rows, spacing


def thinned(layer: Layer, most: int) -> Layer:
    """A layer of one colour, with `most` vertices or fewer."""
    kept, faces = simplified(layer.vertices, layer.faces, most)
    normals = None if layer.normals is None else layer.normals[kept]
    radius = layer.radius * np.sqrt(len(layer.vertices) / len(kept))
    return replace(
        layer, vertices=layer.vertices[kept], faces=faces, normals=normals, radius=radius
    )


def bulk(points: np.ndarray) -> np.ndarray:
    """A sample without the stray points, which would shrink the rest to a speck."""
    sample = points[some_rows(len(points), _SAMPLE)]
    distances = np.linalg.norm(sample - np.median(sample, axis=0), axis=1)
    near = sample[distances <= 2 * np.quantile(distances, 0.9)]
    return near if np.ptp(near, axis=0).any() else sample


def facing(points: np.ndarray) -> np.ndarray:
    """A rotation that shows the broad side, upright if the shape stands along y or z."""
    sample = bulk(points)
    centred = sample - sample.mean(axis=0)
    thin, middle, _ = np.linalg.eigh(centred.T @ centred)[1].T
    up = next((axis for axis in np.eye(3)[1:] if abs(axis @ thin) < 0.5), None)
    if up is None or np.abs(thin).max() < 0.95:
        up = middle * np.sign(middle[1] or 1)
    up = up - (up @ thin) * thin
    up /= np.linalg.norm(up)
    toward = thin * np.sign(thin[np.abs(thin).argmax()])
    return _TILT @ np.array([np.cross(up, toward), up, toward])


def framing(rotation: np.ndarray, *shapes: np.ndarray) -> np.ndarray:
    """The similarity that turns the shapes by `rotation` and fits them in the unit ball."""
    turned = moved(np.vstack([bulk(points) for points in shapes]), as_matrix(rotation))
    centre = (turned.min(axis=0) + turned.max(axis=0)) / 2
    radius = np.linalg.norm(turned - centre, axis=1).max() or 1.0
    return as_matrix(rotation / radius, -centre / radius)
