"""Local planes: normals of points and of cells, and the outliers that lie on no plane.

A cell's normal is shorter than 1 where the cell is not flat. `owner` names the cell of each point.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import scipy

from homolog.geometry import mesh
from homolog.geometry.compiled import helper, kernel
from homolog.geometry.graphs import smoothed, sum_by
from homolog.geometry.neighbours import Tree, within


class Patches(NamedTuple):
    normals: np.ndarray  # (n, 3) unit vectors of arbitrary sign
    spreads: np.ndarray  # (n, 3) variances along the principal axes, rising
    offsets: np.ndarray  # (n, 3) from the centre to the patch's mean
    masses: np.ndarray  # (n,) the sum of the points' weights


def fit_patches(tree: Tree, centres: np.ndarray, radius: float) -> Patches:
    """Points count less towards `radius`, so that a patch changes smoothly with its centre."""
    count = len(centres)
    normals, spreads, offsets = np.empty((3, count, 3))
    patches = Patches(normals, spreads, offsets, np.empty(count))
    found = np.empty(len(tree.points) + 1, np.int64)
    _fit(tree, np.ascontiguousarray(centres, np.float64), float(radius), patches, found)
    return patches


class LocalPlanes(NamedTuple):
    rows: np.ndarray  # (n, k) each centre's neighbours, the closest first
    distances: np.ndarray  # (n, k) to them
    axes: np.ndarray  # (n, 3, 3) their principal axes as columns, the normal first
    spreads: np.ndarray  # (n, 3) their variances along those
    offsets: np.ndarray  # (n, 3) from the centre to their mean

    @property
    def normals(self) -> np.ndarray:
        return self.axes[..., 0]


def local_planes(
    tree: scipy.spatial.KDTree, centres: np.ndarray, count: int = 12, skip: int = 0
) -> LocalPlanes:
    """Through the `count` points closest to each centre, after the `skip` closest of all."""
    distances, rows = tree.query(centres, range(1 + skip, 1 + min(skip + count, tree.n)))
    near = tree.data[rows] - centres[:, None]
    offsets = near.mean(axis=1)
    near -= offsets[:, None]
    spreads, axes = np.linalg.eigh(near.mT @ near / rows.shape[1])
    return LocalPlanes(rows, distances, axes, spreads.clip(0), offsets)


def planes_through(points: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each line of `rows`, those points' rising variances and their normal."""
    spreads, normals = np.empty((2, len(rows), 3))
    _fit_each(points, rows, spreads, normals)
    return spreads, normals


def frames_around(normals: np.ndarray) -> np.ndarray:
    """(n, 3, 3) right-handed frames: two tangents, then the normal, as rows."""
    x, y, z = normals.T
    sign = np.copysign(1.0, z)
    a = -1 / (sign + z)
    b = x * y * a
    rows = [1 + sign * x * x * a, sign * b, -sign * x, b, sign + y * y * a, -y, x, y, z]
    return np.stack(rows, axis=1).reshape(-1, 3, 3)  # after Duff et al., 2017


@kernel
def _fit(
    tree: Tree, centres: np.ndarray, radius: float, patches: Patches, found: np.ndarray
) -> None:
    points = tree.points
    for row in range(len(centres)):
        x, y, z = centres[row, 0], centres[row, 1], centres[row, 2]
        mass, mx, my, mz = 1e-12, 0.0, 0.0, 0.0
        xx, xy, xz, yy, yz, zz = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
        for place in range(within(tree, x, y, z, radius, found)):
            other = found[place]
            dx, dy, dz = points[other, 0] - x, points[other, 1] - y, points[other, 2] - z
            weight = 1 - (dx * dx + dy * dy + dz * dz) / (radius * radius)
            wx, wy, wz = weight * dx, weight * dy, weight * dz
            mass, mx, my, mz = mass + weight, mx + wx, my + wy, mz + wz
            xx, xy, xz = xx + wx * dx, xy + wx * dy, xz + wx * dz
            yy, yz, zz = yy + wy * dy, yz + wy * dz, zz + wz * dz
        mx, my, mz = mx / mass, my / mass, mz / mass
        xx, xy, xz = xx / mass - mx * mx, xy / mass - mx * my, xz / mass - mx * mz
        yy, yz, zz = yy / mass - my * my, yz / mass - my * mz, zz / mass - mz * mz
        patches.masses[row] = mass
        patches.offsets[row, 0], patches.offsets[row, 1], patches.offsets[row, 2] = mx, my, mz
        least_axis(xx, xy, xz, yy, yz, zz, patches.spreads[row], patches.normals[row])


@kernel
def _fit_each(
    points: np.ndarray, rows: np.ndarray, spreads: np.ndarray, normals: np.ndarray
) -> None:
    for query in range(len(rows)):
        first = rows[query, 0]
        x, y, z = points[first, 0], points[first, 1], points[first, 2]
        plane_through(points, rows[query], x, y, z, spreads[query], normals[query])


