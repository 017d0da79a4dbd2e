"""Count what speaks for and against each pose: on the scan's surface, and in the sensor's image."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np
from scipy import sparse

from homolog.geometry.compiled import helper, kernel
from homolog.geometry.icp import carried
from homolog.geometry.mesh import unit
from homolog.geometry.neighbours import Tree, closest, within
from homolog.geometry.normals import frames_around
from homolog.registration.locate.scene import Scene, Surface
from homolog.registration.locate.sight import seen_towards
from homolog.registration.locate.template import VIEWS, Samples, Template

TIGHT, CLOSE, FAR = 0.012, 0.035, 0.1  # distances from the model's surface
ALIKE = 0.7  # the least cosine between normals that agree
_SMOOTH = 0.9  # and between neighbours on one smooth surface
BALL = 0.7  # the radius that holds the model, with a margin
_PIXEL, _SIZE = 0.028, 52  # of the window that a pose is drawn in
_BEYOND = 2  # pixels past the outline, at which the scan should have dropped away


class Near(IntEnum):
    """Sums over the scan's samples near the model."""

    ON = 0  # it lies on the model, and their normals agree
    TIGHT = 1
    SQUARES = 2  # of those ones' residuals
    COSINES = 3
    NOISE = 4
    BACKGROUND = 5
    ASKEW = 6  # it lies on the model, at another angle
    INSIDE = 7
    DEEP = 8  # further inside than `FAR`
    ABOVE = 9  # just outside
    BORDER = 10  # links from a sample on the model to one that is not
    SMOOTH = 11  # those along which the surface carries on
    CONVEX = 12  # or turns away, as it does within one object


class Seen(IntEnum):
    """Sums over the pixels that the model covers, then over those just past its outline."""

    COVERED = 0
    TIGHT = 1
    CLOSE = 2
    ALIKE = 3  # close, and their normals agree
    BEHIND = 4  # the sensor saw a little past the model
    THROUGH = 5  # or far past it
    INNER_BEHIND = 6  # either, away from the outline
    BEFORE = 7  # it saw something a little before the model
    HIDDEN = 8  # or far before it
    EMPTY = 9
    EMPTY_FACING = 10  # where the model faces the sensor, which should have seen it
    STEPS = 11  # between a close pixel and a neighbour that is not: the depth jumps
    RAMPS = 12  # it does not: the scan parts from the model gradually, as no occluder does
    DROPS = 13  # past a close pixel of the outline the scan is further away
    LEVEL = 14  # it is about as far
    CARRIES_ON = 15  # and it faces the same way
    RISES = 16
    ENDS = 17
    SUNK = 18  # of the covered pixels, those behind a table or a wall


class Evidence(NamedTuple):
    near: np.ndarray  # (poses, len(Near))
    seen: np.ndarray  # (poses, len(Seen)); zero with no viewpoint
    spreads: np.ndarray  # (poses, 3) the rising variances of the normals that agree
    covered: np.ndarray  # (poses, 2) the share of the model that is there; of its best side
    claims: sparse.csr_array  # (poses, the scan's samples) those on the model
    spacing: float
    has_viewpoint: bool

    def on_surface(self) -> "Evidence":
        """Without what only a viewpoint tells."""
        near = self.near * (np.arange(len(Near)) != Near.CONVEX)
        return self._replace(near=near, has_viewpoint=False)

    @property
    def visible(self) -> np.ndarray:
        """The share of the model's image that shows; with no viewpoint, of its best side."""
        if not self.has_viewpoint:
            return self.covered[:, 1]
        return self.seen[:, Seen.CLOSE] / self.seen[:, Seen.COVERED].clip(1)


