"""Measure how well each pose lays the two clouds together, and where it makes them clash."""

from typing import NamedTuple

import numpy as np

from homolog.geometry.compiled import helper, kernel
from homolog.geometry.icp import carried
from homolog.geometry.neighbours import Tree, closest, neighbour_distances
from homolog.geometry.normals import frames_around
from homolog.registration.description import SHARPNESS, Described
from homolog.registration.hulls import Outlines, hull_planes
from homolog.registration.reduction import Cloud
from homolog.registration.settings import SETTINGS
from homolog.registration.shared_points import chance_closeness

# Each is a soft count of one cloud's samples that, under the pose:
TALLIES = (
    "near",  # come close to the other cloud
    "on",  # lie on its surface, with the same normal
    "tight",  # and do so very closely
    "salient",  # lie on it, and are easy to tell from other samples
    "alike",  # meet a sample that looks like them, by the log-likelihood
    "aligned",  # and whose arrows point the same way
    "unlike",  # meet a sample that does not look like them
    "hovering",  # float just off its surface, away from its edge
    "crossing",  # cut through its surface
    "touching",  # almost coincide with one of its samples
    "coinciding",  # coincide with one
    "stranded",  # lie inside its convex hull, yet away from its surface
    "enclosed",  # lie inside that hull
    "flush",  # (in proportion) the directions in which the outlines of sparse clouds agree
    "outlined",  # and those in which they agree very closely
    "closer",  # lie closer to one of its samples than either does to its own neighbours
    "blocking",  # stand between its surface and the viewpoint that it was likely scanned from
    "hidden",  # lie behind that surface
)
_REACH = 3.0
_NOBODY = np.int64(-1)  # for a plain -1, numba would compile the search a second time


class Tallied(NamedTuple):
    """What the tallies need of one cloud."""

    tree: Tree
    traits: np.ndarray  # frame (9), flatness, rim, background, saliency as a probability, and gap
    descriptors: np.ndarray
    arrows: np.ndarray
    hull: np.ndarray  # (4, planes) outward normals, and how far along each the samples reach
    closeness: float  # of another sampling of its surface


class Evidence(NamedTuple):
    tallies: np.ndarray  # (poses, 2, TALLIES) source, then target, as counts of all their samples
    facing: np.ndarray  # (poses, 3) how far the shared surface faces three ways, rising
    sizes: tuple[int, int]  # the two clouds' samples
    sparse: bool
    shown: tuple[float, ...]  # the share of each cloud that one viewpoint shows
    chance: float  # the share of "near" that is "closer" if the clouds have no point in common

    def share(self, tally: str) -> np.ndarray:
        """(poses, 2) the tally as a share of each cloud."""
        return self.tallies[..., TALLIES.index(tally)] / self.sizes

    @property
    def kind(self) -> str:
        """Which calibration applies. In a "map", one cloud is a small part of the other."""
        lopsided = max(self.sizes) > SETTINGS.map_ratio * min(self.sizes)
        return "sparse" if self.sparse else "map" if lopsided else "dense"

    def coincidence(self) -> np.ndarray:
        """(poses,) about 0 for two samplings of a surface, and up to 0.7 for the same points."""
        near, closer = self.share("near").sum(axis=1), self.share("closer").sum(axis=1)
        return (closer - self.chance * near) / (near + 0.05)

    def same_points(self) -> bool:
        """Whether the first pose pairs copies of the same points, not just of the same surface."""
        return self.sparse and self.coincidence()[0] > SETTINGS.same_points


