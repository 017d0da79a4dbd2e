"""A hand or a face on a whole body is cut out, and wrapped again at its own scale."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import cKDTree

from homolog.geometry import mesh
from homolog.geometry.arap import Deformation, fit_similarities
from homolog.geometry.graphs import measured
from homolog.matching import Correspondence
from homolog.prepared import Prepared
from homolog.shape import Shape
from homolog.stages import StageLog
from homolog.threads import Workers
from homolog.wrapping.fitting import Fit, Problem, finer_fit
from homolog.wrapping.guides import Guides
from homolog.wrapping.levels import Level, prolonged
from homolog.wrapping.proposers import FOR_REGION, Search, ranked_fits
from homolog.wrapping.pyramid import target_of, template_of
from homolog.wrapping.settings import SETTINGS
from homolog.wrapping.starts import Start, start_from

Matcher = Callable[[Prepared, Prepared], Correspondence]


class Region(NamedTuple):
    nodes: np.ndarray  # of the finest level, rising
    depth: np.ndarray  # of each: 1 at the centre, and 0 at the cut


def with_details(problem: Problem, fit: Fit, matcher: Matcher, team: Workers) -> Fit:
    """The fit at the finest level, with each detailed region fitted again."""
    level = problem.template.finest
    regions = [
        each for each in detailed_regions(problem) if not problem.guides.rule(each.nodes, level)
    ]
    if not regions:
        return fit
    positions, linear = (each.copy() for each in prolonged(fit.level, fit.bend, level))
    other = problem.target.finest.placed(fit.frame)
    other = replace(other, faces=problem.target.finest.faces)
    found = team.map(lambda each: _refitted(problem, each, positions, other, matcher), regions)
    for (nodes, depth), better in zip(regions, found, strict=True):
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
    tree = cKDTree(coarse.points)
    near = tree.sparse_distance_matrix(tree, SETTINGS.detail_radius / 3, output_type="ndarray")
    areas = coarse.areas[near["j"]]
    detail = np.bincount(near["i"], areas * (1 - coarse.flatness[near["j"]]))
    detail /= np.bincount(near["i"], areas)
    least = max(SETTINGS.detail, SETTINGS.detail_contrast * np.median(detail))
    regions: list[Region] = []
    while len(regions) < SETTINGS.most_details and detail.max() > least:
        centre = coarse.points[detail.argmax()]
        region = _ball(finest, centre, SETTINGS.detail_radius)
        detail[np.linalg.norm(coarse.points - centre, axis=1) < 1.5 * SETTINGS.detail_radius] = 0
        area, count = finest.areas[region.nodes].sum(), len(region.nodes)
        enough = max(SETTINGS.fewest_in_detail, area / SETTINGS.detail_spacing**2)
        if area < SETTINGS.detail_share and count >= enough:
            regions.append(region)
    return regions


def _ball(level: Level, centre: np.ndarray, radius: float) -> Region:
    """What lies within `radius`, and hangs together with the centre without a long way round."""
    distances = np.linalg.norm(level.points - centre, axis=1)
    near = np.flatnonzero(distances < radius)
    if not len(near):
        return Region(near, distances[near])
    graph = measured(level.points[near], level.links[near][:, near])
    nodes = near[np.isfinite(dijkstra(graph, indices=distances[near].argmin(), limit=3 * radius))]
    return Region(nodes, 1 - distances[nodes] / radius)


def _refitted(
    problem: Problem, region: Region, positions: np.ndarray, other: Level, matcher: Matcher
) -> np.ndarray | None:
    level, nodes = problem.template.finest, region.nodes
    columns = np.c_[level.points[nodes], positions[nodes], problem.guides.free[nodes]].astype(float)
    columns, faces = _cut_out(columns, level, nodes)
    centre = positions[nodes[region.depth.argmax()]]
    reach = np.quantile(np.linalg.norm(positions[nodes] - centre, axis=1), 0.98)
    there = _ball(other, centre, float(reach)).nodes
    if len(there) < SETTINGS.fewest_in_detail:
        return None
    shapes = (
        Prepared(Shape(columns[:, :3], faces), "a region of the template"),
        Prepared(Shape(*_cut_out(other.points[there].astype(float), other, there)), "a region"),
    )
    template, target = template_of(shapes[0]), target_of(shapes[1])
    known = columns[template.vertices]
    rigid = np.zeros(len(known), bool)
    guides = Guides(template.finest.areas, problem.guides.stiffness, known[:, 6] > 0.5, rigid, None)
    part = Problem(template, target, guides, replace(SETTINGS.coarse, nodes=SETTINGS.detail_nodes))
    whole = Start(
        "whole", target.frame.local(known[:, 3:6]), np.ones(len(known)), False, SETTINGS.solid
    )

    def matched() -> list[Start]:
        if len(nodes) < SETTINGS.fewest_to_match:
            return []
        mapped = matcher(*shapes)
        usable = mapped.verdict != "failed" and not mapped.mirrored
        return [start_from(mapped, template, target)] if usable else []

    fits = ranked_fits(FOR_REGION, Search(part, whole, matched=matched), StageLog("wrap region"))
    fit = finer_fit(part, fits[0].fit, SETTINGS.middle)
    found = prolonged(fit.level, fit.bend, template.finest).positions
    found = target.frame.world(fit.frame.world(template.with_loose_pieces(found)))[: len(nodes)]
    # A region that does not meet its surroundings has been turned round, or has slid off.
    cut = region.depth <= np.quantile(region.depth, 0.05)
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
