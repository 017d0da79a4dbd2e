"""Parts that the target lacks although it has a surface there, as bare gum lacks a tooth.

A soft template lies on that surface all the same, but only by flattening the part.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse.csgraph import connected_components, dijkstra

from homolog.geometry.arap import Deformation
from homolog.geometry.graphs import edge_ends, keep_edges, measured, smoothed
from homolog.geometry.mesh import unit
from homolog.matching.wrap.fitting import Fit, Problem
from homolog.matching.wrap.following import Skin, with_followers
from homolog.matching.wrap.settings import SETTINGS


def flattened(fit: Fit, unshared: np.ndarray, solid: bool) -> np.ndarray:
    """Flags for the fit's nodes. `unshared` is the map's word on each, from 0 to 1."""
    level, positions = fit.level, fit.bend.positions
    rounds = max(round(2 * SETTINGS.part_width**2 / level.areas.mean()), 1)
    near = smoothed(level.links, np.c_[level.points, positions, level.normals], rounds // 8 + 1)
    offsets, normals = near[:, :6] - smoothed(level.links, near[:, :6], rounds), unit(near[:, 6:])
    before, after = (
        np.vecdot(offsets[:, :3], normals),
        np.vecdot(offsets[:, 3:], fit.bend.rotate(normals)),
    )
    # Creases part one bump from the next, and nothing is averaged across them.
    bump = before > SETTINGS.part_height
    within = keep_edges(
        level.links, np.logical_and(*(bump[side] for side in edge_ends(level.links)))
    )
    lengths = measured(level.points, level.links)
    sizes = np.c_[measured(positions, level.links).sum(1), lengths.sum(1)]
    sums = smoothed(within, np.c_[before * after, before**2, sizes], 4 * rounds)
    # A part that has only become smaller is lower in proportion.
    kept = sums[:, 0] * sums[:, 3] / (sums[:, 1] * sums[:, 2] + 1e-30)
    flat = np.flatnonzero(bump & (kept < SETTINGS.flattened[1]) & ~level.inside)
    part = connected_components(within[flat][:, flat], directed=False)[1]
    areas = np.bincount(part, level.areas[flat])
    least, doubt = (
        np.bincount(part, (level.areas * each)[flat]) / areas for each in (kept, unshared)
    )
    lost = (areas > SETTINGS.least_part) & (
        solid & (least < SETTINGS.flattened[0]) | (doubt > SETTINGS.unshared)
    )
    flags = np.zeros(len(level), bool)
    flags[flat[lost[part]]] = True
    if not flags.any():
        return flags
    low = bump & (kept < SETTINGS.flattened[2])
    for _ in range(rounds):
        flags |= low & (within @ flags > 0)
    # It reaches down into the creases around it.
    gaps, _, nearest = dijkstra(
        lengths, indices=np.flatnonzero(bump), min_only=True, return_predecessors=True
    )
    return (gaps < SETTINGS.part_foot) & flags[nearest]


def without_lacking_parts(
    problem: Problem, fit: Fit, unshared: np.ndarray, solid: bool
) -> tuple[Problem, Fit] | None:
    """With those parts free and in their own form again; None if there are none.

    `unshared` flags the template's vertices for which the map has no counterpart.
    """
    guides, level = problem.guides, fit.level
    ruled = level.pooled((guides.free | guides.rigid).astype(float), guides.areas) > 0.5
    flags = (
        flattened(
            fit,
            level.pooled(unshared[problem.template.vertices].astype(float), guides.areas),
            solid,
        )
        & ~ruled
    )
    if not flags.any():
        return None
    lacking = guides.lacking | (flags if level.owner is None else flags[level.owner])
    positions = with_followers(Skin(level, fit.bend.positions, ~flags), fit.bend.linear)
    guides = replace(guides, free=guides.free | lacking, lacking=lacking)
    return problem._replace(guides=guides), replace(
        fit, bend=Deformation(positions, fit.bend.linear)
    )