def weigh(
    clouds: tuple[Cloud, Cloud], sides: tuple[Tallied, Tallied], poses: np.ndarray
) -> Evidence:
    (source, target), probes = clouds, SETTINGS.evidence_probes
    sizes, sparse = (len(source.points), len(target.points)), source.sparse and target.sparse
    tallies, facing = np.zeros((2, len(poses), len(TALLIES))), np.zeros((2, len(poses), 3, 3))
    for side, into in enumerate((poses, np.linalg.inv(poses))):
        # A large cloud needs more probes, or few would fall on a small one.
        count = max(probes, probes * sizes[side] // (2 * sizes[1 - side]))
        rows = np.sort(clouds[side].shuffled[:count])
        _tally(sides[side], sides[1 - side], rows, into, tallies[side], facing[side])
        if (sight := clouds[1 - side].sight) is not None:
            ahead = sight.clearances(clouds[side].points[rows], into)
            tallies[side, :, 16:] = np.c_[(ahead > 2).sum(axis=1), (ahead < -5).sum(axis=1)]
        tallies[side] *= sizes[side] / len(rows)
        facing[side] *= sizes[side] / len(rows)
    if sparse:
        gaps = Outlines(source.points, target.points).gaps(poses)[0]
        for tally, width in ((13, 0.4), (14, 0.12)):
            tallies[..., tally] = np.outer(sizes, np.exp(-0.5 * (gaps / width) ** 2).mean(axis=1))
    spread = np.linalg.eigvalsh(facing).mean(axis=0).clip(0)
    shown = tuple(each.sight.shown if each.sight else 0.0 for each in clouds)
    chance = (sides[0].closeness + sides[1].closeness) / 2
    return Evidence(tallies.swapaxes(0, 1), spread, sizes, sparse, shown, chance)


def tallied(described: Described, background: np.ndarray) -> Tallied:
    cloud, salient = described.cloud, 1 / (1 + np.exp(-described.saliency))
    frames, gaps, closeness = frames_around(cloud.normals), np.zeros(len(salient)), 0.0
    if cloud.sparse:
        gaps = neighbour_distances(cloud.tree, cloud.points, 2)[:, 1]
        closeness = chance_closeness(cloud.tree, frames, gaps)
    traits = np.c_[frames.reshape(-1, 9), cloud.flatness, cloud.rim, background, salient, gaps]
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
            partner, square = closest(other.tree, x, y, z, _REACH, partner)
            enclosed = _encloses(other.hull, np.float32(x), np.float32(y), np.float32(z))
            tally[11] += enclosed * _ramp(square, 1.3, 5.0)
            tally[12] += enclosed
            if partner < 0:
                continue
            mine, theirs, place = own.traits[row], other.traits[partner], other.tree.points[partner]
            nx, ny, nz = carried(pose, mine[6:], 0.0)
            cosine = nx * theirs[6] + ny * theirs[7] + nz * theirs[8]
            dx, dy, dz = x - place[0], y - place[1], z - place[2]
            height = dx * theirs[6] + dy * theirs[7] + dz * theirs[8]
            distance, sure = np.sqrt(square), min(mine[9], theirs[9], 1.0)
            near, inside = _ramp(distance, 1.8, 1.0), _ramp(theirs[10], 0.55, 0.3)
            tally[7] += _ramp(abs(height), 0.6, 1.2) * _ramp(square - height**2, 1.5, 0.5) * inside
            if near == 0:
                continue
            crossing = sure * _ramp(abs(cosine), 0.92, 0.7)
            on = near * (1 - crossing) * _bell((height / 0.45) ** 2)

            flip = int(cosine < 0 and len(other.descriptors) == 2)
            own_flip = int(cosine < 0) - flip
            a, b = own.descriptors[own_flip, row], other.descriptors[flip, partner]
            likeness = np.float32(0)
            for entry in range(len(a)):
                likeness += a[entry] * b[entry]
            likelihood = SHARPNESS * likeness - (mine[11] + theirs[11]) / 2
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
            tally[0] += near
            tally[1] += on
            tally[2] += on * _bell((height / 0.15) ** 2)
            tally[3] += on * mine[12]
            tally[4] += alike
            tally[5] += alike * max(aligned, 0.0) ** 2 * min(mine[12], theirs[12])
            tally[6] += near * inside * _ramp(likelihood, 0.0, -6.0)
            tally[8] += near * crossing
            tally[9] += _bell(square / 0.35**2)
            tally[10] += _bell(square / 0.15**2)
            gap = mine[13] * theirs[13]
            tally[15] += near * (gap / (gap + square + 1e-12)) ** 2
            for first in range(3):
                for second in range(3):
                    facing[number, first, second] += on * sure * mine[6 + first] * mine[6 + second]
