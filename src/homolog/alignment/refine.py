"""Refine all scans together on their points: ICP, with every overlapping pair in one system."""

import numpy as np

from homolog.alignment import selection
from homolog.alignment.posegraph import step, tempered
from homolog.alignment.scene import Layout, Scene
from homolog.alignment.settings import SETTINGS
from homolog.alignment.votes import Votes
from homolog.geometry.icp import Icp, Probes, Weighting
from homolog.geometry.neighbours import Tree
from homolog.registration.refine import probes_of
from homolog.registration.settings import SETTINGS as REGISTER
from homolog.threads import Workers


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
    coarse = _JointIcp([(probes_of(c, REGISTER.coarse_probes), c.tree) for c in clouds], ends)
    for reach in SETTINGS.coarse_reaches:
        coarse.step(scene, layout, np.full(len(ends), 0.4 * reach), reach, workers)
    fine, heights = _JointIcp([scan.real for scan in scene.scans], ends), np.full(len(ends), 0.6)
    for _ in range(SETTINGS.fine_steps):
        noise, change = fine.step(scene, layout, heights, 1.5, workers)
        before, heights = heights, (4 * noise).clip((0.3 * heights).clip(1e-6), 0.6)
        if change < 0.5 * np.median(noise) + 1e-9 and np.median(heights / before) > 0.8:
            break


class _JointIcp:
    def __init__(self, surfaces: list[tuple[Probes, Tree]], ends: np.ndarray) -> None:
        self._ends = ends
        self._directions = [
            (Icp(surfaces[a][0], surfaces[b][1], 1), Icp(surfaces[b][0], surfaces[a][1], 1, True))
            for a, b in ends
        ]

    def step(
        self, scene: Scene, layout: Layout, heights: np.ndarray, reach: float, workers: Workers
    ) -> tuple[np.ndarray, float]:
        """Returns the typical distance between each pair's surfaces, and how far scans moved."""
        poses = layout.between(self._ends)[:, None]

        def equations(pair: int) -> np.ndarray:
            weighting = Weighting(float(heights[pair]), reach, 0.0)
            forward, backward = (
                icp.equations(poses[pair], weighting) for icp in self._directions[pair]
            )
            return forward + backward

        sums = tempered(np.concatenate(workers.map(equations, range(len(poses)))))
        motions = step(layout, self._ends, sums[:, :6, :6], sums[:, :6, 7], scene.ups)
        noise = np.sqrt(sums[:, 7, 7] / (np.einsum("pii->p", sums[:, 3:6, 3:6]) + 1e-12))
        levers = np.array([(scan.radius,) * 3 + (1,) * 3 for scan in scene.scans])
        return noise, float(np.abs(motions * levers).max())
