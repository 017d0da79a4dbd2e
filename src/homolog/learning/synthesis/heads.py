"""Heads as scans and artists' models show them: with hair and shoulders, or the face alone.

Lengths are in millimetres, as in the stored linear model.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from homolog.evaluation.files import read_arrays, reading
from homolog.geometry.mesh import unit, vertex_normals, wound_outward
from homolog.learning.synthesis.rig import (
    Rig,
    loose_joints,
    neighbour_means,
    skin_weights,
    smooth_field,
)

_BUILDS = 60
_EXTENTS = 60
_NECK = np.array([0.0, -70.0, -5.0])  # where the head turns
_BUST_RINGS, _LID_RINGS = 14, 3
_NOSE_TIP = 30  # among the 68 usual facial landmarks


@dataclass(frozen=True, eq=False)
class HeadModel:
    vertices: np.ndarray
    faces: np.ndarray
    identities: np.ndarray  # (k, n, 3) offsets, for standard normal weights
    expressions: np.ndarray  # (e, n, 3) offsets, for weights from 0 to 1
    landmarks: np.ndarray


@cache
def head_model(file: Path) -> HeadModel:
    stored = read_arrays(file)
    with reading(file, "head model"):
        quads = stored["quads"].astype(np.int32)
        mean, identities, expressions = (
            stored[name].astype(np.float32) for name in ("vertices", "identities", "expressions")
        )
        faces = np.r_[quads[:, :3], quads[:, [0, 2, 3]]]
        return HeadModel(mean, faces, identities, expressions, stored["landmarks"])


def head(model: HeadModel, rng: np.random.Generator, bust: bool) -> Rig:
    """The first build is the mean head, so that keys mean the same on all."""
    extension = _Extension(model, bust)
    rest = extension.of(model.vertices, np.zeros(3))
    faces = wound_outward(rest, extension.faces)[0]
    normals, smooth = vertex_normals(rest, faces), neighbour_means(rest, faces)
    for _ in range(20):
        normals = smooth @ normals
    builds = [rest]
    for _ in range(_BUILDS):
        skin = extension.of(_person(model, rng), rng.normal(0, 0.25, 3))
        for _ in range(rng.integers(25) if rng.random() < 0.3 else 0):  # a blurred scan, or a toy
            skin = smooth @ skin
        builds.append(_caricature(skin + _hair(rest, unit(normals), rng), rest, rng))
    follows = _ramp(rest[:, 1] + 0.55 * rest[:, 2], -120, -35)
    parents = np.array([-1, 0])
    return Rig(
        np.array(builds, np.float32),
        np.tile([_NECK - (0, 120, 0), _NECK], (len(builds), 1, 1)),
        faces,
        parents,
        skin_weights(np.c_[1 - follows, follows]),
        loose_joints(parents, np.array([[0, 0, 0], [0.15, 0.25, 0.1]])),
        variety=0.05,
        extents=np.array([_extent(model, rest, normals, extension, rng) for _ in range(_EXTENTS)]),
    )


class _Extension:
    """The surface that the model lacks: eyes, a closed mouth, and perhaps a chest and shoulders."""

    def __init__(self, model: HeadModel, bust: bool) -> None:
        count, faces = len(model.vertices), [model.faces]
        rims = sorted(_open_edges(model.faces), key=lambda rim: model.vertices[rim, 1].min())
        self.loops: list[tuple[np.ndarray, bool]] = []
        self.lids = []
        for number, edges in list(enumerate(rims))[0 if bust else 1 :]:
            loop, pairs = np.unique(edges, return_inverse=True)
            rings = _LID_RINGS if number else _BUST_RINGS
            added = count + np.arange(rings * len(loop)).reshape(rings, -1)
            ladder = np.vstack([loop, added])[:, pairs.reshape(-1, 2)]
            (a, b), (c, d) = (side.reshape(-1, 2).T for side in (ladder[:-1], ladder[1:]))
            faces += [np.c_[b, a, c], np.c_[b, c, d]]
            self.loops.append((loop, number > 0))
            self.lids += [added.ravel()] if number else []
            count += added.size
        self.faces = np.concatenate(faces).astype(np.int32)

    def of(self, vertices: np.ndarray, frame: np.ndarray) -> np.ndarray:
        """`frame` holds the logarithms of the bust's relative width, height and depth."""
        parts = [vertices]
        for loop, is_lid in self.loops:
            rim, centre = vertices[loop], vertices[loop].mean(0)
            if is_lid:
                parts += [rim + share * (centre - rim) for share in np.linspace(0.33, 0.95, 3)]
                continue
            spread = np.exp(frame) * (0.6, 1, 0.5)
            for step in np.linspace(0, 1, _BUST_RINGS + 1)[1:]:
                flare = 1 - (1 - step) ** 3
                drop = np.array([0, 150 * spread[1] * (0.3 * step + 0.7 * step**2), 0])
                parts.append(rim + flare * (rim - centre) * spread * (1, 0, 1) - drop)
        return np.concatenate(parts)


