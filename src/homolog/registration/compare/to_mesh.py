"""Measure a scan against a mesh, and give each of its points a state."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from homolog.geometry.scatter import (
    Plane,
    continues_surface,
    distinct_tree,
    patches,
    resolution_of,
    robust_sigma,
    some_rows,
)
from homolog.geometry.signed import SignedSurface
from homolog.geometry.voxels import group, scrambled
from homolog.registration.compare.coverage import Footprint
from homolog.registration.compare.missing import Fit, look_behind
from homolog.registration.compare.places import Marks
from homolog.registration.compare.settings import SETTINGS
from homolog.registration.compare.states import Measurement, State
from homolog.registration.compare.support import tables

_SAMPLE = 5000


class Lengths(NamedTuple):
    tall: float  # what stands further off the model is an object, unless it carries the surface on
    allowed: float | None  # the wider limit of the tolerance
    max_distance: float | None


def measure_to_mesh(
    surface: SignedSurface,
    points: np.ndarray,
    lengths: Lengths,
    viewpoints: np.ndarray | None,
    ignored: Marks,
) -> Measurement:
    """Each step moves the points that it can explain out of `SHARED`."""
    found, states = surface.offsets(points), np.full(len(points), State.SHARED, np.uint8)
    resolution = resolution_of(distinct_tree(points))
    measured = Measurement(
        points, *found[:2], states, *resolution, found.faces, np.zeros_like(states, bool)
    )
    near = np.abs(found.heights) <= lengths.tall
    if not near.any():
        states[:] = State.EXTRA
        return measured
    sample = found.heights[near][some_rows(near.sum(), 10 * _SAMPLE)]
    usual = float(np.median(sample))
    clear = max(SETTINGS.clear_sigmas * robust_sigma(sample - usual), 0.05 * resolution.spacing)
    off = ~near | (np.abs(found.heights - usual) > clear)
    states[surface.beyond_rim(found) & off] = State.UNSEEN
    slack = (
        SETTINGS.tall_in_tolerances * lengths.allowed + clear if lengths.allowed else lengths.tall
    )
    planes = list(tables(surface, measured, off, slack))
    for plane in planes:  # at the foot of a wall, a point belongs to whichever is closer
        levels = plane.heights(points)
        states[(levels <= plane.thickness) & (np.abs(found.heights) > levels) & off] = State.SUPPORT
    states[ignored(measured)] = State.IGNORED
    fit = Fit(off, near, clear, lengths.allowed or clear)
    look_behind(surface, measured, fit, planes, viewpoints)
    states[ignored(measured)] = State.IGNORED  # some feet have moved
    _find_extra(surface, measured, off, lengths, planes)
    _weigh_extra(surface, measured, lengths.max_distance, clear)
    return (
        _with_own_resolution(measured)
        if measured.on_part.sum() > SETTINGS.fewest_points
        else measured
    )


def _find_extra(
    surface: SignedSurface,
    measured: Measurement,
    off: np.ndarray,
    lengths: Lengths,
    planes: list[Plane],
) -> None:
    """Tell tall things that rise from a crease or a shadow, and outliers, from dents and bulges."""
    rest, states = np.flatnonzero(measured.on_part), measured.states
    rows = rest[off[rest]]
    loose, heights = measured.points[rows], measured.deviation[rows]
    far, inside = np.abs(heights) > lengths.tall, (heights < 0) & surface.is_closed
    if not far.any():
        return
    labels = patches(loose, measured.spacing)
    sizes = np.bincount(labels)
    surface_goes_on = continues_surface(measured.points[rest], off[rest], labels, measured.spacing)
    large = (sizes >= SETTINGS.object_points)[labels]
    defect = large & (surface_goes_on | (2 * np.bincount(labels, inside) > sizes))[labels]
    states[rows[far & ~large]] = State.OUTLIER
    solid = far & large & ~defect
    # A flank comes down to the part. Only that much goes with it, to keep what is beside.
    flank = np.flatnonzero(~far & ~defect & ~inside)
    tree, reach = KDTree(loose[solid], balanced_tree=False), 2 * lengths.tall + 3 * measured.spacing
    solid[flank] = np.isfinite(tree.query(loose[flank], distance_upper_bound=reach)[0])
    states[rows[solid]] = State.EXTRA
    for plane in planes:  # a real table is not quite flat
        raised = plane.heights(loose) > SETTINGS.table_swell * plane.thickness
        states[rows[solid & (np.bincount(labels, raised) == 0)[labels]]] = State.SUPPORT
    if lengths.max_distance:
        states[rows[far & defect]] = np.where(heights[far & defect] < 0, State.MISSING, State.EXTRA)


def _weigh_extra(
    surface: SignedSurface, measured: Measurement, max_distance: float | None, clear: float
) -> None:
    """What touches the part, or takes the place of some of a face, is a fault. The rest may be."""
    rows = np.flatnonzero(measured.states == State.EXTRA)
    if not len(rows):
        return
    heights, directions = np.abs(measured.deviation[rows]), measured.directions[rows]
    labels = patches(measured.points[rows], SETTINGS.object_spacings * measured.spacing)
    over = np.vecdot(directions, surface.normals[measured.faces[rows]]) > 0.99
    covered = Footprint(measured, measured.on_part).covers(measured.feet(rows), directions)
    touches, beside, instead = (
        np.bincount(labels, chosen) >= SETTINGS.fewest_points
        for chosen in (heights < 3 * measured.spacing + clear, over & covered, over & ~covered)
    )
    apart = ~(touches | (beside & instead))[labels]
    measured.doubtful[rows] = apart
    if max_distance:
        measured.states[rows[apart & (heights > max_distance)]] = State.IGNORED


def _with_own_resolution(measured: Measurement) -> Measurement:
    """Neighbours on the surface differ by their noise, even where that exceeds their gap."""
    on_part = measured.on_part
    feet, values = measured.feet(on_part), measured.deviation[on_part]
    distinct = group(scrambled(measured.points[on_part]))[1]  # loose triangles repeat their corners
    if len(distinct) <= SETTINGS.fewest_points:
        return measured
    tree = KDTree(feet[distinct], balanced_tree=False, compact_nodes=False)
    pairs = tree.query(tree.data[some_rows(tree.n, _SAMPLE)], 2)[1]
    noise = robust_sigma(np.diff(values[distinct[pairs]])) / np.sqrt(2)
    return measured._replace(
        noise=float(noise), spacing=resolution_of(tree).spacing or measured.spacing
    )
