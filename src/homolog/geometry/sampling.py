"""Points on the faces of a mesh."""

import numpy as np

from homolog.geometry.mesh import face_vectors

_BLOCK = 1 << 14  # faces at a time, which bounds memory and stays in the cache


def face_areas(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    areas = np.empty(len(faces))
    for start in range(0, len(faces), _BLOCK):
        vectors = face_vectors(vertices, faces[start : start + _BLOCK])
        areas[start : start + _BLOCK] = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    return areas


def sample_faces(
    vertices: np.ndarray,
    faces: np.ndarray,
    count: int,
    rng: np.random.Generator,
    areas: np.ndarray | None = None,
) -> np.ndarray:
    """`count` independent points, uniform by area."""
    totals = np.cumsum(face_areas(vertices, faces) if areas is None else areas)
    chosen = np.searchsorted(totals, rng.random(count) * totals[-1]).clip(max=len(faces) - 1)
    a, b, c = vertices[faces[chosen].T]
    across, along = np.sqrt(rng.random((count, 1))), rng.random((count, 1))
    return a + across * ((b - a) + along * (c - b))
