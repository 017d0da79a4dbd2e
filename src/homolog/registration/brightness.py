"""The one number a point that two shapes can be compared by: colour, or a scanner's intensity."""

from collections.abc import Sequence

import numpy as np

from homolog.geometry.sampling import face_areas, sample_faces
from homolog.shape import Shape

_INTENSITIES = ("intensity", "reflectance", "reflectivity", "remission")
Sampled = tuple[np.ndarray, np.ndarray]  # (n, 3) points and (n, channels) values


def brightness_samples(shapes: Sequence[Shape], count: int) -> list[Sampled] | None:
    """For each shape, up to `count` points of its surface and their (n,) brightness.

    None unless all have colours that vary, or all have intensities that do.
    """
    for read in (_colours, _intensities):
        found = [each for shape in shapes if (each := read(shape, count)) is not None]
        if len(found) < len(shapes) or not all(np.ptp(values, axis=0).any() for _, values in found):
            continue
        # The mix of channels that varies most: red on green may be of one luminance.
        spread = sum(np.atleast_2d(np.cov(values.T)) for _, values in found)
        mix = np.linalg.eigh(spread)[1][:, -1]
        return [(points, values @ mix) for points, values in found]
    return None


def _colours(shape: Shape, count: int) -> Sampled | None:
    if shape.faces is None or shape.uv is None or shape.texture is None:
        return None if shape.colors is None else _sampled(shape, shape.colors, count)
    corners = np.arange(shape.faces.size).reshape(-1, 3)
    unwelded = Shape(shape.vertices[shape.faces.ravel()], corners)
    points, uv = _sampled(unwelded, np.nan_to_num(shape.uv).reshape(-1, 2), count)
    height, width = shape.texture.shape[:2]
    columns, rows = (np.floor(uv * (width, -height)).astype(int) % (width, height)).T
    return points, shape.texture[rows, columns, :3].astype(float)


def _intensities(shape: Shape, count: int) -> Sampled | None:
    for name, column in shape.properties.items():
        if name.lower().removeprefix("scalar_") in _INTENSITIES and column.dtype.kind in "iuf":
            points, values = _sampled(shape, column[:, None], count)
            # As ranks, since scanners differ in their response and retroreflectors are far out.
            return points, np.searchsorted(np.sort(values[:, 0]), values).astype(float)
    return None


def _sampled(shape: Shape, values: np.ndarray, count: int) -> Sampled:
    rng, vertices = np.random.default_rng(0), shape.vertices
    if shape.faces is not None and (areas := face_areas(vertices, shape.faces)).sum() > 0:
        rows = sample_faces(np.c_[vertices, values], shape.faces, count, rng, areas)
        return rows[:, :3], rows[:, 3:]
    rows = rng.choice(len(vertices), min(count, len(vertices)), replace=False)
    return vertices[rows], values[rows].astype(float)