@helper
def plane_through(
    points: np.ndarray,
    rows: np.ndarray,
    x: float,
    y: float,
    z: float,
    spreads: np.ndarray,
    normal: np.ndarray,
) -> None:
    """Writes the rising variances of some points near (x, y, z), and the least one's axis."""
    mx = my = mz = xx = xy = xz = yy = yz = zz = 0.0
    for row in rows:
        dx, dy, dz = points[row, 0] - x, points[row, 1] - y, points[row, 2] - z
        mx, my, mz = mx + dx, my + dy, mz + dz
        xx, xy, xz = xx + dx * dx, xy + dx * dy, xz + dx * dz
        yy, yz, zz = yy + dy * dy, yz + dy * dz, zz + dz * dz
    share = 1 / len(rows)
    mx, my, mz = mx * share, my * share, mz * share
    xx, xy, xz = xx * share - mx * mx, xy * share - mx * my, xz * share - mx * mz
    yy, yz, zz = yy * share - my * my, yz * share - my * mz, zz * share - mz * mz
    least_axis(xx, xy, xz, yy, yz, zz, spreads, normal)


@helper
def least_axis(
    xx: float,
    xy: float,
    xz: float,
    yy: float,
    yz: float,
    zz: float,
    values: np.ndarray,
    normal: np.ndarray,
) -> None:
    """The eigenvalues of a symmetric 3 x 3 matrix by Cardano's rule, and the least one's vector."""
    mean = (xx + yy + zz) / 3
    a, b, c = xx - mean, yy - mean, zz - mean
    size = np.sqrt((a * a + b * b + c * c + 2 * (xy * xy + xz * xz + yz * yz)) / 6) + 1e-30
    determinant = a * (b * c - yz * yz) - xy * (xy * c - yz * xz) + xz * (xy * yz - b * xz)
    angle = np.arccos(max(-1.0, min(1.0, determinant / (2 * size * size * size)))) / 3
    most = mean + 2 * size * np.cos(angle)
    least = mean + 2 * size * np.cos(angle + 2 * np.pi / 3)
    values[0], values[1] = max(least, 0.0), max(3 * mean - most - least, 0.0)
    values[2] = max(most, 0.0)
    # Every column of the adjugate of (matrix - least) lies along the vector; take the longest.
    a, b, c = xx - least, yy - least, zz - least
    x, y, z = b * c - yz * yz, xz * yz - xy * c, xy * yz - xz * b
    second, third = a * c - xz * xz, a * b - xy * xy
    if second > x and second >= third:
        x, y, z = y, second, xy * xz - a * yz
    elif third > x:
        x, y, z = z, xy * xz - a * yz, third
    length = np.sqrt(x * x + y * y + z * z)
    if length < 1e-100:
        x, y, z, length = 0.0, 0.0, 1.0, 1.0
    normal[0], normal[1], normal[2] = x / length, y / length, z / length


def mesh_normals(
    points: np.ndarray, faces: np.ndarray, owner: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's mean normal, and its area."""
    vectors = mesh.face_vectors(points, faces)
    sums = np.c_[vectors, np.linalg.norm(vectors, axis=1)]
    sums = mesh.to_corners(owner[faces], sums, owner.max() + 1)
    areas = np.maximum(sums[:, 3], 0.05 * sums[:, 3].mean())
    return sums[:, :3] / areas[:, None], areas


def cloud_normals(
    points: np.ndarray, owner: np.ndarray, edges: scipy.sparse.csr_array
) -> np.ndarray:
    """The normal of each cell with its neighbours, as long as they are flat."""
    points = points.astype(np.float64)
    products = (points[:, :, None] * points[:, None]).reshape(-1, 9)
    sums = smoothed(edges, sum_by(owner, np.c_[points, products, np.ones(len(points))]))
    means = sums[:, :3] / sums[:, 12:]
    spreads = (sums[:, 3:12] / sums[:, 12:]).reshape(-1, 3, 3) - means[:, :, None] * means[:, None]
    values, axes = np.linalg.eigh(spreads)
    flatness = 1 - values[:, 0].clip(0) / (values[:, 1].clip(0) + 1e-12)
    return axes[:, :, 0] * flatness[:, None]


_NEIGHBOURS = 12
_LIKELY, _CERTAIN = 2.2, 3.0  # scores
_DIRTY = 0.03  # the share of certain outliers that no clean cloud has


def outliers(points: np.ndarray) -> np.ndarray:
    """None in a clean cloud, whose lonely points are real: fingertips, or the rim of an ear."""
    scores = outlier_scores(points)
    return (scores > _LIKELY) & (np.mean(scores > _CERTAIN) > _DIRTY)


def outlier_scores(points: np.ndarray) -> np.ndarray:
    """How lonely each point is, and how far off its neighbours' plane, in their own spacing.

    About 1.2 on a surface, whatever its density there. The first part is a local outlier factor
    (Breunig et al., 2000).
    """
    if len(points) <= _NEIGHBOURS:
        return np.ones(len(points))
    planes = local_planes(scipy.spatial.KDTree(points), points, _NEIGHBOURS, skip=1)
    spacings = planes.distances[:, :3].mean(axis=1)
    residuals = np.abs(np.vecdot(planes.offsets, planes.normals))
    return (spacings + 0.7 * residuals) / np.median(spacings[planes.rows[:, :8]], axis=1)
