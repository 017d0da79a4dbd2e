"""Refine many poses on the exact surface, and rank them on the real points at the noise level."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from homolog.geometry.descent import descend, gaps, misfit, narrow, width_for
from homolog.geometry.sampling import farthest_points
from homolog.parallel.threads import Workers
from homolog.registration.cad.model import Model
from homolog.registration.cad.proposals import axis_poses, near_symmetries
from homolog.registration.cad.ranking import Ranking, apart, beats, distinct
from homolog.registration.cad.scan import Scan
from homolog.registration.cad.settings import SETTINGS, Effort

Filter = Callable[[np.ndarray], np.ndarray]  # which of some poses the caller's landmarks allow


def anywhere(poses: np.ndarray) -> np.ndarray:
    return np.ones(len(poses), bool)


@dataclass(frozen=True, eq=False)
class Search:
    model: Model
    scan: Scan
    workers: Workers
    allowed: Filter = anywhere

    def from_scratch(self, hints: np.ndarray) -> Ranking:
        """`hints` are rough poses, the most likely first."""
        probes = self.scan.probes
        blind = self._sift(axis_poses(self.model, self.scan), probes, SETTINGS.far)
        sifted = self._sift(np.concatenate([hints, blind]), probes, SETTINGS.near)
        return self._climb(np.concatenate([hints[:1], sifted[: SETTINGS.leaders]]))

    def from_start(self, start: np.ndarray, rough: np.ndarray) -> Ranking:
        """The start as it refines comes first, even if a near-symmetry of it fits better."""
        probes, near = self.scan.probes[: SETTINGS.fine_probes], SETTINGS.near.widths
        own = self._rank(self._descend(start[None], probes, near[2:]))
        # A long reach mends a rough start, but can drag a good one away.
        for poses in (
            self._descend(start[None], probes, SETTINGS.far.widths[3:] + near),
            rough[None],
        ):
            other = self._rank(poses)
            if beats(other.distances[0], own.distances[0], min(own.width, other.width)):
                own = other
        found = self._climb(own.poses)
        poses = np.concatenate([own.poses, found.poses])
        if len(distinct(poses[:2], probes, SETTINGS.start_slack)) == 1:
            return found
        rows = distinct(poses, probes, found.apart)
        distances = np.vstack([own.distances, found.distances])
        return found._replace(poses=poses[rows], distances=distances[rows])

    def _climb(self, poses: np.ndarray) -> Ranking:
        """Try the near-symmetries of the leader, until none takes its place."""
        found = self._rank(poses)
        for _ in range(SETTINGS.rounds):
            leader, probes = found.distances[0], self._misfits_first(found)
            poses = near_symmetries(self.model, probes[: SETTINGS.near.probes // 2], found.poses[0])
            found = self._rank(
                np.concatenate([found.poses[:4], self._sift(poses, probes, SETTINGS.near)])
            )
            if not beats(found.distances[0], leader, found.width):
                break
        return found

    def _misfits_first(self, found: Ranking) -> np.ndarray:
        """The probes, led by points that the leader leaves off the model: they show its fault."""
        distances, count = found.distances[0], SETTINGS.near.probes // 10
        off = self.scan.points[
            (distances > 2 * found.width) & (distances < 2 * SETTINGS.near.widths[0])
        ]
        if not len(off):
            return self.scan.probes
        return np.vstack([off[:count], off[farthest_points(off, count)], self.scan.probes])

    def _sift(self, poses: np.ndarray, probes: np.ndarray, effort: Effort) -> np.ndarray:
        """The best distinct poses that `poses` descend to."""
        poses, width = (
            self._descend(poses, probes[: effort.probes], effort.widths),
            effort.widths[-1],
        )
        if not len(poses := poses[self.allowed(poses)]):
            return poses
        costs = self._misfits(poses, probes[: 2 * effort.probes], width)
        poses = poses[np.argsort(costs, kind="stable")]
        return poses[distinct(poses, probes, width / 2)[: effort.kept]]

    def _rank(self, poses: np.ndarray) -> Ranking:
        """The most promising pose sets the width, and then all are refined to it."""
        probes, widest = self.scan.probes[: SETTINGS.fine_probes], SETTINGS.near.widths[-1]
        least = max(SETTINGS.least_width, self.model.usual_sag)
        leader = poses[self._misfits(poses, probes, widest / 2).argmin()]
        width = narrow(self.model.grid, probes, leader, 2 * widest, least)[1]
        poses = self._descend(poses, probes, tuple(np.geomspace(max(widest, width), width, 5)))
        poses = poses[kept if (kept := self.allowed(poses)).any() else slice(1)]
        costs = self._misfits(poses, probes, width)
        poses = poses[np.argsort(costs, kind="stable")][
            np.sort(costs) < costs.min() + SETTINGS.hopeless
        ]
        poses = self._descend(poses[distinct(poses, probes, apart(width))], probes, (width, width))
        return self._on_all_points(poses, width)

    def _on_all_points(self, poses: np.ndarray, width: float) -> Ranking:
        measured = self.workers.map(
            lambda pose: self.model.clearances(self.scan.points, pose[None]), poses
        )
        plain, distances = np.concatenate(measured, axis=1)
        best, noise = int(misfit(distances, width).argmin()), width
        on_flats = plain[best][(plain[best] == distances[best]) & (plain[best] < width)]
        if len(on_flats) > SETTINGS.fewest_points:
            noise = float(np.clip(width_for(on_flats), max(width / 3, SETTINGS.least_width), width))
        for row, each in enumerate(distances):
            best = row if beats(each, distances[best], noise) else best
        # Of poses that tie, the first is the one that also suits the way the curves were cut.
        beaten = np.array([beats(distances[best], each, noise) for each in distances])
        order = np.lexsort((misfit(plain, width), beaten))
        order = order[distinct(poses[order], self.scan.probes, apart(width))]
        return Ranking(poses[order], distances[order], noise, width)

    def _descend(
        self, poses: np.ndarray, probes: np.ndarray, widths: tuple[float, ...]
    ) -> np.ndarray:
        return self._shared(poses, lambda some: descend(self.model.grid, probes, some, widths))

    def _misfits(self, poses: np.ndarray, probes: np.ndarray, width: float) -> np.ndarray:
        return self._shared(poses, lambda some: misfit(gaps(self.model.grid, probes, some), width))

    def _shared(self, poses: np.ndarray, work: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        shares = np.array_split(poses, min(self.workers.count, len(poses)))
        return np.concatenate(self.workers.map(work, shares))
