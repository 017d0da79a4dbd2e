"""A hand or a face on a whole body is cut out, and wrapped again at its own scale."""

from collections.abc import Callable
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree

from homolog.geometry import mesh
from homolog.geometry.arap import Deformation, fit_similarities
from homolog.geometry.graphs import edge_ends, keep_edges, measured
from homolog.geometry.rigid import fit_rigid, moved
from homolog.inputs.prepared import Prepared
from homolog.matching import Correspondence
from homolog.matching.wrap.fitting import Fit, Problem, finer_fit
from homolog.matching.wrap.guides import Constraints, guides_of
from homolog.matching.wrap.levels import Level, prolonged
from homolog.matching.wrap.proposers import FOR_REGION, Search, ranked_fits
from homolog.matching.wrap.pyramid import target_of, template_of
from homolog.matching.wrap.settings import SETTINGS
from homolog.matching.wrap.starts import InitialMap, Start, start_from
from homolog.shape import Shape
from homolog.stages import StageLog

Matcher = Callable[[Prepared, Prepared], Correspondence]


class Region(NamedTuple):
    nodes: np.ndarray  # of the finest level, rising
    depth: np.ndarray  # of each: its distance from the cut along the surface, in radii
    centre: np.ndarray


def with_details(problem: Problem, fit: Fit, matcher: Matcher, solid: bool) -> Fit:
    """The fit at the finest level, with each detailed region fitted again.

    On a `solid` shape only the ends of limbs are: a piece of rough bone gains nothing.
    """
    level = problem.template.finest
    regions = [
        each for each in detailed_regions(problem) if not problem.guides.rule(each.nodes, level)
    ]
    regions = [each for each in regions if not solid or _is_limb_end(level, each.nodes)]
    if regions:  # a hand that the target lacks must keep its form
        lying = fit.agreement(SETTINGS.middle.facing)[0]
        lying = lying if fit.level.owner is None else lying[fit.level.owner]
        regions = [each for each in regions if lying[each.nodes].mean() > SETTINGS.least_overlap[0]]
    if not regions:
        return fit
    positions, linear = (each.copy() for each in prolonged(fit.level, fit.bend, level))
    other = problem.target.finest.placed(fit.frame)
    other = replace(other, faces=problem.target.finest.faces)
    found = problem.workers.map(
        lambda each: _refitted(problem, each, positions, other, matcher), regions
    )
    for (nodes, depth, _), better in zip(regions, found, strict=True):
        if better is not None:
            share = (depth / SETTINGS.detail_margin).clip(max=1)[:, None]
            positions[nodes] += share * (better - positions[nodes])
    for _ in range(3):
        bend = Deformation(positions, linear)
        linear = fit_similarities(level.points, level.links, bend, level.square_lengths / 4)
    return replace(fit, level=level, bend=Deformation(positions, linear))


def detailed_regions(problem: Problem) -> list[Region]:
    """Around the places where the coarse level is far from flat, and the rest of it is not."""
    finest, coarse = problem.template.finest, problem.template.level(SETTINGS.coarse.nodes)
    tree = KDTree(coarse.points)
    near = tree.sparse_distance_matrix(tree, SETTINGS.detail_radius / 3, output_type="ndarray")
    areas = coarse.areas[near["j"]]
    lacking = areas * (1 - coarse.flatness[near["j"]])
    detail = np.bincount(near["i"], lacking) / np.bincount(near["i"], areas)
    least = max(SETTINGS.detail, SETTINGS.detail_contrast * np.median(detail))
    regions: list[Region] = []
    while len(regions) < SETTINGS.most_details and detail.max() > least:
        centre = coarse.points[detail.argmax()]
        nodes = _ball(finest, centre, SETTINGS.detail_radius)
        detail[np.linalg.norm(coarse.points - centre, axis=1) < 1.5 * SETTINGS.detail_radius] = 0
        area, count = finest.areas[nodes].sum(), len(nodes)
        enough = np.clip(
            area / SETTINGS.detail_spacing**2, SETTINGS.fewest_in_detail, SETTINGS.fewest_to_match
        )
        opening = np.linalg.norm(finest.areas[nodes] @ finest.normals[nodes])
        hangs = finest.signed and opening < SETTINGS.detail_opening * area
        if hangs and area < SETTINGS.detail_share and count >= enough:
            regions.append(Region(nodes, _depths(finest, nodes), centre))
    return regions