def gather(template: Template, scene: Scene, poses: np.ndarray) -> Evidence:
    count, samples = len(poses), len(scene.surface.normals)
    near, seen = np.zeros((count, len(Near))), np.zeros((count, len(Seen)))
    moments, starts = np.zeros((count, 3, 3)), np.zeros(count + 1, np.int64)
    claimed = np.empty(count * min(samples, 4 * len(template.voters.points) + 100), np.int32)
    scratch = np.empty(samples + 1, np.int64), np.zeros(samples, np.int64)
    model, inverses = (template.tree, template.dense.normals), np.linalg.inv(poses)
    outputs = near, moments, claimed, starts
    _on_surface(*model, scene.surface, scene.has_viewpoint, poses, inverses, *scratch, *outputs)
    claims = np.ones(starts[-1], np.float32), claimed[: starts[-1]], starts
    if scene.has_viewpoint:
        cameras = frames_around(unit(poses[:, :3, 3]))
        window = np.empty((3, _SIZE, _SIZE), np.int64), np.empty((_SIZE, _SIZE))
        _in_image(template.dense, scene, poses, cameras, *window, seen)
    return Evidence(
        near,
        seen,
        np.linalg.eigvalsh(moments / near[:, Near.ON, None, None].clip(1)),
        _covered(template.spread.take(slice(300)), scene, poses),
        sparse.csr_array(claims, (count, samples)),
        scene.spacing,
        scene.has_viewpoint,
    )


def _covered(samples: Samples, scene: Scene, poses: np.ndarray) -> np.ndarray:
    there = np.zeros((len(poses), len(samples.points)))
    _find(samples, scene, poses, max(CLOSE, scene.spacing), there)
    shown = (samples.views[:, None] >> np.arange(len(VIEWS)) & 1) * (samples.normals @ VIEWS.T)
    # A side that shows little, as a rod's end does, counts as if it showed an average amount.
    totals = np.maximum(shown.sum(axis=0), shown.sum(axis=0).mean())
    return np.c_[there.mean(axis=1), (there @ shown / totals).max(axis=1)]


@helper
def _dot(first: np.ndarray, x: float, y: float, z: float) -> float:
    return first[0] * x + first[1] * y + first[2] * z


@kernel
def _find(
    samples: Samples, scene: Scene, poses: np.ndarray, reach: float, there: np.ndarray
) -> None:
    for number in range(len(poses)):
        for sample in range(len(samples.points)):
            x, y, z = carried(poses[number], samples.points[sample], 1.0)
            partner = closest(scene.cells, x, y, z, reach, np.int64(-1))[0]
            if partner >= 0 and not scene.surface.background[scene.owners[partner]]:
                x, y, z = carried(poses[number], samples.normals[sample], 0.0)
                cosine = _dot(scene.surface.normals[scene.owners[partner]], x, y, z)
                there[number, sample] = abs(cosine) > ALIKE


