"""Cut and fill: the volumes between two surveys, where they differ by more than noise.

Distances along changing normals do not add up to a volume. So both clouds are drawn as heights on a
grid across one direction for each region: the vertical, or a wall's normal.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from scipy import ndimage

from homolog.geometry.mesh import unit
from homolog.geometry.neighbours import Tree, build_tree, nearest, rows_within
from homolog.geometry.normals import frames_around
from homolog.geometry.scatter import some_rows
from homolog.registration.compare.cylinders import layers
from homolog.registration.compare.m3c2 import Surveys
from homolog.registration.compare.states import Measurement
from homolog.registration.compare.terrain import UP

_FEWEST = 30  # points of a region that is worth a grid
_WALL = 0.8  # the horizontal part of a mean normal, from which a region is no ground
_OVERHANG = -0.1  # its vertical part, below which a region has an underside
_ONE_WAY = 0.9  # the length of a mean normal, from which a region faces one way
_FRINGE = 4  # cells around a region, for the tails that noise hides
_GAP = 3  # cells: the radius of the widest gap at a survey's edge that is bridged
_CELLS_A_POINT = 8  # at most, where a long region lies across the grid
_SHARED_ERROR = 2.0  # cells that err together, since empty ones copy their neighbours
_COVERAGE_FACTOR = 1.96


class Volume(float):
    """A number, with the half width of its 95% interval."""

    uncertainty: float

    def __new__(cls, value: float, uncertainty: float = 0.0) -> Self:
        volume = super().__new__(cls, value)
        volume.uncertainty = float(uncertainty)
        return volume


class Earthworks(NamedTuple):
    cut: Volume  # taken away; never negative
    fill: Volume
    net: Volume  # fill less cut


def earthworks(
    site: Surveys, measured: Measurement, groups: list[np.ndarray]
) -> tuple[Earthworks, np.ndarray]:
    """The totals over `groups` of rows, and each row's share of its group's volume."""
    assert measured.areas is not None and measured.detection is not None
    shares = np.nan_to_num(measured.areas * measured.deviation)
    owners = np.full(len(shares), -1)
    for number, rows in enumerate(groups):
        owners[rows] = number
    changed = np.flatnonzero(owners >= 0)
    members = build_tree(measured.points[changed]) if len(groups) > 1 else None

    def is_in(number: int, places: np.ndarray) -> np.ndarray:
        if members is None:
            return np.ones(len(places), bool)
        return owners[changed[members.order[nearest(members, places, np.inf)[0]]]] == number

    figures = np.zeros((len(groups), 3))
    for number, rows in enumerate(groups):
        axis = _axis(measured, rows, site.terrain.is_ground) if len(rows) >= _FEWEST else None
        rough, area = shares[rows].sum(), measured.areas[rows].sum()
        error = np.mean(measured.detection[rows]) / 2 * area / np.sqrt(1 + len(rows) / _FEWEST)
        figures[number] = rough, area, error**2
        if axis is not None and rough:
            figures[number] = _on_grid(site, measured, rows, axis, partial(is_in, number))
            shares[rows] *= figures[number, 0] / rough
    # Ground that has not changed shows how far the two surveys lie apart as a whole.
    still = measured.deviation[measured.on_part & (owners < 0)]
    bias = float(
        np.hypot(site.options.registration_error or 0, np.median(still) if len(still) else 0.0)
    )

    def total(weights: np.ndarray) -> Volume:
        volume, area = weights @ figures[:, :2]
        variance = np.abs(weights) @ figures[:, 2] + (bias * area) ** 2
        return Volume(volume + 0.0, _COVERAGE_FACTOR * np.sqrt(variance))

    filled = (figures[:, 0] > 0).astype(float)
    return Earthworks(total(filled - 1), total(filled), total(np.ones(len(groups)))), shares


def _axis(measured: Measurement, rows: np.ndarray, is_ground: bool) -> np.ndarray | None:
    """None for a region that faces many ways, as all around an object."""
    mean = np.average(measured.directions[rows], axis=0, weights=np.abs(measured.deviation[rows]))
    if is_ground and np.hypot(*mean[:2]) < _WALL and mean[2] > _OVERHANG:
        return UP
    return unit(mean) if np.linalg.norm(mean) > _ONE_WAY else None


def _on_grid(
    site: Surveys,
    measured: Measurement,
    rows: np.ndarray,
    axis: np.ndarray,
    is_ours: Callable[[np.ndarray], np.ndarray],
) -> tuple[float, float, float]:
    """A region's volume, its area across `axis`, and the volume's variance."""
    assert measured.areas is not None
    frame, origin = frames_around(axis[None])[0], measured.points[rows[0]]
    own = (measured.points[rows] - origin) @ frame.T
    some = some_rows(len(rows), 2000)
    cell = float(np.sqrt(np.quantile(measured.areas[rows[some]], 0.75)))
    cell = max(
        cell, np.sqrt(np.ptp(own[:, :2], axis=0).prod() / (_CELLS_A_POINT * len(rows) + 1e5))
    )
    fringe = _FRINGE + measured.spacing / cell
    # Only the surfaces that the region lies between count, and none above or below them.
    endless = site.cylinder._replace(max_distance=np.inf)
    steps = layers(site.terrain.tree, measured.points[rows[some]], axis, endless).heights
    below = own[some, 2] + np.nan_to_num(steps)
    low, high = own.min(axis=0), own.max(axis=0)
    low[2], high[2] = min(low[2], below.min()), max(high[2], below.max())
    margin = (fringe + 2 * _GAP) * cell + np.array([0, 0, 0.1 * (high[2] - low[2])])
    low, high = low - margin, high + margin
    shape = tuple(((high - low)[:2] / cell).astype(int) + 1)

    def cells_of(local: np.ndarray) -> np.ndarray:
        return np.ravel_multi_index(tuple(((local - low)[:, :2] / cell).astype(int).T), shape)

    def heights_of(tree: Tree) -> tuple[np.ndarray, np.ndarray]:
        near = rows_within(tree, origin + (low + high) / 2 @ frame, np.linalg.norm(high - low) / 2)
        local = (tree.points[near] - origin) @ frame.T
        local = local[((local >= low) & (local <= high)).all(axis=1)]
        return _surface(cells_of(local), local[:, 2], shape)

    (new, in_new), (old, in_old) = heights_of(site.scan), heights_of(site.terrain.tree)
    outside = np.ones(shape, bool)
    outside.flat[cells_of(own)] = False
    counted = in_new & in_old & (ndimage.distance_transform_edt(outside) <= fringe)
    beside = np.argwhere(counted & outside)
    places = np.c_[low[:2] + (beside + 0.5) * cell, new[tuple(beside.T)]]
    counted[tuple(beside.T)] = is_ours(origin + places @ frame)
    change = new - old
    scatter = (change - ndimage.uniform_filter(change, 5))[counted]
    variance = _SHARED_ERROR * scatter @ scatter * cell**4
    return change[counted].sum() * cell**2, counted.sum() * cell**2, variance


def _surface(
    cells: np.ndarray, heights: np.ndarray, shape: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's mean height or its closest neighbour's, and which cells the survey encloses."""
    counts = np.bincount(cells, minlength=np.prod(shape)).reshape(shape)
    if not len(cells):
        return np.zeros(shape), np.zeros(shape, bool)
    means = np.bincount(cells, heights, counts.size).reshape(shape) / counts.clip(1)
    gaps, closest = ndimage.distance_transform_edt(counts == 0, return_indices=True)
    pieces, count = ndimage.label(gaps > _GAP)
    is_open = np.zeros(count + 1, bool)
    is_open[np.r_[pieces[[0, -1]].ravel(), pieces[:, [0, -1]].ravel()]] = True
    beyond = is_open[pieces] & (pieces > 0)
    enclosed = ndimage.distance_transform_edt(~beyond) > _GAP if beyond.any() else ~beyond
    return means[tuple(closest)], enclosed
