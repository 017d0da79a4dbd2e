"""Soft matches between two node graphs, which spread each one's area evenly over the other."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from homolog.geometry.compiled import kernel
from homolog.geometry.relief import relief
from homolog.geometry.sinkhorn import transport_plan
from homolog.matching.coarse_map import CoarseMap, as_part
from homolog.matching.problem import Problem
from homolog.matching.reduction import NodeGraph
from homolog.matching.settings import Settings
from homolog.shape import Both

_BLOCK = 1 << 18  # scores that one thread takes at a time, which then stay in its cache


@dataclass(frozen=True, eq=False)
class GraphPair:
    """The two graphs of one fit, and what a coarse map says of their nodes."""

    graphs: tuple[NodeGraph, NodeGraph]
    rows: Both  # the fine node that each node is
    affinity: np.ndarray  # (n, m) log-likelihoods, about 0 for a true match
    shared: Both  # the chance that a node has a partner at all
    scale: float  # of the source, once it is laid onto the target
    landmarks: Both | None
    reliefs: Both  # weighted for the scores

    @property
    def scales(self) -> tuple[float, float]:
        return self.scale, 1 / self.scale

    @property
    def areas(self) -> Both:
        return self.graphs[0].areas * np.float32(self.scale**2), self.graphs[1].areas

    def spacing(self, side: int) -> float:
        """The wider of the two node spacings, in the frame that `side` is deformed into."""
        source, target = self.graphs
        return max(source.spacing * self.scale, target.spacing) / (1, self.scale)[side]


class Assignment(NamedTuple):
    plan: sparse.csr_array  # (n, m), in areas
    partners: Both  # each node's best


def graph_pair(problem: Problem, coarse_map: CoarseMap, fine: bool) -> GraphPair:
    shapes, landmarks, settings = problem.shapes, problem.landmarks, problem.settings
    # A much smaller shape would cover too few of the other's coarse nodes.
    finely = [fine or coarse_map.scale**power > settings.larger for power in (1, -1)]
    source, target = (shapes[k].fine if finely[k] else shapes[k].coarse for k in (0, 1))
    here, there = (
        np.arange(len(shapes[k].fine.points)) if finely[k] else shapes[k].coarse_rows
        for k in (0, 1)
    )
    if coarse_map.mirrored:
        source, landmarks = source.mirrored(), landmarks and (-landmarks[0], landmarks[1])
    chances = coarse_map.shared or as_part(problem, None)
    shared = chances[0][here], chances[1][there]
    if coarse_map.features is None:
        affinity: np.ndarray = np.zeros((len(source.points), len(target.points)), np.float32)
    else:
        affinity = coarse_map.trust * coarse_map.features[0][here] @ coarse_map.features[1][there].T
        _centre(affinity, shared)
    ratio = source.spacing * coarse_map.scale / target.spacing
    reliefs = _relief(source, 1 / ratio, settings), _relief(target, ratio, settings)
    graphs, rows = (source, target), (here, there)
    return GraphPair(graphs, rows, affinity, shared, coarse_map.scale, landmarks, reliefs)


def assign(
    problem: Problem, pair: GraphPair, trust: float, states: Both, facing: float, unmatched: float
) -> Assignment:
    """A pair's score is `trust` times its affinity, less the squared differences of its places and
    reliefs, plus `facing` times its normals' cosine less 1.

    `states` has 13 columns for each node: its place in the target's frame and in the source's, its
    normal, the weight of the place that its own deformation decides, and its relief.
    """
    (count, others), depth = pair.affinity.shape, np.float32(problem.settings.score_depth)
    mine, theirs = (np.ascontiguousarray(each, np.float32) for each in (states[0], states[1].T))
    sign = 1 if pair.graphs[0].oriented and pair.graphs[1].oriented else -1
    factors, step = np.array([trust, facing, sign], np.float32), _BLOCK // others + 1

    def scored(start: int) -> tuple[np.ndarray, ...]:
        """Those entries of some rows that are near the best of their row, or column so far."""
        affinity = pair.affinity[start : start + step]
        scores, column_best = np.empty_like(affinity), np.full(others, -1e30, np.float32)
        _score(affinity, mine[start : start + step], theirs, factors, scores, column_best)
        partners = scores.argmax(1)
        row_best = scores[np.arange(len(scores)), partners]
        near = (scores >= row_best[:, None] - depth) | (scores >= column_best - depth)
        flat = np.flatnonzero(near)
        return partners, row_best, column_best[None], flat + start * others, scores.take(flat)

    blocks = problem.team.map(scored, range(0, count, step))
    forward, row_best, column_best, flat, values = map(np.concatenate, zip(*blocks, strict=True))
    rows = flat // others
    columns = (flat - rows * others).astype(np.int32)
    below = column_best.max(0).take(columns) - values
    backward = np.zeros(others, np.int64)
    backward[columns[below == 0]] = rows[below == 0]
    below = np.minimum(below, row_best.take(rows) - values)
    kept = np.flatnonzero(below <= depth)
    pointers = np.searchsorted(rows[kept], np.arange(count + 1)).astype(np.int32)
    entries = np.exp(values[kept].clip(-40, 20)), columns[kept], pointers
    gibbs = sparse.csr_array(entries, (count, others))
    refused = problem.settings.refused
    here, there = (np.exp(refused + each * (unmatched - refused)) for each in pair.shared)
    plan = transport_plan(gibbs, pair.areas, (here, there), problem.settings.sinkhorn_rounds)
    return Assignment(plan, (forward, backward))


def _relief(graph: NodeGraph, other_spacing: float, settings: Settings) -> np.ndarray:
    """Only as fine as the other graph can show, whose spacing is given in this one's."""
    width = float(np.clip(other_spacing, 1, 6))
    heights = relief(graph.edges, graph.points, graph.normals, round(width**2))
    knee = settings.relief_knee * width * graph.spacing
    squares = (heights**2).sum(1, keepdims=True)
    return heights * np.sqrt(settings.relief_weight / (knee**2 + squares))


