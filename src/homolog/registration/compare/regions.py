"""The connected regions that are out of tolerance by more than noise can explain."""

import numpy as np
from scipy.spatial import KDTree

from homolog.geometry.scatter import patches
from homolog.geometry.voxels import group, scrambled
from homolog.registration.compare.result import Measurement, Region
from homolog.registration.compare.settings import SETTINGS

_BLOCK = 1 << 15
_MEDIAN_ERROR = 1.25  # a median's standard error, in a mean's


def find_regions(
    measured: Measurement, band: tuple[float, float], rows: np.ndarray
) -> list[Region]:
    """The worst first. `rows` are the points' indices for the caller, -1 for added ones."""
    on = np.flatnonzero(measured.on_part)
    copies, firsts = group(scrambled(measured.points[on]))
    chosen = on[firsts]
    if len(chosen) < SETTINGS.fewest_points:
        return []
    points, raw = measured.points[chosen], measured.deviation[chosen]
    flattened = raw.clip(-4 * measured.noise, 4 * measured.noise)
    places = points - flattened[:, None] * measured.directions[chosen]
    # With the directions as further coordinates, the two sides of a thin wall are not neighbours.
    tree = KDTree(
        np.hstack([places, measured.spacing * measured.directions[chosen]]), balanced_tree=False
    )
    if measured.detection is None:
        values, errors, shared = _smoothed(tree, raw, band, measured.noise)
    else:
        values, errors = raw, measured.detection[chosen] / 2
        shared = int(np.pi * SETTINGS.cylinder_spacings**2) // 4
    found: list[tuple[np.ndarray, np.ndarray]] = []
    owners = np.full(len(chosen), -1)
    for excess in (band[0] - values, values - band[1]):
        joining = (
            -SETTINGS.fringe * (band[1] - band[0]) / 2 if measured.detection is None else errors
        )
        for members in _groups(places, excess, errors, joining, shared, measured.spacing):
            owners[members] = len(found)
            found.append((members, excess[members]))
    worst = sorted(range(len(found)), key=lambda k: -found[k][1].max())[: SETTINGS.most_regions]
    order = np.argsort(owners[copies], kind="stable")
    indices = np.split(
        rows[on][order], np.searchsorted(owners[copies][order], np.arange(len(found)))
    )[1:]
    regions = []
    for members, excess, own in ((*found[k], indices[k]) for k in worst):
        peak = members[excess.argmax()]
        depth = float(values[peak])
        if measured.detection is None:
            depth = _sharpened(
                tree, raw, peak, depth, np.sign(depth - np.mean(band)), measured.noise
            )
        position, areas = _position(points[members], excess), _areas(tree, members)
        regions.append(
            Region(
                position, depth, float(areas.sum()), float(areas @ values[members]), own[own >= 0]
            )
        )
    return sorted(regions, key=lambda region: -abs(region.depth - np.mean(band)))


def _smoothed(
    tree: KDTree, raw: np.ndarray, band: tuple[float, float], noise: float
) -> tuple[np.ndarray, np.ndarray, int]:
    """Local medians where they may be near a limit, their standard errors, and their size."""
    middle, half = np.mean(band), (band[1] - band[0]) / 2
    count = min(int(np.clip((6 * noise / half) ** 2, *SETTINGS.neighbours)), tree.n)
    values, errors = raw.copy(), np.full(len(raw), _MEDIAN_ERROR * noise / np.sqrt(count))
    doubtful = np.flatnonzero(
        np.abs(raw - middle)
        > max((1 - SETTINGS.fringe) * half - noise, half / 2) * (noise < half / 2)
    )
    for start in range(0, len(doubtful), _BLOCK):
        rows = doubtful[start : start + _BLOCK]
        near = raw[tree.query(tree.data[rows], range(1, count + 1))[1]]
        sharp = np.median(near[:, : SETTINGS.sharp_neighbours], axis=1)
        values[rows] = np.median(near, axis=1).clip(sharp - 3 * noise, sharp + 3 * noise)
    return values, errors, count


def _groups(
    places: np.ndarray,
    excess: np.ndarray,
    errors: np.ndarray,
    joining: float | np.ndarray,
    shared: int,
    spacing: float,
) -> list[np.ndarray]:
    """The rows of each region beyond one limit. `shared` neighbours have much the same error."""
    # The more of the surface lies close to the limit, the further chance alone carries some of it.
    trials = np.count_nonzero(excess > -3 * errors) / shared
    sure = excess > (np.sqrt(2 * np.log(1 + trials)) + SETTINGS.certainty) * errors
    if not sure.any():
        return []
    rows = np.flatnonzero(excess > joining)
    labels = patches(places[rows], spacing)
    beyond = excess[rows] > 0
    real = (np.bincount(labels, sure[rows]) > 0) & (
        np.bincount(labels, beyond) >= SETTINGS.fewest_points
    )
    rows, labels = rows[beyond & real[labels]], labels[beyond & real[labels]]
    order = np.argsort(labels, kind="stable")
    return np.split(rows[order], np.flatnonzero(np.diff(labels[order])) + 1) if len(rows) else []


def _sharpened(
    tree: KDTree, raw: np.ndarray, peak: int, depth: float, side: float, noise: float
) -> float:
    """A median blunts a pointed fault. The second worst point around its peak does less so."""
    around = side * raw[tree.query(tree.data[peak], min(SETTINGS.neighbours[0], tree.n))[1]]
    return float(side * max(side * depth, np.sort(around)[-2] - noise))


def _position(points: np.ndarray, excess: np.ndarray) -> np.ndarray:
    """The point in the middle of the worst part, which is steadier than the one worst point."""
    weights = (excess - 0.6 * excess.max()).clip(0)
    core = points[weights > 0]
    return core[np.linalg.norm(core - weights @ points / weights.sum(), axis=1).argmin()]


def _areas(tree: KDTree, members: np.ndarray) -> np.ndarray:
    """Of each point. Averaged over several ranks of neighbours, the rings of a grid even out."""
    stride, count = len(members) // 2000 + 1, min(17, tree.n)
    reaches = tree.query(tree.data[members[::stride]], range(count // 2 + 1, count + 1))[0]
    areas = np.pi * np.mean(reaches**2 / np.arange(count // 2, count), axis=1)
    return areas.repeat(stride)[: len(members)]
