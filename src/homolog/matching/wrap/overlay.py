"""Whether two shapes lie on each other as they are, as clothes do on the body that they fit."""

import numpy as np

from homolog.geometry.sampling import face_areas, sample_faces
from homolog.geometry.scatter import some_rows
from homolog.geometry.surface import Surface
from homolog.matching.wrap.settings import SETTINGS
from homolog.shape import Shape

_PROBES = 400


def share_in_place(first: Shape, second: Shape) -> float:
    """Of the smaller shape, the share that lies close to the larger one."""
    (small, probes, _), (large, _, shape) = sorted(
        map(_probed, (first, second)), key=lambda each: each[0]
    )
    distance = min(SETTINGS.in_place_within[0] * large, SETTINGS.in_place_within[1] * small)
    low, high = shape.vertices.min(0) - distance, shape.vertices.max(0) + distance
    if ((probes > low) & (probes < high)).all(1).mean() < SETTINGS.in_place[0]:
        return 0.0
    return float(np.mean(Surface(shape.vertices, shape.faces).project(probes).distances < distance))


def plainly_in_place(first: Shape, second: Shape) -> bool:
    return share_in_place(first, second) >= SETTINGS.in_place[1]


def _probed(shape: Shape) -> tuple[float, np.ndarray, Shape]:
    """Its size, as the root mean square of its points' distances from their mean, and some."""
    probes = shape.vertices[some_rows(len(shape.vertices), _PROBES)]
    if shape.faces is not None and (areas := face_areas(shape.vertices, shape.faces)).any():
        probes = sample_faces(shape.vertices, shape.faces, _PROBES, np.random.default_rng(0), areas)
    return float(np.sqrt(probes.var(0).sum())), probes, shape
