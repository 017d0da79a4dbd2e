"""The model as a search needs it: samples of the outside, with the directions that see them.

Its frame has the model's middle at the origin, and its diameter as the unit.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from homolog.geometry.compiled import kernel
from homolog.geometry.mesh import face_vectors, unit
from homolog.geometry.neighbours import Tree, build_tree, nearest, within
from homolog.geometry.normals import fit_patches, frames_around
from homolog.geometry.rigid import Frame, PoseDistance
from homolog.geometry.sampling import face_areas, farthest_points, points_on_faces
from homolog.geometry.scatter import diameter, resolution_of
from homolog.geometry.voxels import thin, voxel_means
from homolog.registration.locate.settings import SETTINGS
from homolog.shape import Shape

_DRAWN = 0.0095  # between the random points that the samples are chosen from
_MOST_DRAWN = 50_000
_DENSE = 0.014  # between the samples that are drawn into an image
_PIXEL = 0.025  # of the images that tell the outside
_FLUSH = 0.008  # a point this close to the plane of its pixel's nearest is not hidden by it
_GRAZING = 0.2  # the cosine below which a sensor sees nothing
_LEAST_VIEWS = 0.2  # of the better side's: the other side of a sheet shows about as often
_MOST_VOTERS = 2000  # their numbers share 16 bits with an angle
_PROBES = 300


def _spiral(count: int) -> np.ndarray:
    heights, angles = 1 - (2 * np.arange(count) + 1) / count, np.arange(count) * 2.399963
    return np.c_[np.sqrt(1 - heights**2)[:, None] * np.c_[np.cos(angles), np.sin(angles)], heights]


VIEWS = _spiral(63)  # a bit of an int64 for each


class Samples(NamedTuple):
    points: np.ndarray
    normals: np.ndarray  # outward. A sheet has samples for both sides
    views: np.ndarray  # (n,) a bit for each of `VIEWS` from which the sample shows

    def take(self, rows: np.ndarray | slice) -> "Samples":
        return Samples(*(np.ascontiguousarray(each[rows]) for each in self))


class Template(NamedTuple):
    frame: Frame
    tree: Tree  # of `dense`, in the same order
    dense: Samples
    spread: Samples  # some of those; every prefix is spread over the model
    voters: Samples  # with normals as blurred as a scan's
    distance: PoseDistance

    def gaps(self, motions: np.ndarray) -> np.ndarray:
        """How far each motion takes the surface off itself, up to twice what counts as the same.

        It is about 0 for a symmetry.
        """
        probes = self.spread.points[:_PROBES]
        placed = probes @ motions[:, :3, :3].mT + motions[:, None, :3, 3]
        distances = nearest(self.tree, placed.reshape(-1, 3), 2 * SETTINGS.same)[1]
        return distances.reshape(len(motions), len(probes)).max(axis=1)


def template_of(shape: Shape) -> Template:
    rng = np.random.default_rng(0)
    frame = _frame_of(shape, rng)
    vertices = frame.local(shape.vertices)
    if shape.faces is None:
        outside = _outside(*_on_discs(vertices, rng))
    else:
        outside = _outside(*_on_faces(vertices, shape.faces, rng), 0.0)
    dense = outside.take(_thinned(outside, _DENSE))
    voters = dense.take(_thinned(dense, SETTINGS.step)[:_MOST_VOTERS])
    tree = build_tree(dense.points)
    dense = dense.take(tree.order)
    found = np.empty(len(dense.points) + 1, np.int64)
    _blur_normals(tree, dense.normals, voters, 0.7 * SETTINGS.patch, found)
    spread = dense.take(farthest_points(dense.points + _DENSE * dense.normals, 1000))
    return Template(frame, tree, dense, spread, voters, PoseDistance.of(spread.points))


def _frame_of(shape: Shape, rng: np.random.Generator) -> Frame:
    points = shape.vertices
    if shape.faces is not None:  # vertices crowd at details, and some belong to no face
        points = points_on_faces(points, shape.faces, 3000, rng)[0]
    centre = points.mean(axis=0)
    for share in 1 / np.arange(2, 30):  # towards the middle of the smallest ball (Badoiu, Clarkson)
        some = points[:: max(len(points) // 3000, 1)]
        centre = centre + share * (some[np.square(some - centre).sum(axis=1).argmax()] - centre)
    return Frame(centre, diameter(points))


def _on_faces(
    vertices: np.ndarray, faces: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    areas = face_areas(vertices, faces)
    count = int(np.clip(areas.sum() / _DRAWN**2, 2000, _MOST_DRAWN))
    points, rows = points_on_faces(vertices, faces, count, rng, areas)
    return points, unit(face_vectors(vertices, faces[rows]))


def _on_discs(points: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, float]:
    """A cloud as a surface: each point stands for a disc. Also the cloud's noise."""
    points = voxel_means(points, _DRAWN)
    spacing, noise = resolution_of(KDTree(points))
    radius = max(2.5 * spacing, 8 * noise, 0.03)
    normals = fit_patches(build_tree(points), points, radius).normals
    count = int(np.clip(len(points) * (spacing / _DRAWN) ** 2, 2000, _MOST_DRAWN))
    rows = rng.permutation(max(count, len(points)))[:count] % len(points)
    offsets = rng.uniform(-0.7, 0.7, (count, 1, 2)) * spacing @ frames_around(normals[rows])[:, :2]
    return points[rows] + offsets[:, 0], normals[rows], noise


