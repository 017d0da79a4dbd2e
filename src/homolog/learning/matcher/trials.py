"""Synthetic pairs put through `match`'s own search, with the truth about every map tried."""

from typing import NamedTuple, TypeVar

import numpy as np

from homolog import matching
from homolog.geometry.geodesics import distances_within
from homolog.geometry.graphs import measured, two_ring
from homolog.learning.matcher.groups import Style, draw_views
from homolog.learning.matcher.pairs import shared_nodes
from homolog.learning.matcher.population import Population
from homolog.learning.matcher.views import View
from homolog.matching.evidence import Objections, node_evidence
from homolog.matching.fitting import Fit
from homolog.matching.hypotheses import Hypothesis, alike
from homolog.matching.problem import Problem
from homolog.matching.settings import Settings
from homolog.models import Model
from homolog.shape import Shape
from homolog.stages import StageLog, escalate

Name = TypeVar("Name")

# The network never trains on furniture or pebbles.
_KINDS = {
    "people": 0.16,
    "characters": 0.06,
    "animals": 0.12,
    "quadrupeds": 0.1,
    "creatures": 0.2,
    "hands": 0.06,
    "bones": 0.07,
    "heads": 0.06,
    "things": 0.12,
    "jaws": 0.04,
    "objects": 0.04,
    "furniture": 0.03,
    "pebbles": 0.08,
}
_THINGS = ("things", "objects", "furniture", "hands", "bones")
_STYLES: dict[Style, float] = {
    "whole": 0.33,
    "fused": 0.09,
    "part": 0.14,
    "depth": 0.08,
    "overlap": 0.32,
    "limbs": 0.04,
}
_UNRELATED = 0.06
_REUSE = 3  # trials in a row of one subject, which takes longer to make than to match
_CLOUDS = 0.3
_PROBES = 80  # nodes of each shape at which a map is checked


class Nodes(NamedTuple):
    """Some fine nodes of both shapes, under the winning map."""

    evidence: dict[str, np.ndarray]
    shared: np.ndarray
    misses: np.ndarray  # NaN where there is no counterpart


class Trial(NamedTuple):
    label: str  # the kind and style
    proposers: list[str]  # of each map
    rounds: np.ndarray  # the place of each map's proposer in the search
    evidence: list[dict[str, float]]
    alike: np.ndarray
    misses: np.ndarray  # (maps, probes) along the surface, over the root of the shapes' area
    nodes: Nodes

    @property
    def has_network(self) -> bool:
        return self.evidence[0].keys() >= {*Objections._fields}


class Truth:
    """Where some evenly spread nodes of each shape belong on the other."""

    def __init__(self, problem: Problem, views: list[View], mirrored: bool, related: bool) -> None:
        self.subject, self.nodes, self.shared = views[0].subject, [], []
        for side, (shape, view) in enumerate(zip(problem.shapes, views, strict=True)):
            points = shape.frame.world(shape.fine.points)
            nodes, known = view.nodes_at(-points if mirrored and not side else points)
            if related:
                self.nodes.append(view.subject.counterparts(self.subject)[0][nodes])
                self.shared.append(known & shared_nodes(view, nodes, views[1 - side]))
            else:
                self.nodes.append(np.zeros_like(nodes))
                self.shared.append(np.zeros_like(known))
        self.size = np.prod([view.present[view.subject.even].mean() for view in views]) ** 0.25
        self.size = max(self.size, 0.5)  # the subject's nodes resolve no finer
        rest = self.subject.keys[:, :3]
        graph = two_ring(rest, measured(rest, self.subject.links))
        self.probes, self.paths = [], []
        for side, shape in enumerate(problem.shapes):
            probes = np.flatnonzero(self.shared[side][shape.coarse_rows])[-_PROBES:]
            self.probes.append(probes)
            sources = self.nodes[side][shape.coarse_rows[probes]]
            self.paths.append(distances_within(graph, sources, 0.6 * self.size) / self.size)

    def misses(self, problem: Problem, fit: Fit, side: int) -> np.ndarray:
        here, there = fit.ends(side)
        ends = np.zeros(len(self.nodes[side]), int)
        ends[here] = there
        ends = ends[problem.shapes[side].coarse_rows[self.probes[side]]]
        return (
            self.paths[side][np.arange(len(ends)), self.nodes[1 - side][ends]]
            if len(ends)
            else np.zeros(0)
        )


