"""Points that lie behind a face of the model which the scan does not show.

Within the material, such a point is the floor of a dent in that face, although the wall's other
side may be closer. On the table or on a further surface, it shows that material is missing.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from homolog.geometry.graphs import sum_by
from homolog.geometry.mesh import unit
from homolog.geometry.rays import cast
from homolog.geometry.scatter import Plane, patches
from homolog.geometry.signed import SignedSurface
from homolog.registration.compare.coverage import Footprint
from homolog.registration.compare.settings import SETTINGS
from homolog.registration.compare.sight import likely_sights, screens
from homolog.registration.compare.states import Measurement, State


class Fit(NamedTuple):
    """How well the scan lies on the model."""

    off: np.ndarray  # the points that are clearly off it
    near: np.ndarray  # those that are closer than an object would be
    clear: float  # a distance that noise does not explain
    allowed: float  # how far an edge may recede without being a fault


class Behind(NamedTuple):
    """Some points of the scan, each with the face that it lies behind."""

    rows: np.ndarray
    depths: np.ndarray
    directions: np.ndarray  # from the point to its place on that face
    faces: np.ndarray

    def places(self, measured: Measurement) -> np.ndarray:
        return measured.points[self.rows] + self.depths[:, None] * self.directions

    def only(self, chosen: np.ndarray | slice) -> "Behind":
        return Behind(*(column[chosen] for column in self))


def look_behind(
    surface: SignedSurface,
    measured: Measurement,
    fit: Fit,
    tables: list[Plane],
    viewpoints: np.ndarray | None,
) -> None:
    """Measure those points again from the face in front of them, in place."""
    found = [_under_the_model(surface, measured, table) for table in tables]
    is_open = measured.states != State.IGNORED
    for each in found:
        is_open[each.rows] = False
    sunken = is_open & measured.on_part & fit.off & (fit.near | (measured.deviation < 0))
    if viewpoints is not None:
        rivals = [viewpoints - measured.points]
    else:
        on_table = is_open & (measured.states == State.SUPPORT)
        rivals = list(likely_sights(surface, measured, is_open & ~fit.off, on_table, fit.clear))
    if rivals:
        dents, further = _out_of_sight(surface, measured, is_open, sunken, rivals, fit)
        _measure_again(measured, dents)
    else:
        further = _across_the_wall(surface, measured, np.flatnonzero(sunken), fit.clear)
    behind = Behind(*map(np.concatenate, zip(*found, further, strict=True)))
    if len(behind.rows) >= SETTINGS.fewest_points:
        is_bare = _is_bare(surface, measured, behind, fit.allowed)
        if viewpoints is None and rivals:
            guessed = is_bare[len(is_bare) - len(further.rows) :]
            guessed &= (
                np.vecdot(further.directions, surface.normals[further.faces]) > SETTINGS.face_on
            )
            # If other points lie behind faces that were seen, the guessed direction is wrong.
            guessed &= guessed.sum() > SETTINGS.bare_share * len(guessed)
        resting = len(behind.rows) - len(further.rows)
        if rivals and resting < SETTINGS.unseen_underside * np.count_nonzero(~fit.off):
            is_bare[:resting] |= _is_deep_under(
                surface, measured, behind.only(np.s_[:resting]), fit
            )
        behind = behind.only(is_bare)
        measured.states[behind.rows[~sunken[behind.rows]]] = State.MISSING
        _measure_again(measured, behind)


def _measure_again(measured: Measurement, behind: Behind) -> None:
    measured.deviation[behind.rows], measured.faces[behind.rows] = -behind.depths, behind.faces
    measured.directions[behind.rows] = behind.directions


def _under_the_model(surface: SignedSurface, measured: Measurement, table: Plane) -> Behind:
    """The table's points where the model should rest on it. No direction leads to those."""
    resting = table.holds(measured.points) & (measured.directions @ table.normal < -0.99)
    resting &= np.abs(measured.deviation) <= 2 * table.thickness
    rows = np.flatnonzero(resting & (measured.states != State.IGNORED))
    return _exits(surface, measured, rows, np.tile(table.normal, (len(rows), 1)))