def _is_limb_end(level: Level, nodes: np.ndarray) -> bool:
    inside, (starts, ends) = np.isin(np.arange(len(level)), nodes), edge_ends(level.links)
    borders = level.links.data * measured(level.points, level.links).data
    cut = borders[inside[starts] & ~inside[ends]].sum()
    return bool(cut < SETTINGS.detail_cut * level.areas[nodes].sum() ** 0.5)


def _ball(level: Level, centre: np.ndarray, radius: float) -> np.ndarray:
    """The nodes within `radius` that hang together with the centre, and the tips that stick out."""
    distances = np.linalg.norm(level.points - centre, axis=1)
    inside = distances < radius
    if not inside.any():
        return np.flatnonzero(inside)
    alike = np.equal(*(inside[side] for side in edge_ends(level.links)))
    piece = connected_components(keep_edges(level.links, alike), directed=False)[1]
    home, areas = piece == piece[distances.argmin()], np.bincount(piece, level.areas)
    touching = np.unique(piece[level.links @ home > 0])
    return np.flatnonzero(np.isin(piece, touching[areas[touching] <= areas[piece[home][0]]]))


def _depths(level: Level, nodes: np.ndarray) -> np.ndarray:
    outside = ~np.isin(np.arange(len(level)), nodes)
    cut = np.flatnonzero(level.links[nodes] @ outside)
    graph = measured(level.points[nodes], level.links[nodes][:, nodes])
    return dijkstra(graph, indices=cut, min_only=True) / SETTINGS.detail_radius


def _refitted(
    problem: Problem, region: Region, positions: np.ndarray, other: Level, matcher: Matcher
) -> np.ndarray | None:
    level, nodes = problem.template.finest, region.nodes
    columns = np.c_[level.points[nodes], positions[nodes], problem.guides.free[nodes]].astype(float)
    columns, faces = _cut_out(columns, level, nodes)
    # The target is cut where the template's cut has landed.
    cut = region.depth == 0
    motion = fit_rigid(level.points[nodes], positions[nodes], level.areas[nodes], scale=True)
    centre = moved(region.centre, motion)
    radius = np.linalg.norm(positions[nodes[cut]] - centre, axis=1).mean()
    there = _ball(other, centre, SETTINGS.detail_slack * radius)
    if len(there) < SETTINGS.fewest_in_detail:
        return None
    shapes = (
        Prepared(Shape(columns[:, :3], faces), "a region of the template"),
        Prepared(Shape(*_cut_out(other.points[there].astype(float), other, there)), "a region"),
    )
    template, target = template_of(shapes[0]), target_of(shapes[1])
    known = columns[template.vertices]
    guides = guides_of(Constraints(problem.guides.stiffness, columns[:, 6] > 0.5), template, target)
    part = Problem(
        template,
        target,
        guides,
        problem.workers,
        replace(SETTINGS.coarse, nodes=SETTINGS.detail_nodes),
    )
    whole = Start(
        "whole", target.frame.local(known[:, 3:6]), np.ones(len(known)), False, SETTINGS.supple
    )

    def matched() -> list[Start]:
        if len(nodes) < SETTINGS.fewest_to_match:
            return []
        mapped = matcher(*shapes)
        usable = mapped.verdict != "failed" and not mapped.mirrored
        return [start_from(InitialMap.of(mapped), template, target)] if usable else []

    search = Search(part, whole, matched, attrgetter("mutual_misfit"))
    fits = ranked_fits(FOR_REGION, search, StageLog("wrap region"))
    fit = finer_fit(part, fits[0].fit, SETTINGS.middle)
    found = prolonged(fit.level, fit.bend, template.finest).positions
    found = target.frame.world(fit.frame.world(template.with_loose_pieces(found)))[: len(nodes)]
    # A region that does not meet its surroundings has been turned round, or has slid off.
    apart = np.linalg.norm(found[cut] - positions[nodes[cut]], axis=1).mean()
    return found if apart < SETTINGS.detail_margin * SETTINGS.detail_radius else None


def _cut_out(
    columns: np.ndarray, level: Level, nodes: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None]:
    """The faces between `nodes`, split until they are fine enough. New rows follow the old."""
    if level.faces is None:
        return columns, None
    row = np.full(len(level), -1)
    row[nodes] = np.arange(len(nodes))
    faces = row[level.faces]
    faces = faces[(faces >= 0).all(1)]
    longest = SETTINGS.detail_edge * float(level.areas[nodes].sum()) ** 0.5
    return mesh.split_long_edges(columns, faces, longest, 3 * SETTINGS.detail_nodes)[:2]
