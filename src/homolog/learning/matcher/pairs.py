"""Training pairs: views as tokens, with the truth at queried points."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

from homolog.geometry.graphs import connected, edge_ends, keep_edges, mesh_graph, nearest_graph
from homolog.geometry.mesh import split_long_edges
from homolog.geometry.normals import outliers
from homolog.geometry.sampling import face_areas
from homolog.inputs.prepared import prepare
from homolog.learning.matcher.views import View
from homolog.matching.cleaning import CLOUD_NEIGHBOURS
from homolog.matching.reduction import reduce_shape, spread_nodes
from homolog.matching.settings import SETTINGS
from homolog.matching.tokens import Tokens, tokenise

_ENOUGH_OVERLAP = 0.1  # of a group's pairs, those with less are the first to be left out
_FINEST = 0.5  # the subjects' nodes resolve a part of this size, against 1 for the whole


class Sample(NamedTuple):
    """A view's evenly spread nodes, so that a share of them is a share of its area."""

    view: View
    tokens: Tokens  # with every node queried
    seeds: np.ndarray
    nodes: np.ndarray  # the subject's node at each
    known: np.ndarray  # false on new surface
    body: np.ndarray  # (t, 3) each token's place on an upright body; NaN if it has no front
    mirrored: bool

    @property
    def keys(self) -> np.ndarray:
        return self.view.subject.keys[self.nodes]


class Side(NamedTuple):
    """One shape of a pair."""

    members: np.ndarray  # () which of the batch's shapes it is
    anchors: np.ndarray  # as in `Tokens`, for the queried nodes
    offsets: np.ndarray
    token_keys: np.ndarray  # (t, 6) as `Subject.keys`
    query_keys: np.ndarray  # (q, 6)
    token_shared: np.ndarray  # (t,) 1 where the other view has the point too
    query_shared: np.ndarray  # (q,)
    by_area: np.ndarray  # (q,) 1 for those drawn by area; the rest are partners of the other's
    size: np.ndarray  # () the root of its share of the subject's area


def sample_of(
    view: View, rng: np.random.Generator, count: int, mirrored: bool, as_in_match: bool = False
) -> Sample:
    """Training skips the mending that `match` does first, which would take as long as the rest."""
    if as_in_match:
        reduced = reduce_shape(prepare(view.shape, "a view"))
        points = reduced.frame.world(reduced.fine.points)
        paths = reduced.path_graph * np.float32(reduced.frame.unit)
    else:
        points, paths = _spread(view, rng)
    tokens, seeds, _ = tokenise(points, paths, count, int(rng.integers(len(points))))
    subject, (nodes, known) = view.subject, view.nodes_at(points)
    body = subject.keys[nodes[seeds], :3] / subject.keys[subject.even, :3].std(0)
    body[:, 0] = np.tanh(2.5 * body[:, 0]) * (-1.5 if mirrored else 1.5)
    if not subject.rig.bilateral:
        body[:] = np.nan
    tokens = tokens.mirrored() if mirrored else tokens
    return Sample(view, tokens, seeds, nodes, known, body, mirrored)


def shared_nodes(view: View, nodes: np.ndarray, other: View) -> np.ndarray:
    """Which of these nodes of the view's subject the other view shows."""
    theirs, exists = view.subject.counterparts(other.subject)
    return exists[nodes] & other.present[theirs[nodes]]


def paired(
    samples: list[Sample], first: int, rng: np.random.Generator, count: int, queries: int
) -> list[Side]:
    """The sides of `count` pairs among samples that are numbered from `first` in their batch.

    A left hand shares nothing with a right one. So told, the network does not lay palm on back.
    """
    shared = {
        (i, j): shared_nodes(here.view, here.nodes, there.view)
        & here.known
        & (here.mirrored == there.mirrored)
        for i, here in enumerate(samples)
        for j, there in enumerate(samples)
        if i != j
    }
    pairs = list(combinations(range(len(samples)), 2))
    overlaps = np.array([max(shared[i, j].mean(), shared[j, i].mean()) for i, j in pairs])
    order = np.lexsort((rng.random(len(pairs)), -overlaps.clip(max=_ENOUGH_OVERLAP)))
    trees = [KDTree(each.keys, balanced_tree=False) for each in samples]
    sides = []
    for pair in (pairs[index] for index in order[:count]):
        drawn = {k: rng.integers(len(samples[k].nodes), size=queries) for k in pair}
        for i, j in (pair, pair[::-1]):
            # A small part's partners are queried as densely as it is.
            here, theirs, half = samples[i], drawn[j][: queries // 2], queries // 2
            theirs = theirs[shared[j, i][theirs]]
            asked, partners = drawn[i].copy(), slice(half, half + len(theirs))
            asked[partners] = trees[i].query(samples[j].keys[theirs])[1]
            by_area = np.ones(queries, np.float32)
            by_area[partners] = 0
            labels = shared[i, j].astype(np.float32)
            size = here.view.present[here.view.subject.even].mean() ** 0.5
            sides.append(
                Side(
                    np.array(first + i),
                    here.tokens.anchors[asked],
                    here.tokens.offsets[asked],
                    here.keys[here.seeds],
                    here.keys[asked],
                    labels[here.seeds],
                    labels[asked],
                    by_area,
                    np.array(max(size, _FINEST), np.float32),
                )
            )
    return sides


def _spread(view: View, rng: np.random.Generator) -> tuple[np.ndarray, sparse.csr_array]:
    points, faces = view.shape.vertices.astype(np.float32), view.shape.faces
    if faces is None:
        if len(points) < 2 * SETTINGS.fine_nodes:  # a denser one is a scan, which has few strays
            points = points[~outliers(points)]
        graph = nearest_graph(points, CLOUD_NEIGHBOURS)
    else:
        if len(points) < 1.5 * SETTINGS.fine_nodes:
            length = 1.3 * SETTINGS.longest_edge * face_areas(points, faces).sum() ** 0.5
            points, faces, _ = split_long_edges(points, faces, length, SETTINGS.working_vertices)
        graph = mesh_graph(points, faces)
    _, nodes, _, paths = spread_nodes(points, connected(points, graph), faces is None, SETTINGS)
    if rng.random() < 0.15:  # as after a first match has exposed most of the shortcuts
        keys, (starts, ends) = view.subject.keys[view.nodes_at(nodes)[0]], edge_ends(paths)
        apart = np.linalg.norm(keys[starts] - keys[ends], axis=1)
        paths = connected(nodes, keep_edges(paths, apart < paths.data + rng.uniform(0.08, 0.25)))
    return nodes, paths
