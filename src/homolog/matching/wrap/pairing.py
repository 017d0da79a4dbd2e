"""Closest points by position and normal, and the springs that they put on the template."""

from typing import NamedTuple

import numpy as np

from homolog.geometry.arap import Deformation, Springs
from homolog.geometry.compiled import kernel
from homolog.geometry.mesh import unit, vertex_normals
from homolog.geometry.neighbours import Tree, box_gap, build_tree
from homolog.matching.wrap.levels import Level
from homolog.parallel.threads import Workers

_OUTRIGHT = 0.97  # the agreement of a patch that lies on another, and not beside it
_PARALLEL = 0.9  # a cosine


class Patches(NamedTuple):
    """Oriented discs that stand for a surface."""

    points: np.ndarray
    normals: np.ndarray  # (n, 4): the last is the bulge, whose sign goes with the normal's
    radii: np.ndarray
    boundary: np.ndarray

    @staticmethod
    def of(level: Level, bend: Deformation | None = None) -> "Patches":
        points, normals, radii = level.points, level.normals, level.radii
        if bend is not None:
            points, radii = bend.positions, radii * bend.scales
            if level.faces is None:
                normals = bend.rotate(normals)
            else:
                normals = vertex_normals(points, level.faces) * level.flatness[:, None]
        normals = np.column_stack([normals, level.bulges]).astype(np.float32, order="C")
        return Patches(points, normals, radii, level.rim)

    def at(self, rows: np.ndarray) -> "Patches":
        return Patches(*(each[rows] for each in self))


class Pairs(NamedTuple):
    ours: Patches
    theirs: Patches
    forward: np.ndarray  # the partner of each of ours,
    weights: np.ndarray  # and how far the two agree, from 0 to 1
    backward: np.ndarray  # the same for theirs
    covered: np.ndarray


def paired(
    level: Level,
    bend: Deformation,
    other: Level,
    facing: float,
    max_distance: float,
    workers: Workers,
) -> Pairs:
    """Both ways. What is inside gets only those parts of the target that the outside leaves it."""
    ours, theirs = patches = Patches.of(level, bend), Patches.of(other)
    terms = facing, other.signed, max_distance

    def closest(side: int) -> tuple[np.ndarray, np.ndarray]:
        tree = build_tree(ours.points) if side else other.tree
        return _closest_patches(patches[side], patches[1 - side], tree, *terms)

    (forward, weights), (backward, covered) = workers.map(closest, (0, 1))
    inside = level.inside.copy()
    lining = np.flatnonzero(inside & ~level.hidden)
    inside[lining] = ~other.ends_near(ours.points[lining])
    under = np.flatnonzero(inside & (weights > 0))
    over = np.flatnonzero(inside[backward] & (covered > 0))
    if len(under) + len(over) and not inside.all():
        nodes, spots = np.r_[under, backward[over]], np.r_[forward[under], over]
        outer = ours.at(~inside)
        outer = outer._replace(boundary=np.zeros_like(outer.boundary))  # it claims its openings too
        claims = _closest_patches(theirs.at(spots), outer, build_tree(outer.points), *terms)[1]
        cosines = np.vecdot(unit(ours.normals[nodes, :3]), unit(theirs.normals[spots, :3]))
        # A lid's edge that is drawn onto a closed eye would unroll.
        lost = (claims > _OUTRIGHT) | (claims > 0) & (np.abs(cosines) < _PARALLEL)
        weights[under[lost[: len(under)]]] = covered[over[lost[len(under) :]]] = 0
    return Pairs(ours, theirs, forward, weights, backward, covered)


