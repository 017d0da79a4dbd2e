"""One member of a population, in the topology of its mean."""

from dataclasses import dataclass, field

import numpy as np

from homolog.matching.atlas.procrustes import centroid_size
from homolog.shape import Floats, Mask, Space, Verdict


@dataclass(frozen=True, eq=False, repr=False)
class Specimen:
    """Positions are in its own frame. One that could not be read has NaN for all of them."""

    name: str
    verdict: Verdict
    reason: str
    vertices: Floats  # (n, 3) the mean's, wrapped onto it
    supported: Mask  # (n,) False where it has nothing, and the model has filled in
    mirrored: bool = False  # whether it is the mean's mirror image
    strain: float = np.nan  # as in `Wrapping`
    space: Space | None = None  # as its file declares it
    in_model: bool = False  # whether the mean and the components were made from it
    scores: Floats = field(default_factory=lambda: np.empty(0))  # (m,)
    landmarks: Floats = field(default_factory=lambda: np.empty((0, 3)))  # (l, 3)
    spread: Floats = field(default_factory=lambda: np.empty(0))  # (l,) of each one's estimates

    @property
    def readable(self) -> bool:
        return bool(np.isfinite(self.vertices[0, 0]))

    @property
    def size(self) -> float:
        """The centroid size of its vertices."""
        return centroid_size(self.vertices)

    def unmirrored(self, points: Floats | None = None) -> Floats:
        """Its vertices, or other points of it, with x negated if it is mirrored."""
        points = self.vertices if points is None else points
        return points * [-1, 1, 1] if self.mirrored else points

    def __repr__(self) -> str:
        return f"<Specimen {self.name}: {self.verdict}: {self.reason}>"