def _open_edges(faces: np.ndarray) -> list[np.ndarray]:
    """The directed edges of each open rim."""
    edges = faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
    _, first, uses = np.unique(np.sort(edges), axis=0, return_index=True, return_counts=True)
    edges = edges[first[uses == 1]]
    links = sparse.coo_array((np.ones(len(edges)), edges.T), (faces.max() + 1,) * 2)
    rims = connected_components(links, directed=False)[1][edges[:, 0]]
    return [edges[rims == rim] for rim in np.unique(rims)]


def _ramp(values: np.ndarray, start: float, end: float) -> np.ndarray:
    share = np.clip((values - start) / (end - start), 0, 1)
    return share**2 * (3 - 2 * share)


def _person(model: HeadModel, rng: np.random.Generator) -> np.ndarray:
    identity = rng.normal(0, rng.uniform(0.7, 1.5), len(model.identities)).astype(np.float32)
    shown = rng.choice(len(model.expressions), rng.integers(8), replace=False)
    expression = np.tensordot(rng.random(len(shown)), model.expressions[shown], 1)
    return model.vertices + np.tensordot(identity, model.identities, 1) + expression


def _hair(rest: np.ndarray, normals: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Offsets for hair, a cap, a bun or a beard; none on a third of the heads."""
    x, y, z = rest.T
    if rng.random() < 0.33:
        return np.zeros_like(rest)
    length = rng.uniform(-200, 0) if rng.random() < 0.5 else 0
    # The hairline runs from the forehead down past the ears, or over them if the hair is long.
    hairline = np.interp(z, (-60, -10, 40 if length else 20, 75), (length - 30, length, 45, 85))
    hairline += rng.normal(0, 10) + 8 * smooth_field(rest, rng, 0.02)
    lumps = 1 + 0.3 * smooth_field(rest, rng, 0.02) + 0.15 * smooth_field(rest, rng, 0.09)
    depth = _ramp(y - hairline, 0, rng.uniform(8, 40)) * rng.uniform(4, 32) * lumps.clip(0.2)
    if rng.random() < 0.3:
        knot = np.array([0, rng.uniform(20, 140), rng.uniform(-90, -40)])
        depth += rng.uniform(20, 55) * np.exp(-(((rest - knot) / 40) ** 2).sum(1))
    if rng.random() < 0.2:
        jaw = _ramp(-y + 0.4 * np.abs(x), 35, 60) * _ramp(z, 25, 60) * _ramp(y, -115, -85)
        depth += jaw * rng.uniform(4, 22) * lumps.clip(0.2)
    return normals * depth[:, None]


def _caricature(skin: np.ndarray, rest: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Changes of form that the model's modes do not hold, the same on both sides."""
    folded, side = np.c_[np.abs(rest[:, 0]), rest[:, 1:]], np.tanh(rest[:, 0] / 25)
    for frequency, most in ((0.008, 12.0), (0.02, 4.5), (0.05, 1.5)):
        waves = np.stack([smooth_field(folded, rng, frequency) for _ in range(3)], 1)
        waves[:, 0] *= side
        skin = skin + most * rng.random() ** 1.5 * waves
    return skin * np.exp(rng.normal(0, 0.05, 3))


def _extent(
    model: HeadModel,
    rest: np.ndarray,
    normals: np.ndarray,
    extension: _Extension,
    rng: np.random.Generator,
) -> np.ndarray:
    """Which vertices one capture has: all, those above a cut, the front, or a mask of the face."""
    kind, ragged = rng.random(), rng.uniform(0, 8) * smooth_field(rest, rng, 0.04)
    present = np.ones(len(rest), bool)
    if kind > 0.3:
        up = unit(np.array([rng.normal(0, 0.08), 1, rng.uniform(0, 0.5)]))
        present = rest @ up > rng.uniform((rest @ up).min(), -75) + ragged
    if 0.55 < kind < 0.7:
        ahead = unit(np.array([rng.normal(0, 0.4), rng.normal(0, 0.15), 1]))
        present &= (rest @ ahead > rng.uniform(-30, 30) + ragged) & (normals @ ahead > -0.6)
    elif kind >= 0.7:
        offsets = rest - model.vertices[model.landmarks[_NOSE_TIP]] - rng.normal(0, (3, 10, 3))
        reach = np.linalg.norm(offsets / (1, rng.uniform(0.9, 1.25), 1), axis=1)
        present &= reach < rng.uniform(85, 150) + ragged
    if rng.random() < 0.4:
        present[np.concatenate(extension.lids)] = False
    return present
