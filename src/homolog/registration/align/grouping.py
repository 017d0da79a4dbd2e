"""Join groups of scans where their edges are clear."""

from itertools import combinations

import numpy as np

from homolog.registration.align.candidates import Candidate, PoseGraph, select
from homolog.registration.align.scene import Layout
from homolog.registration.align.settings import SETTINGS
from homolog.registration.settings import SETTINGS as REGISTER

_PAIR_SCORE = float(np.log(REGISTER.good / (1 - REGISTER.good)))

Joins = dict[tuple[int, int], list[Candidate]]  # by the two groups' numbers, rising


def needed_score(scan_count: int) -> float:
    """The more scans there are, the more often one fits some other by chance."""
    return min(_PAIR_SCORE + 0.8 * float(np.log(scan_count - 1)), SETTINGS.last_score)


def join_groups(graph: PoseGraph, needed: float) -> list[list[Candidate]]:
    """Surest first, so that a doubtful join is judged between groups that have grown.

    Returns the candidates between each two groups that remain.
    """
    joins: Joins = {}
    for score in np.arange(needed + 3, needed - 0.1, -0.75):
        while _join_once_around(graph, joins, score):
            pass
    while _reward_loops(joins) and _join_once_around(graph, joins, needed):
        while _join_once_around(graph, joins, needed):
            pass
    return list(joins.values())


def _join_once_around(graph: PoseGraph, joins: Joins, needed: float) -> bool:
    groups, joined = graph.layout.groups, False
    for ends in graph.edges.ends[np.argsort(-graph.edges.odds, kind="stable")]:
        first, second = key = tuple(sorted(groups[ends]))
        if first == second:
            continue
        if key not in joins:
            joins[key] = graph.candidates(*(np.flatnonzero(groups == group) for group in key))
        if winner := select(joins[key], needed).winner:
            apply(winner, graph.layout)
            joined = True
            for outdated in [other for other in joins if first in other or second in other]:
                del joins[outdated]
    return joined


def apply(winner: Candidate, layout: Layout) -> None:
    layout.poses[winner.moving] = winner.motion @ layout.poses[winner.moving]
    layout.groups[winner.moving] = layout.groups[winner.fixed[0]]
    layout.links.append(tuple(winner.supporters.ends[0].tolist()))


def _reward_loops(joins: Joins) -> bool:
    """Three groups whose motions close a loop confirm one another. Whether any were found."""
    likely = {
        key: [c for c in found[:3] if c.support > 0 and c.score > 0] for key, found in joins.items()
    }
    later: dict[int, list[int]] = {}
    for first, second in sorted(key for key in likely if likely[key]):
        later.setdefault(first, []).append(second)
    loops = [
        (ab, bc, ac)
        for a in later
        for b, c in combinations(later[a], 2)
        for bc in likely.get((b, c), ())
        for ab in likely[a, b]
        for ac in likely[a, c]
        if ac.miss(bc.motion @ ab.motion) < 1.5 * SETTINGS.agreement
    ]
    supports = {each: each.score - each.bonus for loop in loops for each in loop}
    for loop in loops:
        for each in loop:
            weakest = min(supports[other] for other in loop if other is not each)
            each.bonus = max(each.bonus, (weakest - SETTINGS.least_odds) / 2)
    for found in joins.values():
        found.sort(key=lambda candidate: -candidate.support)
    return bool(loops)
