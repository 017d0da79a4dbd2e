"""The planes and the cylinders that a designed mesh stands for."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from homolog.geometry.facets import Hinges, components, creases, flat_facets, hinges, welded
from homolog.geometry.mesh import face_vectors, unit
from homolog.geometry.normals import frames_around
from homolog.geometry.voxels import rows_by_label

_ROUND = 2e-3  # of the radius: how far a vertex may lie off its cylinder
_WIDEST_FACET = np.radians(33)
_HALF_WAY = np.radians(183)  # the end of a slot is no bore, however it was rounded
_PARALLEL = np.cos(np.radians(0.3))
_SMALLEST_PLANE = 2e-4  # of the whole area
_MOST_SEEDS = 2000
_SECTORS = 720


class Flat(NamedTuple):
    faces: np.ndarray
    centre: np.ndarray
    normal: np.ndarray


class Round(NamedTuple):
    faces: np.ndarray
    centre: np.ndarray  # the middle of its axis
    axis: np.ndarray
    radius: float  # of the circle through its vertices
    is_hollow: bool


class Primitives(NamedTuple):
    flats: list[Flat]  # the largest first
    rounds: list[Round]
    edges: np.ndarray  # (k, 2) the vertices of the creases


def primitives_of(vertices: np.ndarray, faces: np.ndarray) -> Primitives:
    """The faces must look outward. A cylinder must go more than half way round."""
    faces = welded(vertices, faces)
    vectors, joints = face_vectors(vertices, faces), hinges(vertices, faces)
    areas = np.linalg.norm(vectors, axis=1)
    facets, sharp = flat_facets(joints, len(faces)), creases(joints, areas)
    patches = components(joints.faces[:, ~sharp], len(faces))
    ends = np.c_[faces.ravel(), faces[:, [1, 2, 0]].ravel()][joints.sides[0]]
    bent = facets[joints.faces[0]] != facets[joints.faces[1]]
    curved = np.isin(patches, patches[joints.faces[0, bent & ~sharp]])
    gentle = Hinges(joints.sides[:, bent & ~sharp], joints.cosines[bent & ~sharp])
    seeds = rows_by_label(np.arange(len(faces)), np.where(curved, patches, -1))[:_MOST_SEEDS]
    seeds += _belts(gentle, np.diff(vertices[ends[bent & ~sharp]], axis=1)[:, 0], facets, areas)
    corners, taken, rounds = vertices[faces], areas == 0, []
    for seed in seeds:
        if not taken[seed].any(where=areas[seed] > 0) and (
            found := _fitted(corners, vectors, seed)
        ):
            for each in _all_on(found, corners, vectors, taken):
                taken[each.faces] = True
                rounds += [each] if _arc(each, corners) > _HALF_WAY else []
    flats = []
    large = np.bincount(patches, areas * ~taken) > _SMALLEST_PLANE * areas.sum()
    for rows in rows_by_label(
        np.arange(len(faces)), np.where(large[patches] & ~curved, patches, -1)
    ):
        centre = areas[rows] @ corners[rows].mean(axis=1) / areas[rows].sum()
        normal = vectors[rows].sum(axis=0) / areas[rows].sum()
        if np.linalg.norm(normal) > _PARALLEL:  # a ring of a fine fillet bends little at each edge
            flats.append(Flat(rows, centre, unit(normal)))
    flats.sort(key=lambda flat: -areas[flat.faces].sum())
    return Primitives(flats, sorted(rounds, key=lambda each: -each.radius), ends[bent & sharp])


def _belts(
    joints: Hinges, edges: np.ndarray, facets: np.ndarray, areas: np.ndarray
) -> list[np.ndarray]:
    """Runs of long, equal strips with parallel edges: cylinders that fillets join to the rest."""
    lengths, sides = np.linalg.norm(edges, axis=1), facets[joints.faces]
    is_long = lengths**2 > 1.5 * np.bincount(facets, areas)[sides].max(axis=0, initial=0)
    owners, hinge = sides[:, is_long].ravel(), np.tile(np.flatnonzero(is_long), 2)
    order = np.argsort(owners, kind="stable")
    first, second = hinge[order][:-1], hinge[order][1:]
    linked = np.diff(owners[order]) == 0
    linked &= (
        np.abs(np.vecdot(edges[first], edges[second]))
        > _PARALLEL * lengths[first] * lengths[second]
    )
    linked &= np.abs(lengths[first] - lengths[second]) < 1e-3 * lengths[first]
    belts = np.full(facets.max() + 1, -1)
    labels = components(np.array([first[linked], second[linked]]), len(edges))
    belts[owners[order][:-1][linked]] = labels[first[linked]]
    long_enough = np.bincount(labels, minlength=1) > 4
    found = rows_by_label(np.arange(len(facets)), np.where(long_enough[belts], belts, -1)[facets])
    return sorted(found, key=len, reverse=True)[:_MOST_SEEDS]


def _fitted(corners: np.ndarray, vectors: np.ndarray, rows: np.ndarray) -> Round | None:
    """The cylinder through these faces' vertices, if there is one."""
    spreads, axes = np.linalg.eigh(unit(vectors[rows]).T @ vectors[rows])
    if spreads[0] > 0.02 * spreads[1]:
        return None
    points, axis = corners[rows].reshape(-1, 3), axes[:, 0]
    centre, frame = points.mean(axis=0), frames_around(axis[None])[0]
    flat = (points - centre) @ frame[:2].T
    circle = np.linalg.lstsq(np.c_[2 * flat, np.ones(len(flat))], np.vecdot(flat, flat))[0]
    centre = centre + circle[:2] @ frame[:2]
    for _ in range(3):  # skew triangles tilt the first axis a little
        local = (points - centre) @ frame.T
        radii = np.linalg.norm(local[:, :2], axis=1)
        ways = unit(local[:, :2])
        terms = np.c_[ways, ways * local[:, 2:], np.ones(len(local))]
        step = np.linalg.lstsq(terms, radii)[0]
        centre, axis = centre + step[:2] @ frame[:2], unit(axis + step[2:4] @ frame[:2])
        frame = frames_around(axis[None])[0]
    if np.abs(radii - terms @ step).max() > _ROUND * step[4]:
        return None
    is_hollow = np.vecdot(vectors[rows], corners[rows, 0] - centre).sum() < 0
    return Round(
        rows, centre, axis * np.sign(axis[np.abs(axis).argmax()]), step[4], bool(is_hollow)
    )


