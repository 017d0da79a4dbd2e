"""Undo the joins that later edges contradict."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from homolog.registration.align.candidates import Candidate, PoseGraph, select
from homolog.registration.align.grouping import apply, join_groups, needed_score
from homolog.registration.align.scene import Ends, Layout
from homolog.registration.align.settings import SETTINGS

_MOST_REVISIONS = 8


def reconcile(graph: PoseGraph, needed: float) -> None:
    """Revise each group, and then the groups that are kept apart by a wrong link in one of them."""
    revise(graph, needed)
    for _ in range(_MOST_REVISIONS):
        torn = [
            candidates for candidates in join_groups(graph, needed) if _is_torn(candidates, needed)
        ]
        if not any(_mended(graph, candidates[0], needed) for candidates in torn):
            return


def _is_torn(candidates: list[Candidate], needed: float) -> bool:
    """Whether sure pairs disagree, though none of them is in doubt itself."""
    sure = [c for c in candidates[:2] if c.support >= max(needed, SETTINGS.early_score)]
    return len(sure) == 2 and (sure[0].supporters.ends[0] != sure[1].supporters.ends[0]).any()


def _mended(graph: PoseGraph, candidate: Candidate, needed: float) -> bool:
    """Join on trial, which lets the other group's pairs test each link. Keep a clear outcome."""
    trial = replace(graph, layout=deepcopy(graph.layout))
    apply(candidate, trial.layout)
    if not revise(trial, needed) or len(trial.layout.members()) >= len(graph.layout.members()):
        return False
    if set(contested(trial)) - set(contested(graph)):
        return False
    vars(graph.layout).update(vars(trial.layout))
    return True


def revise(graph: PoseGraph, needed: float) -> bool:
    """Cut each link in turn, and let all edges across the cut decide again. Whether any changed.

    The clearest change goes first: one wrong link makes the right ones in its loop look doubtful.
    """
    layout = graph.layout
    for revisions in range(_MOST_REVISIONS):
        changes = [change for link in layout.links if (change := _change(graph, link, needed))]
        if not changes:
            return revisions > 0
        _, link, winner = max(changes, key=lambda change: change[0])
        sides = _sides(layout, link)
        layout.links.remove(link)
        if winner:
            apply(winner, layout)
        else:
            for side in sides:
                layout.groups[side] = side[0]
    return True


def _change(
    graph: PoseGraph, link: Ends, needed: float
) -> tuple[float, Ends, Candidate | None] | None:
    """What is gained, and by which other motion, or by parting the two sides."""
    candidates, standing = _across(graph, link)
    needed = needed_score(2) if standing and standing.from_start else needed
    winner, doubt = select(candidates, needed)
    if standing and (winner is standing or doubt in ("rival", "slides")):
        return None
    if standing is None:
        return np.inf, link, winner
    # A wrong link makes the right ones beside it clash as much, so the least supported is cut.
    return winner.score - standing.score if winner else -standing.support, link, winner


def contested(graph: PoseGraph) -> Iterator[Ends]:
    """The pairs that were overruled, though they have about as much in their favour."""
    for link in graph.layout.links:
        candidates, standing = _across(graph, link)
        for other in candidates:
            if standing and other is not standing and not standing.from_start:
                close = max(standing.support - SETTINGS.margin, SETTINGS.early_score)
                if other.support > close and other.score > standing.score - SETTINGS.margin:
                    yield tuple(other.supporters.ends[0].tolist())


def _across(graph: PoseGraph, link: Ends) -> tuple[list[Candidate], Candidate | None]:
    """The candidates between a link's two sides, and the one that the layout follows."""
    candidates = graph.candidates(*_sides(graph.layout, link))
    agreeing = [
        c for c in candidates if c.supporters.misses(graph.layout).min() < SETTINGS.agreement
    ]
    if not agreeing:
        return candidates, None
    agreeing[0].motion = np.eye(4)  # the pose graph knows better than one pair
    return [c for c in candidates if c not in agreeing[1:]], agreeing[0]


def _sides(layout: Layout, link: Ends) -> list[np.ndarray]:
    rest = np.array([other for other in layout.links if other != link], int).reshape(-1, 2)
    graph = coo_array((np.ones(len(rest)), tuple(rest.T)), (len(layout.groups),) * 2)
    labels = connected_components(graph, directed=False)[1]
    return [np.flatnonzero(labels == labels[end]) for end in link]
