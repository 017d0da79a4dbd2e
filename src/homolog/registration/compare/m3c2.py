"""Signed change between two clouds along local normals: M3C2 (Lague, Brodu and Leroux, 2013).

Each scan point is a core point. Both clouds are averaged along the reference's normal there.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, connected_components, minimum_spanning_tree
from scipy.spatial import KDTree
from scipy.special import stdtrit

from homolog.geometry.compiled import kernel
from homolog.geometry.neighbours import Tree, build_tree, nearest, within
from homolog.geometry.normals import fit_patches
from homolog.geometry.scatter import distinct_tree, resolution_of, some_rows
from homolog.geometry.voxels import group, scrambled
from homolog.inputs.prepared import Prepared
from homolog.parallel.threads import Workers
from homolog.registration.compare.result import Measurement
from homolog.registration.compare.settings import SETTINGS

_STUDENT = stdtrit(np.arange(1, 121), 0.975)  # for 95%, by degrees of freedom; it tends to 1.96
_GUIDES = 5000
_BLOCK = 1 << 15


class Terrain:
    """A reference cloud, with normals that all face out of it: up, where it is ground."""

    def __init__(self, vertices: np.ndarray, normals: np.ndarray | None) -> None:
        rows = group(scrambled(vertices))[1]
        self.tree = build_tree(vertices[rows])
        self.rows = rows[self.tree.order]  # the vertex that each of the tree's points is
        self.grain = resolution_of(distinct_tree(vertices))
        self._given = None if normals is None or not normals.any() else normals[self.rows]
        guides = self.tree.points[some_rows(len(rows), _GUIDES)]
        radius = 3 * self.grain.spacing * max(np.sqrt(len(rows) / len(guides)) / 2, 1.5)
        self._guides = build_tree(guides)
        facing = fit_patches(self.tree, self._guides.points, radius).normals
        self._facing = _oriented(self._guides.points, facing)

    def normals_at(self, rows: np.ndarray, radius: float) -> np.ndarray:
        distinct, place = np.unique(rows, return_inverse=True)
        centres = self.tree.points[distinct]
        normals = fit_patches(self.tree, centres, radius).normals
        if self._given is None:
            wanted = self._facing[nearest(self._guides, centres, np.inf)[0]]
        else:
            wanted = self._given[distinct]
        return (normals * np.where(np.vecdot(normals, wanted) < 0, -1, 1)[:, None])[place]


def terrain_of(cloud: Prepared) -> Terrain:
    return cloud.cached("terrain", lambda: Terrain(cloud.shape.vertices, cloud.shape.normals))


def _oriented(points: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Signs spread along the flattest paths (Hoppe et al., 1992), then up or outward as a whole."""
    if np.mean(np.abs(normals[:, 2]) > 0.3) > 0.85:  # a sphere has 0.7
        return normals * np.where(normals[:, 2:] < 0, -1, 1)
    count = len(points)
    ends = KDTree(points).query(points, range(1, min(count, 10) + 1))[1]
    starts = np.arange(count).repeat(ends.shape[1])
    bends = 1.001 - np.abs(np.vecdot(normals[starts], normals[ends.ravel()]))
    paths = minimum_spanning_tree(sparse.csr_array((bends, (starts, ends.ravel())), (count, count)))
    normals, pieces = normals.copy(), connected_components(paths, directed=False)[1]
    for root in np.unique(pieces, return_index=True)[1]:
        order, parents = breadth_first_order(paths, root, directed=False)
        for row in order[1:]:
            normals[row] *= np.copysign(1, normals[row] @ normals[parents[row]])
        up = normals[order, 2].mean()
        outward = np.vecdot(normals[order], points[order] - points.mean(axis=0)).sum()
        normals[order] *= np.copysign(1, up if abs(up) > 0.2 else outward)
    return normals


def measure_change(
    terrain: Terrain,
    points: np.ndarray,
    reach: float,
    radius: float | None,
    error: float,
    team: Workers,
) -> Measurement:
    """`radius` is the cylinder's, and `error` the standard error of the registration."""
    grain, own = (
        resolution_of(distinct_tree(points)),
        build_tree(points[group(scrambled(points))[1]]),
    )
    radius = radius or SETTINGS.cylinder_spacings * max(grain.spacing, terrain.grain.spacing)

    def block(start: int) -> np.ndarray:
        cores = np.ascontiguousarray(points[start : start + _BLOCK])
        closest = nearest(terrain.tree, cores, np.inf)[0]
        normals = terrain.normals_at(closest, SETTINGS.normal_radii * radius)
        # Each cylinder is short and sits on its own surface, so that a second one behind stays out.
        middles = np.vecdot(terrain.tree.points[closest] - cores, normals)
        new = _in_cylinders(own, cores, normals, np.zeros(len(cores)), radius)
        old = _in_cylinders(terrain.tree, cores, normals, middles, radius)
        spread = np.sqrt(new.variances / new.counts.clip(1) + old.variances / old.counts.clip(1))
        freedoms = (new.counts + old.counts - 2).clip(1, len(_STUDENT)).astype(int)
        is_sound = np.minimum(new.counts, old.counts) >= SETTINGS.fewest_in_cylinder
        change = np.where(
            is_sound & (old.off_axis < SETTINGS.off_axis), new.heights - old.heights, np.nan
        )
        return np.column_stack([change, _STUDENT[freedoms - 1] * (spread + error), normals])

    found = np.vstack(team.map(block, range(0, len(points), _BLOCK)))
    change, on_part = found[:, 0], np.abs(found[:, 0]) <= reach
    detection = np.where(np.isnan(change), np.nan, found[:, 1].clip(1e-9 * radius))
    return Measurement(
        points, change, found[:, 2:], on_part, np.zeros_like(on_part), *grain, detection
    )


class Cylinders(NamedTuple):
    counts: np.ndarray
    heights: np.ndarray  # the points' mean, from the core point
    variances: np.ndarray
    off_axis: np.ndarray  # how far their mean lies to one side, in radii


def _in_cylinders(
    tree: Tree, cores: np.ndarray, normals: np.ndarray, middles: np.ndarray, radius: float
) -> Cylinders:
    sums, found = np.zeros((len(cores), 5)), np.empty(len(tree.points) + 1, np.int64)
    _sum_offsets(tree, cores + middles[:, None] * normals, normals, radius, found, sums)
    counts, squares = sums[:, 3], sums[:, 4]
    means = sums[:, :3] / counts.clip(1)[:, None]
    heights = np.vecdot(means, normals)
    variances = (squares - counts * heights**2).clip(0) / (counts - 1).clip(1)
    off_axis = np.linalg.norm(means - heights[:, None] * normals, axis=1) / radius
    return Cylinders(counts, middles + heights, variances, off_axis)


@kernel
def _sum_offsets(
    tree: Tree,
    centres: np.ndarray,
    normals: np.ndarray,
    radius: float,
    found: np.ndarray,
    sums: np.ndarray,
) -> None:
    """In cylinders that reach two radii up and down."""
    for row in range(len(centres)):
        x, y, z = centres[row, 0], centres[row, 1], centres[row, 2]
        for place in range(within(tree, x, y, z, np.sqrt(5.0) * radius, found)):
            point = tree.points[found[place]]
            dx, dy, dz = point[0] - x, point[1] - y, point[2] - z
            height = dx * normals[row, 0] + dy * normals[row, 1] + dz * normals[row, 2]
            if (
                dx * dx + dy * dy + dz * dz - height * height <= radius * radius
                and abs(height) <= 2 * radius
            ):
                for column, value in enumerate((dx, dy, dz, 1.0, height * height)):
                    sums[row, column] += value
