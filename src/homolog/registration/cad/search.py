"""Refine many poses on the exact surface, and rank them on the real points at the noise level."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from homolog.geometry.icp import Icp, ToField
from homolog.geometry.sampling import farthest_points
from homolog.geometry.surface_fit import fit_to_noise, truncated_cost, width_for
from homolog.parallel.threads import Workers
from homolog.registration.cad.constraints import Constraints
from homolog.registration.cad.model import Model
from homolog.registration.cad.proposals import axis_poses, near_symmetries
from homolog.registration.cad.ranking import Ranking, apart, beats
from homolog.registration.cad.scan import Scan
from homolog.registration.cad.settings import SETTINGS, Effort
from homolog.registration.cad.symmetry import Symmetries


@dataclass(frozen=True, eq=False)
class Search:
    model: Model
    symmetries: Symmetries
    scan: Scan
    workers: Workers
    constraints: Constraints

    def from_scratch(self, hints: np.ndarray) -> Ranking:
        """`hints` are rough poses, the most likely first."""
        samples = self.scan.samples
        blind = self._sift(
            axis_poses(self.model, self.scan, self.constraints.up), samples, SETTINGS.far
        )
        sifted = self._sift(np.concatenate([hints, blind]), samples, SETTINGS.near)
        return self._climb(np.concatenate([hints[:1], sifted[: SETTINGS.leaders]]))

    def from_start(self, start: np.ndarray, rough: np.ndarray, keep: bool) -> Ranking:
        """The start as it refines comes first, even if a near-symmetry of it fits better."""
        samples, near = self.scan.samples[: SETTINGS.fine_samples], SETTINGS.near.widths
        own = self._rank(self._icp(start[None], samples, near[2:]))
        # A wide weight mends a rough start, but can drag a good one away.
        for poses in (
            self._icp(start[None], samples, SETTINGS.far.widths[3:] + near),
            rough[None],
        ):
            other = self._rank(poses)
            if not keep and beats(
                other.distances[0], own.distances[0], min(own.width, other.width)
            ):
                own = other
        found = self._climb(own.poses)
        poses = np.concatenate([own.poses, found.poses])
        near_start = self.scan.distance.apart(own.poses[0], found.poses[0]) < SETTINGS.start_slack
        if near_start and not keep:
            return found
        both = found._replace(poses=poses, distances=np.vstack([own.distances, found.distances]))
        return both.rows(self._distinct(poses, found.apart))

    def _climb(self, poses: np.ndarray) -> Ranking:
        """Try the near-symmetries of the leader, until none takes its place."""
        found, near = self._rank(poses), SETTINGS.near
        for _ in range(SETTINGS.rounds):
            leader, samples = found.distances[0], self._misfits_first(found)
            # A weight that is narrower than the noise would catch on its waves.
            least = 0 if found.is_exact else found.fit_width
            effort = near._replace(widths=tuple(max(each, least) for each in near.widths))
            width = max(SETTINGS.sweep_width, least)
            poses = near_symmetries(self.model, samples[: near.samples // 2], found.poses[0], width)
            found = self._rank(np.r_[found.poses[:4], self._sift(poses, samples, effort)])
            if not beats(found.distances[0], leader, found.width):
                break
        return found

    def _misfits_first(self, found: Ranking) -> np.ndarray:
        """The samples, led by points that the leader leaves off the model: they show its fault."""
        distances, count = found.distances[0], SETTINGS.near.samples // 10
        off = self.scan.points[
            (distances > 2 * found.width) & (distances < 2 * SETTINGS.near.widths[0])
        ]
        if not len(off):
            return self.scan.samples
        return np.vstack([off[:count], off[farthest_points(off, count)], self.scan.samples])

    def _sift(self, poses: np.ndarray, samples: np.ndarray, effort: Effort) -> np.ndarray:
        """The best distinct poses that `poses` refine to."""
        level = self.constraints._replace(landmarks=None).allow(poses)
        poses, width = (
            self._icp(poses[level], samples[: effort.samples], effort.widths),
            effort.widths[-1],
        )
        if not len(poses := poses[self.constraints.allow(poses)]):
            return poses
        costs = self._costs(poses, samples[: 2 * effort.samples], width)
        poses = poses[np.argsort(costs, kind="stable")]
        return poses[self._distinct(poses, width / 2)[: effort.kept]]

    def _rank(self, poses: np.ndarray) -> Ranking:
        """The most promising pose sets the width, and then all are refined to it."""
        samples, widest = self.scan.samples[: SETTINGS.fine_samples], SETTINGS.near.widths[-1]
        least = max(SETTINGS.least_width, self.model.usual_sag)
        poses = self.constraints.levelled(poses)
        leader = poses[self._costs(poses, samples, widest / 2).argmin()]
        term, twists = ToField(self.model.grid, samples), self.constraints.twists
        width = fit_to_noise(term, leader, 2 * widest, least, twists)[1]
        if width > SETTINGS.exact_width:  # it has not narrowed, so the noise may be wider still
            leader = poses[self._costs(poses, samples, 2 * width).argmin()]
            width = fit_to_noise(term, leader, SETTINGS.widest, least, twists)[1]
        poses = self._icp(poses, samples, tuple(np.geomspace(max(widest, width), width, 5)))
        poses = poses[kept if (kept := self.constraints.allow(poses)).any() else slice(1)]
        costs = self._costs(poses, samples, width)
        poses = poses[np.argsort(costs, kind="stable")][
            np.sort(costs) < costs.min() + SETTINGS.hopeless
        ]
        poses = self._icp(poses[self._distinct(poses, apart(width))], samples, (width, width))
        return self._on_all_points(poses, width)

    def _on_all_points(self, poses: np.ndarray, width: float) -> Ranking:
        measured = self.workers.map(
            lambda pose: self.model.clearances(self.scan.points, pose[None]), poses
        )
        plain, distances = np.concatenate(measured, axis=1)
        best, noise = int(truncated_cost(distances, width).argmin()), width
        on_flats = plain[best][(plain[best] == distances[best]) & (plain[best] < width)]
        if len(on_flats) > SETTINGS.fewest_points:
            noise = float(np.clip(width_for(on_flats), max(width / 3, SETTINGS.least_width), width))
        for row, each in enumerate(distances):
            best = row if beats(each, distances[best], noise) else best
        # Of poses that tie, the first is the one that also suits the way the curves were cut.
        beaten = np.array([beats(distances[best], each, noise) for each in distances])
        order = np.lexsort((truncated_cost(plain, width), beaten))
        order = order[self._distinct(poses[order], apart(width))]
        return Ranking(poses[order], distances[order], noise, width)

    def _icp(self, poses: np.ndarray, samples: np.ndarray, widths: tuple[float, ...]) -> np.ndarray:
        term = ToField(self.model.grid, samples)
        poses, twists = self.constraints.levelled(poses), self.constraints.twists
        return self._shared(poses, lambda some: Icp(term, some, twists).run(widths))

    def _costs(self, poses: np.ndarray, samples: np.ndarray, width: float) -> np.ndarray:
        term = ToField(self.model.grid, samples)
        return self._shared(poses, lambda some: truncated_cost(term.distances(some), width))

    def _distinct(self, poses: np.ndarray, gap: float) -> np.ndarray:
        return self.symmetries.distinct(poses, gap, self.scan.distance)

    def _shared(self, poses: np.ndarray, work: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        if not len(poses):
            return poses
        shares = np.array_split(poses, min(self.workers.count, len(poses)))
        return np.concatenate(self.workers.map(work, shares))