def _is_deep_under(
    surface: SignedSurface, measured: Measurement, resting: Behind, fit: Fit
) -> np.ndarray:
    """Well within the model's outline, the table shows a hole even if little of it can be seen."""
    points, margin = measured.points[resting.rows], fit.allowed + 2 * fit.clear
    deep = surface.offsets(points + margin * resting.directions).heights < -0.8 * margin
    labels = patches(points[deep], measured.spacing)
    deep[deep] = (np.bincount(labels) >= SETTINGS.fewest_points)[labels]
    return deep


def _out_of_sight(
    surface: SignedSurface,
    measured: Measurement,
    is_open: np.ndarray,
    sunken: np.ndarray,
    rivals: list[np.ndarray],
    fit: Fit,
) -> tuple[Behind, Behind]:
    """Dents, and the points that the model would hide wherever the sensor may have stood."""
    points, heights = measured.points, measured.deviation
    sights = [np.broadcast_to(each, points.shape) for each in rivals]
    first = screens(surface, points, sights[0])
    hidden = is_open & (first.depths > (-heights).clip(0) + fit.clear)
    inside = sunken & (heights < 0)
    for others in sights[1:]:
        rows = np.flatnonzero(hidden & ~inside)
        hidden[rows] = screens(surface, points[rows], others[rows]).depths > fit.clear
    rows = np.flatnonzero(hidden & sunken)
    dents = _exits(surface, measured, rows, surface.normals[first.faces[rows]])
    if len(rows := dents.rows):
        # The closest face stands if it looks at the sensor, and no other point accounts for it.
        fitting = Footprint(measured, measured.on_part & ~fit.off & ~hidden)
        is_wrong = np.vecdot(measured.directions[rows], sights[0][rows]) < 0
        is_wrong |= fitting.covers(measured.feet(rows), measured.directions[rows])
        # So does one that the scan contradicts, by showing the other face all over the point.
        is_shown = fitting.covers(dents.places(measured), dents.directions)
        is_shown &= fitting.covers(first.places[rows], dents.directions)
        dents = dents.only(is_wrong & ~is_shown)
    rows = np.flatnonzero(hidden & ~sunken)
    offsets = first.places[rows] - points[rows]
    return dents, Behind(rows, np.linalg.norm(offsets, axis=1), unit(offsets), first.faces[rows])


def _across_the_wall(
    surface: SignedSurface, measured: Measurement, rows: np.ndarray, clear: float
) -> Behind:
    """In a scan from several sides, a dent was seen from the side that its shallow rim lies in."""
    rows = rows[measured.deviation[rows] < 0]
    if not len(rows):
        return _exits(surface, measured, rows, np.zeros((0, 3)))
    labels, directions = patches(measured.points[rows], measured.spacing), measured.directions[rows]
    weights = 1 / (measured.deviation[rows, None] ** 2 + clear**2)
    sides = unit(sum_by(labels, weights * directions))[labels]
    across = np.vecdot(directions, sides) < -0.5
    return _exits(surface, measured, rows[across], sides[across])


def _exits(
    surface: SignedSurface, measured: Measurement, rows: np.ndarray, directions: np.ndarray
) -> Behind:
    """Where the way from each point first leaves the material."""
    points = measured.points[rows]
    distances, faces = cast(surface, points, directions)
    enters = (faces >= 0) & (np.vecdot(surface.normals[faces], directions) < 0)
    distances[enters] += 1e-6 * measured.spacing
    onward = points[enters] + distances[enters, None] * directions[enters]
    further, faces[enters] = cast(surface, onward, directions[enters])
    distances[enters] += further
    return Behind(rows, distances, directions, faces).only(faces >= 0)


def _is_bare(
    surface: SignedSurface, measured: Measurement, behind: Behind, allowed: float
) -> np.ndarray:
    """Whether each one's place lies in a gap that is too wide for chance, or at its edge."""
    shown = measured.on_part
    shown[behind.rows] = False
    places = behind.places(measured)
    bare = ~Footprint(measured, shown).covers(places, surface.normals[behind.faces], allowed)
    labels = patches(places[bare], measured.spacing)
    seeds = places[bare][(np.bincount(labels) >= SETTINGS.fewest_points)[labels]]
    edge = 2 * SETTINGS.seen_within * measured.spacing + allowed
    return np.isfinite(KDTree(seeds).query(places, distance_upper_bound=edge)[0])
