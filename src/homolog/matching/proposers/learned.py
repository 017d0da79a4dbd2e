"""Coarse maps from the network's descriptors."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit

from homolog.geometry.graphs import connected, edge_ends, keep_edges
from homolog.matching.coarse_map import CoarseMap, as_part
from homolog.matching.description import describe_samplings, merged, opinion_of
from homolog.matching.hypotheses import Hypothesis
from homolog.matching.problem import Description, Problem
from homolog.matching.steering import steered
from homolog.matching.tokens import SHARPNESS
from homolog.shape import Both

_FEWEST_CONTACTS = 20  # edges; fewer change no token


def from_descriptors(problem: Problem, _: list[Hypothesis]) -> list[CoarseMap]:
    return [learned_map(problem, problem.descriptions)]


def from_other_overlaps(problem: Problem, _: list[Hypothesis]) -> list[CoarseMap]:
    """In case the network is wrong: whole onto whole, each likely part as one, and less overlap."""
    description, whole = opinion_of(problem, False).description, problem.settings.whole
    covered = _covered(problem, _shared(description))
    # Geometry has more say in this one, which suits kinds that the network does not know.
    maps = [replace(learned_map(problem, [description]), shared=None, scale=1.0, trust=1.0)]
    parts = [side for side in likely_parts(problem) if covered[side] < whole]
    maps += [learned_map(problem, [description], side) for side in parts]
    if max(covered) < whole:
        here, there = (odds - np.quantile(odds, 0.8) for odds in description.odds)
        sparing = learned_map(problem, [replace(description, odds=(here, there))])
        maps.append(replace(sparing, description=description))
    return maps


def from_more_samplings(problem: Problem, _: list[Hypothesis]) -> list[CoarseMap]:
    """Two more, each alone and all four together."""
    if not _wavers(problem):
        return []
    more = describe_samplings(problem, (2, 3))
    return [learned_map(problem, group) for group in (problem.descriptions + more, *zip(more))]


def without_contacts(problem: Problem, found: list[Hypothesis]) -> list[CoarseMap]:
    """Ask again without the edges whose ends matched far apart: there, parts only touch."""
    description = next(each.map.description for each in found if each.map.description)
    descriptors, shared, graphs, cut = description.descriptors, _shared(description), [], 0
    for side, (here, there) in enumerate((problem.shapes, problem.shapes[::-1])):
        partners = there.coarse.owner[(descriptors[side] @ descriptors[1 - side].T).argmax(1)]
        starts, ends = edge_ends(here.path_graph)
        stretch = there.geodesics[partners[starts], partners[ends]] - here.path_graph.data
        both = np.minimum(shared[side][starts], shared[side][ends]) > 0.5
        graph = keep_edges(here.path_graph, ~both | (stretch < problem.settings.contact))
        graphs.append(connected(here.fine.points, graph))
        cut += here.path_graph.nnz - graphs[-1].nnz
    if cut <= _FEWEST_CONTACTS:
        return []
    return [learned_map(problem, describe_samplings(problem, (2, 3), graphs=graphs))]


def from_tips(problem: Problem, _: list[Hypothesis]) -> list[CoarseMap]:
    """The network's map, held in turn to each likely place of a tip: a left or a right foot."""
    coarse_map = learned_map(problem, problem.descriptions)
    assert coarse_map.features is not None and coarse_map.shared is not None
    side = int(np.argmax(_covered(problem, coarse_map.shared)))
    part, whole = problem.shapes[side], problem.shapes[1 - side]
    here, there = coarse_map.features[side], coarse_map.features[1 - side]
    scores = here[part.coarse_rows] @ there[whole.coarse_rows].T
    remote = part.geodesics.mean(1) / part.geodesics.mean() - part.rim[part.coarse_rows]
    sure = scores.max(1) / scores.max() + coarse_map.shared[side][part.coarse_rows]
    tip = (remote + sure).argmax()
    maps, choices = [], scores[tip]
    for _number in range(problem.settings.tips):
        place = int(choices.argmax())
        choices[whole.geodesics[place] < 2 * problem.settings.far_apart] = -np.inf
        pairs = part.coarse.points[[tip]], whole.coarse.points[[place]]
        unbiased = replace(coarse_map, shared=as_part(problem, side))
        maps.append(steered(problem, unbiased, (pairs[side], pairs[1 - side])))
    return maps


