"""Draw a view into an image, without a graphics card."""

from collections.abc import Sequence

import numpy as np

from homolog.geometry.facets import split_at_creases
from homolog.geometry.mesh import face_vectors, unit
from homolog.geometry.neighbours import build_tree, nearest
from homolog.geometry.raster import pixel_weights, rasterise
from homolog.report.content import Layer, Scale, View

_LIGHT = np.array([-0.28, 0.4, 0.87])  # towards it
_SURFACE = 0.04  # how far behind the drawn surface a point still counts as on it
_CORNERS = np.array([[[-1, -1], [1, -1], [1, 1]], [[-1, -1], [1, 1], [-1, 1]]])


def render(view: View, size: int) -> np.ndarray:
    """A (size, size, 3) picture of the square from -1 to 1, seen from +z."""
    return render_layers(view.layers, view.scale, size)[0]


def are_behind(points: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Whether the surface whose heights `render_layers` gave hides each point."""
    pixels = np.nan_to_num((points[:, :2] * (1, -1) + 1) * len(heights) / 2)
    columns, rows = pixels.clip(0, len(heights) - 1).astype(int).T
    return heights[rows, columns] > points[:, 2] + _SURFACE


def render_layers(
    layers: Sequence[Layer], scale: Scale | None, size: int
) -> tuple[np.ndarray, np.ndarray]:
    """The picture, and each pixel's z."""
    image = np.full((size, size, 3), 255, np.uint8)
    front = np.full((size, size), -np.inf, np.float32)
    lights = np.ones((size, size))
    for layer in layers:
        if layer.decal:
            _tint(image, front, lights, layer, layer.colors(scale))
            continue
        triangles, colors, lit = _triangles(layer, layer.colors(scale))
        triangles = triangles * (size / 2, -size / 2, 1) + (size / 2, size / 2, 0)
        owners, heights = rasterise(triangles, size, size)
        rows, columns = np.nonzero(heights > front)
        faces = owners[rows, columns]
        if layer.faces is None:  # each square has one colour
            image[rows, columns] = (colors[:, 0] * lit[:, :1]).clip(0, 255).astype(np.uint8)[faces]
            lights[rows, columns] = lit[faces, 0]
        else:
            weights = pixel_weights(triangles[faces], rows, columns) * lit[faces]
            image[rows, columns] = np.einsum("nk,nkc->nc", weights, colors[faces]).clip(0, 255)
            lights[rows, columns] = weights.sum(axis=1)
        front = np.maximum(front, heights)
    return image, front


def _tint(
    image: np.ndarray, front: np.ndarray, lights: np.ndarray, decal: Layer, colors: np.ndarray
) -> None:
    assert decal.normals is not None
    facing = np.flatnonzero(decal.normals[:, 2] >= 0)
    rows, columns = np.nonzero(np.isfinite(front))
    across, down = (2 * np.array([columns, rows]) + 1) / len(front) - 1
    places = np.column_stack([across, -down, front[rows, columns]])
    tree = build_tree(decal.vertices[facing])
    closest = nearest(tree, places, decal.radius)[0]
    near = closest >= 0
    pixels = rows[near], columns[near]
    shown = facing[tree.order[closest[near]]]
    image[pixels] = (colors[shown] * lights[pixels][:, None]).clip(0, 255)


def _triangles(layer: Layer, colors: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The corners to draw, and the colour and the light of each."""
    vertices, faces = layer.vertices.clip(-3, 3), layer.faces
    if faces is None:  # a small square for each point
        radius = np.clip(layer.radius, 0.002, 0.015)
        squares = vertices[:, None, None] + radius * np.pad(_CORNERS, ((0, 0), (0, 0), (0, 1)))
        lit = np.ones(len(vertices)) if layer.normals is None else _light(layer.normals)
        corners = np.arange(len(vertices)).repeat(6).reshape(-1, 3)
        return squares.reshape(-1, 3, 3), colors[corners], lit[corners]
    rows, split = split_at_creases(vertices, faces)
    return vertices[faces], colors[faces], _light(smooth_normals(vertices[rows], split))[split]


def smooth_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Weighted by area and by angle, so that the cut of a strip into triangles does not show."""
    vectors = face_vectors(vertices, faces)
    sides = vertices[faces[:, [1, 2, 0]]] - vertices[faces]
    along = -np.einsum("fkc,fkc->fk", sides, sides[:, [2, 0, 1]])
    angles = np.arctan2(2 * np.linalg.norm(vectors, axis=1, keepdims=True), along)
    sums = [
        np.bincount(faces.ravel(), (angles * c[:, None]).ravel(), len(vertices)) for c in vectors.T
    ]
    return unit(np.column_stack(sums))


def _light(normals: np.ndarray) -> np.ndarray:
    return 0.45 + 0.58 * np.abs(normals @ _LIGHT)
