"""Signed change between two clouds along local normals: M3C2 (Lague, Brodu and Leroux, 2013).

At each core point, both clouds are averaged in a cylinder along the reference's normal. A surface
far from the other cloud's is a change if it has taken that one's place. If both clouds have the
other surface too, it is extra or missing: a new tree, or a fence that has gone.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from homolog.geometry.mesh import unit
from homolog.geometry.neighbours import Tree, nearest
from homolog.geometry.scatter import patches, resolution_of, some_rows
from homolog.geometry.voxels import distinct_points
from homolog.parallel.threads import Workers
from homolog.registration.compare.cylinders import Cylinder, Layers, layers
from homolog.registration.compare.options import Options
from homolog.registration.compare.settings import SETTINGS
from homolog.registration.compare.states import Measurement, State
from homolog.registration.compare.terrain import UP, Terrain

_STUDENT = stdtrit(np.arange(1, 121), 0.975)  # for 95%, by degrees of freedom; it tends to 1.96
_BLOCK = 1 << 14
_VOTERS = 200_000


class Change(NamedTuple):
    """The fields of a `Measurement` that have a row for each core point."""

    points: np.ndarray
    deviation: np.ndarray
    directions: np.ndarray
    states: np.ndarray
    faces: np.ndarray
    detection: np.ndarray
    areas: np.ndarray


class Surveys:
    """Two clouds in one frame."""

    def __init__(self, terrain: Terrain, points: np.ndarray, options: Options) -> None:
        self.terrain, self.options = terrain, options
        self.scan, self._rows, self._places = distinct_points(points)
        self.resolution = resolution_of(self.scan)
        spacing, noise = np.maximum(self.resolution, terrain.resolution).tolist()
        radius = options.radius or SETTINGS.cylinder_spacings * spacing
        self.normal_radius = options.normal_radius or SETTINGS.normal_radii * radius
        window = max(2 * radius, self.normal_radius, SETTINGS.clear_sigmas * noise)
        self.cylinder = Cylinder(radius, window, options.max_distance or np.inf)
        self.seen = np.zeros(len(terrain.rows), bool)  # the reference's points that were used

    def measure(
        self, cores: np.ndarray | None, viewpoints: np.ndarray | None, workers: Workers
    ) -> tuple[Measurement, np.ndarray]:
        """At the scan's own points, or at `cores`; and the row that each of those got."""
        if cores is None:
            tree, places, spacing = self.scan, self._places, self.resolution.spacing
        else:
            tree, _, places = distinct_points(cores)
            spacing = max(resolution_of(tree).spacing, self.resolution.spacing)
        change = self._at_all(tree.points, cores is None, workers)
        eyes = None if viewpoints is None else np.broadcast_to(viewpoints, (len(self._places), 3))
        if eyes is not None and not self.terrain.has_own_normals and self._looks_away(change, eyes):
            change = change._replace(deviation=-change.deviation, directions=-change.directions)
        self._sort_far(change, spacing)
        if cores is None and (eyes is not None or self.terrain.is_ground):
            gone = self._missing(eyes)
            if len(gone.points):
                change = Change(*map(np.concatenate, zip(change, gone, strict=True)))
        _drop_lone(change, spacing)
        doubtful = change.states == State.EXTRA
        doubtful |= (change.states == State.MISSING) & (eyes is None)
        noise = self.resolution.noise
        return Measurement(
            **change._asdict(), spacing=spacing, noise=noise, doubtful=doubtful
        ), places

    def _at_all(self, cores: np.ndarray, are_own: bool, workers: Workers) -> Change:
        """In blocks, each written straight to its place: fresh memory costs as much as the work."""
        first = self._change(cores[:1], are_own)
        whole = Change(*(np.empty((len(cores), *each.shape[1:]), each.dtype) for each in first))
        whole = whole._replace(points=cores) if are_own else whole

        def fill(start: int) -> None:
            rows = slice(start, start + _BLOCK)
            for column, values in zip(whole, self._change(cores[rows], are_own), strict=True):
                column[rows] = values

        workers.map(fill, range(0, len(cores), _BLOCK))
        return whole

    def _change(self, cores: np.ndarray, are_own: bool) -> Change:
        terrain, cylinder = self.terrain, self.cylinder
        closest, gaps = nearest(terrain.tree, cores, np.inf)
        normals = terrain.normals_at(
            closest, self.normal_radius, 3 if self.options.normal_radius else 6
        )
        old = layers(terrain.tree, cores, normals, cylinder, self.seen)
        if terrain.is_ground:  # a cylinder from far above a wall may meet nothing
            rows = np.flatnonzero((old.counts == 0) & (gaps > cylinder.window))
            again = layers(terrain.tree, cores[rows], UP, cylinder, self.seen)
            normals[rows[again.counts > 0]] = UP
            for column, values in zip(old, again, strict=True):
                column[rows] = values
        own = cylinder._replace(fewest=1, off_axis=1.0) if are_own else cylinder
        new = layers(self.scan, cores, normals, own)
        change = new.heights - old.heights
        # The far side of a room is no counterpart of a wall that the reference lacks, and the
        # ground is none of a twig that it has too few points on.
        far = np.flatnonzero(np.abs(change) > cylinder.window)
        is_other = np.vecdot(terrain.facing(old.rows[far]), normals[far]) < 0
        change[far[is_other | (gaps[far] < cylinder.radius)]] = np.nan
        states = np.where(np.isnan(change), State.UNSEEN, State.SHARED).astype(np.uint8)
        points = cores if are_own else cores + np.nan_to_num(new.heights)[:, None] * normals
        detection = np.where(np.isnan(change), np.nan, self._detection(new, old))
        return Change(
            points, change, normals, states, terrain.rows[closest], detection, self._areas(new)
        )

    def _sort_far(self, change: Change, spacing: float) -> None:
        """Find the patches that stand over a surface of their own scan, or beyond the limit."""
        sizes, cylinder = np.abs(change.deviation), self.cylinder
        far = np.flatnonzero(sizes > min(cylinder.window, cylinder.max_distance))
        if not len(far):
            return
        labels = patches(change.points[far], SETTINGS.change_spacings * spacing)
        some = some_rows(len(far), _VOTERS)
        rows = far[some]
        feet = change.points[rows] - change.deviation[rows, None] * change.directions[rows]
        votes = self._has_surface(self.scan, feet, change.directions[rows], sizes[rows])
        doubled = (np.bincount(labels[some], votes - 0.5, labels.max() + 1) > 0)[labels]
        beyond = sizes[far] > cylinder.max_distance
        change.states[far[doubled | beyond]] = State.EXTRA
        change.states[far[doubled & beyond]] = State.IGNORED
        change.states[far[~doubled & beyond & (change.deviation[far] < 0)]] = State.MISSING

    def _detection(self, new: Layers, old: Layers) -> np.ndarray:
        # Too few points have no scatter of their own.
        variances = np.where(new.counts < SETTINGS.fewest_in_cylinder, old.variances, new.variances)
        error = np.sqrt(variances / new.counts.clip(1) + old.variances / old.counts.clip(1))
        error += self.options.registration_error or 0.0
        freedoms = (new.counts + old.counts - 2).clip(1, len(_STUDENT))
        return (_STUDENT[freedoms - 1] * error).clip(1e-9 * self.cylinder.radius)

    def _areas(self, found: Layers) -> np.ndarray:
        return np.pi * self.cylinder.radius**2 / found.counts.clip(1)

    def _has_surface(
        self, tree: Tree, places: np.ndarray, axes: np.ndarray, distances: np.ndarray
    ) -> np.ndarray:
        """Whether the cloud lies all around each place, apart from its surface `distances` away."""
        around = self.cylinder._replace(max_distance=np.inf, off_axis=SETTINGS.surrounded)
        heights = layers(tree, places, axes, around).heights
        return np.abs(heights) < np.minimum(self.cylinder.window, distances) / 2

    def _missing(self, eyes: np.ndarray | None) -> Change:
        """The reference's points that the scan saw through: from its viewpoint, or from above."""
        terrain, cylinder = self.terrain, self.cylinder._replace(max_distance=np.inf)
        rows = np.flatnonzero(~self.seen)
        rows = rows[nearest(self.scan, terrain.tree.points[rows], cylinder.radius)[0] < 0]
        points = terrain.tree.points[rows]
        sights, ranges = np.tile(UP, (len(rows), 1)), np.full(len(rows), np.inf)
        if eyes is not None:
            sights = eyes[self._rows[nearest(self.scan, points, np.inf)[0]]] - points
            sights, ranges = unit(sights), np.linalg.norm(sights, axis=1)
        behind = layers(self.scan, points, sights, cylinder._replace(off_axis=SETTINGS.surrounded))
        through = (behind.heights < -cylinder.window) & (behind.ahead >= ranges)
        if eyes is not None:  # a grazing line meets the same ground further on
            through &= np.abs(np.vecdot(terrain.facing(rows), sights)) > SETTINGS.grazing
        heights, feet = behind.heights, points + behind.heights[:, None] * sights
        through[through] = self._has_surface(
            terrain.tree, feet[through], sights[through], -heights[through]
        )
        states = np.full(len(rows), State.MISSING, np.uint8)
        areas = np.full(len(rows), terrain.resolution.spacing**2)
        found = feet, heights, sights, states, terrain.rows[rows], np.full(len(rows), np.nan), areas
        return Change(*(column[through] for column in found))

    def _looks_away(self, change: Change, eyes: np.ndarray) -> bool:
        """Whether most normals have the wrong sign for a sensor to have seen them."""
        rows = some_rows(len(change.points), _BLOCK)
        points = change.points[rows]
        sights = unit(eyes[self._rows[nearest(self.scan, points, np.inf)[0]]] - points)
        return bool(np.vecdot(sights, change.directions[rows]).sum() < 0)


def _drop_lone(change: Change, spacing: float) -> None:
    """A few points make no object."""
    for state in (State.EXTRA, State.MISSING):
        rows = np.flatnonzero(change.states == state)
        places = change.points[rows]
        if state == State.MISSING:
            places = places - change.deviation[rows, None] * change.directions[rows]
        labels = patches(places, spacing)
        change.states[rows[(np.bincount(labels) < SETTINGS.object_points)[labels]]] = State.OUTLIER
