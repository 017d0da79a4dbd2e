"""Try pairs in rounds, and join what they settle. Later rounds go only where groups remain."""

from functools import partial

import numpy as np

from homolog.geometry.rigid import Frame, local_pose
from homolog.registration.align import selection
from homolog.registration.align.candidates import Candidate, PoseGraph
from homolog.registration.align.grouping import join_groups, needed_score
from homolog.registration.align.pairs import Pairs
from homolog.registration.align.posegraph import optimise
from homolog.registration.align.retrieval import similarities
from homolog.registration.align.revision import reconcile
from homolog.registration.align.scene import Layout, Scene
from homolog.registration.align.settings import SETTINGS


def follow_starts(pairs: Pairs, layout: Layout) -> None:
    """Refine the pairs that overlap where the caller has put them."""
    scene = pairs.scene
    if sum(start is not None for start in scene.starts) > 1:
        started = _as_started(scene)
        shares = selection.overlaps(scene, started, SETTINGS.rough_distance)
        near = {
            scene.ordered(*pair) for pair in selection.neighbours(shares, SETTINGS.start_partners)
        }
        posed = [(ends, started.between(np.array(ends))) for ends in sorted(near)]
        pairs.refine("refining starts", posed, "start")
        # A search competes with the doubtful ones, since a start may be wrong.
        doubtful = pairs.tried("start") & (pairs.best_odds() < SETTINGS.early_score)
        pairs.search("checking starts", np.argwhere(np.triu(doubtful, 1)), "quick")
        _join(pairs, layout, needed_score(2))


def search_groups(pairs: Pairs, layout: Layout) -> None:
    scene, usable = pairs.scene, np.array([not scan.misfit for scan in pairs.scene.scans])
    if len(layout.members()) == 1:
        return
    likeness = similarities([scan.described for scan in scene.scans], pairs.describer.seed)
    likeness[~np.outer(usable, usable)] = -np.inf

    def untried() -> np.ndarray:
        apart = layout.groups[:, None] != layout.groups
        return np.where(apart & ~pairs.tried("quick", "wide"), likeness, -np.inf)

    def promise() -> np.ndarray:
        return np.where(pairs.tried("wide"), -np.inf, pairs.best_odds())

    between = partial(selection.between_groups, layout)
    pairs.search(
        "similar pairs", selection.best_partners(untried(), SETTINGS.first_partners), "quick"
    )
    _join(pairs, layout, SETTINGS.early_score)
    for is_wide, is_late in SETTINGS.rounds:
        further = [
            *between(untried(), SETTINGS.further_pairs, 0.5),
            *selection.in_sequence(layout, usable),
        ]
        pairs.search("further pairs", further, "quick")
        if is_wide:
            pairs.search("hard pairs", between(promise(), SETTINGS.wide_pairs, 0.25), "wide")
        needed = needed_score(len(scene)) if is_late else SETTINGS.early_score
        joins = _join(pairs, layout, needed)
        if is_wide:
            pairs.refine("checking joins", selection.implied_by(joins, len(scene)), "implied")
            _join(pairs, layout, needed, is_checked=is_late)


def close_loops(pairs: Pairs, layout: Layout) -> PoseGraph:
    """Scans that meet only by way of many others get a pair of their own; then all edges count."""
    scene, edges = pairs.scene, pairs.edges()
    far = selection.far_in_graph(edges.ends[edges.misses(layout) < SETTINGS.agreement], len(scene))
    shares = selection.overlaps(scene, layout, SETTINGS.rough_distance) * (
        far & ~pairs.tried("quick", "wide")
    )
    pairs.search("closing loops", selection.neighbours(shares, 1), "quick")
    graph, needed = PoseGraph.among(scene, layout, pairs.edges(), False), needed_score(len(scene))
    optimise(layout, graph.edges, scene.ups)
    reconcile(graph, needed)
    optimise(layout, graph.edges, scene.ups)
    return graph


def _join(
    pairs: Pairs, layout: Layout, needed: float, is_checked: bool = False
) -> list[list[Candidate]]:
    """Returns the candidates between the groups that remain."""
    if len(layout.members()) == 1:
        return []
    edges = pairs.edges()
    joins = join_groups(PoseGraph.among(pairs.scene, layout, edges, is_checked), needed)
    optimise(layout, edges, pairs.scene.ups)
    return joins


def _as_started(scene: Scene) -> Layout:
    """The scans that have a start, as one group."""
    layout, common = Layout.apart(len(scene)), Frame(np.zeros(3), scene.voxel)
    for k, (scan, start) in enumerate(zip(scene.scans, scene.starts, strict=True)):
        if start is not None and not scan.misfit:
            layout.poses[k], layout.groups[k] = local_pose(start, scan.cloud.frame, common), -1
    return layout
