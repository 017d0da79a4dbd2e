"""Refine many poses on the exact surface, and rank them on the real points at the noise level."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from homolog.geometry.descent import descend, gaps, misfit, narrow
from homolog.geometry.voxels import spread_rows
from homolog.registration.cad.model import Model
from homolog.registration.cad.proposals import near_symmetries
from homolog.registration.cad.scan import Scan
from homolog.registration.cad.settings import SETTINGS

Filter = Callable[[np.ndarray], np.ndarray]  # which of some poses the caller's landmarks allow


class Ranking(NamedTuple):
    poses: np.ndarray  # (k, 4, 4) distinct, best first
    distances: np.ndarray  # (k, n) of the scan's points from the model
    width: float

    @property
    def apart(self) -> float:
        return apart(self.width)

    def share_on(self, rows: np.ndarray | slice = slice(None)) -> float:
        """Of those points, on the model in the best pose."""
        return float(np.mean(self.distances[0, rows] < self.width))


def apart(width: float) -> float:
    return max(SETTINGS.apart * width, SETTINGS.least_apart)


def search(model: Model, scan: Scan, starts: np.ndarray, allowed: Filter) -> Ranking:
    """Try the near-symmetries of the leader, until none takes its place."""
    found = rank(model, scan, starts, allowed)
    for _ in range(SETTINGS.rounds):
        leader, probes = found.distances[0], _with_misfits(scan, found)
        poses = near_symmetries(model, probes[: SETTINGS.near[0] // 2], found.poses[0])
        poses = sift(model, probes, poses, SETTINGS.near, allowed)
        found = rank(model, scan, np.concatenate([found.poses[:4], poses]), allowed)
        if not beats(found.distances[0], leader, found.width):
            break
    return found


def sift(
    model: Model, probes: np.ndarray, poses: np.ndarray, effort: tuple, allowed: Filter
) -> np.ndarray:
    """The best distinct poses that `poses` descend to."""
    count, widths, kept = effort
    poses = descend(model.grid, probes[:count], poses, widths)
    poses = poses[allowed(poses)]
    if not len(poses):
        return poses
    costs = misfit(gaps(model.grid, probes[: 2 * count], poses), widths[-1])
    poses = poses[np.argsort(costs, kind="stable")]
    return poses[distinct(poses, probes, widths[-1] / 2)[:kept]]


def rank(model: Model, scan: Scan, poses: np.ndarray, allowed: Filter) -> Ranking:
    """The first few poses set the width, and then all are refined to it."""
    probes, widest = scan.probes[: SETTINGS.fine_probes], SETTINGS.near[1][-1]
    least = max(SETTINGS.least_width, model.sag)
    leader = poses[misfit(gaps(model.grid, probes, poses), widest / 2).argmin()]
    width = narrow(model.grid, probes, leader, 2 * widest, least)[1]
    poses = descend(model.grid, probes, poses, np.geomspace(max(widest, width), width, 5))
    poses = poses[kept if (kept := allowed(poses)).any() else slice(1)]
    costs = misfit(gaps(model.grid, probes, poses), width)
    poses = poses[np.argsort(costs, kind="stable")][np.sort(costs) < costs.min() + 0.25]
    poses = descend(model.grid, probes, poses[distinct(poses, probes, apart(width))], [width] * 2)
    distances = gaps(model.grid, scan.points, poses)
    order = np.argsort(misfit(distances, width), kind="stable")
    order = order[distinct(poses[order], probes, apart(width))]
    return Ranking(poses[order], distances[order], width)


def beats(ours: np.ndarray, theirs: np.ndarray, width: float) -> bool:
    """A sign test on the points that are on the surface in one pose, and off it in the other."""
    won = np.count_nonzero((ours < width) & (theirs > 2 * width))
    lost = np.count_nonzero((theirs < width) & (ours > 2 * width))
    return bool(won > 1.3 * lost and won - lost > 2 + 2 * np.sqrt(won + lost))


def distinct(poses: np.ndarray, points: np.ndarray, least: float) -> np.ndarray:
    """The rows of the poses that move the points by `least`, in RMS, from all kept before them."""
    points = np.pad(points[:100], ((0, 0), (0, 1)), constant_values=1)
    spreads, axes = np.linalg.eigh(points.T @ points / len(points))
    places = (poses[:, :3] @ (axes * np.sqrt(spreads.clip(0)))).reshape(len(poses), 12)
    kept, left = [], np.arange(len(poses))
    while len(left):
        kept.append(left[0])
        left = left[np.linalg.norm(places[left] - places[left[0]], axis=1) >= least]
    return np.array(kept)


def _with_misfits(scan: Scan, found: Ranking) -> np.ndarray:
    """The probes, led by points that the leader leaves off the model: they show what is wrong."""
    off = scan.points[(found.distances[0] > 2 * found.width) & (found.distances[0] < 0.15)]
    if not len(off):
        return scan.probes
    return np.vstack(
        [
            off[: SETTINGS.near[0] // 10],
            off[spread_rows(off, SETTINGS.near[0] // 10)[0]],
            scan.probes,
        ]
    )
