"""Refine all scans together on their points: ICP, with every overlapping pair in one system."""

import numpy as np

from homolog.geometry.icp import Icp, Probes, Weighting
from homolog.geometry.neighbours import Tree
from homolog.parallel.threads import Workers
from homolog.registration.align import selection
from homolog.registration.align.posegraph import step, tempered
from homolog.registration.align.scene import Layout, Scene
from homolog.registration.align.settings import SETTINGS
from homolog.registration.align.votes import Votes
from homolog.registration.refinement import probes_of
from homolog.registration.settings import SETTINGS as REGISTER


def overlapping_pairs(scene: Scene, layout: Layout, votes: Votes) -> np.ndarray:
    """(m, 2) the pairs that agree with the layout, and each scan's best neighbours in it."""
    shares = selection.overlaps(scene, layout, SETTINGS.coarse_reaches[0])
    agreeing = votes.ends[votes.misses(layout) < SETTINGS.agreement]
    pairs = [*selection.neighbours(shares, SETTINGS.neighbours), *agreeing, *layout.links]
    return np.array(sorted({scene.ordered(*pair) for pair in pairs}), int).reshape(-1, 2)


def refine_jointly(scene: Scene, layout: Layout, ends: np.ndarray, workers: Workers) -> None:
    """First on the samples, then on the real points, as each pair's weights narrow to its noise."""
    if not len(ends):
        return
    clouds = [scan.cloud for scan in scene.scans]
    coarse = _PairedIcp([(probes_of(c, REGISTER.coarse_probes), c.tree) for c in clouds], ends)
    for reach in SETTINGS.coarse_reaches:
        # Tempered as in the pose graph, or a small overlap could not hold its loop shut.
        sums = tempered(coarse.equations(layout, np.full(len(ends), 0.4 * reach), reach, workers))
        step(layout, ends, sums[:, :6, :6], sums[:, :6, 7], scene.ups)

    fine, heights = _PairedIcp([scan.real for scan in scene.scans], ends), np.full(len(ends), 0.6)
    levers = np.array([(scan.radius,) * 3 + (1,) * 3 for scan in scene.scans])
    for _ in range(SETTINGS.fine_steps):
        sums = fine.equations(layout, heights, 1.5, workers)
        change = np.abs(levers * step(layout, ends, sums[:, :6, :6], sums[:, :6, 7], scene.ups))
        noise = np.sqrt(sums[:, 7, 7] / (np.einsum("pii->p", sums[:, 3:6, 3:6]) + 1e-12))
        before, heights = heights, (4 * noise).clip((0.3 * heights).clip(1e-6), 0.6)
        still = change.max() < SETTINGS.least_step * np.median(noise) + 1e-9
        if still and np.median(heights / before) > 0.8:
            break


class _PairedIcp:
    """Both directions of each pair."""

    def __init__(self, surfaces: list[tuple[Probes, Tree]], ends: np.ndarray) -> None:
        self._ends = ends
        self._directions = [
            (Icp(surfaces[a][0], surfaces[b][1], 1), Icp(surfaces[b][0], surfaces[a][1], 1, True))
            for a, b in ends
        ]

    def equations(
        self, layout: Layout, heights: np.ndarray, reach: float, workers: Workers
    ) -> np.ndarray:
        poses = layout.between(self._ends)[:, None]

        def of(pair: int) -> np.ndarray:
            arguments = poses[pair], Weighting(float(heights[pair]), reach, 0.0)
            return np.add(*(icp.equations(*arguments) for icp in self._directions[pair]))

        return np.concatenate(workers.map(of, range(len(poses))))
