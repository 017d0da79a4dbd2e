"""Measure a scan against a mesh, and tell the part from the table and the fixtures."""

import numpy as np
from scipy.spatial import KDTree

from homolog.geometry.scatter import (
    Resolution,
    continues_surface,
    distinct_tree,
    is_face_of,
    large_planes,
    patches,
    resolution_of,
    robust_sigma,
    some_rows,
)
from homolog.geometry.signed import Offsets, SignedSurface
from homolog.registration.compare.result import Measurement
from homolog.registration.compare.settings import SETTINGS

_SAMPLE = 5000


def measure_to_mesh(
    surface: SignedSurface, points: np.ndarray, reach: float, is_limit: bool
) -> Measurement:
    """Unless `reach` is the caller's own limit, a defect counts in full, however deep it is."""
    found, grain = surface.offsets(points), resolution_of(distinct_tree(points))
    heights, beside = found.heights, surface.beyond_rim(found)
    near = np.abs(heights) <= reach
    if not near.any():
        return Measurement(points, heights, found.directions, near, near, *grain)
    sample = heights[near][some_rows(near.sum(), 10 * _SAMPLE)]
    usual = float(np.median(sample))
    clear = max(SETTINGS.clear_sigmas * robust_sigma(sample - usual), 0.05 * grain.spacing)
    off = ~near | (np.abs(heights - usual) > clear)
    support = _support(surface, points, found, off & (heights > 0), grain, reach)
    rest = np.flatnonzero(~support & ~(beside & off))
    on_part = np.zeros(len(points), bool)
    inside = (heights[rest] < 0) & surface.is_closed
    on_part[rest] = _ours(points[rest], off[rest], near[rest], inside, grain.spacing, reach)
    if is_limit:
        on_part &= near
    measured = Measurement(points, heights, found.directions, on_part, support, *grain)
    return _with_own_grain(measured) if on_part.sum() > SETTINGS.fewest_points else measured


def _support(
    surface: SignedSurface,
    points: np.ndarray,
    found: Offsets,
    outside: np.ndarray,
    grain: Resolution,
    reach: float,
) -> np.ndarray:
    """The points in and below planes that have the model on one side, and are no face of it."""
    support = np.zeros(len(points), bool)
    corners = surface.vertices[some_rows(len(surface.vertices), _SAMPLE)]
    least = int(SETTINGS.support_share * len(points))
    for plane in large_planes(points[outside], grain, least):
        plane = plane if plane.heights(corners).mean() > 0 else plane.flipped()
        levels, held = plane.heights(points), plane.holds(points)
        is_face = is_face_of(plane, found.heights[held], found.directions[held], reach)
        if plane.heights(corners).min() > -reach and not is_face:
            # At the foot of a wall, a point belongs to whichever is closer.
            support |= (levels <= plane.thickness) & (np.abs(found.heights) > levels)
    return support


def _ours(
    points: np.ndarray,
    off: np.ndarray,
    near: np.ndarray,
    inside: np.ndarray,
    spacing: float,
    reach: float,
) -> np.ndarray:
    """All but strays, and things that stand out further than `reach` from a crease or a shadow."""
    if near.all():
        return near
    loose, far = points[off], ~near[off]
    labels = patches(loose, spacing)
    defect = continues_surface(points, off, labels, spacing)
    defect |= 2 * np.bincount(labels, inside[off]) > np.bincount(labels)
    defect &= np.bincount(labels) >= 2 * SETTINGS.fewest_points
    foreign = far & ~defect[labels]
    # A fixture's flank comes down to the part. Only that much goes with it, to keep what is beside.
    solid = foreign & (np.bincount(labels, far) >= SETTINGS.fewest_points)[labels]
    flank = np.flatnonzero(~far & ~defect[labels] & ~inside[off])
    tree = KDTree(loose[solid], balanced_tree=False)
    steps = tree.query(loose[flank], distance_upper_bound=2 * reach + 3 * spacing)[0]
    foreign[flank[np.isfinite(steps)]] = True
    ours = np.ones(len(points), bool)
    ours[off] = ~foreign
    return ours


def _with_own_grain(measured: Measurement) -> Measurement:
    """Neighbours on the surface differ by their noise, even where that exceeds their gap."""
    feet, values = measured.feet, measured.deviation[measured.on_part]
    tree, rows = (
        KDTree(feet, balanced_tree=False, compact_nodes=False),
        some_rows(len(feet), _SAMPLE),
    )
    steps, neighbours = tree.query(feet[rows], range(1, min(len(feet), 12) + 1))
    # A scan may hold each point more than once, as the corners of loose triangles do.
    partners = neighbours[np.arange(len(rows)), (steps > 0).argmax(axis=1)]
    noise = robust_sigma(values[rows] - values[partners]) / np.sqrt(2)
    return measured._replace(
        noise=float(noise), spacing=resolution_of(distinct_tree(feet)).spacing or measured.spacing
    )