def _outside(points: np.ndarray, normals: np.ndarray, noise: float) -> Samples:
    """Each side of each point that can be seen, so that winding and inner faces do not matter."""
    views = np.zeros((2, len(points)), np.int64)
    size = int(2 * np.linalg.norm(points, axis=1).max() / _PIXEL) + 2
    scratch = np.empty(size * size), np.empty(size * size, np.int64), np.empty_like(views[0])
    _look(points, normals, frames_around(VIEWS), size, _FLUSH + 3 * noise, *scratch, views)
    counts = np.bitwise_count(views)
    sides, rows = np.nonzero((counts > 0) & (counts >= _LEAST_VIEWS * counts.max(axis=0)))
    order = np.argsort(rows, kind="stable")
    sides, rows = sides[order], rows[order]
    return Samples(points[rows], normals[rows] * (1 - 2 * sides[:, None]), views[sides, rows])


def _thinned(samples: Samples, radius: float) -> np.ndarray:
    """Rows `radius` apart. The two sides of a thin wall each keep theirs."""
    tree = build_tree(samples.points + 0.5 * radius * samples.normals)
    return tree.order[thin(tree, radius)[0]]


@kernel
def _look(
    points: np.ndarray,
    normals: np.ndarray,
    cameras: np.ndarray,
    size: int,
    flush: float,
    heights: np.ndarray,
    nearest_rows: np.ndarray,
    pixels: np.ndarray,
    views: np.ndarray,
) -> None:
    for view in range(len(cameras)):
        axes = cameras[view]
        heights[:] = -np.inf
        for row in range(len(points)):
            x, y, z = points[row, 0], points[row, 1], points[row, 2]
            u = (axes[0, 0] * x + axes[0, 1] * y + axes[0, 2] * z) / _PIXEL + size / 2
            v = (axes[1, 0] * x + axes[1, 1] * y + axes[1, 2] * z) / _PIXEL + size / 2
            height = axes[2, 0] * x + axes[2, 1] * y + axes[2, 2] * z
            pixels[row] = pixel = int(u) * size + int(v)
            if height > heights[pixel]:
                heights[pixel], nearest_rows[pixel] = height, row
        for row in range(len(points)):
            other, facing, rise = nearest_rows[pixels[row]], 0.0, 0.0
            for axis in range(3):
                facing += axes[2, axis] * normals[row, axis]
                rise += (points[other, axis] - points[row, axis]) * normals[row, axis]
            shows = (abs(facing) > _GRAZING) & (rise * np.sign(facing) < flush)
            views[int(facing < 0), row] |= np.int64(shows) << view


@kernel
def _blur_normals(
    tree: Tree, normals: np.ndarray, voters: Samples, radius: float, found: np.ndarray
) -> None:
    for row in range(len(voters.points)):
        point, own = voters.points[row], voters.normals[row]
        x, y, z = 0.0, 0.0, 0.0
        for place in range(within(tree, point[0], point[1], point[2], radius, found)):
            other = normals[found[place]]
            if other[0] * own[0] + other[1] * own[1] + other[2] * own[2] > 0.3:
                x, y, z = x + other[0], y + other[1], z + other[2]
        length = np.sqrt(x * x + y * y + z * z)
        own[0], own[1], own[2] = x / length, y / length, z / length