def _all_on(
    seed: Round, corners: np.ndarray, vectors: np.ndarray, taken: np.ndarray
) -> Iterator[Round]:
    """The faces of any patches that lie on a cylinder, in runs along its axis."""
    frame = frames_around(seed.axis[None])[0]
    radii = np.linalg.norm((corners[:, 0] - seed.centre) @ frame[:2].T, axis=1)
    rows = np.flatnonzero((np.abs(radii - seed.radius) < _ROUND * seed.radius) & ~taken)
    local = (corners[rows] - seed.centre) @ frame.T
    on = np.abs(np.linalg.norm(local[..., :2], axis=2) - seed.radius) < _ROUND * seed.radius
    outward = np.vecdot(unit(local[..., :2]), unit(vectors[rows] @ frame.T)[:, None, :2])
    on &= outward * (-1 if seed.is_hollow else 1) > np.cos(_WIDEST_FACET / 2)
    rows, heights = rows[on.all(axis=1)], local[on.all(axis=1), :, 2]
    order = np.argsort(heights.min(axis=1))
    low, high = heights.min(axis=1)[order], np.maximum.accumulate(heights.max(axis=1)[order])
    breaks = np.flatnonzero(low[1:] > high[:-1] + _ROUND * seed.radius) + 1
    for run in np.split(order, breaks) if len(order) else ():
        middle = (heights[run].min() + heights[run].max()) / 2
        yield seed._replace(faces=rows[run], centre=seed.centre + middle * seed.axis)


def _arc(found: Round, corners: np.ndarray) -> float:
    """The angle that its faces fill."""
    x, y, _ = ((corners[found.faces] - found.centre) @ frames_around(found.axis[None])[0].T).T
    turns = x + 1j * y
    sectors = (np.angle(turns[0]) + np.angle(turns / turns[0])) * _SECTORS / (2 * np.pi) + _SECTORS
    starts, ends = (
        np.bincount(np.rint(each).astype(int), minlength=2 * _SECTORS)
        for each in (sectors.min(axis=0), sectors.max(axis=0))
    )
    filled = np.cumsum(starts - ends).reshape(2, _SECTORS).any(axis=0)
    return float(2 * np.pi * filled.mean())
