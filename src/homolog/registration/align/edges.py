"""The edges of the pose graph: the poses that pairs of scans propose, as one table."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from homolog.geometry.rigid import PoseDistance
from homolog.registration.align.scene import Layout


class Edges(NamedTuple):
    """Rows of poses, each from a pair's source to its target. A pair's best comes first."""

    poses: np.ndarray  # (m, 4, 4)
    odds: np.ndarray  # (m,)
    information: np.ndarray  # (m, 6, 6) for a small motion in the target's frame
    ends: np.ndarray  # (m, 2)
    efforts: np.ndarray  # (m,) that found it
    spokes: np.ndarray  # (m, 4, 4) the source's
    radii: np.ndarray  # (m,) likewise

    @classmethod
    def concatenated(cls, parts: list["Edges"]) -> "Edges":
        shapes = (4, 4), (), (6, 6), (2,), (), (4, 4), ()
        kinds = float, float, float, int, str, float, float
        none: Iterator[np.ndarray] = map(np.empty, [(0, *shape) for shape in shapes], kinds)
        return cls(*map(np.concatenate, zip(none, *parts, strict=True)))

    def rows(self, chosen: np.ndarray) -> "Edges":
        return Edges(*(column[chosen] for column in self))

    def misses(self, layout: Layout) -> np.ndarray:
        """How far each is from the layout, in its source's radii. Infinite between groups."""
        spans = PoseDistance(self.spokes, self.radii).apart(layout.between(self.ends), self.poses)
        return np.where(layout.are_joined(self.ends), spans, np.inf)

    def one_a_pair(self, ranks: np.ndarray) -> np.ndarray:
        """The row of each pair that ranks lowest."""
        order = np.argsort(ranks, kind="stable")
        return order[np.unique(self.ends[order] @ (1 << 32, 1), return_index=True)[1]]
