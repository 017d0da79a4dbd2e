"""Tell an object from its background: a wide table, or a room that stood still while it turned.

Lengths are in voxels, about each scan's own centre, until a `Foreground` is made.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from homolog.geometry.neighbours import nearest, neighbour_distances
from homolog.geometry.rigid import Frame, local_pose, moved
from homolog.geometry.scatter import (
    Plane,
    diameter,
    large_planes,
    patches,
    resolution_of,
    some_rows,
)
from homolog.registration.align.description import Scan

_SAMPLES = 20_000
_PLANE_SHARE = 0.06  # of a scan's points, in the smallest plane that counts
_WIDE = 0.45  # of a scan's diameter: a plane of the background is wider, and an object is not
_FEWEST = 150  # points of an object
_STRAY = 0.1  # a patch with less than this share of the largest one's points is no object
_MARGIN = 1.2  # on the radius of the ball around an object
_STILL = 0.3  # the least share of a scan that the others must also hold, for a still background
_CHANGED = 0.2  # of a patch's points, for it to have moved
_OTHERS = 3  # scans that each one is compared with


class Foreground(NamedTuple):
    """A ball without the planes that pass through it, in a scan's own coordinates."""

    frame: Frame
    centre: np.ndarray
    radius: float
    planes: tuple[Plane, ...]

    def holds(self, points: np.ndarray) -> np.ndarray:
        points = self.frame.local(points)
        inside = np.linalg.norm(points - self.centre, axis=1) < self.radius
        for plane in self.planes:
            inside &= ~plane.holds(points)
        return inside


class Parts(NamedTuple):
    """What is left of a scan without its wide planes."""

    planes: tuple[Plane, ...]
    points: np.ndarray
    patches: np.ndarray  # a label for each point
    width: float  # of the whole scan


def foregrounds(scans: Sequence[Scan], still: Sequence[np.ndarray]) -> list[Foreground] | None:
    """One for each scan, or None unless every scan has one small object.

    `still` has the sets of (k, 4, 4) transforms under which a background may have stood still.
    """
    parts: dict[int, Parts] = {}

    def attempt(transforms: np.ndarray | None) -> list[Foreground] | None:
        found = []
        for number, scan in enumerate(scans):
            if transforms is not None and still_share(scans, transforms, number) < _STILL:
                return None
            own = parts[number] = parts.get(number) or _parts_of(scan)
            chosen = np.full(len(own.points), bool(own.planes))
            if transforms is not None:
                changed = ~_is_still(scans, transforms, number, own.points)
                chosen = (np.bincount(own.patches, changed) > _CHANGED * np.bincount(own.patches))[
                    own.patches
                ]
            if (ball := _around(scan, own, chosen)) is None:
                return None
            found.append(ball)
        return found if transforms is None or _stay_in_place(found, transforms) else None

    return next(filter(None, map(attempt, (None, *still))), None)


def still_share(scans: Sequence[Scan], transforms: np.ndarray, number: int) -> float:
    """Of a scan, the share that the others hold too under these transforms."""
    points = scans[number].real.samples.points
    return float(_is_still(scans, transforms, number, points[some_rows(len(points), 300)]).mean())


def _is_still(
    scans: Sequence[Scan], transforms: np.ndarray, number: int, points: np.ndarray
) -> np.ndarray:
    own, count = scans[number], len(scans)
    # Two samplings of one surface are about as far apart as the points of either.
    reach = neighbour_distances(own.real.tree, points, min(5, len(own.real.tree.points)))[:, -1]
    still = np.ones(len(points), bool)
    for other in np.unique((number + np.linspace(1, count - 1, _OTHERS).astype(int)) % count):
        between = np.linalg.solve(transforms[other], transforms[number])
        pose = local_pose(between, own.cloud.frame, scans[other].cloud.frame)
        still &= (
            nearest(scans[other].real.tree, moved(points, pose), reach.max(initial=1))[1] < reach
        )
    return still


def _parts_of(scan: Scan) -> Parts:
    points = scan.real.tree.points
    points = points[some_rows(len(points), _SAMPLES)]
    width, resolution = diameter(points, 0.005), resolution_of(KDTree(points))
    planes, left, claimed = [], np.ones(len(points), bool), np.zeros(len(points), bool)
    for plane in large_planes(points, resolution, int(_PLANE_SHARE * len(points))):
        held = plane.holds(points)
        if diameter(points[held & ~claimed], 0.02) > _WIDE * width:
            planes.append(plane._replace(thickness=1.5 * plane.thickness))
            left &= ~planes[-1].holds(points)
        claimed |= held
    return Parts(tuple(planes), points[left], patches(points[left], resolution.spacing), width)


def _around(scan: Scan, parts: Parts, chosen: np.ndarray) -> Foreground | None:
    sizes = np.bincount(parts.patches, chosen)
    points = parts.points[chosen & (sizes >= _STRAY * sizes.max(initial=0))[parts.patches]]
    if len(points) < _FEWEST or diameter(points, 0.005) > _WIDE * parts.width:
        return None
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    radius = _MARGIN * float(np.linalg.norm(points - centre, axis=1).max())
    return Foreground(scan.cloud.frame, centre, radius, parts.planes)


def _stay_in_place(found: list[Foreground], transforms: np.ndarray) -> bool:
    """An object turns where it is. The parts that only one scan reaches lie apart."""
    centres = [
        moved(f.frame.world(f.centre), pose) for f, pose in zip(found, transforms, strict=True)
    ]
    apart = np.linalg.norm(centres - np.median(centres, axis=0), axis=1)
    return bool((apart < [0.5 * each.radius * each.frame.unit for each in found]).all())
