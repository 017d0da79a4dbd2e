"""How a deformation turns and stretches the surface around each vertex."""

import numpy as np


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