@kernel
def _on_surface(
    model: Tree,
    outward: np.ndarray,
    surface: Surface,
    signed: bool,
    poses: np.ndarray,
    inverses: np.ndarray,
    found: np.ndarray,
    marks: np.ndarray,
    near: np.ndarray,
    moments: np.ndarray,
    claimed: np.ndarray,
    starts: np.ndarray,
) -> None:
    points, normals, end = surface.tree.points, surface.normals, 0
    for number in range(len(poses)):
        pose, sums, partner = poses[number], near[number], -1
        for place in range(within(surface.tree, pose[0, 3], pose[1, 3], pose[2, 3], BALL, found)):
            row = found[place]
            x, y, z = carried(inverses[number], points[row], 1.0)
            partner, square = closest(model, x, y, z, 1.5 * FAR, partner)
            if partner < 0:
                continue
            foot, normal = model.points[partner], outward[partner]
            height = _dot(normal, x - foot[0], y - foot[1], z - foot[2])
            if square > CLOSE**2:
                below = height < 0 and height * height > 0.5 * square
                if square < FAR**2:
                    sums[Near.INSIDE.value if below else Near.ABOVE.value] += 1
                elif below:
                    sums[Near.DEEP.value] += 1
                continue
            marks[row] = number + 1
            x, y, z = carried(inverses[number], normals[row], 0.0)
            cosine = _dot(normal, x, y, z)
            if abs(cosine) < ALIKE or end == len(claimed):
                sums[Near.ASKEW.value] += 1
                continue
            claimed[end] = row
            end += 1
            sums[Near.ON.value] += 1
            sums[Near.TIGHT.value] += abs(height) < TIGHT
            sums[Near.SQUARES.value] += height * height
            sums[Near.COSINES.value] += abs(cosine)
            sums[Near.NOISE.value] += surface.noise[row]
            sums[Near.BACKGROUND.value] += surface.background[row]
            for first in range(3):
                for second in range(3):
                    moments[number, first, second] += normal[first] * normal[second]
        starts[number + 1] = end
        for row in claimed[starts[number] : end]:
            for other in surface.links[row]:
                if other < 0 or marks[other] == number + 1:
                    continue
                a, b = points[row], points[other]
                x, y, z = b[0] - a[0], b[1] - a[1], b[2] - a[2]
                own, theirs = _dot(normals[row], x, y, z), _dot(normals[other], x, y, z)
                cosine = _dot(normals[row], normals[other, 0], normals[other, 1], normals[other, 2])
                sums[Near.BORDER.value] += 1
                if abs(cosine) > _SMOOTH and abs(own) + abs(theirs) < CLOSE:
                    sums[Near.SMOOTH.value] += 1
                elif signed and own < 0 < theirs:
                    sums[Near.CONVEX.value] += 1


@helper
def _range(point: np.ndarray) -> float:
    return np.sqrt(_dot(point, point[0], point[1], point[2]))


@helper
def _draw(
    samples: Samples, pose: np.ndarray, camera: np.ndarray, owners: np.ndarray, ranges: np.ndarray
) -> None:
    """The nearest sample in each pixel of a window about the model, or -1."""
    owners[:], ranges[:] = -1, np.inf
    focal = _range(pose[:3, 3]) / _PIXEL
    for sample in range(len(samples.points)):
        x, y, z = carried(pose, samples.points[sample], 1.0)
        nx, ny, nz = carried(pose, samples.normals[sample], 0.0)
        depth = _dot(camera[2], x, y, z)
        if depth <= 0 or x * nx + y * ny + z * nz >= 0:
            continue
        u = _dot(camera[0], x, y, z) / depth * focal + _SIZE / 2
        v = _dot(camera[1], x, y, z) / depth * focal + _SIZE / 2
        if min(u, v) >= _BEYOND and max(u, v) < _SIZE - _BEYOND:
            distance = np.sqrt(x * x + y * y + z * z)
            if distance < ranges[int(u), int(v)]:
                ranges[int(u), int(v)], owners[int(u), int(v)] = distance, sample


@kernel
def _in_image(
    samples: Samples,
    scene: Scene,
    poses: np.ndarray,
    cameras: np.ndarray,
    window: np.ndarray,
    ranges: np.ndarray,
    seen: np.ndarray,
) -> None:
    owners, partners, close = window[0], window[1], window[2]
    for number in range(len(poses)):
        _draw(samples, poses[number], cameras[number], owners, ranges)
        partners[:], close[:] = -1, 0
        for u in range(_SIZE):
            for v in range(_SIZE):
                if owners[u, v] >= 0:
                    _compare(samples, scene, poses[number], window, ranges, u, v, seen[number])
        for u in range(_SIZE):
            for v in range(_SIZE):
                if close[u, v]:
                    _look_around(scene, poses[number], cameras[number], window, u, v, seen[number])


