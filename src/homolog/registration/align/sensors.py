"""Which side of each scan is the outside, where its file does not say where the sensor stood.

A sensor sees no surface edge on, which tells its place up to front and back. Scans that overlap
must agree about that.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from homolog.geometry.mesh import unit
from homolog.geometry.rigid import moved
from homolog.geometry.voxels import cell_keys, group
from homolog.registration.reduction import Cloud

_SAMPLES = 1500
_DIRECTIONS, _DISTANCES = 150, (0.5, 2.5, 10.0)  # of the places that are tried, in radii
_EDGE_ON = 0.25  # a cosine
_LENIENCE = 0.04  # the origin may see this much more of a scan edge on than the best place does
_MOST_SCANS = 0.7  # the share of the scans whose origin must suit, for all origins to count
_OVERLAP_CELL = 1.5  # in voxels


class Sensor(NamedTuple):
    place: np.ndarray  # in the scan's own frame
    sign: float  # -1 if the outside faces away from it
    is_guess: bool


def likely_sensors(clouds: Sequence[Cloud], transforms: np.ndarray) -> list[Sensor]:
    places, suits = zip(*map(_likely_place, clouds), strict=True)
    if np.mean(suits) >= _MOST_SCANS:
        return [Sensor(np.zeros(3), 1.0, False)] * len(clouds)
    points, normals = [], []
    for cloud, place, transform in zip(clouds, places, transforms, strict=True):
        own = cloud.frame.world(cloud.points)
        facing = np.vecdot(cloud.normals, unit(place - own)) * cloud.flatness
        points.append(moved(own, transform))
        normals.append(cloud.normals * facing[:, None] @ transform[:3, :3].T)
    signs = _agreeing_signs(points, normals, _OVERLAP_CELL * clouds[0].frame.unit)
    middle = np.vstack(points).mean(axis=0)
    bulges = [np.vecdot(p - middle, n).sum() for p, n in zip(points, normals, strict=True)]
    signs *= 1 if signs @ bulges >= 0 else -1
    return [Sensor(place, sign, True) for place, sign in zip(places, signs.tolist(), strict=True)]


def _likely_place(cloud: Cloud) -> tuple[np.ndarray, bool]:
    """The place that sees the least of the scan edge on, and whether the origin does as well."""
    rows = cloud.shuffled[:_SAMPLES]
    points, normals, flatness = cloud.points[rows], cloud.normals[rows], cloud.flatness[rows] + 1e-6
    middle = points.mean(axis=0)
    radius = np.sqrt(points.var(axis=0).sum())
    directions = unit(np.random.default_rng(0).normal(size=(_DIRECTIONS, 3)))
    around = middle + radius * np.multiply.outer(_DISTANCES, directions).reshape(-1, 3)
    places = np.vstack([cloud.frame.local(np.zeros(3)), around])
    squares = (
        np.square(places).sum(axis=1)[:, None] - 2 * places @ points.T + np.square(points).sum(1)
    )
    cosines = np.abs(places @ normals.T - np.vecdot(points, normals)) / np.sqrt(squares.clip(1e-9))
    shares = (cosines < _EDGE_ON) @ flatness / flatness.sum()
    best = np.argmin(shares - 0.05 * cosines.mean(axis=1))
    return cloud.frame.world(places[best]), bool(shares[0] <= shares.min() + _LENIENCE)


def _agreeing_signs(points: list[np.ndarray], normals: list[np.ndarray], cell: float) -> np.ndarray:
    """One scan after another, the surest first, takes the sign that suits those before it."""
    cells = group(cell_keys(np.vstack(points), cell))[0]
    scans = np.repeat(np.arange(len(points)), [len(each) for each in points])
    places = (3 * cells[:, None] + np.arange(3)).ravel(), scans.repeat(3)
    sums = sparse.csc_array((np.vstack(normals).ravel(), places))
    agreement, signs = (sums.T @ sums).toarray(), np.zeros(len(points))
    for _ in points:
        votes = agreement @ signs
        scan = np.argmax(np.where(signs == 0, np.abs(votes), -1))
        signs[scan] = 1 if votes[scan] >= 0 else -1
    return signs
