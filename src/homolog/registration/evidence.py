"""Measure how well each pose lays the two clouds together, and where it makes them clash."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from homolog.geometry.compiled import helper, kernel
from homolog.geometry.icp import carried
from homolog.geometry.neighbours import Tree, box_gap, closest, neighbour_distances
from homolog.geometry.normals import frames_around
from homolog.registration.description import SHARPNESS, Described
from homolog.registration.hulls import Outlines, hull_planes
from homolog.registration.reduction import Cloud
from homolog.registration.settings import SETTINGS
from homolog.registration.shared_points import chance_closeness

_MAX_DISTANCE = 3.0
# For plain numbers, numba would compile the search a second time.
_NOBODY, _ROOT = np.int64(-1), np.int64(0)
_AHEAD, _BEHIND = 2.0, -5.0  # clearances beyond which a sample is blocking, or hidden
# The columns of `Tallied.traits`, after the two tangents.
_NORMAL, _FLATNESS, _BOUNDARY, _BACKGROUND, _SALIENCY, _GAP = 6, 9, 10, 11, 12, 13


class Tally(IntEnum):
    """Each is a soft count of one cloud's samples that, under the pose:"""

    NEAR = 0  # come close to the other cloud
    ON = 1  # lie on its surface, with the same normal
    TIGHT = 2  # and do so very closely
    SALIENT = 3  # lie on it, and are easy to tell from other samples
    ALIKE = 4  # meet a sample that looks like them, by the log-likelihood
    ALIGNED = 5  # and whose arrows point the same way
    UNLIKE = 6  # meet a sample that does not look like them
    HOVERING = 7  # float just off its surface, away from its edge
    CROSSING = 8  # cut through its surface
    TOUCHING = 9  # almost coincide with one of its samples
    COINCIDING = 10  # coincide with one
    STRANDED = 11  # lie inside its convex hull, yet away from its surface
    ENCLOSED = 12  # lie inside that hull
    FLUSH = 13  # (in proportion) the directions in which the outlines of sparse clouds agree
    OUTLINED = 14  # and those in which they agree very closely
    CLOSER = 15  # lie closer to one of its samples than either does to its own neighbours
    BLOCKING = 16  # stand between its surface and the viewpoint that it was likely scanned from
    HIDDEN = 17  # lie behind that surface


class Tallied(NamedTuple):
    """What the tallies need of one cloud."""

    tree: Tree
    traits: np.ndarray  # frame (9), flatness, boundary, background, saliency (0 to 1), and gap
    descriptors: np.ndarray
    arrows: np.ndarray
    hull: np.ndarray  # (4, planes) outward normals, and how far along each the samples reach
    closeness: float  # of another sampling of its surface


class Evidence(NamedTuple):
    tallies: np.ndarray  # (poses, 2, Tally) source, then target, as counts of all their samples
    facing: np.ndarray  # (poses, 3) how far the shared surface faces three ways, rising
    sizes: tuple[int, int]  # the two clouds' samples
    sparse: bool
    shown: tuple[float, ...]  # the share of each cloud that one viewpoint shows
    chance: float  # the share of "near" that is "closer" if the clouds have no point in common

    def share(self, tally: Tally) -> np.ndarray:
        """(poses, 2) the tally as a share of each cloud."""
        return self.tallies[..., tally] / self.sizes

    @property
    def kind(self) -> str:
        """Which calibration applies. In a "map", one cloud is a small part of the other."""
        lopsided = max(self.sizes) > SETTINGS.map_ratio * min(self.sizes)
        return "sparse" if self.sparse else "map" if lopsided else "dense"

    def coincidence(self) -> np.ndarray:
        """(poses,) about 0 for two samplings of a surface, and up to 0.7 for the same points."""
        near, closer = self.share(Tally.NEAR).sum(axis=1), self.share(Tally.CLOSER).sum(axis=1)
        return (closer - self.chance * near) / (near + 0.05)

    def same_points(self) -> bool:
        """Whether the first pose pairs copies of the same points, not just of the same surface."""
        return self.sparse and self.coincidence()[0] > SETTINGS.same_points


