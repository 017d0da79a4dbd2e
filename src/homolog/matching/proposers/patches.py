"""Coarse maps for a part without joints, such as a face: its relief is looked for on the whole.

The part's most marked patches are tried at every place, turn and size. ICP refines the best poses.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from homolog.geometry import icp
from homolog.geometry.graphs import smoothed
from homolog.geometry.mesh import unit
from homolog.geometry.neighbours import build_tree, nearest
from homolog.geometry.relief import agreement, relief, smooth_normals
from homolog.geometry.rigid import as_matrix, moved, scale_of
from homolog.geometry.twists import allowed_twists
from homolog.matching.coarse_map import CoarseMap, as_part
from homolog.matching.hypotheses import Hypothesis
from homolog.matching.problem import Problem
from homolog.matching.proposers.learned import likely_parts
from homolog.matching.proposers.patch_search import ReliefGrid
from homolog.shape import Both

_PROBES, _ICP_PROBES = 48, 120
_PATCHES, _POSES_A_PATCH, _VERIFIED = 2, 4, 12


def from_patches(problem: Problem, _: list[Hypothesis]) -> list[CoarseMap]:
    settings, parts, candidates = problem.settings, likely_parts(problem), []
    for side in (0, 1):
        whole = problem.shapes[1 - side].fine
        heights = relief(whole.edges, whole.points, whole.normals)
        normals = smooth_normals(whole.edges, whole.normals, 5)
        grid = ReliefGrid(whole.points, normals, heights, whole.spacing)
        scales = np.geomspace(*settings.patch_scales)
        scales = scales if side in parts or not parts else scales[scales > 0.6]
        for poses in problem.team.map(partial(_at_scale, problem, side, grid, heights), scales):
            candidates += [(score, side, pose) for score, pose in poses]
    likely = sorted(candidates, key=lambda each: -each[0])[:_VERIFIED]
    scores = np.array(problem.team.map(lambda each: _on_full_surface(problem, *each[1:]), likely))
    nodes = problem.shapes[0].coarse.points
    least = max(settings.least_agreement, 0.8 * scores.max())
    motions, maps = list[np.ndarray](), []
    for index in np.argsort(-scores):
        side, pose = likely[index][1:]
        motion = np.linalg.inv(pose) if side else pose
        shifts = (moved(nodes, np.linalg.inv(old) @ motion) - nodes for old in motions)
        is_new = all(np.linalg.norm(each, axis=1).mean() > settings.far_apart for each in shifts)
        if is_new and scores[index] > least and len(motions) < 3:
            motions.append(motion)
            found = CoarseMap("rigid", motion=motion, close=True, scale=scale_of(motion))
            # No node of the whole seeks a partner, or those beyond the rim would draw the part out.
            unsought = np.zeros_like(problem.shapes[1 - side].fine.areas)
            maps.append(replace(found, shared=as_part(problem, side, unsought)))
            # Shapes of about one size may each reach beyond the other, as with hair and shoulders.
            if 0.7 < found.scale < 1.4:
                maps.append(replace(found, shared=_overlap(problem, motion)))
    return maps


def _overlap(problem: Problem, motion: np.ndarray) -> Both:
    source, target = (shape.fine for shape in problem.shapes)
    points = moved(source.points, motion), target.points
    gaps = [nearest(build_tree(points[1 - k]), points[k], np.inf)[1] for k in (0, 1)]
    here, there = (1 / (1 + (each / (3 * target.spacing)) ** 6) for each in gaps)
    return here.astype(np.float32), there.astype(np.float32)


def _at_scale(
    problem: Problem, side: int, grid: ReliefGrid, heights: np.ndarray, scale: float
) -> list[tuple[float, np.ndarray]]:
    """Similarities of about this scale from the part to the whole, each with a score."""
    shape, whole = problem.shapes[side], problem.shapes[1 - side].fine
    part = shape.coarse if shape.coarse.spacing * scale < 0.8 * whole.spacing else shape.fine
    rounds = max(1, round((whole.spacing / scale / part.spacing) ** 2))
    own = relief(part.edges, part.points, part.normals, rounds)
    marked = smoothed(part.edges, np.linalg.norm(own, axis=1) + 1e-9, rounds)
    normals = smooth_normals(part.edges, part.normals, 5 * rounds)
    signs = (1,) if part.oriented and whole.oriented else (1, -1)
    energy = smoothed(whole.edges, (heights**2).sum(1), 2)
    sites, starts = np.flatnonzero(energy >= np.median(energy)), list[np.ndarray]()
    choices = smoothed(part.edges, marked, 3 * rounds)
    while choices.any() and len(starts) < _PATCHES:
        centre = choices.argmax()
        offsets = scale * (part.points - part.points[centre])
        inside = np.linalg.norm(offsets, axis=1) < problem.settings.patch_radius * whole.spacing
        choices[inside], rows = 0, np.flatnonzero(inside)[:_PROBES]
        patch = offsets[rows], own[rows], np.outer(signs, normals[centre])
        into = as_matrix(scale * np.eye(3), -scale * part.points[centre])
        starts.append(grid.best_poses(*patch, sites, _POSES_A_PATCH) @ into)

    # Early nodes are evenly spread, and marked ones come forward.
    ranks = (np.arange(len(own)) + 50) / (marked / marked.mean() + 0.2) ** 2
    rows = np.argsort(ranks)[:_ICP_PROBES]
    samples = part.points[rows].astype(float), unit(part.normals[rows]).astype(float)
    poses, tree = np.concatenate(starts), build_tree(whole.points)
    term = icp.OneWay(icp.OrientedPoints(*samples, np.ones(len(rows))), tree)
    for widths, scaled in ((1.5, 1.2), False), ((1.0, 0.8, 0.6, 0.5), True):
        schedule = (icp.Weighting(w * whole.spacing, 3 * whole.spacing, 0.02) for w in widths)
        poses = icp.Icp(term, poses, allowed_twists(scaled)).run(schedule)

    places = part.points[:400] @ poses[:, :3, :3].mT + poses[:, None, :3, 3]
    partners, gaps = nearest(tree, places.reshape(-1, 3), np.inf)
    partners, gaps = tree.order[partners].reshape(len(poses), -1), gaps.reshape(len(poses), -1)
    across = ((whole.points[partners] - places) * unit(whole.normals)[partners]).sum(2)
    gaps = np.abs(across) + (gaps - whole.spacing).clip(0)
    closeness = 1 / (1 + (gaps / np.cbrt(np.linalg.det(poses))[:, None] / 0.02) ** 2)
    scores = agreement(own[:400] @ poses[:, :3, :3].mT, heights[partners], closeness)
    # A small part covers few nodes, which agree more easily by chance.
    return list(zip(scores * scale**0.5, poses, strict=True))


def _on_full_surface(problem: Problem, side: int, pose: np.ndarray) -> float:
    """The agreement in the part's own detail, which the whole's nodes are too few to show."""
    part, whole = problem.shapes[side].fine, problem.shapes[1 - side]
    places, normals = moved(part.points, pose), part.normals @ pose[:3, :3].T
    on = whole.surface.project(whole.frame.world(places))
    own, other = (relief(part.edges, each, normals, 2) for each in (places, whole.local(on.points)))
    gaps = on.distances / whole.frame.unit / scale_of(pose)
    return float(agreement(own, other, 1 / (1 + (gaps / 0.03) ** 2)))
