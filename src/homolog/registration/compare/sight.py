"""Lines of sight: which of the scan's points lie behind a face of the model."""

from typing import NamedTuple

import numpy as np

from homolog.geometry.mesh import unit
from homolog.geometry.rays import cast
from homolog.geometry.sampling import even_directions
from homolog.geometry.scatter import some_rows
from homolog.geometry.signed import SignedSurface
from homolog.registration.compare.settings import SETTINGS
from homolog.registration.compare.states import Measurement

_PROBES = 240
_DIRECTIONS = 48  # about 30 degrees apart
_STEPS = np.r_[np.eye(3), -np.eye(3)]
_REFINEMENTS = (0.25, 0.12, 0.06, 0.03)  # radians
_MOST_RIVALS = 12
_SHADOW = 0.15  # of the model's diagonal: the table further off says little


class Screens(NamedTuple):
    """For each point, the outermost face that stands between it and the sensor."""

    depths: np.ndarray  # (n,) of the point behind that face's plane; 0 if there is no such face
    places: np.ndarray  # (n, 3) where the line of sight meets it
    faces: np.ndarray


def screens(surface: SignedSurface, points: np.ndarray, sights: np.ndarray) -> Screens:
    """`sights` lead from the points to the sensor."""
    lengths = np.linalg.norm(sights, axis=-1, keepdims=True)
    ahead = -sights / lengths.clip(1e-300)
    distances, faces = cast(surface, points + sights, ahead)
    before = (lengths[..., 0] - distances).clip(0)
    depths = before * np.abs(np.vecdot(surface.normals[faces], ahead))
    return Screens(depths, points - before[:, None] * ahead, faces)


def likely_sights(
    surface: SignedSurface,
    measured: Measurement,
    on_part: np.ndarray,
    on_table: np.ndarray,
    clear: float,
) -> np.ndarray:
    """(k, 3) the sights of a distant sensor that could have seen the scan, the likeliest first.

    There are none for a scan that no single view explains. The table's points count because the
    part's shadow on it gives the direction away.
    """
    if not on_part.any():
        return np.zeros((0, 3))
    size = np.linalg.norm(np.ptp(surface.hierarchy.boxes[0].reshape(2, 3), axis=0))
    shaded = on_table & (np.abs(measured.deviation) < _SHADOW * size)
    groups = [
        rows[some_rows(len(rows), _PROBES)] for rows in map(np.flatnonzero, (on_part, shaded))
    ]
    probes = measured.points[np.concatenate(groups)]
    distance = 2 * size + np.abs(measured.deviation).max()

    def hidden_shares(directions: np.ndarray) -> np.ndarray:
        sights = distance * directions.repeat(len(probes), axis=0)
        hidden = screens(surface, np.tile(probes, (len(directions), 1)), sights).depths > clear
        parts = np.split(hidden.reshape(len(directions), -1), [len(groups[0])], axis=1)
        return np.sum([part.mean(axis=1) for part in parts if part.size], axis=0)

    directions = even_directions(_DIRECTIONS)
    shares = hidden_shares(directions)
    for step in _REFINEMENTS:
        if shares.min() > SETTINGS.hidden_share + 2 * step:
            break
        nearby = unit(directions[shares.argmin()] + step * _STEPS)
        directions, shares = np.r_[directions, nearby], np.r_[shares, hidden_shares(nearby)]
    if shares.min() > SETTINGS.hidden_share:
        return np.zeros((0, 3))
    rivals = directions[shares <= shares.min() + SETTINGS.hidden_lead]
    likeness = rivals @ unit(rivals.sum(axis=0))
    order = np.argsort(likeness)  # the middle one, then those furthest from it
    return distance * rivals[np.r_[order[-1], order[:-1][:_MOST_RIVALS]]]


def is_possible(
    surface: SignedSurface, points: np.ndarray, viewpoints: np.ndarray, reach: float
) -> bool:
    """Whether the sensor could have seen most of the points near the model from there."""
    rows = some_rows(len(points), 10 * _PROBES)
    eyes, found = np.broadcast_to(viewpoints, points.shape)[rows], surface.offsets(points[rows])
    near = np.abs(found.heights) < reach
    away = np.vecdot(eyes - points[rows], found.directions)[near] < 0
    return bool(away.sum() <= SETTINGS.wrong_viewpoint * near.sum())