def evidence_for(
    clouds: tuple[Cloud, Cloud], sides: tuple[Tallied, Tallied], poses: np.ndarray
) -> Evidence:
    (source, target), samples = clouds, SETTINGS.evidence_samples
    sizes, sparse = (len(source.points), len(target.points)), source.sparse and target.sparse
    tallies, facing = np.zeros((2, len(poses), len(Tally))), np.zeros((2, len(poses), 3, 3))
    for side, into in enumerate((poses, np.linalg.inv(poses))):
        # A large cloud needs more samples, or few would fall on a small one.
        count = max(samples, samples * sizes[side] // (2 * sizes[1 - side]))
        rows = np.sort(clouds[side].shuffled[:count])
        _tally(sides[side], sides[1 - side], rows, into, tallies[side], facing[side])
        is_map = sizes[side] > SETTINGS.map_ratio * sizes[1 - side]
        if (depth_map := clouds[1 - side].depth_map) is not None and not is_map:
            ahead = depth_map.clearances(clouds[side].points[rows], into)
            tallies[side, :, Tally.BLOCKING] = (ahead > _AHEAD).sum(axis=1)
            tallies[side, :, Tally.HIDDEN] = (ahead < _BEHIND).sum(axis=1)
        tallies[side] *= sizes[side] / len(rows)
        facing[side] *= sizes[side] / len(rows)
    if sparse:
        gaps = Outlines(source.points, target.points).gaps(poses)[0]
        for tally, width in ((Tally.FLUSH, 0.4), (Tally.OUTLINED, 0.12)):
            tallies[..., tally] = np.outer(sizes, np.exp(-0.5 * (gaps / width) ** 2).mean(axis=1))
    spread = np.linalg.eigvalsh(facing).mean(axis=0).clip(0)
    shown = tuple(each.depth_map.shown if each.depth_map else 0.0 for each in clouds)
    chance = (sides[0].closeness + sides[1].closeness) / 2
    return Evidence(tallies.swapaxes(0, 1), spread, sizes, sparse, shown, chance)


def tallied(described: Described, background: np.ndarray) -> Tallied:
    cloud, salient = described.cloud, 1 / (1 + np.exp(-described.saliency))
    frames, gaps, closeness = frames_around(cloud.normals), np.zeros(len(salient)), 0.0
    if cloud.sparse:
        gaps = neighbour_distances(cloud.tree, cloud.points, 2)[:, 1]
        closeness = chance_closeness(cloud.tree, frames, gaps)
    traits = np.c_[frames.reshape(-1, 9), cloud.flatness, cloud.boundary, background, salient, gaps]
    looks = described.descriptors, described.arrows
    return Tallied(cloud.tree, traits, *looks, hull_planes(cloud.points), closeness)


@helper
def _ramp(value: float, zero: float, one: float) -> float:
    return min(max((value - zero) / (one - zero), 0.0), 1.0)


@helper
def _bell(square: float) -> float:
    """About exp(-square / 2)."""
    return max(1 - square / 8, 0.0) ** 4


@helper
def _encloses(hull: np.ndarray, x: float, y: float, z: float) -> bool:
    beyond = 0
    for plane in range(hull.shape[1]):
        beyond += hull[0, plane] * x + hull[1, plane] * y + hull[2, plane] * z > hull[3, plane]
    return beyond == 0


@kernel
def _tally(
    own: Tallied,
    other: Tallied,
    rows: np.ndarray,
    poses: np.ndarray,
    tallies: np.ndarray,
    facing: np.ndarray,
) -> None:
    half = own.arrows.shape[2] // 2
    for number in range(len(poses)):
        pose, tally, partner = poses[number], tallies[number], _NOBODY
        for row in rows:
            x, y, z = carried(pose, own.tree.points[row], 1.0)
            if box_gap(other.tree.boxes, _ROOT, x, y, z) >= _MAX_DISTANCE**2:  # most of a map
                continue
            partner, square = closest(other.tree, x, y, z, _MAX_DISTANCE, partner)
            enclosed = _encloses(other.hull, np.float32(x), np.float32(y), np.float32(z))
            tally[Tally.STRANDED.value] += enclosed * _ramp(square, 1.3, 5.0)
            tally[Tally.ENCLOSED.value] += enclosed
            if partner < 0:
                continue
            mine, theirs, place = own.traits[row], other.traits[partner], other.tree.points[partner]
            nx, ny, nz = carried(pose, mine[_NORMAL:], 0.0)
            mx, my, mz = theirs[_NORMAL], theirs[_NORMAL + 1], theirs[_NORMAL + 2]
            cosine = nx * mx + ny * my + nz * mz
            dx, dy, dz = x - place[0], y - place[1], z - place[2]
            residual = dx * mx + dy * my + dz * mz
            distance, sure = np.sqrt(square), min(mine[_FLATNESS], theirs[_FLATNESS], 1.0)
            near, inside = _ramp(distance, 1.8, 1.0), _ramp(theirs[_BOUNDARY], 0.55, 0.3)
            tally[Tally.HOVERING.value] += (
                _ramp(abs(residual), 0.6, 1.2) * _ramp(square - residual**2, 1.5, 0.5) * inside
            )
            if near == 0:
                continue
            crossing = sure * _ramp(abs(cosine), 0.92, 0.7)
            on = near * (1 - crossing) * _bell((residual / 0.45) ** 2)

            flip = int(cosine < 0 and len(other.descriptors) == 2)
            own_flip = int(cosine < 0) - flip
            a, b = own.descriptors[own_flip, row], other.descriptors[flip, partner]
            likeness = np.float32(0)
            for entry in range(len(a)):
                likeness += a[entry] * b[entry]
            likelihood = SHARPNESS * likeness - (mine[_BACKGROUND] + theirs[_BACKGROUND]) / 2
            a, b = own.arrows[own_flip, row], other.arrows[flip, partner]
            real = imaginary = np.float32(0)
            for entry in range(half):
                real += b[entry] * a[entry] + b[half + entry] * a[half + entry]
                imaginary += b[half + entry] * a[entry] - b[entry] * a[half + entry]
            ax, ay, az = carried(pose, mine, 0.0)
            cosine = ax * theirs[0] + ay * theirs[1] + az * theirs[2]
            sine = (ax * theirs[3] + ay * theirs[4] + az * theirs[5]) * (1 - 2 * flip)
            aligned = real * cosine + imaginary * sine

            alike = on * min(max(likelihood, 0.0), 6.0)
            tally[Tally.NEAR.value] += near
            tally[Tally.ON.value] += on
            tally[Tally.TIGHT.value] += on * _bell((residual / 0.15) ** 2)
            tally[Tally.SALIENT.value] += on * mine[_SALIENCY]
            tally[Tally.ALIKE.value] += alike
            tally[Tally.ALIGNED.value] += (
                alike * max(aligned, 0.0) ** 2 * min(mine[_SALIENCY], theirs[_SALIENCY])
            )
            tally[Tally.UNLIKE.value] += near * inside * _ramp(likelihood, 0.0, -6.0)
            tally[Tally.CROSSING.value] += near * crossing
            tally[Tally.TOUCHING.value] += _bell(square / 0.35**2)
            tally[Tally.COINCIDING.value] += _bell(square / 0.15**2)
            gap = mine[_GAP] * theirs[_GAP]
            tally[Tally.CLOSER.value] += near * (gap / (gap + square + 1e-12)) ** 2
            for first in range(3):
                for second in range(3):
                    product = mine[_NORMAL + first] * mine[_NORMAL + second]
                    facing[number, first, second] += on * sure * product
