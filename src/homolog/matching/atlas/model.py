"""A linear model of form: a mean, and components along which it varies."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from homolog.geometry.rigid import fit_rigid, moved
from homolog.matching.atlas.procrustes import principal_components, procrustes, superimposed
from homolog.matching.atlas.specimen import Specimen
from homolog.shape import Floats, InputError, Landmarks, Mask, Shape


@dataclass(frozen=True, eq=False, repr=False)
class ShapeModel:
    mean: Shape  # about the origin, in the specimens' unit
    components: Floats  # (m, n, 3), each of length 1
    variances: Floats  # (m,) of the scores, falling
    size: float | None  # the centroid size that specimens are scaled to; None if they keep theirs
    mean_landmarks: Landmarks
    mean_spread: Floats  # (l,) of the marked specimens' landmarks on the mean

    def make(self, scores: ArrayLike = ()) -> Shape:
        """The shape with these scores on the first components, and 0 on the others."""
        try:
            given = np.asarray(scores, np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"scores: not an array of numbers: {error}") from error
        if given.ndim != 1 or len(given) > len(self.variances) or not np.isfinite(given).all():
            raise InputError(
                f"scores: expected up to {len(self.variances)} finite numbers, one a component"
            )
        offsets = np.tensordot(given, self.components[: len(given)], 1)
        return Shape(self.mean.vertices + offsets, self.mean.faces, space=self.mean.space)

    @cached_property
    def local_variation(self) -> Floats:
        """(n,) the root mean square distance of the specimens from the mean, at each vertex."""
        return np.sqrt(np.einsum("m,mni,mni->n", self.variances, self.components, self.components))

    def project(self, vertices: Floats, known: Mask | None = None) -> Floats:
        """The scores of (n, 3) vertices in any pose, or the likeliest ones given the `known`."""
        mean, rows = self.mean.vertices, self.components.reshape(len(self.variances), vertices.size)
        if known is None or np.count_nonzero(known) < 3 or not len(rows):
            return rows @ (superimposed(vertices, mean, self.size) - mean).ravel()
        rows, scores = rows[:, known.repeat(3)], np.zeros(len(rows))
        # As in probabilistic PCA, what the model cannot say is as large as its last component.
        products = rows @ rows.T + np.diag(self.variances[-1] / self.variances) * (~known).mean()
        for _ in range(20):  # a part's pose and size depend on the whole that it is part of
            guess = self.make(scores).vertices[known]
            motion = fit_rigid(vertices[known], guess, scale=self.size is not None)
            residuals = moved(vertices[known], motion) - mean[known]
            scores = np.linalg.solve(products, rows @ residuals.ravel())
        return scores


def aligned_members(
    members: Sequence[Specimen], keep_size: bool
) -> tuple[np.ndarray, float | None]:
    """Their vertices superimposed, and the size that they were scaled to."""
    size = None if keep_size else float(np.mean([each.size for each in members]))
    return procrustes([each.unmirrored() for each in members], size), size


def modes_of(aligned: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean, the components and their variances. `aligned` is used up."""
    mean = aligned.mean(0)
    aligned -= mean
    return mean, *principal_components(aligned)
