"""Refine all scans together on their points: ICP, with every overlapping pair in one system."""

from collections.abc import Iterator, Sequence

import numpy as np

from homolog.geometry.icp import Icp, Side, TwoWay, Weighting, noise
from homolog.parallel.threads import Workers
from homolog.registration.align import selection
from homolog.registration.align.edges import Edges
from homolog.registration.align.posegraph import step, tempered
from homolog.registration.align.scene import Layout, Scene
from homolog.registration.align.settings import SETTINGS
from homolog.registration.refinement import coarse_weighting, narrowed_width, samples_of
from homolog.registration.settings import SETTINGS as REGISTER


def overlapping_pairs(scene: Scene, layout: Layout, edges: Edges) -> np.ndarray:
    """(m, 2) the pairs that agree with the layout, and each scan's best neighbours in it."""
    shares = selection.overlaps(scene, layout, SETTINGS.coarse_distances[0])
    agreeing = edges.ends[edges.misses(layout) < SETTINGS.agreement]
    pairs = [*selection.neighbours(shares, SETTINGS.neighbours), *agreeing, *layout.links]
    return np.array(sorted({scene.ordered(*pair) for pair in pairs}), int).reshape(-1, 2)


def refine_jointly(scene: Scene, layout: Layout, ends: np.ndarray, workers: Workers) -> None:
    """First on the samples, then on the real points, as each pair's weights narrow to its noise."""
    if not len(ends):
        return
    clouds = [scan.cloud for scan in scene.scans]
    coarse = [Side(samples_of(cloud, REGISTER.coarse_samples), cloud.tree) for cloud in clouds]
    schedule = ([coarse_weighting(each)] * len(ends) for each in SETTINGS.coarse_distances)
    # Tempered as in the pose graph, or a small overlap could not hold its loop shut.
    _JointIcp(scene, layout, ends, coarse, workers, temper=True).run(schedule)

    icp = _JointIcp(scene, layout, ends, [scan.real for scan in scene.scans], workers)

    def narrowing() -> Iterator[list[Weighting]]:
        widths = np.full(len(ends), REGISTER.fine.width)
        for _ in range(SETTINGS.fine_steps):
            yield [REGISTER.fine._replace(width=width) for width in widths.tolist()]
            left = noise(icp.equations)
            before, widths = widths, narrowed_width(widths, left)
            still = icp.largest_move < SETTINGS.least_step * np.median(left) + 1e-9
            if still and np.median(widths / before) > 0.8:
                return

    icp.run(narrowing())


class _JointIcp(Icp[Sequence[Weighting]]):
    """Its poses are those of the pairs, and a step moves all scans of the layout."""

    def __init__(
        self,
        scene: Scene,
        layout: Layout,
        ends: np.ndarray,
        sides: list[Side],
        workers: Workers,
        temper: bool = False,
    ) -> None:
        terms = [TwoWay(sides[source], sides[target]) for source, target in ends]

        def term(poses: np.ndarray, weightings: Sequence[Weighting]) -> np.ndarray:
            parts = workers.map(
                lambda k: terms[k](poses[k : k + 1], weightings[k]), range(len(terms))
            )
            return tempered(np.concatenate(parts)) if temper else np.concatenate(parts)

        super().__init__(term, layout.between(ends))
        self._scene, self._layout, self._ends, self.largest_move = scene, layout, ends, np.inf

    def stepped(self) -> np.ndarray:
        hessians, gradients = self.equations[:, :6, :6], self.equations[:, :6, 7]
        twists = step(self._layout, self._ends, hessians, gradients, self._scene.ups)
        twists[:, :3] *= [[scan.radius] for scan in self._scene.scans]
        self.largest_move = float(np.abs(twists).max())
        return self._layout.between(self._ends)
