"""The mesh that a scan is laid on, in a frame of radius 1 along its own axes."""

from dataclasses import dataclass

import numpy as np

from homolog.geometry.facets import creases, hinges, welded, wound_inward
from homolog.geometry.mesh import distinct_faces, face_vectors, unit, used_part
from homolog.geometry.rigid import as_matrix, moved
from homolog.geometry.sampling import face_areas, sample_faces
from homolog.geometry.scatter import some_rows
from homolog.geometry.signed import SignedSurface
from homolog.geometry.voxels import cell_keys, group, group_means
from homolog.inputs.prepared import Prepared
from homolog.registration.cad.face_grid import FaceGrid
from homolog.registration.cad.settings import SETTINGS
from homolog.shape import Shape

_SAMPLES = 3000
_PARALLEL = np.cos(np.radians(1.0))
_MOST_NORMALS = 3
_TESTED_FACES = 20_000
_PICKS = 400


@dataclass(frozen=True, eq=False)
class Model:
    from_file: np.ndarray  # (4, 4) a similarity
    radius: float  # in the file's unit
    grid: FaceGrid
    normals: np.ndarray  # (m, 3) of the faces, outward
    samples: np.ndarray  # even by area
    corners: np.ndarray  # some vertices, which crowd at small features
    axes: np.ndarray  # (k, 3) that a symmetry could turn about
    spreads: np.ndarray  # (3,) the surface's variances along the frame's axes
    area: float
    thickness: float  # of a typical wall
    # (m, 2) how far each face, and then its border, may lie from the curve that it stands for
    sags: np.ndarray
    usual_sag: float

    def clearances(self, points: np.ndarray, poses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(poses, points) distances from the faces, and what is left of them beyond the sag."""
        distances, beyond = np.empty((2, len(poses), len(points)))
        for row, pose in enumerate(poses):
            distances[row], directions, faces = self.grid.closest(moved(points, pose))
            at_border = np.abs(np.vecdot(directions, self.grid.normals.take(faces, axis=0))) < 0.99
            beyond[row] = distances[row] - self.sags.take(2 * faces + at_border)
        return distances, beyond.clip(0)


def is_designed(mesh: Shape) -> bool:
    """Whether a mesh comes from CAD: much of it lies in large flat facets, or in long strips."""
    if mesh.faces is None:
        return False
    faces = mesh.faces[some_rows(len(mesh.faces), _TESTED_FACES)]
    faces = faces[_by_area(face_areas(mesh.vertices, faces))]
    normals, corners = unit(face_vectors(mesh.vertices, faces)), mesh.vertices[faces[:, 0]]
    corners = corners - corners[0]
    heights = normals @ corners.T - np.vecdot(normals, corners)[:, None]
    level = (normals @ normals.T > 1 - 1e-6) & (np.abs(heights) <= 1e-4 * np.abs(corners).max())
    return bool(np.mean(level.sum(axis=1) > 2) > SETTINGS.flat_share)


def _by_area(areas: np.ndarray) -> np.ndarray:
    """Rows of a few hundred faces, each as likely as it is large."""
    return np.searchsorted(np.cumsum(areas), (np.arange(_PICKS) + 0.5) / _PICKS * areas.sum())


def model_of(vertices: np.ndarray, faces: np.ndarray) -> Model:
    used, faces = used_part(faces, len(vertices))
    vertices = vertices[used]
    centre, spreads, axes = _inertia(vertices, faces)
    radius = float(np.linalg.norm(vertices - centre, axis=1).max())
    from_file = as_matrix(axes.T / radius, -centre @ axes / radius)
    vertices = (vertices - centre) @ axes / radius
    error = 0.0
    if len(faces) > SETTINGS.most_faces:
        vertices, faces, error = _coarsened(vertices, faces)
    vectors = face_vectors(vertices, faces)
    areas = np.linalg.norm(vectors, axis=1)
    volume = abs(np.einsum("ij,ij->", vectors, vertices[faces[:, 0]])) / 3
    sags = _sags(vertices, welded(vertices, faces), areas) + error
    inward = wound_inward(vertices, faces)[0]
    return Model(
        from_file,
        radius,
        FaceGrid(vertices, faces),
        unit(vectors) * np.where(inward, -1, 1)[:, None],
        sample_faces(vertices, faces, _SAMPLES, np.random.default_rng(0), areas),
        np.random.default_rng(0).permutation(vertices[some_rows(len(vertices), _SAMPLES)]),
        distinct_axes(np.vstack([_main_normals(unit(vectors), areas), np.eye(3)])),
        spreads / radius**2,
        float(areas.sum()),
        float(2 * volume / areas.sum()),
        sags,
        min(float(sags[:, 0].max()), SETTINGS.most_sag),
    )


def distinct_axes(axes: np.ndarray) -> np.ndarray:
    return axes[~np.tril(np.abs(axes @ axes.T) > _PARALLEL, -1).any(axis=1)]


def _coarsened(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """By vertex clustering, for the search alone; and how far that moves a sharp edge."""
    cell = float(np.sqrt(3 * face_areas(vertices, faces).sum() / SETTINGS.coarse_faces))
    labels = group(cell_keys(vertices, cell))[0]
    faces = labels[faces]
    return group_means(vertices, labels)[0], faces[distinct_faces(faces)], cell / 3


def _inertia(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The surface's centre, variances and principal axes. The sides' middles give them exactly."""
    weights = face_areas(vertices, faces)
    weights /= 3 * weights.sum()
    origin, centre, moments = vertices[0], np.zeros(3), np.zeros((3, 3))
    for side in range(3):
        middles = (vertices[faces[:, side]] + vertices[faces[:, side - 1]]) / 2 - origin
        centre += weights @ middles
        moments += (middles.T * weights) @ middles
    spreads, axes = np.linalg.eigh(moments - np.outer(centre, centre))
    return origin + centre, spreads, axes * np.sign(np.linalg.det(axes))


def _main_normals(normals: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """The directions that the most area faces, if that is much."""
    normals = normals[_by_area(areas)]
    shares = (np.abs(normals @ normals.T) > _PARALLEL).mean(axis=1)
    order = np.argsort(-shares, kind="stable")
    return distinct_axes(normals[order[shares[order] > 0.04]])[:_MOST_NORMALS]


def _sags(vertices: np.ndarray, faces: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """A chord lies an eighth of its length, times the bend at its end, inside its arc."""
    joints = hinges(vertices, faces)
    bends = np.arccos(joints.cosines.clip(-1, 1)) * ~creases(joints, areas)
    sides = vertices[faces[:, [1, 2, 0]].ravel()] - vertices[faces.ravel()]
    chords = 2 * areas[joints.faces] / (np.linalg.norm(sides[joints.sides[0]], axis=1) + 1e-12)
    of_faces, of_corners = np.zeros(len(faces)), np.zeros(len(vertices))
    np.maximum.at(
        of_faces, joints.faces.ravel(), np.tile(chords.min(axis=0, initial=np.inf) * bends / 8, 2)
    )
    np.maximum.at(of_corners, faces.ravel(), of_faces.repeat(3))
    return np.column_stack([of_faces, of_corners[faces].max(axis=1)])


def signed_surface(mesh: Prepared) -> SignedSurface:
    vertices, faces = mesh.shape.vertices, mesh.shape.faces
    assert faces is not None
    return mesh.cached("signed surface", lambda: SignedSurface(vertices, faces))
