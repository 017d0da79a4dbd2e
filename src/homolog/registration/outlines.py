"""Recognise a cloud that is a curve in a plane, and make a surface of it."""

from typing import NamedTuple

import numpy as np

from homolog.geometry.neighbours import build_tree, neighbour_distances
from homolog.geometry.normals import fit_patches
from homolog.geometry.rigid import Frame, principal_axes

_FLAT = 1e-4  # of its length: the thickness that rounding in a file explains
_HEIGHT = 10  # of a ribbon, in its details
_RIBBON_POINTS = 40_000


class FlatOutline(NamedTuple):
    points: np.ndarray
    centre: np.ndarray
    normal: np.ndarray
    detail: float  # the smallest length that is worth resolving, and that its points can


def flat_outline(points: np.ndarray, frame: Frame) -> FlatOutline | None:
    """`points` are shuffled, and about 1 from the centre of `frame`; the result is in its world."""
    some = points[:3000]
    centre, spreads, axes = principal_axes(some)
    if spreads[0] > _FLAT**2 * spreads[2]:
        return None
    tree = build_tree(some)
    gap = float(np.quantile(neighbour_distances(tree, some[:400], 5)[:, -1], 0.75)) / 2
    _, across, along = fit_patches(tree, some[:400], max(0.1, 4 * gap)).spreads.T
    if np.median(across / (along + 1e-12)) > 0.15:  # a filled region has about 0.8
        return None
    detail = max(1 / 25, 1.5 * gap) * frame.unit
    return FlatOutline(frame.world(points), frame.world(centre), axes[:, 0], detail)


def ribbon(outline: FlatOutline, detail: float) -> np.ndarray:
    """Points on the wall that stands on the outline, and reaches as far below it as above."""
    points = np.resize(outline.points, (_RIBBON_POINTS, 3))
    heights = np.random.default_rng(0).uniform(-0.5, 0.5, (len(points), 1))
    return points + heights * _HEIGHT * detail * outline.normal