def _closest_patches(
    start: Patches, end: Patches, tree: Tree, facing: float, signed: bool, max_distance: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each start's partner and how far they agree, from 0 to 1.

    A difference of 1 between normals counts as a distance of `facing`. A start that lies beyond
    `max_distance`, or beside the other surface's boundary, agrees with nothing.
    """
    partners, agreement = np.empty(len(start.points), np.int64), np.empty(len(start.points))
    terms = end.normals[tree.order], float(facing), bool(signed), float(max_distance)
    _closest(start, end, tree, *terms, partners, agreement)
    return partners, agreement


@kernel
def _closest(
    start: Patches,
    end: Patches,
    tree: Tree,
    normals: np.ndarray,
    facing: float,
    signed: bool,
    max_distance: float,
    partners: np.ndarray,
    agreement: np.ndarray,
) -> None:
    points, order, boxes, links = tree
    for i in range(len(partners)):
        x, y, z = start.points[i, 0], start.points[i, 1], start.points[i, 2]
        a, b, c = start.normals[i, 0], start.normals[i, 1], start.normals[i, 2]
        g = start.normals[i, 3]
        own, home = a * a + b * b + c * c + g * g, 0
        while links[home, 2] != home + 1:
            left, right = home + 1, links[home + 1, 2]
            nearer = box_gap(boxes, left, x, y, z) <= box_gap(boxes, right, x, y, z)
            home = left if nearer else right
        least = (max_distance + start.radii[i]) ** 2 + 2 * facing * facing
        best, below, gap = -1, -1, np.inf
        node = -1  # stands for the home leaf, searched first for a tight bound
        while node < len(links):
            if node >= 0 and (node == home or box_gap(boxes, node, x, y, z) >= least):
                node = links[node, 2]
                continue
            leaf = home if node < 0 else node
            if links[leaf, 2] == leaf + 1:
                for row in range(links[leaf, 0], links[leaf, 1]):
                    d, e, f, h = normals[row, 0], normals[row, 1], normals[row, 2], normals[row, 3]
                    cosine = a * d + b * e + c * f
                    turn = own + d * d + e * e + f * f + h * h
                    turn -= 2 * (cosine + g * h) * (1 if signed or cosine > 0 else -1)
                    cost = (points[row, 0] - x) ** 2 + (points[row, 1] - y) ** 2
                    cost += (points[row, 2] - z) ** 2
                    if cost < gap and (cosine > 0 or not signed):
                        below, gap = int(np.int64(row)), cost
                    cost += facing * facing * turn
                    if cost < least:
                        best, least = int(np.int64(row)), cost
            node += 1
        partners[i], agreement[i] = 0, 0.0
        if best < 0 or below < 0:
            continue
        j = partners[i] = order[best]
        if end.boundary[order[below]] and _offset(start, i, end, order[below], signed)[1] > 0:
            continue
        residual, beside, cosine = _offset(start, i, end, j, signed)[:3]
        near = max(1 - (residual * residual + beside * beside) / (max_distance * max_distance), 0.0)
        agreement[i] = near * near * min(max(2 * cosine, 0.0), 1.0)


@kernel
def _offset(
    start: Patches, i: int, end: Patches, j: int, signed: bool
) -> tuple[float, float, float, float, float, float, float, float, float]:
    """From patch i to patch j: the residual, the distance beside j, and the normals' cosine; then
    the unit vectors of the residual and of the way beside.

    The residual is along the sum of the normals, so it is 0 for two patches of one sphere
    (Rusinkiewicz, 2019).
    """
    a, b, c = start.normals[i, 0], start.normals[i, 1], start.normals[i, 2]
    d, e, f = end.normals[j, 0], end.normals[j, 1], end.normals[j, 2]
    cosine = (a * d + b * e + c * f) / np.sqrt(
        (a * a + b * b + c * c) * (d * d + e * e + f * f) + 1e-20
    )
    sign = 1.0 if signed or cosine >= 0 else -1.0
    a, b, c = a + sign * d, b + sign * e, c + sign * f
    length = np.sqrt(a * a + b * b + c * c) + 1e-20
    a, b, c = a / length, b / length, c / length
    x, y = end.points[j, 0] - start.points[i, 0], end.points[j, 1] - start.points[i, 1]
    z = end.points[j, 2] - start.points[i, 2]
    residual = a * x + b * y + c * z
    x, y, z = x - residual * a, y - residual * b, z - residual * c
    length = np.sqrt(x * x + y * y + z * z) + 1e-20
    beside = max(length - end.radii[j], 0.0)
    return residual, beside, sign * cosine, a, b, c, x / length, y / length, z / length


@kernel
def add_springs(
    start: Patches,
    end: Patches,
    partners: np.ndarray,
    weights: np.ndarray,
    on_start: bool,
    signed: bool,
    sliding: float,
    damping: float,
    springs: Springs,
) -> None:
    """Springs that close each pair, on the starts or else on the ends."""
    for i in range(len(partners)):
        if weights[i] <= 0:
            continue
        j = partners[i]
        residual, beside, _, a, b, c, x, y, z = _offset(start, i, end, j, signed)
        node, sign = (i, 1.0) if on_start else (j, -1.0)
        normal, tangent = (a, b, c), (x, y, z)
        along = sliding if beside > 0 else 0.0
        for row in range(3):
            force = residual * normal[row] + along * beside * tangent[row]
            springs.forces[node, row] += sign * weights[i] * force
            springs.matrices[node, row, row] += weights[i] * damping
            for column in range(3):
                stiffness = normal[row] * normal[column] + along * tangent[row] * tangent[column]
                springs.matrices[node, row, column] += weights[i] * stiffness
