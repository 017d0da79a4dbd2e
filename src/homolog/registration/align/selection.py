"""Which pairs to try. Each round takes a bounded number for each scan."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

from homolog.registration.align.candidates import Candidate
from homolog.registration.align.contact import share_near
from homolog.registration.align.scene import Ends, Layout, Scene
from homolog.registration.align.settings import SETTINGS


def best_partners(merits: np.ndarray, count: int) -> Iterator[Ends]:
    """For each scan, those of the highest merit. A merit of minus infinity rules a pair out."""
    for scan, row in enumerate(merits):
        yield from ((scan, k) for k in np.argsort(-row, kind="stable")[:count] if row[k] > -np.inf)


def between_groups(layout: Layout, merits: np.ndarray, each: int, share: float) -> Iterator[Ends]:
    """For each group, `each` pairs that lead out of it, and `share` more for each of its scans."""
    merits = np.where(layout.groups[:, None] == layout.groups, -np.inf, merits)
    for members in layout.members():
        wanted = each + int(share * len(members))
        # No one scan takes all of a large group's pairs.
        partners = max(2, 2 * wanted // len(members))
        pairs = [(members[a], b) for a, b in best_partners(merits[members], partners)]
        yield from sorted(pairs, key=lambda pair: -merits[pair])[:wanted]


def implied_by(joins: list[list[Candidate]], most: int) -> Iterator[tuple[Ends, np.ndarray]]:
    """The pairs that a likely join would make overlap, in that pose: they too could support it."""
    likely = [c for candidates in joins for c in candidates[:3] if c.support > 0 and c.score > 0]
    for candidate in sorted(likely, key=lambda c: -c.score)[:most]:
        scene, layout = candidate.graph.scene, candidate.layout
        near = scene.closest_pairs(layout.poses, candidate.moving, candidate.fixed)
        wanted = {scene.ordered(*pair) for pair in near[: 2 * SETTINGS.neighbours]}
        shares = _shares(scene, layout, wanted, SETTINGS.coarse_distances[-1])
        for ends in sorted(shares, key=lambda pair: -shares[pair])[: SETTINGS.supporters]:
            if shares[ends] > SETTINGS.least_overlap:
                yield ends, layout.between(np.array(ends))


def in_sequence(layout: Layout, usable: np.ndarray) -> list[Ends]:
    """Scans are often given in the order in which they were taken."""
    apart = (layout.groups[:-1] != layout.groups[1:]) & usable[:-1] & usable[1:]
    return [(scan, scan + 1) for scan in np.flatnonzero(apart).tolist()]


def overlaps(scene: Scene, layout: Layout, max_distance: float) -> np.ndarray:
    """(k, k) for close neighbours, the share of the smaller scan that lies near the other."""
    shares = np.zeros((len(scene),) * 2)
    for members in layout.members():
        wanted: set[Ends] = set()
        for scan in members:
            near = scene.closest_pairs(layout.poses, np.array([scan]), members[members != scan])
            wanted.update(scene.ordered(*pair) for pair in near[: 2 * SETTINGS.neighbours])
        for pair, share in _shares(scene, layout, wanted, max_distance).items():
            shares[pair] = shares[pair[::-1]] = share
    return shares


def _shares(
    scene: Scene, layout: Layout, pairs: set[Ends], max_distance: float
) -> dict[Ends, float]:
    ends = np.array(sorted(pairs), int).reshape(-1, 2)
    placed = zip(ends.tolist(), layout.between(ends), strict=True)
    return {
        (a, b): share_near(scene.scans[a], scene.scans[b], p, max_distance) for (a, b), p in placed
    }


def neighbours(shares: np.ndarray, count: int) -> Iterator[Ends]:
    return best_partners(np.where(shares > SETTINGS.least_overlap, shares, -np.inf), count)


def far_in_graph(ends: np.ndarray, count: int) -> np.ndarray:
    """(k, k) which scans no short chain of the given pairs connects."""
    graph = coo_array((np.ones(len(ends)), tuple(ends.T.astype(np.int32))), (count, count))
    return np.isinf(dijkstra(graph, directed=False, unweighted=True, limit=SETTINGS.loop_hops - 1))
