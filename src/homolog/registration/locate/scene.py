"""The scan as a search needs it, in diameters of the model. A viewpoint is its frame's origin."""

from typing import NamedTuple

import numpy as np

from homolog.geometry.compiled import kernel
from homolog.geometry.neighbours import Tree, build_tree, neighbour_distances, within
from homolog.geometry.normals import fit_patches
from homolog.geometry.rigid import Frame
from homolog.geometry.scatter import some_rows, spacing_from
from homolog.geometry.voxels import cell_keys, group, group_means, thin
from homolog.registration.locate.settings import SETTINGS
from homolog.registration.locate.sight import BLIND, Sight, sight_of

_LINKS = 10  # neighbours of a sample
_LEAST_MASS = 2.2  # of a patch that gives a normal: about five points
_LEVEL = 0.82  # the cosine between a flat region's normal and its samples'
_FLAT = 0.012  # how far a flat region's samples may lie off it, besides their noise
_BOW = 0.012  # and more by this share of their distance from its middle: sensors bend planes


class Surface(NamedTuple):
    """Samples of the scan, about a `step` apart."""

    tree: Tree
    normals: np.ndarray  # towards the viewpoint; without one, of either sign
    noise: np.ndarray  # (n,) the scatter of each one's patch about its plane
    links: np.ndarray  # (n, k) its neighbours, then -1
    background: np.ndarray  # (n,) whether it lies in a flat region that is wider than the model


class Scene(NamedTuple):
    cells: Tree  # the means of the scan's points in small cells
    owners: np.ndarray  # each cell's sample
    surface: Surface
    sight: Sight  # of cells
    spacing: float  # of the cells, where they are dense

    @property
    def has_viewpoint(self) -> bool:
        return self.sight.rows.size > 0

    def coarse(self) -> "Scene":
        """With the samples for cells, among which a search is quicker."""
        rows = np.append(self.owners, -1).astype(np.int32)[self.sight.rows]
        owners, spacing = np.arange(len(self.surface.normals)), max(SETTINGS.step, self.spacing)
        return Scene(
            self.surface.tree, owners, self.surface, self.sight._replace(rows=rows), spacing
        )


class Reduced(NamedTuple):
    scene: Scene
    frame: Frame
    cell_of: np.ndarray  # for each point of the scan
    voters: np.ndarray  # the samples that may lie on a copy, and have a normal


def reduce_scan(points: np.ndarray, size: float, viewpoint: np.ndarray | None) -> Reduced:
    """`size` is the model's diameter, in the scan's unit."""
    middle = np.median(points[some_rows(len(points), 1000)], axis=0)
    frame = Frame(middle if viewpoint is None else viewpoint, size)
    points = np.ascontiguousarray(frame.local(points))
    labels = group(cell_keys(points, SETTINGS.cell))[0]
    cells = build_tree(group_means(points, labels)[0])
    cell_of = _inverse(cells.order)[labels]
    probes = cells.points[some_rows(len(cells.points), 500)]
    distances = neighbour_distances(cells, probes, min(9, len(cells.points)))
    spacing = float(np.quantile(spacing_from(distances), 0.25))

    owners = thin(cells, SETTINGS.step)[1]
    samples = build_tree(group_means(cells.points, owners)[0])
    patches = fit_patches(cells, samples.points, max(SETTINGS.patch, 2.2 * spacing))
    normals, noise = patches.normals, np.sqrt(patches.spreads[:, 0])
    if viewpoint is not None:
        normals *= np.where(np.vecdot(normals, samples.points) > 0, -1.0, 1.0)[:, None]
    count, sound = len(normals), patches.masses > _LEAST_MASS
    links, background = np.full((count, _LINKS), -1, np.int32), np.zeros(count, bool)
    surface, scratch = Surface(samples, normals, noise, links, background), np.empty(count + 1, int)
    _link(samples, 1.8 * max(SETTINGS.step, spacing), scratch, links)
    seeds = np.flatnonzero(sound)[np.argsort(noise[sound] / patches.masses[sound])]
    _mark_background(surface, seeds, SETTINGS.background, np.zeros(count, bool), scratch)

    sight = BLIND if viewpoint is None else sight_of(points, cell_of)
    scene = Scene(cells, _inverse(samples.order)[owners], surface, sight, spacing)
    return Reduced(scene, frame, cell_of, np.flatnonzero(sound & ~background))


def _inverse(order: np.ndarray) -> np.ndarray:
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return places


@kernel
def _link(tree: Tree, radius: float, found: np.ndarray, links: np.ndarray) -> None:
    for row in range(len(links)):
        point, count = tree.points[row], 0
        for place in range(within(tree, point[0], point[1], point[2], radius, found)):
            if found[place] != row and count < links.shape[1]:
                links[row, count] = found[place]
                count += 1


@kernel
def _mark_background(
    surface: Surface, seeds: np.ndarray, radius: float, taken: np.ndarray, queue: np.ndarray
) -> None:
    """Grow flat regions, each about the mean of its samples and of their normals so far."""
    points, normals = surface.tree.points, surface.normals
    for seed in seeds:
        if taken[seed]:
            continue
        taken[seed], queue[0], done, count = True, seed, 0, 1
        x, y, z, nx, ny, nz, noise = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
        while done < count:
            row = queue[done]
            done += 1
            point, normal = points[row], normals[row]
            x, y, z = (
                x + (point[0] - x) / done,
                y + (point[1] - y) / done,
                z + (point[2] - z) / done,
            )
            noise += (surface.noise[row] - noise) / done
            sign = 1.0 if nx * normal[0] + ny * normal[1] + nz * normal[2] >= 0 else -1.0
            nx, ny, nz = nx + sign * normal[0], ny + sign * normal[1], nz + sign * normal[2]
            length = np.sqrt(nx * nx + ny * ny + nz * nz)
            for other in surface.links[row]:
                if other < 0 or taken[other]:
                    continue
                dx, dy, dz = points[other, 0] - x, points[other, 1] - y, points[other, 2] - z
                slack = _FLAT + 3 * noise + _BOW * np.sqrt(dx * dx + dy * dy + dz * dz)
                cosine = nx * normals[other, 0] + ny * normals[other, 1] + nz * normals[other, 2]
                height = nx * dx + ny * dy + nz * dz
                if abs(cosine) > _LEVEL * length and abs(height) < slack * length:
                    taken[other], queue[count] = True, other
                    count += 1
        square = 0.0
        for row in queue[:count]:
            dx, dy, dz = points[row, 0] - x, points[row, 1] - y, points[row, 2] - z
            square = max(square, dx * dx + dy * dy + dz * dz)
        for row in queue[:count]:
            surface.background[row] = square > radius * radius
