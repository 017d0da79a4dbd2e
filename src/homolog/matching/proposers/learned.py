"""Coarse maps from the network's descriptors."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit

from homolog.geometry.graphs import connected, edge_ends, keep_edges
from homolog.matching.coarse_map import CoarseMap
from homolog.matching.description import describe_samplings, merged
from homolog.matching.hypotheses import Hypothesis
from homolog.matching.problem import Description, Problem
from homolog.matching.steering import steered
from homolog.matching.tokens import SHARPNESS
from homolog.shape import Both

_FEWEST_CONTACTS = 20  # edges; fewer change no token


def from_descriptors(problem: Problem, _: list[Hypothesis]) -> list[CoarseMap]:
    """Whole onto whole, and each shape that may be a part as one."""
    parts = None, *likely_parts(problem)
    return [learned_map(problem, problem.descriptions, part) for part in parts]


def from_more_samplings(problem: Problem, found: list[Hypothesis]) -> list[CoarseMap]:
    """If two samplings disagree, two more, and each of the four alone."""
    (source, target), ends = problem.shapes, []
    for first, second in (each.descriptors for each in problem.descriptions):
        ends.append(target.coarse.owner[(first[source.coarse_rows] @ second.T).argmax(1)])
    apart = target.geodesics[ends[0], ends[1]] > problem.settings.far_apart
    if apart.mean() <= problem.settings.disagreement:
        return []
    passes = problem.descriptions + describe_samplings(problem, (2, 3))
    return [learned_map(problem, group, found[0].map.part) for group in (passes, *zip(passes))]


def without_contacts(problem: Problem, found: list[Hypothesis]) -> list[CoarseMap]:
    """Ask again without the edges whose ends matched far apart: there, parts only touch."""
    descriptors = next(each.map.descriptors for each in found if each.map.descriptors)
    graphs, cut = [], 0
    for side, (here, there) in enumerate((problem.shapes, problem.shapes[::-1])):
        partners = there.coarse.owner[(descriptors[side] @ descriptors[1 - side].T).argmax(1)]
        starts, ends = edge_ends(here.path_graph)
        stretch = there.geodesics[partners[starts], partners[ends]] - here.path_graph.data
        graph = keep_edges(here.path_graph, stretch < problem.settings.contact)
        graphs.append(connected(here.fine.points, graph))
        cut += here.path_graph.nnz - graphs[-1].nnz
    if cut <= _FEWEST_CONTACTS:
        return []
    return [learned_map(problem, describe_samplings(problem, (2, 3), graphs=graphs))]


def from_part_tips(problem: Problem, found: list[Hypothesis]) -> list[CoarseMap]:
    """A part's map, held in turn to each likely place of the part's tip: a left or right foot."""
    side = next(each.map.part for each in found if each.map.part is not None)
    part, whole = problem.shapes[side], problem.shapes[1 - side]
    coarse_map = learned_map(problem, problem.descriptions, side)
    assert coarse_map.features is not None
    here, there = coarse_map.features[side], coarse_map.features[1 - side]
    scores = here[part.coarse_rows] @ there[whole.coarse_rows].T
    tip = (part.geodesics.mean(1) / part.geodesics.mean() + scores.max(1) / scores.max()).argmax()
    maps, choices = [], scores[tip]
    for _ in range(problem.settings.limbs):
        place = int(choices.argmax())
        choices[whole.geodesics[place] < 2 * problem.settings.far_apart] = -np.inf
        pairs = part.coarse.points[[tip]], whole.coarse.points[[place]]
        maps.append(steered(problem, coarse_map, (pairs[side], pairs[1 - side])))
    return maps


def from_mirror_image(problem: Problem, found: list[Hypothesis]) -> list[CoarseMap]:
    passes = describe_samplings(problem, (0, 1), mirrored=True)
    maps = [learned_map(problem, passes, part) for part in dict.fromkeys([None, found[0].map.part])]
    # Taken for the source as it is, this swaps the network's left and right.
    return maps + [replace(each, mirrored=False) for each in maps]


def learned_map(
    problem: Problem, descriptions: Sequence[Description], part: int | None = None
) -> CoarseMap:
    """The map that these passes make together, taking one side as a `part` if it is given."""
    description = merged(descriptions)
    descriptors, shared = description.descriptors, _shared(description)
    features = np.float32(SHARPNESS) * descriptors[0], descriptors[1]
    found = CoarseMap("learned", features, mirrored=description.mirrored, descriptors=descriptors)
    if part is not None:
        return replace(found, scale=_scale(problem, features, shared, part), part=part)
    covered = [problem.shapes[k].fine.areas @ shared[k] for k in (0, 1)]
    if min(covered) < 0.9:  # else both have an area of 1
        side = int(covered[1] > covered[0])
        found = replace(found, scale=_scale(problem, features, shared, side))
    return replace(found, shared=shared)


def likely_parts(problem: Problem) -> list[int]:
    """The sides that may lie wholly within the other, by their open edges or by the network."""
    shapes, settings = problem.shapes, problem.settings
    covered = [1.0, 1.0]
    if problem.descriptions:
        shared = _shared(merged(problem.descriptions))
        covered = [shapes[k].fine.areas @ shared[k] for k in (0, 1)]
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
    scale = float(np.clip(np.median(after[apart] / before[apart]), 0.15, 1.5)) if apart.any() else 1
    return 1 / scale if side else scale