@helper
def _compare(
    samples: Samples,
    scene: Scene,
    pose: np.ndarray,
    window: np.ndarray,
    ranges: np.ndarray,
    u: int,
    v: int,
    sums: np.ndarray,
) -> None:
    owners = window[0]
    x, y, z = carried(pose, samples.points[owners[u, v]], 1.0)
    nx, ny, nz = carried(pose, samples.normals[owners[u, v]], 0.0)
    facing = -(x * nx + y * ny + z * nz) / ranges[u, v]
    window[1, u, v] = partner = seen_towards(scene.sight, x, y, z)
    inner = min(owners[u - 1, v], owners[u + 1, v], owners[u, v - 1], owners[u, v + 1]) >= 0
    sums[Seen.COVERED.value] += 1
    if partner < 0:
        sums[Seen.EMPTY.value] += 1
        sums[Seen.EMPTY_FACING.value] += inner and facing > 0.6
        return
    point = scene.cells.points[partner]
    height = abs((point[0] - x) * nx + (point[1] - y) * ny + (point[2] - z) * nz)
    behind = _range(point) - ranges[u, v]
    if height < CLOSE and abs(behind) < FAR:
        window[2, u, v] = 1
        sums[Seen.CLOSE.value] += 1
        sums[Seen.TIGHT.value] += height < TIGHT
        normal = scene.surface.normals[scene.owners[partner]]
        sums[Seen.ALIKE.value] += _dot(normal, nx, ny, nz) > _SMOOTH
    elif behind > 0:
        sums[Seen.THROUGH.value if behind > FAR else Seen.BEHIND.value] += 1
        sums[Seen.INNER_BEHIND.value] += inner
    else:
        sums[Seen.HIDDEN.value if behind < -FAR else Seen.BEFORE.value] += 1
        sums[Seen.SUNK.value] += scene.surface.background[scene.owners[partner]]


@helper
def _look_around(
    scene: Scene,
    pose: np.ndarray,
    camera: np.ndarray,
    window: np.ndarray,
    u: int,
    v: int,
    sums: np.ndarray,
) -> None:
    """From a pixel where the scan lies on the model, in the four directions."""
    owners, partners, close = window[0], window[1], window[2]
    cells, normals = scene.cells.points, scene.surface.normals
    own, pitch = partners[u, v], _PIXEL / _range(pose[:3, 3])
    for du, dv in ((1, 0), (-1, 0), (0, 1), (0, -1)):
        if close[u + du, v + dv]:
            continue
        if owners[u + du, v + dv] >= 0:
            other = partners[u + du, v + dv]
            if other >= 0:
                jumps = abs(_range(cells[other]) - _range(cells[own])) > 2 * CLOSE
                sums[Seen.STEPS.value if jumps else Seen.RAMPS.value] += 1
            continue
        if owners[u + _BEYOND * du, v + _BEYOND * dv] >= 0:
            continue
        a = (u + _BEYOND * du + 0.5 - _SIZE / 2) * pitch
        b = (v + _BEYOND * dv + 0.5 - _SIZE / 2) * pitch
        x = camera[2, 0] + a * camera[0, 0] + b * camera[1, 0]
        y = camera[2, 1] + a * camera[0, 1] + b * camera[1, 1]
        z = camera[2, 2] + a * camera[0, 2] + b * camera[1, 2]
        other = seen_towards(scene.sight, x, y, z)
        if other < 0:
            sums[Seen.ENDS.value] += 1
            continue
        normal, theirs = normals[scene.owners[own]], normals[scene.owners[other]]
        first, second = cells[own], cells[other]
        rise = _dot(normal, second[0] - first[0], second[1] - first[1], second[2] - first[2])
        behind = _range(second) - _range(first)
        if abs(rise) < 0.7 * CLOSE and _dot(normal, theirs[0], theirs[1], theirs[2]) > _SMOOTH:
            sums[Seen.CARRIES_ON.value] += 1
        elif abs(behind) < 2 * CLOSE:
            sums[Seen.LEVEL.value] += 1
        else:
            sums[Seen.DROPS.value if behind > 0 else Seen.RISES.value] += 1
