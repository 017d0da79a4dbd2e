"""The specimens that a statistic is taken of, with their vertices weighed by area."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from homolog.matching.atlas.model import ShapeModel
from homolog.matching.atlas.procrustes import centroid_size, procrustes, vertex_areas
from homolog.matching.atlas.settings import SETTINGS
from homolog.matching.atlas.specimen import Specimen
from homolog.matching.atlas.statistics.design import listed


@dataclass(frozen=True, eq=False)
class Sample:
    model: ShapeModel
    specimens: Sequence[Specimen]

    @cached_property
    def weights(self) -> np.ndarray:
        """(n,) each vertex's share of the mean's area."""
        areas = vertex_areas(self.model.mean)
        return areas / areas.sum()

    @cached_property
    def sizes(self) -> np.ndarray:
        """(k,) the root mean square distance of each one's surface from its centroid."""
        return np.array([centroid_size(each.vertices, self.weights) for each in self.specimens])

    @cached_property
    def fitted(self) -> np.ndarray:
        return np.array([each.readable and each.verdict != "failed" for each in self.specimens])

    @cached_property
    def broken(self) -> np.ndarray:
        """What the model has filled in would make such a specimen look like all the others."""
        shares = np.array([each.supported.mean() for each in self.specimens])
        usual = np.quantile(shares[self.fitted], 0.6) if self.fitted.any() else 0.0
        outside = np.array([not each.in_model for each in self.specimens])
        return self.fitted & outside & (shares < usual - SETTINGS.missing_share)

    def doubted(self, rows: np.ndarray) -> np.ndarray:
        return rows & np.array([each.verdict != "good" for each in self.specimens])

    def named(self, rows: np.ndarray) -> str:
        return listed([each.name for each, flag in zip(self.specimens, rows, strict=True) if flag])

    def forms(self, rows: np.ndarray) -> np.ndarray:
        """(rows, n, 3) superimposed, in the mean's pose and, unless sizes are kept, at its size."""
        mean = self.model.mean.vertices
        size = None if self.model.size is None else centroid_size(mean, self.weights)
        members = [self.specimens[row].unmirrored() for row in np.flatnonzero(rows).tolist()]
        forms = procrustes(members, size, self.weights, mean)
        forms += self.weights @ mean
        return forms
