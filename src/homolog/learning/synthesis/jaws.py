"""Procedural dental arches, as an oral scanner sees them. Lengths are in millimetres."""

import numpy as np

from homolog.geometry.mesh import unit
from homolog.learning.synthesis.relatives import Measures
from homolog.learning.synthesis.skeleton import Skeleton, X, Y, Z

# From the middle outward: each crown's width along the arch and across it, its height, its cusps.
_CROWNS = (
    (8.4, 4.6, 9.5, 0),
    (6.6, 4.4, 8.2, 0),
    (7.6, 6.2, 9.0, 1),
    (7.0, 9.0, 7.0, 2),
    (6.7, 9.0, 6.2, 2),
    (10.2, 11.0, 5.6, 4),
    (9.6, 10.6, 5.0, 4),
)
_SINKING = 1.0  # of the gum where a tooth is lost


def jaw(rng: np.random.Generator, u: Measures) -> Skeleton:
    """Some teeth are lost or crooked. At times it has a palate."""
    body = Skeleton(0.04, floors=(-u(0, 2), -u(2, 4)))
    turn, tightness, kept = u(1.2, 1.55), u(13, 22), 1 - 0.25 * u(0, 1) ** 2
    front, tall, gum, crooked = u(0.7, 1.08), u(0.8, 1.2), u(0.85, 1.15), u(0, 1) ** 2
    start = 0.3 * Z
    root = body.limb(-1, -start, [2 * start], [5 * gum] * 2, 0)
    for side in (-X, X):
        parent, place, length = root, 0 * X, 0.0
        for crown in _CROWNS:
            width, depth, height, cusps = crown
            width *= u(0.92, 1.08) * (1 if cusps else front)
            heading = turn * (1 - np.exp(-(length + width / 2) / tightness))
            along = np.cos(heading) * side - np.sin(heading) * Z
            out, present = np.sin(heading) * side + np.cos(heading) * Z, u.chance(kept)
            radii = [gum * (4.2 + 0.3 * depth) - (not present) * _SINKING] * 2
            ridge = width * (u(0.3, 1.5) if crown is _CROWNS[-1] else 1)  # a scan ends anywhere
            parent = body.limb(parent, place, [ridge * along], radii, 0)
            foot = place + width / 2 * along + 0.9 * radii[0] * Y + crooked * u(-1.5, 1.5) * out
            rise = tall * height * unit(Y + (u(0, 0.45) * (cusps < 2) + u(-0.1, 0.1)) * out)
            _tooth(body, parent, foot, rise, width * along, depth * out, cusps, present)
            place, length = place + width * along, length + width
    vault = [u(-14, -8) * Y + 0.8 * place[2] * Z]
    reach = abs(place[0])
    body.limb(root, -12 * Z, vault, [0.5 * reach, reach], 0, 0.8 * Y, present=u.chance(0.25))
    return body


def _tooth(
    body: Skeleton,
    parent: int,
    foot: np.ndarray,
    rise: np.ndarray,
    along: np.ndarray,
    across: np.ndarray,
    cusps: int,
    present: bool,
) -> None:
    width, depth = np.linalg.norm(along), np.linalg.norm(across)
    if cusps < 2:  # a blade or a point
        radii, thin = width * np.array([0.42, 0.5 - 0.1 * cusps]), (1 - depth / width) * across
        step = rise - 0.7 * radii[1] * unit(rise)
        body.limb(parent, foot, [step], radii, 0, thin / depth, present=present)
        return
    radius = width * (0.48 if cusps == 2 else 0.31)
    for forward in (0,) if cusps == 2 else (-0.19, 0.19):
        for outward in (-1, 1):
            offset = forward * along + outward * (0.5 - radius / depth + 0.04) * across
            step = rise - 0.7 * radius * unit(rise) + 0.2 * offset
            body.limb(parent, foot + 0.8 * offset, [step], [radius] * 2, 0, present=present)