def draw_trial(
    population: Population, model: Model | None, settings: Settings, number: int
) -> Trial:
    """Without a `model`, by the classical search."""
    rng = np.random.default_rng([*population.seed, number // _REUSE])
    kinds = {kind: share for kind, share in _KINDS.items() if kind not in population.lacking}
    subjects = population.draw(rng, kind := _drawn(kinds, rng), 2)
    rng = np.random.default_rng([*population.seed, number, _REUSE])
    style = _drawn(_STYLES, rng)
    if kind == "pebbles":  # a piece of one on itself, or on another whose outline fits as well
        style = "part" if rng.random() < 0.8 else "whole"
        if rng.random() < 0.25:
            kind, subjects[1] = "unrelated", population.draw(rng, kind, 1)[0]
    elif rng.random() < _UNRELATED:
        # Any two animals are alike enough to have a map, so one of the two is none.
        other = "heads" if kind in _THINGS and "heads" in kinds else "things"
        kind, subjects[1] = "unrelated", population.draw(rng, other, 1)[0]
    # Heads and jaws come cut, and two pieces of a thing seldom say where they belong.
    if (kind in ("heads", "jaws") or (kind in _THINGS and style != "part")) and rng.random() < 0.7:
        style = "whole"
    views = draw_views(subjects, rng, style, _CLOUDS)[:: rng.choice([1, -1])]
    mirrored = subjects[0].rig.handed and rng.random() < 0.5
    shapes = [view.shape for view in views]
    if mirrored:
        shapes[0] = Shape(-shapes[0].vertices, shapes[0].faces)
    problem = matching.describe(matching.reduce(*shapes, model=model, settings=settings))
    proposers = matching.PROPOSERS["auto" if model else "classical"]
    found = escalate(proposers, problem, list[Hypothesis](), matching.refine, StageLog("match"))
    truth = Truth(problem, views, mirrored, kind != "unrelated")
    names = [each.name for each in proposers]
    misses = [np.concatenate([truth.misses(problem, h.fit, k) for k in (0, 1)]) for h in found]
    return Trial(
        f"{kind} {style}",
        [each.proposer for each in found],
        np.array([names.index(each.proposer) for each in found]),
        [each.evidence for each in found],
        alike(problem, found),
        np.array(misses),
        _nodes(problem, found, truth),
    )


def _nodes(problem: Problem, found: list[Hypothesis], truth: Truth) -> Nodes:
    fit = matching.refine_best(problem, found)[1]
    sides = []
    for side, shape in enumerate(problem.shapes):
        evidence, rows = node_evidence(problem, found[0].map, fit, side), shape.coarse_rows
        misses = np.full(len(rows), np.nan)
        if not len(truth.probes[side]):  # the shapes share nothing, so every node is wrong
            misses[::8] = np.inf
        misses[truth.probes[side]] = truth.misses(problem, fit, side)
        sides.append(
            Nodes({k: v[rows] for k, v in evidence.items()}, truth.shared[side][rows], misses)
        )
    first, second = sides
    evidence = {name: np.r_[each, second.evidence[name]] for name, each in first.evidence.items()}
    return Nodes(evidence, np.r_[first.shared, second.shared], np.r_[first.misses, second.misses])


def _drawn(shares: dict[Name, float], rng: np.random.Generator) -> Name:
    chances = np.array(list(shares.values()))
    return list(shares)[rng.choice(len(shares), p=chances / chances.sum())]