def _centre(affinity: np.ndarray, shared: Both) -> None:
    """Shift scores so that a shared node's best is near 0, and a little lower if it is poor."""
    best = affinity.max(1), affinity.max(0)
    typical = np.average(np.concatenate(best), weights=np.concatenate(shared) ** 6 + 1e-9)
    # Where most of one shape has no true match to go by, the other's nodes make up for it.
    rows, columns = (
        0.35 * shared[k] ** 2 * (2 - np.mean(shared[1 - k] ** 2)) * (best[k] - typical)
        for k in (0, 1)
    )
    affinity -= (rows + typical)[:, None]
    affinity -= columns


@kernel
def _score(
    affinity: np.ndarray,
    mine: np.ndarray,
    theirs: np.ndarray,
    factors: np.ndarray,
    scores: np.ndarray,
    column_best: np.ndarray,
) -> None:
    trust, facing, sign = factors[0], factors[1], factors[2]
    for i in range(len(mine)):
        m0, m1, m2, m3, m4 = mine[i, 0], mine[i, 1], mine[i, 2], mine[i, 3], mine[i, 4]
        m5, m6, m7, m8, m9 = mine[i, 5], mine[i, 6], mine[i, 7], mine[i, 8], mine[i, 9]
        m10, m11, m12 = mine[i, 10], mine[i, 11], mine[i, 12]
        for j in range(len(column_best)):
            a, b, c = m0 - theirs[0, j], m1 - theirs[1, j], m2 - theirs[2, j]
            d, e, f = m3 - theirs[3, j], m4 - theirs[4, j], m5 - theirs[5, j]
            cosine = m6 * theirs[6, j] + m7 * theirs[7, j] + m8 * theirs[8, j]
            cosine = cosine if cosine > sign * cosine else sign * cosine
            gap = m9 * (a * a + b * b + c * c) + theirs[9, j] * (d * d + e * e + f * f)
            a, b, c = m10 - theirs[10, j], m11 - theirs[11, j], m12 - theirs[12, j]
            gap += a * a + b * b + c * c
            scores[i, j] = score = trust * affinity[i, j] - gap + facing * cosine - facing
            column_best[j] = score if score > column_best[j] else column_best[j]
