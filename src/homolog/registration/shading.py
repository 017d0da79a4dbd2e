"""Brightness over a surface, and the photometric term of coloured ICP (Park et al., 2017)."""

from typing import NamedTuple

import numpy as np
import scipy

from homolog.geometry.neighbours import Tree, build_tree, nearest
from homolog.geometry.rigid import moved
from homolog.geometry.voxels import cell_keys, group, group_means

_NEIGHBOURS = 16
_SAMPLES = 4000
_CELLS_ALIKE = 8  # that one blur ties together, so they count as one observation


class Shading(NamedTuple):
    """Brightness blurred over `width`, at points about that far apart."""

    tree: Tree
    values: np.ndarray  # (n,)
    gradients: np.ndarray  # (n, 3) along the surface
    width: float

    @property
    def samples(self) -> np.ndarray:
        return np.flatnonzero(self.tree.order < _SAMPLES)


def blurred(points: np.ndarray, values: np.ndarray, width: float) -> Shading:
    """A plane is fitted to the brightness around each cell, which holds up to the scan's edge."""
    keys = cell_keys(points, width)
    labels, firsts = group(keys)
    cells = group_means(np.column_stack([points, values]), labels)[0][np.argsort(keys[firsts])]
    tree = build_tree(cells[:, :3])
    count = range(1, min(_NEIGHBOURS, len(cells)) + 1)
    distances, rows = scipy.spatial.KDTree(tree.points).query(tree.points, list(count))
    offsets = (tree.points[rows] - tree.points[:, None]) / width
    terms = np.concatenate([np.ones((*rows.shape, 1)), offsets], axis=2)
    weighted = terms.mT * np.exp(-0.5 * (distances / width) ** 2)[:, None]
    # The ridge keeps the surface's noise from making a gradient along its normal.
    system = weighted @ terms + np.diag([0, 0.1, 0.1, 0.1])
    fit = np.linalg.solve(system, weighted @ cells[tree.order, 3][rows, None])[..., 0]
    return Shading(tree, fit[:, 0], fit[:, 1:] / width, width)


class Overlay(NamedTuple):
    """Where the posed source meets the target, in the target's frame."""

    points: np.ndarray
    values: tuple[np.ndarray, np.ndarray]  # the source's, and the target's
    gradients: tuple[np.ndarray, np.ndarray]

    def equations(self) -> np.ndarray:
        """A term of ICP, in units of the residuals' spread. The exposure is fitted."""
        own, theirs = (values - values.mean() for values in self.values)
        residuals = theirs - own * theirs.std() / (own.std() + 1e-12)
        spread = 1.5 * np.median(np.abs(residuals)) + 0.02 * theirs.std() + 1e-12
        slopes = self.gradients[1]
        columns = np.cross(self.points, slopes), slopes, np.vecdot(self.points, slopes), residuals
        rows = np.column_stack(columns) / np.hypot(spread, residuals / 3)[:, None]
        return rows.T @ rows

    def as_normals(self) -> tuple[np.ndarray, ...]:
        """A gradient holds a pose as a normal does: points, both sides' directions, and weights."""
        own, theirs = (np.linalg.norm(each, axis=1) + 1e-12 for each in self.gradients)
        directions = self.gradients[0] / own[:, None], self.gradients[1] / theirs[:, None]
        return self.points, *directions, own * theirs / (own @ theirs)

    def agreement(self) -> tuple[float, float]:
        """The correlation of the gradients, and its log-likelihood against none."""
        own, theirs = self.gradients
        squares = np.vecdot(own, own), np.vecdot(theirs, theirs)
        correlation = np.vecdot(own, theirs).sum() / np.sqrt(
            squares[0].sum() * squares[1].sum() + 1e-30
        )
        energy = squares[0] + squares[1]
        observations = energy.sum() ** 2 / (energy @ energy + 1e-30) / _CELLS_ALIKE
        return correlation, -observations * np.log(1 - np.clip(correlation, 0, 0.99) ** 2)


def overlay(source: Shading, target: Shading, pose: np.ndarray) -> Overlay:
    rows = source.samples
    points = moved(source.tree.points[rows], pose)
    partners = nearest(target.tree, points, target.width)[0]
    rows, points, partners = (each[partners >= 0] for each in (rows, points, partners))
    slopes = target.gradients[partners]
    values = target.values[partners] + np.vecdot(slopes, points - target.tree.points[partners])
    turned = source.gradients[rows] @ pose[:3, :3].T
    return Overlay(points, (source.values[rows], values), (turned, slopes))
