"""Coarse maps for a small part: the network compares it with one limb of the whole at a time.

A forearm gets a dozen of a whole body's tokens, which is too few to know it by.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from homolog.geometry.geodesics import distances_within
from homolog.geometry.graphs import connected, sum_by
from homolog.geometry.mesh import unit
from homolog.matching.coarse_map import CoarseMap
from homolog.matching.description import run_network, tokens_of
from homolog.matching.hypotheses import Hypothesis
from homolog.matching.problem import Description, Problem
from homolog.matching.proposers.learned import learned_map, likely_parts
from homolog.matching.reduction import DenseGraph, dense_graph
from homolog.matching.tokens import tokenise

_TIPS = 10  # the first nodes in farthest-point order are the ends of the limbs
_SHARES = np.geomspace(0.03, 0.3, 16)  # of the whole's area
_QUANTILES = np.linspace(0.1, 0.9, 9)
_FEWEST_POINTS = 48
_ELSEWHERE = -9.0  # the logarithm of the odds that the part has a node outside the limb


class Limb(NamedTuple):
    paths: np.ndarray  # from the limb's tip to each of the whole's fine nodes
    share: float  # of the whole's area that the part would cover


def from_limbs(problem: Problem, _: list[Hypothesis]) -> list[CoarseMap]:
    maps = []
    for side in likely_parts(problem):
        dense = dense_graph(problem.inputs[1 - side], problem.seed, problem.settings)
        limbs = _likely_limbs(problem, side)
        maps += problem.team.map(partial(_on_limb, problem, side, dense), limbs)
    return [each for each in maps if each is not None]


def _likely_limbs(problem: Problem, side: int) -> list[Limb]:
    """The ends of the whole whose area grows with distance most as the part's does."""
    part, whole, limbs, costs = problem.shapes[side], problem.shapes[1 - side], [], []
    ends = distances_within(part.path_graph, part.coarse_rows[:2], 1e6)
    profiles = np.array([_radii(paths, part.fine.areas, _QUANTILES) for paths in ends])
    for paths in distances_within(whole.path_graph, whole.coarse_rows[:_TIPS], 1e6):
        radii = _radii(paths, whole.fine.areas, np.outer(_SHARES, _QUANTILES))
        radii /= np.sqrt(_SHARES)[:, None]
        misses = np.abs(np.log((radii[:, None] + 0.05) / (profiles + 0.05))).mean(2).min(1)
        limbs.append(Limb(paths, float(_SHARES[misses.argmin()])))
        costs.append(misses.min())
    return [limbs[index] for index in np.argsort(costs)[: problem.settings.limbs]]


def _on_limb(problem: Problem, side: int, dense: DenseGraph, limb: Limb) -> CoarseMap | None:
    """The map of the part onto this limb; None if the limb has too few points."""
    assert problem.model is not None
    areas = problem.shapes[1 - side].fine.areas
    nodes = limb.paths <= _radii(limb.paths, areas, problem.settings.limb_margin * limb.share)
    inside = np.flatnonzero(nodes[dense.owner])
    if len(inside) < _FEWEST_POINTS:
        return None
    points, owner = dense.points[inside], dense.owner[inside]
    graph = connected(points, dense.path_graph[inside][:, inside])
    tokens = tokenise(points, graph, problem.model.settings["tokens"], 0).tokens
    seen = run_network(problem.model, tokens_of(problem, side, 0), tokens)
    descriptors = seen.descriptors[0], unit(sum_by(owner, seen.descriptors[1], len(nodes)))
    sizes = np.bincount(owner, minlength=len(nodes)).astype(np.float32)
    means = sum_by(owner, seen.odds[1], len(nodes)) / sizes.clip(1)
    odds = seen.odds[0], np.where(sizes > 0, means, _ELSEWHERE)
    ordered = (descriptors[side], descriptors[1 - side]), (odds[side], odds[1 - side])
    return learned_map(problem, [Description(*ordered)], side)


def _radii(paths: np.ndarray, areas: np.ndarray, shares: np.ndarray | float) -> np.ndarray:
    """The distances within which these shares of the area lie."""
    order = np.argsort(paths)
    return np.asarray(np.interp(shares, np.cumsum(areas[order]), paths[order]))