def from_mirror_image(problem: Problem, _: list[Hypothesis]) -> list[CoarseMap]:
    mirrored = learned_map(problem, [opinion_of(problem, True).description])
    # Taken for the source as it is, this swaps the network's left and right.
    return [mirrored, replace(mirrored, mirrored=False)]


def learned_map(
    problem: Problem, descriptions: Sequence[Description], part: int | None = None
) -> CoarseMap:
    """The map that these passes make together, taking one side as a `part` if it is given."""
    description = merged(descriptions)
    features = np.float32(SHARPNESS) * description.descriptors[0], description.descriptors[1]
    shared, scale = _shared(description), 1.0
    if part is not None:
        shared = as_part(problem, part, shared[1 - part])
    covered = _covered(problem, shared)
    if min(covered) < problem.settings.whole:  # else both have an area of 1
        scale = _scale(problem, features, shared, int(np.argmax(covered)))
    found = CoarseMap("learned", features, shared=shared, scale=scale, description=description)
    return replace(found, trust=problem.settings.network_trust, mirrored=description.mirrored)


def likely_parts(problem: Problem) -> list[int]:
    """The sides that may lie wholly within the other, by their open edges or by the network."""
    shapes, settings = problem.shapes, problem.settings
    covered = [1.0, 1.0]
    if problem.descriptions:
        covered = _covered(problem, _shared(opinion_of(problem, False).description))
    is_open = [shape.is_cloud or shape.boundary for shape in shapes]
    limits = [settings.part_overlap if each else settings.closed_part_overlap for each in is_open]
    return [
        k
        for k in (0, 1)
        if shapes[k].boundary - shapes[1 - k].boundary > settings.part_boundary
        or covered[1 - k] < min(covered[k], limits[k])
    ]


def _shared(description: Description) -> Both:
    # Most whole shapes are called shared with less than certainty; this rounds them up.
    return expit(2 * description.odds[0] + 1), expit(2 * description.odds[1] + 1)


def _covered(problem: Problem, shared: Both) -> list[float]:
    return [float(problem.shapes[k].fine.areas @ shared[k]) for k in (0, 1)]


def _wavers(problem: Problem) -> bool:
    """Whether the samplings disagree on where shared nodes go."""
    opinion = opinion_of(problem, False)
    weights = np.concatenate(_shared(opinion.description)) + 1e-9
    share = np.average(np.concatenate(opinion.wavering), weights=weights)
    return bool(share > problem.settings.disagreement)


def _scale(problem: Problem, features: Both, shared: Both, side: int) -> float:
    """The source's scale on the target, from the matches of the `side` that is more of a part."""
    here, there = problem.shapes[side], problem.shapes[1 - side]
    nodes = np.flatnonzero(shared[side][here.coarse_rows] >= min(0.5, np.median(shared[side])))
    if len(nodes) < 8:
        return 1.0
    scores = features[side][here.coarse_rows[nodes]] @ features[1 - side].T
    places = here.coarse.points[nodes], there.fine.points[scores.argmax(1)]
    before, after = (np.linalg.norm(each[:, None] - each, axis=2) for each in places)
    # Middling distances span the blur of a match, yet few joints.
    apart = (before > 0.2) & (here.geodesics[nodes][:, nodes] < 0.7)
    scale = float(np.clip(np.median(after[apart] / before[apart]), 0.15, 2.5)) if apart.any() else 1
    return 1 / scale if side else scale
