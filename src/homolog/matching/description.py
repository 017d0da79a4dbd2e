"""Describe: run the network on both shapes' tokens."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from homolog.matching.problem import Description, Opinion, Problem
from homolog.matching.reduction import ReducedShape
from homolog.matching.tokens import Tokens, tokenise
from homolog.models import Model


def describe(problem: Problem) -> Problem:
    """The second stage: the problem with two descriptions, if it has a model."""
    if problem.model is None:
        return problem
    return replace(problem, descriptions=describe_samplings(problem, range(2)), opinions={})


def opinion_of(problem: Problem, mirrored: bool) -> Opinion:
    if mirrored not in problem.opinions:
        passes = describe_samplings(problem, range(2), True) if mirrored else problem.descriptions
        sides = [_choices(problem, passes, side) for side in (0, 1)]
        problem.opinions[mirrored] = Opinion(merged(passes), *zip(*sides, strict=True))
    return problem.opinions[mirrored]


def _choices(problem: Problem, passes: Sequence[Description], side: int) -> list[np.ndarray]:
    """The arrays of an `Opinion`. They are found at the coarse nodes."""
    here, there = problem.shapes[side], problem.shapes[1 - side]
    rows = here.coarse_rows
    cosines = [each.descriptors[side][rows] @ each.descriptors[1 - side].T for each in passes]
    mean = sum(cosines[1:], cosines[0]) / len(cosines)
    first, last, both = (there.coarse.owner[c.argmax(1)] for c in (cosines[0], cosines[-1], mean))
    wavering = (there.geodesics[first, last] > problem.settings.far_apart).astype(np.float32)
    return [each[here.coarse.owner] for each in (both, mean.max(1), wavering)]


def describe_samplings(
    problem: Problem,
    numbers: Iterable[int],
    mirrored: bool = False,
    graphs: Sequence[sparse.csr_array] | None = None,
) -> tuple[Description, ...]:
    """One pass for each numbered sampling of the tokens, along `graphs` if they are given."""

    def one_pass(number: int) -> Description:
        assert problem.model is not None
        pair = problem.team.both(lambda k: tokens_of(problem, k, number, graphs and graphs[k]))
        return run_network(problem.model, *pair, mirrored)

    return tuple(problem.team.map(one_pass, numbers))


def tokens_of(
    problem: Problem, side: int, number: int, graph: sparse.csr_array | None = None
) -> Tokens:
    """A shape's `number`th sampling. Each starts from another node, so each differs."""
    assert problem.model is not None
    shape: ReducedShape = problem.shapes[side]
    count = problem.model.settings["tokens"]
    start = int(shape.coarse_rows[7 * (number + 5 * problem.seed) % len(shape.coarse_rows)])

    def along(paths: sparse.csr_array) -> Tokens:
        return tokenise(shape.fine.points, paths, count, start).tokens

    if graph is not None:
        return along(graph)
    key = "match tokens", problem.seed, problem.settings, count, start
    return problem.inputs[side].cached(key, lambda: along(shape.path_graph))


def run_network(
    model: Model, source: Tokens, target: Tokens, mirrored: bool = False
) -> Description:
    pair = source.mirrored() if mirrored else source, target
    counts = [len(tokens.anchors) for tokens in pair]
    inputs = {}
    for name, arrays in zip(Tokens._fields, zip(*pair, strict=True), strict=True):
        longest = max(map(len, arrays))
        inputs[name] = np.stack([np.resize(each, (longest, *each.shape[1:])) for each in arrays])
    descriptors, odds = (
        (each[0, : counts[0]], each[1, : counts[1]]) for each in model.run(**inputs)
    )
    return Description(descriptors, odds, mirrored)


def merged(descriptions: Sequence[Description]) -> Description:
    """Several passes as one, whose descriptors' inner products are the passes' mean."""
    root = np.float32(len(descriptions) ** 0.5)
    first, second = (np.hstack([each.descriptors[k] for each in descriptions]) for k in (0, 1))
    here, there = (np.mean([each.odds[k] for each in descriptions], 0) for k in (0, 1))
    return Description((first / root, second / root), (here, there), descriptions[0].mirrored)
